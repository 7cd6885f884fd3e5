/* The tables that Sprint.c runs on: how they are filled, and how their counts reach the Graph. */
#include "diag/Sprint.h"

enum { BLOCKS = MEGABLOCK_BYTES / BLOCK_BYTES };

static void layTracks(Sprint *sprint)
{
    Heap *heap = sprint->graph->heap;
    const Addr *megablocks = heap->megablocks.items;
    size_t count = heap->megablocks.count;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        Addr limit = memoryRunEnd(heap->memory, megablocks[first]);
        while (end < count && megablocks[end] == megablocks[end - 1] + MEGABLOCK_BYTES &&
               megablocks[end] < limit)
            end++;
        Cell cell = (Cell)first << CELL_SHIFT;
        Stretch stretch = {megablocks[first] / WORD_BYTES, (end - first) << CELL_SHIFT, cell, NULL};
        for (size_t i = first; i < end; i++)
            sprint->tracks[i] = (Track){stretch, sprint->graph->marks + cell / 64,
                                        sprint->blocks + blockOf(cell), false};
    }
    sprint->current = &sprint->tracks[count];
}

bool sprintOpen(Sprint *sprint, Graph *graph, SprintHelp help)
{
    size_t megablocks = graph->heap->megablocks.count + 1;
    *sprint = (Sprint){graph, help, calloc(megablocks, sizeof(Track)),
                       .blocks = calloc(megablocks, BLOCKS * sizeof(uint32_t)),
                       .kinds = calloc(PLAIN_SLOTS, sizeof(Kind))};
    if (!sprint->tracks || !sprint->blocks || !sprint->kinds)
        return false;
    /* An empty slot holds an address that belongs in another. */
    sprint->kinds[0].address = sprint->recentStatics[0] = WORD_BYTES;
    layTracks(sprint);
    return true;
}

static void retire(Graph *graph, const Kind *kind)
{
    if (kind->count > 0)
        graph->byInfo.items[kind->info->id].plain += kind->count;
}

/* The loop's weights take in the graph's few and replace them, so most pages of those stay
 * untouched. A megablock with a node in it has been admitted. */
static void handOver(Sprint *sprint)
{
    Graph *graph = sprint->graph;
    for (size_t i = 0; i < PLAIN_SLOTS; i++)
        retire(graph, &sprint->kinds[i]);
    uint64_t most = 0, words = 0;
    for (size_t i = 0; i < graph->heap->megablocks.count; i++) {
        const Track *track = &sprint->tracks[i];
        words = track->stretch.firstCell == (Cell)i << CELL_SHIFT ? 0 : words;
        for (size_t block = i * BLOCKS; track->admitted && block < (i + 1) * BLOCKS; block++) {
            uint32_t counted = sprint->blocks[block] - (sprint->blocks[block] > 0);
            sprint->blocks[block] = counted + graph->blockWords[block];
            words += counted;
        }
        if (words > most) {
            most = words;
            graph->stretch = track->stretch;
        }
    }
    free(graph->blockWords);
    graph->blockWords = sprint->blocks;
    sprint->blocks = NULL;
}

void sprintClose(Sprint *sprint)
{
    if (sprint->current)
        handOver(sprint);
    free(sprint->tracks);
    free(sprint->blocks);
    free(sprint->kinds);
    *sprint = (Sprint){0};
}

void sprintLearn(Sprint *sprint, const Info *info)
{
    size_t slot = plainSlot(info->address);
    Kind *kind = &sprint->kinds[slot];
    if (kind->info == info || sprint->graph->plain[slot] != info || info->words > BLOCK_WORDS)
        return;
    retire(sprint->graph, kind);
    uint16_t end = info->pointers > 0 ? info->firstPointer + info->pointers : 0;
    *kind = (Kind){info->address, 0, info, info->words, info->firstPointer, end};
}

void sprintAdmit(Sprint *sprint, uint64_t number)
{
    Heap *heap = sprint->graph->heap;
    const Stretch *stretch = &sprint->tracks[number].stretch;
    Cell cell = number << CELL_SHIFT;
    sprint->tracks[number].admitted = true;
    const uint64_t *words = heap->collecting ? NULL : heapWordsAt(heap, cell);
    if (!words)
        return;
    if (!stretch->words) {
        Track *first = &sprint->tracks[stretch->firstCell >> CELL_SHIFT];
        for (uint64_t i = 0; i < stretch->wordCount >> CELL_SHIFT; i++)
            first[i].stretch.words = words - (cell - stretch->firstCell);
    }
    for (uint64_t block = blockOf(cell); block < blockOf(cell) + BLOCKS - 1; block++)
        sprint->blocks[block] = (heap->index->uses[block] & (USE_OBJECTS | USE_PINNED)) != 0;
}
