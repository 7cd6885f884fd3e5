/* Brent's test for a list that runs in a circle. */
#pragma once

#include "base/Memory.h"

/* Zeroed, it is at the start of a list. */
typedef struct CycleCheck {
    Addr mark;
    uint64_t steps;
} CycleCheck;

/* Takes one step. On a circular list it gives true within three times the list's length. */
static inline bool hasCycled(CycleCheck *lap, Addr address)
{
    if (address == lap->mark)
        return true;
    lap->steps++;
    if ((lap->steps & (lap->steps - 1)) == 0)
        lap->mark = address;
    return false;
}
