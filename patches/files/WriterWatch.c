#include "WriterWatch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "ClosureMemory.h"
#include "HeapDescriptor.h"
#include "Inspector.h"
#include "diag/Study.h"
#include "report/text/ClosureText.h"

enum { WRITES_PER_SAMPLE = 8 };

bool watching_writers;

/* A sample replaces `suspects`, with the world stopped. The lock guards the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    Suspects suspects;
    unsigned wanted; /* atomic: a bit for each suspect that has not had its writes yet */
    struct {
        unsigned writes;
        const StgClosure *taken; /* out of an MVar */
        uint64_t taken_at;
    } of[MAX_SUSPECTS];
    Sightings sightings;
    Memory *memory;
    Target *target;
} watch;

static void renewSuspects(Study *study, Heap *heap)
{
    Suspects suspects;
    if (studySuspects(study, heap, &watch.sightings, &suspects)) {
        watch.suspects = suspects;
        watch.wanted = (1u << suspects.count) - 1;
        memset(watch.of, 0, sizeof watch.of);
    }
    watch.sightings.count = 0;
    if (watch.wanted && !watch.memory && (watch.memory = openClosureMemory(&(Error){0})))
        watch.target = targetOfStgrun(watch.memory, (Addr)&stgrun_descriptor, &(Error){0});
    watching_writers = watch.wanted && watch.target;
}

void startWriterWatch(void)
{
    if (isInspecting())
        afterEachSample(renewSuspects);
}

void finishWriterWatch(void)
{
    targetClose(watch.target);
    memoryClose(watch.memory);
    free(watch.sightings.items);
    memset(&watch, 0, sizeof watch);
    watching_writers = false;
}

static bool isCalled(const PrimitiveCall *call, const char *name)
{
    return strcmp(call->primitive->name, name) == 0;
}

static bool concerns(const PrimitiveCall *call, const Suspect *suspect)
{
    if (suspect->kind != SUSPECT_VARIABLES)
        return (suspect->kind == SUSPECT_THREADS && isCalled(call, "fork")) ||
               (suspect->kind == SUSPECT_STABLE_POINTERS && isCalled(call, "newStablePtr"));
    for (unsigned i = 0; call->n > 0 && i < suspect->variables.count; i++)
        if ((Addr)call->args[0] == suspect->variables.addresses[i])
            return oldest_gen->collections == watch.suspects.majorCollections &&
                   !suspect->variables.isYoung[i] && !isCalled(call, "readRef") &&
                   !isCalled(call, "readMVar");
    return false;
}

/* `before` is what a variable held, if that is known. */
static void noteCall(const PrimitiveCall *call, size_t which, const StgClosure *before,
                     uint64_t made)
{
    const StgStack *stack = call->cap->current_tso->stackobj;
    BareHeap bare;
    Heap *heap = bareHeap(&bare, watch.target, watch.memory);
    Sighting sighting = {watch.suspects.items[which].id, .made = made, .path = call->pos->file,
                         .line = call->pos->line};
    if (before)
        sighting.effect = effectOfWrite(heap, (Addr)before, (Addr)call->args[1]);
    callStackAdd(&sighting.stack, heap,
                 (Frames){(Addr)stack->sp, stack->sp, stack->stack + stack->stack_size});
    if (!VECTOR_PUSH(watch.sightings, sighting) || ++watch.of[which].writes >= WRITES_PER_SAMPLE)
        __atomic_fetch_and(&watch.wanted, ~(1u << which), __ATOMIC_RELAXED);
}

/* A thread that blocks may be resumed elsewhere at once, so a write is noted before it is made. */
static StgClosure *runForSuspect(const PrimitiveCall *call, size_t which)
{
    bool makes = watch.suspects.items[which].kind != SUSPECT_VARIABLES;
    StgClosure *result = makes || isCalled(call, "takeMVar") ? call->primitive->run(call) : NULL;
    uint64_t now = (uint64_t)g0->collections + oldest_gen->collections;
    pthread_mutex_lock(&lock);
    if (makes) {
        noteCall(call, which, NULL, unbox(result));
    } else if (isCalled(call, "takeMVar")) {
        watch.of[which].taken = result;
        watch.of[which].taken_at = now;
    } else if (isCalled(call, "putMVar")) {
        noteCall(call, which, watch.of[which].taken_at == now ? watch.of[which].taken : NULL, 0);
        watch.of[which].taken = NULL;
    } else if (isCalled(call, "writeRef")) {
        noteCall(call, which, LOAD_ACQUIRE(&((StgMutVar *)call->args[0])->var), 0);
    }
    pthread_mutex_unlock(&lock);
    return makes || isCalled(call, "takeMVar") ? result : call->primitive->run(call);
}

StgClosure *runWatched(const PrimitiveCall *call)
{
    unsigned wanted = __atomic_load_n(&watch.wanted, __ATOMIC_RELAXED);
    for (size_t i = 0; wanted >> i; i++)
        if (wanted >> i & 1 && concerns(call, &watch.suspects.items[i]))
            return runForSuspect(call, i);
    return call->primitive->run(call);
}
