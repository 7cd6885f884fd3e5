#include "diag/Family.h"

#include "heap/Table.h"

#include <string.h>

enum {
    WIDE_ARRAY_WORDS = 18,
    COLUMN_WORDS = 256,
    LOOK_AHEAD = 24,   /* nodes along the heaviest path */
    LONGEST_CYCLE = 4, /* a recursive type comes round within this many nodes */
    RECURRENCES = 4,
};

uint64_t familyOf(const Info *info)
{
    unsigned broad = info->traits & (IS_THUNK | IS_FUNCTION | IS_ARRAY);
    if (broad || info->type == CT_PAP)
        return broad ? broad : IS_FUNCTION;
    const char *name = info->traits & IS_CONSTRUCTOR ? info->censusName : info->name;
    const char *dot = strrchr(name, '.');
    return hashText(0, name, dot ? (size_t)(dot - name) : strlen(name));
}

const Info *valueOfRoot(const Graph *graph, const GraphRoot *root)
{
    if (root->cell == NO_CELL)
        return NULL;
    Closure value = graphNode(graph, root->cell);
    for (int hops = 0; hops < LOOK_AHEAD && value.info->traits & IS_INDIRECTION; hops++) {
        uint64_t indirectee = finishedIndirectee(graph, &value);
        Cell cell;
        if (!indirectee)
            break;
        if (!graphEdge(graph, indirectee, &cell))
            return NULL;
        value = graphNode(graph, cell);
    }
    return value.info;
}

static bool alike(const Info *a, const Info *b)
{
    if (a->traits & (IS_CONSTRUCTOR | IS_FUNCTION))
        return a == b;
    return familyOf(a) == familyOf(b);
}

/* Where two types alternate, either may come first; the least of their families names both. A type
 * that also follows itself keeps its own, as the branches of a trie do. */
static bool isRecursive(const Forest *forest, uint32_t node, const Info *info, uint64_t *family)
{
    unsigned recurrences = 0, distance = 0;
    uint64_t least = familyOf(info);
    const Info *before = info;
    for (int step = 0; step < LOOK_AHEAD && (node = forest->heavy[node]) != 0; step++) {
        const Info *next = forestNode(forest, node).info;
        if (next->traits & IS_INDIRECTION)
            continue;
        if (alike(info, before) && alike(info, next))
            least = familyOf(info);
        before = next;
        if (alike(info, next) && ++recurrences == RECURRENCES) {
            *family = least;
            return true;
        }
        if (recurrences == 0 && ++distance == LONGEST_CYCLE)
            break;
        if (recurrences == 0 && familyOf(next) < least)
            least = familyOf(next);
    }
    return false;
}

/* A hash table or the like keeps its keys and its values in arrays of one size. */
static bool hasColumns(const Forest *forest, const Closure *record, uint32_t heaviest)
{
    Closure column = forestNode(forest, heaviest), other;
    if (!(record->info->traits & IS_CONSTRUCTOR) || !(column.info->traits & IS_ARRAY) ||
        column.size < COLUMN_WORDS)
        return false;
    for (uint32_t i = 0; i < record->info->pointers; i++)
        if (closureAt(forest->graph->heap, record->words[record->info->firstPointer + i], &other) &&
            other.info->traits & IS_ARRAY && other.size == column.size &&
            other.address != column.address)
            return true;
    return false;
}

bool beginsStructure(const Forest *forest, uint32_t node, uint64_t *family)
{
    Closure closure = forestNode(forest, node);
    const Info *info = closure.info;
    uint32_t heavy = forest->heavy[node];
    *family = familyOf(info);
    if (!(info->traits & IS_INDIRECTION) && isRecursive(forest, node, info, family))
        return true;
    return heavy == 0 || !forestIsLarge(forest, heavy) || closure.size >= forest->largeWords ||
           (info->traits & IS_ARRAY && closure.size >= WIDE_ARRAY_WORDS) ||
           hasColumns(forest, &closure, heavy);
}
