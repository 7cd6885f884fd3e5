#include "diag/Sprint.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { BLOCK_WORDS = BLOCK_BYTES / WORD_BYTES, BLOCKS = MEGABLOCK_BYTES / BLOCK_BYTES };
enum { STRANGERS_PER_LOOK = 61, WIDE_RUN = 256, BATCH = 32, POPS_PER_TRIAL = 2048 };

/* A plain info table, and the closures counted for it. */
typedef struct Kind {
    Addr address;
    uint64_t count;
    const Info *info;
    uint32_t words;
    uint16_t first, end; /* of its pointers; `end` is 0 if it has none */
} Kind;

/* A megablock's stretch, with arrays that begin where the stretch does. */
typedef struct Track {
    Stretch stretch;
    uint64_t *marks;
    uint32_t *blocks;
    bool admitted;
} Track;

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

/* Opens a megablock's ordinary blocks to the loop. Its last block stays shut, so that no closure
 * that the loop reads can run past the megablock's end. */
static void admit(Sprint *sprint, uint64_t number)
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

static __attribute__((noinline, cold)) void askAboutPointer(Sprint *sprint, uint64_t pointer)
{
    Cell cell;
    if (!indexCellOf(&sprint->graph->index, pointer, &cell))
        sprint->recentStatics[pointer / WORD_BYTES % RECENT_STATICS] = untagged(pointer);
    else if (!sprint->tracks[cell >> CELL_SHIFT].admitted)
        admit(sprint, cell >> CELL_SHIFT);
    sprint->help.markPointer(sprint->help.context, pointer);
}

static __attribute__((noinline, cold)) void askAboutNode(Sprint *sprint, Cell cell)
{
    if (!sprint->tracks[cell >> CELL_SHIFT].admitted)
        admit(sprint, cell >> CELL_SHIFT);
    sprint->help.visitNode(sprint->help.context, cell);
}

/* The elements of a long list or a wide array would flood the work stack while their info table is
 * unknown, so now and then one is looked at early. That must evict no Kind: the loop may need it.
 */
static __attribute__((noinline, cold)) void putOff(Sprint *sprint, Cell cell, const Kind *slot)
{
    workPush(&sprint->graph->work, cell);
    if (!slot->info && ++sprint->strangers % STRANGERS_PER_LOOK == 0)
        sprint->help.meetNode(sprint->help.context, cell);
}

/* The loop's state. It stays in registers, because all that takes it is inlined. */
typedef struct Runner {
    Sprint *sprint;
    Kind *kinds;
    Track here; /* a copy of sprint->current */
} Runner;

#define INLINE static inline __attribute__((always_inline))

/* Gives the cell's place in its stretch. */
INLINE uint64_t moveTo(Runner *runner, Cell cell)
{
    runner->sprint->current = &runner->sprint->tracks[cell >> CELL_SHIFT];
    runner->here = *runner->sprint->current;
    return cell - runner->here.stretch.firstCell;
}

INLINE void tally(const Runner *runner, Kind *kind, uint64_t at)
{
    kind->count++;
    runner->here.blocks[at / BLOCK_WORDS] += kind->words;
}

/* Finds a pointer's place in the stretch. False if it has been dealt with another way. */
INLINE bool locate(Runner *runner, uint64_t pointer, uint64_t *at)
{
    Sprint *sprint = runner->sprint;
    *at = pointer / WORD_BYTES - runner->here.stretch.firstWord;
    if (*at >= runner->here.stretch.wordCount) {
        Cell cell;
        if (sprint->recentStatics[pointer / WORD_BYTES % RECENT_STATICS] == untagged(pointer))
            return false;
        if (UNLIKELY(!indexCellOf(&sprint->graph->index, pointer, &cell))) {
            askAboutPointer(sprint, pointer);
            return false;
        }
        *at = moveTo(runner, cell);
    }
    if (!UNLIKELY(runner->here.blocks[*at / BLOCK_WORDS] == 0))
        return true;
    askAboutPointer(sprint, pointer);
    runner->here = *sprint->current;
    return false;
}

/* Marks some fields. Leaves are counted at once; the first other node is counted and returned; and
 * the rest wait on the work stack. So a list's tail waits for its head. If that node is the last
 * field, as on a list or a chain, its own fields follow at once. */
