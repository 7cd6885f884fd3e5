#include "diag/leaks/Unit.h"

#include "diag/structures/Codes.h"
#include "diag/structures/Libraries.h"
#include "heap/names/CodeSearch.h"
#include "heap/names/FieldNames.h"

#include <stdlib.h>
#include <string.h>

enum {
    OBJECTS_READ = 4096,
    PLAIN_OBJECTS_READ = 512, /* if none of them is a thunk or a function */
    LONGEST_GAP = 6,          /* constructors between two links of a chain */
    WEAK_POINTERS_READ = 512,
};

typedef struct Step {
    Closure closure;
    uint32_t parent; /* the first step is its own */
    uint32_t links;  /* thunks and functions on the way here, from the head on */
    uint32_t gap;    /* steps since the last of those */
} Step;

/* A search for the path with the most links. Its first steps are the way to the head. */
typedef struct Search {
    Heap *heap;
    VECTOR(Step) steps, pending;
    Table seen;
    size_t head, deepest;
    bool failed;
} Search;

static bool isStatic(const Info *info)
{
    return info->type == CT_FUN_STATIC || info->type == CT_THUNK_STATIC ||
           info->type == CT_IND_STATIC;
}

/* To force a thunk does not force what a variable holds, and what lies far below it is only data.
 */
static bool mayLeadToLinks(const Step *step)
{
    return step->links == 0 ||
           (step->gap < LONGEST_GAP && !(step->closure.info->traits & IS_MUTABLE));
}

/* What is pushed last is followed first: code before data, and above all a closure's own kind. */
static void pushChildren(Search *search, uint32_t parent)
{
    const Step *from = &search->steps.items[parent];
    Fields fields = fieldsOf(search->heap, &from->closure);
    Closure children[MAX_FIELDS];
    size_t count = 0;
    for (size_t i = 0; i < fields.count; i++)
        count += selectedAt(search->heap, fields.items[i], &children[count]) &&
                 !isStatic(children[count].info);
    for (int rank = 0; rank < 3; rank++) {
        for (const Closure *child = children + count; child-- > children;) {
            bool isLink = isCode(child->info);
            if (rank == isLink + (isLink && child->info == from->closure.info))
                search->failed |=
                    !VECTOR_PUSH(search->pending, (Step){*child, parent, from->links + isLink,
                                                         isLink ? 0 : from->gap + 1});
        }
    }
}

static void searchBelow(Search *search, const Closure *head)
{
    search->deepest = search->head = search->steps.count;
    search->failed |=
        !VECTOR_PUSH(search->pending, (Step){*head, search->head ? search->head - 1 : 0,
                                             .links = isCode(head->info)});
    for (size_t most = PLAIN_OBJECTS_READ;
         !search->failed && search->pending.count > 0 && search->seen.count < most;) {
        Step step = search->pending.items[--search->pending.count];
        if (tableFind(&search->seen, step.closure.address))
            continue;
        if (!tablePut(&search->seen, step.closure.address, 0) ||
            !VECTOR_PUSH(search->steps, step)) {
            search->failed = true;
            return;
        }
        most = step.links > 0 ? OBJECTS_READ : most;
        if (step.links > search->steps.items[search->deepest].links)
            search->deepest = search->steps.count - 1;
        if (mayLeadToLinks(&step))
            pushChildren(search, search->steps.count - 1);
    }
}

/* The kinds of link on a path, each with its topmost closure. */
typedef struct Kinds {
    Codes codes;
    uint32_t times[MAX_CANDIDATES], top[MAX_CANDIDATES];
} Kinds;

static void countKind(Kinds *kinds, const Search *search, uint32_t step)
{
    const Info *info = search->steps.items[step].closure.info;
    addCode(&kinds->codes, info);
    for (size_t i = 0; i < kinds->codes.count; i++) {
        if (kinds->codes.items[i] == info) {
            kinds->times[i]++;
            kinds->top[i] = step;
        }
    }
}

static Kinds kindsInChain(const Search *search)
{
    Kinds kinds = {0};
    for (uint32_t at = search->deepest;; at = search->steps.items[at].parent) {
        if (isCode(search->steps.items[at].closure.info))
            countKind(&kinds, search, at);
        if (at == search->head)
            return kinds;
    }
}

