/* Which row is charged with data that several hold, and what a row says of it. */
#include "Cmocka.h"
#include "Synth.h"

#include "diag/Study.h"
#include "diag/leaks/History.h"

#include <string.h>

enum { LONG = 4000, CELL_BYTES = 3 * WORD_BYTES, LIST_BYTES = LONG * CELL_BYTES };

static Synth *synth;
static Graph graph;
static Structures structures;

#define MAKE(spec, ...) make(spec, (Addr[]){__VA_ARGS__}, COUNT_OF(((Addr[]){__VA_ARGS__})))

static const InfoSpec CONS = {CT_CONSTR_2_0, 2, .name = "ghc-prim:GHC.Types.:"};
static const InfoSpec ENV = {CT_CONSTR_2_0, 2, .name = "main:Main.Env"};
static const InfoSpec THUNK = {CT_THUNK_1_0, .pointers = 1};
static const InfoSpec FUNCTION = {CT_FUN_1_0, 1, .pattern = "P"};
static const InfoSpec IOREF = {CT_MUT_VAR_CLEAN, .pointers = 1};
static const InfoSpec TVAR = {CT_TVAR, 2, .others = 1};

static Addr make(InfoSpec spec, const Addr *words, size_t count)
{
    Addr closure = synthClosure(synth, synthInfo(synth, spec), count + 1);
    memcpy(synthAt(synth, closure) + 1, words, count * sizeof *words);
    return closure;
}

static Addr listOf(size_t count, Addr tail)
{
    while (count-- > 0)
        tail = MAKE(CONS, synth->nil, tail);
    return tail;
}

static Addr chainOf(size_t count, Addr below)
{
    while (count-- > 0)
        below = MAKE(THUNK, 0, below);
    return below;
}

/* With one frame, whose code has this name. */
static void addThread(const char *name, Addr first, Addr second)
{
    Addr at, stack = synthStack(synth, 4, 2, &at);
    Addr frame = synthInfo(synth, (InfoSpec){CT_RET_SMALL, .pattern = "PP", .name = name});
    Addr stop = synthInfo(synth, (InfoSpec){.type = CT_STOP_FRAME});
    memcpy(synthAt(synth, at), (Addr[]){frame, first, second, stop}, 4 * sizeof(Addr));
    synthThread(synth, stack, 0);
}

static void divide(void)
{
    Error error;
    synthFinish(synth);
    assert_non_null(synthRead(synth));
    assert_true(structuresFind(&structures, &graph, synth->heap,
                               (StructureOptions){.workStack = MIN_WORK_STACK}, &error));
}

static const Structure *structureAt(Addr head)
{
    for (size_t i = 0; i < structures.all.count; i++)
        if (structures.all.items[i].kind == STRUCTURE_DATA &&
            heapAddressOf(synth->heap, structures.all.items[i].headCell) == head)
            return &structures.all.items[i];
    fail_msg("no structure begins there");
    return NULL;
}

static uint64_t measureAt(Addr head, Measure measure)
{
    return structureAt(head)->measures.of[measure];
}

static int setUp(void **state)
{
    (void)state;
    synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    return 0;
}

static int tearDown(void **state)
{
    (void)state;
    structuresFree(&structures);
    graphClose(&graph);
    synthClose(synth);
    return 0;
}

TEST(aVariableKeepsWhatAThreadIsWorkingOn)
{
    Addr middle = listOf(LONG, synth->nil), whole = listOf(LONG, middle);
    addThread("reader", middle, whole);
    addThread("owner", MAKE(FUNCTION, MAKE(IOREF, whole)), synth->nil);
    divide();
    assert_int_equal(measureAt(whole, MEASURE_BYTES), 2 * LIST_BYTES);
    assert_int_equal(measureAt(whole, MEASURE_ENTRIES), 2 * LONG);
    assert_int_equal(structureAt(whole)->lifetime, LIFETIME_LASTING);
}

