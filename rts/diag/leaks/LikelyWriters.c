#include "diag/leaks/LikelyWriters.h"

#include "heap/names/CodeSearch.h"

#include <string.h>

enum { LEAST_BYTES = 64 << 10, BUFFER_OBJECTS = 8 /* with its wrappers and bounds */ };

static const char *const *wordsOfRow(const Row *row)
{
    static const char *const WRITES[CONTAINER_KINDS][8] = {
        [CONTAINER_IOREF] = {"modifyIORef*", "writeIORef", "atomicModify*", "atomicWriteIORef",
                             "modifySTRef*", "writeSTRef"},
        [CONTAINER_MVAR] = {"modifyMVar*", "putMVar"},
        [CONTAINER_TVAR] = {"modifyTVar*", "writeTVar", "stateTVar", "putTMVar"},
        [CONTAINER_CHANNEL] = {"writeChan", "writeList2Chan", "writeTChan", "writeTQueue",
                               "writeTBQueue"},
        [CONTAINER_TIMERS] = {"registerDelay"}};
    static const char *const MAKES[STRUCTURE_KINDS][8] = {
        [STRUCTURE_WEAK_POINTERS] = {"mkWeak*", "addFinalizer"},
        [STRUCTURE_STABLE_POINTERS] = {"newStablePtr"},
        [STRUCTURE_THREADS] = {"forkIO*", "forkOn*", "forkOS*", "forkFinally", "async"},
        [STRUCTURE_FOREIGN] = {"malloc", "mallocBytes", "mallocArray*", "calloc*", "newCString*"}};
    if (row->kind != STRUCTURE_DATA)
        return MAKES[row->kind];
    return WRITES[row->dataKeeper == CONTAINER_TIMERS ? CONTAINER_TIMERS
                  : row->contents.isQueue             ? CONTAINER_CHANNEL
                  : row->lifetime == LIFETIME_TAKEN   ? CONTAINER_MVAR
                                                      : row->unit.variable];
}

/* A keyed container may hold sequences, and a sequence is extended as a buffer is. So each list of
 * words ends with the next. */
static const char *const *addsOfRow(const Row *row)
{
    enum { OF_SEQUENCE = 2, OF_BUFFER = 5 };
    static const char *const ADDS[] = {"insert*", "union*", ":",  "|>", "<|", "cons",
                                       "snoc",    "append", "++", "<>", NULL};
    const char *collection = row->contents.collection ?: "";
    if (row->measures.of[MEASURE_OBJECTS] <= BUFFER_OBJECTS)
        return ADDS + OF_BUFFER;
    return strcmp(collection, "list") == 0 || strcmp(collection, "Seq") == 0 ? ADDS + OF_SEQUENCE
                                                                             : ADDS;
}

static bool hasGrown(const SampleTable *before, const Row *row)
{
    uint64_t bytes = row->measures.of[MEASURE_BYTES];
    for (const Row *old = before->rows; old < before->rows + before->rowCount; old++)
        if (old->keys[KEY_PATH] == row->keys[KEY_PATH])
            return bytes >= LEAST_BYTES && bytes > old->measures.of[MEASURE_BYTES];
    return false;
}

void inferWriters(const History *history, SampleTable *table, const Heap *heap)
{
    Strings kept = {0};
    for (Row *row = table->rows; history->count > 0 && row < table->rows + table->rowCount; row++) {
        WriteClues clues = {wordsOfRow(row), addsOfRow(row), .element = row->contents.element};
        if ((!clues.words[0] && !row->unit.fields[0]) ||
            !hasGrown(&history->tables[history->count - 1], row))
            continue;
        for (size_t i = 0; i < COUNT_OF(clues.fields); i++)
            clues.fields[i] = row->unit.fields[i];
        const char *near = row->makerCount > 0 ? row->makers[0].location : NULL;
        row->likelyWriter =
            stringsKeepPlace(&kept, placeOfLikelyWrite(heap->target, heap->memory, &clues, near));
    }
    poolAdopt(&table->pool, &kept.pool);
    stringsFree(&kept);
}
