#include "attach/sampling/WriteHits.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUND_WRITES = 8,
    ROUND_STOPS = 160,
    SUSPECT_ROUNDS = 64,
    SUSPECT_STOPS = 1000,
    /* All suspects together. */
    GRANTED_STOPS = 3000,
    STOPS_PER_SECOND = 5,
    /* A TVar that is read this often with no write is watched only for writes, until one comes. */
    FRUITLESS_STOPS = 48,
};

/* The time that a writer gets to force the thunk which it has stored. */
static const double FORCING_SECONDS = 0.002;

#define UNSEEN "The lines that add to a leak could not be watched"

static const char *explain(int cause)
{
    if (!HAS_BREAKPOINTS)
        return UNSEEN ", because this processor's breakpoints could harm the program. Those of "
                      "x86-64 cannot";
    if (cause == EACCES || cause == EPERM)
        return UNSEEN ", because perf_event_open is not allowed. `sysctl "
                      "kernel.perf_event_paranoid=2` allows it; in a container, add "
                      "--cap-add=PERFMON too. Above 2, as on Debian and Ubuntu, only CAP_SYS_ADMIN "
                      "passes";
    if (cause == EINTR)
        return UNSEEN ", because the program handles or blocks both SIGURG and SIGWINCH";
    if (cause == ENOSPC || cause == EBUSY)
        return UNSEEN ", because another tool has the processor's breakpoints";
    if (cause == EMFILE || cause == ENFILE || cause == ENOMEM)
        return UNSEEN ", for lack of descriptors or memory";
    return UNSEEN ", because this kernel or virtual machine has no hardware breakpoints. Run the "
                  "program on one that has";
}

static bool readProgram(void *tracer, Addr address, void *buffer, size_t size)
{
    return procRead(tracerProc(tracer), address, buffer, size);
}

bool writeWatchCounters(const WriteWatch *watch, GcCounters *counters)
{
    return readGcCounters(&watch->probe, readProgram, watch->tracer, counters);
}

static uint32_t countOf(const Table *table, uint32_t suspect)
{
    const uint32_t *count = tableFind(table, suspect);
    return count ? *count : 0;
}

static void endRound(WriteWatch *all, Watch *watch)
{
    if (all->follower.watch == watch)
        breakpointClear(&all->follower.breakpoint);
    breakpointClear(&watch->breakpoint);
}

static bool hasMoved(const WriteWatch *all, bool isYoung)
{
    GcCounters counters;
    return !writeWatchCounters(all, &counters) || counters.collectingMajor ||
           counters.majorCollections != all->waiting.majorCollections ||
           (isYoung && (counters.collecting || counters.collections != all->waiting.collections));
}

static bool hasStopsLeft(const WriteWatch *all, uint32_t suspect)
{
    return countOf(&all->stopsOf, suspect) < SUSPECT_STOPS && !all->refused &&
           (double)all->stops < GRANTED_STOPS + STOPS_PER_SECOND * (clockNow() - all->began);
}

static void setBreakpoint(WriteWatch *all, Watch *watch, Access access)
{
    watch->access = access;
    int cause = breakpointSet(&watch->breakpoint, all->tracer, 0, watch->address, access);
    if (cause != 0 && cause != ESRCH)
        all->obstacle = explain(cause);
    all->refused |= cause == EACCES || cause == EPERM || cause == ENOSYS || cause == ENOENT;
}

static void onBreakpoint(void *context, const Tracee *tracee, int descriptor)
{
    WriteWatch *all = context;
    bool follows = breakpointHas(&all->follower.breakpoint, descriptor);
    Watch *watch = follows ? all->follower.watch : NULL;
    for (size_t i = 0; i < WATCHES; i++)
        watch = breakpointHas(&all->watches[i].breakpoint, descriptor) ? &all->watches[i] : watch;
    all->stops++;
    if (!watch)
        return;
    uint32_t suspect = watch->suspect.id;
    unsigned writes = watch->writes;
    bool goesOn = tablePut(&all->stopsOf, suspect, countOf(&all->stopsOf, suspect) + 1) &&
                  !(watch->suspect.kind == SUSPECT_VARIABLES && hasMoved(all, watch->isYoung));
    if (goesOn)
        (follows ? hitFollower : hitWatch)(all, watch, tracee);
    watch->stopsSinceWrite = watch->writes > writes ? 0 : watch->stopsSinceWrite + 1;
    Access access = watch->stopsSinceWrite < FRUITLESS_STOPS ? ACCESS_READ_OR_WRITE : ACCESS_WRITE;
    if (!goesOn || ++watch->stops >= ROUND_STOPS || watch->writes >= ROUND_WRITES ||
        !hasStopsLeft(all, suspect))
        endRound(all, watch);
    else if (watch->container == CONTAINER_TVAR && access != watch->access)
        setBreakpoint(all, watch, access);
}

static size_t addressesOf(const Suspect *suspect)
{
    return suspect->kind == SUSPECT_VARIABLES ? suspect->variables.count
                                              : 1 + (suspect->makers[1].entry != 0);
}

