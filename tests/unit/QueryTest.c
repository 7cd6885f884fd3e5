/* The queries against a random heap's own list of objects. */
#include "Asking.h"
#include "Cmocka.h"
#include "Naive.h"
#include "Shapes.h"
#include "diag/query/Children.h"

enum { HEAPS = 60 };

typedef struct Trial {
    const Model *model;
    const Naive *naive;
    const HeapQueries *queries;
    uint64_t shared, deep; /* objects with several referrers, and with a path of several runs */
    int distances[MAX_OBJECTS]; /* in closures, from the nearest root; 0 if there is none */
} Trial;

static bool isListed(const Referrers *referrers, Addr address, uint64_t word)
{
    for (size_t i = 0; i < referrers->first.count; i++)
        if (referrers->first.items[i].address == address && referrers->first.items[i].word == word)
            return true;
    return false;
}

static void checkReferrers(Trial *trial, int target, Subject subject)
{
    Referrers all, one;
    Error error;
    assert_true(queryReferrers(&trial->queries->graph, &trial->queries->referrers, subject,
                               UINT64_MAX, UINT64_MAX, &all, &error));
    uint64_t fields = 0;
    for (int i = 0; i < trial->model->count; i++) {
        const Object *object = &trial->model->objects[i];
        for (size_t f = 0; trial->naive->live[i] && f < object->fields.count; f++)
            if (object->fields.items[f].target == target) {
                assert_true(isListed(&all, object->address, object->fields.items[f].word));
                fields++;
            }
    }
    trial->shared += fields > 1;
    for (size_t i = 0; i < all.first.count; i++)
        fields -= !all.first.items[i].root;
    assert_int_equal(fields, 0);
    assert_true(queryReferrers(&trial->queries->graph, &trial->queries->referrers, subject, 1,
                               UINT64_MAX, &one, &error));
    assert_int_equal(one.count, all.first.count);
    assert_int_equal(one.first.count, 1);
    free(all.first.items);
    free(one.first.items);
}

/* Weak pointers count only for what has no distance without them. */
static void measureDistances(Trial *trial, bool weak)
{
    const Naive *naive = trial->naive;
    int *distances = trial->distances;
    for (size_t i = 0; i < naive->roots.count; i++)
        if ((naive->roots.items[i].kind == ROOT_WEAK) == weak &&
            naive->strong[naive->roots.items[i].object] != weak)
            distances[naive->roots.items[i].object] = 1;
    for (int distance = 1; distance < trial->model->count; distance++)
        for (int from = 0; from < trial->model->count; from++)
            for (int to = 0; distances[from] == distance && to < trial->model->count; to++)
                if (naive->edges[from][to] && !distances[to])
                    distances[to] = distance + 1;
}

static int objectAt(const Trial *trial, Cell cell)
{
    int index = 0;
    while (trial->model->objects[index].address != heapAddressOf(trial->queries->graph.heap, cell))
        assert_true(++index < trial->model->count);
    return index;
}

static void checkPath(Trial *trial, int index, Subject subject)
{
    RootPath path = pathToCell(trial->queries, subject.cell);
    const PathRun *runs = path.runs, *last = runs + path.count - 1;
    assert_non_null(path.root);
    assert_int_equal(runs->first, path.root->cell);
    assert_true(last->first == subject.cell && last->count == 1);
    uint64_t length = path.omitted;
    for (const PathRun *run = runs; run <= last; run++) {
        length += run->count;
        assert_true(run == last ||
                    trial->naive->edges[objectAt(trial, run->last)][objectAt(trial, run[1].first)]);
    }
    assert_int_equal(length, trial->distances[index]);
    trial->deep += path.count > 2;
}

/* An object and its children in the dominator tree make up what would be freed with it. */
static void checkRetained(const Trial *trial, int index, Subject subject)
{
    ObjectSet freed;
    naiveRetained(trial->naive, index, freed);
    uint64_t left = 0, before = UINT64_MAX;
    for (int i = 0; i < trial->model->count; i++)
        left += freed[i] && i != index ? naiveWeight(trial->naive, i) * WORD_BYTES : 0;
    Children every, first;
    assert_true(findChildren(trial->queries, subject.cell, NULL, 0, UINT64_MAX, &every));
    assert_true(findChildren(trial->queries, subject.cell, NULL, 0, 1, &first));
    const Ranking all = every.ranking, one = first.ranking;
    for (size_t i = 0; i < all.first.count; i++) {
        Cell child = rankedCell(trial->queries, &all, i);
        assert_true(freed[objectAt(trial, child)] &&
                    retainedBytes(trial->queries, child) <= before);
        left -= before = retainedBytes(trial->queries, child);
    }
    assert_int_equal(left, 0);
    assert_true(one.count == all.count && (!one.count || one.first.items[0] == all.first.items[0]));
    childrenFree(&every);
    childrenFree(&first);
}

