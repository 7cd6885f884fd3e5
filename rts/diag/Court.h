/* Decides which of the tracked structures are faults, of which kind, and which share one cause. */
#pragma once

#include "diag/Tracker.h"

#define NO_FINDING FINDING_KINDS

typedef struct Case {
    const Series *series;
    Verdict bytes;
    FindingKind kind;
    uint64_t weight; /* for ranking: what it gained, or else its size */
    const char *doubt;
    struct Case *leader; /* the case whose finding covers this one; itself, if it leads */
} Case;

typedef struct Court {
    const Tracker *tracker;
    size_t fewest;
    bool judged;
    Case *cases;
    size_t count;
    Pool *pool;
    bool awaitsSweep; /* see Report */
} Court;

/* `deliberate`: the user chose each sample. The cases are in `pool`; none if that has failed. */
Court holdCourt(const Tracker *tracker, bool deliberate, Pool *pool);
/* True if growth was judged, but for much of the run after that only the blocks could be read. */
bool courtWentBlind(const Court *court);
/* Why every verdict on growth is uncertain, or NULL. */
const char *courtDoubt(const Court *court);

Verdict trendOf(const Court *court, const Series *series, Measure measure);
/* True if `other` is one more side of the leader's cause, and its bytes add to the finding. */
bool isSameCause(const Case *leader, const Case *other);
