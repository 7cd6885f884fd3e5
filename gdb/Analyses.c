/* Prints the answers that take a walk over the whole heap. The library's queries do the walking. */
#include "Answers.h"
#include "diag/Study.h"
#include "diag/sanity/Sanity.h"
#include "diag/snapshot/Census.h"
#include "diag/structures/HolderWords.h"
#include "report/Render.h"
#include "report/json/Moment.h"
#include "report/query/Listing.h"
#include "report/text/ValueText.h"

enum { PATH_ENDS = 12, NAME_COLUMNS = 120, HOLDERS_AFTER_LEAKS = 5 };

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

static bool putReferrers(const Question *question, const HeapQueries *queries, Subject subject)
{
    const Graph *graph = &queries->graph;
    Text *out = question->out;
    Referrers referrers;
    bool done = queryReferrers(graph, &queries->referrers, subject, question->amount, UINT64_MAX,
                               &referrers, question->error);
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

static void putPath(const Question *question, const HeapQueries *queries, Cell cell)
{
    Text *out = question->out;
    RootPath path = pathToCell(queries, cell);
    textPut(out, path.root ? "Path from a root:\n" : "No path from a root was found.\n");
    if (path.root)
        putRoot(question, &queries->graph, path.root);
    for (size_t i = 0; i < path.count; i++) {
        uint64_t omitted = path.omitted;
        while (i >= PATH_ENDS && i + PATH_ENDS < path.count) {
            omitted += path.runs[i++].count;
            if (i + PATH_ENDS == path.count)
                textFormat(out, "  ... %s\n", figureOf(omitted, "more step").text);
        }
        textPut(out, "  -> ");
        putAddressed(question, heapAddressOf(question->heap, path.runs[i].first), 0);
        if (path.runs[i].count > 1)
            textFormat(out, " x %s", figureCount(path.runs[i].count).text);
        textPut(out, "\n");
    }
}

static bool putRetainers(const Question *question, const HeapQueries *queries)
{
    Subject subject = querySubject(&queries->graph, question->subject);
    if (subject.isInside)
        textFormat(question->out, ADDRESS " is inside ", question->subject);
    putAddressed(question, subject.address, 0);
    textPut(question->out, "\n");
    if (!putReferrers(question, queries, subject))
        return false;
    Closure closure;
    Cell cell;
    if (subject.cell != NO_CELL)
        putPath(question, queries, subject.cell);
    else if (closureAt(question->heap, subject.address, &closure))
        textPut(question->out, heapCellOf(question->heap, subject.address, &cell)
                                   ? "No root reaches it: it is garbage.\n"
                                   : "It is static, so code may refer to it too.\n");
    return true;
}

bool answerRetainers(const Question *question)
{
    HeapQueries queries;
    /* As if after a major GC, so that every pointer counts as it stands. */
    bool done = queriesOpen(&queries, question->heap, true, question->error) &&
                queriesNeed(&queries, TABLE_PATHS | TABLE_REFERRERS, question->error) &&
                putRetainers(question, &queries);
    queriesClose(&queries);
    return done;
}

static bool putListed(const Question *question, QueryVerb verb, uint64_t limit)
{
    HeapQueries queries;
    Query query = {verb, question->subject, question->name, limit, question->heldBy};
    json_t *answer = queriesOpen(&queries, question->heap, false, question->error)
                         ? queryAnswer(&queries, &query, question->error)
                         : NULL;
    Listing listing = {0};
    if (answer)
        listAnswer(&listing, &query, answer);
    textListing(question->out, &listing);
    listingFree(&listing);
    json_decref(answer);
    queriesClose(&queries);
    return answer != NULL;
}

bool answerLargest(const Question *question)
{
    return putListed(question, QUERY_LARGEST, question->amount);
}

bool answerHolders(const Question *question)
{
    return putListed(question, QUERY_HOLDERS, question->amount);
}

bool answerInstances(const Question *question)
{
    return putListed(question, QUERY_INSTANCES, question->amount);
}

bool answerRetained(const Question *question)
{
    return putListed(question, QUERY_RETAINED, question->amount);
}

bool answerWaste(const Question *question)
{
    return putListed(question, QUERY_WASTE, question->amount);
}

bool answerShow(const Question *question)
{
    ValueStyle style = WHOLE_VALUE;
    style.depth = question->amount < MAX_CLOSURE_DEPTH ? question->amount : MAX_CLOSURE_DEPTH;
    textValue(question->out, question->heap, question->subject, style);
    textPut(question->out, "\n");
    return true;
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

static void putAddresses(Text *out, const json_t *findings)
{
    textPut(out, "\nTo go on with `rts show`, `rts closure` or `rts retainers`:\n");
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (*stringAt(json_array_get(findings, i), "address"))
            textFormat(out, "finding %zu begins at %s\n", i + 1,
                       stringAt(json_array_get(findings, i), "address"));
}

bool answerLeaks(const Question *question)
{
    StudyOptions wanted = {.findings = true, .dominators = true, .waste = true};
    json_t *document = documentOfHeap(question->heap, &(SampleFacts){0}, question->program, &wanted,
                                      question->error);
    if (!document)
        return false;
    renderText(question->out, document, &(TextStyle){.leaks = true});
    putAddresses(question->out, field(document, "findings"));
    json_decref(document);
    return putListed(question, QUERY_LARGEST, HOLDERS_AFTER_LEAKS);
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