/* With no chain, each entry may still have a thunk. It counts for all that was met under it. */
static Kinds kindsInEntries(const Search *search)
{
    Kinds kinds = {0};
    uint32_t thunk = 0;
    for (uint32_t at = search->head; at < search->steps.count; at++) {
        const Step *step = &search->steps.items[at];
        thunk = step->links == 1 && step->gap == 0 ? at : thunk;
        if (step->links > 0 && search->steps.items[thunk].closure.info->traits & IS_THUNK)
            countKind(&kinds, search, thunk);
    }
    return kinds;
}

/* Which of a closure's pointers leads to another; MAX_FIELDS if none of the first does. */
static uint32_t slotOf(Heap *heap, const Closure *holder, const Closure *held)
{
    Fields fields = fieldsOf(heap, holder);
    Closure value;
    for (uint32_t slot = 0; slot < fields.count; slot++)
        if (selectedAt(heap, fields.items[slot], &value) && value.address == held->address)
            return slot;
    return MAX_FIELDS;
}

static const char *nameOfSlot(Strings *strings, const Closure *record, uint32_t slot,
                              const char *field)
{
    Pool scratch = {0};
    const char *words = stringsKeep(
        strings, field ? poolFormat(&scratch, "field %s of %s", field, record->info->name)
                 : record->info->name[0] == '('
                     ? poolFormat(&scratch, "part %u of a tuple", slot + 1)
                     : poolFormat(&scratch, "a field of %s", record->info->name));
    strings->pool.failed |= scratch.failed;
    poolFree(&scratch);
    return words;
}

/* Thunks that the optimiser has put above the first unit are a part of the chain. Returns the step
 * that holds them all, or NULL if a frame or a CAF does. */
static const Step *findKeeper(Unit *unit, const Search *search, Strings *strings, uint32_t top)
{
    const Step *steps = search->steps.items;
    while (top > 0 && steps[steps[top].parent].closure.info->traits & IS_THUNK)
        top = steps[top].parent;
    unit->keeper = unit->repeats > 0 ? CONTAINER_NONE : unit->keeper;
    if (top == 0)
        return NULL;
    const Closure *keeper = &steps[steps[top].parent].closure;
    uint32_t slot = slotOf(search->heap, keeper, &steps[top].closure);
    unit->keeper = containerOf(keeper->info);
    if (unit->keeper == CONTAINER_RECORD && slot < MAX_FIELDS) {
        const char *field = fieldName(search->heap, keeper->info, slot);
        unit->slot = nameOfSlot(strings, keeper, slot, field);
        if (unit->shape == SHAPE_THUNKS && field)
            unit->declaration =
                stringsKeepPlace(strings, placeOfField(search->heap->target, search->heap->memory,
                                                       keeper->info, field));
    }
    Known known = keeper->info->known;
    if (unit->shape == SHAPE_THUNKS &&
        (known == KNOWN_SEQ_DEEP || (known == KNOWN_CONS && slot == 1)))
        unit->shape = SHAPE_SPINE;
    return &steps[steps[top].parent];
}

/* The commonest first, and none that is rare beside that. */
static Kinds commonKinds(Kinds all)
{
    Kinds common = {0};
    for (size_t count = 0; count < all.codes.count; count++) {
        size_t best = 0;
        for (size_t i = 1; i < all.codes.count; i++)
            best = all.times[i] > all.times[best] ? i : best;
        if (all.times[best] * FEWEST_REPEATS <= common.times[0])
            break;
        addCode(&common.codes, all.codes.items[best]);
        common.times[count] = all.times[best];
        common.top[count] = all.top[best];
        all.times[best] = 0;
    }
    return common;
}

/* A continuation may be a thunk. It then holds a function that leads back into the chain. */
static bool isOrWrapsFunction(Heap *heap, const Closure *link)
{
    Fields fields = fieldsOf(heap, link);
    Codes held = {0};
    Closure function;
    for (size_t i = 0; i < fields.count; i++)
        if (selectedAt(heap, fields.items[i], &function) && function.info->traits & IS_FUNCTION)
            addHeldCode(&held, heap, &function, LINE_DEPTH);
    return !(link->info->traits & IS_THUNK) || hasCode(&held, link->info);
}

