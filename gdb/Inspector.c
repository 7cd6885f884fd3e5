#include "Inspector.h"

#include "Answers.h"
#include "attach/core/Core.h"
#include "base/Arch.h"
#include "heap/Recognise.h"

#include <stdlib.h>
#include <string.h>

struct Inspector {
    ReadBytes *read;
    Target *target;
    Text text;

    Pool pool;
    VECTOR(Mapping) mappings;
    VECTOR(Registers) threads;
    const char *core;
};

typedef enum Need {
    NEEDS_MEMORY,
    WANTS_HEAP, /* says less without one */
    NEEDS_HEAP,
    NEEDS_GRAPH, /* so its answer is only as exact as the roots */
} Need;

typedef struct Topic {
    const char *name;
    Answer *answer;
    Need need;
} Topic;

static const Topic topics[] = {
    {"print closure", printClosure, NEEDS_MEMORY},
    {"print descriptor", printDescriptor, NEEDS_MEMORY},
    {"print stack", printStack, NEEDS_MEMORY},
    {"closure", answerClosure, WANTS_HEAP},
    {"show", answerShow, NEEDS_MEMORY},
    {"largest", answerLargest, NEEDS_GRAPH},
    {"holders", answerHolders, NEEDS_GRAPH},
    {"instances", answerInstances, NEEDS_GRAPH},
    {"retained", answerRetained, NEEDS_GRAPH},
    {"waste", answerWaste, NEEDS_GRAPH},
    {"block", answerBlock, WANTS_HEAP},
    {"mblocks", answerMegablocks, NEEDS_HEAP},
    {"threads", answerThreads, NEEDS_HEAP},
    {"backtrace", answerBacktrace, NEEDS_HEAP},
    {"retainers", answerRetainers, NEEDS_GRAPH},
    {"census", answerCensus, NEEDS_GRAPH},
    {"leaks", answerLeaks, NEEDS_GRAPH},
    {"sanity", answerSanity, NEEDS_HEAP},
};

Inspector *inspectorOpen(ReadBytes *read)
{
    Inspector *inspector = calloc(1, sizeof *inspector);
    if (inspector)
        inspector->read = read;
    return inspector;
}

void inspectorClose(Inspector *inspector)
{
    targetClose(inspector->target);
    textFree(&inspector->text);
    poolFree(&inspector->pool);
    free(inspector->mappings.items);
    free(inspector->threads.items);
    free(inspector);
}

void inspectorAddMapping(Inspector *inspector, Addr start, Addr end, uint64_t offset,
                         const char *modes, const char *name)
{
    Mapping mapping = {start,
                       end,
                       offset,
                       .readable = strchr(modes, 'r'),
                       .writable = strchr(modes, 'w'),
                       .executable = strchr(modes, 'x'),
                       .name = poolString(&inspector->pool, name)};
    mapping.file = name[0] == '/' ? mapping.name : NULL;
    inspector->pool.failed |= !VECTOR_PUSH(inspector->mappings, mapping);
}

const char *inspectorRegisterNames(void)
{
    return HOST_MACHINE->registerNames;
}

void inspectorAddThread(Inspector *inspector, const uint64_t *registers)
{
    Registers thread = {.pc = registers[0], .sp = registers[1], .haskellSp = registers[2]};
    memcpy(thread.others, registers + FIRST_REGISTERS,
           (HOST_MACHINE->registerCount - FIRST_REGISTERS) * sizeof *registers);
    inspector->pool.failed |= !VECTOR_PUSH(inspector->threads, thread);
}

void inspectorSetCore(Inspector *inspector, const char *core)
{
    inspector->core = poolString(&inspector->pool, core);
}

static Memory *openMemory(Inspector *inspector, const char *program, CoreFacts *facts, Error *error)
{
    if (inspector->core)
        return coreOpen(inspector->core, program[0] ? program : NULL, facts, error);
    MemorySpec spec = {.read = inspector->read,
                       .mappings = inspector->mappings.items,
                       .mappingCount = inspector->mappings.count,
                       .threads = inspector->threads.items,
                       .threadCount = inspector->threads.count};
    return memoryOpen(&spec, error);
}

static bool openTarget(Inspector *inspector, Memory *memory, const CoreFacts *facts, Error *error)
{
    if (inspector->target)
        return true;
    inspector->target = targetOpen(memory, error);
    if (!inspector->target && error->kind == ERROR_NOT_HASKELL)
        failWith(error,
                 "not a Haskell program, or the library that holds its runtime is not loaded yet");
    for (size_t i = 0; inspector->target && i < facts->placeCount; i++)
        if (!placeRemember(inspector->target, facts->places[i].address, &facts->places[i].place))
            return failNoMemory(error);
    return inspector->target != NULL;
}

static void putCaveat(Text *out, const Heap *heap, Need need)
{
    if (heap->collecting && need >= NEEDS_HEAP)
        textPut(out, "note: the collector is running, so this may be incomplete\n");
    else if (heapIsApproximate(heap) && need == NEEDS_GRAPH)
        textPut(out, "note: Haskell code is running, so this is approximate\n");
}

static bool ask(const Topic *topic, Target *target, Memory *memory, Question question)
{
    target->showsData = true;
    BareHeap bare;
    Error refusal = {0};
    Heap *heap = topic->need == NEEDS_MEMORY ? NULL : heapOpen(target, memory, &refusal);
    if (!heap && topic->need >= NEEDS_HEAP)
        return failWith(question.error, "%s", refusal.message);
    question.heap = heap ? heap : bareHeap(&bare, target, memory);
    question.refusal = heap ? NULL : refusal.message;
    bool answered = topic->answer(&question);
    putCaveat(question.out, question.heap, topic->need);
    heapClose(heap);
    return answered && (!memoryExhausted(memory) || failNoMemory(question.error));
}

static bool askAbout(Inspector *inspector, const char *name, Question question)
{
    const Topic *topic = topics;
    while (strcmp(topic->name, name) != 0)
        if (++topic == topics + COUNT_OF(topics))
            return failWith(question.error, "the scripts and their library do not match");
    if (inspector->pool.failed)
        return failNoMemory(question.error);
    CoreFacts facts = {0};
    Memory *memory = openMemory(inspector, question.program, &facts, question.error);
    bool answered = memory && openTarget(inspector, memory, &facts, question.error) &&
                    ask(topic, inspector->target, memory, question);
    memoryClose(memory);
    return answered && (!question.out->failed || failNoMemory(question.error));
}

bool inspectorAsk(Inspector *inspector, const char *program, const char *question, uint64_t subject,
                  uint64_t amount, const char *name, const char *heldBy)
{
    Error error;
    Text *text = &inspector->text;
    textFree(text);
    bool answered = askAbout(inspector, question,
                             (Question){.program = program,
                                        .subject = subject,
                                        .name = name,
                                        .heldBy = heldBy,
                                        .amount = amount,
                                        .out = text,
                                        .error = &error});
    if (!answered) {
        textFree(text);
        textName(text, error.message, sizeof error.message);
    }
    poolFree(&inspector->pool);
    inspector->pool = (Pool){0};
    inspector->mappings.count = inspector->threads.count = 0;
    inspector->core = NULL;
    return answered;
}

const char *inspectorText(const Inspector *inspector)
{
    return inspector->text.failed ? "out of memory" : textString(&inspector->text);
}
