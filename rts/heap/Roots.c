/* The roots, as the collector sees them. Sparks and stable names are not among them: the collector
 * drops those whose closures nothing else keeps. */
#include "base/CycleCheck.h"
#include "base/Table.h"
#include "heap/HeapReader.h"
#include "heap/Thread.h"

#include <inttypes.h>
#include <string.h>

enum {
    C_STACK_WORDS = 4096, /* how deep in C code a Haskell stack pointer is looked for */
    FRAME_SEARCH_WORDS = 4096,
};

static bool addRoot(Heap *heap, Addr closure, RootKind kind, uint32_t index)
{
    return VECTOR_PUSH(heap->roots, (Root){closure, kind, index});
}

static bool isInHeap(const Heap *heap, Addr address)
{
    Cell cell;
    return heapCellOf(heap, address, &cell);
}

static bool currentClosure(Heap *heap, Addr address, Closure *closure)
{
    Addr copy = forwardingAddress(heap, address);
    heap->collecting |= copy != 0;
    return closureAt(heap, copy ? copy : address, closure);
}

static bool isThread(Heap *heap, Addr address, Closure *tso)
{
    return currentClosure(heap, address, tso) && tso->info->type == CT_TSO;
}

static bool hasStack(Heap *heap, const Closure *tso, Closure *stack)
{
    return currentClosure(heap, tso->words[TSO_STACK_WORD], stack) && stack->info->type == CT_STACK;
}

/* Every TSO layout has these three pointers in other places. */
static bool threadFitsLayout(Heap *heap, const Closure *tso)
{
    const Layout *layout = heap->target->layout;
    const FieldAt fields[] = {layout->tso.trec, layout->tso.blockedExceptions,
                              layout->tso.blockingQueues};
    Closure closure;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!currentClosure(heap, tso->words[fields[i].offset / WORD_BYTES], &closure) ||
            closure.info->type == CT_ARR_WORDS)
            return false;
    return threadOf(heap, tso).state != THREAD_STATE_UNKNOWN && hasStack(heap, tso, &closure);
}

static bool addThreads(HeapReader *reader, Addr address)
{
    Heap *heap = reader->heap;
    Closure tso;
    for (CycleCheck lap = {0}; isInHeap(heap, address); address = tso.words[TSO_GLOBAL_LINK_WORD]) {
        if (hasCycled(&lap, address) || !isThread(heap, address, &tso)) {
            noteMismatch(reader, "a list of threads breaks at 0x%" PRIx64, address);
            break;
        }
        if (threadOf(heap, &tso).state == THREAD_FINISHED)
            continue;
        /* With a tested layout this is damage, which the analyses can describe. */
        if (!heap->target->layout->tested && !threadFitsLayout(heap, &tso))
            noteMismatch(reader, "the thread at 0x%" PRIx64 " does not decode", address);
        if (!addRoot(heap, tso.address, ROOT_THREAD, 0))
            return false;
    }
    return true;
}

/* The first thread leads to the others, and is a root already unless it has finished. */
static bool addRunQueue(Heap *heap, Addr address)
{
    Closure tso;
    return !isInHeap(heap, address) || !isThread(heap, address, &tso) ||
           threadOf(heap, &tso).state != THREAD_FINISHED ||
           addRoot(heap, tso.address, ROOT_RUNTIME, 0);
}

/* A weak pointer that was finalized by hand stays on its list, as a constructor, until a GC. */
static bool addWeaks(HeapReader *reader, Addr address)
{
    Heap *heap = reader->heap;
    Closure weak;
    for (CycleCheck lap = {0}; address;) {
        Addr here = address;
        if (hasCycled(&lap, here) || !currentClosure(heap, here, &weak) ||
            (weak.info->type != CT_WEAK && !(weak.info->traits & IS_CONSTRUCTOR)) ||
            !memoryWord(heap->memory, wordAddress(&weak, WEAK_LINK_WORD), &address)) {
            noteMismatch(reader, "a list of weak pointers breaks at 0x%" PRIx64, here);
            break;
        }
        if (weak.info->type == CT_WEAK && !addRoot(heap, weak.address, ROOT_WEAK, 0))
            return false;
    }
    return true;
}

