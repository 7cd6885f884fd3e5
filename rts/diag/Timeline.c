#include "diag/Timeline.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SAMPLES = 4096,
    BANDS_KEPT = 12,
    VISIBLE_SHARE = 100, /* a further band is kept if it has this share, which shows in a chart */
};

/* A kept sample owns one block: its census rows, its retainer rows, then their lists of names. */
static void release(Sample *sample)
{
    free((void *)sample->census);
}

static bool keep(Sample *copy, Strings *strings, const Sample *sample, size_t bands)
{
    size_t types = sample->censusCount < bands ? sample->censusCount : bands;
    size_t sets = sample->retainerCount < bands ? sample->retainerCount : bands;
    uint64_t visible = sample->liveBytes / VISIBLE_SHARE;
    while (types < sample->censusCount && sample->census[types].bytes > visible)
        types++;
    while (sets < sample->retainerCount && sample->retainers[sets].bytes > visible)
        sets++;
    size_t nameCount = 1;
    for (size_t i = 0; i < sets; i++)
        nameCount += sample->retainers[i].nameCount;
    CensusRow *census =
        malloc(types * sizeof(CensusRow) + sets * sizeof(RetainerRow) + nameCount * sizeof(char *));
    if (!census)
        return false;
    RetainerRow *retainers = (RetainerRow *)(census + types);
    const char **names = (const char **)(retainers + sets);
    for (size_t i = 0; i < types; i++) {
        census[i] = sample->census[i];
        census[i].name = stringsKeep(strings, census[i].name);
        census[i].info = NULL;
    }
    for (size_t i = 0; i < sets; i++) {
        retainers[i] = sample->retainers[i];
        retainers[i].names = names;
        for (size_t j = 0; j < retainers[i].nameCount; j++)
            *names++ = stringsKeep(strings, sample->retainers[i].names[j]);
    }
    *copy = *sample;
    copy->census = census;
    copy->censusCount = types;
    copy->sites = NULL;
    copy->siteCount = 0;
    copy->retainers = retainers;
    copy->retainerCount = sets;
    return true;
}

static void thin(Timeline *timeline)
{
    Sample *samples = timeline->samples.items;
    for (size_t i = 0; i < timeline->samples.count; i++) {
        if (i % 2 == 0)
            samples[i / 2] = samples[i];
        else
            release(&samples[i]);
    }
    timeline->samples.count = (timeline->samples.count + 1) / 2;
    timeline->thinnings++;
}

/* Of two equal samples, the one that the runtime measured too is the better. */
static bool isNewPeak(const Timeline *timeline, const Sample *sample)
{
    const Sample *peak = &timeline->peak;
    return timeline->taken == 0 || sample->liveBytes > peak->liveBytes ||
           (sample->liveBytes == peak->liveBytes && sample->facts.afterMajorGc);
}

bool timelineAdd(Timeline *timeline, Strings *strings, const Sample *sample)
{
    Sample copy;
    if (isNewPeak(timeline, sample)) {
        if (!keep(&copy, strings, sample, SIZE_MAX))
            return false;
        release(&timeline->peak);
        timeline->peak = copy;
    }
    if (!keep(&copy, strings, sample, BANDS_KEPT))
        return false;
    if (timeline->lastIsExtra)
        release(&timeline->samples.items[--timeline->samples.count]);
    timeline->lastIsExtra = false;
    if (timeline->samples.count == MAX_SAMPLES)
        thin(timeline);
    if (!VECTOR_PUSH(timeline->samples, copy)) {
        release(&copy);
        return false;
    }
    timeline->lastIsExtra = timeline->taken++ % ((uint64_t)1 << timeline->thinnings) != 0;
    return true;
}

void timelineFree(Timeline *timeline)
{
    for (size_t i = 0; i < timeline->samples.count; i++)
        release(&timeline->samples.items[i]);
    free(timeline->samples.items);
    release(&timeline->peak);
    *timeline = (Timeline){0};
}
