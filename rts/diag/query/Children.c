#include "diag/query/Children.h"

#include "diag/structures/Libraries.h"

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

/* What a cohort's objects are, as the first level that has such objects; 0 if none has. */
typedef struct Sort {
    uint8_t type;
    uint8_t whole; /* the container that they are a part of, or else their type */
} Sort;

/* A HashMap is one whole, though it has four constructors and arrays between them. */
static const char *wholeOf(const FoldedPaths *folded, const Cohort *cohort)
{
    Known known = cohort->info->known;
    if (known == KNOWN_NONE && cohort->info->traits & (IS_ARRAY | IS_CELL)) {
        Step steps[MAX_FOLDED_STEPS + 1];
        const Step *last = &steps[stepsTo(folded, cohort, steps) - 1];
        known = last->kind == STEP_CONTAINER ? last->info->known : KNOWN_NONE;
    }
    return knownTypeName(known) ?: cohort->info->censusName;
}

static uint8_t levelWith(const char *name, const char *const *names, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (strcmp(names[i], name) == 0)
            return i + 2;
    return 0;
}

static void sortCohorts(const FoldedPaths *folded, const char *const *types, size_t depth,
                        Sort *byCohort, Sort *byLevel)
{
    const char *wholes[MAX_GROUP_DEPTH];
    memcpy(wholes, types, depth * sizeof *types);
    for (size_t i = 0; i < folded->cohorts.count; i++) {
        const Info *info = folded->cohorts.items[i].info;
        byCohort[i].type = levelWith(info->censusName, types, depth);
        for (size_t at = 0; byCohort[i].type && knownTypeName(info->known) && at < depth; at++)
            if (strcmp(types[at], info->censusName) == 0)
                wholes[at] = knownTypeName(info->known);
    }
    for (size_t i = 0; i < folded->cohorts.count; i++)
        byCohort[i].whole = levelWith(wholeOf(folded, &folded->cohorts.items[i]), wholes, depth)
                                ?: byCohort[i].type;
    for (size_t at = 0; at < depth; at++)
        byLevel[at + 2] =
            (Sort){levelWith(types[at], types, depth), levelWith(wholes[at], wholes, depth)};
}

/* The parent has level 1, the group of the first type level 2, and so on; any other node has 0. */
static bool scanGroup(const HeapQueries *queries, uint32_t parent, const char *const *types,
                      size_t depth, Sum *byCohort, Children *children)
{
    const Dominators *tree = &queries->tree;
    const uint32_t *dominator = tree->dominator, *cohorts = queries->cohorts;
    uint8_t *levels = (uint8_t *)nodeArray(tree->count / sizeof(uint32_t));
    Sort *sorts = calloc(queries->paths.folded.cohorts.count + 1, sizeof *sorts),
         sortAt[MAX_GROUP_DEPTH + 3];
    bool done = levels && sorts;
    memset(sortAt, UINT8_MAX, sizeof sortAt);
    if (done) {
        sortCohorts(&queries->paths.folded, types, depth, sorts, sortAt);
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
        Sort sort = sorts[cohorts[number]];
        if (sort.whole != sortAt[level].whole) {
            if (level == depth + 1)
                addChild(queries, byCohort, number);
            if (sort.type != sortAt[++level].type)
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
    free(sorts);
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
    const FoldedPaths *folded = &queries->paths.folded;
    Table indices = {0};
    bool done = true;
    for (size_t i = 0; done && i < folded->cohorts.count; i++) {
        const Sum *sum = &byCohort[i];
        if (sum->objects == 0)
            continue;
        const Info *info = folded->cohorts.items[i].info;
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
    Sum *byCohort = calloc(queries->paths.folded.cohorts.count + 1, sizeof *byCohort);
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