/* What wraps may be a combinator, or pass itself down to the next function as a bind does. It then
 * serves many callers, and the loop that calls it goes first. */
static void placeFunctions(Unit *unit, const Search *search, Strings *strings, const Kinds *kinds,
                           uint32_t top)
{
    const Step *steps = search->steps.items;
    Codes own = kinds->codes, held = {0}, callers = {0};
    for (size_t i = 0; i < kinds->codes.count; i++)
        addHeldCode(&held, search->heap, &steps[kinds->top[i]].closure, INSTANCE_DEPTH);
    for (size_t i = 0; i < held.count; i++)
        if (!hasCode(&own, held.items[i]))
            addCode(&callers, held.items[i]);
    /* The newest wrapper may be the only one that the optimiser has left a name. */
    for (; top > 0 && isCode(steps[steps[top].parent].closure.info); top = steps[top].parent)
        addCode(&own, steps[steps[top].parent].closure.info);
    Place instance = defaultingInstance(&own, &held, search->heap, strings);
    Place seen = unit->code, loop = recursiveCall(&callers, search->heap, strings, true);
    bool isGeneric =
        isCombinator(seen) || recursiveCall(&kinds->codes, search->heap, strings, false).location;
    unit->shape = instance.name ? SHAPE_METHOD : SHAPE_FUNCTIONS;
    unit->code = instance.name ? instance : isGeneric && loop.location ? loop : seen;
    unit->outer = unit->code.location != seen.location ? seen
                  : loop.location                      ? loop
                                  : otherLine(&callers, search->heap, strings, seen);
}

/* A library's thunk borrows the line of a function that it applies. Its other arguments, and the
 * methods that were derived for them, may come from anywhere. */
static Place borrowedPlace(const Codes *held, Heap *heap, Strings *strings)
{
    Codes functions = {0};
    for (size_t i = 0; i < held->count; i++)
        if (!(held->items[i]->traits & IS_THUNK))
            addCode(&functions, held->items[i]);
    Place place = bestPlace(&functions, heap, strings);
    return isInDeclaration(place) ? (Place){0} : place;
}

static void placeLinks(Unit *unit, const Search *search, Strings *strings, const Kinds *kinds)
{
    Codes codes = kinds->codes, functions = {0};
    uint32_t top = UINT32_MAX;
    bool wraps = false;
    for (size_t i = 0; i < kinds->codes.count; i++) {
        const Closure *link = &search->steps.items[kinds->top[i]].closure;
        addHeldCode(&codes, search->heap, link, LINE_DEPTH);
        top = kinds->top[i] < top ? kinds->top[i] : top;
        wraps |= unit->repeats > 0 && isOrWrapsFunction(search->heap, link);
    }
    unit->shape = SHAPE_THUNKS;
    for (size_t i = 0; wraps && i < kinds->codes.count; i++)
        if (!(kinds->codes.items[i]->traits & IS_THUNK))
            addCode(&functions, kinds->codes.items[i]);
    unit->code = bestPlace(functions.count > 0 ? &functions : &kinds->codes, search->heap, strings);
    if (!unit->code.location || isCombinator(unit->code)) {
        Place own = unit->code;
        unit->code = (wraps ? bestPlace : borrowedPlace)(&codes, search->heap, strings);
        preferPlace(&unit->code, wraps ? (Place){0} : own);
    }
    if (wraps)
        placeFunctions(unit, search, strings, kinds, top);
    /* Code that merely has the variable in scope has no part in a chain. */
    if (unit->variable && unit->repeats > 0)
        unit->holder = (Place){0};
    const Step *keeper = findKeeper(unit, search, strings, top);
    if (keeper && isCode(keeper->closure.info))
        unit->holder = bestPlace(&(Codes){{keeper->closure.info}, 1}, search->heap, strings);
}

/* Past the first constructor or variable, code on the way is only a part of what is held. */
static void placeHolders(Unit *unit, const Search *search, Strings *strings,
                         const Whereabouts *where)
{
    Codes first = {0}, further = {0};
    size_t data = 0;
    while (data < search->head && isCode(search->steps.items[data].closure.info))
        data++;
    for (size_t i = search->head; i-- > 0;)
        if (isCode(search->steps.items[i].closure.info))
            addCode(i < data ? &first : &further, search->steps.items[i].closure.info);
    if (where->frame) {
        addCode(&first, where->frame->info);
        addCode(&further, where->frame->info);
    }
    unit->holder = where->caf ? stringsPlace(strings, search->heap, where->caf)
                              : bestPlace(&first, search->heap, strings);
    unit->outer = bestPlace(&further, search->heap, strings);
    unit->keeper = where->frame ? containerOf(where->frame->info) : CONTAINER_NONE;
}