/* A stale guess does no harm: a WEAK that is taken off its list becomes a DEAD_WEAK. */
static bool addGuessedWeaks(Heap *heap, Addr address)
{
    Closure weak;
    for (CycleCheck lap = {0}; !hasCycled(&lap, address); address = weak.words[WEAK_LINK_WORD]) {
        const BlockGroup *group = heapGroupAt(heap, address);
        if (!group || !(group->flags & GROUP_SEGMENT) || !closureAt(heap, address, &weak) ||
            weak.size <= WEAK_LINK_WORD ||
            (weak.info->type != CT_WEAK && strcmp(weak.info->censusName, "DEAD_WEAK") != 0))
            break;
        if (weak.info->type == CT_WEAK && !addRoot(heap, weak.address, ROOT_WEAK, 0))
            return false;
    }
    return true;
}

/* The nonmoving collector may be moving threads and weak pointers from one list to another. */
static bool dropRepeats(Heap *heap)
{
    Table seen = {0};
    size_t kept = 0;
    bool fine = true;
    for (size_t i = 0; i < heap->roots.count; i++) {
        Root root = heap->roots.items[i];
        bool listed = root.kind == ROOT_THREAD || root.kind == ROOT_WEAK;
        if (listed && tableFind(&seen, root.closure))
            continue;
        fine &= !listed || tablePut(&seen, root.closure, 0);
        heap->roots.items[kept++] = root;
    }
    heap->roots.count = kept;
    tableFree(&seen);
    return fine;
}

static bool addCafs(HeapReader *reader, Addr address)
{
    Heap *heap = reader->heap;
    for (CycleCheck lap = {0}; untagged(address);) {
        Addr caf = untagged(address);
        if (hasCycled(&lap, caf) ||
            !memoryWord(heap->memory, caf + wordOffset(heap->target->layout, STATIC_LINK_WORD),
                        &address)) {
            noteMismatch(reader, "a list of CAFs breaks at 0x%" PRIx64, caf);
            break;
        }
        if (!addRoot(heap, caf, ROOT_CAF, 0))
            return false;
    }
    return true;
}

static bool addStablePointers(HeapReader *reader)
{
    Heap *heap = reader->heap;
    Addr table = reader->inventory->stablePointers;
    uint64_t count = reader->inventory->stablePointerCount, bytes = count * WORD_BYTES;
    const uint64_t *entries = memoryView(heap->memory, table, bytes);
    if (count && !entries)
        noteMismatch(reader, "the table of stable pointers cannot be read");
    for (uint64_t i = 0; entries && i < count; i++)
        if (entries[i] && entries[i] - table >= bytes &&
            !addRoot(heap, entries[i], ROOT_STABLE_POINTER,
                     i + heap->target->layout->firstStablePointer))
            return false;
    return true;
}

/* Note [Running stacks]
 *
 * While Haskell code runs, its stack pointer is in a register, and the `sp` in the STACK is stale.
 * In a call to C, that may have been saved on the C stack. Nor need it point at a frame: code
 * builds a frame word by word, and reuses the slots of the frame that it was entered by. So we look
 * upward for the first word from which frames parse to the very end, and distrust even that frame
 * unless it is of a kind that no code overwrites. The words below it, and the registers, may be
 * pointers.
 */
typedef struct Running {
    const Registers *registers; /* NULL if no OS thread is at work on the stack */
    uint64_t word;              /* where in the STACK the stack pointer is */
} Running;

static bool pointsInto(const Closure *stack, Addr sp, Running *running)
{
    running->word = (sp - wordAddress(stack, 0)) / WORD_BYTES;
    return sp % WORD_BYTES == 0 && running->word >= STACK_FIRST_WORD && running->word < stack->size;
}

