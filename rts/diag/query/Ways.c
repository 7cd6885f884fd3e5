#include "diag/query/Ways.h"

#include "diag/structures/Libraries.h"
#include "heap/Thread.h"

#include <string.h>

/* Of a way that is too long, its first steps and its last are kept. */
enum { FIRST_STEPS = 7, LAST_STEPS = 3 };
/* For each outermost one. A record with an older version or two has fewer. */
enum { LEAST_INNER_LINKS = 3 };
enum { MOST_ROOTS_APART = 3, FRAMES_COMPARED = 16, LEAST_EXITS = 1 << 17, NODES_PER_EXIT = 128 };

static const Way *wayAt(const Ways *ways, uint32_t number)
{
    return &ways->ways.items[number];
}

/* If memory runs out, it gives the way before. */
static uint32_t append(Ways *ways, uint32_t before, Step step)
{
    uint64_t key = hashMix(hashMix(1, before), step.key);
    const uint32_t *found = tableFind(&ways->wayNumbers, key);
    if (found)
        return *found;
    uint32_t number = ways->ways.count;
    Way way = {step, before, wayAt(ways, before)->length + 1, .plain = number};
    ways->failed |= !VECTOR_PUSH(ways->ways, way) || !tablePut(&ways->wayNumbers, key, number);
    return ways->failed ? before : number;
}

