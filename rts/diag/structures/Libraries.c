#include "diag/structures/Libraries.h"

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

static const struct {
    const char *type;
    Container container;
} TYPES[] = {
    [KNOWN_NONE] = {NULL, CONTAINER_RECORD},
    [KNOWN_CONS] = {"list", CONTAINER_LIST},
    [KNOWN_MAP_BIN] = {"Map", CONTAINER_MAP},
    [KNOWN_SET_BIN] = {"Set", CONTAINER_LIST},
    [KNOWN_INT_MAP_BIN] = {"IntMap", CONTAINER_MAP},
    [KNOWN_INT_MAP_TIP] = {"IntMap", CONTAINER_MAP},
    [KNOWN_INT_SET_BIN] = {"IntSet", CONTAINER_LIST},
    [KNOWN_INT_SET_TIP] = {"IntSet", CONTAINER_LIST},
    [KNOWN_HASH_BRANCH] = {"HashMap", CONTAINER_HASH_MAP},
    [KNOWN_HASH_LEAF] = {"HashMap", CONTAINER_HASH_MAP},
    [KNOWN_HASH_COLLISION] = {"HashMap", CONTAINER_HASH_MAP},
    [KNOWN_HASH_PAIR] = {"HashMap", CONTAINER_HASH_MAP},
    [KNOWN_SEQ_DEEP] = {"Seq", CONTAINER_LIST},
    [KNOWN_SEQ_NODE] = {"Seq", CONTAINER_LIST},
    [KNOWN_VECTOR] = {"Vector", CONTAINER_ARRAY},
    [KNOWN_CHAN] = {"Chan", CONTAINER_CHANNEL},
    [KNOWN_CHAN_ITEM] = {"Chan", CONTAINER_CHANNEL},
    [KNOWN_TCHAN] = {"TChan", CONTAINER_CHANNEL},
    [KNOWN_TCHAN_ITEM] = {"TChan", CONTAINER_CHANNEL},
    [KNOWN_TQUEUE] = {"TQueue", CONTAINER_CHANNEL},
    [KNOWN_TBQUEUE] = {"TBQueue", CONTAINER_CHANNEL},
    [KNOWN_TEXT] = {"Text", CONTAINER_NONE},
    [KNOWN_BYTE_STRING] = {"ByteString", CONTAINER_NONE},
    [KNOWN_BOX] = {NULL, CONTAINER_NONE},
    [KNOWN_TIMER_MANAGER] = {"the timer manager", CONTAINER_TIMERS},
    [KNOWN_REAPER_WORKLOAD] = {"Reaper", CONTAINER_REAPER},
    [KNOWN_EMPTY] = {"an empty container", CONTAINER_NONE},
    [KNOWN_BIG_POSITIVE] = {"Integer", CONTAINER_NONE},
    [KNOWN_BIG_NEGATIVE] = {"Integer", CONTAINER_NONE},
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

Known knownAs(const Info *info)
{
    const char *colon = info->traits & IS_CONSTRUCTOR ? strchr(info->censusName, ':') : NULL;
    for (size_t i = 0; colon && i < COUNT_OF(CONSTRUCTORS); i++)
        if ((CONSTRUCTORS[i].pointers == info->pointers ||
             CONSTRUCTORS[i].pointers == UINT32_MAX) &&
            isOfPackage(info->censusName, CONSTRUCTORS[i].package) &&
            isNamed(colon + 1, CONSTRUCTORS[i].name))
            return CONSTRUCTORS[i].known;
    return KNOWN_NONE;
}

uint8_t *knownByInfo(const Graph *graph)
{
    uint8_t *known = calloc(graph->byInfo.count + 1, 1);
    for (size_t id = 0; known && id < graph->byInfo.count; id++)
        if (graph->byInfo.items[id].objects > 0)
            known[id] = knownAs(graph->heap->target->infos.byId.items[id]);
    return known;
}

const char *knownTypeName(Known known)
{
    return TYPES[known].type;
}

Container containerOfKnown(Known known)
{
    return TYPES[known].container;
}

Container containerOf(const Info *info)
{
    if (info->traits & IS_ARRAY)
        return CONTAINER_ARRAY;
    if (info->type == CT_TVAR)
        return CONTAINER_TVAR;
    if (info->traits & IS_CELL)
        return info->type == CT_MVAR_CLEAN || info->type == CT_MVAR_DIRTY ? CONTAINER_MVAR
                                                                          : CONTAINER_IOREF;
    if (info->type == CT_CATCH_FRAME)
        return CONTAINER_HANDLERS;
    return info->traits & IS_CONSTRUCTOR ? TYPES[knownAs(info)].container : CONTAINER_NONE;
}

/* Warp keeps each closed connection in a reaper's list until its next sweep. */
double containerSweepSeconds(Container container)
{
    return container == CONTAINER_REAPER ? 30 : 0;
}

/* A ByteString's first pointer says who frees its bytes. If the heap does, it leads to the array.
 */
static Closure bufferOf(Heap *heap, uint64_t pointer)
{
    Closure buffer;
    bool found = closureAt(heap, pointer, &buffer);
    if (found && buffer.info->traits & IS_CONSTRUCTOR && buffer.info->pointers > 0)
        found = closureAt(heap, buffer.words[buffer.info->firstPointer], &buffer);
    return found && buffer.info->type == CT_ARR_WORDS ? buffer : (Closure){0};
}

/* After the pointers, a Text has an offset and a length, in units of two bytes before text-2.0. A
 * ByteString has an address, before bytestring-0.11 an offset, and a length. */
bool sliceOf(Heap *heap, const Closure *closure, Known known, Slice *slice)
{
    const Info *info = closure->info;
    uint64_t first = (uint64_t)info->firstPointer + info->pointers;
    if (!knownIsSlice(known) || closure->size < first + 2)
        return false;
    const uint64_t *words = closure->words + first, count = closure->size - first;
    *slice =
        (Slice){bufferOf(heap, closure->words[info->firstPointer]), .isText = known == KNOWN_TEXT,
                .isUtf16 = known == KNOWN_TEXT && startsWith(info->censusName, "text-1.")};
    uint64_t capacity = slice->buffer.info ? slice->buffer.words[1] : 0;
    Addr data = slice->buffer.info ? wordAddress(&slice->buffer, BYTES_FIRST_WORD) : 0;
    slice->bytes = words[count - 1] << slice->isUtf16;
    slice->start =
        slice->isText ? data + (words[0] << slice->isUtf16) : words[0] + (count > 2 ? words[1] : 0);
    if (!slice->buffer.info)
        return !slice->isText && slice->bytes <= INT64_MAX;
    return slice->start - data <= capacity && slice->bytes <= capacity - (slice->start - data);
}
