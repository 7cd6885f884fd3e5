/* Prints the answers that take a walk over the whole heap. The library's queries do the walking. */
#include "Answers.h"
#include "diag/Study.h"
#include "diag/query/Referrers.h"
#include "diag/query/RootPath.h"
#include "diag/sanity/Sanity.h"
#include "diag/snapshot/Census.h"
#include "diag/structures/HolderWords.h"
#include "report/Render.h"

enum { PATH_ENDS = 12, NAME_COLUMNS = 120 };

static void putRoot(const Question *question, const Graph *graph, const GraphRoot *root)
{
    Strings strings = {0};
    textPut(question->out, "  ");
    textName(question->out, describeRoot(graph, &strings, root), NAME_COLUMNS);
    if (root->caf)
        textFormat(question->out, " at " ADDRESS, root->caf);
    textPut(question->out, "\n");
    stringsFree(&strings);
}

static bool putReferrers(const Question *question, const Graph *graph, Subject subject)
{
    Text *out = question->out;
    Referrers referrers;
    bool done = queryReferrers(graph, subject, question->amount, &referrers, question->error);
    textPut(out, "Pointed to by:\n");
    for (size_t i = 0; i < referrers.first.count; i++) {
        const Referrer *referrer = &referrers.first.items[i];
        if (referrer->root) {
            putRoot(question, graph, referrer->root);
        } else {
            textFormat(out, "  word %" PRIu64 " of ", referrer->word);
            putAddressed(question, referrer->address, 0);
            textPut(out, "\n");
        }
    }
    putOmitted(out, referrers.count, question->amount, "pointers");
    if (referrers.count == 0)
        textPut(out, "  nothing that is live in the heap\n");
    free(referrers.first.items);
    return done;
}

static void putRuns(const Question *question, const PathRun *runs, size_t count)
{
    Text *out = question->out;
    for (size_t i = 0; i < count; i++) {
        if (i == PATH_ENDS && i + PATH_ENDS < count) {
            textFormat(out, "  ... %s\n", figureOf(count - i - PATH_ENDS, "more step").text);
            i = count - PATH_ENDS;
        }
        textPut(out, "  -> ");
        putAddressed(question, runs[i].first.address, 0);
        if (runs[i].count > 1)
            textFormat(out, " x %s", figureCount(runs[i].count).text);
        textPut(out, "\n");
    }
}

static bool putPath(const Question *question, Graph *graph, Cell cell)
{
    Forest forest;
    RootPath path = {0};
    bool done = forestOpen(&forest, graph, question->error) &&
                queryRootPath(&forest, cell, &path, question->error);
    textPut(question->out, path.root ? "Path from a root:\n" : "No path from a root was found.\n");
    if (path.root) {
        putRoot(question, graph, path.root);
        putRuns(question, path.runs.items, path.runs.count);
    }
    free(path.runs.items);
    forestClose(&forest);
    return done;
}

static bool putRetainers(const Question *question, Graph *graph)
{
    Subject subject = querySubject(graph, question->subject);
    if (subject.isInside)
        textFormat(question->out, ADDRESS " is inside ", question->subject);
    putAddressed(question, subject.address, 0);
    textPut(question->out, "\n");
    if (!putReferrers(question, graph, subject))
        return false;
    if (subject.cell != NO_CELL)
        return putPath(question, graph, subject.cell);
    Closure closure;
    Cell cell;
    if (closureAt(question->heap, subject.address, &closure))
        textPut(question->out, heapCellOf(question->heap, subject.address, &cell)
                                   ? "No root reaches it: it is garbage.\n"
                                   : "It is static, so code may refer to it too.\n");
    return true;
}

bool answerRetainers(const Question *question)
{
    Graph graph;
    /* As if after a major GC, so that every pointer counts as it stands. */
    bool done = graphOpen(&graph, question->heap, true, DEFAULT_WORK_STACK, question->error) &&
                putRetainers(question, &graph);
    graphClose(&graph);
    return done;
}

static void putCensus(const Question *question, const Sample *sample)
{
    Text *out = question->out;
    textFormat(out, "%15s %13s  %s\n", "bytes", "objects", "closure");
    for (size_t i = 0; i < sample->censusCount && i < question->amount; i++) {
        const CensusRow *row = &sample->census[i];
        textFormat(out, "%15s %13s  ", figureCount(row->bytes).text,
                   figureCount(row->objects).text);
        textName(out, row->name, NAME_COLUMNS);
        textPut(out, "\n");
    }
    putOmitted(out, sample->censusCount, question->amount, "kinds");
    textFormat(out, "%15s %13s  live\n", figureCount(sample->liveBytes).text,
               figureCount(sample->objects).text);
    if (sample->invalidClosures && !heapIsApproximate(question->heap))
        textFormat(out, "note: %s led to no closure; `rts sanity` says more\n",
                   figureOf(sample->invalidClosures, "pointer").text);
}

bool answerCensus(const Question *question)
{
    Graph graph;
    Pool pool = {0};
    Sample sample = {0};
    bool done = graphOpen(&graph, question->heap, false, DEFAULT_WORK_STACK, question->error);
    if (done)
        takeCensus(&graph, &pool, &sample);
    done = done && (!pool.failed || failNoMemory(question->error));
    if (done)
        putCensus(question, &sample);
    graphClose(&graph);
    poolFree(&pool);
    return done;
}

bool answerLeaks(const Question *question)
{
    Error *error = question->error;
    Study *study = studyOpen(&(StudyOptions){.findings = true, .dominators = true}, error);
    bool sampled = study && studySample(study, question->heap, &(SampleFacts){0}, error);
    const Report *report = sampled ? studyConclude(study, error) : NULL;
    Options options = optionsDefault();
    char *command[] = {(char *)question->program, NULL};
    json_t *document =
        report ? documentOf(report, &(RunFacts){command, NULL, &options}, error) : NULL;
    if (document)
        renderText(question->out, document, &(TextStyle){.leaks = true});
    json_decref(document);
    studyClose(study);
    return document != NULL;
}

bool answerSanity(const Question *question)
{
    Text *out = question->out;
    Pool pool = {0};
    Sanity sanity;
    bool done = checkSanity(question->heap, &pool, &sanity, question->error);
    if (done && !sanity.checked)
        done = failWith(question->error, "the collector is running, so the heap cannot be checked");
    for (size_t i = 0; done && i < sanity.listedCount; i++) {
        textName(out, sanity.faults[i], SIZE_MAX);
        textPut(out, "\n");
    }
    putOmitted(out, sanity.faultCount, sanity.listedCount, "faults");
    if (sanity.faultCount == 0)
        textPut(out, "no faults\n");
    if (heapIsApproximate(question->heap))
        textPut(out, "note: Haskell code is running, so only pointers were checked\n");
    poolFree(&pool);
    return done;
}
