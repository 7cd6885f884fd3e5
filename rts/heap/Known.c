#include "heap/Known.h"

#include "base/Pool.h"

#include <string.h>

static const struct {
    const char *package, *name; /* the module is given without any "Internal." */
    uint32_t pointers;
    Known known;
} CONSTRUCTORS[] = {
    {"ghc-", "GHC.Types.:", 2, KNOWN_CONS},
    {"containers", "Data.Map.Bin", 4, KNOWN_MAP_BIN},
    {"containers", "Data.Set.Bin", 3, KNOWN_SET_BIN},
    {"containers", "Data.IntMap.Bin", 2, KNOWN_INT_MAP_BIN},
    {"containers", "Data.IntMap.Tip", 1, KNOWN_INT_MAP_TIP},
    {"containers", "Data.IntSet.Bin", 2, KNOWN_INT_SET_BIN},
    {"containers", "Data.IntSet.Tip", 0, KNOWN_INT_SET_TIP},
    {"containers", "Data.Sequence.Deep", 3, KNOWN_SEQ_DEEP},
    {"containers", "Data.Sequence.Single", 1, KNOWN_SEQ_NODE},
    {"containers", "Data.Sequence.One", 1, KNOWN_SEQ_NODE},
    {"containers", "Data.Sequence.Two", 2, KNOWN_SEQ_NODE},
    {"containers", "Data.Sequence.Three", 3, KNOWN_SEQ_NODE},
    {"containers", "Data.Sequence.Four", 4, KNOWN_SEQ_NODE},
    {"containers", "Data.Sequence.Node2", 2, KNOWN_SEQ_NODE},
    {"containers", "Data.Sequence.Node3", 3, KNOWN_SEQ_NODE},
    {"unordered-containers", "Data.HashMap.BitmapIndexed", 1, KNOWN_HASH_BRANCH},
    {"unordered-containers", "Data.HashMap.Full", 1, KNOWN_HASH_BRANCH},
    {"unordered-containers", "Data.HashMap.Leaf", 2, KNOWN_HASH_LEAF},
    {"unordered-containers", "Data.HashMap.Collision", 1, KNOWN_HASH_COLLISION},
    {"unordered-containers", "Data.HashMap.L", 2, KNOWN_HASH_PAIR},
    {"vector", "Data.Vector.Vector", 1, KNOWN_VECTOR},
    {"base", "Control.Concurrent.Chan.Chan", 2, KNOWN_CHAN},
    {"base", "Control.Concurrent.Chan.ChItem", 2, KNOWN_CHAN_ITEM},
    {"stm", "Control.Concurrent.STM.TChan.TChan", 2, KNOWN_TCHAN},
    {"stm", "Control.Concurrent.STM.TChan.TCons", 2, KNOWN_TCHAN_ITEM},
    {"stm", "Control.Concurrent.STM.TQueue.TQueue", 2, KNOWN_TQUEUE},
    {"stm", "Control.Concurrent.STM.TBQueue.TBQueue", 5, KNOWN_TBQUEUE},
    {"text", "Data.Text.Text", 1, KNOWN_TEXT},
    {"text", "Data.Text.Lazy.Chunk", 2, KNOWN_TEXT},
    {"bytestring", "Data.ByteString.PS", 1, KNOWN_BYTE_STRING},
    {"bytestring", "Data.ByteString.BS", 1, KNOWN_BYTE_STRING},
    {"bytestring", "Data.ByteString.Type.BS", 1, KNOWN_BYTE_STRING},
    {"bytestring", "Data.ByteString.Lazy.Chunk", 2, KNOWN_BYTE_STRING},
    {"base", "GHC.STRef.STRef", 1, KNOWN_BOX},
    {"base", "GHC.MVar.MVar", 1, KNOWN_BOX},
    {"base", "GHC.Conc.Sync.TVar", 1, KNOWN_BOX},
    {"base", "GHC.Event.TimerManager.TimerManager", UINT32_MAX, KNOWN_TIMER_MANAGER},
    {"auto-update", "Control.Reaper.Workload", 1, KNOWN_REAPER_WORKLOAD},
    {"containers", "Data.Map.Tip", 0, KNOWN_EMPTY},
    {"containers", "Data.Set.Tip", 0, KNOWN_EMPTY},
    {"containers", "Data.IntMap.Nil", 0, KNOWN_EMPTY},
    {"containers", "Data.IntSet.Nil", 0, KNOWN_EMPTY},
    {"containers", "Data.Sequence.EmptyT", 0, KNOWN_EMPTY},
    {"unordered-containers", "Data.HashMap.Empty", 0, KNOWN_EMPTY},
    {"ghc-", "GHC.Num.Integer.IP", 1, KNOWN_BIG_POSITIVE},
    {"ghc-", "GHC.Num.Integer.IN", 1, KNOWN_BIG_NEGATIVE},
    {"ghc-", "GHC.Num.Natural.NB", 1, KNOWN_BIG_POSITIVE},
    {"ghc-", "GHC.Bignum.Integer.IP", 1, KNOWN_BIG_POSITIVE},
    {"ghc-", "GHC.Bignum.Integer.IN", 1, KNOWN_BIG_NEGATIVE},
    {"ghc-", "GHC.Bignum.Natural.NB", 1, KNOWN_BIG_POSITIVE},
    {"integer-", "GHC.Integer.Type.Jp#", 1, KNOWN_BIG_POSITIVE},
    {"integer-", "GHC.Integer.Type.Jn#", 1, KNOWN_BIG_NEGATIVE},
    {"base", "GHC.Natural.NatJ#", 1, KNOWN_BIG_POSITIVE},
};

static bool startsWith(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* From 9.10, most of base lives in ghc-internal. */
static bool isOfPackage(const char *censusName, const char *package)
{
    return startsWith(censusName, package) ||
           (strcmp(package, "base") == 0 && startsWith(censusName, "ghc-internal"));
}

/* Modules move in and out of "Internal" from release to release. */
static bool isNamed(const char *qualified, const char *name)
{
    for (; *name; qualified++, name++) {
        if (startsWith(qualified, "Internal."))
            qualified += strlen("Internal.");
        if (*qualified != *name)
            return false;
    }
    return *qualified == '\0';
}

Known knownConstructor(const char *censusName, uint32_t pointers)
{
    const char *colon = strchr(censusName, ':');
    for (size_t i = 0; colon && i < COUNT_OF(CONSTRUCTORS); i++)
        if ((CONSTRUCTORS[i].pointers == pointers || CONSTRUCTORS[i].pointers == UINT32_MAX) &&
            isOfPackage(censusName, CONSTRUCTORS[i].package) &&
            isNamed(colon + 1, CONSTRUCTORS[i].name))
            return CONSTRUCTORS[i].known;
    return KNOWN_NONE;
}
