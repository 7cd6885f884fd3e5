#include "diag/structures/Variables.h"

#include "diag/structures/Holder.h"
#include "diag/structures/Libraries.h"

#include <string.h>

enum { NODES_SEARCHED = 64, TVARS_SEARCHED = 256, ITEM_TAIL_WORD = 2 };
/* The fields of the list that a queue's writers add to. */
enum { TQUEUE_WRITE_WORD = 2, TBQUEUE_WRITE_WORD = 3 };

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

/* The record of a channel is as a rule unpacked, so its write end is known only by where it points.
 * A reader that has caught up points there too. One that waits in `retry` is left out. */
static Variables endsOfChannel(const Forest *forest, const Closure *item)
{
    Heap *heap = forest->graph->heap;
    Variables ends = {.endChannel = true};
    Closure last, next;
    if (!variableAt(heap, item->words[ITEM_TAIL_WORD], &last))
        return ends;
    for (uint32_t links = 0; links < forest->count && nextLink(heap, &last, &next); links++)
        last = next;
    for (uint32_t node = 0; node < forest->count && ends.count < MAX_VARIABLES; node++) {
        if (!(forestGlance(forest, node).info->traits & IS_CELL))
            continue;
        Closure end = forestNode(forest, node);
        bool isAwaited = end.info->type == CT_TVAR && heapGroupAt(heap, end.words[TVAR_QUEUE_WORD]);
        if (!isAwaited && variableAt(heap, valueOf(&end), &next) && next.address == last.address)
            addVariable(heap, &ends, end.address);
    }
    return ends;
}

/* A queue's reader only moves entries to its own list. */
static Addr writtenInPlaceOf(const Forest *forest, uint32_t node)
{
    Closure variable = forestNode(forest, node);
    if (forest->parents[node] == NO_NODE)
        return variable.address;
    Closure holder = forestNode(forest, forest->parents[node]);
    Known known = holder.info->known;
    if (known != KNOWN_TQUEUE && known != KNOWN_TBQUEUE)
        return variable.address;
    return untagged(holder.words[known == KNOWN_TQUEUE ? TQUEUE_WRITE_WORD : TBQUEUE_WRITE_WORD]);
}

static bool isVariable(const Forest *forest, uint32_t node)
{
    return forestNode(forest, node).info->traits & IS_CELL;
}

/* The nearest variable above the data. Below it, the first one that has much: a table of lists that
 * each have their own IORef grows while its own variable is never written. */
Variables variablesOf(const Forest *forest, const Tree *tree, uint32_t head)
{
    const Heap *heap = forest->graph->heap;
    uint32_t inner = NO_NODE, node = head;
    for (int step = 0; step < NODES_SEARCHED && (step == 0 || node != 0); step++) {
        Closure closure = forestNode(forest, node);
        Known known = closure.info->known;
        if (known == KNOWN_CHAN_ITEM || known == KNOWN_TCHAN_ITEM)
            return endsOfChannel(forest, &closure);
        if (inner == NO_NODE && closure.info->traits & IS_CELL &&
            forest->words[node] > NODES_SEARCHED)
            inner = node;
        node = forest->heavy[node];
    }
    Variables variables = {0};
    Trail trail = trailTo(forest, head);
    size_t above = trail.count - 1;
    while (above > 0 && !isVariable(forest, trail.nodes[above - 1]))
        above--;
    addVariable(heap, &variables,
                above > 0 ? writtenInPlaceOf(forest, trail.nodes[above - 1])
                          : emptyMVarBeside(forest, tree, &trail));
    if (inner != NO_NODE)
        addVariable(heap, &variables, writtenInPlaceOf(forest, inner));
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

static bool holderHasBothEnds(const Forest *forest, uint32_t variable, Addr own)
{
    if (forest->parents[variable] == NO_NODE)
        return false;
    Closure holder = forestNode(forest, forest->parents[variable]);
    return holdsBothEnds(forest->graph->heap, &holder, own);
}

/* The optimiser takes a queue's own constructor apart. That leaves its two lists side by side for
 * the reader, while a writer may keep only one. */
bool isInQueue(const Forest *forest, const Trail *trail)
{
    size_t at = trail->count;
    while (at > 0 && forestGlance(forest, trail->nodes[at - 1]).info->type != CT_TVAR)
        at--;
    if (at == 0)
        return false;
    Addr own = forestNode(forest, trail->nodes[at - 1]).address;
    bool found = holderHasBothEnds(forest, trail->nodes[at - 1], own);
    /* The search for a reader passes every node, so it is only for a list that repays that. */
    uint32_t end = forest->words[trail->nodes[at - 1]] >= forest->count / 8 ? forest->count : 0;
    for (uint32_t node = 0, tried = 0; !found && node < end && tried < TVARS_SEARCHED; node++) {
        if (forestGlance(forest, node).info->type != CT_TVAR)
            continue;
        tried++;
        found = holderHasBothEnds(forest, node, own);
    }
    return found;
}
