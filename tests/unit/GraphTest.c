/* The decoder and the graph analyses against naive algorithms, on random heaps. An argument is the
 * number of heaps to try. */
#include "Cmocka.h"
#include "Naive.h"
#include "diag/Study.h"
#include "diag/dominators/FlameGraph.h"
#include "diag/graph/SpareArrays.h"
#include "diag/leaks/Tabulate.h"
#include "diag/snapshot/Census.h"
#include "diag/snapshot/Fragmentation.h"
#include "diag/snapshot/Retainers.h"
#include "diag/snapshot/ThunkDepths.h"

#include <inttypes.h>
#include <string.h>

static uint64_t heapCount = 250;

typedef struct Trial {
    uint64_t seed;
    Model *model;
    Naive *naive;
    Heap *heap;
    Graph graph;
    bool afterMajorGc, isDivided; /* the Graph comes from structuresFind */
    Strings strings;
    Pool pool;
    Error error;
} Trial;

static void expectEqual(const Trial *trial, const char *what, int object, uint64_t got,
                        uint64_t expected)
{
    if (got != expected)
        fail_msg("heap %" PRIu64 ", object %d: %s is %" PRIu64 ", not %" PRIu64, trial->seed,
                 object, what, got, expected);
}

#define EXPECT(trial, object, got, expected) expectEqual(trial, #got, object, got, expected)

/* As an earlier analysis would. */
static void leaveDirtyArrays(Graph *graph, uint64_t seed)
{
    for (size_t i = 0; i < COUNT_OF(graph->spares); i++) {
        uint32_t *array = nodeArray(graph->nodes);
        assert_non_null(array);
        for (uint64_t node = 0; node <= graph->nodes; node++)
            array[node] = randomBelow(&seed, UINT32_MAX);
        leaveArray(graph, &array);
    }
}

/* A check gives how often it met the case that makes it hard; no test may pass without some. */
static void onRandomHeaps(uint64_t (*check)(Trial *))
{
    uint64_t hardCases = 0;
    for (uint64_t seed = 0; seed < heapCount; seed++) {
        bool afterMajorGc = seed & 1;
        Trial trial = {.seed = seed, .model = modelOpen(seed), .afterMajorGc = afterMajorGc};
        synthFinish(trial.model->synth);
        trial.naive = naiveOpen(trial.model, afterMajorGc);
        trial.heap = synthRead(trial.model->synth);
        if (!trial.heap)
            fail_msg("heap %" PRIu64 ": %s", seed, trial.model->synth->error.message);
        size_t workStack = seed & 2 ? MIN_WORK_STACK : DEFAULT_WORK_STACK;
        Structures structures = {0};
        trial.isDivided = seed & 8;
        assert_true(
            trial.isDivided
                ? structuresFind(&structures, &trial.graph, trial.heap,
                                 (StructureOptions){afterMajorGc, .workStack = workStack},
                                 &trial.error)
                : graphOpen(&trial.graph, trial.heap, afterMajorGc, workStack, &trial.error));
        structuresFree(&structures);
        if (seed & 4)
            leaveDirtyArrays(&trial.graph, seed);
        hardCases += check(&trial);
        graphClose(&trial.graph);
        stringsFree(&trial.strings);
        poolFree(&trial.pool);
        naiveClose(trial.naive);
        modelClose(trial.model);
    }
    assert_true(hardCases >= heapCount / 25);
}

static Cell cellOf(const Trial *trial, int object)
{
    Cell cell = 0;
    assert_true(heapCellOf(trial->heap, trial->model->objects[object].address, &cell));
    return cell;
}

typedef struct Visits {
    const uint64_t *words;
    uint8_t byWord[1024];
    uint64_t fields, srts;
} Visits;

static void noteFields(void *context, const uint64_t *fields, uint64_t count)
{
    Visits *visits = context;
    for (uint64_t i = 0; i < count; i++, visits->fields++) {
        assert_in_range(fields + i - visits->words, 1, sizeof visits->byWord - 1);
        visits->byWord[fields + i - visits->words]++;
    }
}

