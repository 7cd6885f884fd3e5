#include "diag/waste/Waste.h"

#include "diag/structures/Libraries.h"
#include "diag/waste/CharLists.h"

enum { LARGE_SHARE = 5, MIN_LARGE_BYTES = 4 << 20, REPORTED_ROWS = 20 };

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
    const FoldedPaths *folded = &paths->folded;
    bool done = true;
    uint64_t left = savings->bytes;
    for (uint32_t node = 0; done && left > 0 && node < paths->count; node++) {
        Cell cell = paths->cells[node];
        if (!bitIsSet(savings->wasteful, cell))
            continue;
        Saving saving = savings->byRank[graphRank(graph, cell)];
        uint32_t value = valueAround(paths, node);
        done = addToGroup(groups, folded->cohorts.items[paths->cohorts[value]].path, saving, value);
        left -= (uint64_t)saving.words * WORD_BYTES;
    }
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

/* Paths that differ only in what the words leave out make one row. */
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
