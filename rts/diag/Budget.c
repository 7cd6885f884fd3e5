#include "diag/Budget.h"

static void raiseTo(uint64_t *most, uint64_t bytes)
{
    *most = bytes > *most ? bytes : *most;
}

/* In mid-GC an object may be there twice, so such a sample is no evidence at all. */
void budgetAddHeap(Budget *budget, const Heap *heap, const Sample *sample)
{
    raiseTo(&budget->provenBytes, heap->peakLiveBytes);
    if (sample && !heap->collecting)
        raiseTo(sample->approximate ? &budget->likelyBytes : &budget->provenBytes,
                sample->liveBytes);
}

static Place copyPlace(Pool *pool, Place place)
{
    place.name = poolString(pool, place.name);
    place.location = poolString(pool, place.location);
    place.file = poolString(pool, place.file);
    place.type = poolString(pool, place.type);
    place.source = poolString(pool, place.source);
    return place;
}

/* The history may drop the table, so the budget copies what it needs. */
void budgetAddTable(Budget *budget, const SampleTable *table, const Sample *sample)
{
    const Row *row = NULL;
    for (const Row *other = table->rows; other < table->rows + table->rowCount; other++)
        if (other->kind != STRUCTURE_FOREIGN &&
            (!row || other->measures.of[MEASURE_BYTES] > row->measures.of[MEASURE_BYTES]))
            row = other;
    if (budget->limit == 0 || !row || sample->liveBytes < budget->holderSample)
        return;
    Pool *pool = &budget->pool;
    poolFree(pool);
    Path path = {poolAlloc(pool, row->path.count, sizeof *path.steps), 0};
    for (; path.steps && path.count < row->path.count; path.count++)
        path.steps[path.count] = poolString(pool, row->path.steps[path.count]);
    budget->holderSample = sample->liveBytes;
    bool isMade = !row->place.location && row->makerCount > 0 && row->makers[0].location;
    budget->holder =
        (Finding){.container = row->dataKeeper,
                  .count = row->measures.of[MEASURE_OBJECTS],
                  .heldBytes = row->measures.of[MEASURE_BYTES],
                  .path = path,
                  .holder = poolString(pool, row->contents.holder),
                  .collection = poolString(pool, row->contents.collection),
                  .element = poolString(pool, row->contents.element),
                  .entries = row->measures.of[MEASURE_ENTRIES],
                  .place = copyPlace(pool, isMade ? row->makers[0] : row->place),
                  .placeRole = isMade || !row->placeHolds ? PLACE_BUILDS : PLACE_HOLDS,
                  .subject = row->kind == STRUCTURE_DATA ? poolString(pool, row->subject) : NULL};
}

bool findOverBudget(const Budget *budget, Pool *pool, Finding *finding)
{
    bool proven = budget->provenBytes > budget->limit;
    if (budget->limit == 0 || (!proven && budget->likelyBytes <= budget->limit))
        return false;
    pool->failed |= budget->pool.failed;
    *finding = budget->holder;
    finding->kind = FINDING_OVER_BUDGET;
    finding->budgetBytes = budget->limit;
    finding->bytes = proven ? budget->provenBytes : budget->likelyBytes;
    raiseTo(&finding->bytes, budget->holderSample);
    if (!proven)
        finding->doubt = "Haskell code was running in each sample that shows this, so a stale "
                         "register may have kept some of it";
    else if (budget->holderSample <= budget->limit)
        finding->doubt = "the excess is certain, but no sample shows what held it: the structure "
                         "is the largest of a sample within the budget";
    return true;
}
