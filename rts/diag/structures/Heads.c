#include "diag/structures/Heads.h"

#include "base/Table.h"

#include <string.h>

enum {
    WIDE_ARRAY_WORDS = 18,
    COLUMN_WORDS = 256,
    LOOK_AHEAD = 24,   /* nodes along the heaviest path */
    LONGEST_CYCLE = 4, /* a recursive type comes round within this many nodes */
    RECURRENCES = 4,
    STREAM_CELLS = 256,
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
        return a->identity == b->identity;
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

/* The node that a field leads to, past finished thunks; or NO_CELL if that is static. */
static Cell valueOfField(const Graph *graph, uint64_t field)
{
    Cell cell;
    for (int hops = 0; hops < LOOK_AHEAD && graphEdge(graph, field, &cell); hops++) {
        Closure value = graphNode(graph, cell);
        field = value.info->traits & IS_INDIRECTION ? finishedIndirectee(graph, &value) : 0;
        if (!field)
            return cell;
    }
    return NO_CELL;
}

/* The heaviest path leaves a list a little before its end, for an element that outweighs the rest.
 * So from its last cell on that path, the list is followed by the field that led there. */
static bool endsInThunk(const Graph *graph, Cell before, Cell last)
{
    Closure cell = graphNode(graph, before);
    const Info *info = cell.info;
    uint32_t tail = info->firstPointer, end = info->firstPointer + info->pointers;
    while (tail < end && valueOfField(graph, cell.words[tail]) != last)
        tail++;
    for (int step = 0; tail < end && step < STREAM_CELLS && last != NO_CELL; step++) {
        cell = graphNode(graph, last);
        if (cell.info->identity != info->identity)
            return cell.info->traits & (IS_THUNK | IS_INDIRECTION);
        last = valueOfField(graph, cell.words[tail]);
    }
    return false;
}

bool isStream(const Forest *forest, uint32_t head)
{
    const Info *info = forestNode(forest, head).info;
    if (!(info->traits & IS_CONSTRUCTOR) || info->words == 0)
        return false;
    uint32_t before = head, last = head, cells = 1;
    for (uint32_t node = forest->heavy[head]; node != 0; node = forest->heavy[node]) {
        const Info *next = forestGlance(forest, node).info;
        if (next->traits & IS_INDIRECTION)
            continue;
        if (next->identity != info->identity)
            break;
        before = last;
        last = node;
        cells++;
    }
    return cells >= STREAM_CELLS &&
           endsInThunk(forest->graph, forest->cells[before], forest->cells[last]);
}