static void noteWay(Unit *unit, const Search *search, Strings *strings)
{
    for (size_t i = 0; i <= search->head; i++) {
        const Closure *step = &search->steps.items[i].closure;
        Container container = containerOf(step->info);
        unit->variable = step->info->traits & IS_CELL ? container : unit->variable;
        uint32_t slot = container == CONTAINER_RECORD && i < search->head
                            ? slotOf(search->heap, step, &search->steps.items[i + 1].closure)
                            : MAX_FIELDS;
        const char *field = slot < MAX_FIELDS ? fieldName(search->heap, step->info, slot) : NULL;
        if (field) {
            unit->fields[1] = unit->fields[0];
            unit->fields[0] = stringsKeep(strings, field);
        }
    }
}

static bool startAlong(Search *search, const Whereabouts *where, Closure *head)
{
    bool hasHead = false;
    for (size_t i = 0; i < where->wayCount; i++) {
        Closure closure;
        if (!selectedAt(search->heap, where->way[i], &closure) || closure.info->type == CT_TSO ||
            closure.info->type == CT_STACK || (hasHead && closure.address == head->address))
            continue;
        size_t count = search->steps.count;
        if (hasHead)
            search->failed |=
                !VECTOR_PUSH(search->steps, (Step){*head, .parent = count ? count - 1 : 0});
        *head = closure;
        hasHead = true;
    }
    return hasHead;
}

Unit unitOfData(Heap *heap, Strings *strings, const Whereabouts *where)
{
    Unit unit = {0};
    Search search = {.heap = heap};
    Closure head = {0};
    if (startAlong(&search, where, &head))
        searchBelow(&search, &head);
    if (!search.failed && search.steps.count > search.head) {
        placeHolders(&unit, &search, strings, where);
        noteWay(&unit, &search, strings);
        uint32_t links = search.steps.items[search.deepest].links;
        Kinds kinds =
            commonKinds(links >= FEWEST_REPEATS ? kindsInChain(&search) : kindsInEntries(&search));
        unit.repeats = links >= FEWEST_REPEATS ? links : 0;
        if (kinds.codes.count > 0)
            placeLinks(&unit, &search, strings, &kinds);
    }
    strings->pool.failed |= search.failed;
    free(search.steps.items);
    free(search.pending.items);
    tableFree(&search.seen);
    return unit;
}

/* A weak pointer lives as long as its key. So if each has its own, it is the keys that leak. */
Unit unitOfWeakPointers(Heap *heap, Strings *strings)
{
    Table keys = {0};
    Codes codes = {0};
    size_t read = 0, count = 0;
    for (size_t i = 0; i < heap->roots.count; i++)
        count += heap->roots.items[i].kind == ROOT_WEAK;
    for (size_t i = 0, passed = 0; i < heap->roots.count; i++) {
        Closure weak, finalizer;
        /* The runtime's own are at one end of the list. */
        if (heap->roots.items[i].kind != ROOT_WEAK || passed++ < count / 2 ||
            read == WEAK_POINTERS_READ || !closureAt(heap, heap->roots.items[i].closure, &weak) ||
            weak.info->type != CT_WEAK || weak.size <= WEAK_FINALIZER_WORD)
            continue;
        read++;
        Addr key = untagged(weak.words[WEAK_KEY_WORD]);
        if (!tableFind(&keys, key))
            strings->pool.failed |= !tablePut(&keys, key, 0);
        else if (selectedAt(heap, weak.words[WEAK_FINALIZER_WORD], &finalizer) &&
                 isCode(finalizer.info))
            addCode(&codes, finalizer.info);
    }
    bool shareKeys = 2 * keys.count < read;
    tableFree(&keys);
    return shareKeys ? (Unit){SHAPE_WEAK, .code = bestPlace(&codes, heap, strings)} : (Unit){0};
}
