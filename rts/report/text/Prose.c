#include "report/text/Prose.h"

#include "base/Pool.h"
#include "report/Vocabulary.h"
#include "report/json/OtherProcesses.h"
#include "report/text/DiffText.h"

#include <string.h>

enum { NAME_COLUMNS = 80, NOTE_COLUMNS = 600 };

bool documentIsStgrun(const json_t *document)
{
    return strcmp(stringAt(field(document, "target"), "runtime"), "stgrun") == 0;
}

FindingKind kindOfFinding(const json_t *finding)
{
    const char *name = stringAt(finding, "kind");
    return findingKindNamed(name, strlen(name));
}

static uint64_t samplesTaken(const json_t *document)
{
    uint64_t taken = countAt(document, "samples_taken"), kept = lengthAt(document, "samples");
    return taken > kept ? taken : kept;
}

Verdict verdictOf(const json_t *document)
{
    if (lengthAt(document, "findings") > 0 || countAt(field(document, "sanity"), "fault_count") > 0)
        return VERDICT_BAD;
    RunTotals totals = processesTotals(document);
    if (totals.unseen || totals.unjudged || flagAt(document, "unfinished"))
        return VERDICT_UNSURE;
    bool judged = samplesTaken(document) > 0 && !json_is_false(field(document, "growth_judged"));
    return judged ? VERDICT_GOOD : VERDICT_UNSURE;
}

void proseBetween(Text *out, const char *before, const char *name, const char *after)
{
    if (!*name)
        return;
    textPut(out, before);
    textName(out, name, NAME_COLUMNS);
    textPut(out, after);
}

/* Two cores show a change, but no trend. */
static bool onlyCompares(const json_t *document)
{
    return json_is_object(field(document, "diff")) &&
           json_is_false(field(document, "growth_judged"));
}

static const char TOO_FEW_SAMPLES[] = "there were too few samples";

static const char *unjudgedBecause(const json_t *document)
{
    if (onlyCompares(document))
        return "it takes three cores or more to judge whether growth goes on";
    return *stringAt(document, "unjudged_because") ? stringAt(document, "unjudged_because")
                                                   : TOO_FEW_SAMPLES;
}

void proseUnjudged(Text *out, const json_t *document)
{
    textName(out, unjudgedBecause(document), NOTE_COLUMNS);
}

static void putOwnVerdict(Text *out, const json_t *document)
{
    size_t findings = lengthAt(document, "findings");
    size_t ignored = lengthAt(document, "ignored_findings");
    uint64_t faults = countAt(field(document, "sanity"), "fault_count");
    bool sampled = samplesTaken(document) > 0;
    if (findings > 0)
        textPut(out, figureOf(findings, "finding").text);
    else if (!sampled && countAt(field(document, "blocks"), "megablocks") > 0)
        textPut(out, "only the blocks were checked");
    else if (!sampled)
        textPut(out, "nothing was checked");
    else if (onlyCompares(document))
        proseGrowth(out, field(document, "diff"));
    else
        textPut(out, json_is_false(field(document, "growth_judged")) ? "growth was not judged"
                                                                     : "no findings");
    const json_t *command = field(field(document, "target"), "command");
    proseBetween(out, " in ", basename(stringOf(json_array_get(command, 0))), "");
    if (ignored > 0)
        textFormat(out, " (%zu ignored)", ignored);
    if (faults > 0)
        textFormat(out, "; the heap is corrupt (%s)", figureOf(faults, "fault").text);
    else if (findings == 0 && !sampled)
        textPut(out, ": no sample of the heap was taken");
    else if (findings == 0 && !onlyCompares(document) &&
             json_is_false(field(document, "growth_judged"))) {
        textPut(out, ": ");
        proseUnjudged(out, document);
    } else if (findings == 0 && countAt(document, "batch_bytes") > 0)
        textFormat(out, "; %s grew throughout, and was taken for a batch job's data",
                   figureBytes(countAt(document, "batch_bytes")).text);
}

/* A run that was not seen whole is never said to have no findings. */
void proseVerdict(Text *out, const json_t *document)
{
    RunTotals totals = processesTotals(document);
    size_t elsewhere = 0, unjudged = 0;
    const json_t *other;
    for (size_t i = 1; (other = processAt(document, i)); i++) {
        elsewhere += processesTotals(other).findings;
        unjudged += processLacksEvidence(other);
    }
    if (totals.findings > 0 || !totals.unseen)
        putOwnVerdict(out, document);
    if (elsewhere > 0)
        textFormat(out, ", and %zu in other processes", elsewhere);
    if (totals.findings == 0 && !totals.unseen && unjudged > 0 && !flagAt(document, "unfinished"))
        textFormat(out, "; growth was not judged in %s", figureOf(unjudged, "other program").text);
    textPut(out, totals.findings > 0 && totals.unseen ? "; " : "");
    proseUnseen(out, document);
    textPut(out, flagAt(document, "unfinished") ? " (so far: this report is unfinished)" : "");
}

