#include "diag/leaks/Causes.h"

#include <string.h>

/* The most bytes that one thread, pointer or finalizer is taken to account for in another finding.
 */
enum { BYTES_EXPLAINED = 64 << 10 };

static bool haveOneLine(const Leak *one, const Leak *other)
{
    const char *line = one->row->unit.code.location, *otherLine = other->row->unit.code.location;
    return line && otherLine && strcmp(line, otherLine) == 0;
}

static bool areParts(const Leak *one, const Leak *other)
{
    KeyLevel level = one->level > other->level ? one->level : other->level;
    level = level > KEY_OWNER ? level : KEY_OWNER;
    if (one->kind != other->kind)
        return false;
    if (one->kind == FINDING_THUNK_CHAIN && one->row->unit.code.location)
        return haveOneLine(one, other);
    return one->kind == FINDING_STABLE_POINTERS ||
           (one->kind == FINDING_STACK && haveOneLine(one, other)) ||
           one->row->keys[level] == other->row->keys[level];
}

static bool isChain(const Leak *leak)
{
    return leak->kind == FINDING_THUNK_CHAIN || wrapsFunctions(leak->row);
}

/* Forcing or calling a chain builds a stack. Unwinding a stack can build a chain of thunks, which
 * no variable has yet. And a thread may take a chain out of its variable: with no lines, nothing
 * else tells that from another chain. */
static bool mayTurnInto(const Leak *source, const Leak *outcome)
{
    if (outcome->kind == FINDING_STACK)
        return isChain(source);
    return outcome->kind == FINDING_THUNK_CHAIN && outcome->row->lifetime != LIFETIME_LASTING &&
           (source->kind == FINDING_STACK
                ? source->cause == source
                : source->kind == FINDING_THUNK_CHAIN && !outcome->row->unit.code.location);
}

/* The one falls as the other rises, by a like amount. A chain of functions stays while it is
 * called, but its frames have its line. */
static bool turnedInto(const Leak *source, const Leak *outcome)
{
    enum { MOST_SWELLING = 8 };
    uint64_t before = 0;
    for (size_t t = outcome->peak; t > 0 && sizeAt(outcome, t) > 0; t--)
        before = sizeAt(source, t - 1) > before ? sizeAt(source, t - 1) : before;
    return mayTurnInto(source, outcome) &&
           (sizeAt(source, outcome->peak) < before ||
            (wrapsFunctions(source->row) && haveOneLine(source, outcome))) &&
           sizeAt(outcome, outcome->peak) <= MOST_SWELLING * sizeAt(source, source->peak);
}

static uint64_t weakPointersIn(const SampleTable *table)
{
    uint64_t count = 0;
    for (size_t i = 0; i < table->rowCount; i++)
        if (table->rows[i].kind == STRUCTURE_WEAK_POINTERS)
            count += table->rows[i].measures.of[MEASURE_ROOTS];
    return count;
}

/* The weak pointers, and so the finalizers, whose keys a leak may have: they must have doubled
 * while it grew, and it must have an object for each. */
static uint64_t finalizersOf(const Leaks *leaks, const Leak *leak)
{
    Window window = leak->rise.window;
    uint64_t before = weakPointersIn(&leaks->history->tables[window.first]),
             after = weakPointersIn(&leaks->history->tables[window.last]);
    return after > 2 * before && after - before <= leak->sums.at[window.last].of[MEASURE_OBJECTS]
               ? after
               : 0;
}

/* Major GCs get rarer as the heap grows, so ever more dead buffers wait for their finalizers. A
 * leak answers for the same part of those as it has added to the heap. */
static uint64_t finalizersDelayedBy(const Leaks *leaks, const Leak *leak, const Leak *foreign)
{
    const SampleTable *peak = &leaks->history->tables[leak->peak];
    uint64_t waiting = 0, heap = 0;
    for (size_t t = 0; t < leaks->history->count; t++)
        if (foreign->sums.at[t].of[MEASURE_DEAD_WEAKS] > waiting)
            waiting = foreign->sums.at[t].of[MEASURE_DEAD_WEAKS];
    for (size_t i = 0; i < peak->rowCount; i++)
        if (peak->rows[i].kind != STRUCTURE_FOREIGN)
            heap += peak->rows[i].measures.of[MEASURE_BYTES];
    uint64_t before = leak->sums.at[leak->rise.window.first].of[MEASURE_BYTES],
             after = leak->sums.at[leak->peak].of[MEASURE_BYTES];
    return leak->rise.gain > 0 && after > before && heap > 0 ? waiting * (after - before) / heap
                                                             : 0;
}

/* How many things in one leak each keep a part of another. */
static uint64_t linksTo(const Leaks *leaks, const Leak *cause, const Leak *other)
{
    uint64_t roots = cause->sums.at[cause->peak].of[MEASURE_ROOTS];
    const char *subject = cause->row->subject ?: "";
    if (other->row->kind == STRUCTURE_WEAK_POINTERS)
        return other->row->unit.shape == SHAPE_WEAK ? 0 : finalizersOf(leaks, cause);
    /* A function that was wrapped for C has a stable pointer, and code outside the heap. */
    if (other->kind == FINDING_FOREIGN_MEMORY && cause->kind == FINDING_STABLE_POINTERS &&
        (strncmp(subject, "FUN", 3) == 0 || strncmp(subject, "THUNK", 5) == 0 ||
         strcmp(subject, "PAP") == 0))
        return roots;
    if (other->kind == FINDING_FOREIGN_MEMORY)
        return finalizersOf(leaks, cause) + finalizersDelayedBy(leaks, cause, other);
    if (cause->kind != FINDING_THREADS)
        return 0;
    if (other->kind == FINDING_THREADS) /* woken at the exit */
        return other->row->keys[KEY_ROUTE] == keyOfThreads(THREAD_RUNNABLE) ? roots : 0;
    uint64_t held = other->sums.at[other->peak].of[MEASURE_THREADS_HELD];
    return other->kind == FINDING_GROWTH &&
                   2 * held >= cause->sums.at[other->peak].of[MEASURE_ROOTS]
               ? held
               : 0;
}

static bool isSymptom(const Leaks *leaks, const Leak *cause, const Leak *other)
{
    uint64_t before = other->rise.gain > 0 ? sizeAt(other, other->rise.window.first) : 0;
    uint64_t links = linksTo(leaks, cause, other);
    return (links > 0 && before + links * BYTES_EXPLAINED >= sizeAt(other, other->peak)) ||
           turnedInto(cause, other);
}

/* The earlier of two forms of one leak is its cause. */
static int earliestFirst(const void *left, const void *right)
{
    const Leak *a = *(Leak *const *)left, *b = *(Leak *const *)right;
    return a->peak != b->peak ? COMPARE(a->peak, b->peak)
                              : COMPARE(a->row->keys[KEY_PATH], b->row->keys[KEY_PATH]);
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
    sortArray(all, count, sizeof *all, earliestFirst);
    for (size_t i = 0; i < count; i++)
        all[i]->cause = all[i]->kind == NO_FINDING ? NULL : all[i];
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count && all[i]->cause; j++)
            if (all[j] != all[i]->cause && all[j]->cause == all[j] &&
                isSymptom(leaks, all[i], all[j]))
                all[j]->cause = all[i]->cause;
}
