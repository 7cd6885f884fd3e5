/* The queries against a random heap's own list of objects. */
#include "Cmocka.h"
#include "Naive.h"
#include "diag/Study.h"
#include "diag/query/Referrers.h"
#include "diag/query/RootPath.h"

enum { HEAPS = 60 };

typedef struct Trial {
    const Model *model;
    const Naive *naive;
    const Forest *forest;
    uint64_t shared, deep; /* objects with several referrers, and with a path of several runs */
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
    assert_true(queryReferrers(trial->forest->graph, subject, UINT64_MAX, &all, &error));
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
    assert_true(queryReferrers(trial->forest->graph, subject, 1, &one, &error));
    assert_int_equal(one.count, all.first.count);
    assert_int_equal(one.first.count, 1);
    free(all.first.items);
    free(one.first.items);
}

static void checkPath(Trial *trial, Subject subject)
{
    RootPath path;
    assert_true(queryRootPath(trial->forest, subject.cell, &path, &(Error){0}));
    assert_non_null(path.root);
    const PathRun *runs = path.runs.items, *last = runs + path.runs.count - 1;
    assert_int_equal(runs->first.address,
                     heapAddressOf(trial->forest->graph->heap, path.root->cell));
    assert_true(last->first.address == subject.address && last->count == 1);
    trial->deep += path.runs.count > 2;
    free(path.runs.items);
}

static void checkObject(Trial *trial, int index)
{
    const Object *object = &trial->model->objects[index];
    const Graph *graph = trial->forest->graph;
    Subject subject = querySubject(graph, object->pointer);
    assert_int_equal(subject.cell != NO_CELL, trial->naive->live[index]);
    if (subject.cell == NO_CELL)
        return;
    subject = querySubject(graph, object->address);
    checkReferrers(trial, index, subject);
    checkPath(trial, subject);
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
        Graph graph;
        Forest forest;
        Error error;
        assert_non_null(heap);
        assert_true(graphOpen(&graph, heap, true, DEFAULT_WORK_STACK, &error));
        assert_true(forestOpen(&forest, &graph, &error));
        trial = (Trial){model, naive, &forest, trial.shared, trial.deep};
        for (int i = 0; i < model->count; i++)
            checkObject(&trial, i);
        forestClose(&forest);
        graphClose(&graph);
        naiveClose(naive);
        modelClose(model);
    }
    assert_true(trial.shared > HEAPS && trial.deep > HEAPS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(queriesAgreeWithTheModel)};
    return cmocka_run_group_tests_name("queries", tests, NULL, NULL);
}