void proseRun(Text *out, const json_t *document)
{
    const json_t *target = field(document, "target"), *samples = field(document, "samples");
    const char *runtime = stringAt(target, "runtime");
    if (lengthAt(document, "other_processes") > 0)
        textFormat(out, "process %llu; ", (unsigned long long)countAt(target, "pid"));
    if (*runtime) {
        textName(out, strcmp(runtime, "ghc") == 0 ? "GHC" : runtime, NAME_COLUMNS);
        proseBetween(out, " ", stringAt(target, "version"), "");
        textPut(out, flagAt(target, "threaded") ? ", threaded; " : "; ");
    }
    proseBetween(out, "", stringAt(target, "ending"), "; ");
    textPut(out, figureOf(samplesTaken(document), "sample").text);
    if (samplesTaken(document) == 0)
        return;
    double seconds = realAt(json_array_get(samples, json_array_size(samples) - 1), "seconds");
    if (json_array_size(samples) > 1)
        textFormat(out, " in %s", figureSeconds(seconds).text);
    Figure peak = figureBytes(documentPeakBytes(document));
    Figure sampled = figureBytes(countAt(field(document, "peak"), "live_bytes"));
    textFormat(out, "; peak %s live", peak.text);
    if (strcmp(peak.text, sampled.text) != 0)
        textFormat(out, " (%s sampled)", sampled.text);
}

static void putData(Text *out, const json_t *finding)
{
    Figure size = figureBytes(countAt(finding, "bytes"));
    const char *collection = stringAt(finding, "collection"),
               *element = stringAt(finding, "element");
    if (!*collection) {
        textFormat(out, "%s in %s", size.text, figureOf(countAt(finding, "count"), "object").text);
        proseBetween(out, ", most often ", stringAt(finding, "subject"), "");
        return;
    }
    proseBetween(out, *collection == 'I' ? "an " : "a ", collection, " of ");
    textPut(out, figureCount(countAt(finding, "entries")).text);
    proseBetween(out, " ", element, "");
    textFormat(out, " %s holds %s", *element ? "values" : "entries", size.text);
}

static void putWhat(Text *out, const json_t *finding)
{
    uint64_t count = countAt(finding, "count"), depth = countAt(finding, "depth");
    Figure size = figureBytes(countAt(finding, "bytes"));
    const char *subject = stringAt(finding, "subject"), *s = count == 1 ? "s" : "";
    switch (kindOfFinding(finding)) {
    case FINDING_LOST_BLOCKS:
        textFormat(out, "%s (%s bytes) that no owner and no free list holds",
                   figureOf(count, "block").text, figureCount(countAt(finding, "bytes")).text);
        break;
    case FINDING_THUNK_CHAIN:
        textFormat(out, "%s hold%s %s", figureOf(count, "unevaluated thunk").text, s, size.text);
        if (depth > 0)
            textFormat(out, ", %s deep", figureCount(depth).text);
        break;
    case FINDING_STABLE_POINTERS:
        textPut(out, figureOf(count, "stable pointer").text);
        proseBetween(out, " to ", subject, "");
        textFormat(out, ", never freed, keep%s %s", s, size.text);
        break;
    case FINDING_THREADS:
        textPut(out, figureOf(count, "unfinished thread").text);
        textFormat(out, " keep%s %s", s, size.text);
        proseBetween(out, ", waiting on ", subject, "");
        break;
    case FINDING_STACK:
        textFormat(out, "a stack of %s holds %s", figureOf(count, "frame").text, size.text);
        proseBetween(out, ", repeating ", subject, "");
        break;
    case FINDING_PINNED_FRAGMENTATION:
        textPut(out, figureOf(count, "pinned object").text);
        proseBetween(out, " (", subject, ")");
        textFormat(out, " keep%s %s of nearly empty blocks", s, size.text);
        break;
    case FINDING_BLACKHOLE_CONTENTION:
        textFormat(out, "%s waited for a shared thunk", figureOf(count, "thread").text);
        if (realAt(finding, "waited_seconds") > 0)
            textFormat(out, ", about %s in all",
                       figureSeconds(realAt(finding, "waited_seconds")).text);
        break;
    case FINDING_FOREIGN_MEMORY:
        textFormat(out, "about %s is in use outside the Haskell heap", size.text);
        break;
    case FINDING_OVER_BUDGET:
        textFormat(out, "live data reached %s, over the budget of %s", size.text,
                   figureBytes(countAt(finding, "budget_bytes")).text);
        if (countAt(finding, "held_bytes") > 0)
            textFormat(out, "; its largest structure had %s",
                       figureBytes(countAt(finding, "held_bytes")).text);
        proseBetween(out, ", most often ", subject, "");
        break;
    default:
        putData(out, finding);
    }
}

