#include "attach/cli/Inspect.h"

#include "attach/cli/Session.h"
#include "base/Clock.h"
#include "report/Render.h"
#include "report/json/Diff.h"
#include "report/json/Moment.h"
#include "report/json/OtherProcesses.h"
#include "report/query/Listing.h"
#include "report/text/DiffText.h"
#include "report/text/Prose.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { TABLE_ROWS = 20, DIFF_ROWS = 10, NOTE_COLUMNS = 600 };

void inspectionProgress(void *context, const char *step)
{
    const Inspection *inspection = context;
    if (!inspection->showsProgress)
        return;
    fputs("\r\033[K", stderr);
    if (step)
        fprintf(stderr, "rtscope: %s... (%.1f s so far)", step, clockNow() - inspection->began);
}

bool inspectionOpen(Inspection *inspection, const Arguments *arguments, Error *error)
{
    Output terminal = outputStandard(STDERR_FILENO);
    *inspection = (Inspection){.began = clockNow(), .showsProgress = outputIsTerminal(&terminal)};
    WholeHeap *whole = &inspection->whole;
    inspectionProgress(inspection, arguments->pid ? "taking a snapshot" : "reading the core");
    if (!(arguments->pid
              ? sessionSnapshot(arguments, whole, error)
              : wholeHeapOfCore(whole, arguments->operands[0], arguments->exeFile, error)))
        return false;
    whole->target->showsData = true;
    namesUseSourceFolder(whole->target->names, arguments->options.sourceFolder);
    return true;
}

bool inspectionMark(Inspection *inspection, Error *error)
{
    const WholeHeap *whole = &inspection->whole;
    inspectionProgress(inspection, "marking");
    bool done = queriesOpen(&inspection->queries, whole->heap, whole->facts.afterMajorGc, error);
    inspection->queries.progress = inspectionProgress;
    inspection->queries.progressContext = inspection;
    return done;
}

void inspectionClose(Inspection *inspection)
{
    inspectionProgress(inspection, NULL);
    queriesClose(&inspection->queries);
    wholeHeapClose(&inspection->whole);
}

/* The file of --json, or else standard output, for the table. */
static Output *openOutput(const Arguments *arguments, OutputSet *outputs, Error *error)
{
    Output *output = outputSetAdd(outputs, arguments->options.jsonFile ?: "-", error);
    return output && argumentsProtectInputs(arguments, outputs, error) ? output : NULL;
}

/* Frees the text. */
static bool publish(const Arguments *arguments, Output *output, Text *text, Error *error)
{
    if (arguments->options.hideAddresses && !arguments->options.jsonFile)
        textHideAddresses(text);
    bool done = outputReplace(output, text, error);
    textFree(text);
    return done;
}

static Text tableOf(const Query *query, const json_t *answer, unsigned columns)
{
    Listing listing = {.columns = columns};
    Text text = {0};
    listAnswer(&listing, query, answer);
    textListing(&text, &listing);
    if (listing.hasMore)
        textPut(&text, "--limit=N gives more rows.\n");
    if (flagAt(answer, "approximate"))
        textPut(&text, "note: the program was at work, so this is approximate\n");
    if (countAt(answer, "invalid_closures") > 0) {
        textPut(&text, "note: ");
        proseInvalidClosures(&text, countAt(answer, "invalid_closures"));
        textPut(&text, "\n");
    }
    listingFree(&listing);
    return text;
}

/* A script may read only the field that it asked for, so whoever runs it is told too. */
static bool noteDamage(json_t *answer, uint64_t invalidClosures, bool asJson, Error *error)
{
    Builder builder = {0};
    Text words = {0};
    putCount(&builder, answer, "invalid_closures", invalidClosures);
    proseInvalidClosures(&words, asJson ? invalidClosures : 0);
    if (words.length > 0)
        fprintf(stderr, "rtscope: %s\n", textString(&words));
    textFree(&words);
    return !builder.failed || failNoMemory(error);
}

static bool answer(const Arguments *arguments, Inspection *inspection, Output *output, Error *error)
{
    bool asJson = arguments->options.jsonFile != NULL;
    Query query = arguments->query;
    query.limit = arguments->limit ?: asJson ? queryUsualLimit(query.verb) : TABLE_ROWS;
    json_t *result = queryAnswer(&inspection->queries, &query, error);
    inspectionProgress(inspection, NULL);
    if (!result)
        return false;
    if (!noteDamage(result, inspection->queries.graph.invalidClosures, asJson, error)) {
        json_decref(result);
        return false;
    }
    Text text = asJson ? (Text){0} : tableOf(&query, result, outputColumns(output));
    if (asJson)
        renderJson(&text, result);
    json_decref(result);
    output->isPrivate = asJson; /* it may hold the program's data */
    return publish(arguments, output, &text, error);
}

bool queryCommand(const Arguments *arguments, Error *error)
{
    OutputSet outputs = {0};
    Inspection inspection = {0};
    Output *output = openOutput(arguments, &outputs, error);
    bool done = output && inspectionOpen(&inspection, arguments, error) &&
                outputSetProtectCode(&outputs, inspection.whole.memory, error) &&
                inspectionMark(&inspection, error) &&
                answer(arguments, &inspection, output, error) && outputSetFinish(&outputs, error);
    inspection.showsProgress &= !done;
    inspectionClose(&inspection);
    outputSetClose(&outputs);
    return done;
}

/* It takes nothing from a pipe, which can only hold a report. */
static bool isCore(const char *path)
{
    struct stat file;
    char magic[SELFMAG];
    int descriptor = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY) : -1;
    if (descriptor < 0)
        return false;
    bool is = read(descriptor, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(descriptor);
    return is;
}

