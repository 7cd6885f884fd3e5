/* Answers that take a walk over the whole heap. */
#include "Answers.h"
#include "diag/Census.h"
#include "diag/Describe.h"
#include "diag/Sanity.h"
#include "diag/Study.h"
#include "report/Render.h"

enum { PATH_ENDS = 12, NAME_COLUMNS = 120 };

typedef struct Search {
    const Question *question;
    Graph graph;
    Strings strings;
    Addr address; /* of the closure in question */
    Cell cell;    /* or NO_CELL */
    Closure holder;
    uint64_t found;
} Search;

static void putRoot(Search *search, const GraphRoot *root)
{
    textName(search->question->out, describeRoot(&search->graph, &search->strings, root),
             NAME_COLUMNS);
    if (root->caf)
        textFormat(search->question->out, " at " ADDRESS, root->caf);
    textPut(search->question->out, "\n");
}

static void matchFields(void *context, const uint64_t *fields, uint64_t count)
{
    Search *search = context;
    Text *out = search->question->out;
    for (uint64_t i = 0; i < count; i++) {
        Cell cell;
        if ((untagged(fields[i]) != search->address &&
             !(graphEdge(&search->graph, fields[i], &cell) && cell == search->cell)) ||
            search->found++ >= search->question->amount)
            continue;
        textFormat(out, "  word %td of ", fields + i - search->holder.words);
        putAddressed(search->question, search->holder.address, 0);
        textPut(out, "\n");
    }
}

static void putHolders(Search *search)
{
    const Question *question = search->question;
    Graph *graph = &search->graph;
    textPut(question->out, "Pointed to by:\n");
    for (size_t i = 0; search->cell != NO_CELL && i < graph->roots.count; i++)
        if (graph->roots.items[i].cell == search->cell && search->found++ < question->amount) {
            textPut(question->out, "  ");
            putRoot(search, &graph->roots.items[i]);
        }
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    for (Cell cell; bitNext(&cursor, &cell);) {
        search->holder = graphNode(graph, cell);
        closurePointers(graph->heap, &search->holder, matchFields, NULL, search);
    }
    putOmitted(question->out, search->found, question->amount, "pointers");
    if (search->found == 0)
        textPut(question->out, "  nothing that is live in the heap\n");
}

/* Closures of one kind that follow each other on a path. */
typedef struct Step {
    Closure first;
    uint64_t count;
} Step;

static bool putPath(Search *search, const Forest *forest, uint32_t node)
{
    Text *out = search->question->out;
    VECTOR(Step) steps = {0}; /* from the closure up */
    uint32_t top = node;
    bool fine = true;
    for (; fine && node != NO_NODE; top = node, node = forest->parents[node]) {
        Closure closure = forestNode(forest, node);
        Step *last = steps.count > 1 ? &steps.items[steps.count - 1] : NULL;
        if (last && last->first.info == closure.info)
            *last = (Step){closure, last->count + 1};
        else
            fine = VECTOR_PUSH(steps, (Step){closure, 1});
    }
    textPut(out, "Path from a root:\n  ");
    for (size_t i = 0; i < forest->trees.count; i++)
        if (forest->trees.items[i].top == top)
            putRoot(search, forest->trees.items[i].root);
    for (size_t i = steps.count; i-- > 0;) {
        if (i >= PATH_ENDS && i + PATH_ENDS < steps.count) {
            textFormat(out, "  ... %s\n", figureOf(i + 1 - PATH_ENDS, "more step").text);
            i = PATH_ENDS;
            continue;
        }
        textPut(out, "  -> ");
        putAddressed(search->question, steps.items[i].first.address, 0);
        if (steps.items[i].count > 1)
            textFormat(out, " x %s", figureCount(steps.items[i].count).text);
        textPut(out, "\n");
    }
    free(steps.items);
    return fine || failNoMemory(search->question->error);
}

static bool findPath(Search *search)
{
    Forest forest;
    bool done = forestOpen(&forest, &search->graph, search->question->error);
    uint32_t node = 0;
    while (done && node < forest.count && forest.cells[node] != search->cell)
        node++;
    if (done && node < forest.count)
        done = putPath(search, &forest, node);
    else
        textPut(search->question->out, "No path from a root was found.\n");
    forestClose(&forest);
    return done;
}

/* An address inside a live closure, such as one that C code was given, stands for that closure. */
static void findSubject(Search *search)
{
    Graph *graph = &search->graph;
    const BlockGroup *group = heapGroupAt(graph->heap, search->address);
    Cell cell;
    if (graphEdge(graph, search->address, &cell)) {
        search->cell = cell;
        return;
    }
    for (Addr at = search->address; group && at >= group->start; at -= WORD_BYTES) {
        if (!heapCellOf(graph->heap, at, &cell) || !bitIsSet(graph->marks, cell))
            continue;
        if (search->address < at + graphNode(graph, cell).size * WORD_BYTES) {
            textFormat(search->question->out, ADDRESS " is inside ", search->question->subject);
            search->address = at;
            search->cell = cell;
        }
        return;
    }
}

bool answerRetainers(const Question *question)
{
    Search search = {question, .address = untagged(question->subject), .cell = NO_CELL};
    Closure closure;
    Cell cell;
    /* As if after a major GC, so that every pointer counts as it stands. */
    bool done = graphOpen(&search.graph, question->heap, true, DEFAULT_WORK_STACK, question->error);
    if (done) {
        findSubject(&search);
        putAddressed(question, search.address, 0);
        textPut(question->out, "\n");
        putHolders(&search);
        if (search.cell != NO_CELL)
            done = findPath(&search);
        else if (closureAt(question->heap, search.address, &closure))
            textPut(question->out, heapCellOf(question->heap, search.address, &cell)
                                       ? "No root reaches it: it is garbage.\n"
                                       : "It is static, so code may refer to it too.\n");
    }
    graphClose(&search.graph);
    stringsFree(&search.strings);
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