TEST(aThunkIsChargedOnlyWithWhatNoDataHolds)
{
    Addr table = listOf(LONG, synth->nil), own = listOf(LONG, synth->nil);
    Addr cache = MAKE(CONS, chainOf(1, table), MAKE(CONS, chainOf(1, own), synth->nil));
    addThread("main", MAKE(IOREF, cache), MAKE(FUNCTION, table));
    divide();
    assert_int_equal(measureAt(table, MEASURE_BYTES), LIST_BYTES);
    assert_int_equal(measureAt(table, MEASURE_LAZY_BYTES), 0);
    assert_int_equal(measureAt(cache, MEASURE_LAZY_BYTES), LIST_BYTES + 2 * CELL_BYTES);
}

TEST(aHandlerThatMentionsTheEnvironmentTakesNothing)
{
    Addr list = listOf(LONG, synth->nil), chain = chainOf(LONG, synth->nil);
    Addr env = MAKE(ENV, MAKE(IOREF, list), MAKE(IOREF, chain));
    synthRoot(synth, ROOT_STABLE_POINTER, MAKE(IOREF, MAKE(FUNCTION, env)));
    addThread("main", env, synth->nil);
    divide();
    assert_int_equal(structureAt(list)->trail.origin.root.kind, ROOT_THREAD);
    assert_int_equal(structureAt(chain)->trail.origin.root.kind, ROOT_THREAD);
    assert_int_equal(measureAt(chain, MEASURE_DEPTH), LONG);
    assert_int_equal(measureAt(chain, MEASURE_LINKS), LONG - LINK_DEPTH + 1);
}

TEST(recordsBelowAThunkAreDividedToo)
{
    Addr left = listOf(LONG, synth->nil), right = listOf(2 * (size_t)LONG, synth->nil);
    addThread("main", chainOf(1, MAKE(ENV, left, right)), synth->nil);
    divide();
    assert_int_equal(measureAt(left, MEASURE_LAZY_BYTES), LIST_BYTES);
    assert_int_equal(measureAt(right, MEASURE_LAZY_BYTES), 2 * LIST_BYTES);
}

TEST(twoFieldsOfVariablesInOneTableAreTwoRows)
{
    Addr grows = MAKE(IOREF, listOf(LONG, synth->nil)),
         lazy = MAKE(IOREF, chainOf(LONG, synth->nil));
    addThread("main", listOf(3, MAKE(CONS, MAKE(ENV, grows, lazy), synth->nil)), synth->nil);
    divide();
    assert_int_equal(measureAt(grows, MEASURE_ENTRIES), LONG);
    assert_int_equal(measureAt(grows, MEASURE_THUNKS), 0);
    assert_int_equal(measureAt(lazy, MEASURE_DEPTH), LONG);
    assert_int_equal(structureAt(grows)->keys[KEY_OWNER], structureAt(lazy)->keys[KEY_OWNER]);
}

TEST(aLazyTableBesideOneChainIsNoChain)
{
    Addr table = MAKE(CONS, chainOf(2 * (size_t)LINK_DEPTH, synth->nil), synth->nil);
    for (int i = 0; i < LONG; i++)
        table = MAKE(CONS, chainOf(1, synth->nil), table);
    addThread("main", table, synth->nil);
    divide();
    assert_int_equal(measureAt(table, MEASURE_LINKS), LINK_DEPTH + 1);
    assert_int_equal(measureAt(table, MEASURE_STREAM_BYTES), 0);
}

TEST(aSelectorOfAValueIsNoThunk)
{
    Addr list = synth->nil, first = 0;
    for (int i = 0; i < LONG; i++) {
        first = MAKE(CONS, synth->nil, list);
        list = MAKE(((InfoSpec){.type = CT_THUNK_SELECTOR}), 0, MAKE(ENV, first, synth->nil));
    }
    addThread("main", MAKE(IOREF, list), synth->nil);
    divide();
    assert_int_equal(measureAt(first, MEASURE_THUNKS), 0);
    assert_int_equal(measureAt(first, MEASURE_BYTES), LIST_BYTES);
    assert_int_equal(measureAt(first, MEASURE_ENTRIES), LONG);
}

