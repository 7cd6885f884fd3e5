#include "diag/leaks/Advice.h"

#include "diag/structures/Codes.h"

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

static Cause causeOfThunks(const Unit *unit)
{
    return unit->shape == SHAPE_SPINE         ? CAUSE_LAZY_SPINE
           : unit->keeper == CONTAINER_RECORD ? CAUSE_LAZY_FIELD
                                              : CAUSE_LAZY_WRITE;
}

/* The table of docs/analyses.md, from the top. */
static Cause causeInRow(FindingKind kind, const Row *row)
{
    const Unit *unit = &row->unit;
    const uint64_t *of = row->measures.of;
    if (unit->shape == SHAPE_METHOD)
        return CAUSE_DEFAULT_METHOD;
    if (kind == FINDING_STACK) /* it may only be forcing a chain */
        return unit->shape == SHAPE_THUNKS && of[MEASURE_DEPTH] >= unit->repeats
                   ? CAUSE_LAZY_WRITE
                   : CAUSE_NON_TAIL_LOOP;
    if (unit->shape == SHAPE_FUNCTIONS && (kind == FINDING_THUNK_CHAIN || wrapsFunctions(row)))
        return CAUSE_CLOSURE_CHAIN;
    if (kind == FINDING_THUNK_CHAIN)
        return causeOfThunks(unit);
    if (unit->shape == SHAPE_WEAK)
        return CAUSE_NEVER_FINALIZED;
    if (of[MEASURE_STREAM_BYTES] > 0)
        return CAUSE_RETAINED_HEAD;
    if (row->contents.isQueue)
        return CAUSE_SLOW_CONSUMER;
    if (unit->shape == SHAPE_THUNKS && thunksKeepMuch(of))
        return causeOfThunks(unit);
    if (keepsBuffers(of))
        return CAUSE_SLICE;
    /* Nothing shows that a mass of many types is made of entries. */
    return !row->contents.collection && row->kind == STRUCTURE_DATA &&
                   row->lifetime == LIFETIME_COMPUTATION
               ? CAUSE_UNKNOWN
               : CAUSE_NEVER_REMOVED;
}

static const char *lineOf(const Row *row, Cause cause)
{
    return (cause == CAUSE_RETAINED_HEAD ? row->unit.holder : row->unit.code).location ?: "";
}

/* A sample may catch a structure in mid-change, or a loop anywhere in its turn. So the tables vote,
 * each by its size, for a cause and then for a line. Gives the row that speaks for the winners. */
static const Row *electRow(const Leaks *leaks, const Leak *leak, Cause *cause)
{
    const Row *rows[MAX_TABLES], *best = leak->row;
    double votes[CAUSES] = {0}, most = 0;
    *cause = CAUSE_UNKNOWN;
    for (size_t t = 0; t <= leak->peak; t++) {
        rows[t] = largestRow(leaks, leak, t);
        Cause own = rows[t] ? causeInRow(leak->kind, rows[t]) : *cause;
        votes[own] += (double)sizeAt(leak, t);
        *cause = votes[own] >= votes[*cause] ? own : *cause;
    }
    for (size_t t = 0; t <= leak->peak; t++) {
        if (!rows[t] || causeInRow(leak->kind, rows[t]) != *cause)
            continue;
        double sum = 0;
        for (size_t u = 0; u <= t && *lineOf(rows[t], *cause); u++)
            if (rows[u] && strcmp(lineOf(rows[u], *cause), lineOf(rows[t], *cause)) == 0)
                sum += (double)sizeAt(leak, u);
        best = sum >= most ? rows[t] : best;
        most = sum > most ? sum : most;
    }
    return best;
}

static bool isLazy(Cause cause)
{
    return cause == CAUSE_LAZY_WRITE || cause == CAUSE_LAZY_FIELD || cause == CAUSE_LAZY_SPINE;
}

static const char *evidenceOf(const Finding *finding, const Leak *leak, const Unit *unit,
                              Pool *pool)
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
        [CAUSE_DEFAULT_METHOD] = "each turn of a loop such as forever waits in the default (*>)",
        [CAUSE_NEVER_FINALIZED] = "weak pointers pile up on a few keys that live on",
    };
    Cause cause = finding->cause;
    const uint64_t *of = leak->sums.at[leak->peak].of;
    if (cause == CAUSE_SLICE && of[MEASURE_BUFFER_BYTES] > 0)
        return poolFormat(pool, "the slices use %.2g%% of their buffers",
                          100.0 * (double)of[MEASURE_SLICE_BYTES] /
                              (double)of[MEASURE_BUFFER_BYTES]);
    if (cause == CAUSE_LAZY_FIELD && unit->slot)
        return poolFormat(pool, "%s is left unevaluated", unit->slot);
    if (cause == CAUSE_LAZY_WRITE && leak->kind == FINDING_GROWTH)
        return "values are stored unevaluated, and keep what they would be computed from";
    if (cause == CAUSE_LAZY_WRITE && finding->container == CONTAINER_NONE)
        return "each turn passes on a value unevaluated, which keeps the one before";
    return CLAUSES[cause];
}

/* A place with no line is listed only if it is all that there is. */
static void addPlace(Finding *finding, Place place, PlaceRole role)
{
    FindingPlace *places = finding->places;
    if (finding->placeCount > 0 && !places[0].place.location && place.location &&
        finding->cause != CAUSE_DEFAULT_METHOD)
        finding->placeCount = 0;
    if (finding->placeCount == MAX_PLACES ||
        !(place.location || (place.name && finding->placeCount == 0)))
        return;
    for (size_t i = 0; i < finding->placeCount; i++)
        if (places[i].place.location && strcmp(places[i].place.location, place.location) == 0)
            return;
    places[finding->placeCount++] = (FindingPlace){place, role};
}

