/* The collector: random graphs against a model in C, and what must live and die. */
#include "Support.h"

/* A node is an array of its number, a mutable variable, an MVar, and plain edges. */
enum { N_NODES = 400, N_ROOTS = 6, N_EDGES = 4, NONE = -1 };

static const char graph_source[] =
    "roots = newArray 6 Nil\n"
    "slot node e = if e == 2 then 3 else arrayLength node - 1\n"
    "edge node e = case e of { 0 -> readRef (readArray node 1); 1 -> readMVar (readArray node 2);\n"
    "  _ -> readArray node (slot node e) }\n"
    "setEdge node e !to = case e of { 0 -> writeRef (readArray node 1) to;\n"
    "  1 -> do { m <- readArray node 2; takeMVar m; putMVar m to };\n"
    "  _ -> writeArray node (slot node e) to }\n"
    "new r !id size = do { node <- newArray size Nil; writeArray node 0 id; v <- newRef Nil;\n"
    "  m <- newMVar Nil; writeArray node 1 v; writeArray node 2 m; writeArray roots r node; 0 }\n"
    "link r e to = do { setEdge (readArray roots r) e (readArray roots to); 0 }\n"
    "follow r e to = do { let !n = edge (readArray roots r) e; writeArray roots to n; 0 }\n";

typedef struct {
    int edges[N_NODES][N_EDGES], lengths[N_NODES], roots[N_ROOTS], n;
    const StgMutArrPtrs *found[N_NODES];
    StgWord found_bytes;
} Graph;

static void call(const char *function, int a, int b, int c)
{
    StgClosure *partial = rts_apply(rts_apply(global(function), rts_mkInt(a)), rts_mkInt(b));
    evalInt(rts_apply(partial, rts_mkInt(c)));
}

static void mutateGraph(Graph *g, uint64_t *seed)
{
    int r = randomBelow(seed, N_ROOTS), to = randomBelow(seed, N_ROOTS);
    int e = randomBelow(seed, N_EDGES), choice = randomBelow(seed, 10);
    if (choice < 2 || g->roots[r] == NONE) {
        const int lengths[] = {5, 5, 9, 300, 2000};
        g->lengths[g->n] = lengths[randomBelow(seed, LENGTH(lengths))];
        call("new", r, g->n, g->lengths[g->n]);
        g->roots[r] = g->n++;
    } else if (choice < 8) {
        call("link", r, e, to);
        g->edges[g->roots[r]][e] = g->roots[to];
    } else {
        call("follow", r, e, to);
        g->roots[to] = g->edges[g->roots[r]][e];
    }
}

static StgClosure *valueOf(StgClosure *p)
{
    while (typeOf(p) == IND_STATIC || typeOf(p) == BLACKHOLE)
        p = p->payload[0];
    return p;
}

static StgWord arrayBytes(StgWord length)
{
    return 8 * (3 + length + (length + 1023) / 1024);
}

static void compareNode(Graph *g, int id, StgClosure *p)
{
    if (id == NONE) {
        assert_ptr_equal(untag(p), &stg_Nil_closure);
        return;
    }
    const StgMutArrPtrs *node = (const StgMutArrPtrs *)p;
    if (g->found[id]) {
        assert_ptr_equal(node, g->found[id]);
        return;
    }
    g->found[id] = node;
    g->found_bytes += arrayBytes(g->lengths[id]) + 16 + 16 + 32;
    assert_int_equal(node->ptrs, g->lengths[id]);
    assert_int_equal(unbox(node->payload[0]), id);
    compareNode(g, g->edges[id][0], ((StgMutVar *)node->payload[1])->var);
    compareNode(g, g->edges[id][1], ((StgMVar *)node->payload[2])->value);
    compareNode(g, g->edges[id][2], node->payload[3]);
    compareNode(g, g->edges[id][3], node->payload[node->ptrs - 1]);
}

static void compareGraph(Graph *g)
{
    memset(g->found, 0, sizeof g->found);
    g->found_bytes = arrayBytes(N_ROOTS);
    for (int r = 0; r < N_ROOTS; r++)
        compareNode(g, g->roots[r], ((StgMutArrPtrs *)valueOf(global("roots")))->payload[r]);
}

static void checkRandomGraph(uint64_t seed, bool stress)
{
    startRuntime("-A32k", stress);
    loadSource(graph_source);
    getStablePtr(global("roots"));
    Graph g;
    memset(&g, 0xff, sizeof g);
    for (g.n = 0; g.n < (stress ? N_NODES / 4 : N_NODES);) {
        mutateGraph(&g, &seed);
        uint64_t choice = randomBelow(&seed, 40);
        if (choice > 6)
            continue;
        choice == 0 ? performMajorGC() : performMinorGC();
        compareGraph(&g);
        assertBlocksAddUp();
        if (choice == 0)
            assert_int_equal(liveBytes(), g.found_bytes);
    }
    stopRuntime(NULL);
}

TEST(randomGraphsKeepTheirShapeAndNothingElse)
{
    for (uint64_t seed = 1; seed <= 4; seed++)
        checkRandomGraph(seed, false);
}

TEST(randomGraphsSurviveACollectionAtEveryAllocation)
{
    checkRandomGraph(5, true);
}

#define LISTS                                                                                      \
    "upTo !n !xs = if n == 0 then xs else upTo (n - 1) (Cons n xs)\n"                              \
    "size !n xs = case xs of { Nil -> n; Cons _ r -> size (n + 1) r }\n"                           \
    "kilobytes _ = do { performGC (); liveBytes () / 100000 * 100 }\n"

