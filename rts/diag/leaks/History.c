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
    history->tables[history->count++] = *table;
    history->endClock = table->clock;
}

void historyFree(History *history)
{
    while (history->count > 0)
        poolFree(&history->tables[--history->count].pool);
}
