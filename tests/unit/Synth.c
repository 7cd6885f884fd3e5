#include "Synth.h"

#include "heap/names/Names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    AREA_BYTES = 1 << 20, /* of code, and of data */
    HEAP_BYTES = 1 << 29,
    LARGE_WORDS = 409,
    DESCRIPTORS_BYTES = FIRST_BLOCK * BLOCK_BYTES,
    SMALL_BITMAP_WORDS = 58,
    ARG_GEN = 0,
    ARG_GEN_BIG = 1,
    THREAD_RUN_GHC = 1,
    BLOCKED_ON_MVAR = 1,
};

static uint8_t *reserve(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mustHold(bytes != MAP_FAILED);
    return bytes;
}

Synth *synthOpen(const Layout *layout, bool threaded)
{
    Synth *synth = malloc(sizeof *synth);
    mustHold(synth);
    *synth = (Synth){.layout = layout,
                     .threaded = threaded,
                     .code = reserve(AREA_BYTES),
                     .data = reserve(AREA_BYTES),
                     .bytes = reserve(HEAP_BYTES),
                     .codeEnd = SYNTH_CODE,
                     .dataEnd = SYNTH_DATA,
                     .blocksEnd = SYNTH_HEAP};
    Addr nil = synthInfo(synth, (InfoSpec){CT_CONSTR_NOCAF, .name = "END_TSO_QUEUE"});
    synth->threads = synth->nil = synthStatic(synth, nil, 1);
    return synth;
}

void synthForget(Synth *synth)
{
    heapClose(synth->heap);
    targetClose(synth->target);
    memoryClose(synth->memory);
    synth->heap = NULL;
    synth->target = NULL;
    synth->memory = NULL;
}

void synthClose(Synth *synth)
{
    synthForget(synth);
    inventoryFree(&synth->inventory);
    munmap(synth->code, AREA_BYTES);
    munmap(synth->data, AREA_BYTES);
    munmap(synth->bytes, HEAP_BYTES);
    free(synth->roots.items);
    free(synth->names.items);
    tableFree(&synth->infos);
    poolFree(&synth->pool);
    free(synth);
}

static void *bytesAt(Synth *synth, Addr address)
{
    if (address >= SYNTH_HEAP)
        return synth->bytes + (address - SYNTH_HEAP);
    return address >= SYNTH_DATA ? synth->data + (address - SYNTH_DATA)
                                 : synth->code + (address - SYNTH_CODE);
}

uint64_t *synthAt(Synth *synth, Addr address)
{
    return bytesAt(synth, address);
}

Descriptor *synthDescriptor(Synth *synth, Addr address)
{
    return bytesAt(synth, descriptorOf(address));
}

static Addr takeCode(Synth *synth, size_t bytes)
{
    Addr start = synth->codeEnd;
    synth->codeEnd += (bytes + 7) / 8 * 8;
    mustHold(synth->codeEnd <= SYNTH_CODE + AREA_BYTES);
    return start;
}

/* A count, then a bit for each word that is not a pointer. */
static Addr putLargeBitmap(Synth *synth, const char *pattern)
{
    size_t count = strlen(pattern);
    Addr address = takeCode(synth, (2 + count / 64) * WORD_BYTES);
    uint64_t *words = synthAt(synth, address);
    words[0] = count;
    for (size_t i = 0; i < count; i++)
        words[1 + i / 64] |= (uint64_t)(pattern[i] == 'N') << i % 64;
    return address;
}

