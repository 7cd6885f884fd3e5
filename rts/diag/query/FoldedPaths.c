#include "diag/query/FoldedPaths.h"

#include "diag/structures/Libraries.h"
#include "heap/Thread.h"

#include <string.h>

/* Of a path that is too long, its first steps and its last are kept. */
enum { FIRST_STEPS = 7, LAST_STEPS = 3 };
/* For each shallow one. A record with an older version or two has fewer. */
enum { DEEP_LINKS_OF_A_CHAIN = 2 };
enum { MOST_ROOTS_APART = 3, FRAMES_COMPARED = 16, LEAST_EXITS = 1 << 17, NODES_PER_EXIT = 128 };

static const FoldedPath *pathAt(const FoldedPaths *folded, uint32_t number)
{
    return &folded->paths.items[number];
}

/* If memory runs out, it gives the path before. */
static uint32_t append(FoldedPaths *folded, uint32_t before, Step step)
{
    uint64_t key = hashMix(hashMix(1, before), step.key);
    const uint32_t *found = tableFind(&folded->pathNumbers, key);
    if (found)
        return *found;
    uint32_t number = folded->paths.count;
    FoldedPath path = {step, before, pathAt(folded, before)->length + 1, .plain = number};
    folded->failed |=
        !VECTOR_PUSH(folded->paths, path) || !tablePut(&folded->pathNumbers, key, number);
    return folded->failed ? before : number;
}

/* Gives their number. The first is that of the root alone, and the last is `path`. */
static size_t listPrefixes(const FoldedPaths *folded, uint32_t path,
                           uint32_t numbers[MAX_FOLDED_STEPS])
{
    size_t count = pathAt(folded, path)->length;
    for (size_t i = count; i > 1; path = pathAt(folded, path)->before)
        numbers[--i] = path;
    numbers[0] = path;
    return count;
}

/* The variables and arrays of a container, and the buffer of a string, are a part of it. */
static bool isInside(const Step *last, const Info *info)
{
    Known container = last->kind == STEP_CONTAINER ? last->info->known : KNOWN_NONE;
    if (knownIsSlice(container))
        return info->known == KNOWN_NONE;
    if (info->traits & IS_CELL)
        return containerOfKnown(container) == CONTAINER_CHANNEL;
    return info->traits & IS_ARRAY &&
           (containerOfKnown(container) == CONTAINER_HASH_MAP || container == KNOWN_VECTOR);
}

static bool isRecord(const Info *info)
{
    return info->traits & IS_CONSTRUCTOR && info->known == KNOWN_NONE;
}

static uint64_t keyOfName(const char *name)
{
    return hashText(0, name, strlen(name));
}

/* False if such an object is no step after `last`. */
static bool stepThrough(const Step *last, const Info *info, uint32_t slot, Step *step)
{
    if (info->type == CT_TSO || info->type == CT_STACK || info->traits & IS_INDIRECTION ||
        info->known == KNOWN_BOX || isInside(last, info))
        return false;
    if (isRecord(info))
        *step = (Step){STEP_RECORD, slot, info, hashMix(info->identity, slot)};
    else if (info->traits & (IS_THUNK | IS_FUNCTION) || info->type == CT_PAP)
        *step = (Step){STEP_CLOSURE, 0, info, hashMix(info->identity, 0)};
    else
        *step = (Step){info->traits & IS_CELL ? STEP_VARIABLE : STEP_CONTAINER, 0, info,
                       keyOfName(info->known != KNOWN_NONE ? knownTypeName(info->known)
                                 : info->traits & IS_ARRAY ? "array"
                                                           : info->name)};
    return step->key != last->key;
}

/* The length of a round that the step would end for the third time in a row, or 0. Where the path
 * is full, the second time will do. */
static uint32_t periodEndedBy(const FoldedPaths *folded, const uint32_t *numbers, size_t count,
                              Step step)
{
    size_t rounds = count == MAX_FOLDED_STEPS ? 2 : 3;
    for (size_t period = 2; rounds * period <= count; period++) {
        bool repeats = pathAt(folded, numbers[count - period])->step.key == step.key;
        for (size_t i = 1; repeats && i < (rounds - 1) * period; i++)
            repeats = pathAt(folded, numbers[count - i])->step.key ==
                      pathAt(folded, numbers[count - i - period])->step.key;
        if (repeats)
            return period;
    }
    return 0;
}

