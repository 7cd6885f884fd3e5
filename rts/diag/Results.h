/* What the analyses find, as plain data. Sizes are bytes; times are seconds since the start.
 * A string may be NULL only where that is said. Strings come from the target: escape them. */
#pragma once

#include "heap/Heap.h"
#include "heap/names/BuildFacts.h"
#include "heap/names/Names.h"

typedef struct CensusRow {
    const char *name; /* as GHC's -hT spells it */
    uint64_t objects, bytes;
    const Info *info; /* one of the tables that it sums, or NULL; it lasts as long as the Target */
} CensusRow;

typedef struct RetainerRow {
    unsigned id;        /* the same for the same set throughout a run */
    const char **names; /* sorted; a set beyond the limit is the single name "MANY" */
    size_t nameCount;
    uint64_t bytes;
} RetainerRow;

/* The parts after `mapped` add up to it exactly. */
typedef struct Fragmentation {
    uint64_t mapped;
    uint64_t live;           /* reachable objects and compact regions */
    uint64_t garbage;        /* dead objects that the next major GC frees */
    uint64_t slop;           /* the unused ends of blocks, and the unused parts of segments */
    uint64_t pinnedDead;     /* dead space in pinned blocks that a survivor keeps */
    uint64_t freeBlocks;     /* inside megablocks that are in use */
    uint64_t freeMegablocks; /* wholly free: unused memory, not fragmentation */
    uint64_t nursery;
    uint64_t overhead; /* descriptors, remembered sets, arenas, lost blocks */
} Fragmentation;

typedef enum Moment {
    MOMENT_RUNNING,
    MOMENT_EXITING,  /* the program has begun to exit: its unfinished threads are still there */
    MOMENT_FINISHED, /* after the runtime's last collection */
} Moment;

/* What the sampler knows about a sample. */
typedef struct SampleFacts {
    double seconds, pauseMs;
    double stalledSeconds; /* so far, the wait for us, for a processor or for major GCs */
    double idleSeconds;    /* so far, the time in which no thread had anything to do */
    bool afterMajorGc;
    Moment moment;
    uint64_t rssBytes; /* 0 if unknown */
    bool inMidStep; /* a collection interrupted a thread, which holds parts of what it works on */
    bool heldThroughout; /* the program waits for the analysis, which then counts in pauseMs */
} SampleFacts;

typedef struct Sample {
    SampleFacts facts;
    bool approximate;
    uint64_t liveBytes, objects, invalidClosures;
    uint64_t markedBytes; /* what we reached; liveBytes differs only after a major GC, where it is
                           * the runtime's own count: see Note [The runtime's own figures] */
    Fragmentation fragmentation;
    const CensusRow *census; /* largest first; in Report.samples, only the largest few */
    size_t censusCount;
    uint64_t pinnedPadding; /* of the census's ARR_WORDS, what is in no reachable object */
    const CensusRow *sites; /* by info table, with -hi; never in a Report */
    size_t siteCount;
    const RetainerRow *retainers; /* likewise; empty without -hr */
    size_t retainerCount;
    uint64_t workStackPeak, workStackSpills;
} Sample;

typedef struct LostGroup {
    Addr descriptor, start;
    uint64_t blocks;
    const char *allocatedBy; /* may be NULL */
} LostGroup;

/* owned + free + lost + unchecked = megablocks x 252 */
typedef struct BlockTotals {
    uint64_t megablocks, owned, free, lost, unchecked;
    uint64_t byOwner[OWNER_COUNT];
    const char *uncheckedBecause; /* may be NULL */
    const LostGroup *lostGroups;  /* the first 1,000 */
    size_t lostGroupCount;
    double seconds; /* of the sample */
} BlockTotals;

/* Stable pointers never freed and threads never finished, the runtime's own among them, with the
 * bytes that they keep. */
typedef struct Leftovers {
    uint64_t stablePointers, stablePointerBytes, threads, threadBytes;
} Leftovers;

