#include "report/json/Diff.h"

#include "report/Vocabulary.h"
#include "report/json/OtherProcesses.h"

#include <ctype.h>
#include <string.h>

enum { MAX_PAIRED = 2000 };

static const Field CHANGE[] = {
    {"name", FIELD_STRING, .required = true},
    {"bytes_before", FIELD_COUNT, .required = true},
    {"bytes_after", FIELD_COUNT, .required = true},
    {0},
};

typedef struct Totals {
    uint64_t before, after;
} Totals;

typedef struct Comparison {
    Totals live, sampled;
    bool byResidency;
} Comparison;

const Field DIFF_FIELDS[] = {
    {"live_bytes_before", VALUE_OF(Comparison, live.before), .required = true},
    {"live_bytes_after", VALUE_OF(Comparison, live.after), .required = true},
    {"by_max_residency", VALUE_OF(Comparison, byResidency)},
    {"sampled_bytes_before", VALUE_OF(Comparison, sampled.before)},
    {"sampled_bytes_after", VALUE_OF(Comparison, sampled.after)},
    {"changes", FIELD_OBJECTS, CHANGE, .required = true, .byHand = true},
    {"holders", FIELD_OBJECTS, CHANGE, .required = true, .byHand = true},
    {0},
};

static bool startsWith(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* "MVAR_CLEAN" gives "MVAR". */
static void putTypeName(Text *out, const char *name)
{
    const char *last = strrchr(name, '_');
    bool hasState = last && (strcmp(last, "_CLEAN") == 0 || strcmp(last, "_DIRTY") == 0);
    textAppend(out, name, hasState ? (size_t)(last - name) : strlen(name));
}

/* "containers-0.6.4.1:Data.Map.Internal.Bin" gives "Data.Map.Bin". */
static void putTypeKey(Text *out, const char *name)
{
    const char *colon = strchr(name, ':');
    name = colon && colon > name && isupper((unsigned char)colon[1]) ? colon + 1 : name;
    for (const char *at; (at = strstr(name, ".Internal.")); name = at + strlen(".Internal"))
        textAppend(out, name, at - name);
    putTypeName(out, name);
}

/* Drops " x 800,000", and the number of "thread 6". */
static void putStep(Text *out, const char *step)
{
    static const char *const NUMBERED[] = {"thread ", "stable pointer "};
    const char *times = strstr(step, " x ");
    const char *end = times && !times[3 + strspn(times + 3, "0123456789,")] ? times : NULL;
    for (size_t i = 0; i < COUNT_OF(NUMBERED); i++) {
        size_t length = strlen(NUMBERED[i]);
        if (startsWith(step, NUMBERED[i]) && isdigit((unsigned char)step[length])) {
            textAppend(out, step, length - 1);
            step += length + strspn(step + length, "0123456789");
        }
    }
    textAppend(out, step, end && end >= step ? (size_t)(end - step) : strlen(step));
}

static void putHolder(Text *out, const json_t *holding, bool inWords)
{
    if (inWords && *stringAt(holding, "holder")) {
        putStep(out, stringAt(holding, "holder"));
        return;
    }
    for (size_t i = 0; i < lengthAt(holding, "path"); i++) {
        textPut(out, i ? " -> " : "");
        putStep(out, stringOf(json_array_get(field(holding, "path"), i)));
    }
}

/* Reports from 0.1.0 have only paths. */
static bool hasHolderWords(const json_t *document)
{
    for (size_t i = 0; i < lengthAt(document, "holdings"); i++)
        if (*stringAt(json_array_get(field(document, "holdings"), i), "holder"))
            return true;
    return false;
}

/* `sums` has a row for each key. The later report gives a row its name. */
static void addBytes(Builder *b, json_t *sums, const Text *key, const Text *name, const char *side,
                     uint64_t bytes)
{
    b->failed |= key->failed || name->failed;
    json_t *row = field(sums, textString(key)) ?: putObject(b, sums, textString(key));
    putString(b, row, "name", textString(name));
    putCount(b, row, "bytes_before", countAt(row, "bytes_before"));
    putCount(b, row, "bytes_after", countAt(row, "bytes_after"));
    putCount(b, row, side, countAt(row, side) + bytes);
}

static void addReport(Builder *b, json_t *types, json_t *holders, const json_t *document,
                      const char *side, bool inWords)
{
    const json_t *census = field(field(document, "peak"), "census");
    Text key = {0}, name = {0};
    for (size_t i = 0; i < json_array_size(census); i++) {
        const json_t *row = json_array_get(census, i);
        textTruncate(&key, 0);
        textTruncate(&name, 0);
        putTypeKey(&key, stringAt(row, "name"));
        putTypeName(&name, stringAt(row, "name"));
        addBytes(b, types, &key, &name, side, countAt(row, "bytes"));
    }
    for (size_t i = 0; i < lengthAt(document, "holdings"); i++) {
        const json_t *holding = json_array_get(field(document, "holdings"), i);
        textTruncate(&key, 0);
        putHolder(&key, holding, inWords);
        addBytes(b, holders, &key, &key, side, countAt(holding, "bytes"));
    }
    textFree(&key);
    textFree(&name);
}

/* Whether two holders are the same, but for steps where one has a slot and the other a field's
 * name: "Db#2 -> Map" and "Db.archived -> Map". */
static bool areSpeltTwoWays(const char *a, const char *b)
{
    while (*a || *b) {
        if ((*a == '#' && *b == '.') || (*a == '.' && *b == '#')) {
            a += strcspn(a, " ");
            b += strcspn(b, " ");
        } else if (*a++ != *b++) {
            return false;
        }
    }
    return true;
}

/* One side may lack the names of fields. Holders come largest first, so they pair up by size. */
static void pairSpellings(Builder *b, json_t *holders)
{
    if (json_object_size(holders) > MAX_PAIRED)
        return;
    for (void *at = json_object_iter(holders); at; at = json_object_iter_next(holders, at)) {
        json_t *gone = json_object_iter_value(at);
        for (void *other = at; countAt(gone, "bytes_before") && !countAt(gone, "bytes_after") &&
                               (other = json_object_iter_next(holders, other));) {
            json_t *come = json_object_iter_value(other);
            if (countAt(come, "bytes_before") ||
                !areSpeltTwoWays(stringAt(gone, "name"), stringAt(come, "name")))
                continue;
            putCount(b, come, "bytes_before", countAt(gone, "bytes_before"));
            putCount(b, gone, "bytes_before", 0);
        }
    }
}

static uint64_t changeOf(const json_t *row)
{
    uint64_t before = countAt(row, "bytes_before"), after = countAt(row, "bytes_after");
    return after > before ? after - before : before - after;
}

static int byChange(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    return changeOf(a) != changeOf(b) ? COMPARE(changeOf(b), changeOf(a))
                                      : strcmp(stringAt(a, "name"), stringAt(b, "name"));
}

static void putChanges(Builder *b, json_t *diff, const char *key, json_t *sums)
{
    VECTOR(json_t *) rows = {0};
    for (void *at = json_object_iter(sums); at; at = json_object_iter_next(sums, at))
        if (changeOf(json_object_iter_value(at)) > 0)
            b->failed |= !VECTOR_PUSH(rows, json_object_iter_value(at));
    sortArray(rows.items, rows.count, sizeof *rows.items, byChange);
    json_t *array = putArray(b, diff, key);
    for (size_t i = 0; i < rows.count; i++)
        put(b, array, NULL, json_incref(rows.items[i]));
    free(rows.items);
    json_decref(sums);
}

static uint64_t sampledBytes(const json_t *document)
{
    return countAt(field(document, "peak"), "live_bytes");
}

static uint64_t repeatableBytes(const json_t *document)
{
    uint64_t most = countAt(document, "max_residency_bytes");
    const json_t *sample;
    for (size_t i = 0; (sample = json_array_get(field(document, "samples"), i)); i++) {
        bool isAtEnd = i + 1 == lengthAt(document, "samples") ||
                       strcmp(stringAt(sample, "moment"), momentKey(MOMENT_EXITING)) == 0;
        if (isAtEnd && countAt(sample, "live_bytes") > most)
            most = countAt(sample, "live_bytes");
    }
    return most;
}

static double riseOf(Totals totals)
{
    return (double)totals.after - (double)totals.before;
}

/* Note [The figure that is compared]
 *
 * Of two moments, such as cores, it is what was live in each.
 *
 * Of two runs it cannot be the largest sample, which depends on when the samples fell: a build that
 * needs half as much again can seem to have shrunk. The runtime's maximum residency is the same in
 * each run of one build, and so is the heap at the exit, so the larger of those two is taken.
 *
 * But major GCs come only as the heap doubles, and may miss a rise that the samples saw. So if the
 * samples show far more growth than that figure does, they are believed. */
static Comparison compare(const json_t *before, const json_t *after)
{
    static const double BEYOND_CHANCE = 0.25; /* of the peak, by which samples may miss it */
    Totals sampled = {sampledBytes(before), sampledBytes(after)};
    if (!documentIsOfRun(before) || !documentIsOfRun(after))
        return (Comparison){sampled, sampled, false};
    Totals peaks = {documentPeakBytes(before), documentPeakBytes(after)};
    Totals repeatable = {repeatableBytes(before), repeatableBytes(after)};
    bool counted = countAt(before, "max_residency_bytes") && countAt(after, "max_residency_bytes");
    bool missedRise =
        riseOf(peaks) > BEYOND_CHANCE * (double)peaks.before && riseOf(peaks) > riseOf(repeatable);
    return counted && !missedRise ? (Comparison){repeatable, sampled, true}
                                  : (Comparison){peaks, sampled, false};
}

json_t *diffOf(const json_t *before, const json_t *after, Error *error)
{
    Builder builder = {0}, *b = &builder;
    json_t *diff = json_object(), *types = json_object(), *holders = json_object();
    bool inWords = hasHolderWords(before) && hasHolderWords(after);
    Comparison comparison = compare(before, after);
    writeFields(b, diff, DIFF_FIELDS, &comparison);
    addReport(b, types, holders, before, "bytes_before", inWords);
    addReport(b, types, holders, after, "bytes_after", inWords);
    pairSpellings(b, holders);
    putChanges(b, diff, "changes", types);
    putChanges(b, diff, "holders", holders);
    if (!b->failed)
        return diff;
    json_decref(diff);
    failNoMemory(error);
    return NULL;
}
