/* Chooses what --save keeps: the megablocks, the data of the executable and its libraries (which
 * holds the static closures), and whatever else it takes to open the heap.
 *
 * Note [A rehearsal finds the rest]
 *
 * The runtime's structures are scattered over the C heap, and info tables over megabytes of code.
 * To learn which pages matter, the heap is opened once more as its reader will open it, with a new
 * Target and no files, through a Memory that records what is read. So this file needs no knowledge
 * of those structures, and a core that would not open is never written.
 */
#include "attach/core/CoreScrub.h"
#include "attach/core/CoreWrite.h"
#include "base/Table.h"
#include "diag/sanity/Sanity.h"
#include "heap/CostCentres.h"
#include "heap/Recognise.h"
#include "heap/Thread.h"
#include "heap/names/FieldNames.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    PAGE = SMALLEST_PAGE_BYTES,
    DATA_MARGIN = 4 * PAGE, /* around data that is read, for later releases that read more */
    MIN_GAP = 4 * PAGE,     /* fewer blank bytes than this are not worth a new segment */
};

typedef struct Span {
    Addr start, end;
} Span;

typedef struct Save {
    Heap *heap;
    VECTOR(Span) spans; /* whole pages; they may overlap until merged */
    VECTOR(SavedPlace) places;
    VECTOR(Segment) segments;
    bool exhausted;
} Save;

static void keep(Save *save, Addr start, Addr end)
{
    Span span = {start & -(Addr)PAGE, (end + PAGE - 1) & -(Addr)PAGE};
    save->exhausted |= !VECTOR_PUSH(save->spans, span);
}

static void addFact(void *context, Addr key, const Place *fact)
{
    Save *save = context;
    save->exhausted |= !VECTOR_PUSH(save->places, (SavedPlace){key, *fact});
}

static void addPlace(Save *save, Addr address)
{
    SavedPlace saved = {.address = address};
    const Place *place = &saved.place;
    if (!placeOf(save->heap->target, save->heap->memory, address, &saved.place))
        save->exhausted = true;
    else if (place->name || place->location || place->type)
        save->exhausted |= !VECTOR_PUSH(save->places, saved);
}

/* A static closure begins with its info pointer. */
static void addStaticPlaces(Save *save, const Table *staticInfos, const Mapping *data)
{
    size_t size = data->end - data->start;
    const uint64_t *words = memoryView(save->heap->memory, data->start, size);
    for (size_t i = 0; words && i < size / WORD_BYTES; i++)
        if (tableFind(staticInfos, words[i]))
            addPlace(save, data->start + i * WORD_BYTES);
}

/* Keeps the data and the first page of each file that has code, and names what has been seen. */
static void keepFiles(Save *save)
{
    const InfoTables *infos = &save->heap->target->infos;
    Table staticInfos = {0};
    for (size_t i = 0; i < infos->byId.count; i++) {
        const Info *info = infos->byId.items[i];
        if (info->type == CT_IND_STATIC || info->type == CT_THUNK_STATIC ||
            info->type == CT_FUN_STATIC)
            save->exhausted |= !tablePut(&staticInfos, info->address, 0);
    }
    size_t count;
    const Mapping *mappings = memoryMappings(save->heap->memory, &count), *code = NULL;
    for (const Mapping *mapping = mappings; mapping < mappings + count; mapping++) {
        if (mapping->name[0] != '/')
            continue;
        if (mapping->offset == 0)
            keep(save, mapping->start, mapping->start + PAGE);
        code = mapping->executable ? mapping : code;
        if (mapping->writable && code && strcmp(code->name, mapping->name) == 0) {
            /* Constant closures lie just before, in data that was relocated and then protected. */
            bool isAfterData = mapping - 1 > code && mapping[-1].end == mapping->start;
            keep(save, isAfterData ? mapping[-1].start : mapping->start, mapping->end);
            addStaticPlaces(save, &staticInfos, mapping);
        }
    }
    tableFree(&staticInfos);
    buildFactsOf(save->heap->target, save->heap->memory);
    for (size_t i = 0; i < infos->byId.count; i++) {
        const Info *info = infos->byId.items[i];
        declaredFields(save->heap, info);
        addPlace(save, info->address);
    }
    threadsRememberLiteralLabels(save->heap);
    namesVisitFacts(save->heap->target->names, addFact, save);
}

/* The analyses have met only the info tables of live objects, but --sanity also reads the garbage
 * that remembered sets lead to. */
static bool meetInfoTables(Heap *heap, Error *error)
{
    Pool pool = {0};
    Sanity ignored;
    bool met = checkSanity(heap, &pool, &ignored, error);
    poolFree(&pool);
    return met;
}

static bool readAndKeep(void *source, Addr address, void *buffer, size_t size)
{
    Save *save = source;
    if (!memoryRead(save->heap->memory, address, buffer, size))
        return false;
    const Mapping *mapping = memoryMappingAt(save->heap->memory, address);
    Addr margin = mapping && mapping->writable && address >= DATA_MARGIN ? DATA_MARGIN : 0;
    keep(save, address - margin, address + size + margin);
    return true;
}

