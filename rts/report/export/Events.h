/* GHC's binary eventlog, for stgrun's -l and for --eventlog.
 *
 * The file is a header that gives the size of each type of event, and then the events. All numbers
 * are big-endian. A block marker says which capability the events after it belong to. */
#pragma once

#include "report/Output.h"

enum { VARIABLE_EVENT = 0xffff, NO_CAPABILITY = 0xffff, PROCESS_CAPSET = 0 };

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
    X(RTS_IDENTIFIER, 29, VARIABLE_EVENT, "RTS name and version")                                  \
    X(PROGRAM_ARGS, 30, VARIABLE_EVENT, "Program arguments")                                       \
    X(WALL_CLOCK_TIME, 43, 16, "Wall clock time")                                                  \
    X(CAP_CREATE, 45, 2, "Create capability")                                                      \
    X(CAP_DELETE, 46, 2, "Delete capability")                                                      \
    X(HEAP_ALLOCATED, 49, 12, "Total bytes allocated")                                             \
    X(HEAP_SIZE, 50, 12, "Heap size")                                                              \
    X(HEAP_LIVE, 51, 12, "Live data")                                                              \
    X(HEAP_INFO_GHC, 52, 38, "Heap parameters")                                                    \
    X(GC_STATS_GHC, 53, 58, "GC statistics")                                                       \
    X(GC_GLOBAL_SYNC, 54, 0, "World stopped")                                                      \
    X(HACK_BUG_T9003, 59, 0, "Never posted: says how stop reasons are numbered")                   \
    X(BLOCKS_SIZE, 91, 12, "Bytes of blocks in use")                                               \
    X(HEAP_PROF_BEGIN, 160, VARIABLE_EVENT, "Start of a heap profile")                             \
    X(HEAP_PROF_SAMPLE_BEGIN, 162, 8, "Start of a heap profile's sample")                          \
    X(HEAP_PROF_SAMPLE_STRING, 164, VARIABLE_EVENT, "One band of a heap profile's sample")         \
    X(HEAP_PROF_SAMPLE_END, 165, 8, "End of a heap profile's sample")                              \
    X(IPE, 169, VARIABLE_EVENT, "Source of an info table")

#define EVENT_NUMBER(name, number, bytes, description) EVENT_##name = (number),
typedef enum EventType { FOR_EACH_EVENT(EVENT_NUMBER) } EventType;

/* Events that are yet to be written. Zeroed, it is empty. */
typedef struct Events {
    Text text;
    uint64_t nanoseconds; /* the caller sets the time of the next event, and never sets it back */
    /* The rest is private. */
    size_t blockAt, sizeAt; /* where a block's and a variable event's size go; 0 outside one */
    uint32_t blockCapability;
    uint64_t blockEnd;
} Events;

/* The header, and the events that name the process. `command` is NULL-terminated. */
void eventsStart(Events *events, const char *runtime, const char *version, char *const command[]);
/* No event may follow. */
void eventsEnd(Events *events);
/* Appends them to the output, if there is one, and forgets them even if that fails. */
bool eventsWrite(Events *events, Output *output, Error *error);
void eventsFree(Events *events);

/* An event is one of these, and then its fields. */
void eventBegin(Events *events, uint32_t capability, EventType type);
void eventNumber(Events *events, uint64_t value, unsigned bytes);
/* With its terminator. NULL is the empty string, and a very long one is cut. */
void eventString(Events *events, const char *text);

/* A whole event that gives one size of the process's heap. */
void eventHeapSize(Events *events, uint32_t capability, EventType type, uint64_t bytes);
