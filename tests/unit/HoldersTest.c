/* `holders`, and children by type: against their definitions on random heaps, and against planted
 * shapes. */
#include "diag/query/Holders.h"
#include "Cmocka.h"
#include "Naive.h"
#include "diag/query/Children.h"
#include "diag/query/TypeNames.h"
#include "report/text/Text.h"

#include <inttypes.h>
#include <string.h>

enum { HEAPS = 40 };

typedef struct Trial {
    const Model *model;
    const Naive *naive;
    HeapQueries queries;
    ObjectSet freed[MAX_OBJECTS];
    int dominators[MAX_OBJECTS];
    uint64_t groups, steps; /* how many were checked */
} Trial;

static Cell cellOf(const Trial *trial, int object)
{
    return object == NO_OBJECT
               ? NO_CELL
               : graphTarget(&trial->queries.graph, trial->model->objects[object].address);
}

static const char *typeOf(const Trial *trial, int object)
{
    return graphNode(&trial->queries.graph, cellOf(trial, object)).info->censusName;
}

static uint64_t freedBytes(const Trial *trial, int object)
{
    uint64_t bytes = 0;
    for (int i = 0; i < trial->model->count; i++)
        bytes += trial->freed[object][i] ? naiveWeight(trial->naive, i) * WORD_BYTES : 0;
    return bytes;
}

/* Of all that would take an object with them, the one that each of the others would take too. */
static void findDominators(Trial *trial)
{
    int count = trial->model->count;
    memset(trial->freed, 0, sizeof trial->freed);
    for (int i = 0; i < count; i++)
        if (trial->naive->live[i])
            naiveRetained(trial->naive, i, trial->freed[i]);
    for (int i = 0; i < count; i++) {
        int *nearest = &trial->dominators[i];
        *nearest = NO_OBJECT;
        for (int other = 0; other < count; other++)
            if (other != i && trial->freed[other][i] &&
                (*nearest == NO_OBJECT || trial->freed[*nearest][other]))
                *nearest = other;
    }
}

/* Whether the way down to an object is `top`, and then one or more of each of the types. */
static bool isMember(const Trial *trial, int object, int top, const char *const *types,
                     size_t depth)
{
    if (depth == 0 || object == NO_OBJECT || object == top)
        return depth == 0 && object == top;
    int above = trial->dominators[object];
    return strcmp(typeOf(trial, object), types[depth - 1]) == 0 &&
           (isMember(trial, above, top, types, depth) ||
            isMember(trial, above, top, types, depth - 1));
}

static void checkGroups(Trial *trial, int top, const char **types, size_t depth)
{
    Children children;
    assert_true(findChildren(&trial->queries, cellOf(trial, top), types, depth, 1, &children));
    uint64_t members = 0, total = 0, unlisted = 0;
    ObjectSet isChild = {0};
    for (int i = 0; i < trial->model->count; i++) {
        if (!trial->naive->live[i])
            continue;
        bool isIn = isMember(trial, i, top, types, depth);
        isChild[i] = !isIn && isMember(trial, trial->dominators[i], top, types, depth);
        members += isIn;
        total += isIn         ? naiveWeight(trial->naive, i) * WORD_BYTES
                 : isChild[i] ? freedBytes(trial, i)
                              : 0;
        unlisted += isChild[i] ? freedBytes(trial, i) : 0;
    }
    assert_int_equal(children.retainedBytes, total);
    assert_true(depth == 0 || children.members == members);
    for (size_t g = 0; g < children.types.count; g++, trial->groups++) {
        const TypeGroup *group = &children.types.items[g];
        uint64_t objects = 0, bytes = 0;
        for (int i = 0; i < trial->model->count; i++)
            if (isChild[i] && strcmp(typeOf(trial, i), group->info->censusName) == 0) {
                objects++;
                bytes += freedBytes(trial, i);
            }
        assert_int_equal(group->objects, objects);
        assert_int_equal(group->retainedBytes, bytes);
        assert_true(g == 0 || bytes <= group[-1].retainedBytes);
        unlisted -= bytes;
        types[depth] = group->info->censusName;
        if (depth < 2)
            checkGroups(trial, top, types, depth + 1);
    }
    assert_int_equal(unlisted, 0);
    childrenFree(&children);
}

static bool pointsFromSlot(const Trial *trial, uint32_t node, uint32_t slot, uint32_t child)
{
    const ShortestPaths *paths = &trial->queries.paths;
    Closure record = graphNode(paths->graph, paths->cells[node]);
    return graphTarget(paths->graph, record.words[record.info->firstPointer + slot - 1]) ==
           paths->cells[child];
}