static Memory *openRecording(Save *save, Error *error)
{
    MemorySpec spec = {
        .read = readAndKeep, .source = save, .machine = memoryMachine(save->heap->memory)};
    const Mapping *mappings = memoryMappings(save->heap->memory, &spec.mappingCount);
    Mapping *withoutFiles = calloc(spec.mappingCount + 1, sizeof *withoutFiles);
    if (!withoutFiles) {
        failNoMemory(error);
        return NULL;
    }
    for (size_t i = 0; i < spec.mappingCount; i++) {
        withoutFiles[i] = mappings[i];
        withoutFiles[i].file = NULL;
    }
    spec.mappings = withoutFiles;
    spec.threads = memoryThreads(save->heap->memory, &spec.threadCount);
    Memory *memory = memoryOpen(&spec, error);
    free(withoutFiles);
    return memory;
}

/* Reading a stack is all that keeps its names. */
static bool goOn(void *context, Addr stack, const CostCentre *centre)
{
    (void)context, (void)stack, (void)centre;
    return true;
}

/* See Note [A rehearsal finds the rest]. */
static bool rehearse(Save *save, Error *error)
{
    Error cause;
    Memory *memory = openRecording(save, &cause);
    Target *target = memory ? targetOpen(memory, &cause) : NULL;
    Heap *heap = target ? heapOpen(target, memory, &cause) : NULL;
    bool opened = heap != NULL;
    if (opened) {
        const InfoTables *seen = &save->heap->target->infos;
        for (size_t i = 0; i < seen->byId.count; i++)
            infoAt(&target->infos, target->layout, memory, seen->byId.items[i]->address);
        save->exhausted |= !visitCostCentres(heap, goOn, NULL) || target->infos.pool.failed ||
                           memoryExhausted(memory);
        heapClose(heap);
    }
    targetClose(target);
    memoryClose(memory);
    return opened ||
           failWith(error, "cannot save a core, because it would not open: %s", cause.message);
}

/* A page of a block that holds no objects. A running thread has not yet said how much of its
 * nursery it has filled. */
static bool isUnused(const Heap *heap, Addr page)
{
    const BlockGroup *group = heapGroupAt(heap, page);
    if (group && group->owner == OWNER_NURSERY)
        return page >= group->free && !heapIsApproximate(heap);
    bool isDescriptors = page % MEGABLOCK_BYTES < (Addr)FIRST_BLOCK * BLOCK_BYTES;
    return group && group->owner == OWNER_FREE && !isDescriptors;
}

static bool isZero(const char *page)
{
    return page[0] == 0 && memcmp(page, page + 1, PAGE - 1) == 0;
}

static bool extend(Memory *memory, Segment *segment, Addr page, bool blank)
{
    uint64_t gap = page - segment->start - segment->stored;
    if (segment->end != page ||
        (!blank && (gap >= MIN_GAP || !memoryView(memory, page - gap, gap))))
        return false;
    segment->end += PAGE;
    if (!blank)
        segment->stored = segment->end - segment->start;
    return true;
}

/* A page that cannot be read stays missing, and a blank one reads as zeros. */
static void addPage(Save *save, Addr page)
{
    Memory *memory = save->heap->memory;
    const Mapping *mapping = memoryMappingAt(memory, page);
    bool unused = isUnused(save->heap, page);
    const char *bytes = unused ? NULL : memoryView(memory, page, PAGE);
    if (!mapping || (!unused && !bytes))
        return;
    bool blank = unused || isZero(bytes);
    if (save->segments.count > 0 && page != mapping->start &&
        extend(memory, &save->segments.items[save->segments.count - 1], page, blank))
        return;
    uint32_t flags = PF_R | mapping->writable * PF_W | mapping->executable * PF_X;
    Segment segment = {
        .start = page, .end = page + PAGE, .stored = blank ? 0 : PAGE, .flags = flags};
    save->exhausted |= !VECTOR_PUSH(save->segments, segment);
}

static int compareSpans(const void *left, const void *right)
{
    return COMPARE(((const Span *)left)->start, ((const Span *)right)->start);
}

static void makeSegments(Save *save)
{
    sortArray(save->spans.items, save->spans.count, sizeof(Span), compareSpans);
    Addr page = 0;
    for (size_t i = 0; i < save->spans.count; i++) {
        Span span = save->spans.items[i];
        for (page = page > span.start ? page : span.start; page < span.end; page += PAGE)
            addPage(save, page);
    }
}

static bool writeSave(Save *save, const SampleFacts *facts, Output *output, Error *error)
{
    Memory *memory = save->heap->memory;
    if (save->exhausted || memoryExhausted(memory))
        return failNoMemory(error);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    SavedNote note = {.facts = {.sample = *facts,
                                .time = (double)now.tv_sec + (double)now.tv_nsec / 1e9,
                                .places = save->places.items,
                                .placeCount = save->places.count}};
    note.mappings = memoryMappings(memory, &note.mappingCount);
    memoryThreads(memory, &note.threadCount);
    return coreWrite(output, memory, save->segments.items, save->segments.count, &note, error);
}

bool coreSave(Heap *heap, const SampleFacts *facts, char *const arguments[], Output *output,
              Error *error)
{
    Save save = {.heap = heap};
    for (size_t i = 0; i < heap->megablocks.count; i++)
        keep(&save, heap->megablocks.items[i], heap->megablocks.items[i] + MEGABLOCK_BYTES);
    keepFiles(&save);
    bool saved = meetInfoTables(heap, error) && rehearse(&save, error);
    if (saved) {
        makeSegments(&save);
        for (size_t i = 0; i < save.segments.count; i++)
            coreScrub(heap, save.segments.items[i].start,
                      save.segments.items[i].start + save.segments.items[i].stored, arguments);
        saved = writeSave(&save, facts, output, error);
    }
    free(save.spans.items);
    free(save.places.items);
    free(save.segments.items);
    return saved;
}
