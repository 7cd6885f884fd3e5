/* Dominators against a simple algorithm, on heaps far deeper and larger than the random ones. */
#include "diag/dominators/Dominators.h"
#include "Cmocka.h"
#include "Synth.h"

enum { CHAIN = 100000, SIDES = 500, NODES = CHAIN + SIDES, FIELDS = 4, NIL = 0, NEAR = 30 };

/* Node 1 is the root, and each node of the chain points at the next. The side nodes are leaves. */
typedef struct Plan {
    uint32_t targets[NODES][FIELDS];
    uint32_t dominator[NODES];
    Addr addresses[NODES];
} Plan;

static void drawEdges(Plan *plan, uint64_t seed)
{
    for (uint32_t node = 1; node + 1 < CHAIN; node++) {
        plan->targets[node][0] = node + 1;
        plan->dominator[node + 1] = node;
        if (node > NEAR && node + NEAR < CHAIN && randomBelow(&seed, 4) == 0)
            plan->targets[node][1 + randomBelow(&seed, 3)] =
                node - NEAR + randomBelow(&seed, 2 * (uint64_t)NEAR);
    }
    for (uint32_t side = CHAIN; side < NODES; side++) {
        uint32_t holder = (side - CHAIN + 1) * (CHAIN / (SIDES + 1));
        plan->dominator[side] = holder;
        plan->targets[holder][1 + randomBelow(&seed, 3)] = side;
        if (randomBelow(&seed, 2))
            plan->targets[holder - 1 - randomBelow(&seed, NEAR)][1 + randomBelow(&seed, 3)] = side;
    }
}

/* From a spanning tree, each edge lifts its target to a common ancestor, until none does. */
static void solve(Plan *plan)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t node = 1; node < CHAIN; node++)
            for (size_t field = 0; field < FIELDS; field++) {
                uint32_t *known = &plan->dominator[plan->targets[node][field]];
                uint32_t a = *known, b = node;
                while (a != b && a != NIL)
                    if (a > b)
                        a = plan->dominator[a];
                    else
                        b = plan->dominator[b];
                changed |= a != *known;
                *known = a;
            }
    }
}

/* The side nodes lie together, after the chain or before it. */
static void build(Plan *plan, Synth *synth, bool sidesLast)
{
    Addr info = synthInfo(synth, (InfoSpec){CT_CONSTR, FIELDS, .name = "Main.Node"});
    plan->addresses[NIL] = synth->nil;
    for (uint32_t i = 1; i < NODES; i++)
        plan->addresses[sidesLast ? i : NODES - i] = synthClosure(synth, info, 1 + FIELDS);
    for (uint32_t node = 1; node < NODES; node++)
        for (size_t field = 0; field < FIELDS; field++)
            synthAt(synth, plan->addresses[node])[1 + field] =
                plan->addresses[plan->targets[node][field]];
    synthRoot(synth, ROOT_STABLE_POINTER, plan->addresses[1]);
    synthFinish(synth);
}

static uint32_t numberOf(const Plan *plan, const Dominators *tree, uint32_t node)
{
    Cell cell;
    return heapCellOf(tree->graph->heap, plan->addresses[node], &cell)
               ? dominatorsNumber(tree, cell)
               : 0;
}

TEST(aLongChainWithShortCutsAndSideNodes)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        Plan *plan = calloc(1, sizeof *plan);
        Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
        assert_non_null(plan);
        drawEdges(plan, seed);
        solve(plan);
        build(plan, synth, seed & 1);
        Graph graph;
        Dominators tree;
        Error error;
        assert_non_null(synthRead(synth));
        assert_true(graphOpen(&graph, synth->heap, true, 1024, &error));
        assert_true(dominatorsOpen(&tree, &graph, &error));
        assert_int_equal(tree.count, NODES);
        uint32_t lifted = 0;
        for (uint32_t node = 1; node < NODES; node++) {
            assert_int_equal(tree.dominator[numberOf(plan, &tree, node)],
                             numberOf(plan, &tree, plan->dominator[node]));
            lifted += plan->dominator[node] != node - 1;
        }
        assert_in_range(lifted, NODES / 20, NODES / 2);
        dominatorsClose(&tree);
        graphClose(&graph);
        synthClose(synth);
        free(plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(aLongChainWithShortCutsAndSideNodes)};
    return cmocka_run_group_tests_name("dominators", tests, NULL, NULL);
}
