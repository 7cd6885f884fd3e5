/* The keys of a structure: which of them hold still when the way to it changes. */
#include "Cmocka.h"
#include "Synth.h"

#include "diag/Study.h"
#include "diag/leaks/Tabulate.h"
#include "diag/structures/Libraries.h"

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

/* Wraps a tree, from the last letter out: Variable, Function, Thunk, the left or right field of a
 * record (1, 2), or of a cell of a list (L). */
static Addr wrap(Synth *synth, const char *way)
{
    Addr inner = makeTree(synth);
    for (const char *letter = way + strlen(way); letter-- > way;) {
        InfoSpec spec = *letter == 'V'   ? (InfoSpec){CT_MUT_VAR_CLEAN, .pointers = 1}
                        : *letter == 'F' ? (InfoSpec){CT_FUN_1_0, .pointers = 1, .pattern = "P"}
                        : *letter == 'T' ? (InfoSpec){CT_THUNK_1_0, .pointers = 1}
                        : *letter == 'L' ? (InfoSpec){CT_CONSTR_2_0, 2, .name = "main:List.Cons"}
                                         : (InfoSpec){CT_CONSTR_2_0, 2, .name = "main:App.Env"};
        uint64_t words = spec.pointers + 1 + (*letter == 'T');
        Addr outer = synthClosure(synth, synthInfo(synth, spec), words);
        for (uint64_t i = words - spec.pointers; i < words; i++)
            synthAt(synth, outer)[i] = synth->nil;
        synthAt(synth, outer)[*letter == '1' ? 1 : words - 1] = inner;
        inner = outer;
    }
    return inner;
}

/* Closes the Synth. */
static Row rowOfTree(Synth *synth)
{
    synthFinish(synth);
    assert_non_null(synthRead(synth));
    Graph graph;
    Structures structures;
    Error error;
    assert_true(structuresFind(&structures, &graph, synth->heap,
                               (StructureOptions){true, .workStack = DEFAULT_WORK_STACK}, &error));
    SampleTable table = tabulate(&structures, &graph, &(SampleFacts){0});
    Row row = {.kind = STRUCTURE_KINDS};
    for (size_t i = 0; i < table.rowCount; i++)
        if (table.rows[i].measures.of[MEASURE_BYTES] >= PIECE_BYTES)
            row = table.rows[i];
    assert_int_equal(row.kind, STRUCTURE_DATA);
    poolFree(&table.pool);
    structuresFree(&structures);
    graphClose(&graph);
    synthClose(synth);
    return row;
}

/* The row of a tree that a thread holds in this way. */
static Row rowAfter(const char *way)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    Addr at, stack = synthStack(synth, 3, 2, &at);
    synthAt(synth, at)[0] = synthInfo(synth, (InfoSpec){CT_RET_SMALL, .pattern = "P"});
    synthAt(synth, at)[1] = wrap(synth, way);
    synthAt(synth, at)[2] = synthInfo(synth, (InfoSpec){.type = CT_STOP_FRAME});
    synthThread(synth, stack, 0);
    return rowOfTree(synth);
}

/* A frame for each letter, youngest first: one that holds a Tree and an empty MVar, or one whose
 * Handler holds that MVar. */
static Lifetime lifetimeBesideMVar(const char *frames, bool waits)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    Addr mvar = synthClosure(synth, synthInfo(synth, (InfoSpec){CT_MVAR_CLEAN, .pointers = 3}), 4);
    for (int i = 1; i <= MVAR_VALUE_WORD; i++)
        synthAt(synth, mvar)[i] = synth->nil;
    Addr handler =
        synthClosure(synth, synthInfo(synth, (InfoSpec){CT_FUN_1_0, 1, .pattern = "P"}), 2);
    synthAt(synth, handler)[1] = mvar;
    Addr at, stack = synthStack(synth, 3 * strlen(frames) + 1, 2, &at), tree = makeTree(synth);
    uint64_t *words = synthAt(synth, at);
    for (; *frames; frames++) {
        bool isHandler = *frames == 'H';
        *words++ = synthInfo(synth, isHandler ? (InfoSpec){CT_CATCH_FRAME, .pattern = "NP"}
                                              : (InfoSpec){CT_RET_SMALL, .pattern = "PP"});
        *words++ = isHandler ? 0 : tree;
        *words++ = isHandler ? handler : mvar;
    }
    *words = synthInfo(synth, (InfoSpec){.type = CT_STOP_FRAME});
    synthThread(synth, stack, waits ? mvar : 0);
    synthRoot(synth, ROOT_STABLE_POINTER, mvar);
    return rowOfTree(synth).lifetime;
}