INLINE const uint64_t *markRun(Runner *runner, const uint64_t *field, const uint64_t *end)
{
    const uint64_t *next = NULL;
    for (uint64_t at; field < end;) {
        if (!locate(runner, *field++, &at) || !bitClaim(runner->here.marks, at))
            continue;
        const uint64_t *words = runner->here.stretch.words + at;
        Kind *kind = &runner->kinds[plainSlot(words[0])];
        graphPrefetchAround(words);
        if (UNLIKELY(kind->address != words[0])) {
            putOff(runner->sprint, runner->sprint->current->stretch.firstCell + at, kind);
            continue;
        }
        if (kind->end && next) {
            workPush(&runner->sprint->graph->work, runner->sprint->current->stretch.firstCell + at);
            continue;
        }
        tally(runner, kind, at);
        if (kind->end && field == end) {
            field = firstField(words, kind->first);
            end = words + kind->end;
        } else if (kind->end) {
            next = words;
        }
    }
    return next;
}

/* Follows a node that has been counted, for as long as markRun gives another. */
INLINE void follow(Runner *runner, const uint64_t *words)
{
    while (words) {
        const Kind *kind = &runner->kinds[plainSlot(words[0])];
        words = markRun(runner, firstField(words, kind->first), words + kind->end);
    }
}

/* The collector lays an array's elements side by side. So while they are new leaves of one kind
 * that share a word of marks, all is counted in registers. Gives the first field that is not. */
INLINE const uint64_t *markNeighbours(Runner *runner, const uint64_t *field, const uint64_t *end)
{
    const Track *here = &runner->here;
    uint64_t first = *field / WORD_BYTES - here->stretch.firstWord, base = first / 64 * 64;
    if (first >= here->stretch.wordCount || here->blocks[first / BLOCK_WORDS] == 0)
        return field;
    const uint64_t *words = here->stretch.words + base, *from = field;
    Addr address = words[first - base];
    Kind *kind = &runner->kinds[plainSlot(address)];
    if (kind->address != address || kind->end)
        return field;
    uint64_t marks = here->marks[base / 64], origin = here->stretch.firstWord + base;
    for (uint64_t at; field < end && (at = *field / WORD_BYTES - origin) < 64 &&
                      !(marks >> at & 1) && words[at] == address;
         field++) {
        __builtin_prefetch(words + at + PREFETCH_WORDS);
        marks |= (uint64_t)1 << at;
    }
    here->marks[base / 64] = marks;
    kind->count += field - from;
    here->blocks[base / BLOCK_WORDS] += (field - from) * kind->words;
    return field;
}

/* Note [Batches]
 * Where pointers lead to random places, a depth-first walk waits for memory at every step. Such a
 * walk also leaves many nodes on the work stack. Then they can come off it a batch at a time, with
 * each stage done for the whole batch, so that the waits overlap. That is slower where the
 * collector has laid children beside their parents, which it cannot do for shared ones. So a batch
 * is tried now and then, and more follow while they meet marked nodes. They make the stack grow
 * faster, so they stop at half its capacity.
 */
INLINE bool isCrowded(const WorkStack *work)
{
    return work->count >= BATCH && work->count < work->capacity / 2;
}

/* Marks some fields, and leaves the new nodes unread on the work stack. Counts those in the stretch
 * that were marked already. */
INLINE uint64_t pushRun(Runner *runner, const uint64_t *field, const uint64_t *end)
{
    uint64_t marked = 0;
    for (const Track *here = &runner->here; field < end; field++) {
        uint64_t at = *field / WORD_BYTES - here->stretch.firstWord;
        if (at < here->stretch.wordCount && bitIsSet(here->marks, at)) {
            marked++;
        } else if (locate(runner, *field, &at) && bitClaim(here->marks, at)) {
            __builtin_prefetch(here->stretch.words + at);
            workPush(&runner->sprint->graph->work, runner->sprint->current->stretch.firstCell + at);
        }
    }
    return marked;
}

