#include "diag/query/Holders.h"

#include "diag/snapshot/Census.h"
#include "diag/structures/HolderWords.h"
#include "diag/structures/Libraries.h"
#include "heap/names/FieldNames.h"

#include <stdio.h>
#include <string.h>

enum { STEP_BYTES = 320 };

static void nameRoots(HeapQueries *queries, const GraphRoot *root, uint32_t count, char *word)
{
    const char *first = describeRoot(&queries->graph, &queries->strings, root);
    if (count > 1 && (root->kind == ROOT_THREAD || root->kind == ROOT_STABLE_POINTER))
        snprintf(word, STEP_BYTES, "%s and %u like it", first, count - 1);
    else
        snprintf(word, STEP_BYTES, "%s", first);
}

static void nameRecord(Heap *heap, const Step *step, char *word)
{
    const Info *info = step->info;
    const char *field = step->slot ? fieldName(heap, info, step->slot - 1) : NULL;
    if (field)
        snprintf(word, STEP_BYTES, "%.100s.%.100s", info->name, field);
    else if (step->slot && info->pointers > 1)
        snprintf(word, STEP_BYTES, "%.100s#%u", info->name, step->slot);
    else
        snprintf(word, STEP_BYTES, "%.100s", info->name);
}

static void nameClosure(HeapQueries *queries, const Info *info, char *word)
{
    Place place = stringsPlace(&queries->strings, queries->graph.heap, info->address);
    snprintf(word, STEP_BYTES, "%s%s%.100s", info->traits & IS_THUNK ? "thunk" : "function",
             place.location ? " at " : "", place.location ?: "");
}

static const char *nameOfContainer(const Info *info)
{
    Container variable = containerOf(info);
    if (info->known != KNOWN_NONE)
        return knownTypeName(info->known);
    if (info->traits & IS_CELL)
        return variable == CONTAINER_MVAR ? "MVar" : variable == CONTAINER_TVAR ? "TVar" : "IORef";
    return info->traits & IS_ARRAY ? "array" : info->type == CT_ARR_WORDS ? "bytes" : info->name;
}

static const char *wordsOf(HeapQueries *queries, const Cohort *cohort)
{
    const FoldedPaths *folded = &queries->paths.folded;
    Step steps[MAX_FOLDED_STEPS + 1];
    char text[COUNT_OF(steps) * (STEP_BYTES + 4)], *end = text;
    size_t count = stepsTo(folded, cohort, steps);
    nameRoots(queries, &queries->graph.roots.items[steps[0].slot], rootsOf(folded, cohort), end);
    for (const Step *step = steps + 1; step < steps + count; step++) {
        end = stpcpy(end + strlen(end), " -> ");
        if (step->kind == STEP_RECORD)
            nameRecord(queries->graph.heap, step, end);
        else if (step->kind == STEP_CLOSURE)
            nameClosure(queries, step->info, end);
        else
            snprintf(end, STEP_BYTES, "%s",
                     step->kind == STEP_GAP ? "..." : nameOfContainer(step->info));
    }
    return stringsKeep(&queries->strings, text);
}

const char *holderOfCohort(HeapQueries *queries, uint32_t cohort)
{
    const FoldedPaths *folded = &queries->paths.folded;
    if (!queries->holders)
        queries->holders = poolAlloc(&queries->strings.pool, folded->cohorts.count, sizeof(char *));
    if (queries->holders && !queries->holders[cohort])
        queries->holders[cohort] = wordsOf(queries, &folded->cohorts.items[cohort]);
    return queries->holders ? queries->holders[cohort] : "";
}

bool findUncounted(ShortestPaths *paths)
{
    const Graph *graph = paths->graph;
    Heap *heap = graph->heap;
    uint64_t *blocks = bitsNew(blockOf(heapCells(heap)));
    bool any = false;
    for (size_t i = 0; blocks && i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        Cell cell;
        if (groupIsUncounted(graph, group) && groupLiveBytes(graph, group) > 0)
            for (Addr at = group->start; at < group->free && heapCellOf(heap, at, &cell);
                 at += BLOCK_BYTES)
                any |= bitClaim(blocks, blockOf(cell));
    }
    for (uint32_t i = 0; any && i < paths->count; i++)
        if (bitIsSet(blocks, blockOf(paths->cells[i]))) {
            Cohort *cohort = &paths->folded.cohorts.items[paths->cohorts[i]];
            uint64_t weight = graphRead(graph, paths->cells[i]).weight;
            cohort->uncountedObjects += weight > 0;
            cohort->uncountedWords += weight;
        }
    free(blocks);
    return blocks != NULL;
}

static bool addPinnedPadding(const Graph *graph, HolderRows *rows)
{
    Pool pool = {0};
    Sample sample = {0};
    takeCensus(graph, &pool, &sample);
    bool done = !pool.failed && (sample.pinnedPadding == 0 ||
                                 VECTOR_PUSH(*rows, (HolderRow){"(the rest of their pinned blocks)",
                                                                0, sample.pinnedPadding}));
    poolFree(&pool);
    return done;
}

static int byBytes(const void *left, const void *right)
{
    const HolderRow *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: strcmp(a->holder, b->holder);
}

bool listHolders(HeapQueries *queries, const bool *wanted, HolderRows *rows)
{
    const FoldedPaths *folded = &queries->paths.folded;
    Table indices = {0};
    bool done = true, hasArrays = false;
    for (uint32_t i = 0; done && i < folded->cohorts.count; i++) {
        const Cohort *cohort = &folded->cohorts.items[i];
        uint64_t objects = cohort->objects - cohort->uncountedObjects;
        if (!wanted[i] || objects == 0)
            continue;
        uint64_t words =
            cohort->words - cohort->uncountedWords - objects * cohort->info->profileWords;
        HolderRow row = {holderOfCohort(queries, i), objects, words * WORD_BYTES};
        hasArrays |= cohort->info->type == CT_ARR_WORDS;
        const uint32_t *index = tableFind(&indices, (uintptr_t)row.holder);
        if (index) {
            rows->items[*index].objects += row.objects;
            rows->items[*index].bytes += row.bytes;
        } else {
            done =
                tablePut(&indices, (uintptr_t)row.holder, rows->count) && VECTOR_PUSH(*rows, row);
        }
    }
    done = done && (!hasArrays || addPinnedPadding(&queries->graph, rows));
    sortArray(rows->items, rows->count, sizeof(HolderRow), byBytes);
    tableFree(&indices);
    return done;
}

void keepHeldBy(HeapQueries *queries, const char *text, bool *wanted)
{
    size_t count = queries->paths.folded.cohorts.count;
    bool isWhole = false;
    for (uint32_t i = 0; i < count; i++)
        isWhole |= wanted[i] && strcmp(holderOfCohort(queries, i), text) == 0;
    for (uint32_t i = 0; i < count; i++)
        wanted[i] = wanted[i] && (isWhole ? strcmp(holderOfCohort(queries, i), text) == 0
                                          : strstr(holderOfCohort(queries, i), text) != NULL);
}
