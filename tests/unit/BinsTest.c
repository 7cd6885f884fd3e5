/* Bins may delay an edge, but not lose or repeat it. */
#include "Cmocka.h"
#include "Shapes.h"

#include "diag/Bins.h"

enum { NODES = 1500000, EDGES = 400000, NODES_PER_EDGE = 64 };

typedef struct Ledger {
    uint32_t targets[EDGES];
    uint8_t taken[EDGES];
    size_t count;
} Ledger;

static void take(void *context, Edge *edges, size_t count)
{
    Ledger *ledger = context;
    assert_in_range(count, 1, BUNDLE);
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        assert_int_equal(edge->to, ledger->targets[edge->tag]);
        assert_int_equal(edge->from, edge->tag + 1);
        assert_int_equal(edge->to >> BIN_SHIFT, edges[0].to >> BIN_SHIFT);
        assert_int_equal(ledger->taken[edge->tag]++, 0);
    }
    ledger->count += count;
}

TEST(eachEdgeComesOutOnceAmongItsNeighbours)
{
    static Ledger ledger;
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    shapeAdd(synth, SHAPE_CONSTRUCTORS, NODES);
    synthFinish(synth);
    Graph graph;
    Bins bins;
    assert_true(graphOpen(&graph, synthRead(synth), true, DEFAULT_WORK_STACK, &synth->error));
    assert_true(binsOpen(&bins, &graph, NODES_PER_EDGE, take, &ledger));
    assert_true(bins.count > 2);
    uint64_t seed = 1, cells = heapCells(graph.heap);
    for (uint32_t i = 0; i < EDGES; i++) {
        ledger.targets[i] = i % 3 == 0 ? cells - 1 : randomBelow(&seed, cells);
        binsAdd(&bins, i, i + 1, ledger.targets[i]);
    }
    assert_in_range(EDGES - ledger.count, 1, graph.nodes / NODES_PER_EDGE + bins.count * BUNDLE);
    binsEmpty(&bins);
    assert_int_equal(ledger.count, EDGES);
    binsClose(&bins);
    graphClose(&graph);
    synthClose(synth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(eachEdgeComesOutOnceAmongItsNeighbours)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
