#include "diag/structures/Variables.h"

#include "diag/structures/Libraries.h"
#include "diag/structures/Structures.h"

#include <string.h>

enum { NODES_SEARCHED = 64, TVARS_SEARCHED = 256, LINKS_SEARCHED = 16384, ITEM_TAIL_WORD = 2 };
/* The fields of the list that a queue's writers add to. */
enum { TQUEUE_WRITE_WORD = 2, TBQUEUE_WRITE_WORD = 4 };

bool variableAt(Heap *heap, Addr pointer, Closure *variable)
{
    if (!valueAt(heap, pointer, variable))
        return false;
    const Info *info = variable->info;
    if (info->traits & IS_CONSTRUCTOR && info->pointers == 1 &&
        !closureAt(heap, variable->words[info->firstPointer], variable))
        return false;
    return variable->info->traits & IS_CELL;
}

static Addr valueOf(const Closure *variable)
{
    return variable->words[valueWordOf(variable->info)];
}

bool nextLink(Heap *heap, const Closure *link, Closure *next)
{
    Closure item;
    return valueAt(heap, valueOf(link), &item) && item.info->traits & IS_CONSTRUCTOR &&
           item.info->pointers == ITEM_TAIL_WORD &&
           variableAt(heap, item.words[ITEM_TAIL_WORD], next);
}

static void addVariable(const Heap *heap, Variables *variables, Addr address)
{
    const BlockGroup *group = heapGroupAt(heap, address);
    if (!group || variables->count == MAX_VARIABLES ||
        (variables->count > 0 && variables->addresses[variables->count - 1] == address))
        return;
    variables->isYoung[variables->count] = group->generation != heap->oldestGeneration;
    variables->addresses[variables->count++] = address;
}

static void addIfEnd(Heap *heap, Variables *ends, Addr pointer, const Closure *last)
{
    Closure end, next;
    if (!variableAt(heap, pointer, &end))
        return;
    bool isAwaited = end.info->type == CT_TVAR && heapGroupAt(heap, end.words[TVAR_QUEUE_WORD]);
    if (!isAwaited && variableAt(heap, valueOf(&end), &next) && next.address == last->address)
        addVariable(heap, ends, end.address);
}

/* The record of a channel is as a rule unpacked, so its write end is known only by where it points.
 * A reader that has caught up points there too. One that waits in `retry` is left out. */
static Variables endsOfChannel(const Graph *graph, const Structure *structure, const Closure *item,
                               const NearVariables *near)
{
    Heap *heap = graph->heap;
    Variables ends = {.endChannel = true};
    Closure last, next;
    if (!variableAt(heap, item->words[ITEM_TAIL_WORD], &last))
        return ends;
    for (uint32_t links = 0; links < LINKS_SEARCHED && nextLink(heap, &last, &next); links++)
        last = next;
    for (size_t i = 0; i < near->count; i++)
        addIfEnd(heap, &ends, heapAddressOf(heap, near->items[i].cell), &last);
    for (size_t i = structure->trail.count; i-- > 0 && ends.count == 0;) {
        Closure holder = graphNode(graph, structure->trail.steps[i].cell);
        for (uint32_t at = 0; holder.info->traits & IS_CONSTRUCTOR && at < holder.info->pointers;
             at++)
            addIfEnd(heap, &ends, holder.words[holder.info->firstPointer + at], &last);
    }
    return ends;
}

/* A queue's reader only moves entries to its own list. */
static Addr writtenInPlaceOf(const Graph *graph, const TrailStep *holder, Cell variable)
{
    Known known = holder ? holder->info->known : KNOWN_NONE;
    Closure queue = holder ? graphNode(graph, holder->cell) : (Closure){0}, list;
    uint64_t word = known == KNOWN_TQUEUE ? TQUEUE_WRITE_WORD : TBQUEUE_WRITE_WORD;
    bool isQueue = (known == KNOWN_TQUEUE || known == KNOWN_TBQUEUE) && word < queue.size &&
                   variableAt(graph->heap, queue.words[word], &list);
    return isQueue ? list.address : heapAddressOf(graph->heap, variable);
}

static bool isItemOfChannel(const Closure *node)
{
    return node->info->known == KNOWN_CHAN_ITEM || node->info->known == KNOWN_TCHAN_ITEM;
}