/* 10,000 cells and their integers take 400,000 bytes. */
TEST(aCafLivesOnlyWhileCodeCanReachIt)
{
    assertResult("", false,
                 LISTS "table = upTo 10000 Nil\nuse _ = size 0 table\n"
                       "main = do { use (); let later = \\_ -> use (); before <- kilobytes ();\n"
                       "  n <- later (); before * 100000 + kilobytes () + n }",
                 40010000);
}

TEST(aFrameKeepsOnlyWhatItStillNeeds)
{
    assertResult("", false,
                 LISTS "main = do { xs <- upTo 10000 Nil; before <- kilobytes (); size 0 xs;\n"
                       "  before * 1000 + kilobytes () }",
                 400000);
}

TEST(aCollectedCafCanBeEvaluatedAgain)
{
    startRuntime("", false);
    loadSource("answer = 6 * 7");
    assert_int_equal(evalInt(global("answer")), 42);
    performMajorGC();
    assert_int_equal(liveBytes(), 0);
    assert_int_equal(evalInt(global("answer")), 42);
}

TEST(pinnedBytesStayAndOthersMove)
{
    assertResult("", false,
                 "moved b = do { let !at = bytesAddress b; performGC ();\n"
                 "  if at == bytesAddress b then 0 else 1 }\n"
                 "main = do { newPinnedBytes 8; p <- newPinnedBytes 5; bytesAddress p % 16 * 1000\n"
                 "  + moved p * 100 + moved (newBytes 5) * 10 + moved (newBytes 2000000) }",
                 10);
}

TEST(aPinnedBlockLivesAndDiesAsAWhole)
{
    startRuntime("", false);
    loadSource("main = do { a <- newPinnedBytes 16; newPinnedBytes 1008; a }");
    StgStablePtr survivor = getStablePtr(rts_eval(global("main")).value);
    performMajorGC();
    assert_int_equal(liveBytes(), 32 + 1024);
    assert_int_equal(Bdescr(deRefStablePtr(survivor))->flags, BF_PINNED | BF_LARGE | BF_EVACUATED);
    assert_true(freeStablePtr(survivor));
    performMajorGC();
    assert_int_equal(liveBytes(), 0);
    assert_null(capabilities[0]->pinned_object_block);
}

TEST(objectsArePromotedByTheirSecondCollection)
{
    startRuntime("", false);
    StgStablePtr sps[200];
    for (size_t i = 0; i < LENGTH(sps); i++)
        sps[i] = getStablePtr(rts_mkInt(i));
    for (int collections = 1; collections <= 3; collections++) {
        performMinorGC();
        for (size_t i = 0; i < LENGTH(sps); i++) {
            assert_int_equal(unbox(deRefStablePtr(sps[i])), i);
            assert_int_equal(Bdescr(deRefStablePtr(sps[i]))->gen_no, collections > 1);
        }
    }
}

TEST(aChainOfAPsCanBeBuiltFromC)
{
    startRuntime("", false);
    loadSource("next x = x + 1");
    StgClosure *chain = rts_mkInt(0);
    assert_null(rts_mkAP(chain, chain));
    for (int i = 0; i < 50000; i++)
        chain = rts_mkAP(global("next"), chain);
    StgStablePtr sp = getStablePtr(chain);
    performMajorGC();
    assert_int_equal(liveBytes(), 50000 * 40 + 16);
    assert_int_equal(evalInt(deRefStablePtr(sp)), 50000);
}

TEST(memoryIsReturnedWhenDataDies)
{
    startRuntime("", false);
    loadSource("main = bytesLength (newBytes 30000000)");
    evalInt(global("main"));
    performMajorGC();
    assert_true(peak_mblocks_allocated >= 30);
    assert_true(mblocks_allocated <= 5);
    assertBlocksAddUp();
}

TEST(limitsEndTheRun)
{
    assertEnding("-M2m", LISTS "main = upTo (-1) Nil", RUN_HEAP_EXHAUSTED, "2097152 bytes");
    assertEnding("-M2m", "main = newArray 1000000 0", RUN_HEAP_EXHAUSTED, "-M<size>");
    assertEnding("-M2m", "f n = 1 + f n\nmain = f 0", RUN_HEAP_EXHAUSTED, "heap exhausted");
    assertEnding("-K100k", "f n = 1 + f n\nmain = f 0", RUN_STACK_EXHAUSTED,
                 "t.stg:1:11: stack overflow: the limit is 102400 bytes");
    assertResult("-M2m", false,
                 LISTS "go !n = if n == 0 then 1 else do { upTo 15000 Nil; go (n - 1) }\n"
                       "main = go 10",
                 1);
}

int runCollectorTests(void)
{
    const struct CMUnitTest collector[] = {
        RUNTIME_TEST(randomGraphsKeepTheirShapeAndNothingElse),
        RUNTIME_TEST(randomGraphsSurviveACollectionAtEveryAllocation),
        RUNTIME_TEST(aCafLivesOnlyWhileCodeCanReachIt),
        RUNTIME_TEST(aFrameKeepsOnlyWhatItStillNeeds),
        RUNTIME_TEST(aCollectedCafCanBeEvaluatedAgain),
        RUNTIME_TEST(pinnedBytesStayAndOthersMove),
        RUNTIME_TEST(aPinnedBlockLivesAndDiesAsAWhole),
        RUNTIME_TEST(objectsArePromotedByTheirSecondCollection),
        RUNTIME_TEST(aChainOfAPsCanBeBuiltFromC),
        RUNTIME_TEST(memoryIsReturnedWhenDataDies),
        RUNTIME_TEST(limitsEndTheRun),
    };
    return cmocka_run_group_tests(collector, NULL, NULL);
}