static Addr putInfo(Synth *synth, const InfoSpec *spec)
{
    size_t count = strlen(spec->pattern), nameBytes = strlen(spec->name) + 1;
    bool large = count > SMALL_BITMAP_WORDS || spec->type == CT_RET_BIG;
    Addr bits = putLargeBitmap(synth, spec->pattern), name = takeCode(synth, nameBytes);
    memcpy(bytesAt(synth, name), spec->name, nameBytes);
    Addr info = takeCode(synth, 40) + 32;
    uint64_t *table = synthAt(synth, info);
    uint64_t bitmap = large ? (uint32_t)(bits - info) : synthAt(synth, bits)[1] << 6 | count;
    table[-1] = (spec->srt ? spec->srt - info : 0) << 32 | spec->type;
    table[-2] = count || large ? bitmap : (uint64_t)spec->others << 32 | spec->pointers;
    if (spec->type <= CT_CONSTR_NOCAF) {
        table[-3] = (uint32_t)(name - info);
        return info;
    }
    if (spec->type <= CT_FUN_STATIC) {
        table[-2] = (uint64_t)spec->others << 32 | spec->pointers;
        table[-3] = count << 32 | (spec->canned ? spec->canned : large ? ARG_GEN_BIG : ARG_GEN);
        table[-4] = spec->canned ? 0 : bitmap;
    }
    if (spec->name[0])
        mustHold(
            VECTOR_PUSH(synth->names, (SynthName){info, poolString(&synth->pool, spec->name)}));
    return info;
}

Addr synthInfo(Synth *synth, InfoSpec spec)
{
    spec.pattern = spec.pattern ? spec.pattern : "";
    spec.name = spec.name ? spec.name : "";
    const uint64_t numbers[] = {spec.type, spec.pointers, spec.others, spec.canned, spec.srt};
    uint64_t key = hashText(0, (const char *)numbers, sizeof numbers);
    key = hashText(key, spec.pattern, strlen(spec.pattern) + 1);
    key = hashText(key, spec.name, strlen(spec.name));
    const uint32_t *known = tableFind(&synth->infos, key);
    if (known)
        return *known;
    Addr info = putInfo(synth, &spec);
    mustHold(tablePut(&synth->infos, key, info));
    return info;
}

static uint32_t blocksLeft(const Synth *synth)
{
    return -synth->blocksEnd % MEGABLOCK_BYTES / BLOCK_BYTES;
}

static Addr takeBlocks(Synth *synth, uint32_t blocks)
{
    Addr start = synth->blocksEnd + (blocksLeft(synth) ? 0 : DESCRIPTORS_BYTES);
    synth->blocksEnd = start + (uint64_t)blocks * BLOCK_BYTES;
    mustHold(synth->blocksEnd <= SYNTH_HEAP + HEAP_BYTES);
    *synthDescriptor(synth, start) =
        (Descriptor){.start = start, .free = FREE_GROUP_MARK, .blocks = blocks};
    return start;
}

Addr synthGroup(Synth *synth, BlockOwner owner, uint32_t blocks, uint64_t used)
{
    static const uint16_t flags[OWNER_COUNT] = {[OWNER_LARGE] = BLOCK_LARGE,
                                                [OWNER_PINNED] = BLOCK_LARGE | BLOCK_PINNED,
                                                [OWNER_COMPACT] = BLOCK_COMPACT};
    if (blocksLeft(synth) && blocks > blocksLeft(synth))
        takeBlocks(synth, blocksLeft(synth));
    if (blocks > USABLE_BLOCKS)
        blocks = (blocks + FIRST_BLOCK + 255) / 256 * 256 - FIRST_BLOCK;
    Addr start = takeBlocks(synth, blocks);
    if (owner == OWNER_FREE)
        return start;
    Descriptor *descriptor = synthDescriptor(synth, start);
    descriptor->free = start + used;
    descriptor->flags = flags[owner];
    descriptor->link = synth->lists[owner];
    synth->lists[owner] = descriptorOf(start);
    return start;
}

void synthLeaveHole(Synth *synth)
{
    if (blocksLeft(synth))
        takeBlocks(synth, blocksLeft(synth));
    uint64_t number = (synth->blocksEnd - SYNTH_HEAP) / MEGABLOCK_BYTES;
    mustHold(number < 64);
    synth->holes |= (uint64_t)1 << number;
    synth->blocksEnd += MEGABLOCK_BYTES;
    synth->small = synth->pinned = 0;
}

