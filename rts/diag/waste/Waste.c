#include "diag/waste/Waste.h"

#include "diag/graph/SpareArrays.h"
#include "diag/structures/Libraries.h"
#include "diag/waste/CharLists.h"

enum { LARGE_SHARE = 5, MIN_LARGE_BYTES = 4 << 20, REPORTED_ROWS = 20, MAX_BOXES = 4 };

/* A route is a hash of the steps from a root, with their number in its lowest bits. It ends at a
 * container or where a type repeats, and all that lies below has the same route. */
enum { ROUTE_ENDED = 31 };

static uint32_t slotOf(const Graph *graph, const Node *holder, Cell held)
{
    Cell cell;
    for (uint32_t i = 0; holder->info->traits & IS_CONSTRUCTOR && i < holder->count; i++)
        if (graphEdge(graph, holder->fields[i], &cell) && cell == held)
            return i + 1;
    return 0;
}

static uint64_t stepTo(const ShortestPaths *paths, uint32_t node)
{
    if (paths->parents[node] & OF_ROOT)
        return 0;
    Node holder = graphRead(paths->graph, paths->cells[paths->parents[node]]);
    const Info *info = holder.info;
    return hashMix(info->traits & (IS_CELL | IS_ARRAY) ? info->traits : info->identity,
                   slotOf(paths->graph, &holder, paths->cells[node]));
}

/* Threads that hold alike data share their routes. */
static uint32_t routeOf(const ShortestPaths *paths, const uint32_t *routes, uint32_t node)
{
    const Graph *graph = paths->graph;
    uint32_t parent = paths->parents[node];
    if (parent & OF_ROOT) {
        const GraphRoot *root = &graph->roots.items[parent & ~OF_ROOT];
        return hashMix(root->kind, root->caf) >> 32 & ~ROUTE_ENDED;
    }
    uint32_t route = routes[parent];
    if ((route & ROUTE_ENDED) == ROUTE_ENDED)
        return route;
    const Info *above = graphRead(graph, paths->cells[parent]).info;
    const Info *info = graphRead(graph, paths->cells[node]).info;
    if (above->traits & IS_INDIRECTION || above->type == CT_STACK)
        return route;
    Container container = containerOfKnown(above->known);
    if (above->traits & IS_ARRAY || above->identity == info->identity ||
        (container != CONTAINER_RECORD && container != CONTAINER_NONE))
        return route | ROUTE_ENDED;
    return (hashMix(route, stepTo(paths, node)) >> 32 & ~ROUTE_ENDED) + (route & ROUTE_ENDED) + 1;
}

/* The Text or the ByteString by which the path comes to a buffer; or else the node itself. */
static uint32_t valueAround(const ShortestPaths *paths, uint32_t node)
{
    const Graph *graph = paths->graph;
    Node buffer = graphRead(graph, paths->cells[node]);
    uint32_t at = paths->parents[node];
    for (int i = 0; buffer.info->type == CT_ARR_WORDS && i < 2 && !(at & OF_ROOT); i++) {
        if (knownIsSlice(graphRead(graph, paths->cells[at]).info->known))
            return at;
        at = paths->parents[at];
    }
    return node;
}

static uint64_t stepPastIndirections(const ShortestPaths *paths, uint32_t node)
{
    for (int i = 0; i < MAX_BOXES && !(paths->parents[node] & OF_ROOT); i++) {
        uint32_t parent = paths->parents[node];
        if (!(graphRead(paths->graph, paths->cells[parent]).info->traits & IS_INDIRECTION))
            break;
        node = parent;
    }
    return stepTo(paths, node);
}

typedef struct Group {
    WasteRow row;
    uint32_t example, exampleWords; /* the node that saves the most */
} Group;

typedef struct Groups {
    VECTOR(Group) all;
    Table indices;
} Groups;

static bool addToGroup(Groups *groups, uint64_t key, Saving saving, uint32_t node)
{
    key = hashMix(key, saving.kind);
    const uint32_t *found = tableFind(&groups->indices, key);
    uint32_t index = found ? *found : groups->all.count;
    if (!found && !(VECTOR_PUSH(groups->all, (Group){.row.kind = saving.kind}) &&
                    tablePut(&groups->indices, key, index)))
        return false;
    Group *group = &groups->all.items[index];
    group->row.objects++;
    group->row.bytes += (uint64_t)saving.words * WORD_BYTES;
    group->row.usedBytes += saving.usedBytes;
    if (saving.words > group->exampleWords) {
        group->example = node;
        group->exampleWords = saving.words;
    }
    return true;
}