static bool hasLine(const Finding *finding)
{
    return finding->placeCount > 0 && finding->places[0].place.location;
}

/* What is lazy or nested is mended where its unit is made, and a stream where its head is held. */
static void addPlacesOfUnit(Finding *finding, const Unit *unit, Place writer, Place likely)
{
    Cause cause = finding->cause;
    if (cause == CAUSE_RETAINED_HEAD) {
        addPlace(finding, unit->holder, PLACE_HOLDS);
        addPlace(finding, unit->outer, PLACE_HOLDS);
    } else if (isLazy(cause)) {
        /* Library code that is specialised to a derived instance gets the line of its type. */
        addPlace(finding, isInDeclaration(unit->code) ? (Place){0} : unit->code, PLACE_REPEATS);
        addPlace(finding, unit->declaration, PLACE_HOLDS);
        addPlace(finding, writer.location || hasLine(finding) ? writer : likely, PLACE_ADDS);
        addPlace(finding, unit->code, PLACE_REPEATS);
        addPlace(finding, unit->holder, PLACE_HOLDS);
    } else if (cause == CAUSE_CLOSURE_CHAIN || cause == CAUSE_NON_TAIL_LOOP ||
               cause == CAUSE_DEFAULT_METHOD) {
        addPlace(finding, unit->code, PLACE_REPEATS);
        addPlace(finding, writer, PLACE_ADDS);
        addPlace(finding, unit->outer, PLACE_REPEATS);
        addPlace(finding, unit->holder, PLACE_HOLDS);
    }
}

/* Anything else is mended where it is added to, or built. */
static void addPlacesOfEntries(Finding *finding, const Row *row, Writer writer, Place likely)
{
    Place none = {0}, maker = row->makerCount > 0 ? row->makers[0] : none;
    addPlace(finding, writer.isVague ? maker : none, PLACE_BUILDS);
    addPlace(finding, writer.place.location ? writer.place : likely, PLACE_ADDS);
    addPlace(finding, row->unit.shape == SHAPE_WEAK ? row->unit.code : none, PLACE_BUILDS);
    addPlace(finding, row->placeHolds || isCombinator(row->place) ? none : row->place,
             PLACE_BUILDS);
    for (size_t i = 0; i < row->makerCount; i++)
        addPlace(finding, row->makers[i], PLACE_BUILDS);
}

static void listPlaces(Finding *finding, const Row *row, Place likely)
{
    Writer writer = finding->writtenAt.count > 0 ? finding->writtenAt.items[0] : (Writer){0};
    Places centres = row->costCentres.stack;
    addPlacesOfUnit(finding, &row->unit, writer.place, likely);
    if (!hasLine(finding) || finding->cause == CAUSE_RETAINED_HEAD)
        addPlacesOfEntries(finding, row, writer, likely);
    /* These say the least. A cost centre's line is only the first of a whole binding. */
    if (!hasLine(finding))
        addPlace(finding, row->place, row->placeHolds ? PLACE_HOLDS : PLACE_BUILDS);
    if (!hasLine(finding) && centres.count > 0 && centres.items[0].location)
        addPlace(finding, centres.items[0], PLACE_BUILDS);
    if (!hasLine(finding))
        addPlace(finding, finding->place, PLACE_HOLDS);
    finding->place = finding->places[0].place;
    finding->placeRole = finding->places[0].role;
}

/* A thread may have had the data in hand at its peak. The variable that keeps it says more. */
static const Row *bestHeld(const Leaks *leaks, const Leak *leak, Cause cause)
{
    for (size_t t = leak->peak + 1; t-- > 0 && sizeAt(leak, t) >= sizeAt(leak, leak->peak) / 8;) {
        const Row *row = largestRow(leaks, leak, t);
        if (row && row->lifetime == LIFETIME_LASTING && causeInRow(leak->kind, row) == cause)
            return row;
    }
    return leak->row;
}

static Place likelyWriterOf(const Leaks *leaks, const Leak *leak)
{
    for (size_t t = leak->peak + 1; t-- > 0;) {
        const Row *row = largestRow(leaks, leak, t);
        if (row && row->likelyWriter.location)
            return row->likelyWriter;
    }
    return (Place){0};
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
    static const Cause OF_KIND[FINDING_KINDS] = {[FINDING_STABLE_POINTERS] = CAUSE_NEVER_FREED,
                                                 [FINDING_THREADS] = CAUSE_BLOCKED_THREADS,
                                                 [FINDING_FOREIGN_MEMORY] = CAUSE_NEVER_FREED};
    const Row *row = leak->row;
    finding->cause = OF_KIND[leak->kind];
    if (!finding->cause && leak->kind != FINDING_PINNED_FRAGMENTATION)
        row = electRow(leaks, leak, &finding->cause);
    if (leak->level == KEY_HEAP && finding->cause == CAUSE_NEVER_REMOVED)
        finding->cause = CAUSE_UNKNOWN;
    const Row *held = bestHeld(leaks, leak, finding->cause);
    if (isLazy(finding->cause)) {
        finding->holder = held->contents.thunkHolder;
        finding->container = held->unit.keeper;
    } else if (row->unit.keeper == CONTAINER_HANDLERS &&
               (leak->kind == FINDING_STACK || finding->cause == CAUSE_RETAINED_HEAD)) {
        finding->container = row->unit.keeper;
    }
    finding->holder = finding->holder ?: held->contents.holder ?: joinSteps(finding->path, pool);
    finding->evidence = evidenceOf(finding, leak, &held->unit, pool);
    finding->allocatedAt = (Places){leak->row->makers, leak->row->makerCount};
    listPlaces(finding, row, likelyWriterOf(leaks, leak));
}
