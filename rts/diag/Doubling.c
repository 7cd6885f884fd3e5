#include "diag/Doubling.h"

#include "heap/Table.h"

enum { STEPS = 3, PROBES = 256 };

#define LEAST_FACTOR 1.4 /* some buffers grow by half */
#define PACE_SPREAD 1.6
#define OVERDUE 1.1
#define LEAST_SHARE 0.25 /* of the run, for the steps: a quick load at its end has them too */

uint64_t probeBuffer(const Forest *forest, uint32_t node)
{
    for (int hops = 0; hops < BUFFER_OBJECTS && forest->heavy[node] != 0; hops++)
        node = forest->heavy[node];
    Closure buffer = forestNode(forest, node);
    if (buffer.info->type != CT_ARR_WORDS || buffer.size * WORD_BYTES < MIN_BUFFER_BYTES)
        return 0;
    uint64_t hash = 0, word;
    for (uint64_t i = 1; i < PROBES; i++)
        if (memoryWord(forest->graph->heap->memory,
                       buffer.address + buffer.size * i / PROBES * WORD_BYTES, &word))
            hash = hashMix(hash, word);
    return hash;
}

typedef struct Step {
    double seconds, room; /* when it was seen, and what it added */
} Step;

/* Newest first. A sample may see the old buffer beside the new, so a value counts for no more than
 * any later one. */
static size_t lastSteps(const double *seconds, const uint64_t *values, size_t count, Step *steps)
{
    size_t found = 0;
    double after = (double)values[count - 1];
    for (size_t i = count - 1; i > 0 && values[i - 1] > 0 && found < STEPS; i--) {
        double before = (double)values[i - 1] < after ? (double)values[i - 1] : after;
        if (after >= LEAST_FACTOR * before)
            steps[found++] = (Step){seconds[i], after - before};
        after = before;
    }
    return found;
}

Verdict judgeDoubling(const double *seconds, const uint64_t *values, size_t count, double end)
{
    Step steps[STEPS];
    Verdict unknown = {TREND_UNKNOWN, 0, 0};
    if (count == 0 || lastSteps(seconds, values, count, steps) < STEPS ||
        steps[0].seconds - steps[2].seconds < LEAST_SHARE * (end - seconds[0]))
        return unknown;
    double pace = steps[1].room / (steps[0].seconds - steps[1].seconds);
    double earlier = steps[2].room / (steps[1].seconds - steps[2].seconds);
    bool onePace = pace <= PACE_SPREAD * earlier && earlier <= PACE_SPREAD * pace;
    if (!onePace || (end - steps[0].seconds) * pace > OVERDUE * steps[0].room)
        return unknown;
    return (Verdict){TREND_GROWING, steps[0].room + steps[1].room + steps[2].room, pace};
}
