/* Marks objects, and charges each to an account as it does. Structures.c says where to begin.
 *
 * Note [Deferring]
 * A small cache may have thunks that mention a large table, which the program uses anyway. If the
 * walk went through them, the cache would be charged with the table. So it goes through data only.
 * A thunk, a function or a variable that it meets is put on a list, one for each account and for
 * each field that holds such things, and the caller comes back to that list later.
 *
 * Each call marks all that it can reach under its own rule, and charges one account. So the order
 * within a call, which depends on the size of the work stack, changes nothing.
 *
 * Note [Levels of thunks]
 * A list of thunks is followed level by level: the next level has the thunks that this one reaches
 * with no other thunk between. The number of levels is the depth. A thunk is a link if a chain of
 * LINK_DEPTH leads to it, and no level has more links than there were thunks where such a chain
 * began. So a lazy table is no chain, even below a few thunks or beside one long chain.
 */
#pragma once

#include "base/Table.h"
#include "diag/graph/CellList.h"
#include "diag/graph/RootSearch.h"
#include "diag/structures/Measures.h"
#include "heap/Thread.h"

#define NO_ACCOUNT UINT32_MAX

typedef enum Deferral { DEFER_VARIABLES = 1, DEFER_FUNCTIONS = 2, DEFER_THUNKS = 4 } Deferral;

/* The closure and the pointer field, from 0, through which something was met. */
typedef struct Via {
    Cell cell;
    const Info *info; /* NULL for a root */
    uint32_t field;
} Via;

/* The thunks that one field holds, with all that only they lead to. */
typedef struct ThunkChain {
    Cell holder, top; /* one of those thunks, and what holds it */
    Cell middle;      /* a thunk that is between a quarter and a half of the way down */
    uint64_t words, linkWords, depth;
} ThunkChain;

typedef struct Deferred {
    uint64_t key; /* of the field and the deferral, and the same in every sample */
    uint32_t account;
    Deferral deferral;
    CellList cells; /* not marked yet; some may be there twice */
    Via via;
    ThunkChain chain; /* its `holder` and `top` are set for any deferral */
    Cell fullest;     /* of a few variables, the one with the most data; else NO_CELL */
} Deferred;

typedef struct Account {
    Measures measures;
    uint32_t threadsHeld[THREAD_STATE_UNKNOWN + 1]; /* pointers to threads that were set apart */
    uint32_t container;   /* for variables, the account of what they are in; or NO_ACCOUNT */
    bool defersVariables; /* otherwise they are data like any other */
    bool isLazy;          /* a thunk is on the way to it */
    bool isStream;        /* a long list, whose last tail is still to be evaluated */
    Cell lastItem;        /* of a list or a channel; or NO_CELL */
} Account;

/* What one account has of one info table. */
typedef struct TypeTally {
    const Info *info;
    uint32_t account;
    uint64_t objects, words;
} TypeTally;

/* What one field of one type has held in an account. See Note [Reading by sweeps]. */
typedef struct FieldRecord {
    uint32_t account;
    uint8_t values;
    bool hasDeferred;
} FieldRecord;

enum { FIELD_RECORDS = 512 };

/* Hears of each object as it is charged, which makes the walk several times slower. */
typedef void Observer(void *context, uint32_t account, bool isLazy, Cell cell, const Closure *node);

typedef struct Charger {
    Graph *graph;
    RootSearch search; /* its `failed` ends the walk, also when the heap is spoiled */
    VECTOR(Account) accounts;
    VECTOR(Deferred) deferred;
    VECTOR(TypeTally) tallies;
    /* For the caller to empty. Neither is in a fixed order. */
    VECTOR(uint32_t) filled;     /* the Deferred that have got their first cell */
    VECTOR(uint32_t) threadsMet; /* the numbers of threads set apart that were met at last */
    Observer *observer;
    void *observerContext;

    /* The rest is private. */
    uint32_t account;
    unsigned deferrals;
    bool isLazy, followsThunks, readsBySweeps;
    FieldRecord fieldRecords[FIELD_RECORDS];
    WorkStack bones; /* far nodes of a skeleton; open only if it `readsBySweeps` */
    uint64_t words, wordsPosted, visits;
    struct PlainKind *kinds; /* by plainSlot */
    VECTOR(uint32_t) kindsCounted;
    VECTOR(uint32_t) lastTally; /* by Info.id: an index into `tallies`, plus one */
    Table tallyAt, deferredAt, threadsApart;
    uint32_t recentDeferred[64];
    Addr recentStatics[256];
    uint32_t *pinnedBy; /* by block: the first account with a pinned object there, plus one */
    CellList level, nextLevel;
} Charger;

/* Opens the Graph too, with nothing marked. After a failure too, chargerFinish must follow. */
bool chargerOpen(Charger *charger, Graph *graph, Heap *heap, bool afterMajorGc, size_t workStack);
/* Completes the Graph, the measures and the tallies. */
bool chargerFinish(Charger *charger, Error *error);
void chargerFree(Charger *charger);

/* NO_ACCOUNT if memory ran out. */
uint32_t chargerAddAccount(Charger *charger, Account account);
/* The walk will not enter this thread, but report it in `threadsMet` under this number. */
void chargerSetThreadApart(Charger *charger, Cell thread, uint32_t number);

/* Charges one object if it is not marked, and leaves its fields for chargeFields. */
bool chargeAlone(Charger *charger, uint32_t account, Cell cell, bool isLazy);
/* Charges the data that the fields of a marked object lead to. */
void chargeFields(Charger *charger, uint32_t account, Cell cell);
/* Charges an object and the data that it leads to. */
void chargeData(Charger *charger, uint32_t account, Via via, Cell cell);
/* The same, and counts the entries if it is a container. */
void chargeHead(Charger *charger, uint32_t account, Via via, Cell cell);
/* Empties one of `deferred` into an account. */
void chargeDeferred(Charger *charger, uint32_t account, uint32_t deferred);
