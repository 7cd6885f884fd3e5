#include "diag/leaks/Causes.h"

#include <string.h>

static bool haveOneMaker(const Contents *one, const Contents *other)
{
    const char *line = one->thunkPlace.location, *otherLine = other->thunkPlace.location;
    return one->thunkCode == other->thunkCode ||
           (line && otherLine && strcmp(line, otherLine) == 0);
}

static bool areParts(const Leak *one, const Leak *other)
{
    KeyLevel level = one->level > other->level ? one->level : other->level;
    level = level > KEY_OWNER ? level : KEY_OWNER;
    if (one->kind != other->kind)
        return false;
    return one->kind == FINDING_STACK || one->kind == FINDING_STABLE_POINTERS ||
           (one->kind == FINDING_THUNK_CHAIN &&
            haveOneMaker(&one->row->contents, &other->row->contents)) ||
           one->row->keys[level] == other->row->keys[level];
}

static bool isPendingWork(const Leak *leak)
{
    return leak->kind == FINDING_STACK || leak->kind == FINDING_THUNK_CHAIN;
}

/* Forcing a chain builds a stack, and unwinding a stack or a continuation can build a chain. */
static bool turnedInto(const Leak *source, const Leak *outcome)
{
    return isPendingWork(outcome) && (isPendingWork(source) || source->kind == FINDING_GROWTH) &&
           source->peak < outcome->peak &&
           2 * sizeAt(outcome, source->peak) < sizeAt(outcome, outcome->peak) &&
           sizeAt(source, outcome->peak) < sizeAt(source, source->peak);
}

static uint64_t weakPointersIn(const SampleTable *table)
{
    uint64_t count = 0;
    for (size_t i = 0; i < table->rowCount; i++)
        if (table->rows[i].kind == STRUCTURE_WEAK_POINTERS)
            count += table->rows[i].measures.of[MEASURE_ROOTS];
    return count;
}

/* Whether the number of weak pointers, and so of finalizers, doubled while a leak grew. */
static bool gainedFinalizers(const Leaks *leaks, const Leak *leak)
{
    const SampleTable *tables = leaks->history->tables;
    return weakPointersIn(&tables[leak->rise.window.last]) >
           2 * weakPointersIn(&tables[leak->rise.window.first]);
}

static bool isSymptom(const Leaks *leaks, const Leak *cause, const Leak *other)
{
    /* A weak pointer lives as long as its key does, and so does what its finalizer would free. A
     * function that was wrapped for C has a stable pointer, and code outside the heap. */
    if (other->row->kind == STRUCTURE_WEAK_POINTERS)
        return cause->kind != FINDING_FOREIGN_MEMORY;
    if (other->kind == FINDING_FOREIGN_MEMORY)
        return cause->kind == FINDING_STABLE_POINTERS ||
               (cause->rise.gain > 0 && gainedFinalizers(leaks, cause));
    if (cause->kind == FINDING_THREADS && other->kind == FINDING_THREADS) /* woken at the exit */
        return other->row->keys[KEY_ROUTE] == keyOfThreads(THREAD_RUNNABLE);
    if (cause->kind == FINDING_THREADS && other->kind == FINDING_GROWTH)
        return 2 * other->sums.at[other->peak].of[MEASURE_THREADS_HELD] >=
               cause->sums.at[other->peak].of[MEASURE_ROOTS];
    return turnedInto(cause, other);
}

static int largestFirst(const void *left, const void *right)
{
    const Leak *a = *(Leak *const *)left, *b = *(Leak *const *)right;
    if (sizeAt(a, a->peak) != sizeAt(b, b->peak))
        return COMPARE(sizeAt(b, b->peak), sizeAt(a, a->peak));
    return COMPARE(a->row->keys[KEY_PATH], b->row->keys[KEY_PATH]);
}

static void absorb(Leaks *leaks, Leak *whole, Leak *part)
{
    moveRows(leaks, KEY_HEAP, 0, part, whole);
    measureLeak(leaks, whole);
    part->kind = NO_FINDING;
    whole->doubt = part->doubt ? whole->doubt : NULL;
    whole->rise = whole->rise.gain > 0 ? whole->rise : part->rise;
}

void joinCauses(Leaks *leaks)
{
    Leak **all = leaks->all.items;
    size_t count = leaks->all.count;
    sortArray(all, count, sizeof *all, largestFirst);
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count && all[i]->kind != NO_FINDING; j++)
            if (areParts(all[i], all[j]))
                absorb(leaks, all[i], all[j]);
    for (size_t i = 0; i < count; i++)
        all[i]->cause = all[i]->kind == NO_FINDING ? NULL : all[i];
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count && all[i]->cause == all[i]; j++)
            if (j != i && all[j]->cause == all[j] && isSymptom(leaks, all[i], all[j]))
                all[j]->cause = all[i];
}