static Running findRunning(Heap *heap, const Closure *stack)
{
    size_t count;
    const Registers *threads = memoryThreads(heap->memory, &count);
    Running running = {0};
    for (size_t i = 0; i < count; i++)
        if (pointsInto(stack, threads[i].haskellSp, &running))
            return (Running){&threads[i], running.word};
    for (uint64_t depth = 0, word; depth < C_STACK_WORDS; depth++)
        for (size_t i = 0; i < count; i++)
            if (memoryWord(heap->memory, threads[i].sp + depth * WORD_BYTES, &word) &&
                pointsInto(stack, word, &running))
                return (Running){&threads[i], running.word};
    if (!pointsInto(stack, stack->words[STACK_SP_WORD], &running))
        running.word = stack->size;
    return running;
}

static bool parsesFrom(Heap *heap, const Closure *stack, uint64_t word, Closure *first)
{
    Frames frames = {wordAddress(stack, word), stack->words + word, stack->words + stack->size};
    if (!nextFrame(heap, &frames, first))
        return false;
    Closure frame = *first, last = *first;
    while (nextFrame(heap, &frames, &frame))
        last = frame;
    return frames.next == frames.end &&
           (last.info->type == CT_STOP_FRAME || last.info->type == CT_UNDERFLOW_FRAME);
}

/* Leaves out words that point past what is in use, where old closures still look whole. */
static bool addRegisters(Heap *heap, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const BlockGroup *group = heapGroupAt(heap, words[i]);
        bool stale = words[i] == 0 || (group && untagged(words[i]) >= group->free);
        if (!stale && !addRoot(heap, words[i], ROOT_REGISTER, 0))
            return false;
    }
    return true;
}

static bool addRunningThread(Heap *heap, Addr address)
{
    Closure tso, stack, first;
    if (!isThread(heap, address, &tso) || !hasStack(heap, &tso, &stack))
        return true;
    Running running = findRunning(heap, &stack);
    uint64_t word = running.word, limit = word + FRAME_SEARCH_WORDS;
    while (word < stack.size && word < limit && !parsesFrom(heap, &stack, word, &first))
        word++;
    if (word >= stack.size || word >= limit) {
        word = stack.size;
    } else if (first.info->type == CT_RET_SMALL || first.info->type == CT_RET_BIG) {
        word += first.size;
        if (!addRegisters(heap, &first.info->srt, 1))
            return false;
    }
    RunningStack found = {stack.address, wordAddress(&stack, word)};
    return VECTOR_PUSH(heap->runningStacks, found) &&
           addRegisters(heap, stack.words + running.word, word - running.word) &&
           (!running.registers ||
            addRegisters(heap, running.registers->others, COUNT_OF(running.registers->others)));
}

bool readRoots(HeapReader *reader)
{
    Heap *heap = reader->heap;
    const Inventory *inventory = reader->inventory;
    bool fine = true;
    for (size_t i = 0; fine && i < inventory->threadLists.count; i++)
        fine = addThreads(reader, inventory->threadLists.items[i]);
    fine = fine && addStablePointers(reader);
    for (size_t i = 0; fine && i < inventory->cafLists.count; i++)
        fine = addCafs(reader, inventory->cafLists.items[i]);
    for (size_t i = 0; fine && i < inventory->weakLists.count; i++)
        fine = addWeaks(reader, inventory->weakLists.items[i]);
    for (size_t i = 0; fine && i < inventory->guessedWeakLists.count; i++)
        fine = addGuessedWeaks(heap, inventory->guessedWeakLists.items[i]);
    fine = fine && (!heap->nonmoving.generation || dropRepeats(heap));
    for (size_t i = 0; fine && i < inventory->runQueues.count; i++)
        fine = addRunQueue(heap, inventory->runQueues.items[i]);
    for (size_t i = 0; fine && i < inventory->roots.count; i++)
        fine = VECTOR_PUSH(heap->roots, inventory->roots.items[i]);
    for (size_t i = 0; fine && i < inventory->runningThreads.count; i++)
        fine = addRunningThread(heap, inventory->runningThreads.items[i]);
    return fine;
}