static void noteSrt(void *context, Addr closure)
{
    ((Visits *)context)->srts += closure;
}

static uint64_t checkDecoder(Trial *trial)
{
    uint64_t longOnes = 0;
    for (int i = 0; i < trial->model->count; i++) {
        const Object *object = &trial->model->objects[i];
        Closure closure;
        EXPECT(trial, i, closureAt(trial->heap, object->address + i % 8, &closure), true);
        EXPECT(trial, i, closure.info->type, object->type);
        Visits visits = {closure.words, .srts = closure.info->srt};
        EXPECT(trial, i, closurePointers(trial->heap, &closure, noteFields, noteSrt, &visits),
               true);
        EXPECT(trial, i, visits.fields, object->fields.count);
        for (size_t f = 0; f < object->fields.count; f++)
            EXPECT(trial, i, visits.byWord[object->fields.items[f].word], 1);
        for (size_t s = 0; s < object->srts.count; s++)
            visits.srts -= trial->model->objects[object->srts.items[s]].address;
        EXPECT(trial, i, visits.srts, 0);
        if (!object->isStatic)
            EXPECT(trial, i, closure.size, object->words);
        longOnes += object->type == CT_PAP && object->words > 3 + 64;
    }
    return longOnes;
}

TEST(decoderFindsEachSizeAndPointer)
{
    onRandomHeaps(checkDecoder);
}

static uint64_t checkMarks(Trial *trial)
{
    const Graph *graph = &trial->graph;
    uint64_t nodes = 0, doomed = 0;
    for (int i = 0; i < trial->model->count; i++) {
        if (trial->model->objects[i].isStatic)
            continue;
        EXPECT(trial, i, bitIsSet(graph->marks, cellOf(trial, i)), trial->naive->live[i]);
        nodes += trial->naive->live[i];
        for (size_t r = 0; r < graph->roots.count; r++) {
            const GraphRoot *root = &graph->roots.items[r];
            if (root->kind == ROOT_THREAD && root->cell == cellOf(trial, i) && !trial->isDivided)
                EXPECT(trial, i, root->doomed, trial->naive->doomed[i]);
        }
        doomed += trial->naive->doomed[i];
    }
    EXPECT(trial, 0, graph->nodes, nodes);
    EXPECT(trial, 0, graph->invalidClosures, 0);
    return doomed > 0 && graph->work.spills > 0;
}

TEST(markingFindsJustWhatIsReachable)
{
    onRandomHeaps(checkMarks);
}

static bool isPinned(const Trial *trial, const Object *object)
{
    return !object->isStatic &&
           synthDescriptor(trial->model->synth, object->address)->flags & BLOCK_PINNED;
}

/* The dead objects that share a pinned block with a live one; and the unused ends of such blocks.
 */
static uint64_t pinnedDeadBytes(const Trial *trial, uint64_t *ends)
{
    const Model *model = trial->model;
    uint64_t dead = 0;
    *ends = 0;
    for (Addr block = SYNTH_HEAP; block < model->synth->blocksEnd; block += BLOCK_BYTES) {
        uint64_t bytes[2] = {0, 0};
        for (int i = 0; i < model->count; i++) {
            const Object *object = &model->objects[i];
            if (object->address - block < BLOCK_BYTES && isPinned(trial, object))
                bytes[trial->naive->live[i]] += object->words * WORD_BYTES;
        }
        dead += bytes[true] ? bytes[false] : 0;
        *ends += bytes[true] ? BLOCK_BYTES - bytes[true] - bytes[false] : 0;
    }
    return dead;
}

