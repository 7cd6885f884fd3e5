#include "report/Vocabulary.h"

#include "base/Pool.h"

#include <string.h>

static const struct {
    const char *name, *cure;
} KINDS[FINDING_KINDS] = {
    [FINDING_LOST_BLOCKS] = {"lost-blocks",
                             "C code took these with allocGroup or allocBlock: return them with "
                             "freeGroup"},
    [FINDING_THUNK_CHAIN] = {"thunk-chain",
                             "force the value before storing it: $!, a strict field, modifyIORef', "
                             "Data.Map.Strict"},
    [FINDING_GROWTH] = {"growth",
                        "bound this structure, remove old entries, or let go of it once it is "
                        "consumed"},
    [FINDING_STABLE_POINTERS] = {"stable-pointers",
                                 "pair newStablePtr with freeStablePtr, and each \"wrapper\" with "
                                 "freeHaskellFunPtr"},
    [FINDING_THREADS] = {"threads",
                         "give each thread a way to end: a timeout, withAsync, or killThread in a "
                         "bracket"},
    [FINDING_STACK] = {"stack",
                       "make the recursion a tail call with a strict accumulator: foldl', foldM, "
                       "mapM_"},
    [FINDING_PINNED_FRAGMENTATION] = {"pinned-fragmentation",
                                      "keep small long-lived strings unpinned: ShortByteString, "
                                      "Text or newByteArray"},
    [FINDING_BLACKHOLE_CONTENTION] = {"blackhole-contention",
                                      "evaluate the shared value before forking, or split it into "
                                      "one piece per thread"},
    [FINDING_FOREIGN_MEMORY] = {"foreign-memory",
                                "pair each malloc with a free, or with a ForeignPtr that has a "
                                "finalizer; look in C libraries too"},
    [FINDING_OVER_BUDGET] =
        {"over-budget", "keep less of this at once, or raise --max-live if the program needs it"},
};

const char *findingKindName(FindingKind kind)
{
    return KINDS[kind].name;
}

FindingKind findingKindNamed(const char *name, size_t length)
{
    FindingKind kind = 0;
    while (kind < FINDING_KINDS &&
           (strlen(KINDS[kind].name) != length || memcmp(KINDS[kind].name, name, length) != 0))
        kind++;
    return kind;
}

const char *findingCureInStg(FindingKind kind)
{
    static const char *const CURES[FINDING_KINDS] = {
        [FINDING_THUNK_CHAIN] = "evaluate the value before storing it, with case or let !x",
        [FINDING_STABLE_POINTERS] = "free each stable pointer once its holder is done with it",
        [FINDING_THREADS] =
            "give each thread a way to end: fill what it waits on, or let go of that",
        [FINDING_STACK] = "make the recursion a tail call with an evaluated accumulator",
        [FINDING_PINNED_FRAGMENTATION] = "keep small long-lived byte arrays unpinned",
    };
    return CURES[kind] ? CURES[kind] : KINDS[kind].cure;
}

static const struct {
    const char *key, *cure;
} CAUSE_WORDS[CAUSES] = {
    [CAUSE_UNKNOWN] = {"unknown",
                       "none of the known causes fits; `rtscope explore` shows what is in it"},
    [CAUSE_LAZY_WRITE] = {"lazy-write",
                          "force it as it is passed on: a bang pattern, seq, $!, foldl', modify'. "
                          "If it is in a record or a tuple, force that field too"},
    [CAUSE_LAZY_FIELD] = {"lazy-field", "make that field strict (!), or fill it with $!"},
    [CAUSE_LAZY_SPINE] = {"lazy-spine", "force it deeply, as with Control.DeepSeq.force"},
    [CAUSE_NEVER_REMOVED] = {"never-removed", "delete old ones, or bound their number"},
    [CAUSE_SLOW_CONSUMER] = {"slow-consumer",
                             "read it faster, or hold its writers back with a low bound; if nobody "
                             "reads this end, drop it, as newBroadcastTChan does"},
    [CAUSE_RETAINED_HEAD] = {"retained-head",
                             "let go of its head while it is consumed: take what else is needed "
                             "from it first, and do not share it between two uses"},
    [CAUSE_SLICE] = {"slice", "copy them before they are stored: Text.copy, ByteString.copy"},
    [CAUSE_CLOSURE_CHAIN] =
        {"closure-chain",
         "stop wrapping: run or replace the old one, or make the recursive call the last step"},
    [CAUSE_NON_TAIL_LOOP] =
        {"non-tail-loop",
         "make the recursion a tail call with a strict accumulator: foldl', foldM, mapM_"},
    [CAUSE_BLOCKED_THREADS] = {"blocked-threads", NULL},
    [CAUSE_NEVER_FREED] = {"never-freed", NULL},
    [CAUSE_DEFAULT_METHOD] = {"default-method",
                              "define *> in that monad's Applicative instance so that it ends in "
                              "its second argument, or specialise the loop to one monad"},
    [CAUSE_NEVER_FINALIZED] = {"never-finalized",
                               "call finalize on each one that you are done with: to drop a weak "
                               "pointer does not free it"},
};

const char *causeKey(Cause cause)
{
    return CAUSE_WORDS[cause].key;
}

Cause causeNamed(const char *key)
{
    Cause cause = CAUSES - 1;
    while (cause > CAUSE_NONE && strcmp(CAUSE_WORDS[cause].key, key) != 0)
        cause--;
    return cause;
}

