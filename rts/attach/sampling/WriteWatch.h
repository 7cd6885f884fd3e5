/* Watches the study's suspects with hardware breakpoints, each for a few writes at a time, and
 * notes the code that makes them. The tracer's thread makes every call. */
#pragma once

#include "attach/process/Breakpoint.h"
#include "base/Table.h"
#include "diag/leaks/Writes.h"
#include "heap/Target.h"

/* A processor has four breakpoints. The last follows one thread for a moment. */
enum { WATCHES = 3, UPDATES = 4 };

/* A TVar that a transaction has read, or an MVar that has been taken. */
typedef struct Update {
    pid_t tid; /* 0: there is none */
    CallStack stack;
    bool isFollowed;  /* the later accesses of the transaction are seen too */
    bool wasLastLink; /* it pointed at the end of its channel */
} Update;

/* One round of watching one address. */
typedef struct Watch {
    Breakpoint breakpoint; /* not set if the Watch is free */
    Suspect suspect;
    Addr address;
    Access access;
    unsigned stops, writes, stopsSinceWrite;
    unsigned sizeArguments; /* of a call */
    /* For a variable. */
    Container container;
    Addr variable, value;
    uint64_t takenAt; /* the count of collections when an MVar's `value` was taken out */
    bool isTaken, isYoung;
    Update updates[UPDATES];
} Watch;

/* A write of a thunk, which the writer may be about to force. */
typedef struct LazyWrite {
    size_t sighting;
    Addr before, after;
    uint64_t collections;
    double time;
} LazyWrite;

/* Zeroed, it watches nothing. */
typedef struct WriteWatch {
    Tracer *tracer;
    CodeFiles *files;
    RtsProbe probe;
    Target *target; /* of the tracer's thread */
    Suspects waiting;
    Watch watches[WATCHES];
    struct {
        Breakpoint breakpoint;
        Watch *watch;
        pid_t tid;
        Addr address;
        unsigned stops;
        Sighting call; /* that the thread has yet to return from */
    } follower;
    Sightings sightings; /* not yet handed to a job */
    VECTOR(LazyWrite) lazyWrites;
    Table stopsOf, roundsOf; /* by suspect */
    uint64_t stops;
    double began;
    unsigned staleLists;  /* in a row, whose variables had moved before they could be watched */
    const char *obstacle; /* why something could not be watched, as a note; or NULL */
    bool refused;
} WriteWatch;

/* Ends the rounds in hand, and takes these suspects instead. */
void writeWatchBegin(WriteWatch *watch, Tracer *tracer, CodeFiles *files, Target *target,
                     const RtsProbe *probe, const Suspects *suspects);
/* Gives free breakpoints to the suspects that wait. */
void writeWatchAdvance(WriteWatch *watch);
/* When writeWatchAdvance next has work, on clockNow's clock. */
double writeWatchDue(const WriteWatch *watch);
/* Hands over what has been seen; the caller frees the items. */
Sightings writeWatchTake(WriteWatch *watch);
/* Clears every breakpoint. */
void writeWatchStop(WriteWatch *watch);
void writeWatchFree(WriteWatch *watch);

bool writeWatchCounters(const WriteWatch *watch, GcCounters *counters);
