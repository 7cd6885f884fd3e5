/* Each node holds the number of its set. A visit passes on one set to every child: the node's own
 * name if it is a retainer, else its set. A child is visited again only when its set has grown,
 * and a set can grow at most setLimit + 1 times, so the whole takes linear time. The least fixed
 * point is unique, which is why the order of visits does not matter. */
#include "diag/snapshot/Retainers.h"

#include "diag/graph/SpareArrays.h"

#include <stdio.h>
#include <string.h>

enum { SET_EMPTY, SET_MANY, MAX_NAME = 256 };

typedef struct Set {
    const uint32_t *members; /* numbers of strings, ascending */
    uint32_t count;
    uint64_t words;
} Set;

typedef struct Propagation {
    RetainerProfiler *profiler;
    Graph *graph;
    uint32_t *setOf;   /* by rank */
    uint32_t *ownSets; /* by Info.id: the set of just that retainer, once needed */
    VECTOR(Set) sets;
    Table byMembers, unions;
    uint32_t *scratch; /* room for two sets */
    Pool pool;
} Propagation;

static uint32_t internSet(Propagation *run, const uint32_t *members, uint32_t count)
{
    if (count > run->profiler->setLimit)
        return SET_MANY;
    size_t size = count * sizeof *members;
    uint64_t key = hashText(0, (const char *)members, size);
    for (const uint32_t *number; (number = tableFind(&run->byMembers, key)); key++) {
        const Set *set = &run->sets.items[*number];
        if (set->count == count && memcmp(set->members, members, size) == 0)
            return *number;
    }
    Set set = {poolCopy(&run->pool, members, count, sizeof *members), count, 0};
    if (set.members && VECTOR_PUSH(run->sets, set) &&
        tablePut(&run->byMembers, key, run->sets.count - 1))
        return run->sets.count - 1;
    run->pool.failed = true;
    return SET_MANY;
}

static uint32_t unite(Propagation *run, uint32_t left, uint32_t right)
{
    if (left == SET_MANY || right == SET_MANY)
        return SET_MANY;
    uint64_t key = (uint64_t)left << 32 | right;
    const uint32_t *known = tableFind(&run->unions, key);
    if (known)
        return *known;
    Set a = run->sets.items[left], b = run->sets.items[right];
    uint32_t count = 0;
    for (uint32_t i = 0, j = 0; i < a.count || j < b.count;) {
        bool fromA = j == b.count || (i < a.count && a.members[i] <= b.members[j]);
        uint32_t member = fromA ? a.members[i++] : b.members[j++];
        if (count == 0 || run->scratch[count - 1] != member)
            run->scratch[count++] = member;
    }
    uint32_t united = internSet(run, run->scratch, count);
    run->pool.failed |= !tablePut(&run->unions, key, united);
    return united;
}

/* "THUNK_1_0@LazyMVar.hs:11": the place is added where it is known for sure. */
static uint32_t singleton(Propagation *run, const char *type, Addr code)
{
    Strings *strings = run->profiler->strings;
    Place place = code ? stringsPlace(strings, run->graph->heap, code) : (Place){0};
    const char *where = place.name && !place.nameIsGuess ? place.name : place.location;
    if (where && (strcmp(where, type) == 0 || strncmp(where, "stg_", 4) == 0))
        where = NULL;
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%s%s%s", type, where ? "@" : "", where ? where : "");
    uint32_t member = stringsNumber(strings, name);
    return internSet(run, &member, 1);
}

static bool isRetainer(const Info *info)
{
    return info->traits & (IS_THUNK | IS_MUTABLE);
}

/* The node's weight moves to its new set. A retainer has news for its children only once. */
static __attribute__((noinline)) void passTo(Propagation *run, Cell cell, uint32_t passing)
{
    Graph *graph = run->graph;
    uint32_t *set = &run->setOf[graphRank(graph, cell)], before = *set;
    uint32_t after = *set = before == SET_EMPTY ? passing : unite(run, before, passing);
    if (after == before)
        return;
    Closure node = graphNode(graph, cell);
    uint64_t weight = graphWeight(graph, &node);
    if (before != SET_EMPTY)
        run->sets.items[before].words -= weight;
    run->sets.items[after].words += weight;
    if (before == SET_EMPTY || !isRetainer(node.info))
        workPush(&graph->work, cell);
}

static inline uint32_t ownSet(Propagation *run, const Info *info)
{
    uint32_t *own = &run->ownSets[info->id];
    if (__builtin_expect(*own == SET_EMPTY, 0))
        *own = singleton(run, info->name, info->traits & IS_THUNK ? info->address : 0);
    return *own;
}

/* Passes a set to a node's children. Most are plain and have no set yet: of those, the first that
 * has children of its own replaces the node, and the others wait. False if there is none. */