void proseFinding(Text *out, const json_t *finding)
{
    putWhat(out, finding);
    double rate = realAt(finding, "bytes_per_second");
    if (rate >= 1024)
        textFormat(out, "; growing by %s/s", figureBytes((uint64_t)rate).text);
    else if (rate * 3600 >= 1)
        textFormat(out, "; growing by %s an hour", figureBytes((uint64_t)(rate * 3600)).text);
    if (countAt(finding, "foreign_bytes") > 0)
        textFormat(out, "; with it, memory outside the heap grew to about %s",
                   figureBytes(countAt(finding, "foreign_bytes")).text);
}

void proseCostCentres(Text *out, const json_t *finding)
{
    enum { SHOWN = 6 };
    const json_t *stack = field(finding, "cost_centre_stack");
    for (size_t i = 0; i < json_array_size(stack) && i < SHOWN; i++) {
        const json_t *centre = json_array_get(stack, i);
        if (i == 0)
            textFormat(out, "%.0f%% under ", 100 * realAt(finding, "cost_centre_share"));
        proseBetween(out, i ? " < " : "", stringAt(centre, "name"), "");
        proseBetween(out, " (", i ? "" : stringAt(centre, "location"), ")");
    }
    if (json_array_size(stack) > SHOWN)
        textPut(out, " < ...");
}

json_t *proseHolder(const json_t *object)
{
    const char *rest = stringAt(object, "holder");
    if (!*rest)
        return json_incref(field(object, "path"));
    json_t *steps = json_array();
    for (const char *arrow; rest; rest = arrow ? arrow + strlen(" -> ") : NULL) {
        arrow = strstr(rest, " -> ");
        if (json_array_append_new(steps, json_stringn_nocheck(rest, arrow ? (size_t)(arrow - rest)
                                                                          : strlen(rest))) != 0) {
            json_decref(steps);
            return NULL;
        }
    }
    return steps;
}

bool holderHidesPath(const json_t *object)
{
    const char *holder = stringAt(object, "holder"), *rest = holder;
    const json_t *path = field(object, "path");
    for (size_t i = 0; *holder && i < json_array_size(path); i++) {
        const char *arrow = i ? " -> " : "", *step = stringOf(json_array_get(path, i));
        if (strncmp(rest, arrow, strlen(arrow)) != 0 ||
            strncmp(rest + strlen(arrow), step, strlen(step)) != 0)
            return true;
        rest += strlen(arrow) + strlen(step);
    }
    return *rest != '\0';
}

void proseShared(Text *out, const json_t *finding)
{
    double fraction = realAt(finding, "shared_fraction");
    if (fraction >= 0.995)
        textPut(out, "other paths hold it too: cutting this one alone frees almost nothing");
    else if (fraction >= 0.05)
        textFormat(out, "other paths hold %.0f%% of it too: cutting this one frees only the rest",
                   100 * fraction);
}

void proseLeftovers(Text *out, const json_t *document)
{
    const json_t *left = field(document, "leftovers");
    uint64_t pointers = countAt(left, "stable_pointers"), threads = countAt(left, "threads");
    if (pointers == 0 && threads == 0)
        return;
    textPut(out, documentIsStgrun(document) ? "Left: " : "Left, with GHC's own: ");
    textFormat(out, "%s not freed (%s), %s not finished (%s)",
               figureOf(pointers, "stable pointer").text,
               figureBytes(countAt(left, "stable_pointer_bytes")).text,
               figureOf(threads, "thread").text, figureBytes(countAt(left, "thread_bytes")).text);
}

void proseCure(Text *out, const json_t *document, const json_t *finding)
{
    FindingKind kind = kindOfFinding(finding);
    if (kind == FINDING_KINDS)
        return;
    if (*stringAt(finding, "evidence")) {
        textName(out, stringAt(finding, "evidence"), NOTE_COLUMNS);
        textPut(out, ": ");
    }
    textPut(out, documentIsStgrun(document)
                     ? findingCureInStg(kind)
                     : findingCure(kind, causeNamed(stringAt(finding, "cause")),
                                   containerNamed(stringAt(finding, "container"))));
}