static void checkObject(Trial *trial, int index)
{
    const Object *object = &trial->model->objects[index];
    const Graph *graph = &trial->queries->graph;
    Subject subject = querySubject(graph, object->pointer);
    assert_int_equal(subject.cell != NO_CELL, trial->naive->live[index]);
    if (subject.cell == NO_CELL)
        return;
    subject = querySubject(graph, object->address);
    checkReferrers(trial, index, subject);
    checkPath(trial, index, subject);
    checkRetained(trial, index, subject);
    if (object->type == CT_ARR_WORDS) {
        Subject inside = querySubject(graph, object->address + (object->words - 1) * WORD_BYTES);
        assert_true(inside.isInside && inside.cell == subject.cell);
    }
}

TEST(queriesAgreeWithTheModel)
{
    Trial trial = {0};
    for (uint64_t seed = 0; seed < HEAPS; seed++) {
        Model *model = modelOpen(seed);
        synthFinish(model->synth);
        Naive *naive = naiveOpen(model, true);
        Heap *heap = synthRead(model->synth);
        HeapQueries queries;
        Error error;
        assert_non_null(heap);
        assert_true(queriesOpen(&queries, heap, true, &error));
        assert_true(queriesNeed(&queries, ALL_TABLES, &error));
        trial = (Trial){model, naive, &queries, trial.shared, .deep = trial.deep};
        measureDistances(&trial, false);
        measureDistances(&trial, true);
        for (int i = 0; i < model->count; i++)
            checkObject(&trial, i);
        queriesClose(&queries);
        naiveClose(naive);
        modelClose(model);
    }
    assert_true(trial.shared > HEAPS && trial.deep > HEAPS);
}

TEST(valuesThatMakeNoSenseAreSurvived)
{
    for (uint64_t seed = 0; seed < 5 * (uint64_t)HEAPS; seed++) {
        Model *model = modelOpen(seed);
        addLibraryValues(model->synth, seed);
        synthFinish(model->synth);
        assert_in_range(askEverything(synthRead(model->synth), seed), 1, 200000);
        modelClose(model);
    }
}

/* Its links are alternately a variable and a constructor, so no run is longer than one. */
TEST(aLongPathKeepsItsEnds)
{
    enum { LINKS = 1001 };
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    Addr infos[] = {synthInfo(synth, (InfoSpec){CT_MUT_VAR_CLEAN, .pointers = 1}),
                    synthInfo(synth, (InfoSpec){CT_CONSTR_1_0, 1, .name = "main:Main.Link"})};
    Addr links[LINKS];
    for (int i = LINKS; i-- > 0;) {
        links[i] = synthClosure(synth, infos[i % 2], 2);
        synthAt(synth, links[i])[1] = i + 1 < LINKS ? links[i + 1] : synth->nil;
    }
    synthRoot(synth, ROOT_STABLE_POINTER, links[0]);
    synthFinish(synth);
    HeapQueries queries;
    Heap *heap = synthRead(synth);
    assert_true(queriesOpen(&queries, heap, true, &(Error){0}));
    assert_true(queriesNeed(&queries, TABLE_PATHS, &(Error){0}));
    RootPath path = pathToCell(&queries, graphTarget(&queries.graph, links[LINKS - 1]));
    assert_int_equal(path.omitted, LINKS - path.count);
    for (size_t i = 0; i < path.count; i++)
        assert_int_equal(heapAddressOf(heap, path.runs[i].first),
                         links[i < PATH_END_RUNS ? i : i + path.omitted]);
    queriesClose(&queries);
    synthClose(synth);
}

TEST(everyShapeCanBeAskedAbout)
{
    for (Shape shape = 0; shape < SHAPE_COUNT; shape++) {
        Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
        shapeAdd(synth, shape, 20000);
        synthFinish(synth);
        assert_in_range(askEverything(synthRead(synth), shape), 1, 200000);
        synthClose(synth);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(queriesAgreeWithTheModel),
                                       cmocka_unit_test(valuesThatMakeNoSenseAreSurvived),
                                       cmocka_unit_test(aLongPathKeepsItsEnds),
                                       cmocka_unit_test(everyShapeCanBeAskedAbout)};
    return cmocka_run_group_tests_name("queries", tests, NULL, NULL);
}
