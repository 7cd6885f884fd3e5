/* `rtscope core`. A first pass over the cores checks that they are of one process and puts them in
 * order; a second samples them. Only one is open at a time.
 *
 * Note [The times of cores]
 *
 * Neither the kernel nor gcore records the time, so a file's own time has to do, and copying a file
 * changes that. The runtime's count of collections cannot lie, so it decides the order. If the
 * times contradict that order they are not used, and the report says so.
 */
#include "attach/core/Core.h"

#include "heap/Recognise.h"
#include "report/json/Diff.h"
#include "report/json/Moment.h"

#include <stdlib.h>
#include <string.h>

enum { ELF_HEADER_BYTES = 64 };

static bool failIn(Error *error, const char *path)
{
    Error cause = *error;
    return failWith(error, "%s: %s", path, cause.message);
}

static bool readMemory(void *memory, Addr address, void *buffer, size_t size)
{
    return memoryRead(memory, address, buffer, size);
}

/* The executable is mapped below every library. */
static void readProgram(Memory *memory, CoreIdentity *core)
{
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    for (size_t i = 0; i < count; i++)
        if (mappings[i].name[0] == '/' && mappings[i].offset == 0 &&
            memoryRead(memory, mappings[i].start + ELF_HEADER_BYTES, core->program,
                       sizeof core->program))
            return;
}

bool coreIdentify(CoreIdentity *core, const char *exe, Error *error)
{
    Memory *memory = coreOpen(core->path, exe, &core->facts, error);
    if (!memory)
        return false;
    readProgram(memory, core);
    RtsProbe probe = {0};
    GcCounters counters = {0};
    Target *target = targetOpen(memory, error);
    bool found = target && targetProbe(target, memory, &probe, error) &&
                 (readGcCounters(&probe, readMemory, memory, &counters) ||
                  failWith(error, "the core lacks the runtime's counters"));
    core->generations = probe.generations;
    core->collections = counters.collections;
    targetClose(target);
    memoryClose(memory);
    return found || failIn(error, core->path);
}

bool coreCheckSameRun(const CoreIdentity *a, const CoreIdentity *b, Error *error)
{
    if (memcmp(a->program, b->program, sizeof a->program) != 0)
        return failWith(error, "%s and %s are cores of different programs; give one at a time",
                        a->path, b->path);
    if (a->generations != b->generations ||
        (a->facts.pid && b->facts.pid && a->facts.pid != b->facts.pid))
        return failWith(error,
                        "%s and %s are cores of different processes, so they cannot show growth; "
                        "give one at a time",
                        a->path, b->path);
    return true;
}

static int compareCores(const void *left, const void *right)
{
    const CoreIdentity *a = left, *b = right;
    if (a->collections != b->collections)
        return COMPARE(a->collections, b->collections);
    if (a->facts.time != b->facts.time)
        return COMPARE(a->facts.time, b->facts.time);
    return COMPARE(a->position, b->position);
}

/* See Note [The times of cores]. */
static void assignTimes(Study *study, CoreIdentity *cores, size_t count)
{
    bool ascending = true, fromFiles = false;
    for (size_t i = 0; i < count; i++) {
        fromFiles |= !cores[i].facts.saved;
        if (i > 0 && cores[i].facts.time <= cores[i - 1].facts.time)
            ascending = false;
    }
    for (size_t i = 0; i < count; i++)
        cores[i].facts.sample.seconds =
            ascending ? cores[i].facts.time - cores[0].facts.time : (double)i;
    if (!ascending)
        studyNote(study,
                  "the cores' file times do not follow the order in which they were taken, "
                  "so each counts as one second and rates are per core; `cp -p` keeps times");
    else if (fromFiles)
        studyNote(study, "times are those of the core files, counted from the first");
}

static bool putInOrder(Study *study, CoreIdentity *cores, size_t count, const char *exe,
                       Error *error)
{
    for (size_t i = 0; i < count; i++)
        if (!coreIdentify(&cores[i], exe, error) || !coreCheckSameRun(&cores[0], &cores[i], error))
            return false;
    sortArray(cores, count, sizeof *cores, compareCores);
    assignTimes(study, cores, count);
    return true;
}

Heap *coreOpenHeap(Target **target, Memory *memory, const CoreFacts *facts, Error *error)
{
    if (!*target && !(*target = targetOpen(memory, error)))
        return NULL;
    for (size_t i = 0; i < facts->placeCount; i++)
        if (!placeRemember(*target, facts->places[i].address, &facts->places[i].place)) {
            failNoMemory(error);
            return NULL;
        }
    return heapOpen(*target, memory, error);
}

/* `seconds` replaces the core's own time, and `alone` gets a report of this core by itself; either
 * may be NULL. */
static bool sampleCore(Recorder *recorder, Target **target, const char *path, const char *exe,
                       const double *seconds, json_t **alone, Error *error)
{
    CoreFacts facts;
    Memory *memory = coreOpen(path, exe, &facts, error);
    if (!memory)
        return false;
    if (seconds)
        facts.sample.seconds = *seconds;
    Heap *heap = coreOpenHeap(target, memory, &facts, error);
    StudyOptions wanted = {.findings = true,
                           .sourceFolder = studySourceFolder(recorderStudy(recorder))};
    bool sampled = heap && recorderSample(recorder, heap, &facts.sample, error) &&
                   (!alone || (*alone = documentOfHeap(heap, &facts.sample, path, &wanted, error)));
    heapClose(heap);
    memoryClose(memory);
    return sampled || failIn(error, path);
}

bool coreCommand(Recorder *recorder, char *const paths[], size_t count, const char *exe,
                 Error *error)
{
    if (count == 0)
        return failWith(error, "no core file was given");
    studyTrustFewSamples(recorderStudy(recorder));
    CoreIdentity *cores = calloc(count, sizeof *cores);
    if (!cores)
        return failNoMemory(error);
    for (size_t i = 0; i < count; i++) {
        cores[i].path = paths[i];
        cores[i].position = i;
    }
    Target *target = NULL;
    bool ok = count == 1 || putInOrder(recorderStudy(recorder), cores, count, exe, error);
    json_t *first = NULL, *last = NULL;
    for (size_t i = 0; ok && i < count; i++)
        ok = sampleCore(recorder, &target, cores[i].path, exe,
                        count > 1 ? &cores[i].facts.sample.seconds : NULL,
                        count == 1       ? NULL
                        : i == 0         ? &first
                        : i + 1 == count ? &last
                                         : NULL,
                        error);
    if (ok && count > 1) {
        json_t *diff = diffOf(first, last, error);
        recorderSetDiff(recorder, diff);
        ok = diff != NULL;
    }
    json_decref(first);
    json_decref(last);
    targetClose(target);
    free(cores);
    return ok;
}
