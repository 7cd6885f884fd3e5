/* Answers about one address, and about the megablocks. */
#include "Answers.h"
#include "diag/sanity/Sanity.h"
#include "diag/snapshot/BlockTotals.h"

#include <stdio.h>
#include <string.h>

enum { BRIEF_BYTES = 200, BRIEF_WIDTH = 6, CLOSURE_BYTES = 4000, FIELDS_LISTED = 16 };

void putBrief(const Question *question, Addr pointer, unsigned depth)
{
    char text[BRIEF_BYTES];
    closureText(question->heap, pointer, (ClosureStyle){depth, .width = BRIEF_WIDTH}, text,
                sizeof text);
    textPut(question->out, text);
}

void putAddressed(const Question *question, Addr pointer, unsigned depth)
{
    Text brief = {0};
    char address[24];
    putBrief(&(Question){.heap = question->heap, .out = &brief}, pointer, depth);
    snprintf(address, sizeof address, "@" ADDRESS, pointer);
    const char *first = strchr(textString(&brief), '@');
    if (!first || strncmp(first, address, strlen(address)) != 0)
        textFormat(question->out, ADDRESS " ", pointer);
    textAbsorb(question->out, &brief);
}

void putOmitted(Text *out, uint64_t count, uint64_t shown, const char *things)
{
    if (count > shown)
        textFormat(out, "... and %s more %s\n", figureCount(count - shown).text, things);
}

bool printClosure(const Question *question)
{
    putAddressed(question, question->subject, 2);
    return true;
}

static void putFlags(Text *out, unsigned flags)
{
    static const struct {
        unsigned bit;
        const char *name;
    } known[] = {{BLOCK_EVACUATED, "EVACUATED"},
                 {BLOCK_LARGE, "LARGE"},
                 {BLOCK_PINNED, "PINNED"},
                 {BLOCK_COMPACT, "COMPACT"}};
    textFormat(out, "0x%x", flags);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (flags & known[i].bit)
            textFormat(out, " %s", known[i].name);
}

static bool isAmongDescriptors(Addr address)
{
    return address % MEGABLOCK_BYTES < FIRST_BLOCK * BLOCK_BYTES;
}

static Addr blockOfDescriptor(Addr descriptor)
{
    Addr offset = descriptor % MEGABLOCK_BYTES;
    return descriptor - offset + offset / DESCRIPTOR_BYTES * BLOCK_BYTES;
}

/* From the descriptor alone, so that it works while the allocator is changing its lists. */
static void putDescriptor(const Question *question, Addr address)
{
    Text *out = question->out;
    Descriptor descriptor;
    if (!memoryRead(question->heap->memory, address, &descriptor, sizeof descriptor)) {
        textPut(out, "<unreadable>");
    } else if (!isAmongDescriptors(address) || address % DESCRIPTOR_BYTES != 0 ||
               descriptor.start != blockOfDescriptor(address)) {
        textPut(out, "<not a block descriptor>");
    } else if (descriptor.blocks == 0) {
        textFormat(out, "<block " ADDRESS ", not the first of a group>", descriptor.start);
    } else {
        textFormat(out, "<%s at " ADDRESS, figureOf(descriptor.blocks, "block").text,
                   descriptor.start);
        uint64_t used = descriptor.free - descriptor.start;
        if (descriptor.free == FREE_GROUP_MARK) {
            textPut(out, ", free>");
            return;
        }
        if (used <= (uint64_t)descriptor.blocks * BLOCK_BYTES)
            textFormat(out, ", %s used", figureOf(used, "byte").text);
        textFormat(out, ", generation %u, flags ", descriptor.generationNumber);
        putFlags(out, descriptor.flags);
        textPut(out, ">");
    }
}

bool printDescriptor(const Question *question)
{
    textFormat(question->out, ADDRESS " ", question->subject);
    putDescriptor(question, question->subject);
    return true;
}

static bool hasGeneration(const BlockGroup *group)
{
    return group->owner >= OWNER_NURSERY && group->owner <= OWNER_COMPACT;
}

typedef struct FieldList {
    const Question *question;
    const Closure *closure;
    uint64_t count;
} FieldList;

static void listFields(void *context, const uint64_t *fields, uint64_t count)
{
    FieldList *list = context;
    for (uint64_t i = 0; i < count && list->count + i < FIELDS_LISTED; i++) {
        textFormat(list->question->out, "  word %td: ", fields + i - list->closure->words);
        putAddressed(list->question, fields[i], 0);
        textPut(list->question->out, "\n");
    }
    list->count += count;
}

static void putAnatomy(const Question *question, const Closure *closure)
{
    Text *out = question->out;
    const Info *info = closure->info;
    const BlockGroup *group = heapGroupAt(question->heap, closure->address);
    textFormat(out, "  %s", closureTypeName(info->type));
    if (info->traits & IS_CONSTRUCTOR) {
        textPut(out, " ");
        textName(out, info->censusName, BRIEF_BYTES);
    }
    textFormat(out, ", %s, info " ADDRESS ", tag %d%s", figureOf(wholeSize(closure), "word").text,
               info->address, (int)(question->subject & POINTER_TAG_MASK),
               tagFits(info, question->subject) ? "" : " (wrong for this closure)");
    if (group && hasGeneration(group))
        textFormat(out, "; generation %u, %s", group->generation, ownerName(group->owner));
    else if (!question->refusal)
        textFormat(out, "; %s", group ? ownerName(group->owner) : "static");
    textPut(out, "\n");
    FieldList list = {question, closure, 0};
    closurePointers(question->heap, closure, listFields, NULL, &list);
    putOmitted(out, list.count, FIELDS_LISTED, "pointers");
    if (group && hasGeneration(group) && closure->address >= group->free &&
        !heapIsApproximate(question->heap))
        textPut(out, "note: this is past the part of its block that is in use, so it is stale\n");
}