static uint32_t pathThrough(FoldedPaths *folded, uint32_t path, const Info *info, uint32_t slot)
{
    static const Step GAP = {STEP_GAP, .key = 1};
    Step step;
    if (!stepThrough(&pathAt(folded, path)->step, info, slot, &step))
        return path;
    uint32_t numbers[MAX_FOLDED_STEPS];
    size_t count = listPrefixes(folded, path, numbers);
    count -= step.kind == STEP_CLOSURE && pathAt(folded, path)->step.kind == STEP_CLOSURE;
    uint32_t period = periodEndedBy(folded, numbers, count, step);
    if (period)
        return numbers[count - period];
    bool hasGap =
        count > FIRST_STEPS && pathAt(folded, numbers[FIRST_STEPS])->step.kind == STEP_GAP;
    path = numbers[count - 1];
    if (count == MAX_FOLDED_STEPS || (hasGap && count > FIRST_STEPS + LAST_STEPS)) {
        path = append(folded, numbers[FIRST_STEPS - 1], GAP);
        for (size_t i = count + 1 - LAST_STEPS; i < count; i++)
            path = append(folded, path, pathAt(folded, numbers[i])->step);
    }
    if (folded->exits.count > folded->mostExits && count > 1 &&
        !tableFind(&folded->pathNumbers, hashMix(hashMix(1, path), step.key)))
        path = append(folded, numbers[0], GAP);
    return append(folded, path, step);
}

static uint32_t pathBy(FoldedPaths *folded, uint32_t exit, const Info *info)
{
    const Exit *by = &folded->exits.items[exit];
    if (by->isRoot)
        return by->from;
    const Cohort *from = &folded->cohorts.items[by->from];
    return isRecord(info) && from->info->identity == info->identity
               ? from->path
               : pathThrough(folded, from->path, from->info, exit - from->firstExit + 1);
}

static uint32_t cohortOf(FoldedPaths *folded, uint32_t path, const Info *info)
{
    uint64_t key = (uint64_t)path << 32 | info->id;
    const uint32_t *found = tableFind(&folded->cohortNumbers, key);
    if (found)
        return *found;
    uint32_t number = folded->cohorts.count;
    Cohort cohort = {info, path, folded->exits.count,
                     .lastSlot = info->words && info->pointers > 0 ? info->pointers - 1 : 0};
    for (uint32_t slot = 0; slot <= cohort.lastSlot; slot++)
        folded->failed |= !VECTOR_PUSH(folded->exits, (Exit){.from = number});
    folded->failed |=
        !VECTOR_PUSH(folded->cohorts, cohort) || !tablePut(&folded->cohortNumbers, key, number);
    return number;
}

bool foldedFollow(FoldedPaths *folded, uint32_t exit, const Info *info)
{
    uint64_t key = (uint64_t)exit << 32 | info->id;
    const uint32_t *found = tableFind(&folded->cohortsByExit, key);
    uint32_t cohort = found ? *found : cohortOf(folded, pathBy(folded, exit, info), info);
    folded->failed |= !found && !tablePut(&folded->cohortsByExit, key, cohort);
    if (folded->failed)
        return false;
    Exit *by = &folded->exits.items[exit];
    by->lastInfo = info;
    by->lastCohort = cohort;
    by->lastIsAlike =
        !by->isRoot && folded->cohorts.items[by->from].info->identity == info->identity;
    return true;
}

/* Threads are alike if their youngest frames are; other roots, if they hold one type. */
static uint64_t likenessOf(const Graph *graph, const GraphRoot *root)
{
    uint64_t key = hashMix(root->kind, root->caf);
    if (root->cell == NO_CELL)
        return key;
    Closure closure = graphNode(graph, root->cell), stack, frame;
    Frames frames;
    if (closure.info->type == CT_TSO &&
        closureAt(graph->heap, threadOf(graph->heap, &closure).stack, &stack) &&
        framesOf(graph->heap, &stack, &frames))
        for (int i = 0; i < FRAMES_COMPARED && nextFrame(graph->heap, &frames, &frame); i++)
            key = hashMix(key, frame.info->address);
    return hashMix(key, closure.info->identity);
}

static uint32_t addRoot(FoldedPaths *folded, uint32_t index, uint32_t like)
{
    uint32_t path = folded->paths.count;
    Step step = {STEP_ROOT, index, .key = 0};
    folded->failed |=
        !VECTOR_PUSH(folded->paths, (FoldedPath){step, path, 1, like, .plain = path}) ||
        !VECTOR_PUSH(folded->exits, (Exit){.from = path, .isRoot = true});
    return folded->exits.count - 1;
}

bool foldedOpen(FoldedPaths *folded, const Graph *graph)
{
    size_t count = graph->roots.count;
    *folded = (FoldedPaths){.rootExits = calloc(count + 1, sizeof *folded->rootExits)};
    uint32_t *firstLike = folded->rootExits, *likes = calloc(count + 1, sizeof *likes);
    Table firsts = {0};
    folded->failed = !firstLike || !likes;
    for (uint32_t i = 0; i < count && !folded->failed; i++) {
        uint64_t key = likenessOf(graph, &graph->roots.items[i]);
        const uint32_t *first = tableFind(&firsts, key);
        likes[firstLike[i] = first ? *first : i]++;
        folded->failed |= !first && !tablePut(&firsts, key, i);
    }
    for (uint32_t i = 0; i < count && !folded->failed; i++) {
        uint32_t first = firstLike[i];
        bool isPooled = likes[first] > MOST_ROOTS_APART;
        folded->rootExits[i] = isPooled && first < i
                                   ? folded->rootExits[first]
                                   : addRoot(folded, i, isPooled ? likes[first] : 1);
    }
    folded->mostExits = folded->exits.count + LEAST_EXITS + graph->nodes / NODES_PER_EXIT;
    tableFree(&firsts);
    free(likes);
    return !folded->failed;
}