/* Gives their number. The first is that of the root alone, and the last is `way`. */
static size_t listWays(const Ways *ways, uint32_t way, uint32_t numbers[MAX_WAY_STEPS])
{
    size_t count = wayAt(ways, way)->length;
    for (size_t i = count; i-- > 0; way = wayAt(ways, way)->before)
        numbers[i] = way;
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

/* The length of a round that the step would end for the second time in a row, or 0. */
static uint32_t periodEndedBy(const Ways *ways, const uint32_t *numbers, size_t count, Step step)
{
    for (size_t period = 2; 2 * period <= count; period++) {
        bool repeats = wayAt(ways, numbers[count - period])->step.key == step.key;
        for (size_t i = 1; repeats && i < period; i++)
            repeats = wayAt(ways, numbers[count - i])->step.key ==
                      wayAt(ways, numbers[count - i - period])->step.key;
        if (repeats)
            return period;
    }
    return 0;
}

static uint32_t wayThrough(Ways *ways, uint32_t way, const Info *info, uint32_t slot)
{
    static const Step GAP = {STEP_GAP, .key = 1};
    Step step;
    if (!stepThrough(&wayAt(ways, way)->step, info, slot, &step))
        return way;
    uint32_t numbers[MAX_WAY_STEPS];
    size_t count = listWays(ways, way, numbers);
    count -= step.kind == STEP_CLOSURE && wayAt(ways, way)->step.kind == STEP_CLOSURE;
    uint32_t period = periodEndedBy(ways, numbers, count, step);
    if (period) {
        ways->ways.items[numbers[count - period]].period = period;
        return numbers[count - period];
    }
    bool hasGap = count > FIRST_STEPS && wayAt(ways, numbers[FIRST_STEPS])->step.kind == STEP_GAP;
    way = numbers[count - 1];
    if (count == MAX_WAY_STEPS || (hasGap && count > FIRST_STEPS + LAST_STEPS)) {
        way = append(ways, numbers[FIRST_STEPS - 1], GAP);
        for (size_t i = count + 1 - LAST_STEPS; i < count; i++)
            way = append(ways, way, wayAt(ways, numbers[i])->step);
    }
    if (ways->exits.count > ways->mostExits && count > 1 &&
        !tableFind(&ways->wayNumbers, hashMix(hashMix(1, way), step.key)))
        way = append(ways, numbers[0], GAP);
    return append(ways, way, step);
}

static uint32_t wayBy(Ways *ways, uint32_t exit, const Info *info)
{
    const Exit *by = &ways->exits.items[exit];
    if (by->isRoot)
        return by->from;
    const Cohort *from = &ways->cohorts.items[by->from];
    return isRecord(info) && from->info->identity == info->identity
               ? from->way
               : wayThrough(ways, from->way, from->info, exit - from->firstExit + 1);
}

static uint32_t cohortOf(Ways *ways, uint32_t way, const Info *info)
{
    uint64_t key = (uint64_t)way << 32 | info->id;
    const uint32_t *found = tableFind(&ways->cohortNumbers, key);
    if (found)
        return *found;
    uint32_t number = ways->cohorts.count;
    Cohort cohort = {info, way, ways->exits.count,
                     .lastSlot = info->words && info->pointers > 0 ? info->pointers - 1 : 0};
    for (uint32_t slot = 0; slot <= cohort.lastSlot; slot++)
        ways->failed |= !VECTOR_PUSH(ways->exits, (Exit){.from = number});
    ways->failed |=
        !VECTOR_PUSH(ways->cohorts, cohort) || !tablePut(&ways->cohortNumbers, key, number);
    return number;
}

bool waysFollow(Ways *ways, uint32_t exit, const Info *info)
{
    uint64_t key = (uint64_t)exit << 32 | info->id;
    const uint32_t *found = tableFind(&ways->cohortsByExit, key);
    uint32_t cohort = found ? *found : cohortOf(ways, wayBy(ways, exit, info), info);
    ways->failed |= !found && !tablePut(&ways->cohortsByExit, key, cohort);
    ways->exits.items[exit].lastInfo = info;
    ways->exits.items[exit].lastCohort = cohort;
    return !ways->failed;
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

static uint32_t addRoot(Ways *ways, uint32_t index, uint32_t like)
{
    uint32_t way = ways->ways.count;
    Step step = {STEP_ROOT, index, .key = 0};
    ways->failed |= !VECTOR_PUSH(ways->ways, (Way){step, way, 1, like, .plain = way}) ||
                    !VECTOR_PUSH(ways->exits, (Exit){.from = way, .isRoot = true});
    return ways->exits.count - 1;
}

bool waysOpen(Ways *ways, const Graph *graph)
{
    size_t count = graph->roots.count;
    *ways = (Ways){.rootExits = calloc(count + 1, sizeof *ways->rootExits)};
    uint32_t *firstLike = ways->rootExits, *likes = calloc(count + 1, sizeof *likes);
    Table firsts = {0};
    ways->failed = !firstLike || !likes;
    for (uint32_t i = 0; i < count && !ways->failed; i++) {
        uint64_t key = likenessOf(graph, &graph->roots.items[i]);
        const uint32_t *first = tableFind(&firsts, key);
        likes[firstLike[i] = first ? *first : i]++;
        ways->failed |= !first && !tablePut(&firsts, key, i);
    }
    for (uint32_t i = 0; i < count && !ways->failed; i++) {
        uint32_t first = firstLike[i];
        bool isPooled = likes[first] > MOST_ROOTS_APART;
        ways->rootExits[i] = isPooled && first < i ? ways->rootExits[first]
                                                   : addRoot(ways, i, isPooled ? likes[first] : 1);
    }
    ways->mostExits = ways->exits.count + LEAST_EXITS + graph->nodes / NODES_PER_EXIT;
    tableFree(&firsts);
    free(likes);
    return !ways->failed;
}

/* The objects of one constructor at the end of a way, and all of that constructor below them. */
typedef struct Nest {
    uint64_t outermost, inner;
    bool isDeep;
} Nest;

typedef struct Nests {
    VECTOR(Nest) all;
    Table indices;
} Nests;

/* The way before its first step through that constructor. `*steps` gets the number of such steps.
 */
static uint32_t wayBefore(const Ways *ways, uint32_t way, const Info *record, size_t *steps)
{
    uint32_t before = way;
    *steps = 0;
    for (const Way *at = wayAt(ways, way); at->length > 1; at = wayAt(ways, at->before))
        if (at->step.kind == STEP_RECORD && at->step.info->identity == record->identity) {
            before = at->before;
            ++*steps;
        }
    return before;
}

/* NULL if there is none, and if memory ran out. */
static Nest *nestAt(Ways *ways, Nests *nests, uint32_t way, const Info *record, bool adds)
{
    uint64_t key = hashMix(record->identity, way);
    const uint32_t *index = tableFind(&nests->indices, key);
    if (index || !adds)
        return index ? &nests->all.items[*index] : NULL;
    ways->failed |= !VECTOR_PUSH(nests->all, (Nest){0}) ||
                    !tablePut(&nests->indices, key, nests->all.count - 1);
    return ways->failed ? NULL : &nests->all.items[nests->all.count - 1];
}

static void findNests(Ways *ways, Nests *nests)
{
    size_t steps;
    for (size_t i = 0; i < ways->cohorts.count; i++) {
        const Cohort *cohort = &ways->cohorts.items[i];
        if (!isRecord(cohort->info))
            continue;
        uint32_t before = wayBefore(ways, cohort->way, cohort->info, &steps);
        Nest *nest = nestAt(ways, nests, before, cohort->info, true);
        if (nest) {
            *(steps ? &nest->inner : &nest->outermost) += cohort->objects;
            nest->isDeep |= steps > 1;
        }
    }
    for (uint32_t number = 0; number < ways->ways.count; number++) {
        const Way *at = wayAt(ways, number);
        for (uint32_t left = at->period; left > 0; left--, at = wayAt(ways, at->before)) {
            const Info *record = at->step.kind == STEP_RECORD ? at->step.info : NULL;
            Nest *nest =
                record ? nestAt(ways, nests, wayBefore(ways, number, record, &steps), record, false)
                       : NULL;
            if (nest)
                nest->isDeep = true;
        }
    }
}

/* The plain way to an object: to the head of its chain, if it is a link of one. */
static uint32_t plainWayTo(Ways *ways, Nests *nests, uint32_t way, const Info *info)
{
    size_t steps = 0;
    uint32_t before = info && isRecord(info) ? wayBefore(ways, way, info, &steps) : way;
    const Nest *nest = steps ? nestAt(ways, nests, before, info, false) : NULL;
    bool isChain = nest && nest->isDeep && nest->inner > LEAST_INNER_LINKS * nest->outermost;
    return wayAt(ways, isChain ? before : way)->plain;
}

bool waysFinish(Ways *ways)
{
    Nests nests = {0};
    findNests(ways, &nests);
    for (uint32_t number = 0, count = ways->ways.count; number < count; number++) {
        Way way = *wayAt(ways, number);
        if (way.length == 1)
            continue;
        uint32_t plain =
            append(ways, plainWayTo(ways, &nests, way.before, way.step.info), way.step);
        ways->ways.items[number].plain = plain;
    }
    for (size_t i = 0; i < ways->cohorts.count; i++) {
        Cohort *cohort = &ways->cohorts.items[i];
        cohort->way = plainWayTo(ways, &nests, cohort->way, cohort->info);
    }
    free(nests.all.items);
    tableFree(&nests.indices);
    tableFree(&ways->wayNumbers);
    tableFree(&ways->cohortNumbers);
    tableFree(&ways->cohortsByExit);
    return !ways->failed;
}

void waysClose(Ways *ways)
{
    free(ways->ways.items);
    free(ways->cohorts.items);
    free(ways->exits.items);
    free(ways->rootExits);
    tableFree(&ways->wayNumbers);
    tableFree(&ways->cohortNumbers);
    tableFree(&ways->cohortsByExit);
    *ways = (Ways){0};
}

size_t stepsTo(const Ways *ways, const Cohort *cohort, Step steps[MAX_WAY_STEPS + 1])
{
    uint32_t numbers[MAX_WAY_STEPS];
    size_t count = listWays(ways, cohort->way, numbers);
    for (size_t i = 0; i < count; i++)
        steps[i] = wayAt(ways, numbers[i])->step;
    Step own;
    if (!stepThrough(&steps[count - 1], cohort->info, 0, &own))
        return count;
    count -= own.kind == STEP_CLOSURE && steps[count - 1].kind == STEP_CLOSURE;
    steps[count] = own;
    return count + 1;
}

uint32_t rootsOf(const Ways *ways, const Cohort *cohort)
{
    uint32_t numbers[MAX_WAY_STEPS];
    listWays(ways, cohort->way, numbers);
    return wayAt(ways, numbers[0])->roots;
}
