#include "diag/query/Largest.h"

#include "diag/structures/Libraries.h"

enum { LARGE_SHARE = 500, MAX_DEPTH = 64 };

static int descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

void rankingTrim(Ranking *ranking)
{
    sortArray(ranking->first.items, ranking->first.count, sizeof(uint64_t), descending);
    if (ranking->first.count > ranking->limit) {
        ranking->least = ranking->first.items[ranking->limit];
        ranking->first.count = ranking->limit;
    }
}

void rankingAdd(Ranking *ranking, uint64_t key)
{
    ranking->failed |= !VECTOR_PUSH(ranking->first, key);
    if (ranking->first.count / 2 > ranking->limit)
        rankingTrim(ranking);
}

Cell rankedCell(const HeapQueries *queries, const Ranking *ranking, size_t index)
{
    return queries->tree.cells[(uint32_t)~ranking->first.items[index]];
}

Ranking rankInstances(const HeapQueries *queries, const bool *wanted, uint64_t limit)
{
    Ranking ranking = {.limit = limit};
    const uint32_t *cohorts = queries->cohorts;
    for (uint32_t number = 1, count = queries->tree.count; number < count; number++)
        if (wanted[cohorts[number]])
            rankingOffer(&ranking, &queries->tree, number);
    rankingTrim(&ranking);
    return ranking;
}

/* A large node that is reached from the top through large nodes. */
typedef struct Large {
    uint32_t number, parent; /* the parent's index among these; index 0 stands above the roots */
    uint32_t depth;
    uint32_t rest; /* its retained words, less those of its large children */
    const Info *info;
    bool isHead, isInside; /* of a structure that is listed as a whole */
} Large;

/* Where a structure begins that the last node shows to be recursive: its parent is like it, or two
 * of its ancestors are. 0 if they are not. */
static uint32_t headOfRecursion(const Large *all, const Large *last)
{
    uint32_t head = 0, alike = 0;
    if (!(last->info->traits & (IS_CONSTRUCTOR | IS_THUNK | IS_FUNCTION)))
        return 0;
    for (uint32_t at = last->parent; at != 0; at = all[at].parent)
        if (all[at].info->identity == last->info->identity) {
            head = at;
            alike += at == last->parent ? 2 : 1;
        }
    return alike >= 2 ? head : 0;
}

static bool isContainer(const Info *info)
{
    Container container = containerOf(info);
    return info->traits & IS_ARRAY ||
           (info->traits & IS_CONSTRUCTOR && container != CONTAINER_RECORD &&
            container != CONTAINER_NONE);
}

/* The older chunks of a stack count as the first. */
static bool listLarge(const Dominators *tree, uint32_t least, Large **all, size_t *count)
{
    VECTOR(Large) list = {0};
    Table open = {0}; /* from the number of a node whose children matter, to its index */
    bool done = VECTOR_PUSH(list, (Large){.info = &vanishedInfo}) && tablePut(&open, 0, 0);
    for (uint32_t number = 1; done && number < tree->count; number++) {
        const uint32_t *above =
            tree->retainedWords[number] >= least ? tableFind(&open, tree->dominator[number]) : NULL;
        if (!above || list.items[*above].isHead)
            continue;
        Large *parent = &list.items[*above];
        Large large = {number, *above, parent->depth + 1, tree->retainedWords[number],
                       .info = graphRead(tree->graph, tree->cells[number]).info};
        uint32_t head = headOfRecursion(list.items, &large);
        if (head) {
            list.items[head].isHead = true;
        } else if (large.info->type == CT_STACK && parent->info->type == CT_STACK) {
            done = tablePut(&open, number, large.parent);
        } else {
            parent->rest -= large.rest;
            large.isHead = large.depth == MAX_DEPTH || isContainer(large.info);
            done = tablePut(&open, number, list.count) && VECTOR_PUSH(list, large);
        }
    }
    tableFree(&open);
    *all = list.items;
    *count = list.count;
    return done;
}

static int bySize(const void *left, const void *right)
{
    const LargeHolder *a = left, *b = right;
    return a->retainedWords != b->retainedWords ? COMPARE(b->retainedWords, a->retainedWords)
                                                : COMPARE(a->number, b->number);
}

bool findLargest(HeapQueries *queries, Error *error)
{
    const Dominators *tree = &queries->tree;
    uint32_t least = tree->retainedWords[0] / LARGE_SHARE + 1;
    Large *all;
    size_t count;
    bool done = listLarge(tree, least, &all, &count);
    queries->largest.count = 0;
    for (size_t i = 1; done && i < count; i++) {
        Large *large = &all[i];
        uint32_t words = tree->retainedWords[large->number];
        large->isInside = all[large->parent].isHead || all[large->parent].isInside;
        if (!large->isInside && (large->isHead || large->rest >= least))
            done =
                VECTOR_PUSH(queries->largest, (LargeHolder){large->number, words,
                                                            large->isHead ? words : large->rest});
    }
    sortArray(queries->largest.items, queries->largest.count, sizeof(LargeHolder), bySize);
    free(all);
    return done || failNoMemory(error);
}