/* The objects of one constructor at the end of a path, and all of that constructor below them. */
typedef struct Nest {
    uint64_t shallow, deep; /* a deep one lies below two or more */
} Nest;

typedef struct Nests {
    VECTOR(Nest) all;
    Table indices;
} Nests;

/* The path before its first step through that constructor. `*steps` counts such steps. */
static uint32_t pathBefore(const FoldedPaths *folded, uint32_t path, const Info *record,
                           size_t *steps)
{
    uint32_t before = path;
    *steps = 0;
    for (const FoldedPath *at = pathAt(folded, path); at->length > 1;
         at = pathAt(folded, at->before))
        if (at->step.kind == STEP_RECORD && at->step.info->identity == record->identity) {
            before = at->before;
            ++*steps;
        }
    return before;
}

/* NULL if there is none, and if memory ran out. */
static Nest *nestAt(FoldedPaths *folded, Nests *nests, uint32_t path, const Info *record, bool adds)
{
    uint64_t key = hashMix(record->identity, path);
    const uint32_t *index = tableFind(&nests->indices, key);
    size_t at = index ? *index : nests->all.count;
    if (!index && adds)
        folded->failed |=
            !VECTOR_PUSH(nests->all, (Nest){0}) || !tablePut(&nests->indices, key, at);
    return nests->all.items && at < nests->all.count ? &nests->all.items[at] : NULL;
}

static void findNests(FoldedPaths *folded, Nests *nests)
{
    size_t steps;
    for (size_t i = 0; i < folded->cohorts.count; i++) {
        const Cohort *cohort = &folded->cohorts.items[i];
        if (!isRecord(cohort->info))
            continue;
        uint32_t before = pathBefore(folded, cohort->path, cohort->info, &steps);
        Nest *nest = nestAt(folded, nests, before, cohort->info, true);
        if (nest)
            *(steps > 1 ? &nest->deep : &nest->shallow) += cohort->objects;
    }
}

/* The plain path to an object: to the head of its chain, if it is a link of one. */
static uint32_t plainPathTo(FoldedPaths *folded, Nests *nests, uint32_t path, const Info *info)
{
    size_t steps = 0;
    uint32_t before = info && isRecord(info) ? pathBefore(folded, path, info, &steps) : path;
    const Nest *nest = steps ? nestAt(folded, nests, before, info, false) : NULL;
    bool isChain = nest && nest->deep > DEEP_LINKS_OF_A_CHAIN * nest->shallow;
    return pathAt(folded, isChain ? before : path)->plain;
}

bool foldedFinish(FoldedPaths *folded)
{
    Nests nests = {0};
    findNests(folded, &nests);
    for (uint32_t number = 0, count = folded->paths.count; number < count; number++) {
        FoldedPath path = *pathAt(folded, number);
        if (path.length == 1)
            continue;
        uint32_t plain =
            append(folded, plainPathTo(folded, &nests, path.before, path.step.info), path.step);
        folded->paths.items[number].plain = plain;
    }
    for (size_t i = 0; i < folded->cohorts.count; i++) {
        Cohort *cohort = &folded->cohorts.items[i];
        cohort->path = plainPathTo(folded, &nests, cohort->path, cohort->info);
    }
    free(nests.all.items);
    tableFree(&nests.indices);
    tableFree(&folded->pathNumbers);
    tableFree(&folded->cohortNumbers);
    tableFree(&folded->cohortsByExit);
    return !folded->failed;
}

void foldedClose(FoldedPaths *folded)
{
    free(folded->paths.items);
    free(folded->cohorts.items);
    free(folded->exits.items);
    free(folded->rootExits);
    tableFree(&folded->pathNumbers);
    tableFree(&folded->cohortNumbers);
    tableFree(&folded->cohortsByExit);
    *folded = (FoldedPaths){0};
}

size_t stepsTo(const FoldedPaths *folded, const Cohort *cohort, Step steps[MAX_FOLDED_STEPS + 1])
{
    uint32_t numbers[MAX_FOLDED_STEPS];
    size_t count = listPrefixes(folded, cohort->path, numbers);
    for (size_t i = 0; i < count; i++)
        steps[i] = pathAt(folded, numbers[i])->step;
    Step own;
    if (!stepThrough(&steps[count - 1], cohort->info, 0, &own))
        return count;
    count -= own.kind == STEP_CLOSURE && steps[count - 1].kind == STEP_CLOSURE;
    steps[count] = own;
    return count + 1;
}

uint32_t rootsOf(const FoldedPaths *folded, const Cohort *cohort)
{
    uint32_t numbers[MAX_FOLDED_STEPS];
    listPrefixes(folded, cohort->path, numbers);
    return pathAt(folded, numbers[0])->roots;
}