static void beginRound(WriteWatch *all, const Suspect *suspect)
{
    Watch *watch = all->watches;
    for (size_t i = 0; i < addressesOf(suspect); i++) {
        while (watch->breakpoint.count > 0)
            watch++;
        *watch = (Watch){.suspect = *suspect};
        if (suspect->kind != SUSPECT_VARIABLES) {
            watch->address = suspect->makers[i].entry;
            watch->sizeArguments = suspect->makers[i].sizeArguments;
            setBreakpoint(all, watch, ACCESS_EXECUTE);
        } else if (!hasMoved(all, suspect->variables.isYoung[i]) &&
                   aimAtVariable(all, watch, suspect->variables.addresses[i])) {
            watch->isYoung = suspect->variables.isYoung[i];
            setBreakpoint(all, watch,
                          watch->container == CONTAINER_TVAR ? ACCESS_READ_OR_WRITE : ACCESS_WRITE);
            /* It may have been written meanwhile. */
            if (watch->container != CONTAINER_MVAR && watch->container != CONTAINER_TVAR)
                readProgram(all->tracer, watch->address, &watch->value, sizeof watch->value);
        }
    }
}

static bool isWorthWatching(WriteWatch *all, const Suspect *suspect)
{
    if (suspect->kind != SUSPECT_VARIABLES && !suspect->makers[0].entry) {
        all->obstacle = all->obstacle
                            ?: UNSEEN " where the runtime holds it, because the program "
                                      "is stripped. Keep its symbols";
        return false;
    }
    return addressesOf(suspect) > 0 && hasStopsLeft(all, suspect->id) &&
           countOf(&all->roundsOf, suspect->id) < SUSPECT_ROUNDS;
}

/* The suspect that has had the fewest rounds goes first, so that a quiet one starves no other. */
static bool beginNextRound(WriteWatch *all)
{
    Suspects *waiting = &all->waiting;
    Suspect *next = waiting->items;
    size_t unused = 0;
    for (Suspect *suspect = next; suspect < waiting->items + waiting->count; suspect++)
        if (countOf(&all->roundsOf, suspect->id) < countOf(&all->roundsOf, next->id))
            next = suspect;
    for (size_t i = 0; i < WATCHES; i++)
        unused += all->watches[i].breakpoint.count == 0;
    if (waiting->count == 0 || addressesOf(next) > unused)
        return false;
    Suspect suspect = *next;
    memmove(next, next + 1, (waiting->items + --waiting->count - next) * sizeof *next);
    if (isWorthWatching(all, &suspect) &&
        (suspect.kind != SUSPECT_VARIABLES || !hasMoved(all, false)) &&
        tablePut(&all->roundsOf, suspect.id, countOf(&all->roundsOf, suspect.id) + 1))
        beginRound(all, &suspect);
    return true;
}

/* A major GC leaves each object's new address, plus one, in its old header, where it stays until
 * the block is used again. After a second one, that may be another object's. */
static bool findMovedVariables(WriteWatch *all)
{
    Suspects moved = all->waiting;
    GcCounters counters;
    bool found = false;
    if (!writeWatchCounters(all, &counters) || counters.collecting ||
        counters.majorCollections != ++moved.majorCollections)
        return false;
    for (Suspect *suspect = moved.items; suspect < moved.items + moved.count; suspect++) {
        Variables *variables = &suspect->variables;
        for (unsigned i = 0; i < variables->count; i++) {
            Addr header;
            if (variables->isYoung[i])
                continue; /* the count of collections rules it out */
            if (readProgram(all->tracer, variables->addresses[i], &header, sizeof header) &&
                (header & POINTER_TAG_MASK) == 1)
                variables->addresses[i] = header - 1;
            else
                variables->count = 0;
        }
        found |= variables->count > 0 && !variables->isYoung[0];
    }
    all->waiting = found ? moved : all->waiting;
    return found;
}

void writeWatchBegin(WriteWatch *watch, Tracer *tracer, CodeFiles *files, Target *target,
                     const RtsProbe *probe, const Suspects *suspects)
{
    settleWrites(watch, INFINITY);
    writeWatchStop(watch);
    watch->began = watch->tracer ? watch->began : clockNow();
    watch->tracer = tracer;
    watch->files = files;
    watch->probe = *probe;
    watch->target = target;
    watch->waiting = *suspects;
    tracer->onBreakpoint = onBreakpoint;
    tracer->breakpointContext = watch;
    bool hasVariables = false;
    for (const Suspect *one = suspects->items; one < suspects->items + suspects->count; one++)
        hasVariables |=
            one->kind == SUSPECT_VARIABLES && one->risesSteadily && isWorthWatching(watch, one);
    bool isStale = suspects->count > 0 && hasMoved(watch, false) && !findMovedVariables(watch);
    watch->staleLists = hasVariables && isStale ? watch->staleLists + 1 : 0;
}

void writeWatchAdvance(WriteWatch *watch)
{
    if (watch->lazyWrites.count > 0)
        settleWrites(watch, clockNow() - FORCING_SECONDS);
    while (beginNextRound(watch))
        continue;
}

double writeWatchDue(const WriteWatch *watch)
{
    return watch->lazyWrites.count > 0 ? watch->lazyWrites.items[0].time + FORCING_SECONDS
                                       : INFINITY;
}

Sightings writeWatchTake(WriteWatch *watch)
{
    settleWrites(watch, INFINITY);
    Sightings sightings = watch->sightings;
    watch->sightings = (Sightings){0};
    return sightings;
}

void writeWatchStop(WriteWatch *watch)
{
    for (size_t i = 0; i < WATCHES; i++)
        endRound(watch, &watch->watches[i]);
    watch->waiting.count = watch->lazyWrites.count = 0;
    if (watch->tracer)
        watch->tracer->onBreakpoint = NULL;
}

void writeWatchFree(WriteWatch *watch)
{
    watch->tracer = NULL; /* it may have gone already */
    writeWatchStop(watch);
    tableFree(&watch->stopsOf);
    tableFree(&watch->roundsOf);
    free(watch->sightings.items);
    free(watch->lazyWrites.items);
    *watch = (WriteWatch){0};
}