const char *findingCure(FindingKind kind, Cause cause, Container container)
{
    static const struct {
        Cause cause;
        Container container;
        const char *cure;
    } CURES[] = {
        {CAUSE_LAZY_WRITE, CONTAINER_MVAR,
         "store with putMVar v $! x, or return with pure $! x in modifyMVar_"},
        {CAUSE_LAZY_WRITE, CONTAINER_TVAR, "use modifyTVar', or writeTVar v $! x"},
        {CAUSE_LAZY_WRITE, CONTAINER_IOREF,
         "use modifyIORef' or atomicModifyIORef', or writeIORef r $! x"},
        {CAUSE_LAZY_WRITE, CONTAINER_MAP,
         "force the map's values: Data.Map.Strict or Data.IntMap.Strict"},
        {CAUSE_LAZY_WRITE, CONTAINER_HASH_MAP, "force the map's values: Data.HashMap.Strict"},
        {CAUSE_LAZY_WRITE, CONTAINER_ARRAY,
         "a boxed array is lazy: write each element with $!, or use an unboxed array"},
        {CAUSE_NEVER_REMOVED, CONTAINER_TIMERS,
         "timers are kept until they fire: shorten registerDelay, or use timeout, which cancels"},
        {CAUSE_BLOCKED_THREADS, CONTAINER_TIMERS,
         "they wait for a timer, as in threadDelay: end them sooner, or start fewer"},
        {CAUSE_RETAINED_HEAD, CONTAINER_CAF,
         "a top-level value is kept while any code may use it: make it local to each use"},
        {CAUSE_RETAINED_HEAD, CONTAINER_HANDLERS,
         "a handler keeps it for the case of an exception: make the stream inside catch, bracket "
         "or modifyMVar, or keep its position in an IORef"},
        {CAUSE_NON_TAIL_LOOP, CONTAINER_HANDLERS,
         "loop outside catch, try, bracket and with... calls, as in forever (step `catch` "
         "handler)"},
    };
    for (size_t i = 0; i < COUNT_OF(CURES); i++)
        if (CURES[i].cause == cause && CURES[i].container == container)
            return CURES[i].cure;
    return CAUSE_WORDS[cause].cure ?: KINDS[kind].cure;
}

static const char *const CONTAINERS[CONTAINER_KINDS] = {
    [CONTAINER_RECORD] = "record",     [CONTAINER_LIST] = "list",
    [CONTAINER_IOREF] = "ioref",       [CONTAINER_MVAR] = "mvar",
    [CONTAINER_TVAR] = "tvar",         [CONTAINER_MAP] = "map",
    [CONTAINER_HASH_MAP] = "hash-map", [CONTAINER_ARRAY] = "array",
    [CONTAINER_CAF] = "caf",           [CONTAINER_CHANNEL] = "channel",
    [CONTAINER_HANDLERS] = "handlers", [CONTAINER_TIMERS] = "timers",
    [CONTAINER_REAPER] = "reaper",
};

const char *containerKey(Container container)
{
    return CONTAINERS[container];
}

Container containerNamed(const char *key)
{
    Container container = CONTAINER_KINDS - 1;
    while (container > CONTAINER_NONE && strcmp(CONTAINERS[container], key) != 0)
        container--;
    return container;
}

const char *placeRoleKey(PlaceRole role)
{
    static const char *const KEYS[] = {[PLACE_BUILDS] = "builds",
                                       [PLACE_ADDS] = "adds",
                                       [PLACE_HOLDS] = "holds",
                                       [PLACE_REPEATS] = "repeats"};
    return KEYS[role];
}

const char *ownerKey(BlockOwner owner)
{
    static const char *const KEYS[OWNER_COUNT] = {
        [OWNER_LOST] = "lost",
        [OWNER_UNCHECKED] = "unchecked",
        [OWNER_FREE] = "free",
        [OWNER_NURSERY] = "nursery",
        [OWNER_GENERATION] = "generations",
        [OWNER_LARGE] = "large_objects",
        [OWNER_PINNED] = "pinned",
        [OWNER_COMPACT] = "compact_regions",
        [OWNER_REMEMBERED_SET] = "remembered_sets",
        [OWNER_RUNTIME] = "runtime",
    };
    return KEYS[owner];
}

const char *trendKey(Trend trend)
{
    static const char *const KEYS[] = {
        [TREND_UNKNOWN] = "unknown", [TREND_STEADY] = "steady",   [TREND_LEVELLED] = "levelled",
        [TREND_FLUSHED] = "flushed", [TREND_GROWING] = "growing",
    };
    return KEYS[trend];
}

const char *wasteKindKey(WasteKind kind)
{
    static const char *const KEYS[] = {
        [WASTE_DUPLICATE] = "duplicate", [WASTE_SLICE] = "slice", [WASTE_STRING] = "string"};
    return KEYS[kind];
}

const char *momentKey(Moment moment)
{
    static const char *const KEYS[] = {
        [MOMENT_RUNNING] = "running", [MOMENT_EXITING] = "exiting", [MOMENT_FINISHED] = "finished"};
    return KEYS[moment];
}

const char *indirecteeKey(IndirecteeKind kind)
{
    static const char *const KEYS[] = {[INDIRECTEE_VALUE] = "finished",
                                       [INDIRECTEE_THREAD] = "evaluating",
                                       [INDIRECTEE_QUEUE] = "waiting"};
    return KEYS[kind];
}
