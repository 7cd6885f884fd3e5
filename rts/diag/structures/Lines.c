#include "diag/structures/Lines.h"

#include "heap/names/CodeSearch.h"

#include <string.h>

enum {
    FIELDS_SEARCHED = 16,
    FRAMES_SEARCHED = 32,
    FRAMES_COUNTED = 4096,
    FRAMES_IN_HAND = 256, /* the youngest of a deep stack, which may be no part of its recursion */
};

static int placeWorth(Place place)
{
    bool ofRuntime = place.name && strncmp(place.name, "stg_", 4) == 0;
    if (ofRuntime)
        return 0;
    return place.location ? 3 : !place.name ? 0 : place.nameIsGuess ? 1 : 2;
}

bool isCombinator(Place place)
{
    const char *dot = place.name ? strchr(place.name, '.') : NULL;
    for (; dot; dot = strchr(dot + 1, '.'))
        if (dot[1] == '$' ? dot[2] == 'f' || dot[2] == 'c' : strchr("<>*=|&+", dot[1]) && dot[1])
            return true;
    return false;
}

bool isInDeclaration(Place place)
{
    const char *text = place.source ?: "", *first = text + strspn(text, " \t");
    return strncmp(text, "data ", 5) == 0 || strncmp(text, "newtype ", 8) == 0 ||
           ((*first == '{' || *first == ',') && strstr(first, "::") && !strchr(first, '='));
}

bool preferPlace(Place *best, Place place)
{
    bool wins = placeWorth(place) > 0 && placeWorth(place) >= placeWorth(*best);
    if (wins)
        *best = place;
    return wins;
}

void offerPlace(Place *best, const Heap *heap, Strings *strings, Addr code)
{
    preferPlace(best, stringsKeepPlace(strings, placeOfCode(heap->target, heap->memory, code)));
}

static bool isWanting(Place place)
{
    return !place.location || isCombinator(place);
}

typedef struct Borrower {
    Place *place;
    Heap *heap;
    Strings *strings;
    unsigned fields;
    bool isHandler;
    Closure held[FIELDS_SEARCHED]; /* the functions that were met */
    unsigned heldCount;
} Borrower;

static void borrowFromCode(const Borrower *borrower, Addr code)
{
    Place offered = {0};
    if (isWanting(*borrower->place))
        offerPlace(&offered, borrower->heap, borrower->strings, code);
    if (offered.location && !(borrower->place->location && isCombinator(offered)))
        *borrower->place = offered;
}

static void borrowFromFields(void *context, const uint64_t *fields, uint64_t count)
{
    Borrower *borrower = context;
    /* A handler is often an application that has not been evaluated yet. */
    unsigned traits = borrower->isHandler ? IS_FUNCTION | IS_THUNK : IS_FUNCTION;
    for (uint64_t i = 0; i < count && borrower->fields < FIELDS_SEARCHED; i++, borrower->fields++) {
        Closure *held = &borrower->held[borrower->heldCount];
        if (closureAt(borrower->heap, fields[i], held) && held->info->traits & traits) {
            borrowFromCode(borrower, held->info->address);
            borrower->heldCount++;
        }
    }
}

void borrowLine(Place *place, Heap *heap, Strings *strings, const Closure *holder)
{
    if (!isWanting(*place))
        return;
    Borrower borrower = {place, heap, strings, .isHandler = holder->info->type == CT_CATCH_FRAME};
    if (holder->info->traits & IS_FRAME)
        framePointers(heap, holder, borrowFromFields, &borrower);
    else if (holder->info->type != CT_AP_STACK)
        closurePointers(heap, holder, borrowFromFields, NULL, &borrower);
    for (unsigned i = 0; i < borrower.heldCount && place->location && isCombinator(*place); i++)
        if (borrower.held[i].info->traits & IS_FUNCTION)
            closurePointers(heap, &borrower.held[i], borrowFromFields, NULL, &borrower);
}

/* Skips some of a stack's youngest frames, and lists those that follow. Returns their number. */
static size_t listFrames(Heap *heap, const Closure *stack, size_t skipped,
                         Closure list[FRAMES_SEARCHED])
{
    Frames frames;
    Closure frame;
    size_t seen = 0;
    if (!framesOf(heap, stack, &frames))
        return 0;
    for (; seen < skipped + FRAMES_SEARCHED && olderFrame(heap, &frames, &frame); seen++)
        if (seen >= skipped)
            list[seen - skipped] = frame;
    return seen > skipped ? seen - skipped : 0;
}

/* How many frames are younger than this one. False if that is too many to count. */
static bool findFrame(Heap *heap, const Closure *stack, Addr address, size_t *younger)
{
    Frames frames;
    Closure frame;
    if (!framesOf(heap, stack, &frames))
        return false;
    for (*younger = 0; *younger < FRAMES_COUNTED && olderFrame(heap, &frames, &frame); ++*younger)
        if (frame.address == address)
            return true;
    return false;
}

/* A frame's own line comes before that of any function which a frame holds. */
static void borrowFromFrames(Place *place, Heap *heap, Strings *strings, const Closure *frames,
                             size_t count)
{
    for (size_t i = 0; i < count; i++)
        borrowFromCode(&(Borrower){place, heap, strings, .isHandler = false},
                       frames[i].info->address);
    for (size_t i = 0; i < count; i++)
        borrowLine(place, heap, strings, &frames[i]);
}

void borrowLineNear(Place *place, Heap *heap, Strings *strings, const Closure *stack,
                    const Closure *frame)
{
    size_t younger;
    if (place->location || !findFrame(heap, stack, frame->address, &younger))
        return;
    Closure frames[FRAMES_SEARCHED], byDistance[FRAMES_SEARCHED];
    size_t middle = younger < FRAMES_SEARCHED / 2 ? younger : FRAMES_SEARCHED / 2, sorted = 0;
    size_t count = listFrames(heap, stack, younger - middle, frames);
    for (size_t distance = 0; middle < count && sorted < count; distance++) {
        if (middle + distance < count)
            byDistance[sorted++] = frames[middle + distance];
        if (distance > 0 && distance <= middle)
            byDistance[sorted++] = frames[middle - distance];
    }
    borrowFromFrames(place, heap, strings, byDistance, sorted);
}

void borrowLineOfRecursion(Place *place, Heap *heap, Strings *strings, const Closure *stack,
                           const Info *repeated)
{
    if (place->location)
        return;
    Closure frames[FRAMES_SEARCHED];
    size_t first = 0, end = listFrames(heap, stack, FRAMES_IN_HAND, frames);
    while (first < end && frames[first].info != repeated)
        first++;
    while (end > first && frames[--end].info != repeated)
        continue;
    borrowFromFrames(place, heap, strings, frames + first, end - first);
    /* The turn that is in progress began just above the repeated frames. */
    size_t count = listFrames(heap, stack, 0, frames), above = 0;
    while (above < count && frames[above].info != repeated)
        above++;
    for (size_t i = above; i-- > 0;)
        borrowFromFrames(place, heap, strings, &frames[i], 1);
    borrowFromFrames(place, heap, strings, frames + above, count - above);
}

Place placeOfThread(Heap *heap, Strings *strings, const Closure *stack)
{
    Place place = {0};
    Closure frames[FRAMES_SEARCHED];
    size_t count = listFrames(heap, stack, 0, frames);
    for (size_t i = count; i-- > 0;)
        offerPlace(&place, heap, strings, frames[i].info->address);
    for (size_t i = 0; i < count; i++)
        borrowLine(&place, heap, strings, &frames[i]);
    return place;
}
