#include "diag/leaks/Sightings.h"

#include "diag/structures/Codes.h"
#include "heap/Thread.h"
#include "heap/names/CodeSearch.h"
#include "heap/names/SourceSearch.h"

#include <math.h>
#include <string.h>

enum {
    RESULT_STORED_BYTES = 48,
    SAME_FUNCTION_BYTES = 512,
    CROWD = 32, /* weak pointers with one finalizer */
};

/* What tells a root from the others of its kind, as Sighting.made does. */
static uint64_t madeOfRoot(Heap *heap, const Root *root)
{
    Closure closure;
    if (root->kind == ROOT_STABLE_POINTER)
        return root->index;
    if (!closureAt(heap, root->closure, &closure))
        return 0;
    if (closure.info->type == CT_TSO)
        return threadOf(heap, &closure).id;
    return closure.info->type == CT_WEAK &&
                   closureAt(heap, closure.words[WEAK_FINALIZER_WORD], &closure)
               ? closure.info->address
               : 0;
}

static RootKind rootKindOf(SuspectKind kind)
{
    return kind == SUSPECT_THREADS           ? ROOT_THREAD
           : kind == SUSPECT_STABLE_POINTERS ? ROOT_STABLE_POINTER
                                             : ROOT_WEAK;
}

/* Counts, for each thing that was seen being made, the roots that are it or are like it. */
static void countSurvivors(const SuspectLog *log, Heap *heap, const Sighting *sightings,
                           size_t count, Table *survivors)
{
    unsigned kinds = 0;
    for (const Sighting *sighting = sightings; sighting < sightings + count; sighting++) {
        SuspectKind kind = log->records.items[sighting->suspect].kind;
        if (kind != SUSPECT_VARIABLES && kind != SUSPECT_MALLOC &&
            tablePut(survivors, hashMix(rootKindOf(kind), sighting->made), 0))
            kinds |= 1u << rootKindOf(kind);
    }
    for (size_t i = 0; kinds && i < heap->roots.count; i++) {
        const Root *root = &heap->roots.items[i];
        uint32_t *known = kinds >> root->kind & 1
                              ? tableFind(survivors, hashMix(root->kind, madeOfRoot(heap, root)))
                              : NULL;
        if (known)
            ++*known;
    }
}

/* The commonest call that makes a thread need not be the one whose threads stay. An address or a
 * stable pointer that a later call gives out again has been freed meanwhile. */
static WriteEffect effectOfCall(SuspectKind kind, const Table *survivors, const Sighting *sighting,
                                const Sighting *end)
{
    for (const Sighting *later = sighting + 1; kind != SUSPECT_WEAK_POINTERS && later < end;
         later++)
        if (later->suspect == sighting->suspect && later->made == sighting->made && later->made)
            return WRITE_UNDONE;
    const uint32_t *alive = tableFind(survivors, hashMix(rootKindOf(kind), sighting->made));
    if (kind == SUSPECT_MALLOC || !alive)
        return WRITE_ADDS;
    return *alive >= (kind == SUSPECT_WEAK_POINTERS ? CROWD : 1) ? WRITE_ADDS : WRITE_UNDONE;
}

static bool isProgramsOwn(Place place)
{
    return place.location && !isInDeclaration(place) &&
           !(place.name && strncmp(place.name, "stg_", 4) == 0);
}

/* Libraries may have lines too, but the sources at hand are the user's own. */
static void addPlace(WriteSite *site, Place place)
{
    if (isProgramsOwn(place) && place.source && !site->place.source)
        *site = (WriteSite){.isVague = site->isVague};
    const Place *last =
        site->callerCount > 0 ? &site->callers[site->callerCount - 1] : &site->place;
    if (!isProgramsOwn(place) || place.location == last->location)
        return;
    if (!site->place.location)
        site->place = place;
    else if (site->callerCount < MAX_CALLERS)
        site->callers[site->callerCount++] = place;
}

static Place placeOfWrite(const Heap *heap, Strings *strings, Addr code, const char *const *words)
{
    return stringsKeepPlace(strings, placeOfCall(heap->target, heap->memory, code, words));
}

/* A frame's line is often a neighbour's. But what a write adds is as a rule built in the very
 * expression that writes it, and an object's line is exact. */
static Place placeOfBuilt(const Heap *heap, const Sighting *sighting, const char *const *words)
{
    Place place = {0};
    for (size_t i = 0; i < MAX_BUILT && sighting->built[i] && !place.location; i++)
        place = placeOfEnclosing(heap->target, heap->memory, sighting->built[i], words);
    return place;
}