/* The narrowest level, at which two ways give one key. */
static KeyLevel levelOfAgreement(const char *one, const char *other)
{
    Row a = rowAfter(one), b = rowAfter(other);
    KeyLevel level = KEY_PATH;
    while (a.keys[level] != b.keys[level])
        level++;
    return level;
}

TEST(closuresThatComeAndGoAreNoSteps)
{
    assert_int_equal(levelOfAgreement("1V", "FT1V"), KEY_PATH);
    assert_int_equal(levelOfAgreement("V1", "VT1F"), KEY_PATH);
}

TEST(theFieldThatHoldsAVariableIsItsOwner)
{
    assert_int_equal(levelOfAgreement("1V", "2V"), KEY_ROUTE);
    assert_int_equal(levelOfAgreement("1V", "V"), KEY_ROUTE);
}

TEST(fieldsBelowAVariableTellRoutesApart)
{
    assert_int_equal(levelOfAgreement("V1", "V2"), KEY_FAMILY);
    assert_int_equal(levelOfAgreement("V", ""), KEY_FAMILY);
}

TEST(aRouteEndsAtAContainer)
{
    assert_int_equal(levelOfAgreement("VLLL", "VLLLL"), KEY_PATH);
    assert_int_equal(levelOfAgreement("VLLL", "V"), KEY_TYPE);
}

TEST(aVariableMakesDataLast)
{
    assert_int_equal(rowAfter("1").lifetime, LIFETIME_THREAD);
    assert_int_equal(rowAfter("V1").lifetime, LIFETIME_LASTING);
}

TEST(anEmptyMVarCountsOnlyIfTheDataMayHaveComeFromIt)
{
    assert_int_equal(lifetimeBesideMVar("T", false), LIFETIME_TAKEN);
    assert_int_equal(lifetimeBesideMVar("TH", false), LIFETIME_TAKEN);
    assert_int_equal(lifetimeBesideMVar("HT", false), LIFETIME_THREAD);
    assert_int_equal(lifetimeBesideMVar("T", true), LIFETIME_THREAD);
}

TEST(aChainHasItsUnitAndWhatItHangsFrom)
{
    assert_int_equal(rowAfter("V1TTTTTTTTTT").unit.keeper, CONTAINER_RECORD);
    assert_int_equal(rowAfter("1VTTTTTTTTTT").unit.keeper, CONTAINER_IOREF);
    Unit underFunction = rowAfter("1FTTTTTTTTTT").unit;
    assert_true(underFunction.shape == SHAPE_THUNKS && underFunction.keeper == CONTAINER_NONE);
    assert_int_equal(rowAfter("VFFFFFFFFFF").unit.shape, SHAPE_FUNCTIONS);
    assert_int_equal(rowAfter("V1").unit.shape, SHAPE_DATA);
}

static Container containerNamed(const char *censusName, uint32_t pointers)
{
    return containerOf(
        &(Info){.traits = IS_CONSTRUCTOR, .known = knownConstructor(censusName, pointers)});
}

TEST(aConstructorOfTheProgramsOwnIsNoLibrarys)
{
    assert_int_equal(containerNamed("main:Main.Bin", 4), CONTAINER_RECORD);
    assert_int_equal(containerNamed("containers-0.6.4.1:Data.Map.Internal.Bin", 4), CONTAINER_MAP);
    assert_int_equal(containerNamed("containers-0.6.4.1:Data.Map.Internal.Bin", 3),
                     CONTAINER_RECORD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closuresThatComeAndGoAreNoSteps),
        cmocka_unit_test(theFieldThatHoldsAVariableIsItsOwner),
        cmocka_unit_test(fieldsBelowAVariableTellRoutesApart),
        cmocka_unit_test(aRouteEndsAtAContainer),
        cmocka_unit_test(aVariableMakesDataLast),
        cmocka_unit_test(anEmptyMVarCountsOnlyIfTheDataMayHaveComeFromIt),
        cmocka_unit_test(aChainHasItsUnitAndWhatItHangsFrom),
        cmocka_unit_test(aConstructorOfTheProgramsOwnIsNoLibrarys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
