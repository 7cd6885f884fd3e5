#include "diag/structures/Libraries.h"

#include <string.h>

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
    return info->traits & IS_CONSTRUCTOR ? TYPES[info->known].container : CONTAINER_NONE;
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

static bool isUtf16(const Info *info)
{
    return info->known == KNOWN_TEXT && strncmp(info->censusName, "text-1.", 7) == 0;
}

/* After the pointers, a Text has an offset and a length, in units of two bytes before text-2.0. A
 * ByteString has an address, before bytestring-0.11 an offset, and a length. */
uint64_t sliceBytes(const Closure *slice)
{
    return slice->words[slice->size - 1] << isUtf16(slice->info);
}

bool sliceOf(Heap *heap, const Closure *closure, Slice *slice)
{
    const Info *info = closure->info;
    Known known = info->known;
    uint64_t first = (uint64_t)info->firstPointer + info->pointers;
    if (!knownIsSlice(known) || closure->size < first + 2)
        return false;
    const uint64_t *words = closure->words + first, count = closure->size - first;
    *slice = (Slice){bufferOf(heap, closure->words[info->firstPointer]),
                     .isText = known == KNOWN_TEXT, .isUtf16 = isUtf16(info)};
    uint64_t capacity = slice->buffer.info ? slice->buffer.words[1] : 0;
    Addr data = slice->buffer.info ? wordAddress(&slice->buffer, BYTES_FIRST_WORD) : 0;
    slice->bytes = sliceBytes(closure);
    slice->start =
        slice->isText ? data + (words[0] << slice->isUtf16) : words[0] + (count > 2 ? words[1] : 0);
    if (!slice->buffer.info)
        return !slice->isText && slice->bytes <= INT64_MAX;
    return slice->start - data <= capacity && slice->bytes <= capacity - (slice->start - data);
}
