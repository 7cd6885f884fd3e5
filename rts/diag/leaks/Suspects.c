#include "diag/leaks/Suspects.h"

#include "heap/names/CodeSearch.h"

enum {
    MAX_RECORDS = 4096,
    TABLES_COMPARED = 4,
    LEAST_GAIN_BYTES = 1024,
    LEAST_GAIN_ROOTS = 4,
    LEAST_FOREIGN_GAIN = 128 << 10,
    ENOUGH_ADDS = 16,
};

/* A second function is watched beside the first, each in its turn. */
static const struct NamedMaker {
    const char *name;
    unsigned sizeArguments;
} MAKERS[SUSPECT_KINDS][5] = {
    [SUSPECT_WEAK_POINTERS] = {{"stg_mkWeakzh", 0}},
    [SUSPECT_STABLE_POINTERS] = {{"getStablePtr", 0}},
    [SUSPECT_THREADS] = {{"createThread", 0}},
    [SUSPECT_MALLOC] = {{"malloc", 1},
                        {"calloc", 1 | 2},
                        {"realloc", 2},
                        {"posix_memalign", 4},
                        {"aligned_alloc", 2}},
};

/* SUSPECT_KINDS for a row that has nothing to watch. */
static SuspectKind kindOfRow(const Row *row)
{
    switch (row->kind) {
    case STRUCTURE_DATA:
        return row->variables.count > 0 ? SUSPECT_VARIABLES : SUSPECT_KINDS;
    case STRUCTURE_WEAK_POINTERS:
        return SUSPECT_WEAK_POINTERS;
    case STRUCTURE_STABLE_POINTERS:
        return SUSPECT_STABLE_POINTERS;
    case STRUCTURE_THREADS:
        return SUSPECT_THREADS;
    case STRUCTURE_FOREIGN:
        return SUSPECT_MALLOC;
    default:
        return SUSPECT_KINDS;
    }
}

static uint64_t sumOfKey(const SampleTable *table, const Row *like, KeyLevel level, Measure measure)
{
    uint64_t sum = 0;
    for (const Row *row = table->rows; row < table->rows + table->rowCount; row++)
        sum += row->keys[level] == like->keys[level] ? row->measures.of[measure] : 0;
    return sum;
}

/* How many of the last few tables had a new high; 0 unless the last one did. */
static unsigned risesOf(const History *history, const Row *row, KeyLevel level)
{
    bool isCounted = row->kind != STRUCTURE_DATA && row->kind != STRUCTURE_FOREIGN;
    uint64_t least = isCounted                     ? LEAST_GAIN_ROOTS
                     : row->kind == STRUCTURE_DATA ? LEAST_GAIN_BYTES
                                                   : LEAST_FOREIGN_GAIN;
    size_t first = history->count > TABLES_COMPARED ? history->count - TABLES_COMPARED - 1 : 0;
    uint64_t high = 0;
    unsigned rises = 0;
    bool rose = false;
    for (size_t t = first; t < history->count; t++) {
        uint64_t size =
            sumOfKey(&history->tables[t], row, level, isCounted ? MEASURE_ROOTS : MEASURE_BYTES);
        rose = t > first && size >= high + least;
        rises += rose;
        high = size > high ? size : high;
    }
    return rose ? rises : 0;
}

/* MAX_RECORDS if there is no room for another. */
static uint32_t idOf(SuspectLog *log, const Row *row, SuspectKind kind)
{
    uint64_t key = hashMix(row->keys[KEY_PATH], row->keys[KEY_OWNER]);
    const uint32_t *id = tableFind(&log->ids, key);
    if (id)
        return *id;
    SuspectRecord record = {row->keys[KEY_PATH], row->keys[KEY_OWNER], .kind = kind};
    if (log->records.count == MAX_RECORDS || !VECTOR_PUSH(log->records, record) ||
        !tablePut(&log->ids, key, log->records.count - 1))
        return MAX_RECORDS;
    return log->records.count - 1;
}

static void findMakers(const Heap *heap, const SuspectRecord *record, Suspect *suspect)
{
    const struct NamedMaker *makers = MAKERS[record->kind];
    for (size_t i = 0; i < COUNT_OF(suspect->makers); i++) {
        const struct NamedMaker *maker =
            &makers[i == 0 ? 0 : 1 + record->named % (COUNT_OF(MAKERS[0]) - 1)];
        if (maker->name)
            suspect->makers[i] = (Maker){addressOfFunction(heap->target, heap->memory, maker->name),
                                         maker->sizeArguments};
    }
}

/* A structure is watched again whenever it has doubled: what fills it may have changed. */
bool findSuspects(SuspectLog *log, const History *history, const Heap *heap, Suspects *suspects)
{
    *suspects =
        (Suspects){.collections = heap->collections, .majorCollections = heap->majorCollections};
    const SampleTable *table = &history->tables[history->count > 0 ? history->count - 1 : 0];
    if (history->count == 0 || table->isExit || table->seconds <= log->lastSeconds ||
        heap->collecting)
        return false;
    log->lastSeconds = table->seconds;
    for (size_t i = 0; i < table->rowCount && suspects->count < MAX_SUSPECTS; i++) {
        const Row *row = &table->rows[i];
        SuspectKind kind = kindOfRow(row);
        if (kind == SUSPECT_KINDS)
            continue;
        unsigned byRank = risesOf(history, row, KEY_PATH),
                 byOwner = risesOf(history, row, KEY_OWNER);
        unsigned rises = byRank > byOwner ? byRank : byOwner;
        /* Threads that are at work on it hold it in pieces, under other keys. */
        if (rises == 1)
            rises = risesOf(history, row, KEY_TYPE) ?: 1;
        if (rises < (history->count == 2 ? 1 : 2))
            continue;
        uint32_t id = idOf(log, row, kind);
        if (id == MAX_RECORDS)
            continue;
        SuspectRecord *record = &log->records.items[id];
        uint64_t size = row->measures.of[MEASURE_BYTES];
        if (record->adds >= ENOUGH_ADDS && size < 2 * record->sizeWhenSeen)
            continue;
        Suspect *suspect = &suspects->items[suspects->count++];
        *suspect = (Suspect){id, kind, .variables = row->variables};
        findMakers(heap, record, suspect);
        suspect->risesSteadily = rises == TABLES_COMPARED;
        record->size = size;
        record->isTimers = row->dataKeeper == CONTAINER_TIMERS;
        record->named++;
    }
    return true;
}

bool lacksWriters(const SuspectLog *log, const Report *report)
{
    for (size_t i = 0; log->obstacle && i < report->findingCount; i++) {
        const Finding *finding = &report->findings[i];
        if (finding->writtenAt.count == 0 && finding->bytesPerSecond > 0 &&
            finding->kind != FINDING_STACK)
            return true;
    }
    return false;
}

void suspectLogFree(SuspectLog *log)
{
    free(log->records.items);
    tableFree(&log->ids);
}