/* Of the live objects with that name, or of all. */
static CensusRow countLive(const Trial *trial, const char *name)
{
    CensusRow row = {name, 0, 0, NULL};
    for (int i = 0; i < trial->model->count; i++) {
        if (!trial->naive->live[i] ||
            (name && strcmp(name, trial->model->objects[i].censusName) != 0))
            continue;
        row.objects += naiveWeight(trial->naive, i) != 0;
        row.bytes += naiveWeight(trial->naive, i) * WORD_BYTES;
    }
    return row;
}

static uint64_t checkCensus(Trial *trial)
{
    Sample sample = {0};
    takeCensus(&trial->graph, &trial->pool, &sample);
    uint64_t ends, dead = pinnedDeadBytes(trial, &ends), objects = 0;
    for (size_t i = 0; i < sample.censusCount; i++) {
        CensusRow row = sample.census[i], expected = countLive(trial, row.name);
        if (strcmp(row.name, "ARR_WORDS") == 0)
            expected.bytes += dead + (trial->heap->target->layout->censusOfArrays ? 0 : ends);
        EXPECT(trial, 0, row.objects, expected.objects);
        EXPECT(trial, 0, row.bytes, expected.bytes);
        assert_true(i == 0 || sample.census[i - 1].bytes >= row.bytes);
        objects += row.objects;
    }
    CensusRow all = countLive(trial, NULL);
    EXPECT(trial, 0, objects, all.objects);
    EXPECT(trial, 0, sample.objects, all.objects);
    EXPECT(trial, 0, sample.liveBytes, all.bytes + dead);
    return dead > 0;
}

TEST(censusCountsEachType)
{
    onRandomHeaps(checkCensus);
}

static uint64_t checkFragmentation(Trial *trial)
{
    Fragmentation parts = measureFragmentation(&trial->graph);
    uint64_t ends, dead = pinnedDeadBytes(trial, &ends), allocated = 2 * (uint64_t)WORD_BYTES;
    for (int i = 0; i < trial->model->count; i++)
        if (!trial->model->objects[i].isStatic)
            allocated += trial->model->objects[i].words * WORD_BYTES;
    EXPECT(trial, 0, parts.live, countLive(trial, NULL).bytes);
    EXPECT(trial, 0, parts.pinnedDead, dead);
    EXPECT(trial, 0, parts.garbage, allocated - parts.live - dead);
    EXPECT(trial, 0, allocated + parts.slop + parts.freeBlocks + parts.overhead, parts.mapped);
    return dead > 0;
}

TEST(fragmentationExplainsEachByte)
{
    onRandomHeaps(checkFragmentation);
}

static uint64_t checkRetainersUpTo(Trial *trial, unsigned limit)
{
    RetainerProfiler profiler = {&trial->strings, .setLimit = limit};
    Sample sample = {0};
    const char *sets[MAX_OBJECTS];
    assert_true(profileRetainers(&profiler, &trial->graph, &trial->pool, &sample, &trial->error));
    naiveRetainers(trial->naive, limit, &trial->pool, sets);
    uint64_t total = 0, many = 0;
    for (size_t r = 0; r < sample.retainerCount; r++) {
        const RetainerRow *row = &sample.retainers[r];
        const char *set = "";
        for (size_t i = 0; i < row->nameCount; i++)
            set = poolFormat(&trial->pool, "%s%s,", set, row->names[i]);
        uint64_t words = 0;
        for (int i = 0; i < trial->model->count; i++)
            if (trial->naive->live[i] && strcmp(sets[i], set) == 0)
                words += naiveWeight(trial->naive, i);
        expectEqual(trial, set, 0, row->bytes, words * WORD_BYTES);
        total += row->bytes;
        many += strcmp(set, "MANY,") == 0;
    }
    EXPECT(trial, 0, total, countLive(trial, NULL).bytes);
    retainerProfilerFree(&profiler);
    return many;
}

static uint64_t checkRetainers(Trial *trial)
{
    checkRetainersUpTo(trial, 1 + trial->seed % 3);
    checkRetainersUpTo(trial, 1000);
    return checkRetainersUpTo(trial, DEFAULT_SET_LIMIT);
}

