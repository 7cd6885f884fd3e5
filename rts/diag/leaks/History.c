#include "diag/leaks/History.h"

#include <string.h>

/* Gaps grow in proportion to their age, plus this part of the run. A month then keeps about twenty
 * tables of its last day, and ten of its second week. */
static const double EVEN_PART = 1.0 / 32;

static size_t leastMissed(const History *history, double now)
{
    const SampleTable *tables = history->tables;
    double least = 0, even = EVEN_PART * (now - tables[0].clock);
    size_t at = 1;
    for (size_t i = 1; i + 1 < history->count; i++) {
        double gap = (tables[i + 1].clock - tables[i - 1].clock) / (now - tables[i].clock + even);
        if (i == 1 || gap < least) {
            least = gap;
            at = i;
        }
    }
    return at;
}

void historyAdd(History *history, const SampleTable *table)
{
    if (history->count == MAX_TABLES) {
        size_t at = leastMissed(history, table->clock);
        poolFree(&history->tables[at].pool);
        memmove(&history->tables[at], &history->tables[at + 1],
                (--history->count - at) * sizeof *table);
    }
    /* A clock is worked out from several of the kernel's counters, and may seem to step back. */
    double before = history->count > 0 ? history->tables[history->count - 1].clock : table->clock;
    SampleTable *added = &history->tables[history->count++];
    *added = *table;
    history->endClock = added->clock = table->clock > before ? table->clock : before;
}

static uint64_t mostOfKey(const History *history, uint64_t key)
{
    uint64_t most = 0;
    for (const SampleTable *table = history->tables; table < history->tables + history->count;
         table++)
        for (const Row *row = table->rows; row < table->rows + table->rowCount; row++)
            if (row->keys[KEY_PATH] == key && row->measures.of[MEASURE_BYTES] > most)
                most = row->measures.of[MEASURE_BYTES];
    return most;
}

bool historyIsExceeded(const History *history, const SampleTable *table)
{
    enum { MARGIN = 8 << 10 };
    for (const Row *row = table->rows; history->count > 0 && row < table->rows + table->rowCount;
         row++) {
        uint64_t bytes = row->measures.of[MEASURE_BYTES], margin = MARGIN + bytes / 4096;
        /* What is resident outside the heap creeps by pages. */
        margin = row->kind == STRUCTURE_FOREIGN ? bytes / 16 : margin;
        if (bytes > 8 * (uint64_t)MARGIN &&
            bytes > mostOfKey(history, row->keys[KEY_PATH]) + margin)
            return true;
    }
    return false;
}

void historyFree(History *history)
{
    while (history->count > 0)
        poolFree(&history->tables[--history->count].pool);
    free(history->writeSites.items);
    history->writeSites = (WriteSites){0};
}
