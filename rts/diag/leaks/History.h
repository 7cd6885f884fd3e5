/* All that a verdict is drawn from: a table for each of at most MAX_TABLES samples. It refers to no
 * heap and no clock, so it can be saved and judged again. */
#pragma once

#include "diag/leaks/Unit.h"
#include "diag/leaks/WriteSite.h"
#include "diag/structures/Describe.h"

enum { MAX_TABLES = 128, MAX_ROWS = 4096 };

/* One structure in one sample. */
typedef struct Row {
    StructureKind kind;
    Lifetime lifetime;
    uint64_t keys[KEY_LEVELS];
    Measures measures;
    Variables variables; /* not recorded */
    uint64_t threadsHeldKey;
    Addr head; /* or 0; it is not saved, and no verdict depends on it */
    Path path;
    Place place;
    const Place *makers;
    size_t makerCount;
    const CensusRow *madeOf; /* only of a large one */
    size_t madeOfCount;
    CostCentres costCentres;
    Contents contents;
    Unit unit;
    Place likelyWriter; /* see LikelyWriters.h */
    const char *subject;
    const char *examples; /* the program's own data: only if the user asked for that */
    Container dataKeeper;
    double sharedFraction; /* see Finding; negative if it was not measured */
    bool placeHolds;
} Row;

static inline bool wrapsFunctions(const Row *row)
{
    return (row->unit.shape == SHAPE_FUNCTIONS || row->unit.shape == SHAPE_METHOD) &&
           row->kind == STRUCTURE_DATA && row->unit.repeats >= LONG_RUN_OF_FUNCTIONS;
}

typedef struct SampleTable {
    double seconds;
    /* The time that the program has had for its own work, or for waiting. It stands still during
     * major GCs and waits for a processor, so that a leak does not level off when those get long.
     */
    double clock;
    double idle; /* the part of `clock` in which it was waiting */
    bool isExit; /* taken as the program began to exit */
    bool isLate; /* or even after the runtime had ended all its threads */
    Row *rows;
    size_t rowCount;
    Pool pool; /* has the rows and their paths */
} SampleTable;

/* Zeroed, it is empty. */
typedef struct History {
    SampleTable tables[MAX_TABLES];
    size_t count;
    WriteSites writeSites;
    double endClock; /* the last moment that is known of, with or without a table */
    bool deliberate; /* the user chose each sample, as with core files */
    bool finished;   /* the program came to its end by itself */
} History;

/* Takes over a table, which must be later than the others. When the history is full, an older table
 * gives way, so that recent times stay in the finest detail. */
void historyAdd(History *history, const SampleTable *table);
/* Whether a structure of a new table is well above the most that its key has had so far. */
bool historyIsExceeded(const History *history, const SampleTable *table);
void historyFree(History *history);

/* The number of tables from before the exit. */
static inline size_t historyRunning(const History *history)
{
    return history->count - (history->count > 0 && history->tables[history->count - 1].isExit);
}
