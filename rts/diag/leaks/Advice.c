#include "diag/leaks/Advice.h"

#include "diag/structures/Lines.h"

#include <string.h>

/* Slices are to blame if buffers are most of a structure, and they use under a quarter of those. */
static bool keepsBuffers(const uint64_t *of)
{
    return of[MEASURE_BUFFER_BYTES] > of[MEASURE_BYTES] / 2 &&
           of[MEASURE_SLICE_BYTES] < of[MEASURE_BUFFER_BYTES] / 4;
}

/* Thunks are to blame if most of a structure is under them, and each keeps far more than itself. */
static bool thunksKeepMuch(const uint64_t *of)
{
    enum { FEW_THUNKS = 8, MUCH_BYTES = 256 };
    return of[MEASURE_THUNKS] >= FEW_THUNKS && of[MEASURE_LAZY_BYTES] > of[MEASURE_BYTES] / 4 * 3 &&
           of[MEASURE_LAZY_BYTES] / of[MEASURE_THUNKS] >= MUCH_BYTES;
}

static Cause causeInRow(FindingKind kind, const Row *row)
{
    const Contents *contents = &row->contents;
    bool isStored =
        contents->ofThunks == CAUSE_LAZY_FIELD || contents->ofThunks == CAUSE_LAZY_WRITE;
    if (kind == FINDING_THUNK_CHAIN)
        return contents->ofThunks == CAUSE_UNKNOWN ? CAUSE_LAZY_WRITE : contents->ofThunks;
    if (contents->ofData == CAUSE_NEVER_REMOVED && isStored && thunksKeepMuch(row->measures.of))
        return contents->ofThunks;
    if (contents->ofData == CAUSE_NEVER_REMOVED && keepsBuffers(row->measures.of))
        return CAUSE_SLICE;
    /* Nothing shows that a mass of many types is made of entries. */
    return contents->ofData == CAUSE_NEVER_REMOVED && !contents->collection &&
                   row->kind == STRUCTURE_DATA && row->lifetime == LIFETIME_COMPUTATION
               ? CAUSE_UNKNOWN
               : contents->ofData;
}

/* A sample may catch a structure in mid-change, so the tables vote, each by its size. */
static Cause causeOf(const Leaks *leaks, const Leak *leak)
{
    static const Cause OF_KIND[FINDING_KINDS] = {[FINDING_STABLE_POINTERS] = CAUSE_NEVER_FREED,
                                                 [FINDING_THREADS] = CAUSE_BLOCKED_THREADS,
                                                 [FINDING_STACK] = CAUSE_NON_TAIL_LOOP,
                                                 [FINDING_FOREIGN_MEMORY] = CAUSE_NEVER_FREED};
    if (leak->kind != FINDING_THUNK_CHAIN && leak->kind != FINDING_GROWTH)
        return OF_KIND[leak->kind];
    double votes[CAUSES] = {0};
    Cause best = CAUSE_UNKNOWN;
    for (size_t t = 0; t <= leak->peak; t++) {
        const Row *row = largestRow(leaks, leak, t);
        Cause cause = row ? causeInRow(leak->kind, row) : best;
        votes[cause] += (double)sizeAt(leak, t);
        best = votes[cause] >= votes[best] ? cause : best;
    }
    return leak->level == KEY_HEAP ? CAUSE_UNKNOWN : best;
}

static const char *evidenceOf(Cause cause, const Leak *leak, Pool *pool)
{
    static const char *const CLAUSES[CAUSES] = {
        [CAUSE_LAZY_WRITE] = "each value is stored unevaluated, and keeps the one before",
        [CAUSE_LAZY_FIELD] = "the record is evaluated, but this field of it is not",
        [CAUSE_LAZY_SPINE] = "only its head is evaluated, and the rest keeps each older version",
        [CAUSE_NEVER_REMOVED] = "entries are added faster than any are removed",
        [CAUSE_SLOW_CONSUMER] = "more is written to the queue than is read from this end",
        [CAUSE_RETAINED_HEAD] = "the stream is drawn out at its tail while its head is held",
        [CAUSE_CLOSURE_CHAIN] = "each function or continuation wraps the one before",
        [CAUSE_NON_TAIL_LOOP] = "each turn of a loop leaves a frame",
    };
    const uint64_t *of = leak->sums.at[leak->peak].of;
    if (cause == CAUSE_SLICE && of[MEASURE_BUFFER_BYTES] > 0)
        return poolFormat(pool, "the slices use %.2g%% of their buffers",
                          100.0 * (double)of[MEASURE_SLICE_BYTES] /
                              (double)of[MEASURE_BUFFER_BYTES]);
    if (cause == CAUSE_LAZY_WRITE && leak->kind == FINDING_GROWTH)
        return "values are stored unevaluated, and keep what they would be computed from";
    return CLAUSES[cause];
}