static inline bool passDown(Propagation *run, Graph *graph, Node *node, uint32_t passing)
{
    const uint64_t *field = node->fields, *end = field + node->count;
    uint64_t words = 0;
    node->count = 0;
    for (; field < end; field++) {
        Cell cell;
        Node child;
        if (!graphEdge(graph, *field, &cell))
            continue;
        uint32_t *set = &run->setOf[graphRank(graph, cell)];
        if (*set == passing)
            continue;
        if (__builtin_expect(*set != SET_EMPTY || !graphReadPlain(graph, cell, &child), 0)) {
            passTo(run, cell, passing);
            continue;
        }
        *set = passing;
        words += child.weight;
        if (child.count == 0)
            continue;
        if (node->count == 0)
            *node = child;
        else
            workPush(&graph->work, cell);
    }
    run->sets.items[passing].words += words;
    return node->count > 0;
}

static void propagate(Propagation *run)
{
    Graph *graph = run->graph;
    for (Cell cell; workPop(&graph->work, &cell);) {
        Node node = graphRead(graph, cell);
        uint32_t passing = run->setOf[graphRank(graph, cell)];
        do {
            if (isRetainer(node.info))
                passing = ownSet(run, node.info);
        } while (passDown(run, graph, &node, passing));
    }
}

static void passFromRoots(Propagation *run)
{
    static const char *const names[] = {
        [ROOT_THREAD] = "SCHEDULER", [ROOT_STABLE_POINTER] = "STABLE_PTR",
        [ROOT_CAF] = "CAF",          [ROOT_WEAK] = "WEAK",
        [ROOT_RUNTIME] = "RUNTIME",  [ROOT_REGISTER] = "STACK"};
    for (size_t i = 0; i < run->graph->roots.count; i++) {
        const GraphRoot *root = &run->graph->roots.items[i];
        if (root->cell == NO_CELL)
            continue;
        /* A weak pointer retains only what nothing else does. */
        if (root->kind == ROOT_WEAK && (i == 0 || root[-1].kind != ROOT_WEAK))
            propagate(run);
        if (root->kind == ROOT_WEAK && run->setOf[graphRank(run->graph, root->cell)] != SET_EMPTY)
            continue;
        passTo(run, root->cell, singleton(run, names[root->kind], root->caf));
    }
    propagate(run);
}

static int byText(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int byBytes(const void *left, const void *right)
{
    const RetainerRow *a = left, *b = right;
    int order = COMPARE(b->bytes, a->bytes);
    for (size_t i = 0; order == 0 && i < a->nameCount && i < b->nameCount; i++)
        order = strcmp(a->names[i], b->names[i]);
    return order != 0 ? order : COMPARE(a->nameCount, b->nameCount);
}

static RetainerRow describeSet(Propagation *run, const Set *set, Pool *pool)
{
    RetainerRow row = {.bytes = set->words * WORD_BYTES};
    row.names = poolAlloc(pool, set->count + 1, sizeof *row.names);
    if (!row.names)
        return row;
    for (; row.nameCount < set->count; row.nameCount++)
        row.names[row.nameCount] = stringsText(run->profiler->strings, set->members[row.nameCount]);
    if (set->count == 0)
        row.names[row.nameCount++] = "MANY";
    sortArray(row.names, row.nameCount, sizeof *row.names, byText);
    return row;
}

/* Numbers are given in the order of the sorted rows, so that they do not depend on the order of
 * visits either. */
static void listSets(Propagation *run, Pool *pool, Sample *sample)
{
    RetainerRow *rows = poolAlloc(pool, run->sets.count, sizeof *rows);
    size_t count = 0;
    for (size_t i = SET_MANY; rows && i < run->sets.count; i++)
        if (run->sets.items[i].words > 0)
            rows[count++] = describeSet(run, &run->sets.items[i], pool);
    sortArray(rows, count, sizeof *rows, byBytes);
    Table *ids = &run->profiler->reportedIds;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = hashText(0, (const char *)rows[i].names, rows[i].nameCount * sizeof(char *));
        const uint32_t *known = tableFind(ids, key);
        rows[i].id = known ? *known : ids->count + 1;
        pool->failed |= !tablePut(ids, key, rows[i].id);
    }
    sample->retainers = rows;
    sample->retainerCount = count;
}

bool profileRetainers(RetainerProfiler *profiler, Graph *graph, Pool *pool, Sample *sample,
                      Error *error)
{
    if (!graphNumber(graph, error))
        return false;
    Propagation run = {.profiler = profiler, .graph = graph};
    run.setOf = takeZeroedArray(graph);
    run.ownSets = poolAlloc(&run.pool, graph->byInfo.count, sizeof *run.ownSets);
    run.scratch = poolAlloc(&run.pool, profiler->setLimit, 2 * sizeof *run.scratch);
    bool done = run.setOf && !run.pool.failed && VECTOR_PUSH(run.sets, (Set){0}) &&
                VECTOR_PUSH(run.sets, (Set){0});
    if (done) {
        passFromRoots(&run);
        listSets(&run, pool, sample);
        done = !run.pool.failed;
    }
    leaveArray(graph, &run.setOf);
    free(run.sets.items);
    tableFree(&run.byMembers);
    tableFree(&run.unions);
    poolFree(&run.pool);
    return done || failNoMemory(error);
}

void retainerProfilerFree(RetainerProfiler *profiler)
{
    tableFree(&profiler->reportedIds);
}