TEST(retainerSetsFollowTheirDefinition)
{
    onRandomHeaps(checkRetainers);
}

static bool dominates(const Dominators *tree, uint32_t above, uint32_t node)
{
    while (node > above)
        node = tree->dominator[node];
    return node == above;
}

static void checkFlame(Trial *trial, Dominators *tree)
{
    Report report = {0};
    foldDominators(tree, &trial->strings, &trial->pool, &report);
    uint64_t objects = 0;
    for (size_t i = 0; i < report.dominatorCount; i++) {
        assert_true(i == 0 || report.dominators[i].parent < i);
        objects += report.dominators[i].objects;
    }
    EXPECT(trial, 0, objects, countLive(trial, NULL).objects);
    EXPECT(trial, 0, report.dominators[0].retainedBytes, countLive(trial, NULL).bytes);
}

static uint64_t checkDominators(Trial *trial)
{
    const Naive *naive = trial->naive;
    Dominators tree;
    assert_true(dominatorsOpen(&tree, &trial->graph, &trial->error));
    EXPECT(trial, 0, tree.dominator[0], 0);
    uint32_t numbers[MAX_OBJECTS] = {0};
    for (int i = 0; i < trial->model->count; i++)
        numbers[i] = naive->live[i] ? dominatorsNumber(&tree, cellOf(trial, i)) : 0;
    uint64_t distant = 0;
    for (int i = 0; i < trial->model->count; i++) {
        if (!naive->live[i])
            continue;
        ObjectSet retained;
        naiveRetained(naive, i, retained);
        uint64_t words = 0;
        for (int j = 0; j < trial->model->count; j++) {
            EXPECT(trial, i, dominates(&tree, numbers[i], numbers[j]), retained[j]);
            words += retained[j] ? naiveWeight(naive, j) : 0;
            distant += tree.dominator[numbers[j]] == numbers[i] && !naive->edges[i][j];
        }
        EXPECT(trial, i, tree.retainedWords[numbers[i]], words);
    }
    checkFlame(trial, &tree);
    dominatorsClose(&tree);
    return distant > 0;
}

TEST(anObjectRetainsWhatWouldBeFreedWithIt)
{
    onRandomHeaps(checkDominators);
}

static int objectAt(const Trial *trial, Cell cell)
{
    for (int i = 0; i < trial->model->count; i++)
        if (trial->model->objects[i].address == heapAddressOf(trial->heap, cell))
            return i;
    fail_msg("heap %" PRIu64 ": a node is no object", trial->seed);
    return 0;
}

static void divide(Trial *trial, size_t workStack, bool listsNodes, Graph *graph,
                   Structures *structures)
{
    StructureOptions options = {trial->afterMajorGc, workStack, listsNodes, .keepsSmall = true};
    assert_true(structuresFind(structures, graph, trial->heap, options, &trial->error));
}

static bool isCode(const Object *object)
{
    return object->isThunk || object->type == CT_PAP ||
           (object->type >= CT_FUN && object->type <= CT_FUN_STATIC);
}

/* What threads and stable pointers reach with no thunk or function on the way. */
static void findHeldAsData(const Trial *trial, ObjectSet held)
{
    const Naive *naive = trial->naive;
    for (size_t i = 0; i < naive->roots.count; i++)
        held[naive->roots.items[i].object] |= naive->roots.items[i].kind == ROOT_THREAD ||
                                              naive->roots.items[i].kind == ROOT_STABLE_POINTER;
    for (bool grew = true; grew;) {
        grew = false;
        for (int from = 0; from < trial->model->count; from++)
            for (int to = 0;
                 held[from] && !isCode(&trial->model->objects[from]) && to < trial->model->count;
                 to++)
                if (naive->edges[from][to] && !held[to])
                    grew = held[to] = true;
    }
}