static Addr takeFromBlock(Synth *synth, Addr *block, BlockOwner owner, uint64_t bytes)
{
    if (!*block || synthDescriptor(synth, *block)->free + bytes > *block + BLOCK_BYTES)
        *block = synthGroup(synth, owner, 1, 0);
    return (synthDescriptor(synth, *block)->free += bytes) - bytes;
}

Addr synthClosure(Synth *synth, Addr info, uint64_t words)
{
    uint64_t bytes = words * WORD_BYTES;
    Addr address = words < LARGE_WORDS
                       ? takeFromBlock(synth, &synth->small, OWNER_GENERATION, bytes)
                       : synthGroup(synth, OWNER_LARGE, (bytes - 1) / BLOCK_BYTES + 1, bytes);
    *synthAt(synth, address) = info;
    return address;
}

Addr synthStatic(Synth *synth, Addr info, uint64_t words)
{
    Addr address = synth->dataEnd;
    synth->dataEnd += words * WORD_BYTES;
    mustHold(synth->dataEnd <= SYNTH_DATA + AREA_BYTES);
    *synthAt(synth, address) = info;
    return address;
}

Addr synthPinned(Synth *synth, uint64_t bytes)
{
    Addr address = takeFromBlock(synth, &synth->pinned, OWNER_PINNED, 16 + (bytes + 7) / 8 * 8);
    synthAt(synth, address)[0] = synthInfo(synth, (InfoSpec){.type = CT_ARR_WORDS});
    synthAt(synth, address)[1] = bytes;
    return address;
}

/* Each group begins with its own address, the region's closure, and the next group. */
Addr synthCompact(Synth *synth, unsigned groups, Addr *inner)
{
    Addr last = synthGroup(synth, OWNER_COMPACT, 1, BLOCK_BYTES), region = last + 24;
    synthAt(synth, last)[0] = last;
    synthAt(synth, last)[1] = region;
    synthAt(synth, region)[0] = synthInfo(synth, (InfoSpec){.type = CT_COMPACT_NFDATA});
    synthAt(synth, region)[1] = (uint64_t)groups * BLOCK_BYTES / WORD_BYTES;
    for (unsigned i = 1; i < groups; i++) {
        Addr list = synth->lists[OWNER_COMPACT];
        Addr next = synthGroup(synth, OWNER_COMPACT, 1, BLOCK_BYTES);
        synth->lists[OWNER_COMPACT] = list;
        synthAt(synth, last)[2] = synthAt(synth, next)[0] = next;
        synthAt(synth, next)[1] = region;
        last = next;
    }
    *inner = last + 256;
    *synthAt(synth, *inner) = synthInfo(synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "Inner"});
    return region;
}

Addr synthStack(Synth *synth, uint64_t used, uint64_t spare, Addr *frames)
{
    Addr info = synthInfo(synth, (InfoSpec){.type = CT_STACK});
    Addr stack = synthClosure(synth, info, 3 + spare + used);
    synthAt(synth, stack)[1] = (uint64_t)1 << 32 | (spare + used); /* dirty, and its size */
    synthAt(synth, stack)[2] = *frames = stack + (3 + spare) * WORD_BYTES;
    return stack;
}

static void putField(Synth *synth, Addr closure, FieldAt field, uint64_t value)
{
    memcpy(bytesAt(synth, closure + field.offset), &value, field.width);
}

Addr synthThread(Synth *synth, Addr stack, Addr mvar)
{
    const Layout *layout = synth->layout;
    Addr info = synthInfo(synth, (InfoSpec){.type = CT_TSO});
    Addr tso = synthClosure(synth, info, layout->tso.bytes / WORD_BYTES);
    uint64_t *words = synthAt(synth, tso);
    words[1] = synth->nil;
    words[2] = synth->threads;
    words[3] = stack;
    putField(synth, tso, layout->tso.whatNext, THREAD_RUN_GHC);
    putField(synth, tso, layout->tso.whyBlocked, mvar ? BLOCKED_ON_MVAR : 0);
    putField(synth, tso, layout->tso.blockInfo, mvar ? mvar : synth->nil);
    putField(synth, tso, layout->tso.id, ++synth->threadCount);
    putField(synth, tso, layout->tso.trec, synth->nil);
    putField(synth, tso, layout->tso.blockedExceptions, synth->nil);
    putField(synth, tso, layout->tso.blockingQueues, synth->nil);
    return synth->threads = tso;
}

