/* A tree that a stack holds in pieces is one structure, and its neighbour on the stack another. */
#include "Cmocka.h"
#include "Synth.h"

#include "diag/Structures.h"
#include "diag/Study.h"

#include <string.h>

enum { NODE_WORDS = 3, NODES = 1023, PIECE_BYTES = NODES * NODE_WORDS * WORD_BYTES };

static Addr makeTree(Synth *synth)
{
    Addr info = synthInfo(synth, (InfoSpec){CT_CONSTR_2_0, 2, .name = "main:Main.Bin"});
    Addr nodes[NODES];
    for (int i = NODES; i-- > 0;) {
        nodes[i] = synthClosure(synth, info, NODE_WORDS);
        for (int side = 1; side <= 2; side++)
            synthAt(synth, nodes[i])[side] =
                2 * i + side < NODES ? nodes[2 * i + side] : synth->nil;
    }
    return nodes[0];
}

/* A letter for each frame's code, youngest first. Each frame holds a tree. */
static void addThread(Synth *synth, const char *codes)
{
    Addr at, stack = synthStack(synth, 2 * strlen(codes) + 1, 2, &at);
    for (; *codes; codes++, at += 2 * (Addr)WORD_BYTES) {
        const char *name = poolFormat(&synth->pool, "Main.%c", *codes);
        synthAt(synth, at)[0] =
            synthInfo(synth, (InfoSpec){CT_RET_SMALL, .pattern = "P", .name = name});
        synthAt(synth, at)[1] = makeTree(synth);
    }
    *synthAt(synth, at) = synthInfo(synth, (InfoSpec){.type = CT_STOP_FRAME});
    synthThread(synth, stack, 0);
}

/* `expected` has a digit for each structure, largest first: the number of trees in it. */
static void expectTrees(const char *one, const char *other, Table *recursions, const char *expected)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    /* The code lies at the same addresses in every heap. */
    for (const char *const *name = (const char *[]){"Main.L", "Main.R", NULL}; *name; name++)
        synthInfo(synth, (InfoSpec){CT_RET_SMALL, .pattern = "P", .name = *name});
    addThread(synth, one);
    addThread(synth, other);
    synthFinish(synth);
    assert_non_null(synthRead(synth));
    Graph graph;
    Strings strings = {0};
    Structures structures;
    Error error;
    assert_true(graphOpen(&graph, synth->heap, true, DEFAULT_WORK_STACK, &error));
    assert_true(findStructuresAgain(&structures, &graph, &strings, recursions, &error));
    char found[32] = "";
    for (uint64_t trees = 9, count = 0; trees > 0; trees--)
        for (size_t i = 0; i < structures.all.count; i++)
            if (structures.all.items[i].measures.of[MEASURE_BYTES] == trees * PIECE_BYTES)
                found[count++] = (char)('0' + trees);
    assert_string_equal(found, expected);
    structuresFree(&structures);
    stringsFree(&strings);
    graphClose(&graph);
    synthClose(synth);
}

TEST(aRecursionJoinsItsOwnAndYoungerFramesOfOneThread)
{
    Table recursions = {0};
    expectTrees("tRLRLm", "u", &recursions, "511");
    expectTrees("LL", "RRR", &recursions, "32");
    tableFree(&recursions);
}

TEST(framesThatDoNotRecurAreJoinedOnlyOnceTheyHaveBeenSeenTo)
{
    Table recursions = {0};
    expectTrees("tLm", "L", &recursions, "1111");
    expectTrees("LL", "", &recursions, "2");
    expectTrees("tLm", "L", &recursions, "211");
    tableFree(&recursions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aRecursionJoinsItsOwnAndYoungerFramesOfOneThread),
        cmocka_unit_test(framesThatDoNotRecurAreJoinedOnlyOnceTheyHaveBeenSeenTo),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
