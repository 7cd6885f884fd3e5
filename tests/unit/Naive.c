#include "Naive.h"

#include <stdlib.h>
#include <string.h>

static const Object *objectOf(const Naive *naive, int number)
{
    return &naive->model->objects[number];
}

/* Where a finished thunk's indirection leads, or NO_OBJECT. */
static int indirectee(const Naive *naive, int number)
{
    const Object *object = objectOf(naive, number);
    if (object->type != CT_IND && object->type != CT_BLACKHOLE)
        return NO_OBJECT;
    int target = object->fields.items[0].target;
    ClosureType type = objectOf(naive, target)->type;
    bool pending = object->type == CT_BLACKHOLE && (type == CT_TSO || type == CT_BLOCKING_QUEUE);
    return pending ? NO_OBJECT : target;
}

/* What a selector will select, if its selectee is a value; else NO_OBJECT. */
static int selected(const Naive *naive, const Object *object)
{
    if (object->type != CT_THUNK_SELECTOR)
        return NO_OBJECT;
    int at = object->fields.items[0].target;
    for (int hops = 0; hops < MAX_OBJECTS && indirectee(naive, at) != NO_OBJECT; hops++)
        at = indirectee(naive, at);
    const Object *value = objectOf(naive, at);
    bool selects = value->type <= CT_CONSTR_NOCAF && object->selectorField < value->fields.count;
    return selects ? value->fields.items[object->selectorField].target : NO_OBJECT;
}

bool naiveIsThunk(const Naive *naive, int object)
{
    return objectOf(naive, object)->isThunk &&
           selected(naive, objectOf(naive, object)) == NO_OBJECT;
}

uint64_t naiveWeight(const Naive *naive, int object)
{
    bool dropped = indirectee(naive, object) != NO_OBJECT ||
                   selected(naive, objectOf(naive, object)) != NO_OBJECT;
    return dropped && !naive->afterMajorGc ? 0 : objectOf(naive, object)->words;
}

/* Between major collections, a selector whose selectee is a value keeps only its field. */
static int targetOf(const Naive *naive, const Object *object, const Field *field)
{
    int target = naive->afterMajorGc ? NO_OBJECT : selected(naive, object);
    return target == NO_OBJECT ? field->target : target;
}

static void addRoot(Naive *naive, RootKind kind, int object)
{
    if (!objectOf(naive, object)->isStatic)
        mustHold(VECTOR_PUSH(naive->roots, (ModelRoot){kind, object}));
}

static void mark(Naive *naive, int number)
{
    const Object *object = objectOf(naive, number);
    if (naive->live[number])
        return;
    naive->live[number] = true;
    for (size_t i = 0; i < object->srts.count; i++)
        mark(naive, object->srts.items[i]);
    for (size_t i = 0; i < object->fields.count; i++) {
        if (object->fields.items[i].weak)
            continue;
        int target = targetOf(naive, object, &object->fields.items[i]);
        if (object->isStatic)
            addRoot(naive, ROOT_CAF, target);
        else
            naive->edges[number][target] = !objectOf(naive, target)->isStatic;
        mark(naive, target);
    }
}

static void markRoot(Naive *naive, RootKind kind, int object)
{
    addRoot(naive, kind, object);
    mark(naive, object);
}

static bool isAlive(const Naive *naive, int key)
{
    for (int hops = 0; hops < MAX_OBJECTS && key != NO_OBJECT; hops++) {
        if (naive->live[key] || objectOf(naive, key)->isStatic)
            return true;
        key = indirectee(naive, key);
    }
    return key != NO_OBJECT;
}

static void markWeaks(Naive *naive, ObjectSet settled)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < naive->model->count; i++) {
            const Field *fields = objectOf(naive, i)->fields.items;
            if (objectOf(naive, i)->type != CT_WEAK || settled[i] ||
                !(naive->afterMajorGc || isAlive(naive, fields[1].target)))
                continue;
            changed = settled[i] = true;
            markRoot(naive, ROOT_WEAK, i);
            for (int field = 1; field <= 3; field++)
                markRoot(naive, ROOT_WEAK, fields[field].target);
        }
    }
}

static void markAll(Naive *naive)
{
    const Model *model = naive->model;
    ObjectSet settled = {0};
    for (size_t i = 0; i < model->roots.count; i++) {
        ModelRoot root = model->roots.items[i];
        if (root.kind != ROOT_WEAK &&
            !(root.kind == ROOT_THREAD && objectOf(naive, root.object)->blocked))
            markRoot(naive, root.kind, root.object);
    }
    markWeaks(naive, settled);
    for (int i = 0; i < naive->model->count; i++)
        naive->doomed[i] = objectOf(naive, i)->blocked && !naive->live[i];
    for (int i = 0; i < naive->model->count; i++)
        if (objectOf(naive, i)->blocked)
            markRoot(naive, ROOT_THREAD, i);
    markWeaks(naive, settled);
    for (int i = 0; i < naive->model->count; i++)
        naive->live[i] &= !objectOf(naive, i)->isStatic;
}

/* Adds what is reached from an object. It enters nothing in `seen`, and leaves nothing in `ends`.
 */