bool answerClosure(const Question *question)
{
    char text[CLOSURE_BYTES];
    unsigned depth = question->amount < MAX_CLOSURE_DEPTH ? question->amount : MAX_CLOSURE_DEPTH;
    closureText(question->heap, question->subject, (ClosureStyle){.depth = depth}, text,
                sizeof text);
    textFormat(question->out, ADDRESS ": %s\n", question->subject, text);
    Closure closure;
    if (closureAt(question->heap, question->subject, &closure))
        putAnatomy(question, &closure);
    return true;
}

static void putGroup(const Question *question, const BlockGroup *group)
{
    Text *out = question->out;
    const Heap *heap = question->heap;
    Addr address = descriptorOf(group->start);
    Descriptor descriptor = {0};
    char buffer[256];
    memoryRead(heap->memory, address, &descriptor, sizeof descriptor);
    textFormat(out, "group       " ADDRESS "-" ADDRESS ", %s\n", group->start, groupEnd(group),
               figureOf(group->blocks, "block").text);
    textFormat(out, "descriptor  " ADDRESS ", link " ADDRESS "\n", address, descriptor.link);
    textFormat(out, "owner       %s\n", ownerName(group->owner));
    if (group->owner == OWNER_FREE)
        return;
    if (hasGeneration(group))
        textFormat(out, "generation  %u\n", group->generation);
    textPut(out, "flags       ");
    putFlags(out, descriptor.flags);
    textFormat(out, "\nin use      %s, up to " ADDRESS "\n",
               figureOf(group->free - group->start, "byte").text, group->free);
    const char *site =
        heap->allocationSite ? heap->allocationSite(heap, address, buffer, sizeof buffer) : NULL;
    if (site) {
        textPut(out, "allocated   by ");
        textName(out, site, sizeof buffer);
        textPut(out, "\n");
    }
}

bool answerBlock(const Question *question)
{
    Addr address = question->subject;
    if (question->refusal) {
        Addr descriptor = isAmongDescriptors(address) ? address : descriptorOf(address);
        textFormat(question->out, "descriptor  " ADDRESS " ", descriptor);
        putDescriptor(question, descriptor);
        textFormat(question->out, "\nowner       unknown: %s\n", question->refusal);
        return true;
    }
    /* The later megablocks of a large group have data where the descriptors would be. */
    const BlockGroup *group = heapGroupAt(question->heap, address);
    if (!group && isAmongDescriptors(address))
        group = heapGroupAt(question->heap, blockOfDescriptor(address));
    if (!group)
        return failWith(question->error, ADDRESS " is in no block of the heap", address);
    putGroup(question, group);
    return true;
}

/* Adjacent megablocks whose blocks have the same owners share a row. */
typedef struct MegablockRun {
    Addr start, end;
    uint64_t blocks[OWNER_COUNT]; /* in each */
} MegablockRun;

static void putOwners(Text *out, const uint64_t blocks[OWNER_COUNT])
{
    const char *separator = "";
    for (BlockOwner owner = OWNER_COUNT; owner-- > 0;)
        if (blocks[owner]) {
            textFormat(out, "%s%s %s", separator, ownerName(owner),
                       figureCount(blocks[owner]).text);
            separator = ", ";
        }
    textPut(out, "\n");
}

/* `next` is the first group that does not end before the megablock. */
static MegablockRun countMegablock(const Heap *heap, Addr start, size_t *next)
{
    MegablockRun run = {start, start + MEGABLOCK_BYTES, {0}};
    for (; *next < heap->groups.count && heap->groups.items[*next].start < run.end; ++*next) {
        const BlockGroup *group = &heap->groups.items[*next];
        run.blocks[group->owner] += group->blocks < USABLE_BLOCKS ? group->blocks : USABLE_BLOCKS;
        if (groupEnd(group) > run.end)
            break;
    }
    return run;
}

bool answerMegablocks(const Question *question)
{
    const Heap *heap = question->heap;
    Text *out = question->out;
    uint64_t rows = 0;
    MegablockRun run = {0};
    for (size_t i = 0, next = 0; i <= heap->megablocks.count; i++) {
        MegablockRun one = {0};
        if (i < heap->megablocks.count)
            one = countMegablock(heap, heap->megablocks.items[i], &next);
        if (one.start == run.end && memcmp(one.blocks, run.blocks, sizeof run.blocks) == 0) {
            run.end = one.end;
            continue;
        }
        if (run.end && rows++ < question->amount) {
            textFormat(out, ADDRESS " x %-4" PRIu64 " ", run.start,
                       (run.end - run.start) / MEGABLOCK_BYTES);
            putOwners(out, run.blocks);
        }
        run = one;
    }
    putOmitted(out, rows, question->amount, "rows");
    Pool pool = {0};
    BlockTotals totals = countBlocks(heap, &pool);
    textFormat(out, "%s, %s: ", figureOf(totals.megablocks, "megablock").text,
               figureOf(totals.megablocks * USABLE_BLOCKS, "block").text);
    putOwners(out, totals.byOwner);
    poolFree(&pool);
    return true;
}