static json_t *reportOfCore(const Arguments *arguments, const char *path, OutputSet *outputs,
                            Error *error)
{
    WholeHeap whole;
    StudyOptions wanted = {.findings = true, .sourceFolder = arguments->options.sourceFolder};
    json_t *document = NULL;
    if (wholeHeapOfCore(&whole, path, arguments->exeFile, error) &&
        outputSetProtectCode(outputs, whole.memory, error))
        document = documentOfHeap(whole.heap, &whole.facts, path, &wanted, error);
    wholeHeapClose(&whole);
    return document;
}

/* A report that saw nothing must not pass for a small heap. */
static json_t *reportOf(const Arguments *arguments, const char *path, OutputSet *outputs,
                        Error *error)
{
    json_t *document =
        isCore(path) ? reportOfCore(arguments, path, outputs, error) : documentRead(path, error);
    if (!document || lengthAt(document, "samples") > 0)
        return document;
    json_decref(document);
    failWith(error, "%.300s has no sample of a heap, so there is nothing to compare", path);
    return NULL;
}

static bool judge(const Arguments *arguments, json_t *diff, bool *exceeded, Error *error)
{
    if (!arguments->hasTolerance)
        return true;
    uint64_t before = countAt(diff, "live_bytes_before"), after = countAt(diff, "live_bytes_after");
    double allowed = arguments->toleranceBytes + arguments->toleranceShare * (double)before;
    json_int_t tolerance = allowed < 0x1p62 ? (json_int_t)allowed : (json_int_t)1 << 62;
    *exceeded = after > before && after - before > (uint64_t)tolerance;
    return (json_object_set_new(diff, "tolerance_bytes", json_integer(tolerance)) == 0 &&
            json_object_set_new(diff, "exceeded", json_boolean(*exceeded)) == 0) ||
           failNoMemory(error);
}

static void addNote(Builder *b, json_t *diff, const char *path, Text *words)
{
    Text note = {0};
    if (words->length > 0) {
        textFormat(&note, "%s: %s", path, textString(words));
        putString(b, field(diff, "notes"), NULL, textString(&note));
    }
    b->failed |= note.failed || words->failed;
    textFree(&note);
    textFree(words);
}

/* Gives the path of a side that is damaged, or NULL. */
static const char *addCaveats(Builder *b, json_t *diff, char *const paths[], json_t *const sides[])
{
    const char *damaged = NULL;
    putArray(b, diff, "notes");
    for (size_t i = 0; i < 2; i++) {
        Text words = {0};
        proseDamage(&words, sides[i]);
        if (words.length == 0 && countAt(field(sides[i], "sanity"), "fault_count") > 0)
            textPut(&words, "the heap is damaged: --sanity found faults in it");
        damaged = words.length > 0 ? paths[i] : damaged;
        addNote(b, diff, paths[i], &words);
        if (documentIsOfRun(sides[i]))
            proseShortSamples(&words, sides[i]);
        addNote(b, diff, paths[i], &words);
    }
    putFlag(b, diff, "damaged", damaged != NULL);
    return damaged;
}

static Text textOfDiff(const Arguments *arguments, const json_t *diff, const Output *output)
{
    Text text = {0};
    TextStyle style = {.colour = outputWantsColour(output), .columns = outputColumns(output)};
    Screen screen = {&text, diff, &style};
    screenSay(&screen, BOLD, "rtscope: ");
    proseGrowth(&text, diff);
    textPut(&text, "\n");
    if (arguments->hasTolerance && !flagAt(diff, "damaged")) {
        screenColour(&screen, flagAt(diff, "exceeded") ? RED : GREEN);
        textFormat(&text, "  %s the tolerance of %s", flagAt(diff, "exceeded") ? "over" : "within",
                   figureBytes(countAt(diff, "tolerance_bytes")).text);
        screenColour(&screen, PLAIN);
        textPut(&text, "\n");
    }
    showChanges(&screen, diff, arguments->limit ?: DIFF_ROWS);
    for (size_t i = 0; i < lengthAt(diff, "notes"); i++) {
        Text note = {0};
        textName(&note, stringOf(json_array_get(field(diff, "notes"), i)), NOTE_COLUMNS);
        screenSay(&screen, YELLOW, "note");
        textPut(&text, ": ");
        screenWrapText(&screen, &note, strlen("note: "));
    }
    return text;
}

bool diffCommand(const Arguments *arguments, bool *exceeded, Error *error)
{
    OutputSet outputs = {0};
    Output *output = openOutput(arguments, &outputs, error);
    json_t *before = output ? reportOf(arguments, arguments->operands[0], &outputs, error) : NULL;
    json_t *after = before ? reportOf(arguments, arguments->operands[1], &outputs, error) : NULL;
    json_t *diff = after ? diffOf(before, after, error) : NULL;
    Builder builder = {0};
    const char *damaged =
        diff ? addCaveats(&builder, diff, arguments->operands, (json_t *[]){before, after}) : NULL;
    bool done = diff && (!builder.failed || failNoMemory(error)) &&
                (damaged || judge(arguments, diff, exceeded, error));
    if (done) {
        output->makesPrivate =
            documentHasValues(before) || documentHasValues(after) || arguments->options.values;
        Text text = arguments->options.jsonFile ? (Text){0} : textOfDiff(arguments, diff, output);
        if (arguments->options.jsonFile)
            renderJson(&text, diff);
        done = publish(arguments, output, &text, error) && outputSetFinish(&outputs, error);
    }
    json_decref(before);
    json_decref(after);
    json_decref(diff);
    outputSetClose(&outputs);
    return done &&
           (!damaged ||
            failWith(error, "the heap in %.300s is damaged, so the comparison cannot be trusted",
                     damaged));
}