/* If library code lies between the program's and a write, the program does not name the write. */
static WriteSite siteOf(const Heap *heap, Strings *strings, const SuspectRecord *record,
                        const Sighting *sighting)
{
    static const char *const INLINE[] = {"modifyIORef*", "writeIORef", "modifySTRef*", "writeSTRef",
                                         NULL};
    static const char *const WRITES[CONTAINER_KINDS][8] = {
        [CONTAINER_IOREF] = {"atomicModify*", "atomicWriteIORef"},
        [CONTAINER_MVAR] = {"modifyMVar*", "putMVar", "swapMVar"},
        [CONTAINER_TVAR] = {"modifyTVar*", "writeT*", "stateTVar", "swapT*", "putTMVar"},
        [CONTAINER_TIMERS] = {"registerDelay", "registerTimeout", "timeout", "threadDelay"},
        [CONTAINER_CHANNEL] = {"writeChan", "writeTChan", "writeList2Chan"}};
    static const char *const MAKES[SUSPECT_KINDS][10] = {
        [SUSPECT_WEAK_POINTERS] = {"mkWeak*", "addFinalizer", "addForeignPtrFinalizer*",
                                   "newForeignPtr*"},
        [SUSPECT_STABLE_POINTERS] = {"newStablePtr"},
        [SUSPECT_THREADS] = {"forkIO*", "forkOn*", "forkOS*", "forkFinally", "async*"},
        [SUSPECT_MALLOC] = {"malloc", "mallocBytes", "mallocArray*", "calloc*", "realloc*",
                            "newCString*", "newCAString*", "newCWString*", "newArray*"}};
    const CallStack *stack = &sighting->stack;
    Container through = record->isTimers ? CONTAINER_TIMERS : sighting->through;
    bool isPlain = record->kind == SUSPECT_VARIABLES && through < CONTAINER_CAF;
    const char *const *words =
        record->kind == SUSPECT_VARIABLES ? WRITES[through] : MAKES[record->kind];
    WriteSite site = {.isVague = sighting->isVague};
    /* Between two calls, the top frame may still be the last one's. A write that comes right after
     * that call stores its result, as in modifyIORef', though the line may be the next already. */
    Addr sinceCall = stack->count > 0 ? stack->instruction - stack->codes[0] : UINT64_MAX;
    Addr code = isPlain && sinceCall < RESULT_STORED_BYTES ? stack->codes[0] : stack->instruction;
    Place first = placeOfWrite(heap, strings, code, isPlain ? INLINE : words);
    Place built = placeOfBuilt(heap, sighting, words);
    built = !built.location && isPlain ? placeOfBuilt(heap, sighting, INLINE) : built;
    if (sighting->path) {
        placeAtLine(heap->target->names, sighting->path, sighting->line, &first);
        first = stringsKeepPlace(strings, first);
    }
    addPlace(&site, first);
    unsigned skipped = site.place.location && sinceCall < SAME_FUNCTION_BYTES;
    for (unsigned i = skipped;
         i < stack->count && (site.callerCount < MAX_CALLERS || !site.place.source); i++) {
        bool namesIt = !site.place.source && (i == 0 || !isPlain);
        addPlace(&site, placeOfWrite(heap, strings, stack->codes[i], namesIt ? words : NULL));
    }
    if (built.location) {
        site.place = stringsKeepPlace(strings, built);
        site.isVague = false;
    } else if (site.place.source && !sighting->path) {
        site.namesNoWrite = !textNames(site.place.source, words) &&
                            !(isPlain && textNames(site.place.source, INLINE));
    }
    return site;
}

static WriteSite *keepSite(WriteSites *sites, const WriteSite *site)
{
    for (WriteSite *known = sites->items; known < sites->items + sites->count; known++)
        if (known->pathKey == site->pathKey && known->ownerKey == site->ownerKey &&
            known->place.location == site->place.location && known->isVague == site->isVague)
            return known;
    return sites->count < MAX_SITES && VECTOR_PUSH(*sites, *site) ? &sites->items[sites->count - 1]
                                                                  : NULL;
}

void logSightings(SuspectLog *log, History *history, Heap *heap, Strings *strings,
                  const Sighting *sightings, size_t count)
{
    static const double WEIGHTS[WRITE_EFFECTS] = {
        [WRITE_UNKNOWN] = 0.25, [WRITE_ADDS] = 1, [WRITE_TRIMS] = -1, [WRITE_UNDONE] = -1};
    Table survivors = {0};
    countSurvivors(log, heap, sightings, count, &survivors);
    for (const Sighting *sighting = sightings; sighting < sightings + count; sighting++) {
        SuspectRecord *record = &log->records.items[sighting->suspect];
        WriteEffect effect =
            record->kind == SUSPECT_VARIABLES
                ? sighting->effect
                : effectOfCall(record->kind, &survivors, sighting, sightings + count);
        WriteSite seen = siteOf(heap, strings, record, sighting);
        seen.pathKey = record->pathKey;
        seen.ownerKey = record->ownerKey;
        if (effect == WRITE_ADDS || effect == WRITE_UNKNOWN) {
            record->adds++;
            record->sizeWhenSeen = record->size;
        }
        WriteSite *site = seen.place.location ? keepSite(&history->writeSites, &seen) : NULL;
        if (!site)
            continue;
        site->writes[effect]++;
        site->weight += WEIGHTS[effect] * (double)record->size * fmax((double)sighting->bytes, 1);
    }
    tableFree(&survivors);
}