TEST(aBoundedQueueIsWatchedAtItsWriteList)
{
    Addr nil = synth->nil, unread = listOf(LONG, nil), writeList = MAKE(TVAR, nil, nil, 0);
    InfoSpec queue = {CT_CONSTR, 5, .name = "stm-2.5.0.0:Control.Concurrent.STM.TBQueue.TBQueue"};
    addThread("main",
              MAKE(queue, MAKE(TVAR, nil, nil, 0), MAKE(TVAR, unread, nil, 0),
                   MAKE(TVAR, nil, nil, 0), writeList, nil),
              nil);
    divide();
    assert_int_equal(structureAt(unread)->variables.addresses[0], writeList);
}

TEST(aKeyFollowsNeitherTheSizeNorTheFrame)
{
    uint64_t keys[2][2];
    for (size_t i = 0; i < 2; i++) {
        Addr first = listOf(LONG << i, synth->nil),
             second = listOf(2 * (size_t)LONG >> i, synth->nil);
        addThread(i ? "later" : "earlier", MAKE(IOREF, first), MAKE(IOREF, second));
        divide();
        keys[i][0] = structureAt(first)->keys[KEY_PATH];
        keys[i][1] = structureAt(second)->keys[KEY_PATH];
        tearDown(NULL);
        setUp(NULL);
    }
    assert_memory_equal(keys[0], keys[1], sizeof keys[0]);
    assert_true(keys[0][0] != keys[0][1]);
}

/* Between the pass and the description, each word turns into some other word of the heap. */
static void spoil(void *seed, const char *analysis, uint64_t heapBytes)
{
    (void)heapBytes;
    if (!analysis || strcmp(analysis, "describing") != 0)
        return;
    uint64_t *words = (uint64_t *)synth->heap->index->words[0];
    uint64_t first = FIRST_BLOCK * BLOCK_BYTES / WORD_BYTES,
             count = 4 * (uint64_t)LIST_BYTES / WORD_BYTES;
    for (uint64_t i = 0; i < count; i++)
        words[first + i] = words[first + randomBelow(seed, count)];
    synth->isSpoiled = true;
}

TEST(aSpoiledSampleLeavesNoTrace)
{
    Addr lazy = MAKE(CONS, chainOf(LONG, synth->nil), listOf(LONG, synth->nil));
    addThread("main", MAKE(IOREF, lazy), MAKE(TVAR, listOf(LONG, synth->nil), synth->nil, 0));
    synthFinish(synth);
    for (uint64_t round = 0; round < 50; round++) {
        Error error;
        uint64_t seed = round;
        StudyOptions options = {.findings = true, .dominators = true, .fragmentation = true};
        synth->isSpoiled = false;
        options.progress = spoil;
        options.progressContext = &seed;
        Study *study = studyOpen(&options, &error);
        assert_null(studySample(study, synthRead(synth), &(SampleFacts){.seconds = 1}, &error));
        const Report *report = studyConclude(study, &error);
        assert_int_equal(report->samplesTaken + report->history->count + report->blocks.megablocks +
                             report->dominatorCount + report->megablocks.count,
                         0);
        studyClose(study);
    }
}

#define ROW_TEST(name) cmocka_unit_test_setup_teardown(name, setUp, tearDown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ROW_TEST(aVariableKeepsWhatAThreadIsWorkingOn),
        ROW_TEST(aThunkIsChargedOnlyWithWhatNoDataHolds),
        ROW_TEST(aHandlerThatMentionsTheEnvironmentTakesNothing),
        ROW_TEST(recordsBelowAThunkAreDividedToo),
        ROW_TEST(twoFieldsOfVariablesInOneTableAreTwoRows),
        ROW_TEST(aLazyTableBesideOneChainIsNoChain),
        ROW_TEST(aSelectorOfAValueIsNoThunk),
        ROW_TEST(aBoundedQueueIsWatchedAtItsWriteList),
        ROW_TEST(aKeyFollowsNeitherTheSizeNorTheFrame),
        ROW_TEST(aSpoiledSampleLeavesNoTrace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
