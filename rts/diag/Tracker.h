/* Follows structures from sample to sample, in bounded memory.
 *
 * Note [Identity across samples]
 * The collector moves objects, and the frames between a thread and its data change all the time.
 * What lasts is what a structure is made of (its family) and what holds it (its anchor). So each
 * structure continues a series, as a rule of its own family: by preference one that was seen last
 * time, then one with its anchor, then the one nearest in size. Where the sizes of two like
 * structures cross, the fields that lead to them decide.
 */
#pragma once

#include "diag/Structures.h"
#include "diag/Trend.h"

typedef struct Series {
    Structure largest; /* its identity, and its measures and description when largest */
    Measures most;     /* each measure's own greatest value */
    Measures latest;   /* when last seen */
    Measures atExit;
    uint64_t heldBytes; /* when last seen under a lasting holder, past its peak; or 0 */
    uint64_t describedBytes, lastSeen;
    Measures points[MAX_POINTS]; /* at Tracker.seconds; zero where it was not seen */
    uint64_t passingAnchor;      /* when last seen under no lasting holder; or 0 */
    bool wasStored;              /* it has been seen under a holder other than a stack */
    uint64_t route, contents;    /* when last seen */
    double seenAt, writtenAfter; /* on Tracker.clock; the second is for a change of `contents` */
} Series;

/* What a sample that is no point tells of the time since the last one: by then, on Tracker.clock,
 * no structure had gained more than this. Zeroed, it tells nothing. */
typedef struct Ceiling {
    double clock;
    uint64_t gain;
} Ceiling;

/* Between two times on Tracker.clock, no structure gained more than this. Zeroed, it tells nothing.
 */
typedef struct Lull {
    double from, until;
    uint64_t gain;
} Lull;

/* Zeroed, it is empty. */
typedef struct Tracker {
    VECTOR(Series *) series;
    double seconds[MAX_POINTS]; /* of the samples kept, all taken while the program ran */
    uint64_t liveBytes[MAX_POINTS];
    size_t pointCount;
    /* Trends go by the program's own clock, which stands still while it is stalled: a leak does not
     * level off because the machine or the collector gets busy. */
    double clock[MAX_POINTS];
    double endClock; /* of the last sample, which may be of the exit */
    uint64_t samples;
    Ceiling ceilings[MOMENT_FINISHED];   /* by the Moment of that sample */
    uint64_t oldBytes, majorCollections; /* at the last point; see trackerNewBytes */
    double blindClock; /* of the last moment at which only the blocks could be read */
    Lull lull;         /* from SampleFacts.earlier of the last sample before the final GC */
} Tracker;

/* False if memory ran out. */
bool trackerAdd(Tracker *tracker, const Structures *structures, const Sample *sample);
/* Call it for every sample, after trackerAdd if that is called. Sets the ceilings and lull. */
void trackerBound(Tracker *tracker, const Heap *heap, const Sample *sample);
/* The most that can have been added to the heap since the last point; UINT64_MAX if unknown. */
uint64_t trackerNewBytes(const Tracker *tracker, const Heap *heap);
void trackerFree(Tracker *tracker);
