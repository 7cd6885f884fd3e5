/* Every event is posted under sched_mutex, so one buffer does, and the file is in the order of
 * time. */
#include "EventLog.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "HeapDescriptor.h"
#include "OutputFiles.h"
#include "Stats.h"
#include "Timer.h"
#include "report/export/Events.h"

/* A stop's reason; a blocked thread's is STOPPED_BLOCKED + why_blocked. */
enum { STOPPED_YIELDING = 3, STOPPED_FINISHED = 5, STOPPED_BLOCKED = 6 };
enum { FLUSH_AT = 1 << 16 };

static struct {
    Output *file; /* NULL if there is no log */
    char *path;
    bool failed; /* a write has failed, and `error` says why */
    Error error;
    uint64_t start_ns;
    Events events;
    uint64_t running[MAX_CAPABILITIES]; /* the thread whose stop is yet to be posted, or 0 */
} event_log;

const char *setEventLog(RtsFlags *flags, const char *classes)
{
    if (classes[strspn(classes, "-asgpfu")])
        return "expected classes of events from s, g and a, as in -l or -l-ag";
    flags->event_log = true;
    flags->event_classes = SCHEDULER_EVENTS | GC_EVENTS;
    for (const char *c = classes; *c; c++) {
        unsigned bits = (*c == 's' || *c == 'a' ? SCHEDULER_EVENTS : 0) |
                        (*c == 'g' || *c == 'a' ? GC_EVENTS : 0);
        bool off = c > classes && c[-1] == '-';
        flags->event_classes = off ? flags->event_classes & ~bits : flags->event_classes | bits;
    }
    return NULL;
}

static void put(uint64_t value, unsigned bytes)
{
    eventNumber(&event_log.events, value, bytes);
}

/* Without a file, as before the program is known, events are dropped. */
static void flushEvents(void)
{
    Output *file = event_log.failed ? NULL : event_log.file;
    event_log.failed |= !eventsWrite(&event_log.events, file, &event_log.error);
}

static void beginEvent(uint32_t capability, EventType type)
{
    if (event_log.events.text.length >= FLUSH_AT)
        flushEvents();
    event_log.events.nanoseconds = monotonicNanoseconds() - event_log.start_ns;
    eventBegin(&event_log.events, capability, type);
}

static void postStartup(char *const command[])
{
    eventsStart(&event_log.events, "stgrun", stgrun_descriptor.version, command);
    for (uint32_t i = 0; i < n_capabilities; i++) {
        beginEvent(NO_CAPABILITY, EVENT_CAP_CREATE);
        put(i, 2);
        beginEvent(NO_CAPABILITY, EVENT_CAPSET_ASSIGN_CAP);
        put(PROCESS_CAPSET, 4);
        put(i, 2);
    }
    beginEvent(NO_CAPABILITY, EVENT_HEAP_INFO_GHC);
    put(PROCESS_CAPSET, 4);
    put(N_GENERATIONS, 2);
    put(rts_flags.max_heap_bytes, 8);
    put(rts_flags.nursery_bytes, 8);
    put(MBLOCK_SIZE, 8);
    put(BLOCK_SIZE, 8);
}

void startEventLog(char *const command[])
{
    if (!rts_flags.event_log)
        return;
    eventsFree(&event_log.events);
    memset(&event_log, 0, sizeof event_log);
    const char *name = basename(command[0]);
    int length = strlen(name);
    if (length > 4 && strcmp(name + length - 4, ".stg") == 0)
        length -= 4;
    if (asprintf(&event_log.path, "%.*s.eventlog", length, name) < 0)
        outOfMemory();
    event_log.start_ns = monotonicNanoseconds();
    event_log.file = openOutputFile(event_log.path);
    postStartup(command);
    if (!event_log.file->isFile) /* an older log lasts until there are events to replace it */
        flushEvents();
    if (event_log.failed)
        fatalError(EXIT_FAILURE, "%s", event_log.error.message);
}

int finishEventLog(int status)
{
    if (!event_log.file) {
        eventsFree(&event_log.events);
        return status;
    }
    for (uint32_t i = 0; i < n_capabilities; i++) {
        beginEvent(NO_CAPABILITY, EVENT_CAP_DELETE);
        put(i, 2);
    }
    eventsEnd(&event_log.events);
    flushEvents();
    eventsFree(&event_log.events);
    bool written = !event_log.failed && outputFinish(event_log.file, &event_log.error);
    if (!written)
        errorBelch("%s", event_log.error.message);
    outputClose(event_log.file);
    free(event_log.path);
    event_log.file = NULL;
    return status || written ? status : EXIT_FAILURE;
}

void postThreadCreated(const Capability *cap, const StgTSO *tso)
{
    beginEvent(cap->no, EVENT_CREATE_THREAD);
    put(tso->id, 4);
}

void postThreadWoken(const Capability *cap, const StgTSO *tso)
{
    if (tso->why_blocked == NotBlocked)
        return;
    beginEvent(cap->no, EVENT_THREAD_WAKEUP);
    put(tso->id, 4);
    put(cap->no, 2);
}

void postThreadRuns(const Capability *cap, const StgTSO *tso)
{
    event_log.running[cap->no] = tso->id;
    beginEvent(cap->no, EVENT_RUN_THREAD);
    put(tso->id, 4);
}

static void postStop(const Capability *cap, unsigned reason, uint64_t owner)
{
    beginEvent(cap->no, EVENT_STOP_THREAD);
    put(event_log.running[cap->no], 4);
    put(reason, 2);
    put(owner, 4);
    event_log.running[cap->no] = 0;
}

void postThreadBlocks(const Capability *cap, const StgTSO *owner)
{
    postStop(cap, STOPPED_BLOCKED + cap->current_tso->why_blocked, owner ? owner->id : 0);
}

void postThreadReturns(const Capability *cap, bool finished)
{
    if (event_log.running[cap->no])
        postStop(cap, finished ? STOPPED_FINISHED : STOPPED_YIELDING, 0);
}

/* The collector is sequential and belongs to no capability, so its events go to the first. */
void postGCStart(void)
{
    beginEvent(0, EVENT_GC_START);
}

void postGCEnd(uint32_t oldest_collected, StgWord copied_words)
{
    uint64_t copied = copied_words * sizeof(StgWord);
    beginEvent(0, EVENT_GC_GLOBAL_SYNC);
    beginEvent(0, EVENT_GC_STATS_GHC);
    put(PROCESS_CAPSET, 4);
    put(oldest_collected, 2);
    put(copied, 8);
    put(liveBlocks() * BLOCK_SIZE - liveBytes(), 8);
    put((mblocks_allocated * BLOCKS_PER_MBLOCK - n_alloc_blocks) * BLOCK_SIZE, 8);
    put(1, 4); /* threads; then the most that one copied, the total, and the balanced part */
    put(copied, 8);
    put(copied, 8);
    put(0, 8);
    beginEvent(0, EVENT_GC_END);
    if (oldest_collected == oldest_gen->no)
        eventHeapSize(&event_log.events, 0, EVENT_HEAP_LIVE, liveBytes());
    eventHeapSize(&event_log.events, 0, EVENT_HEAP_SIZE, mblocks_allocated * MBLOCK_SIZE);
    for (uint32_t i = 0; i < n_capabilities; i++)
        eventHeapSize(&event_log.events, i, EVENT_HEAP_ALLOCATED,
                      capabilities[i]->allocated_words * sizeof(StgWord));
}