static bool takePlace(Finding *finding, Place place, PlaceRole role)
{
    if (place.location) {
        finding->place = place;
        finding->placeRole = role;
    }
    return place.location;
}

/* A library's recursion borrows its line from the turn in hand, which differs from sample to
 * sample.
 */
static Place commonestPlace(const Leaks *leaks, const Leak *leak)
{
    const Place *places[MAX_TABLES], *best = &leak->row->place;
    size_t count = 0, most = 0;
    for (size_t t = 0; t <= leak->peak; t++) {
        const Row *row = largestRow(leaks, leak, t);
        if (!row || !row->place.location || isCombinator(row->place) ||
            row->placeHolds != leak->row->placeHolds)
            continue;
        size_t votes = 1;
        for (size_t i = 0; i < count; i++)
            votes += strcmp(places[i]->location, row->place.location) == 0;
        places[count++] = &row->place;
        best = votes >= most ? &row->place : best;
        most = votes > most ? votes : most;
    }
    return *best;
}

/* A lazy value is mended where its thunk is made, and a stream where its head is held. Anything
 * else is mended where it is added to. A line that only holds the data comes last,
 * but for that of a cost centre, which is the first of a whole binding. */
static void choosePlace(Finding *finding, const Row *row)
{
    bool isLazy = finding->kind == FINDING_THUNK_CHAIN || finding->cause == CAUSE_LAZY_FIELD ||
                  finding->cause == CAUSE_LAZY_WRITE;
    PlaceRole own = row->placeHolds ? PLACE_HOLDS : PLACE_BUILDS;
    Place none = {0};
    Place maker = row->makerCount > 0 ? row->makers[0] : none;
    Writer writer = finding->writtenAt.count > 0 ? finding->writtenAt.items[0] : (Writer){0};
    Places centres = row->costCentres.stack;
    if ((isLazy && takePlace(finding, row->contents.thunkPlace, PLACE_BUILDS)) ||
        (finding->cause == CAUSE_RETAINED_HEAD && takePlace(finding, row->place, own)) ||
        (writer.isVague && takePlace(finding, maker, PLACE_BUILDS)) ||
        takePlace(finding, writer.place, PLACE_ADDS) ||
        (!row->placeHolds && !isCombinator(row->place) && takePlace(finding, row->place, own)) ||
        takePlace(finding, maker, PLACE_BUILDS) || takePlace(finding, row->place, own) ||
        takePlace(finding, centres.count > 0 ? centres.items[0] : none, PLACE_BUILDS) ||
        finding->place.location)
        return;
    bool ofThunk = isLazy && row->contents.thunkPlace.name;
    finding->place = ofThunk ? row->contents.thunkPlace : row->place;
    finding->placeRole = ofThunk ? PLACE_BUILDS : own;
}

/* A thread may have had the data in hand at its peak. The variable that keeps it says more. */
static const Row *bestHeld(const Leaks *leaks, const Leak *leak)
{
    for (size_t t = leak->peak + 1; t-- > 0 && sizeAt(leak, t) >= sizeAt(leak, leak->peak) / 8;) {
        const Row *row = largestRow(leaks, leak, t);
        if (row && row->lifetime == LIFETIME_LASTING &&
            row->contents.ofThunks == leak->row->contents.ofThunks)
            return row;
    }
    return leak->row;
}

static const char *joinSteps(Path path, Pool *pool)
{
    const char *words = path.count > 0 ? path.steps[0] : NULL;
    for (size_t i = 1; i < path.count; i++)
        words = poolFormat(pool, "%s -> %s", words, path.steps[i]);
    return words;
}

void advise(const Leaks *leaks, const Leak *leak, Pool *pool, Finding *finding)
{
    const Row *row = leak->row;
    finding->cause = causeOf(leaks, leak);
    finding->evidence = evidenceOf(finding->cause, leak, pool);
    finding->allocatedAt = (Places){row->makers, row->makerCount};
    bool isLazy = finding->cause == CAUSE_LAZY_FIELD || finding->cause == CAUSE_LAZY_WRITE ||
                  finding->kind == FINDING_THUNK_CHAIN;
    const Contents *held = &bestHeld(leaks, leak)->contents;
    if (isLazy && held->thunkHolder) {
        finding->holder = held->thunkHolder;
        finding->container = held->thunkKeeper;
    } else if (!finding->holder) {
        finding->holder = held->holder ?: joinSteps(finding->path, pool);
    }
    Row placed = *row;
    placed.place = finding->kind == FINDING_STACK ? commonestPlace(leaks, leak) : row->place;
    choosePlace(finding, &placed);
}