static bool gather(const Savings *savings, const ShortestPaths *paths, Groups *groups)
{
    const Graph *graph = paths->graph;
    uint32_t *routes = takeArray(paths->graph);
    bool done = routes != NULL;
    uint64_t left = savings->bytes;
    for (uint32_t node = 0; done && left > 0 && node < paths->count; node++) {
        routes[node] = routeOf(paths, routes, node);
        Cell cell = paths->cells[node];
        if (!bitIsSet(savings->wasteful, cell))
            continue;
        Saving saving = savings->byRank[graphRank(graph, cell)];
        uint32_t value = valueAround(paths, node);
        done = addToGroup(groups, hashMix(routes[value], stepPastIndirections(paths, value)),
                          saving, value);
        left -= (uint64_t)saving.words * WORD_BYTES;
    }
    leaveArray(paths->graph, &routes);
    return done;
}

static int byBytes(const void *left, const void *right)
{
    const Group *a = left, *b = right;
    return a->row.bytes != b->row.bytes ? COMPARE(b->row.bytes, a->row.bytes)
                                        : COMPARE(a->example, b->example);
}

static int rowsByBytes(const void *left, const void *right)
{
    const WasteRow *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->example, b->example);
}

/* Routes that differ only in what the words leave out make one row. */
static void addRow(WasteRow *rows, size_t *count, WasteRow row)
{
    WasteRow *same = rows;
    while (same < rows + *count && (same->kind != row.kind || same->holder != row.holder))
        same++;
    if (same == rows + *count) {
        rows[(*count)++] = row;
        return;
    }
    same->bytes += row.bytes;
    same->objects += row.objects;
    same->usedBytes += row.usedBytes;
}

bool wasteByHolder(const Savings *savings, const ShortestPaths *paths, Strings *strings, Pool *pool,
                   Waste *waste, Error *error)
{
    const Graph *graph = paths->graph;
    Groups groups = {0};
    bool done = gather(savings, paths, &groups);
    sortArray(groups.all.items, groups.all.count, sizeof(Group), byBytes);
    size_t worded = groups.all.count < MAX_WASTE_ROWS ? groups.all.count : MAX_WASTE_ROWS,
           count = 0;
    WasteRow *rows = poolAlloc(pool, worded + 1, sizeof *rows);
    for (size_t i = 0; done && rows && i < worded; i++) {
        Group *group = &groups.all.items[i];
        RootPath path = rootPathTo(paths, group->example);
        group->row.holder = rootPathWords(graph, strings, &path);
        group->row.example = heapAddressOf(graph->heap, paths->cells[group->example]);
        addRow(rows, &count, group->row);
    }
    sortArray(rows, count, sizeof *rows, rowsByBytes);
    *waste = (Waste){rows, count, .bytes = savings->bytes};
    free(groups.all.items);
    tableFree(&groups.indices);
    return (done && rows && !strings->pool.failed) || failNoMemory(error);
}

static bool isLarge(uint64_t bytes, uint64_t liveBytes)
{
    return bytes >= MIN_LARGE_BYTES && bytes >= liveBytes / LARGE_SHARE;
}

bool wasteMayBeLarge(const Graph *graph, uint64_t liveBytes)
{
    uint64_t words = 0;
    for (size_t id = 0; id < graph->byInfo.count; id++) {
        const Info *info = graph->heap->target->infos.byId.items[id];
        if (info->type == CT_ARR_WORDS ||
            (info->type == CT_CONSTR_2_0 && info->known == KNOWN_CONS))
            words += graph->byInfo.items[id].words;
    }
    return isLarge(words * WORD_BYTES, liveBytes);
}

bool findLargeWaste(Graph *graph, uint64_t liveBytes, Strings *strings, Pool *pool, Waste *waste,
                    Error *error)
{
    Savings savings = {0};
    ShortestPaths paths = {0};
    uint64_t *heads = findStrings(graph);
    *waste = (Waste){0};
    bool done = heads ? savingsOpen(&savings, graph, heads, error) : failNoMemory(error);
    free(heads);
    if (done && isLarge(savings.bytes, liveBytes))
        done = shortestPathsOpen(&paths, graph, error) &&
               wasteByHolder(&savings, &paths, strings, pool, waste, error);
    waste->count = waste->count < REPORTED_ROWS ? waste->count : REPORTED_ROWS;
    waste->liveBytes = liveBytes;
    shortestPathsClose(&paths);
    savingsClose(&savings);
    return done;
}