const char *proseTrend(const json_t *holding)
{
    static const char *const WORDS[] = {
        [TREND_UNKNOWN] = "not judged",    [TREND_STEADY] = "steady",
        [TREND_LEVELLED] = "levelled off", [TREND_FLUSHED] = "rises and falls",
        [TREND_GROWING] = "growing",
    };
    for (Trend trend = 0; trend < COUNT_OF(WORDS); trend++)
        if (strcmp(stringAt(holding, "trend"), trendKey(trend)) == 0)
            return WORDS[trend];
    return WORDS[TREND_UNKNOWN];
}

void proseInvalidClosures(Text *out, uint64_t count)
{
    if (count > 0)
        textFormat(out, "the heap is damaged: a sample had %s, so its totals may be too low",
                   figureOf(count, "invalid closure").text);
}

/* A sample of a program at work may have met an object that was half made, which is no damage. */
void proseDamage(Text *out, const json_t *document)
{
    const json_t *sample = field(document, "peak");
    uint64_t most = documentIsOfRun(document) && flagAt(sample, "approximate")
                        ? 0
                        : countAt(sample, "invalid_closures");
    for (size_t i = 0; (sample = json_array_get(field(document, "samples"), i)); i++)
        if (!flagAt(sample, "approximate") && countAt(sample, "invalid_closures") > most)
            most = countAt(sample, "invalid_closures");
    proseInvalidClosures(out, most);
}

static void putSampleCaveats(Text *out, const json_t *document)
{
    const json_t *samples = field(document, "samples"), *peak = field(document, "peak");
    size_t approximate = 0;
    for (size_t i = 0; i < json_array_size(samples); i++)
        approximate += flagAt(json_array_get(samples, i), "approximate");
    if (approximate > 0)
        textFormat(
            out, "%zu of %s %s approximate%s\n", approximate,
            figureOf(json_array_size(samples), "sample").text, approximate == 1 ? "is" : "are",
            flagAt(peak, "approximate") && json_array_size(samples) > 1 ? ", the peak included"
                                                                        : "");
    else if (flagAt(peak, "approximate"))
        textPut(out, "the peak sample is approximate\n");
    size_t before = out->length;
    proseDamage(out, document);
    textPut(out, out->length > before ? "\n" : "");
}

static void putNotes(Text *out, const json_t *notes)
{
    for (size_t i = 0; i < json_array_size(notes); i++) {
        textName(out, stringOf(json_array_get(notes, i)), NOTE_COLUMNS);
        textPut(out, "\n");
    }
}

static void putUnjudgedCaveat(Text *out, const json_t *document)
{
    if (strcmp(unjudgedBecause(document), TOO_FEW_SAMPLES) == 0) {
        textPut(
            out,
            "too few samples to judge growth: watch for longer, or sample more often with -i\n");
        return;
    }
    textPut(out, "growth was not judged: ");
    proseUnjudged(out, document);
    textPut(out, "\n");
}

void proseCaveats(Text *out, const json_t *document, bool aboutGrowth)
{
    const json_t *target = field(document, "target"), *blocks = field(document, "blocks");
    bool sampled = samplesTaken(document) > 0;
    if (flagAt(document, "unfinished") && processIsRunning(document))
        textFormat(out, "unfinished: written %s into a run that had not ended\n",
                   figureSeconds(realAt(target, "seconds")).text);
    if (aboutGrowth && onlyCompares(document))
        textPut(out, "whether growth goes on was not judged: that takes three cores or more\n");
    else if (aboutGrowth && sampled && json_is_false(field(document, "growth_judged")))
        putUnjudgedCaveat(out, document);
    if (sampled && json_is_false(field(target, "version_tested"))) {
        textPut(out, "this version");
        proseBetween(out, " (", stringAt(target, "version"), ")");
        textPut(out, " is untested: rtscope's tests do not cover its heap layout\n");
    }
    putSampleCaveats(out, document);
    if (countAt(blocks, "unchecked") > 0) {
        textFormat(out, "%s not checked for leaks",
                   figureOf(countAt(blocks, "unchecked"), "block").text);
        textPut(out, *stringAt(blocks, "unchecked_because") ? ": " : "");
        textName(out, stringAt(blocks, "unchecked_because"), NOTE_COLUMNS);
        textPut(out, "\n");
    }
    putNotes(out, field(document, "notes"));
    putNotes(out, field(document, "run_notes"));
}