/* Counts a node from the work stack and gives its words; NULL if it needs help. */
INLINE const uint64_t *countPlain(Runner *runner, Cell cell)
{
    uint64_t at = cell - runner->sprint->current->stretch.firstCell;
    if (UNLIKELY(at >= runner->here.stretch.wordCount))
        at = moveTo(runner, cell);
    if (!UNLIKELY(runner->here.blocks[at / BLOCK_WORDS] == 0)) {
        const uint64_t *words = runner->here.stretch.words + at;
        Kind *kind = &runner->kinds[plainSlot(words[0])];
        if (!UNLIKELY(kind->address != words[0])) {
            tally(runner, kind, at);
            return words;
        }
    }
    return NULL;
}

/* The same, but it gets the help. */
INLINE const uint64_t *countNode(Runner *runner, Cell cell)
{
    const uint64_t *words = countPlain(runner, cell);
    if (UNLIKELY(!words)) {
        askAboutNode(runner->sprint, cell);
        runner->here = *runner->sprint->current;
    }
    return words;
}

typedef struct Run {
    const uint64_t *field, *end;
} Run;

INLINE void fetchMarks(const Track *here, Run run)
{
    for (uint64_t at; run.field < run.end; run.field++)
        if ((at = *run.field / WORD_BYTES - here->stretch.firstWord) < here->stretch.wordCount)
            __builtin_prefetch(&here->marks[at / 64]);
}

/* True if the nodes share much. */
static bool markBatch(Sprint *sprint)
{
    Runner runner = {sprint, sprint->kinds, *sprint->current};
    WorkStack *work = &sprint->graph->work;
    Cell cells[BATCH];
    Run runs[BATCH], *last = runs;
    work->count -= BATCH;
    for (size_t i = 0; i < BATCH; i++) {
        cells[i] = work->cells[work->count + i];
        stretchPrefetch(&runner.here.stretch, cells[i]);
        __builtin_prefetch(&sprint->blocks[blockOf(cells[i])]);
    }
    for (size_t i = 0; i < BATCH; i++) {
        const uint64_t *words = countNode(&runner, cells[i]);
        if (!words)
            continue;
        const Kind *kind = &runner.kinds[plainSlot(words[0])];
        *last = (Run){words + kind->first, words + kind->end};
        fetchMarks(&runner.here, *last++);
    }
    uint64_t marked = 0;
    for (const Run *run = runs; run < last; run++)
        marked += pushRun(&runner, run->field, run->end);
    return marked >= BATCH;
}

static __attribute__((noinline)) void markBatches(Sprint *sprint)
{
    sprint->batching = true;
    while (isCrowded(&sprint->graph->work) && markBatch(sprint))
        continue;
    sprint->batching = false;
}

/* Follows what a part of a wide array has left on the work stack, while that is still in the cache.
 * Help would recurse, so a node that needs it sinks to the bottom and stays. */
static __attribute__((noinline)) void drainAbove(Sprint *sprint, size_t bottom)
{
    Runner runner = {sprint, sprint->kinds, *sprint->current};
    WorkStack *work = &sprint->graph->work;
    while (work->count > bottom) {
        Cell cell = work->cells[--work->count];
        const uint64_t *words = countPlain(&runner, cell);
        follow(&runner, words);
        if (UNLIKELY(!words)) {
            work->cells[work->count++] = work->cells[bottom];
            work->cells[bottom++] = cell;
        }
    }
}

void sprintFields(Sprint *sprint, const uint64_t *fields, uint64_t count)
{
    Runner runner = {sprint, sprint->kinds, *sprint->current};
    const uint64_t *end = fields + count;
    while (end - fields > WIDE_RUN) {
        const uint64_t *from = fields;
        fields = markNeighbours(&runner, from, end - WIDE_RUN);
        if (fields - from < 2) {
            size_t bottom = sprint->graph->work.count;
            follow(&runner, markRun(&runner, fields, fields + WIDE_RUN));
            drainAbove(sprint, bottom);
            runner.here = *sprint->current;
            fields += WIDE_RUN;
        }
    }
    if (sprint->batching)
        pushRun(&runner, fields, end);
    else
        follow(&runner, markRun(&runner, fields, end));
}

void sprintDrain(Sprint *sprint)
{
    Runner runner = {sprint, sprint->kinds, *sprint->current};
    for (Cell cell, pops = 1; workPop(&sprint->graph->work, &cell); pops++) {
        follow(&runner, countNode(&runner, cell));
        if (UNLIKELY(pops % POPS_PER_TRIAL == 0)) {
            markBatches(sprint);
            runner.here = *sprint->current;
        }
    }
}
