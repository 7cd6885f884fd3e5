#include "diag/snapshot/ThunkGraph.h"

#include "diag/snapshot/ThunkDepths.h"

enum {
    STRUCTURES_SHOWN = 6,
    TYPES_SHOWN = FREQUENT_SLOTS,
    MAX_NODES = STRUCTURES_SHOWN * (MAX_PATH_STEPS + TYPES_SHOWN),
    MAX_EDGES = STRUCTURES_SHOWN * (MAX_PATH_STEPS + TYPES_SHOWN * (TYPES_SHOWN + 1)),
};

typedef struct Folding {
    const ThunkDepths *depths;
    const Structures *structures;
    ThunkNode *nodes;
    ThunkEdge *edges;
    size_t nodeCount, edgeCount;
    /* Of the structure in hand. */
    const Info *types[TYPES_SHOWN];
    size_t typeCount, from;
    uint64_t pointers[TYPES_SHOWN][TYPES_SHOWN];
} Folding;

static size_t typeNumber(const Folding *folding, const Info *info)
{
    size_t at = 0;
    while (at < folding->typeCount && folding->types[at] != info)
        at++;
    return at;
}

static void countPointers(void *context, const uint64_t *fields, uint64_t count)
{
    Folding *folding = context;
    const Graph *graph = folding->depths->graph;
    for (Cell cell; count-- > 0;) {
        if (!graphEdge(graph, fields[count], &cell))
            continue;
        size_t to = typeNumber(folding, graphNode(graph, cell).info);
        if (to < folding->typeCount)
            folding->pointers[folding->from][to]++;
    }
}

/* A structure's commonest types, in the order in which they are met from its head. */
static void foldNodes(Folding *folding, uint32_t owner, ThunkNode *nodes)
{
    const Structures *structures = folding->structures;
    const Graph *graph = folding->depths->graph;
    const Frequent *common = &structures->all.items[owner].types;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t at = 0; at < structures->nodes.count; at++) {
            Cell cell = structures->nodes.items[at].cell;
            if (structures->nodes.items[at].owner != owner)
                continue;
            Closure node = graphNode(graph, cell);
            size_t type = typeNumber(folding, node.info);
            if (graphWeight(graph, &node) == 0)
                continue;
            for (int i = 0; pass == 0 && type == folding->typeCount && i < FREQUENT_SLOTS; i++)
                if (common->infos[i] == node.info)
                    folding->types[folding->typeCount++] = node.info;
            if (pass == 0 || type == folding->typeCount)
                continue;
            uint32_t depth = thunkDepth(folding->depths, cell);
            nodes[type].objects++;
            nodes[type].bytes += graphWeight(graph, &node) * WORD_BYTES;
            nodes[type].depth = depth > nodes[type].depth ? depth : nodes[type].depth;
            folding->from = type;
            graphFields(graph, &node, countPointers, NULL, folding);
        }
    }
}

static void addEdge(Folding *folding, size_t from, size_t to, uint64_t pointers)
{
    folding->edges[folding->edgeCount++] = (ThunkEdge){from, to, pointers};
}

static bool foldStructure(Folding *folding, uint32_t owner, const Description *description,
                          Strings *strings, Pool *pool)
{
    for (unsigned i = 0; i < description->holderSteps; i++) {
        addEdge(folding, folding->nodeCount, folding->nodeCount + 1, 1);
        folding->nodes[folding->nodeCount++] =
            (ThunkNode){.name = poolString(pool, description->steps[i].name),
                        .objects = description->steps[i].repeats};
    }
    size_t first = folding->nodeCount;
    foldNodes(folding, owner, folding->nodes + first);
    for (size_t type = 0; type < folding->typeCount; type++) {
        const Info *info = folding->types[type];
        ThunkNode *node = &folding->nodes[folding->nodeCount++];
        node->name = stringsKeep(strings, info->name);
        node->isThunk = info->traits & IS_THUNK;
        if (node->isThunk) {
            node->place = stringsPlace(strings, folding->depths->graph->heap, info->address);
            if (!countReachableThunks(folding->depths, folding->structures, owner, info,
                                      &node->reachableThunks))
                return false;
        }
        for (size_t to = 0; to < folding->typeCount; to++)
            if (folding->pointers[type][to] > 0)
                addEdge(folding, first + type, first + to, folding->pointers[type][to]);
    }
    return true;
}

void foldThunkGraph(Graph *graph, const Structures *structures, Strings *strings, Pool *pool,
                    Report *report)
{
    ThunkDepths depths;
    pool->failed |= !thunkDepthsOpen(&depths, graph, structures, &(Error){0});
    Folding folding = {&depths, structures, poolAlloc(pool, MAX_NODES, sizeof(ThunkNode)),
                       poolAlloc(pool, MAX_EDGES, sizeof(ThunkEdge)), .nodeCount = 0};
    unsigned shown = 0;
    for (size_t i = 0; i < structures->all.count && shown < STRUCTURES_SHOWN && !pool->failed;
         i++) {
        const Structure *structure = &structures->all.items[i];
        if (structure->kind != STRUCTURE_DATA || structure->measures.of[MEASURE_THUNKS] == 0)
            continue;
        shown++;
        Strings words = {0};
        Description description = describeStructure(graph, &words, structure);
        folding = (Folding){&depths,       structures,        folding.nodes,
                            folding.edges, folding.nodeCount, .edgeCount = folding.edgeCount};
        pool->failed |=
            !foldStructure(&folding, i, &description, strings, pool) || words.pool.failed;
        stringsFree(&words);
    }
    thunkDepthsClose(&depths);
    report->thunkNodes = folding.nodes;
    report->thunkNodeCount = folding.nodeCount;
    report->thunkEdges = folding.edges;
    report->thunkEdgeCount = folding.edgeCount;
}
