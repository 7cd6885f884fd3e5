/* The forest of a heavily shared heap, against a plain search. */
#include "Cmocka.h"
#include "Synth.h"
#include "diag/graph/Forest.h"

enum { NODES = 40000, FIELDS = 4, WIDE_FIELDS = 700, THREADS = 8, NIL = 0 };

typedef struct Object {
    Addr address;
    uint32_t count, *targets;
    bool isThread, claimed;
} Object;

/* The last object is the root, and every other is reached. */
typedef struct Web {
    Synth *synth;
    Object objects[NODES];
    uint32_t threads[THREADS], threadCount;
} Web;

static Addr addThread(Synth *synth)
{
    Addr frames, stack = synthStack(synth, 1, 8, &frames);
    *synthAt(synth, frames) = synthInfo(synth, (InfoSpec){CT_STOP_FRAME, .pattern = ""});
    return synthThread(synth, stack, 0);
}

static uint32_t drawTarget(const Web *web, uint32_t from, uint64_t *seed)
{
    bool toThread = web->threadCount > 0 && randomBelow(seed, 40) == 0;
    return toThread ? web->threads[randomBelow(seed, web->threadCount)] : randomBelow(seed, from);
}

static void addRecord(Web *web, uint32_t number, uint64_t *seed)
{
    Synth *synth = web->synth;
    Object *object = &web->objects[number];
    bool wide = randomBelow(seed, 2000) == 0;
    object->count = wide ? WIDE_FIELDS : FIELDS;
    object->targets = calloc(object->count, sizeof *object->targets);
    assert_non_null(object->targets);
    InfoSpec spec = wide ? (InfoSpec){.type = CT_SMALL_MUT_ARR_PTRS_DIRTY}
                         : (InfoSpec){CT_CONSTR, FIELDS, .name = "Main.Node"};
    object->address = synthClosure(synth, synthInfo(synth, spec), 1 + wide + object->count);
    uint64_t *fields = synthAt(synth, object->address) + 1;
    if (wide)
        *fields++ = object->count;
    for (uint32_t i = 0; i < object->count; i++) {
        uint32_t before = number - 1 - web->objects[number - 1].isThread;
        object->targets[i] = i == 0 ? before : drawTarget(web, number, seed);
        fields[i] = web->objects[object->targets[i]].address;
    }
}

/* Object 1 may be a compact region, which its pointers enter in the middle. */
static void build(Web *web, uint64_t seed, bool compact)
{
    Synth *synth = web->synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    web->objects[NIL].address = synth->nil;
    if (compact)
        synthCompact(synth, 2, &web->objects[1].address);
    for (uint32_t i = 1 + compact; i < NODES; i++) {
        if (i == NODES / 3)
            synthLeaveHole(synth);
        if (i % (NODES / THREADS) == 100) {
            web->objects[i] = (Object){addThread(synth), .isThread = true, .claimed = true};
            web->threads[web->threadCount++] = i;
        } else {
            addRecord(web, i, &seed);
        }
    }
    synthRoot(synth, ROOT_STABLE_POINTER, web->objects[NODES - 1].address);
    synthFinish(synth);
}

static void compareWithPlainSearch(Web *web, const Forest *forest)
{
    static uint32_t queue[NODES];
    uint32_t count = 1;
    size_t holders = 0;
    queue[0] = NODES - 1;
    for (uint32_t at = 0; at < count; at++) {
        const Object *object = &web->objects[queue[at]];
        assert_int_equal(forest->cells[at], graphTarget(forest->graph, object->address));
        assert_int_equal(forestGlance(forest, at).weight, forestNode(forest, at).size);
        bool shares = false;
        for (uint32_t i = 0; i < object->count; i++) {
            Object *target = &web->objects[object->targets[i]];
            if (object->targets[i] == NIL)
                continue;
            if (target->isThread) {
                assert_true(holders < forest->threadHolders.count);
                assert_int_equal(forest->threadHolders.items[holders++], at);
            }
            shares |= target->claimed;
            if (!target->claimed) {
                assert_int_equal(forest->parents[count], at);
                queue[count++] = object->targets[i];
            }
            target->claimed = true;
        }
        assert_int_equal(bitIsSet(forest->sharers, at), shares);
    }
    assert_int_equal(count, NODES - 1 - THREADS);
    assert_true(holders > NODES / 20);
    uint64_t words = 0;
    for (uint32_t at = 0; at < count; at++)
        words += forestNode(forest, at).size;
    assert_int_equal(forest->words[0], words);
}

TEST(aWebIsClaimedInThePlainOrder)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        Web *web = calloc(1, sizeof *web);
        assert_non_null(web);
        bool compact = seed & 1;
        build(web, seed, compact);
        Graph graph;
        Forest forest;
        Error error;
        assert_non_null(synthRead(web->synth));
        assert_true(graphOpen(&graph, web->synth->heap, true, 1024, &error));
        assert_int_equal(graph.pointsStraight, !compact);
        assert_true(forestOpen(&forest, &graph, &error));
        assert_int_equal(forest.count, graph.nodes);
        compareWithPlainSearch(web, &forest);
        forestClose(&forest);
        graphClose(&graph);
        synthClose(web->synth);
        for (size_t i = 0; i < NODES; i++)
            free(web->objects[i].targets);
        free(web);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(aWebIsClaimedInThePlainOrder)};
    return cmocka_run_group_tests_name("breadth first", tests, NULL, NULL);
}
