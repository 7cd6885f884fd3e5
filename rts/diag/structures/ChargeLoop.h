/* The inner loop of a Charger: it marks, counts and defers. Charger.c chooses what it meets. */
#pragma once

#include "diag/structures/Charger.h"

enum { VISITS_PER_POLL = 1 << 14 };

/* A plain info table, and its closures that are not in a tally yet. See Note [Plain closures]. */
typedef struct PlainKind {
    Addr address;
    const Info *info;
    uint64_t count;
    uint16_t words, first, pointers;
    uint8_t deferral;
    bool isSlice : 1, isListed : 1;
} PlainKind;

static inline Account *currentAccount(Charger *charger)
{
    return &charger->accounts.items[charger->account];
}

static inline bool areFarApart(Cell one, Cell other)
{
    return (one ^ other) >= CELLS_PER_MEGABLOCK;
}

static inline bool mustStop(Charger *charger)
{
    if (__builtin_expect(++charger->visits % VISITS_PER_POLL == 0, 0))
        charger->search.failed |= heapIsSpoiled(charger->graph->heap);
    return charger->search.failed;
}

/* All else comes between these two. The second brings the account up to date. */
void chargeBegin(Charger *charger, uint32_t account, unsigned deferrals);
void chargePost(Charger *charger);

/* False for what is no closure, which it counts. */
bool chargeDecode(Charger *charger, Cell cell, Closure *node);
/* For a node that the caller has just marked. */
void chargeCount(Charger *charger, Cell cell, const Closure *node);

/* Each marks and counts what is new, or defers it. Its fields wait on the work stack. */
void chargeMeet(Charger *charger, Via via, uint64_t pointer);
void chargeMeetFields(Charger *charger, Via via, const uint64_t *fields, uint64_t count);
/* Counts a cell that was marked unread, and meets its fields. True if it is a thunk. */
bool chargeVisit(Charger *charger, Cell cell);

/* Until no work is left. */
void chargeDrain(Charger *charger);
/* The same, but what has spilled or lies far away stays. */
void chargeDrainStack(Charger *charger);
