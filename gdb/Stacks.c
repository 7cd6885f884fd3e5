/* Answers about threads and their stacks. */
#include "Answers.h"
#include "diag/query/Threads.h"
#include "diag/snapshot/Blackholes.h"

#include <stdlib.h>

enum {
    MAX_FRAMES = 1 << 22,
    FRAME_BYTES = 240,
    PRINTED_FRAMES = 4,
    THREADS_TRACED = 10,
};

static void putThread(const Question *question, const ListedThread *listed)
{
    Text *out = question->out;
    const Thread *thread = &listed->thread;
    Waiter waiter;
    textFormat(out, "thread %" PRIu64, thread->id);
    char label[MAX_THREAD_LABEL];
    if (threadReadLabel(question->heap, thread, label, sizeof label)) {
        textPut(out, " \"");
        textName(out, label, sizeof label);
        textPut(out, "\"");
    }
    textFormat(out, " (TSO " ADDRESS "): %s", listed->tso.address, stateOfThread(listed).text);
    Addr object = waiterAt(question->heap, &listed->tso, &waiter) ? waiter.blackhole
                  : thread->state == THREAD_RUNNABLE              ? 0
                                                                  : thread->waitsOn;
    if (object) {
        textPut(out, ", ");
        putBrief(question, object, 1);
    }
    textPut(out, "\n");
}

bool answerThreads(const Question *question)
{
    ThreadList list = {0};
    bool listed = listThreads(question->heap, &list);
    for (size_t i = 0; i < list.count && i < question->amount; i++)
        putThread(question, &list.items[i]);
    putOmitted(question->out, list.count, question->amount, "threads");
    if (list.count == 0)
        textPut(question->out, "no thread was found\n");
    free(list.items);
    return listed || failNoMemory(question->error);
}

static void putFrame(const Question *question, const Closure *frame, unsigned depth)
{
    char text[FRAME_BYTES];
    frameText(question->heap, frame, (ClosureStyle){depth, .width = 6}, text, sizeof text);
    textPut(question->out, text);
}

bool printStack(const Question *question)
{
    Closure stack;
    StackTrace trace = {0};
    putAddressed(question, question->subject, 1);
    if (!closureAt(question->heap, question->subject, &stack) || stack.info->type != CT_STACK)
        return true;
    trace.problem = readFrames(question->heap, stack.address, PRINTED_FRAMES, &trace);
    textPut(question->out, " [");
    for (size_t i = 0; i < trace.frames.count; i++) {
        textPut(question->out, i ? ", " : "");
        putFrame(question, &trace.frames.items[i], 0);
    }
    textPut(question->out, !trace.problem ? "]" : trace.frames.count ? ", ...]" : "...]");
    free(trace.frames.items);
    return true;
}

static void putTrace(const Question *question, const StackTrace *trace)
{
    Text *out = question->out;
    size_t at = 0, period;
    for (size_t rows = 0; at < trace->frames.count && rows < question->amount; rows += period) {
        size_t folded = repeatsFrom(trace, at, &period);
        for (size_t end = at + period; at < end; at++) {
            textFormat(out, "#%-3zu ", at);
            putFrame(question, &trace->frames.items[at], 1);
            textPut(out, "\n");
        }
        if (folded)
            textFormat(out, "     ... %s more frames like the last %zu\n", figureCount(folded).text,
                       period);
        at += folded;
    }
    putOmitted(out, trace->frames.count, at, "frames");
    if (trace->problem)
        textFormat(out, "     %s at " ADDRESS "\n", trace->problem, trace->problemAt);
}

static void putBacktrace(const Question *question, const ListedThread *listed)
{
    StackTrace trace = {0};
    putThread(question, listed);
    if (listed->running)
        textPut(question->out, "     (it is running, so its youngest frames may be missing)\n");
    trace.problem = readFrames(question->heap, listed->thread.stack, MAX_FRAMES, &trace);
    putTrace(question, &trace);
    free(trace.frames.items);
}

/* Thread 0 means those that are running, or all if none is. */
bool answerBacktrace(const Question *question)
{
    ThreadList list = {0};
    bool listed = listThreads(question->heap, &list);
    bool anyRuns = false;
    uint64_t wanted = question->subject, found = 0;
    for (size_t i = 0; i < list.count; i++)
        anyRuns |= list.items[i].running != NULL;
    for (size_t i = 0; i < list.count; i++) {
        const ListedThread *one = &list.items[i];
        if (wanted ? wanted != one->thread.id && untagged(wanted) != one->tso.address
                   : anyRuns && !one->running)
            continue;
        if (found++ < THREADS_TRACED)
            putBacktrace(question, one);
    }
    putOmitted(question->out, found, THREADS_TRACED, "threads");
    free(list.items);
    if (!listed)
        return failNoMemory(question->error);
    return found > 0 || failWith(question->error, "there is no %sthread; `rts threads` lists them",
                                 wanted ? "such " : "");
}
