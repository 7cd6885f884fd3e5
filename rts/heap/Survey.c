/* A block cannot be parsed from its start, since an updated thunk has lost its size. So each word
 * that could be the header of a mutable object is taken for one. A mistake only adds a block to
 * those that are copied. */
#include "heap/Survey.h"

#include "heap/Index.h"
#include "heap/ghc/Ghc.h"

#include <stdlib.h>

enum { STEP_BYTES = 128 << 10, KNOWN_HEADERS = 4096 };

/* A state is 0, or these flags and how full the group was: the collector adds to some blocks. */
enum { SEEN = 1, HAS_MUTABLE = 2 };

static uint32_t seenState(const BlockGroup *group)
{
    return (uint32_t)(group->free - group->start) / WORD_BYTES * WORD_BYTES | SEEN;
}

static uint32_t stateOf(const Survey *survey, const BlockGroup *group)
{
    uint64_t block = (group->start - survey->low) / BLOCK_BYTES;
    return survey->states && block < survey->blocks ? survey->states[block] : 0;
}

static bool holdsOnlyData(const BlockGroup *group)
{
    return group->owner == OWNER_PINNED || group->owner == OWNER_COMPACT;
}

static bool needsSurvey(const Survey *survey, const Heap *heap, const BlockGroup *group)
{
    return groupIsOld(heap, group) && !holdsOnlyData(group) &&
           (stateOf(survey, group) & ~HAS_MUTABLE) != seenState(group);
}

bool surveyMayChange(const Survey *survey, const BlockGroup *group)
{
    return !holdsOnlyData(group) && stateOf(survey, group) != seenState(group);
}

uint64_t surveyRenew(Survey *survey, const Heap *heap)
{
    if (survey->majorCollections != heap->majorCollections ||
        survey->low != heap->megablocks.items[0]) {
        surveyFree(survey);
        survey->majorCollections = heap->majorCollections;
        survey->low = heap->megablocks.items[0];
    }
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->groups.count; i++)
        if (needsSurvey(survey, heap, &heap->groups.items[i]))
            bytes += (uint64_t)heap->groups.items[i].blocks * BLOCK_BYTES;
    return bytes;
}

typedef struct Scanner {
    Memory *memory;
    Span code;       /* of the runtime, which has the info table of every mutable object */
    Addr start, end; /* of what `words` holds */
    uint64_t words[STEP_BYTES / WORD_BYTES];
    uint64_t immutable[KNOWN_HEADERS]; /* words that are known to be no such header */
} Scanner;

static bool isMutableHeader(Scanner *scanner, uint64_t word)
{
    ClosureType type = closureTypeAt(scanner->memory, word);
    /* The runtime relinks its queues, which are PRIM. WHITEHOLE is the lock on an MVar. */
    if (closureTraits(type) & IS_MUTABLE || type == CT_PRIM || type == CT_WHITEHOLE)
        return true;
    scanner->immutable[word / WORD_BYTES % KNOWN_HEADERS] = word;
    return false;
}

static bool hasMutableHeader(Scanner *scanner, const uint64_t *word, const uint64_t *end)
{
    Addr start = scanner->code.start, size = scanner->code.end - start;
    Addr misaligned = memoryMachine(scanner->memory)->infoAlignment - 1;
    for (; word < end; word++)
        if (*word - start < size && !(*word & misaligned) &&
            scanner->immutable[*word / WORD_BYTES % KNOWN_HEADERS] != *word &&
            isMutableHeader(scanner, *word))
            return true;
    return false;
}

/* A large object is alone in its group. What cannot be read may be anything. */
static bool hasMutable(Scanner *scanner, const BlockGroup *group)
{
    bool isLarge = group->owner == OWNER_LARGE;
    Addr end = isLarge ? group->start + WORD_BYTES : group->free;
    if (end - group->start > STEP_BYTES)
        return true;
    if (group->start < scanner->start || end > scanner->end) {
        Addr ahead = group->start + STEP_BYTES, last = (group->start | (MEGABLOCK_BYTES - 1)) + 1;
        scanner->start = group->start;
        scanner->end = isLarge ? end : ahead < last ? ahead : last;
        if (end > scanner->end || !memoryReadSource(scanner->memory, scanner->start, scanner->words,
                                                    scanner->end - scanner->start)) {
            scanner->end = 0;
            return true;
        }
    }
    const uint64_t *words = scanner->words + (group->start - scanner->start) / WORD_BYTES;
    return hasMutableHeader(scanner, words, words + (end - group->start) / WORD_BYTES);
}

static bool coverHeap(Survey *survey, const Heap *heap)
{
    size_t blocks = (heap->index->span << MEGABLOCK_SHIFT) / BLOCK_BYTES;
    if (blocks <= survey->blocks)
        return true;
    uint32_t *states = calloc(blocks, sizeof *states);
    if (!states)
        return false;
    for (size_t i = 0; i < survey->blocks; i++)
        if (survey->states[i])
            states[i] = survey->states[i];
    free(survey->states);
    survey->states = states;
    survey->blocks = blocks;
    return true;
}

bool surveyHeap(Survey *survey, Heap *heap)
{
    enum { GROUPS_PER_CHECK = 1024 };
    Scanner *scanner = coverHeap(survey, heap) ? calloc(1, sizeof *scanner) : NULL;
    if (!scanner)
        return false;
    scanner->memory = heap->memory;
    scanner->code = heap->target->rtsMap->code;
    for (size_t i = 0; i < heap->groups.count && (i % GROUPS_PER_CHECK || !heapIsSpoiled(heap));
         i++) {
        const BlockGroup *group = &heap->groups.items[i];
        if (needsSurvey(survey, heap, group))
            survey->states[(group->start - survey->low) / BLOCK_BYTES] =
                seenState(group) | (hasMutable(scanner, group) ? HAS_MUTABLE : 0);
    }
    free(scanner);
    return true;
}

void surveyFree(Survey *survey)
{
    free(survey->states);
    survey->states = NULL;
    survey->blocks = 0;
}
