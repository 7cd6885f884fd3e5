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

const char *findingCure(FindingKind kind, Container container)
{
    static const char IN_HANDLER[] =
        "loop outside catch, try, bracket and with... calls, as in forever (step `catch` handler)";
    static const struct {
        FindingKind kind;
        Container container;
        const char *cure;
    } CURES[] = {
        {FINDING_THUNK_CHAIN, CONTAINER_RECORD,
         "forcing the outer value misses this lazy field: make it strict (!), or fill it with $!"},
        {FINDING_THUNK_CHAIN, CONTAINER_MVAR,
         "an MVar is lazy: store with putMVar v $! x, or return with pure $! x in modifyMVar_"},
        {FINDING_THUNK_CHAIN, CONTAINER_TVAR,
         "force the value before storing it: modifyTVar', writeTVar v $! x, strict fields"},
        {FINDING_THUNK_CHAIN, CONTAINER_IOREF,
         "force the value before storing it: modifyIORef', writeIORef r $! x, strict fields"},
        {FINDING_THUNK_CHAIN, CONTAINER_MAP,
         "force the map's values: Data.Map.Strict or Data.IntMap.Strict, with strict fields"},
        {FINDING_THUNK_CHAIN, CONTAINER_HASH_MAP,
         "force the map's values: Data.HashMap.Strict, with strict fields"},
        {FINDING_THUNK_CHAIN, CONTAINER_ARRAY,
         "a boxed array is lazy: write each element with $!, or use an unboxed array"},
        {FINDING_GROWTH, CONTAINER_TIMERS,
         "timers are kept until they fire: shorten registerDelay, or use timeout, which cancels"},
        {FINDING_THREADS, CONTAINER_TIMERS,
         "they wait for a timer, as in threadDelay: end them sooner, or start fewer"},
        {FINDING_GROWTH, CONTAINER_CHANNEL,
         "the channel's reader is gone or too slow: use a bounded queue, such as TBQueue"},
        {FINDING_GROWTH, CONTAINER_CAF,
         "a top-level value is kept while any code may use it: make it local, or bound it"},
        {FINDING_GROWTH, CONTAINER_HANDLERS, IN_HANDLER},
        {FINDING_STACK, CONTAINER_HANDLERS, IN_HANDLER},
    };
    for (size_t i = 0; i < COUNT_OF(CURES); i++)
        if (CURES[i].kind == kind && CURES[i].container == container)
            return CURES[i].cure;
    return KINDS[kind].cure;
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
