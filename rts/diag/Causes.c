#include "diag/Causes.h"

#include "diag/Kin.h"

enum { LEAK_PER_CRUMBS = 64, OUTCOME_PER_TRACE = 16 };

bool isSameCause(const Case *leader, const Case *other)
{
    const Structure *a = &leader->series->largest, *b = &other->series->largest;
    bool siblings = areSiblings(leader->series, other->series);
    if (other->kind == NO_FINDING)
        return siblings && other->bytes.trend == TREND_GROWING && leader->kind != FINDING_THREADS;
    if (leader->kind != other->kind)
        return false;
    if (leader->kind == FINDING_THUNK_CHAIN)
        return a->description.thunkCode == b->description.thunkCode;
    return siblings || leader->kind == FINDING_STABLE_POINTERS;
}

/* True if `other` is only a symptom of the leader's cause. */
static bool isSymptom(const Case *leader, const Case *other)
{
    const uint64_t *most = other->series->most.of;
    if (other->series->largest.kind == STRUCTURE_STACK && other->kind != FINDING_THUNK_CHAIN)
        return leader->kind == FINDING_THUNK_CHAIN &&
               most[MEASURE_UPDATES] >= most[MEASURE_MEMBERS] / 4;
    /* Leaked threads that are woken at the exit turn up in another gathering. */
    if (other->kind == FINDING_THREADS)
        return leader->kind == FINDING_THREADS && !leader->doubt && other->doubt;
    if (other->kind != FINDING_GROWTH)
        return false;
    /* What is too small to follow stays with its root, and that limit rises with the heap. */
    if (other->series->largest.kind != STRUCTURE_DATA &&
        other->weight < leader->weight / LEAK_PER_CRUMBS)
        return true;
    if (leader->kind == FINDING_THREADS &&
        most[MEASURE_THREADS_HELD] >= leader->series->most.of[MEASURE_MEMBERS] / 2)
        return true;
    return other->series->largest.kind == STRUCTURE_WEAK_POINTERS;
}

static bool isPendingWork(const Case *suspect)
{
    return suspect->kind == FINDING_STACK || suspect->kind == FINDING_THUNK_CHAIN ||
           (suspect->kind == FINDING_GROWTH && !suspect->series->wasStored);
}

/* A stack or a continuation that unwinds can build a chain, and so can a chain that is forced. So
 * what is doubted, and first came onto a stack as a sure leak was shrinking, is that leak's end. */
static bool cameOutOf(const Tracker *tracker, const Case *source, const Case *outcome)
{
    if (!isPendingWork(source) || !isPendingWork(outcome) || source->doubt || !outcome->doubt ||
        outcome->series->wasStored)
        return false;
    uint64_t peak = 0, noticeable = outcome->series->most.of[MEASURE_BYTES] / OUTCOME_PER_TRACE;
    for (size_t i = 0; i < tracker->pointCount; i++) {
        uint64_t bytes = source->series->points[i].of[MEASURE_BYTES];
        if (outcome->series->points[i].of[MEASURE_BYTES] > noticeable)
            return bytes < peak;
        peak = bytes > peak ? bytes : peak;
    }
    return false;
}

static bool explains(const Court *court, const Case *leader, const Case *other)
{
    if (cameOutOf(court->tracker, other, leader))
        return false;
    return (other > leader && isSameCause(leader, other)) || isSymptom(leader, other) ||
           cameOutOf(court->tracker, leader, other);
}

void joinCauses(Court *court)
{
    Case *cases = court->cases;
    for (size_t i = 0; i < court->count; i++)
        cases[i].leader = cases[i].kind == NO_FINDING ? NULL : &cases[i];
    for (size_t i = 0; i < court->count; i++) {
        for (size_t j = 0; j < court->count && cases[i].leader == &cases[i]; j++) {
            Case *other = &cases[j];
            if (j != i && (!other->leader || other->leader == other) &&
                explains(court, &cases[i], other))
                other->leader = &cases[i];
        }
    }
}
