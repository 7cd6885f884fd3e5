/* The heaviest info tables of a stream, in constant space (the "space-saving" summary). Any that
 * has over an eighth of the weight is sure to be here. Zeroed, it is empty. */
#pragma once

#include "heap/Info.h"

enum { FREQUENT_SLOTS = 8 };

typedef struct Frequent {
    const Info *infos[FREQUENT_SLOTS];
    uint64_t weights[FREQUENT_SLOTS];
} Frequent;

static inline void frequentAdd(Frequent *frequent, const Info *info, uint64_t weight)
{
    for (int i = 0; i < FREQUENT_SLOTS; i++) {
        if (frequent->infos[i] == info) {
            frequent->weights[i] += weight;
            return;
        }
    }
    int lightest = 0;
    for (int i = 1; i < FREQUENT_SLOTS; i++)
        if (frequent->weights[i] < frequent->weights[lightest])
            lightest = i;
    frequent->infos[lightest] = info;
    frequent->weights[lightest] += weight;
}

/* The heaviest with all of these traits, or NULL. */
static inline const Info *frequentBest(const Frequent *frequent, unsigned traits)
{
    int best = -1;
    for (int i = 0; i < FREQUENT_SLOTS; i++)
        if (frequent->infos[i] && (frequent->infos[i]->traits & traits) == traits &&
            (best < 0 || frequent->weights[i] > frequent->weights[best]))
            best = i;
    return best < 0 ? NULL : frequent->infos[best];
}
