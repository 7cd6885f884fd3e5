#include "heap/Thread.h"

#include "heap/names/Literals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NEXT_KILLED = 3, NEXT_COMPLETE = 4 };

/* By the number in why_blocked. */
static const ThreadState states[] = {
    THREAD_RUNNABLE,      THREAD_ON_MVAR,       THREAD_ON_BLACKHOLE,    THREAD_ON_IO,
    THREAD_ON_IO,         THREAD_ON_DELAY,      THREAD_ON_STM,          THREAD_ON_IO,
    THREAD_STATE_UNKNOWN, THREAD_STATE_UNKNOWN, THREAD_IN_FOREIGN_CALL, THREAD_IN_FOREIGN_CALL,
    THREAD_ON_THROWTO,    THREAD_MIGRATING,     THREAD_ON_MVAR};

static uint64_t fieldOf(const Closure *tso, FieldAt field)
{
    uint64_t value = 0;
    memcpy(&value, (const char *)tso->words + field.offset, field.width);
    return value;
}

Thread threadOf(const Heap *heap, const Closure *tso)
{
    const Layout *layout = heap->target->layout;
    uint64_t why = fieldOf(tso, layout->tso.whyBlocked), next = fieldOf(tso, layout->tso.whatNext);
    Thread thread = {
        .id = fieldOf(tso, layout->tso.id),
        .state = why < COUNT_OF(states) ? states[why] : THREAD_STATE_UNKNOWN,
        .stack = tso->words[TSO_STACK_WORD],
        .label = untagged(fieldOf(tso, layout->tso.label)),
    };
    if (thread.state == THREAD_RUNNABLE || thread.state == THREAD_ON_MVAR ||
        thread.state == THREAD_ON_BLACKHOLE || thread.state == THREAD_ON_THROWTO)
        thread.waitsOn = untagged(fieldOf(tso, layout->tso.blockInfo));
    if (next == NEXT_KILLED || next == NEXT_COMPLETE)
        thread.state = THREAD_FINISHED;
    return thread;
}

static int compareToLabel(const void *id, const void *label)
{
    return COMPARE(*(const uint64_t *)id, ((const ThreadLabel *)label)->thread);
}

static bool readLabel(Heap *heap, const Thread *thread, char *buffer, size_t size)
{
    memset(buffer, 0, size);
    const ThreadLabel *listed = heap->labels.count
                                    ? bsearch(&thread->id, heap->labels.items, heap->labels.count,
                                              sizeof *listed, compareToLabel)
                                    : NULL;
    Addr copy = thread->label ? forwardingAddress(heap, thread->label) : 0;
    Closure array;
    if (listed)
        memoryString(heap->memory, listed->text, buffer, size);
    else if (thread->label && closureAt(heap, copy ? copy : thread->label, &array) &&
             array.info->type == CT_ARR_WORDS)
        memoryRead(heap->memory, wordAddress(&array, BYTES_FIRST_WORD), buffer,
                   array.words[1] < size ? array.words[1] : size - 1);
    return buffer[0] != '\0';
}

bool threadReadLabel(Heap *heap, const Thread *thread, char *buffer, size_t size)
{
    char label[MAX_LITERAL_LABEL];
    bool isShown =
        readLabel(heap, thread, label, sizeof label) &&
        (heap->target->showsData || isLiteralOfProgram(heap->target, heap->memory, label));
    snprintf(buffer, size, "%s", isShown ? label : "");
    return isShown;
}

void threadsRememberLiteralLabels(Heap *heap)
{
    char label[MAX_LITERAL_LABEL];
    Closure tso;
    for (size_t i = 0; i < heap->roots.count; i++) {
        const Root *root = &heap->roots.items[i];
        if (root->kind != ROOT_THREAD || !closureAt(heap, root->closure, &tso) ||
            tso.info->type != CT_TSO)
            continue;
        Thread thread = threadOf(heap, &tso);
        if (readLabel(heap, &thread, label, sizeof label))
            isLiteralOfProgram(heap->target, heap->memory, label);
    }
}

const char *threadWaitName(ThreadState state)
{
    static const char *const names[] = {
        [THREAD_RUNNABLE] = "their turn to run",
        [THREAD_ON_MVAR] = "an MVar",
        [THREAD_ON_BLACKHOLE] = "a BLACKHOLE",
        [THREAD_ON_STM] = "an STM retry",
        [THREAD_ON_IO] = "input or output",
        [THREAD_ON_DELAY] = "a delay",
        [THREAD_IN_FOREIGN_CALL] = "a foreign call",
        [THREAD_ON_THROWTO] = "a throwTo",
        [THREAD_MIGRATING] = "a move to another capability",
        [THREAD_FINISHED] = "nothing",
        [THREAD_STATE_UNKNOWN] = "something unknown",
    };
    return names[state];
}
