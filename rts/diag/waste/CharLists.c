#include "diag/waste/CharLists.h"

#include "diag/structures/Libraries.h"
#include "heap/Value.h"

#include <string.h>

static bool isCharBox(const Info *info)
{
    return info->type == CT_CONSTR_0_1 && info->words > info->firstPointer &&
           strcmp(info->name, "C#") == 0;
}

bool nextChar(CharCursor *cursor, uint32_t *code)
{
    Closure cons, box;
    if (!closureBehind(cursor->heap, cursor->rest, &cons) || cons.info->known != KNOWN_CONS)
        return false;
    const uint64_t *fields = cons.words + cons.info->firstPointer;
    if (!closureBehind(cursor->heap, fields[0], &box) ||
        (box.info != cursor->boxInfo && !isCharBox(box.info)) ||
        hasCycled(&cursor->lap, cons.address))
        return false;
    *code = (uint32_t)box.words[box.info->firstPointer];
    *cursor = (CharCursor){cursor->heap, fields[1], cons, box, box.info, cursor->lap};
    return true;
}

bool charsEnded(const CharCursor *cursor)
{
    Closure rest;
    return closureBehind(cursor->heap, cursor->rest, &rest) && isNamed(&rest, "[]");
}

enum { STATIC_SLOTS = 1024 };

typedef struct Finder {
    const Graph *graph;
    const Info *box, *other; /* the last that were found to be C#, and not to be */
    /* Most characters are static, and those are slow to decode. The lowest bit has the answer. */
    uint64_t statics[STATIC_SLOTS];
} Finder;

static bool isChar(Finder *finder, uint64_t pointer)
{
    Cell cell;
    Closure value;
    Node node;
    bool inHeap = graphEdge(finder->graph, pointer, &cell);
    if (inHeap && graphPeek(finder->graph, cell, &node) &&
        (node.info == finder->box || node.info == finder->other))
        return node.info == finder->box;
    uint64_t *slot = &finder->statics[pointer / (2 * (uint64_t)WORD_BYTES) % STATIC_SLOTS];
    if (!inHeap && untagged(*slot) == untagged(pointer))
        return *slot & 1;
    bool found = closureBehind(finder->graph->heap, pointer, &value),
         is = found && isCharBox(value.info);
    if (found)
        *(is ? &finder->box : &finder->other) = value.info;
    if (!inHeap)
        *slot = untagged(pointer) | is;
    return is;
}

static Cell tailOf(const Graph *graph, uint64_t pointer)
{
    Cell cell;
    Closure tail;
    if (!graphEdge(graph, pointer, &cell))
        return NO_CELL;
    if (!(graphRead(graph, cell).info->traits & IS_INDIRECTION))
        return cell;
    return closureBehind(graph->heap, pointer, &tail) ? graphTarget(graph, tail.address) : NO_CELL;
}

uint64_t *findStrings(const Graph *graph)
{
    uint64_t cells = heapCells(graph->heap), *heads = bitsNew(cells), *tails = bitsNew(cells);
    Finder finder = {.graph = graph};
    bool done = heads && tails;
    BitCursor cursor = bitCursor(graph->marks, cells);
    for (Cell cell; done && bitNext(&cursor, &cell);) {
        Node node = graphRead(graph, cell);
        if (node.info->known != KNOWN_CONS || !isChar(&finder, node.fields[0]))
            continue;
        if (!bitIsSet(tails, cell))
            bitClaim(heads, cell);
        Cell tail = tailOf(graph, node.fields[1]);
        if (tail != NO_CELL) {
            bitClaim(tails, tail);
            bitTake(heads, tail);
        }
    }
    free(tails);
    if (!done)
        free(heads);
    return done ? heads : NULL;
}
