/* A leak is a set of rows of a History. Each row belongs to at most one. */
#pragma once

#include "diag/leaks/History.h"
#include "diag/leaks/Trend.h"

/* Some rows, summed in each table. */
typedef struct Sums {
    Measures at[MAX_TABLES];
} Sums;

#define NO_FINDING FINDING_KINDS

typedef struct Leak {
    FindingKind kind;
    KeyLevel level; /* of the key that it was found by */
    Sums sums;
    Rise rise;           /* no gain if it was not seen growing */
    Measure size, count; /* what it is charged with */
    size_t peak;         /* the one table that its figures come from */
    const Row *row;      /* its largest there, which describes it */
    const char *doubt;
    struct Leak *cause; /* the leak whose finding covers this one; itself, if it has its own */
} Leak;

typedef struct Leaks {
    const History *history;
    Leak **ofRow[MAX_TABLES]; /* for each row of each table; NULL if it is in none */
    VECTOR(Leak *) all;
} Leaks;

/* The rows with a key, but for those that are in a leak. */
void sumRows(const Leaks *leaks, KeyLevel level, uint64_t key, Sums *sums);
/* Gives the rows that have a key from one leak to another. Either may be NULL. */
void moveRows(Leaks *leaks, KeyLevel level, uint64_t key, const Leak *from, Leak *to);
/* By its `size`. NULL if it has none in that table. */
const Row *largestRow(const Leaks *leaks, const Leak *leak, size_t table);
/* Sets `sums`, `peak` and `row` from its rows. */
void measureLeak(const Leaks *leaks, Leak *leak);

static inline uint64_t sizeAt(const Leak *leak, size_t table)
{
    return leak->sums.at[table].of[leak->size];
}

/* One measure in every table, by the program's own clock. */
Series seriesOf(const History *history, const Sums *sums, Measure measure);