static bool hasCrowd(const Structures *structures)
{
    enum { CROWD = 16 };
    return structures->roots.threads >= CROWD || structures->roots.stablePointers >= CROWD;
}

static uint64_t checkCharges(Trial *trial)
{
    Graph graph;
    Structures structures;
    ObjectSet seen = {0}, held = {0};
    uint64_t spared = 0;
    divide(trial, DEFAULT_WORK_STACK, true, &graph, &structures);
    findHeldAsData(trial, held);
    Measures *sums = poolAlloc(&trial->pool, structures.all.count + 1, sizeof *sums);
    for (size_t i = 0; i < structures.nodes.count; i++) {
        ChargedNode node = structures.nodes.items[i];
        int object = objectAt(trial, node.cell);
        uint64_t bytes = naiveWeight(trial->naive, object) * WORD_BYTES;
        EXPECT(trial, object, trial->naive->live[object] && !seen[object], true);
        seen[object] = true;
        ClosureType type = trial->model->objects[object].type;
        if (held[object] && type != CT_IND && type != CT_BLACKHOLE &&
            !trial->model->objects[object].isThunk && !hasCrowd(&structures)) {
            EXPECT(trial, object, node.isLazy, false);
            for (int from = 0; from < trial->model->count; from++)
                spared |= trial->naive->live[from] && naiveIsThunk(trial->naive, from) &&
                          trial->naive->edges[from][object];
        }
        addMeasures(&sums[node.owner],
                    &(Measures){{[MEASURE_BYTES] = bytes,
                                 [MEASURE_OBJECTS] = bytes > 0,
                                 [MEASURE_THUNKS] = naiveIsThunk(trial->naive, object),
                                 [MEASURE_LAZY_BYTES] = node.isLazy ? bytes : 0}});
    }
    EXPECT(trial, 0, structures.nodes.count, trial->graph.nodes);
    const Measure summed[] = {MEASURE_BYTES, MEASURE_OBJECTS, MEASURE_THUNKS, MEASURE_LAZY_BYTES};
    for (size_t i = 0; i < structures.all.count; i++) {
        for (size_t m = 0; m < COUNT_OF(summed); m++)
            EXPECT(trial, i, structures.all.items[i].measures.of[summed[m]], sums[i].of[summed[m]]);
        for (size_t j = 0; j < i; j++)
            assert_true(structures.all.items[i].keys[KEY_PATH] !=
                        structures.all.items[j].keys[KEY_PATH]);
    }
    structuresFree(&structures);
    graphClose(&graph);
    return spared;
}

TEST(eachObjectIsChargedOnceAndAThunkOnlyWithWhatNoDataHolds)
{
    onRandomHeaps(checkCharges);
}

/* Listing the nodes turns the quick loop off, so this compares that with the decoder too. */
static uint64_t checkSameRows(Trial *trial)
{
    Graph graphs[2];
    Structures structures[2];
    SampleTable tables[2];
    for (int i = 0; i < 2; i++) {
        divide(trial, i ? DEFAULT_WORK_STACK : 2, i, &graphs[i], &structures[i]);
        tables[i] = tabulate(&structures[i], &graphs[i], &(SampleFacts){0});
    }
    uint64_t spills = graphs[0].work.spills;
    EXPECT(trial, 0, tables[0].rowCount, tables[1].rowCount);
    for (size_t i = 0; i < tables[0].rowCount; i++) {
        const Row *one = &tables[0].rows[i], *other = &tables[1].rows[i];
        for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
            EXPECT(trial, measure, one->measures.of[measure], other->measures.of[measure]);
        assert_memory_equal(one->keys, other->keys, sizeof one->keys);
        assert_string_equal(one->contents.thunkHolder ?: "", other->contents.thunkHolder ?: "");
        EXPECT(trial, i, one->head, other->head);
        EXPECT(trial, i, one->path.count, other->path.count);
        for (size_t step = 0; step < one->path.count; step++)
            assert_string_equal(one->path.steps[step], other->path.steps[step]);
    }
    for (int i = 0; i < 2; i++) {
        poolFree(&tables[i].pool);
        structuresFree(&structures[i]);
        graphClose(&graphs[i]);
    }
    return spills > 0;
}