Addr synthWeak(Synth *synth, Addr key, Addr value)
{
    const uint64_t fields[] = {synth->nil, key, value, synth->nil, synth->weaks};
    Addr weak = synthClosure(synth, synthInfo(synth, (InfoSpec){CT_WEAK, 1, .others = 4}), 6);
    memcpy(synthAt(synth, weak) + 1, fields, sizeof fields);
    return synth->weaks = weak;
}

void synthRoot(Synth *synth, RootKind kind, Addr closure)
{
    mustHold(VECTOR_PUSH(synth->roots, (Root){closure, kind, 0}));
}

static void listRoots(Synth *synth)
{
    Inventory *inventory = &synth->inventory;
    INVENTORY_ADD(inventory, threadLists, synth->threads);
    INVENTORY_ADD(inventory, weakLists, synth->weaks);
    inventory->stablePointers = synth->dataEnd;
    for (size_t i = 0; i < synth->roots.count; i++) {
        Root root = synth->roots.items[i];
        if (root.kind == ROOT_STABLE_POINTER) {
            synthStatic(synth, root.closure, 1);
            synthStatic(synth, inventory->stablePointers, 1); /* a free entry */
            inventory->stablePointerCount += 2;
        } else if (root.kind == ROOT_CAF) {
            INVENTORY_ADD(inventory, cafLists, root.closure | 3);
        } else {
            INVENTORY_ADD(inventory, roots, root);
        }
    }
}

void synthFinish(Synth *synth)
{
    Inventory *inventory = &synth->inventory;
    if (blocksLeft(synth))
        takeBlocks(synth, blocksLeft(synth));
    uint64_t holes = synth->holes;
    for (Addr at = SYNTH_HEAP; at < synth->blocksEnd; at += MEGABLOCK_BYTES, holes /= 2)
        if (holes % 2 == 0)
            INVENTORY_ADD(inventory, megablocks, at);
    for (BlockOwner owner = OWNER_NURSERY; owner < OWNER_COUNT; owner++)
        INVENTORY_ADD(inventory, lists,
                      (BlockList){"blocks", synth->lists[owner], owner,
                                  .shape = owner == OWNER_COMPACT ? LIST_COMPACTS : LIST_LINKED});
    inventory->freeByMark = true;
    listRoots(synth);
    mustHold(!inventory->failed);
}

static bool readBytes(void *synth, Addr address, void *buffer, size_t size)
{
    memcpy(buffer, bytesAt(synth, address), size);
    return true;
}

static bool isSpoiled(void *synth)
{
    return ((Synth *)synth)->isSpoiled;
}

Heap *synthRead(Synth *synth)
{
    const Mapping mappings[] = {
        {SYNTH_CODE, synth->codeEnd, .readable = true, .executable = true},
        {SYNTH_DATA, synth->dataEnd, .readable = true, .writable = true, .name = "/synth"},
        {SYNTH_HEAP, synth->blocksEnd, .readable = true, .writable = true},
    };
    MemorySpec spec = {readBytes, synth, .mappings = mappings, COUNT_OF(mappings),
                       .isSpoiled = isSpoiled};
    Error *error = &synth->error;
    synthForget(synth);
    synth->memory = memoryOpen(&spec, error);
    if (synth->memory)
        synth->target = targetCreate(synth->layout, synth->layout->series, synth->threaded, NULL,
                                     synth->memory, error);
    if (!synth->target)
        return NULL;
    for (size_t i = 0; i < synth->names.count; i++) {
        const SynthName *named = &synth->names.items[i];
        if (!placeRemember(synth->target, named->address, &(Place){.name = named->name})) {
            failNoMemory(error);
            return NULL;
        }
    }
    return synth->heap = heapFromInventory(synth->target, synth->memory, &synth->inventory, error);
}