/* A holder may leave steps out, but each field that it names is on the object's path, in order. */
static void checkSteps(Trial *trial, uint32_t node)
{
    const ShortestPaths *paths = &trial->queries.paths;
    const Cohort *cohort = &paths->folded.cohorts.items[paths->cohorts[node]];
    Step steps[MAX_FOLDED_STEPS + 1];
    size_t left = stepsTo(&paths->folded, cohort, steps);
    for (; !(paths->parents[node] & OF_ROOT); node = paths->parents[node]) {
        uint32_t parent = paths->parents[node];
        while (left > 1 && (steps[left - 1].kind != STEP_RECORD || steps[left - 1].slot == 0))
            left--;
        const Step *step = &steps[left - 1];
        if (left > 1 &&
            graphNode(paths->graph, paths->cells[parent]).info->identity == step->info->identity &&
            pointsFromSlot(trial, parent, step->slot, node)) {
            left--;
            trial->steps++;
        }
    }
    for (size_t i = 1; i < left; i++)
        assert_true(steps[i].kind != STEP_RECORD || steps[i].slot == 0);
    assert_true(steps[0].slot == (paths->parents[node] & ~OF_ROOT) ||
                rootsOf(&paths->folded, cohort) > 1);
}

/* Each row is just the objects of that type with that holder, and --held-by gives those. */
static void checkHolders(Trial *trial, const char *type)
{
    HeapQueries *queries = &trial->queries;
    const FoldedPaths *folded = &queries->paths.folded;
    bool *wanted = calloc(2 * folded->cohorts.count, sizeof *wanted);
    bool *held = wanted + folded->cohorts.count;
    for (size_t i = 0; i < folded->cohorts.count; i++)
        wanted[i] = strcmp(folded->cohorts.items[i].info->censusName, type) == 0 &&
                    folded->cohorts.items[i].objects > 0;
    HolderRows rows = {0};
    assert_true(listHolders(queries, wanted, &rows));
    uint64_t unlisted = 0;
    for (int i = 0; i < trial->model->count; i++)
        if (trial->naive->live[i] && strcmp(typeOf(trial, i), type) == 0)
            unlisted += naiveWeight(trial->naive, i) * WORD_BYTES;
    for (size_t r = 0; r < rows.count; r++) {
        if (rows.items[r].objects == 0)
            continue; /* the padding of pinned blocks */
        uint64_t objects = 0;
        for (int i = 0; i < trial->model->count; i++) {
            if (!trial->naive->live[i] || strcmp(typeOf(trial, i), type) != 0)
                continue;
            uint32_t node = shortestPathsNumber(&queries->paths, cellOf(trial, i));
            objects +=
                holderOfCohort(queries, queries->paths.cohorts[node]) == rows.items[r].holder;
        }
        memcpy(held, wanted, folded->cohorts.count);
        keepHeldBy(queries, rows.items[r].holder, held);
        Ranking instances = rankInstances(queries, held, 1);
        assert_int_equal(rows.items[r].objects, objects);
        assert_int_equal(instances.count, objects);
        unlisted -= rows.items[r].bytes;
        free(instances.first.items);
    }
    assert_int_equal(unlisted, 0);
    free(rows.items);
    free(wanted);
}

TEST(groupsAndHoldersAgreeWithTheModel)
{
    static Trial trial;
    for (uint64_t seed = 0; seed < HEAPS; seed++) {
        Model *model = modelOpen(seed);
        synthFinish(model->synth);
        Naive *naive = naiveOpen(model, true);
        trial.model = model;
        trial.naive = naive;
        assert_true(queriesOpen(&trial.queries, synthRead(model->synth), true, &(Error){0}));
        assert_true(queriesNeed(&trial.queries, TABLE_SIZES, &(Error){0}));
        findDominators(&trial);
        const char *types[3];
        for (int i = NO_OBJECT; i < model->count; i++)
            if (i == NO_OBJECT || naive->live[i])
                checkGroups(&trial, i, types, 0);
        for (uint32_t node = 0; node < trial.queries.paths.count; node++)
            checkSteps(&trial, node);
        for (int i = 0; i < model->count; i += 4)
            if (naive->live[i])
                checkHolders(&trial, typeOf(&trial, i));
        queriesClose(&trial.queries);
        naiveClose(naive);
        modelClose(model);
    }
    assert_true(trial.groups > 10 * (uint64_t)HEAPS && trial.steps > HEAPS);
}

