#include "diag/query/Children.h"

#include <string.h>

typedef struct Sum {
    uint64_t objects, words;
} Sum;

static inline void addChild(const HeapQueries *queries, Sum *byCohort, uint32_t number)
{
    Sum *sum = &byCohort[queries->cohorts[number]];
    sum->objects++;
    sum->words += queries->tree.retainedWords[number];
}

/* Children come after their dominator, and the scan ends when their sizes add up to its own. */
static void scanObject(const HeapQueries *queries, uint32_t parent, Sum *byCohort,
                       Children *children)
{
    const Dominators *tree = &queries->tree;
    uint64_t left = tree->retainedWords[parent];
    children->retainedBytes = left * WORD_BYTES;
    left -= parent ? graphRead(&queries->graph, tree->cells[parent]).weight : 0;
    for (uint32_t number = parent + 1; number < tree->count && left > 0; number++)
        if (tree->dominator[number] == parent) {
            rankingOffer(&children->ranking, tree, number);
            addChild(queries, byCohort, number);
            left -= tree->retainedWords[number];
        }
}

/* Numbers each cohort by the first place of its name among the types, from 1; 0 if it has none. */
static void numberTypes(const Ways *ways, const char *const *types, size_t depth, uint8_t *byCohort,
                        uint8_t *byLevel)
{
    for (size_t level = depth; level > 0; level--) {
        for (size_t i = 0; i < ways->cohorts.count; i++)
            if (strcmp(ways->cohorts.items[i].info->censusName, types[level - 1]) == 0)
                byCohort[i] = level;
        for (size_t later = level; later <= depth; later++)
            if (strcmp(types[later - 1], types[level - 1]) == 0)
                byLevel[later + 1] = level;
    }
}

/* The parent has level 1, the group of the first type level 2, and so on; any other node has 0. */
static bool scanGroup(const HeapQueries *queries, uint32_t parent, const char *const *types,
                      size_t depth, Sum *byCohort, Children *children)
{
    const Dominators *tree = &queries->tree;
    const uint32_t *dominator = tree->dominator, *cohorts = queries->cohorts;
    uint8_t *levels = calloc(tree->count, 1), typeAt[MAX_GROUP_DEPTH + 3];
    uint8_t *typeOf = calloc(queries->paths.ways.cohorts.count + 1, 1);
    bool done = levels && typeOf;
    memset(typeAt, UINT8_MAX, sizeof typeAt);
    if (done) {
        numberTypes(&queries->paths.ways, types, depth, typeOf, typeAt);
        levels[parent] = 1;
    }
    uint64_t members = 0;
    uint32_t last = parent; /* the latest node with a level: along a list, the next dominator */
    size_t lastLevel = 1;
    for (uint32_t number = parent + 1, count = done ? tree->count : 0; number < count; number++) {
        size_t level =
            __builtin_expect(dominator[number] == last, 1) ? lastLevel : levels[dominator[number]];
        if (level == 0)
            continue;
        uint8_t type = typeOf[cohorts[number]];
        if (type != typeAt[level]) {
            if (level == depth + 1)
                addChild(queries, byCohort, number);
            if (type != typeAt[++level])
                continue;
            if (level == depth + 1) {
                rankingOffer(&children->ranking, tree, number);
                children->retainedBytes += (uint64_t)tree->retainedWords[number] * WORD_BYTES;
            }
        }
        levels[last = number] = lastLevel = level;
        members += level == depth + 1;
    }
    children->members = members;
    free(levels);
    free(typeOf);
    return done;
}

static int bySize(const void *left, const void *right)
{
    const TypeGroup *a = left, *b = right;
    return COMPARE(b->retainedBytes, a->retainedBytes)
               ?: strcmp(a->info->censusName, b->info->censusName);
}

static bool sumByName(const HeapQueries *queries, const Sum *byCohort, Children *children)
{
    const Ways *ways = &queries->paths.ways;
    Table indices = {0};
    bool done = true;
    for (size_t i = 0; done && i < ways->cohorts.count; i++) {
        const Sum *sum = &byCohort[i];
        if (sum->objects == 0)
            continue;
        const Info *info = ways->cohorts.items[i].info;
        uint64_t key = hashText(0, info->censusName, strlen(info->censusName));
        const uint32_t *index = tableFind(&indices, key);
        TypeGroup group = {info, sum->objects, sum->words * WORD_BYTES};
        if (index) {
            children->types.items[*index].objects += group.objects;
            children->types.items[*index].retainedBytes += group.retainedBytes;
        } else {
            done = tablePut(&indices, key, children->types.count) &&
                   VECTOR_PUSH(children->types, group);
        }
    }
    sortArray(children->types.items, children->types.count, sizeof(TypeGroup), bySize);
    tableFree(&indices);
    return done;
}

bool findChildren(const HeapQueries *queries, Cell cell, const char *const *types, size_t depth,
                  uint64_t limit, Children *children)
{
    *children = (Children){.ranking.limit = limit};
    uint32_t parent = cell == NO_CELL ? 0 : dominatorsNumber(&queries->tree, cell);
    Sum *byCohort = calloc(queries->paths.ways.cohorts.count + 1, sizeof *byCohort);
    if (byCohort && depth == 0)
        scanObject(queries, parent, byCohort, children);
    bool done = byCohort &&
                (depth == 0 || scanGroup(queries, parent, types, depth, byCohort, children)) &&
                sumByName(queries, byCohort, children);
    rankingTrim(&children->ranking);
    free(byCohort);
    return done && !children->ranking.failed;
}

void childrenFree(Children *children)
{
    free(children->ranking.first.items);
    free(children->types.items);
}