/* From a root to the data. Repeats are folded into one step: "THUNK_1_0 x 800,000". */
typedef struct Path {
    const char **steps;
    size_t count;
} Path;

typedef enum FindingKind {
    FINDING_LOST_BLOCKS,
    FINDING_THUNK_CHAIN,
    FINDING_GROWTH,
    FINDING_STABLE_POINTERS,
    FINDING_THREADS,
    FINDING_STACK,
    FINDING_PINNED_FRAGMENTATION,
    FINDING_BLACKHOLE_CONTENTION,
    FINDING_FOREIGN_MEMORY,
    FINDING_OVER_BUDGET,
    FINDING_KINDS
} FindingKind;

/* What data is kept in. It makes the cure for a cause more exact. */
typedef enum Container {
    CONTAINER_NONE,
    CONTAINER_RECORD,
    CONTAINER_LIST,
    CONTAINER_IOREF,
    CONTAINER_MVAR,
    CONTAINER_TVAR,
    CONTAINER_MAP,
    CONTAINER_HASH_MAP,
    CONTAINER_ARRAY,
    /* Each of these keeps data for a reason of its own. */
    CONTAINER_CAF,
    CONTAINER_CHANNEL,
    CONTAINER_HANDLERS,
    CONTAINER_TIMERS,
    CONTAINER_REAPER,
    CONTAINER_KINDS
} Container;

/* Why something leaks. It chooses the cure; docs/reports.md has the list. */
typedef enum Cause {
    CAUSE_NONE, /* its kind of finding says it all */
    CAUSE_UNKNOWN,
    CAUSE_LAZY_WRITE,
    CAUSE_LAZY_FIELD,
    CAUSE_LAZY_SPINE,
    CAUSE_NEVER_REMOVED,
    CAUSE_SLOW_CONSUMER,
    CAUSE_RETAINED_HEAD,
    CAUSE_SLICE,
    CAUSE_CLOSURE_CHAIN,
    CAUSE_NON_TAIL_LOOP,
    CAUSE_BLOCKED_THREADS,
    CAUSE_NEVER_FREED,
    CAUSE_DEFAULT_METHOD,
    CAUSE_NEVER_FINALIZED,
    CAUSES
} Cause;

/* What the code at a finding's place does with the data. */
typedef enum PlaceRole {
    PLACE_BUILDS,  /* it builds the entries */
    PLACE_ADDS,    /* it was seen writing to the variable, or making the thread or the pointer */
    PLACE_HOLDS,   /* it is the frame, closure or top-level value that keeps the data */
    PLACE_REPEATS, /* it is the thunk, closure or frame that piles up */
} PlaceRole;

enum { MAX_PLACES = 3 };

typedef struct FindingPlace {
    Place place;
    PlaceRole role;
} FindingPlace;

/* Commonest first. */
typedef struct Places {
    const Place *items;
    size_t count;
} Places;

/* A line that was seen writing to a structure, or making one of its kind. */
typedef struct Writer {
    Place place;    /* it has a location */
    Places callers; /* innermost first */
    uint64_t writes;
    bool isVague; /* it is known only to be near the write, or to lead to it */
} Writer;

/* Commonest first. */
typedef struct Writers {
    const Writer *items;
    size_t count;
} Writers;

/* In a -prof build, the cost-centre stack that allocated the most of some data. */
typedef struct CostCentres {
    Places stack; /* innermost first, and cut after 16 */
    double share; /* of the bytes */
} CostCentres;

typedef struct HoldingPoint {
    double seconds;
    uint64_t bytes, thunks, depth;
} HoldingPoint;

