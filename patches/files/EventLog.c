/* The file is a header that gives the size of each type of event, and then the events. All numbers
 * are big-endian. A block marker says which capability the events after it belong to. Every event
 * is posted under sched_mutex, so one buffer does, and the file is in the order of time. */
#include "EventLog.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "HeapDescriptor.h"
#include "OutputFiles.h"
#include "Stats.h"
#include "Timer.h"

enum { VARIABLE = 0xffff, NO_CAPABILITY = 0xffff, END_OF_EVENTS = 0xffff };

/* X(name, GHC's number, bytes of payload, description) */
#define FOR_EACH_EVENT(X)                                                                          \
    X(CREATE_THREAD, 0, 4, "Create thread")                                                        \
    X(RUN_THREAD, 1, 4, "Run thread")                                                              \
    X(STOP_THREAD, 2, 10, "Stop thread")                                                           \
    X(THREAD_WAKEUP, 8, 6, "Wakeup thread")                                                        \
    X(GC_START, 9, 0, "Starting GC")                                                               \
    X(GC_END, 10, 0, "Finished GC")                                                                \
    X(BLOCK_MARKER, 18, 14, "Block marker")                                                        \
    X(CAPSET_CREATE, 25, 6, "Create capability set")                                               \
    X(CAPSET_ASSIGN_CAP, 27, 6, "Add capability to set")                                           \
    X(RTS_IDENTIFIER, 29, VARIABLE, "RTS name and version")                                        \
    X(PROGRAM_ARGS, 30, VARIABLE, "Program arguments")                                             \
    X(CAP_CREATE, 45, 2, "Create capability")                                                      \
    X(CAP_DELETE, 46, 2, "Delete capability")                                                      \
    X(HEAP_ALLOCATED, 49, 12, "Total bytes allocated")                                             \
    X(HEAP_SIZE, 50, 12, "Heap size")                                                              \
    X(HEAP_LIVE, 51, 12, "Live data")                                                              \
    X(HEAP_INFO_GHC, 52, 38, "Heap parameters")                                                    \
    X(GC_STATS_GHC, 53, 58, "GC statistics")                                                       \
    X(GC_GLOBAL_SYNC, 54, 0, "World stopped")                                                      \
    X(HACK_BUG_T9003, 59, 0, "Never posted: says how stop reasons are numbered")

#define EVENT_NUMBER(name, number, bytes, description) EVENT_##name = (number),
typedef enum { FOR_EACH_EVENT(EVENT_NUMBER) } EventType;

/* A stop's reason; a blocked thread's is STOPPED_BLOCKED + why_blocked. */
enum { STOPPED_YIELDING = 3, STOPPED_FINISHED = 5, STOPPED_BLOCKED = 6 };
enum { PROCESS_CAPSET = 0, CAPSET_OF_PROCESS = 2 };
enum { MAX_TEXT = 4096, FLUSH_AT = 1 << 16, EVENT_HEAD_BYTES = 10 };

