/* Marking of arrays, lists and webs that are larger than the random heaps have. */
#include "Cmocka.h"
#include "Shapes.h"
#include "diag/graph/Graph.h"

enum { ELEMENTS = 90000, LONG_LIST = 30000 };

typedef struct Planted {
    Addr address;
    uint64_t words;
    bool live;
} Planted;

typedef struct Garden {
    Synth *synth;
    VECTOR(Planted) planted;
} Garden;

static Addr plant(Garden *garden, Addr info, uint64_t words, bool live)
{
    Addr address = synthClosure(garden->synth, info, words);
    assert_true(VECTOR_PUSH(garden->planted, (Planted){address, words, live}));
    return address;
}

/* Boxes side by side, and now and then something else. */
static Addr plantArray(Garden *garden, uint64_t seed)
{
    Synth *synth = garden->synth;
    Addr box = synthInfo(synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "Main.Box"});
    Addr pair = synthInfo(synth, (InfoSpec){CT_CONSTR_0_2, 0, 2, .name = "Main.Pair"});
    Addr just = synthInfo(synth, (InfoSpec){CT_CONSTR_1_0, 1, .name = "Main.Just"});
    uint64_t size = ELEMENTS + (ELEMENTS + 1023) / 1024;
    Addr array =
        plant(garden, synthInfo(synth, (InfoSpec){.type = CT_MUT_ARR_PTRS_DIRTY}), 3 + size, true);
    uint64_t *words = synthAt(synth, array), *elements = words + 3;
    words[1] = ELEMENTS, words[2] = size;
    for (uint64_t i = 0; i < ELEMENTS; i++) {
        uint64_t choice = i < 2 ? UINT64_MAX : randomBelow(&seed, 2000);
        if (choice == 0)
            plant(garden, box, 2, false);
        if (choice == 1) {
            elements[i] = synth->nil;
        } else if (choice == 2 || choice == 3) {
            elements[i] = elements[choice == 2 ? i - 2 : randomBelow(&seed, i)];
        } else if (choice == 4) {
            elements[i] = plant(garden, pair, 3, true) + 1;
        } else if (choice == 5) {
            elements[i] = plant(garden, just, 2, true);
            synthAt(synth, elements[i])[1] = plant(garden, pair, 3, true);
        } else {
            elements[i] = plant(garden, box, 2, true) + 1;
        }
    }
    return array;
}

/* Each live node points at the live one before, and at random at others, or at nil. The heap has
 * two stretches, and one node in 50 is an array, which the loop needs help with. */
static Addr plantWeb(Garden *garden, uint64_t seed)
{
    Synth *synth = garden->synth;
    Addr node = synthInfo(synth, (InfoSpec){CT_CONSTR, 4, .name = "Main.Node"});
    Addr box = synthInfo(synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "Main.Box"});
    Addr array = synthInfo(synth, (InfoSpec){.type = CT_SMALL_MUT_ARR_PTRS_DIRTY});
    Addr *live = calloc(ELEMENTS, sizeof *live);
    assert_non_null(live);
    live[0] = synth->nil;
    for (uint64_t i = 1; i < ELEMENTS; i++) {
        if (i == ELEMENTS / 3)
            synthLeaveHole(synth);
        uint64_t choice = randomBelow(&seed, 50);
        if (choice == 1)
            synthAt(synth, plant(garden, node, 5, false))[1] = live[i - 1];
        live[i] = plant(garden, choice == 0 ? array : node, choice == 0 ? 6 : 5, true);
        uint64_t *fields = synthAt(synth, live[i]) + 1;
        if (choice == 0)
            *fields++ = 4;
        fields[0] = live[i - 1];
        fields[1] = live[randomBelow(&seed, i)];
        fields[2] = choice == 2 ? synth->nil : live[randomBelow(&seed, i)];
        fields[3] = choice == 3 ? plant(garden, box, 2, true) : live[randomBelow(&seed, i)];
    }
    Addr last = live[ELEMENTS - 1];
    free(live);
    return last;
}

static void checkMarks(const Garden *garden, const Graph *graph)
{
    uint64_t objects = 0, words = 0, blocks = blockOf(heapCells(graph->heap));
    uint32_t *blockWords = calloc(blocks, sizeof *blockWords);
    assert_non_null(blockWords);
    for (size_t i = 0; i < garden->planted.count; i++) {
        Planted object = garden->planted.items[i];
        Cell cell = 0;
        assert_true(heapCellOf(graph->heap, object.address, &cell));
        assert_int_equal(bitIsSet(graph->marks, cell), object.live);
        objects += object.live;
        words += object.live * object.words;
        blockWords[blockOf(cell)] += object.live * object.words;
    }
    assert_memory_equal(graph->blockWords, blockWords, blocks * sizeof *blockWords);
    assert_int_equal(graph->objects, objects);
    for (size_t id = 0; id < graph->byInfo.count; id++)
        words -= graph->byInfo.items[id].words;
    assert_int_equal(words, 0);
    free(blockWords);
}