typedef struct Finding {
    FindingKind kind;
    Cause cause;
    Container container;
    PlaceRole placeRole;
    /* Each string may be NULL. */
    const char *evidence;             /* for the cause, as a clause */
    const char *holder;               /* the path in a programmer's words */
    const char *collection, *element; /* a "HashMap" of "Session" values */
    uint64_t entries;                 /* of that; 0 if it is no known container */
    const char *examples; /* a few of its keys, if the user asked for the program's data */
    Places allocatedAt;   /* the code that builds its objects */
    uint64_t bytes, count;
    Addr head;             /* where its structure began in its largest sample, or 0 */
    uint64_t foreignBytes; /* outside the heap, if they seem to be kept by this */
    Path path;
    Place place;           /* any part may be NULL; `location` is never a guess */
    const char *subject;   /* may be NULL. growth: the commonest type; threads: what they wait on
                              ("an MVar"); stack: the frame that repeats; stable-pointers and
                              pinned-fragmentation: the type of the objects */
    double bytesPerSecond; /* 0 if it was not seen growing */
    uint64_t depth;        /* thunk-chain: the longest chain */
    double waitedSeconds;  /* blackhole-contention: summed over the threads */
    double sharedFraction; /* of its bytes, what cutting its path would not free; 0 if unknown */
    const char *doubt;     /* why we are not sure, or NULL */
    Writers writtenAt;     /* the lines that were seen adding to it */
    Writers trimmedAt;     /* and those that were seen taking from it */
    uint64_t budgetBytes, heldBytes; /* over-budget: the limit, and the structure at `path` */
    CostCentres costCentres;
    /* The best first: that one is `place` with `placeRole`. Each has a location or a name. */
    FindingPlace places[MAX_PLACES];
    size_t placeCount;
    const HoldingPoint *history; /* of its `bytes`; none unless its size was followed */
    size_t historyCount;
} Finding;

typedef enum Trend {
    TREND_UNKNOWN, /* too few samples */
    TREND_STEADY,
    TREND_LEVELLED, /* grew, then stopped */
    TREND_FLUSHED,  /* rises and falls */
    TREND_GROWING,
} Trend;

/* A structure where memory accumulates. Every live object belongs to one. */
typedef struct Holding {
    Path path;
    const char *holder; /* may be NULL */
    Place place;
    Trend trend;
    bool reported; /* a finding covers it; otherwise it only shows where the memory goes */
    uint64_t bytes, objects, thunks, depth; /* of one sample; depth is the longest thunk chain */
    const HoldingPoint *history;            /* at most 128 points */
    size_t historyCount;
    double seconds;          /* of that one sample */
    const CensusRow *madeOf; /* the largest types of a large one; none if it sums several */
    size_t madeOfCount;
} Holding;

/* The dominator tree, with siblings of one type merged and recursion folded. Node 0 is the root;
 * a parent comes before its children. */
typedef struct DominatorNode {
    const char *name;
    uint32_t parent;
    uint64_t objects, selfBytes, retainedBytes;
    const char *constructor; /* as in the census, which tells two of one name apart; else NULL */
} DominatorNode;

/* The large thunk structures, with thunks of one origin folded into one node. */
typedef struct ThunkNode {
    const char *name;
    Place place;
    bool isThunk; /* otherwise it is a step on the path to thunks */
    uint64_t objects, bytes, depth, reachableThunks;
} ThunkNode;

typedef struct ThunkEdge {
    uint32_t from, to;
    uint64_t pointers;
} ThunkEdge;

typedef struct MegablockRow {
    Addr address;
    uint16_t blocks[OWNER_COUNT];
    uint32_t liveBytes;
} MegablockRow;

/* Objects of one type that keep megablocks which are otherwise nearly empty. */
typedef struct KeeperRow {
    const char *name;
    uint64_t objects, bytes, megablocks;
} KeeperRow;

/* The nonmoving collector's segments that have slots of one size, and some slot in use. */
typedef struct SizeClassRow {
    uint64_t slotBytes, segments;
    uint64_t liveSlots, deadSlots, unusedSlots; /* a sweep makes the dead ones unused */
    uint64_t liveBytes;                         /* less than the live slots have room for */
} SizeClassRow;

