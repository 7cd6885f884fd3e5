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
    static const char *const MAKES[STRUCTURE_KINDS][10] = {
        [STRUCTURE_WEAK_POINTERS] = {"mkWeak*", "addFinalizer"},
        [STRUCTURE_STABLE_POINTERS] = {"newStablePtr"},
        [STRUCTURE_THREADS] = {"forkIO*", "forkOn*", "forkOS*", "forkFinally", "async"},
        [STRUCTURE_FOREIGN] = {"malloc", "mallocBytes", "mallocArray*", "calloc*", "newCString*",
                               "newCAString*", "newCWString*"}};
    if (row->kind != STRUCTURE_DATA)
        return MAKES[row->kind];
    return WRITES[row->dataKeeper == CONTAINER_TIMERS ? CONTAINER_TIMERS
                  : row->contents.isQueue             ? CONTAINER_CHANNEL
                  : row->lifetime == LIFETIME_TAKEN   ? CONTAINER_MVAR
                                                      : row->unit.variable];
}

/* What grows in a map or a record may be a list inside it. But a loop's argument has no other clue,
 * so only the words of its own kind count. NULL if that is not known. */
static const char *const *addsOfRow(const Row *row, bool isArgument)
{
    static const char *const KEYED[] = {"insert*", "union*", NULL},
                             *const BUFFER[] = {"cons", "snoc", "append", "++", "<>", NULL},
                             *const SEQUENCE[] = {":", "|>", "<|", "++", "<>", NULL},
                             *const ANY[] = {"insert*", "union*", ":",  "|>", "<|", "cons",
                                             "snoc",    "append", "++", "<>", NULL};
    const char *collection = row->contents.collection ?: "";
    if (strcmp(collection, "list") == 0 || strcmp(collection, "Seq") == 0)
        return SEQUENCE;
    if (isArgument)
        return strstr(collection, "Map") || strstr(collection, "Set") ? KEYED : NULL;
    return row->measures.of[MEASURE_OBJECTS] <= BUFFER_OBJECTS ? BUFFER : ANY;
}

static bool hasGrown(const SampleTable *before, const Row *row)
{
    uint64_t bytes = row->measures.of[MEASURE_BYTES];
    for (const Row *old = before->rows; old < before->rows + before->rowCount; old++)
        if (old->keys[KEY_ROUTE] == row->keys[KEY_ROUTE] && bytes >= LEAST_BYTES &&
            bytes > old->measures.of[MEASURE_BYTES])
            return true;
    return false;
}

void inferWriters(const History *history, SampleTable *table, const Heap *heap)
{
    Strings kept = {0};
    for (Row *row = table->rows; history->count > 0 && row < table->rows + table->rowCount; row++) {
        WriteClues clues = {wordsOfRow(row), .element = row->contents.element};
        clues.isArgument = !clues.words[0] && !row->unit.fields[0];
        clues.adds = addsOfRow(row, clues.isArgument);
        const char *near = clues.isArgument      ? row->unit.holder.location ?: row->place.location
                           : row->makerCount > 0 ? row->makers[0].location
                                                 : NULL;
        if ((clues.isArgument && !(clues.adds && near)) ||
            !hasGrown(&history->tables[history->count - 1], row))
            continue;
        for (size_t i = 0; i < COUNT_OF(clues.fields); i++)
            clues.fields[i] = row->unit.fields[i];
        row->likelyWriter =
            stringsKeepPlace(&kept, placeOfLikelyWrite(heap->target, heap->memory, &clues, near));
    }
    poolAdopt(&table->pool, &kept.pool);
    stringsFree(&kept);
}