static Addr make(Synth *synth, const char *name, Addr first, Addr second)
{
    uint32_t pointers = second ? 2 : 1;
    InfoSpec spec = name
                        ? (InfoSpec){second ? CT_CONSTR_2_0 : CT_CONSTR_1_0, pointers, .name = name}
                        : (InfoSpec){CT_MUT_VAR_CLEAN, .pointers = 1};
    Addr closure = synthClosure(synth, synthInfo(synth, spec), 1 + pointers);
    memcpy(synthAt(synth, closure) + 1, (Addr[]){first, second}, pointers * sizeof(Addr));
    return closure;
}

static Addr item(Synth *synth)
{
    return make(synth, "main:Main.Item", synth->nil, 0);
}

/* Closes the Synth. */
static void assertHolders(Synth *synth, const char *name, const char *expected)
{
    HeapQueries queries;
    HolderRows rows = {0};
    Text text = {0};
    synthFinish(synth);
    assert_true(queriesOpen(&queries, synthRead(synth), true, &(Error){0}));
    assert_true(queriesNeed(&queries, TABLE_PATHS, &(Error){0}));
    const FoldedPaths *folded = &queries.paths.folded;
    bool *wanted = calloc(folded->cohorts.count, sizeof *wanted);
    for (size_t i = 0; i < folded->cohorts.count; i++)
        wanted[i] = strcmp(folded->cohorts.items[i].info->name, name) == 0;
    assert_true(listHolders(&queries, wanted, &rows));
    for (size_t i = 0; i < rows.count; i++)
        textFormat(&text, "%" PRIu64 "%s\n", rows.items[i].objects,
                   strstr(rows.items[i].holder, " and ") ?: strstr(rows.items[i].holder, " -> "));
    assert_string_equal(textString(&text), expected);
    textFree(&text);
    free(rows.items);
    free(wanted);
    queriesClose(&queries);
    synthClose(synth);
}

static Synth *chainThrough(const char *box)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    Addr chain = synth->nil;
    for (int i = 0; i < 1000; i++)
        chain = make(synth, "main:Main.Link", item(synth), make(synth, box, chain, 0));
    synthRoot(synth, ROOT_STABLE_POINTER, make(synth, box, chain, 0));
    return synth;
}

TEST(aChainIsOneRow)
{
    assertHolders(chainThrough(NULL), "Link", "1000 -> IORef -> Link\n");
    assertHolders(chainThrough(NULL), "Item", "1000 -> IORef -> Link#1 -> Item\n");
    assertHolders(chainThrough("base:GHC.Maybe.Just"), "Link", "1000 -> Just -> Link\n");
}

TEST(aTreeThroughBoxesIsOneRow)
{
    enum { NODES = 4095 };
    static Addr nodes[2 * NODES + 2];
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    for (int i = 2 * NODES + 1; i > 0; i--)
        nodes[i] = i > NODES ? synth->nil
                             : make(synth, "main:Main.Node", make(synth, NULL, nodes[2 * i], 0),
                                    make(synth, NULL, nodes[2 * i + 1], 0));
    synthRoot(synth, ROOT_STABLE_POINTER, nodes[1]);
    assertHolders(synth, "Node", "4095 -> Node\n");
}

TEST(anOlderVersionIsARowOfItsOwn)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    Addr list = synth->nil;
    for (int i = 0; i < 300; i++) {
        Addr entry = make(synth, "main:Main.Entry", synth->nil, synth->nil);
        if (i % 3)
            entry = make(synth, "main:Main.Entry", synth->nil,
                         make(synth, "base:GHC.Maybe.Just", entry, 0));
        list = make(synth, "ghc-prim:GHC.Types.:", entry, list);
    }
    synthRoot(synth, ROOT_STABLE_POINTER, list);
    assertHolders(synth, "Entry",
                  "300 -> list -> Entry\n200 -> list -> Entry#2 -> Just -> Entry\n");
}

TEST(oneObjectThatLeadsToManyOfItsKindIsNoChain)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    Addr list = synth->nil;
    for (int i = 0; i < 300; i++) {
        Addr older = i ? synth->nil : make(synth, NULL, item(synth), 0);
        list = make(synth, "ghc-prim:GHC.Types.:", make(synth, "main:Main.Item", older, 0), list);
    }
    synthRoot(synth, ROOT_STABLE_POINTER, make(synth, "main:Main.Item", list, 0));
    assertHolders(
        synth, "Item",
        "300 -> Item -> list -> Item\n1 -> Item\n1 -> Item -> list -> Item -> IORef -> Item\n");
}