static void reach(const Naive *naive, int from, ObjectSet seen, const bool *ends)
{
    if (seen[from])
        return;
    seen[from] = true;
    if (ends && ends[from])
        return;
    const Object *object = objectOf(naive, from);
    for (size_t i = 0; i < object->fields.count; i++) {
        int to = targetOf(naive, object, &object->fields.items[i]);
        if (naive->edges[from][to])
            reach(naive, to, seen, ends);
    }
}

static void reachFromRoots(const Naive *naive, bool weak, ObjectSet seen)
{
    for (size_t i = 0; i < naive->roots.count; i++)
        if ((naive->roots.items[i].kind == ROOT_WEAK) == weak)
            reach(naive, naive->roots.items[i].object, seen, NULL);
}

Naive *naiveOpen(const Model *model, bool afterMajorGc)
{
    Naive *naive = calloc(1, sizeof *naive);
    mustHold(naive);
    naive->model = model;
    naive->afterMajorGc = afterMajorGc;
    markAll(naive);
    reachFromRoots(naive, false, naive->strong);
    ObjectSet isMutable = {0};
    for (int i = 0; i < naive->model->count; i++)
        isMutable[i] = objectOf(naive, i)->isMutable;
    for (int i = 0; i < naive->model->count; i++)
        if (naive->live[i])
            reach(naive, i, naive->forces[i], isMutable);
    return naive;
}

void naiveClose(Naive *naive)
{
    free(naive->roots.items);
    free(naive);
}

void naiveRetained(const Naive *naive, int object, ObjectSet retained)
{
    ObjectSet seen = {0};
    seen[object] = true;
    reachFromRoots(naive, false, seen);
    for (int i = 0; i < naive->model->count; i++) {
        retained[i] = naive->strong[i] && !seen[i];
        seen[i] |= naive->strong[i];
    }
    reachFromRoots(naive, true, seen);
    for (int i = 0; i < naive->model->count; i++)
        retained[i] |= naive->live[i] && (!seen[i] || i == object);
}

typedef struct Retainer {
    const char *name;
    ObjectSet keeps;
} Retainer;

static int byName(const void *left, const void *right)
{
    return strcmp(((const Retainer *)left)->name, ((const Retainer *)right)->name);
}

static size_t listRetainers(const Naive *naive, Retainer *retainers)
{
    static const char *const names[] = {[ROOT_THREAD] = "SCHEDULER",
                                        [ROOT_STABLE_POINTER] = "STABLE_PTR",
                                        [ROOT_CAF] = "CAF",
                                        [ROOT_WEAK] = "WEAK",
                                        [ROOT_RUNTIME] = "RUNTIME"};
    ObjectSet retains = {0};
    Retainer *next = retainers;
    for (int i = 0; i < naive->model->count; i++)
        retains[i] =
            naive->live[i] && (objectOf(naive, i)->isMutable || objectOf(naive, i)->isThunk);
    for (int i = 0; i < naive->model->count; i++) {
        if (!retains[i])
            continue;
        next->name = objectOf(naive, i)->retainerName;
        for (int to = 0; to < naive->model->count; to++)
            if (naive->edges[i][to])
                reach(naive, to, next->keeps, retains);
        next++;
    }
    for (size_t i = 0; i < naive->roots.count; i++) {
        ModelRoot root = naive->roots.items[i];
        if (root.kind == ROOT_WEAK && naive->strong[root.object])
            continue;
        next->name = names[root.kind];
        reach(naive, root.object, next++->keeps, retains);
    }
    return next - retainers;
}

void naiveRetainers(const Naive *naive, unsigned limit, Pool *pool, const char *sets[MAX_OBJECTS])
{
    Retainer *retainers = poolAlloc(pool, MAX_OBJECTS + naive->roots.count, sizeof *retainers);
    size_t count = listRetainers(naive, retainers);
    sortArray(retainers, count, sizeof *retainers, byName);
    for (int i = 0; i < naive->model->count; i++) {
        const char *last = "";
        unsigned members = 0;
        sets[i] = "";
        for (size_t r = 0; r < count && members <= limit; r++) {
            if (!retainers[r].keeps[i] || strcmp(last, retainers[r].name) == 0)
                continue;
            last = retainers[r].name;
            sets[i] = ++members > limit ? "MANY," : poolFormat(pool, "%s%s,", sets[i], last);
        }
    }
}

static unsigned depthOf(const Naive *naive, int from, unsigned *depths, ObjectSet known)
{
    if (known[from])
        return depths[from];
    unsigned ring = 0, below = 0;
    for (int to = 0; to < naive->model->count; to++) {
        if (!naive->forces[from][to])
            continue;
        if (naive->forces[to][from])
            ring += naiveIsThunk(naive, to);
        else if (depthOf(naive, to, depths, known) > below)
            below = depths[to];
    }
    known[from] = true;
    return depths[from] = ring + below;
}

void naiveThunkDepths(const Naive *naive, unsigned depths[MAX_OBJECTS])
{
    ObjectSet known = {0};
    for (int i = 0; i < naive->model->count; i++)
        depthOf(naive, i, depths, known);
}
