#include "diag/leaks/Leak.h"

/* Figures and path come from one table. One in which a variable holds the data says more than a
 * slightly larger one in which a thread has taken it out. But an MVar that was never seen to hold
 * it may have nothing to do with it. */
static const double PASSING_WEIGHT = 0.75;
static const double FORCING_WEIGHT = 0.125; /* of one in which a stack is forcing a chain */

static void sumRowsOf(const Leaks *leaks, const Leak *leak, KeyLevel level, uint64_t key,
                      Sums *sums)
{
    for (size_t t = 0; t < leaks->history->count; t++) {
        const SampleTable *table = &leaks->history->tables[t];
        sums->at[t] = (Measures){0};
        for (size_t i = 0; i < table->rowCount; i++)
            if (leaks->ofRow[t][i] == leak && (leak || table->rows[i].keys[level] == key))
                addMeasures(&sums->at[t], &table->rows[i].measures);
    }
}

void sumRows(const Leaks *leaks, KeyLevel level, uint64_t key, Sums *sums)
{
    sumRowsOf(leaks, NULL, level, key, sums);
}

void moveRows(Leaks *leaks, KeyLevel level, uint64_t key, const Leak *from, Leak *to)
{
    for (size_t t = 0; t < leaks->history->count; t++) {
        const SampleTable *table = &leaks->history->tables[t];
        for (size_t i = 0; i < table->rowCount; i++)
            if (leaks->ofRow[t][i] == from && table->rows[i].keys[level] == key)
                leaks->ofRow[t][i] = to;
    }
}

const Row *largestRow(const Leaks *leaks, const Leak *leak, size_t table)
{
    const Row *rows = leaks->history->tables[table].rows, *largest = NULL;
    for (size_t i = 0; i < leaks->history->tables[table].rowCount; i++)
        if (leaks->ofRow[table][i] == leak &&
            (!largest || rows[i].measures.of[leak->size] > largest->measures.of[leak->size]))
            largest = &rows[i];
    return largest;
}

static bool wasEverLasting(const Leaks *leaks, const Leak *leak)
{
    for (size_t t = 0; t < leaks->history->count; t++) {
        const Row *row = largestRow(leaks, leak, t);
        if (row && row->lifetime == LIFETIME_LASTING)
            return true;
    }
    return false;
}

void measureLeak(const Leaks *leaks, Leak *leak)
{
    double best = -1;
    bool trustsTaken = wasEverLasting(leaks, leak);
    sumRowsOf(leaks, leak, KEY_HEAP, 0, &leak->sums);
    for (size_t t = 0; t < leaks->history->count; t++) {
        const Row *row = largestRow(leaks, leak, t);
        double weight = (double)sizeAt(leak, t);
        if (row && row->lifetime != LIFETIME_LASTING)
            weight *= (row->lifetime == LIFETIME_TAKEN) == trustsTaken
                          ? PASSING_WEIGHT
                          : PASSING_WEIGHT * PASSING_WEIGHT;
        if (row && row->kind == STRUCTURE_STACK && leak->kind == FINDING_THUNK_CHAIN)
            weight *= FORCING_WEIGHT;
        if (row && weight >= best) {
            best = weight;
            leak->peak = t;
            leak->row = row;
        }
    }
}

Series seriesOf(const History *history, const Sums *sums, Measure measure)
{
    Series series = {.count = history->count};
    for (size_t t = 0; t < history->count; t++) {
        series.times[t] = history->tables[t].clock;
        series.values[t] = (double)sums->at[t].of[measure];
    }

    return series;
}