/* The nearest variable above the data, and the first in it: a table of lists that each have their
 * own IORef grows while its own variable is never written. */
Variables variablesOf(const Graph *graph, const Structure *structure, const NearVariables *near)
{
    const Heap *heap = graph->heap;
    const Trail *trail = &structure->trail;
    Closure node =
        structure->lastItem == NO_CELL ? (Closure){0} : graphNode(graph, structure->lastItem);
    if (node.info && isItemOfChannel(&node))
        return endsOfChannel(graph, structure, &node, near);
    Cell inner = NO_CELL;
    for (size_t i = 0; i < structure->spine.count && i < NODES_SEARCHED; i++) {
        node = graphNode(graph, structure->spine.cells[i]);
        if (isItemOfChannel(&node))
            return endsOfChannel(graph, structure, &node, near);
        if (inner == NO_CELL && node.info->traits & IS_CELL)
            inner = structure->spine.cells[i];
    }
    Variables variables = {0};
    const TrailStep *above = variableAbove(trail), *head = &trail->steps[trail->count - 1];
    addVariable(heap, &variables,
                above ? writtenInPlaceOf(graph, holderOfStep(trail, above), above->cell)
                      : emptyMVarBeside(graph, trail));
    if (inner != NO_CELL)
        addVariable(heap, &variables, writtenInPlaceOf(graph, holderOfStep(trail, head), inner));
    return variables;
}

typedef struct QueueSearch {
    Heap *heap;
    Addr own;
    bool seesOwn, seesOther;
} QueueSearch;

static bool isTVarOfList(Heap *heap, uint64_t pointer)
{
    Closure variable, value;
    return closureAt(heap, pointer, &variable) && variable.info->type == CT_TVAR &&
           valueAt(heap, valueOf(&variable), &value) &&
           (value.info->known == KNOWN_CONS || strcmp(value.info->name, "[]") == 0);
}

static void seekQueueEnds(void *context, const uint64_t *fields, uint64_t count)
{
    QueueSearch *search = context;
    for (uint64_t i = 0; i < count && i < NODES_SEARCHED; i++) {
        search->seesOwn |= fields[i] == search->own;
        search->seesOther |= fields[i] != search->own && isTVarOfList(search->heap, fields[i]);
    }
}

static bool holdsBothEnds(Heap *heap, const Closure *holder, Addr own)
{
    QueueSearch search = {heap, own, false, false};
    Frames frames;
    Closure frame;
    if (!framesOf(heap, holder, &frames)) {
        if (!(holder->info->traits & IS_ARRAY))
            closurePointers(heap, holder, seekQueueEnds, NULL, &search);
        return search.seesOwn && search.seesOther;
    }
    for (int i = 0; i < NODES_SEARCHED && olderFrame(heap, &frames, &frame); i++) {
        search.seesOwn = search.seesOther = false;
        framePointers(heap, &frame, seekQueueEnds, &search);
        if (search.seesOwn && search.seesOther)
            return true;
    }
    return false;
}

/* The optimiser takes a queue's own constructor apart. That leaves its two lists side by side for
 * the reader, while a writer may keep only one. */
bool isInQueue(const Graph *graph, const Structure *structure, const NearVariables *near)
{
    Heap *heap = graph->heap;
    const Trail *trail = &structure->trail;
    const TrailStep *variable = variableAbove(trail);
    for (size_t i = 0; i < structure->spine.count && i < 2; i++)
        if (graphNode(graph, structure->spine.cells[i]).info->type == CT_TVAR)
            variable = &trail->steps[trail->count - 1];
    Closure own, holder;
    if (!variable || !variableAt(heap, heapAddressOf(heap, variable->cell), &own) ||
        own.info->type != CT_TVAR)
        return false;
    const TrailStep *step = holderOfStep(trail, variable);
    holder = step ? graphNode(graph, step->cell) : (Closure){0};
    bool found = step && holdsBothEnds(heap, &holder, own.address);
    for (size_t i = 0, tried = 0; !found && i < near->count && tried < TVARS_SEARCHED; i++) {
        if (!near->items[i].isTVar)
            continue;
        tried++;
        found = closureAt(heap, near->items[i].holder, &holder) &&
                holdsBothEnds(heap, &holder, own.address);
    }
    return found;
}
