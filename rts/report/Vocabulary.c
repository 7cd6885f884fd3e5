#include "report/Vocabulary.h"

#include "heap/Pool.h"

#include <ctype.h>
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

const char *findingCure(FindingKind kind)
{
    return KINDS[kind].cure;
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
    return CURES[kind] ? CURES[kind] : findingCure(kind);
}

/* A step is a name, and then perhaps a space and more. */
static bool isNamed(const char *step, const char *name)
{
    size_t length = strcspn(step, " ");
    return strlen(name) == length && memcmp(name, step, length) == 0;
}

/* The runtime's own closures have names in capitals, and roots begin in lower case. */
const char *findingCureInField(const char *step)
{
    static const char *const CONTAINERS[] = {"(:)", "Bin", "Tip", "Leaf", "ChItem", "TCons"};
    size_t length = strcspn(step, " ");
    if (islower((unsigned char)step[0]) ||
        (length > 2 && strspn(step, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_012") == length))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(CONTAINERS); i++)
        if (isNamed(step, CONTAINERS[i]))
            return NULL;
    return "forcing the outer value misses this lazy field: make it strict (!), or fill it with $!";
}

const char *findingCureBehind(FindingKind kind, const char *step)
{
    static const char UNREAD[] =
        "the channel's reader is gone or too slow: use a bounded queue, such as TBQueue";
    static const char IN_HANDLER[] =
        "loop outside catch, try, bracket and with... calls, as in forever (step `catch` handler)";
    static const struct {
        FindingKind kind;
        const char *holder, *cure;
    } CURES[] = {
        {FINDING_THUNK_CHAIN, "MVAR",
         "an MVar is lazy: store with putMVar v $! x, or return with pure $! x in modifyMVar_"},
        {FINDING_THUNK_CHAIN, "TVAR",
         "force the value before storing it: modifyTVar', writeTVar v $! x, strict fields"},
        {FINDING_THUNK_CHAIN, "MUT_VAR",
         "force the value before storing it: modifyIORef', writeIORef r $! x, strict fields"},
        {FINDING_THUNK_CHAIN, "Bin",
         "force the map's values: Data.Map.Strict or Data.IntMap.Strict, with strict fields"},
        {FINDING_THUNK_CHAIN, "BitmapIndexed",
         "force the map's values: Data.HashMap.Strict, with strict fields"},
        {FINDING_THUNK_CHAIN, "MUT_ARR_PTRS",
         "a boxed array is lazy: write each element with $!, or use an unboxed array"},
        {FINDING_GROWTH, "TimerManager",
         "timers are kept until they fire: shorten registerDelay, or use timeout, which cancels"},
        {FINDING_THREADS, "TimerManager",
         "they wait for a timer, as in threadDelay: end them sooner, or start fewer"},
        {FINDING_GROWTH, "ChItem", UNREAD},
        {FINDING_GROWTH, "TCons", UNREAD},
        {FINDING_GROWTH, "CAF",
         "a top-level value is kept while any code may use it: make it local, or bound it"},
        {FINDING_GROWTH, "CATCH_FRAME", IN_HANDLER},
        {FINDING_STACK, "CATCH_FRAME", IN_HANDLER},
    };
    for (size_t i = 0; i < COUNT_OF(CURES); i++)
        if (CURES[i].kind == kind && isNamed(step, CURES[i].holder))
            return CURES[i].cure;
    return NULL;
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