typedef struct MegablockUse {
    const MegablockRow *rows;
    size_t count;
    uint64_t returnable; /* wholly free: could go back to the OS now */
    uint64_t sparse;     /* kept by a little data that cannot move */
    const KeeperRow *keepers;
    size_t keeperCount;
    const SizeClassRow *sizeClasses; /* ascending */
    size_t sizeClassCount;
    uint64_t emptySegments;
    uint64_t peakMegablocks, peakUnusedBytes; /* over the whole run; the latter as +RTS -s has it */
    bool peakIsExact;                         /* from the runtime, not just from our samples */
    double seconds;                           /* of the sample */
} MegablockUse;

typedef enum IndirecteeKind {
    INDIRECTEE_VALUE,  /* the thunk is finished: harmless */
    INDIRECTEE_THREAD, /* being evaluated */
    INDIRECTEE_QUEUE,  /* threads wait */
} IndirecteeKind;

typedef struct BlackholeRow {
    IndirecteeKind kind;
    const char *indirectee;
    uint64_t count;
} BlackholeRow;

/* A thunk that threads blocked on. */
typedef struct ContentionRow {
    Place place;
    uint64_t threads, mostAtOnce;
    double waitedSeconds;
} ContentionRow;

typedef struct Blackholes {
    bool measured;
    const BlackholeRow *rows; /* most frequent first */
    size_t rowCount;
    const ContentionRow *contention; /* longest wait first */
    size_t contentionCount;
} Blackholes;

typedef struct Sanity {
    bool checked;
    uint64_t faultCount;
    const char **faults; /* the first few, each naming both ends of the bad edge */
    size_t listedCount;
} Sanity;

/* Savings.h says what each is. */
typedef enum WasteKind { WASTE_DUPLICATE, WASTE_SLICE, WASTE_STRING } WasteKind;

typedef struct WasteRow {
    WasteKind kind;
    uint64_t bytes, objects; /* to be saved, and from how many buffers or strings */
    uint64_t usedBytes;      /* of slices and Strings: the size of their contents */
    const char *holder;
    Addr example; /* the value that saves the most */
} WasteRow;

typedef struct Waste {
    const WasteRow *rows; /* largest first */
    size_t count;
    uint64_t bytes;     /* of all, listed or not */
    uint64_t liveBytes; /* in a Report: of the sample in which it was measured */
    double seconds;     /* likewise */
} Waste;

typedef struct Report {
    const char *runtime, *version; /* "" if no sample was taken */
    bool threaded, versionTested, growthJudged;
    bool endUnseen; /* for lack of memory, so the heap may have risen by more than `grownBytes` */
    BuildFacts build;
    const char *unjudgedBecause; /* a clause, if growth was not judged; else NULL */
    uint64_t
        batchBytes; /* grew throughout and was excused as a batch job's data; 0 if little did */

    const Sample *samples; /* thinned evenly beyond 4,096 */
    size_t sampleCount;
    uint64_t samplesTaken;
    Sample peak;           /* the largest sample, whole */
    BlockTotals blocks;    /* of the last sample */
    uint64_t maxResidency; /* the most that any major GC has found live; 0 if unknown */
    uint64_t grownBytes;   /* the most that the heap rose while we watched; see HeapSize.h */

    Leftovers leftovers; /* as the program began to exit; else of the last sample */

    const Finding *findings; /* most important first */
    size_t findingCount;
    const Holding *holdings; /* largest first */
    size_t holdingCount;
    const Holding *latest; /* the largest few of the latest sample, without their history */
    size_t latestCount;
    const struct History *history; /* what the findings and holdings were drawn from */

    /* Of a sample at or near the peak; empty unless asked for. */
    const DominatorNode *dominators;
    size_t dominatorCount;
    double dominatorSeconds;
    const ThunkNode *thunkNodes;
    size_t thunkNodeCount;
    const ThunkEdge *thunkEdges;
    size_t thunkEdgeCount;
    MegablockUse megablocks; /* of the sample with the most mapped memory that is not live */

    Waste waste; /* of a sample near the peak; no rows unless it is a large part of the heap */

    Blackholes blackholes;
    Sanity sanity;
    const char **notes; /* what was skipped, left out or approximate, and why */
    size_t noteCount;
} Report;
