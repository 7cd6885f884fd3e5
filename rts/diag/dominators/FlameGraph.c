#include "diag/dominators/FlameGraph.h"

#include "diag/structures/HolderWords.h"

enum {
    MAX_FOLDED = 8000,
    MAX_DEPTH = 48,
    RECURSION_WINDOW = 6, /* a name among this many ancestors is recursion */
    LARGE_SHARE = 2000,   /* when half the nodes are spent, only this share of the heap earns one */
    RECENT = 1024,
};

typedef struct Step {
    uint64_t key; /* a node and an info table's id; 0 if unused */
    uint32_t to;
} Step;

typedef struct Folder {
    const Dominators *tree;
    Strings *strings;
    DominatorNode *nodes;
    uint32_t count;
    uint8_t depths[MAX_FOLDED];
    Table children; /* from a node and the address of a kept name */
    Table roots;    /* from a node's number to its place among the Graph's roots */
    Step recent[RECENT];
    bool failed;
} Folder;

/* The node that a name leads to from `parent`: an ancestor, a child, or `parent` if none is spare.
 */
static uint32_t nodeFor(Folder *folder, uint32_t parent, const char *name, const char *constructor,
                        bool large)
{
    uint32_t at = parent;
    for (int i = 0; i < RECURSION_WINDOW && at != 0; i++, at = folder->nodes[at].parent)
        if (folder->nodes[at].name == name && folder->nodes[at].constructor == constructor)
            return at;
    uint64_t key = (uint64_t)(uintptr_t)(constructor ?: name) << 16 | parent;
    const uint32_t *known = tableFind(&folder->children, key);
    if (known)
        return *known;
    if (folder->count >= (large ? MAX_FOLDED : MAX_FOLDED / 2) ||
        folder->depths[parent] == MAX_DEPTH)
        return parent;
    folder->nodes[folder->count] =
        (DominatorNode){.name = name, .parent = parent, .constructor = constructor};
    folder->depths[folder->count] = folder->depths[parent] + 1;
    folder->failed |= !tablePut(&folder->children, key, folder->count);
    return folder->count++;
}

/* What hangs directly under the top is a root, or is kept by several. Small roots share a name. */
static uint32_t nodeForTop(Folder *folder, uint32_t number, bool large)
{
    static const char *const kinds[] = {
        [ROOT_THREAD] = "threads",      [ROOT_STABLE_POINTER] = "stable pointers",
        [ROOT_CAF] = "small CAFs",      [ROOT_WEAK] = "weak pointers",
        [ROOT_RUNTIME] = "the runtime", [ROOT_REGISTER] = "a running thread"};
    const Graph *graph = folder->tree->graph;
    const uint32_t *index = tableFind(&folder->roots, number);
    const char *name = "several roots";
    if (index && large)
        name = describeRoot(graph, folder->strings, &graph->roots.items[*index]);
    else if (index)
        name = kinds[graph->roots.items[*index].kind];
    return nodeFor(folder, 0, stringsKeep(folder->strings, name), NULL, true);
}

/* A thread's own name wins over that of a stable pointer to it. */
static void indexRoots(Folder *folder)
{
    const Graph *graph = folder->tree->graph;
    for (size_t i = 0; i < graph->roots.count; i++) {
        const GraphRoot *root = &graph->roots.items[i];
        if (root->cell == NO_CELL)
            continue;
        uint32_t number = dominatorsNumber(folder->tree, root->cell);
        if (root->kind == ROOT_THREAD ||
            (!tableFind(&folder->roots, number) &&
             (root->kind != ROOT_WEAK || graphNode(graph, root->cell).info->type == CT_WEAK)))
            folder->failed |= !tablePut(&folder->roots, number, i);
    }
}

static bool isLarge(const Dominators *tree, uint32_t number)
{
    return tree->retainedWords[number] > tree->retainedWords[0] / LARGE_SHARE;
}

static void foldAll(Folder *folder, uint32_t *folded)
{
    const Dominators *tree = folder->tree;
    folded[0] = 0;
    for (uint32_t number = 1, count = tree->count; number < count; number++) {
        graphPrefetch(tree->graph, tree->cells[number + PREFETCH_STEPS]);
        Node node = graphRead(tree->graph, tree->cells[number]);
        uint64_t words = node.weight;
        uint32_t above = tree->dominator[number];
        uint32_t at = above ? folded[above] : nodeForTop(folder, number, isLarge(tree, number));
        if (words > 0) {
            uint64_t key = ((uint64_t)at + 1) << 32 | node.info->id;
            Step *step = &folder->recent[(at * 33 + node.info->id) % RECENT];
            if (__builtin_expect(step->key != key, 0)) {
                const char *name = stringsKeep(folder->strings, node.info->name);
                const char *constructor = node.info->traits & IS_CONSTRUCTOR
                                              ? stringsKeep(folder->strings, node.info->censusName)
                                              : NULL;
                *step = (Step){key, nodeFor(folder, at, name, constructor, isLarge(tree, number))};
            }
            at = step->to;
            folder->nodes[at].objects++;
            folder->nodes[at].selfBytes += words * WORD_BYTES;
        }
        folded[number] = at;
    }
}

void foldDominators(Dominators *tree, Strings *strings, Pool *pool, Report *report)
{
    Folder folder = {tree, strings, poolAlloc(pool, MAX_FOLDED, sizeof(DominatorNode)), .count = 1};
    report->dominatorCount = 0;
    if (!folder.nodes)
        return;
    folder.nodes[0].name = "heap";
    indexRoots(&folder);
    foldAll(&folder, tree->numbers);
    for (uint32_t at = folder.count; at-- > 0;) {
        DominatorNode *node = &folder.nodes[at];
        node->retainedBytes += node->selfBytes;
        if (at > 0)
            folder.nodes[node->parent].retainedBytes += node->retainedBytes;
    }
    report->dominators = folder.nodes;
    report->dominatorCount = folder.count;
    pool->failed |= folder.failed;
    tableFree(&folder.children);
    tableFree(&folder.roots);
}