TEST(aChainOfLongLinksIsOneRow)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    Addr chain = synth->nil;
    for (int i = 0; i < 1000; i++) {
        static const char *const LINK[] = {NULL,          "main:Main.A",         "main:Main.B",
                                           "main:Main.C", "base:GHC.Maybe.Just", "main:Main.Link"};
        for (size_t part = 0; part < COUNT_OF(LINK); part++)
            chain = make(synth, LINK[part], chain, 0);
    }
    synthRoot(synth, ROOT_STABLE_POINTER, chain);
    assertHolders(synth, "Link", "1000 -> Link\n");
}

TEST(likeRootsAreOneRow)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    for (int i = 0; i < 500; i++)
        synthRoot(synth, ROOT_STABLE_POINTER, item(synth));
    assertHolders(synth, "Item", "500 and 499 like it -> Item\n");
}

TEST(aHashMapIsOneGroup)
{
    static const char *const BRANCH = "unordered-containers-0.2:Data.HashMap.Internal.Full";
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    Addr info = synthInfo(synth, (InfoSpec){.type = CT_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN});
    Addr map = synth->nil;
    for (int i = 0; i < 5; i++) {
        Addr array = synthClosure(synth, info, 4);
        Addr leaf = make(synth, "unordered-containers-0.2:Data.HashMap.Internal.Leaf", synth->nil,
                         item(synth));
        memcpy(synthAt(synth, array) + 1, (Addr[]){2, leaf, map}, 3 * sizeof(Addr));
        map = make(synth, BRANCH, array, 0);
    }
    synthRoot(synth, ROOT_STABLE_POINTER, map);
    synthFinish(synth);
    HeapQueries queries;
    Children children;
    assert_true(queriesOpen(&queries, synthRead(synth), true, &(Error){0}));
    assert_true(queriesNeed(&queries, TABLE_SIZES, &(Error){0}));
    assert_true(findChildren(&queries, NO_CELL, &BRANCH, 1, 1, &children));
    assert_int_equal(children.members, 15);
    assert_int_equal(children.types.count, 1);
    assert_string_equal(children.types.items[0].info->name, "Item");
    assert_int_equal(children.types.items[0].objects, 5);
    childrenFree(&children);
    queriesClose(&queries);
    synthClose(synth);
}

TEST(aTypeIsQualifiedOnlyWhereTwoClash)
{
    static const char *const NAMES[][2] = {
        {"shop-0.1-7fZ2:Shop.Order", "Order"},    {"a-1.0-x:Data.Map.Bin", "Data.Map.Bin"},
        {"a-1.0-x:Data.Set.Bin", "Data.Set.Bin"}, {"b-1.0-x:B.Key", "b-1.0:B.Key"},
        {"b-2.0-y:B.Key", "b-2.0:B.Key"},         {"c-1.0-x:C.Tag", "c-1.0-x:C.Tag"},
        {"c-1.0-y:C.Tag", "c-1.0-y:C.Tag"}};
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), false);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        synthRoot(synth, ROOT_STABLE_POINTER, make(synth, NAMES[i][0], synth->nil, 0));
    synthFinish(synth);
    HeapQueries queries;
    assert_true(queriesOpen(&queries, synthRead(synth), true, &(Error){0}));
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        assert_string_equal(shortTypeName(&queries, NAMES[i][0]), NAMES[i][1]);
    queriesClose(&queries);
    synthClose(synth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(groupsAndHoldersAgreeWithTheModel),
                                       cmocka_unit_test(aChainIsOneRow),
                                       cmocka_unit_test(aTreeThroughBoxesIsOneRow),
                                       cmocka_unit_test(anOlderVersionIsARowOfItsOwn),
                                       cmocka_unit_test(oneObjectThatLeadsToManyOfItsKindIsNoChain),
                                       cmocka_unit_test(aChainOfLongLinksIsOneRow),
                                       cmocka_unit_test(likeRootsAreOneRow),
                                       cmocka_unit_test(aHashMapIsOneGroup),
                                       cmocka_unit_test(aTypeIsQualifiedOnlyWhereTwoClash)};
    return cmocka_run_group_tests_name("holders", tests, NULL, NULL);
}