/* Marks from the root, checks the marks and frees the garden. Gives the work stack's peak. */
static uint64_t harvest(Garden *garden, Addr root, size_t workStack)
{
    synthRoot(garden->synth, ROOT_STABLE_POINTER, root);
    synthFinish(garden->synth);
    Graph graph;
    Error error;
    Heap *heap = synthRead(garden->synth);
    assert_non_null(heap);
    assert_true(graphOpen(&graph, heap, true, workStack, &error));
    checkMarks(garden, &graph);
    uint64_t peak = graph.work.peak;
    graphClose(&graph);
    free(garden->planted.items);
    synthClose(garden->synth);
    return peak;
}

TEST(eachElementOfAWideArrayIsCountedOnce)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        Garden garden = {.synth = synthOpen(layoutOfGhc(9, 0, 2), false)};
        harvest(&garden, plantArray(&garden, seed), seed & 1 ? MIN_WORK_STACK : DEFAULT_WORK_STACK);
    }
}

TEST(eachNodeOfAWebIsCountedOnce)
{
    static const size_t workStacks[] = {MIN_WORK_STACK, 70, 400, 4000, DEFAULT_WORK_STACK};
    for (size_t i = 0; i < COUNT_OF(workStacks); i++) {
        Garden garden = {.synth = synthOpen(layoutOfGhc(9, 0, 2), false)};
        harvest(&garden, plantWeb(&garden, i), workStacks[i]);
    }
}

TEST(theElementsOfALongListDoNotPileUpOnTheWorkStack)
{
    Garden garden = {.synth = synthOpen(layoutOfGhc(9, 0, 2), false)};
    Addr cons = synthInfo(garden.synth, (InfoSpec){CT_CONSTR_2_0, 2, .name = "Main.Cons"});
    Addr box = synthInfo(garden.synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "Main.Box"});
    Addr list = garden.synth->nil;
    for (int i = 0; i < LONG_LIST; i++) {
        Addr cell = plant(&garden, cons, 3, true);
        synthAt(garden.synth, cell)[1] = plant(&garden, box, 2, true);
        synthAt(garden.synth, cell)[2] = list;
        list = cell;
    }
    uint64_t peak = harvest(&garden, list, DEFAULT_WORK_STACK);
    assert_in_range(peak, 1, LONG_LIST / 100);
}

static uint64_t objectsMarked(Heap *heap)
{
    Graph graph;
    Error error;
    assert_true(graphOpen(&graph, heap, true, DEFAULT_WORK_STACK, &error));
    uint64_t objects = graph.objects;
    graphClose(&graph);
    return objects;
}

/* Changes the copy, as if it were that of a later sample. */
static void overwrite(Heap *heap, Addr address, uint64_t word)
{
    *(uint64_t *)memoryView(heap->memory, address, sizeof word) = word;
}

TEST(aLaterSampleSeesWhatHasBecomeOfEachCaf)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    Addr box = synthInfo(synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "Main.Box"});
    Addr just = synthInfo(synth, (InfoSpec){CT_CONSTR_1_0, 1, .name = "Main.Just"});
    Addr evaluated = synthInfo(synth, (InfoSpec){.type = CT_IND_STATIC});
    Addr pair = synthClosure(synth, just, 2), input = synthStatic(synth, evaluated, 4);
    synthAt(synth, pair)[1] = synthClosure(synth, box, 2);
    synthAt(synth, input)[INDIRECTEE_WORD] = pair;
    Addr caf = synthStatic(synth, synthInfo(synth, (InfoSpec){CT_THUNK_STATIC, .srt = input}), 4);
    Addr constant = synthStatic(synth, just, 3), result = synthClosure(synth, box, 2);
    synthAt(synth, constant)[1] = caf;
    synthRoot(synth, ROOT_STABLE_POINTER, constant);
    synthFinish(synth);
    Heap *heap = synthRead(synth);
    for (int sample = 0; sample < 2; sample++)
        assert_int_equal(objectsMarked(heap), 2);
    assert_int_equal(heap->target->statics.edges.count, 2);
    overwrite(heap, caf, evaluated);
    overwrite(heap, caf + WORD_BYTES, result);
    assert_int_equal(objectsMarked(heap), 1);
    overwrite(heap, caf + WORD_BYTES, synth->nil);
    assert_int_equal(objectsMarked(heap), 0);
    synthClose(synth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eachElementOfAWideArrayIsCountedOnce),
        cmocka_unit_test(eachNodeOfAWebIsCountedOnce),
        cmocka_unit_test(theElementsOfALongListDoNotPileUpOnTheWorkStack),
        cmocka_unit_test(aLaterSampleSeesWhatHasBecomeOfEachCaf),
    };
    return cmocka_run_group_tests_name("marking", tests, NULL, NULL);
}