TEST(theSizeOfTheWorkStackChangesNoRow)
{
    onRandomHeaps(checkSameRows);
}

static void checkStructure(Trial *trial, const ThunkDepths *depths, const Structures *structures,
                           uint32_t owner)
{
    ObjectSet reached = {0};
    uint64_t thunks = 0, counted;
    for (size_t i = 0; i < structures->nodes.count; i++) {
        int object = objectAt(trial, structures->nodes.items[i].cell);
        if (structures->nodes.items[i].owner != owner || !naiveIsThunk(trial->naive, object))
            continue;
        for (int j = 0; j < trial->model->count; j++)
            reached[j] |= trial->naive->forces[object][j];
    }
    for (int i = 0; i < trial->model->count; i++)
        thunks += reached[i] && naiveIsThunk(trial->naive, i);
    assert_true(countReachableThunks(depths, structures, owner, NULL, &counted));
    EXPECT(trial, owner, counted, thunks);
    const uint64_t *of = structures->all.items[owner].measures.of;
    EXPECT(trial, owner, of[MEASURE_DEPTH] > 0, of[MEASURE_THUNKS] > 0);
    assert_in_range(of[MEASURE_THUNKS], of[MEASURE_DEPTH], thunks);
    assert_in_range(of[MEASURE_LINK_BYTES], 0, of[MEASURE_LAZY_BYTES]);
    EXPECT(trial, owner, of[MEASURE_LINKS] > 0, of[MEASURE_DEPTH] >= LINK_DEPTH);
}

static uint64_t checkThunks(Trial *trial)
{
    Graph graph;
    Structures structures;
    ThunkDepths depths;
    divide(trial, MIN_WORK_STACK, true, &graph, &structures);
    assert_true(thunkDepthsOpen(&depths, &graph, &structures, &trial->error));
    unsigned expected[MAX_OBJECTS];
    naiveThunkDepths(trial->naive, expected);
    uint64_t deep = 0, bytes = 0;
    for (int i = 0; i < trial->model->count; i++) {
        if (!trial->naive->live[i] || !naiveIsThunk(trial->naive, i))
            continue;
        EXPECT(trial, i, thunkDepth(&depths, cellOf(trial, i)), expected[i]);
        deep |= expected[i] > 8;
    }
    for (uint32_t owner = 0; owner < structures.all.count; owner++) {
        checkStructure(trial, &depths, &structures, owner);
        bytes += structures.all.items[owner].measures.of[MEASURE_BYTES];
    }
    EXPECT(trial, 0, bytes, countLive(trial, NULL).bytes);
    thunkDepthsClose(&depths);
    structuresFree(&structures);
    graphClose(&graph);
    return deep;
}

TEST(thunkDepthsAndCountsHoldOnSharedAndCyclicGraphs)
{
    onRandomHeaps(checkThunks);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoderFindsEachSizeAndPointer),
        cmocka_unit_test(markingFindsJustWhatIsReachable),
        cmocka_unit_test(censusCountsEachType),
        cmocka_unit_test(fragmentationExplainsEachByte),
        cmocka_unit_test(retainerSetsFollowTheirDefinition),
        cmocka_unit_test(anObjectRetainsWhatWouldBeFreedWithIt),
        cmocka_unit_test(eachObjectIsChargedOnceAndAThunkOnlyWithWhatNoDataHolds),
        cmocka_unit_test(theSizeOfTheWorkStackChangesNoRow),
        cmocka_unit_test(thunkDepthsAndCountsHoldOnSharedAndCyclicGraphs),
    };
    if (argc > 1)
        heapCount = strtoull(argv[1], NULL, 10);
    return cmocka_run_group_tests_name("graphs", tests, NULL, NULL);
}