static struct {
    Output *file; /* NULL if there is no log */
    char *path;
    bool failed; /* a write has failed, and `error` says why */
    Error error;
    uint64_t start_ns, latest_ns;
    bool in_block;
    size_t block_start;
    uint32_t block_capability;
    uint64_t running[MAX_CAPABILITIES]; /* the thread whose stop is yet to be posted, or 0 */
    size_t used;
    uint8_t bytes[FLUSH_AT + 2 * MAX_TEXT];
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

static void putAt(size_t at, uint64_t value, int width)
{
    for (int i = width; i-- > 0; value >>= 8)
        event_log.bytes[at + i] = value;
}

static void put(uint64_t value, int width)
{
    putAt(event_log.used, value, width);
    event_log.used += width;
}

static void putBytes(const void *bytes, size_t count)
{
    memcpy(event_log.bytes + event_log.used, bytes, count);
    event_log.used += count;
}

static void endBlock(void)
{
    if (!event_log.in_block)
        return;
    size_t payload = event_log.block_start + EVENT_HEAD_BYTES;
    putAt(payload, event_log.used - event_log.block_start, 4);
    putAt(payload + 4, event_log.latest_ns, 8);
    event_log.in_block = false;
}

/* Without a file, as before the program is known, events are dropped. */
static void flushEvents(void)
{
    endBlock();
    Text events = {.bytes = (char *)event_log.bytes, .length = event_log.used};
    if (event_log.file && !event_log.failed)
        event_log.failed = !outputAppend(event_log.file, &events, &event_log.error);
    event_log.used = 0;
}

static void beginEvent(uint32_t capability, EventType type)
{
    if (event_log.used >= FLUSH_AT)
        flushEvents();
    if (capability != event_log.block_capability)
        endBlock();
    event_log.latest_ns = monotonicNanoseconds() - event_log.start_ns;
    if (!event_log.in_block) {
        event_log.in_block = true;
        event_log.block_start = event_log.used;
        event_log.block_capability = capability;
        put(EVENT_BLOCK_MARKER, 2);
        put(event_log.latest_ns, 8);
        put(0, 4); /* endBlock fills in the size and the last time */
        put(0, 8);
        put(capability, 2);
    }
    put(type, 2);
    put(event_log.latest_ns, 8);
}

static void putEventType(EventType type, unsigned bytes, const char *description)
{
    putBytes("etb", 4);
    put(type, 2);
    put(bytes, 2);
    put(strlen(description), 4);
    putBytes(description, strlen(description));
    put(0, 4);
    putBytes("ete", 4);
}

static void putHeader(void)
{
    putBytes("hdrbhetb", 8);
#define PUT_TYPE(name, number, bytes, description) putEventType(number, bytes, description);
    FOR_EACH_EVENT(PUT_TYPE)
    putBytes("hetehdredatb", 12);
}

/* The words that fit, each with its terminator if `terminated`. ghc-events stops reading at a byte
 * that is not UTF-8, so those are escaped. */
static void postWords(EventType type, char *const words[], bool terminated)
{
    beginEvent(NO_CAPABILITY, type);
    size_t size_at = event_log.used;
    put(0, 2);
    put(PROCESS_CAPSET, 4);
    for (bool fits = true; fits && *words; words++) {
        Text escaped = {0};
        textName(&escaped, *words, MAX_TEXT);
        const char *word = textString(&escaped);
        fits = event_log.used - size_at + strlen(word) < MAX_TEXT;
        if (fits)
            putBytes(word, strlen(word) + terminated);
        textFree(&escaped);
    }
    putAt(size_at, event_log.used - size_at - 2, 2);
}

static void postStartup(char *const command[])
{
    beginEvent(NO_CAPABILITY, EVENT_CAPSET_CREATE);
    put(PROCESS_CAPSET, 4);
    put(CAPSET_OF_PROCESS, 2);
    for (uint32_t i = 0; i < n_capabilities; i++) {
        beginEvent(NO_CAPABILITY, EVENT_CAP_CREATE);
        put(i, 2);
        beginEvent(NO_CAPABILITY, EVENT_CAPSET_ASSIGN_CAP);
        put(PROCESS_CAPSET, 4);
        put(i, 2);
    }
    postWords(EVENT_RTS_IDENTIFIER, (char *[]){"stgrun-", stgrun_descriptor.version, NULL}, false);
    postWords(EVENT_PROGRAM_ARGS, command, true);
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
    memset(&event_log, 0, sizeof event_log);
    const char *name = basename(command[0]);
    int length = strlen(name);
    if (length > 4 && strcmp(name + length - 4, ".stg") == 0)
        length -= 4;
    if (asprintf(&event_log.path, "%.*s.eventlog", length, name) < 0)
        outOfMemory();
    event_log.start_ns = monotonicNanoseconds();
    event_log.file = openOutputFile(event_log.path);
    putHeader();
    postStartup(command);
    if (!event_log.file->isFile) /* an older log lasts until there are events to replace it */
        flushEvents();
    if (event_log.failed)
        fatalError(EXIT_FAILURE, "%s", event_log.error.message);
}

int finishEventLog(int status)
{
    if (!event_log.file)
        return status;
    for (uint32_t i = 0; i < n_capabilities; i++) {
        beginEvent(NO_CAPABILITY, EVENT_CAP_DELETE);
        put(i, 2);
    }
    endBlock();
    put(END_OF_EVENTS, 2);
    flushEvents();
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

static void postHeapFigure(uint32_t capability, EventType type, uint64_t bytes)
{
    beginEvent(capability, type);
    put(PROCESS_CAPSET, 4);
    put(bytes, 8);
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
        postHeapFigure(0, EVENT_HEAP_LIVE, liveBytes());
    postHeapFigure(0, EVENT_HEAP_SIZE, mblocks_allocated * MBLOCK_SIZE);
    for (uint32_t i = 0; i < n_capabilities; i++)
        postHeapFigure(i, EVENT_HEAP_ALLOCATED, capabilities[i]->allocated_words * sizeof(StgWord));
}
