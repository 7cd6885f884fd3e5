#include "diag/Sprint.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { STRANGERS_PER_LOOK = 61, WIDE_RUN = 256, BATCH = 16, STAGES = 2, POPS_PER_TRIAL = 4096 };

static __attribute__((noinline, cold)) void askAboutPointer(Sprint *sprint, uint64_t pointer)
{
    Cell cell;
    if (!indexCellOf(&sprint->graph->index, pointer, &cell))
        sprint->recentStatics[pointer / WORD_BYTES % RECENT_STATICS] = untagged(pointer);
    else if (!sprint->tracks[cell >> CELL_SHIFT].admitted)
        sprintAdmit(sprint, cell >> CELL_SHIFT);
    sprint->help.markPointer(sprint->help.context, pointer);
}

static __attribute__((noinline, cold)) void askAboutNode(Sprint *sprint, Cell cell)
{
    if (!sprint->tracks[cell >> CELL_SHIFT].admitted)
        sprintAdmit(sprint, cell >> CELL_SHIFT);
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
 * walk also leaves many nodes on the work stack. Then they can come off it a batch at a time, and
 * go through a pipeline, so that the waits overlap. That is slower where the collector has laid
 * children beside their parents, which it cannot do for shared ones. So a few batches are tried now
 * and then, and more follow while they meet marked nodes. They make the stack grow faster, so they
 * stop at half its capacity.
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

/* Counts a node, and fetches the marks of what it points at. */
INLINE Run openNode(Runner *runner, Cell cell)
{
    const uint64_t *words = cell == NO_CELL ? NULL : countNode(runner, cell);
    if (!words)
        return (Run){0};
    const Kind *kind = &runner->kinds[plainSlot(words[0])];
    const Track *here = &runner->here;
    Run run = {words + kind->first, words + kind->end};
    for (const uint64_t *field = run.field; field < run.end; field++) {
        uint64_t at = *field / WORD_BYTES - here->stretch.firstWord;
        if (at < here->stretch.wordCount)
            prefetchFar(&here->marks[at / 64]);
    }
    return run;
}

/* The nodes that have left the work stack: some are being fetched, and others' marks are. */
typedef struct Pipeline {
    Cell cells[BATCH];
    Run runs[BATCH];
} Pipeline;

/* Moves each node one stage on, and takes in new ones if asked. Counts as pushRun does. */
static uint64_t advance(Sprint *sprint, Pipeline *pipeline, bool feeding)
{
    Runner runner = {sprint, sprint->kinds, *sprint->current};
    WorkStack *work = &sprint->graph->work;
    uint64_t marked = 0;
    for (size_t i = 0; i < BATCH; i++) {
        marked += pushRun(&runner, pipeline->runs[i].field, pipeline->runs[i].end);
        pipeline->runs[i] = openNode(&runner, pipeline->cells[i]);
        pipeline->cells[i] = NO_CELL;
        if (feeding && work->count > 0) {
            Cell cell = pipeline->cells[i] = work->cells[--work->count];
            stretchPrefetch(&runner.here.stretch, cell);
            __builtin_prefetch(&sprint->blocks[blockOf(cell)]);
        }
    }
    return marked;
}

static __attribute__((noinline)) void markBatches(Sprint *sprint)
{
    const WorkStack *work = &sprint->graph->work;
    if (!isCrowded(work))
        return;
    Pipeline pipeline = {0};
    for (size_t i = 0; i < BATCH; i++)
        pipeline.cells[i] = NO_CELL;
    sprint->batching = true;
    for (int stage = 0; stage < STAGES; stage++)
        advance(sprint, &pipeline, true);
    while (isCrowded(work) && advance(sprint, &pipeline, true) >= BATCH)
        continue;
    for (int stage = 0; stage < STAGES; stage++)
        advance(sprint, &pipeline, false);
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
