/* Hands a moment to the analyst, and tells the pacer and the watchers what came of it. */
#include "attach/sampling/SamplerPhases.h"

#include <math.h>

enum { MAX_STALE_LISTS = 2 };

/* Where major GCs come faster than analyses end, the suspects have always moved by the time that
 * they are known. Such a heap is as a rule small, so the program can wait for one analysis. */
static bool holdsForWatchers(const Sampler *sampler)
{
    static const double GRANT_SECONDS = 0.08, SHARE = 0.005, LONGEST = 0.25;
    double seconds = pacerAnalysisCost(&sampler->pacer);
    return sampler->writes.staleLists >= MAX_STALE_LISTS && seconds <= LONGEST &&
           sampler->watchersHold + seconds <= GRANT_SECONDS + SHARE * elapsed(sampler) &&
           sampler->phase == PHASE_RUNNING && analystWaiting(sampler->analyst) == 0;
}

bool samplerTake(Sampler *sampler, SampleFacts facts, const Tracee *at, bool settled)
{
    double since = clockNow(), ownBefore = threadSeconds();
    bool dying = at && at->stop == STOP_EXIT, holds = holdsForWatchers(sampler);
    bool collectsOften = pacerSeesFrequentMajors(&sampler->pacer, since - sampler->start);
    Job job;
    /* A thread that dumps core waits for the others, which wait for us. */
    if ((!tracerHold(sampler->tracer, dying ? 0.1 : HOLD_SECONDS) && !dying) ||
        !captureTake(&sampler->capture, &sampler->runtime,
                     &(Request){facts, at != NULL, settled, collectsOften, holds}, &job))
        return false;
    GcCounters counters;
    job.facts.seconds = since - sampler->start;
    sampler->owesSample = job.kind == JOB_SURVEY;
    if (!sampler->owesSample) {
        programClockRead(&sampler->clock, sampler->tracer, &job.facts);
        sampler->lastSample = job.facts.seconds;
        sampler->watchersHold += holds ? pacerAnalysisCost(&sampler->pacer) : 0;
        job.waits = waitWatchTake(&sampler->waits);
        job.sightings = writeWatchTake(&sampler->writes);
        if (runtimeCounters(&sampler->runtime, &counters)) {
            budgetWatchSampled(&sampler->budget, counters.heapBytes, counters.majorCollections);
            pacerLook(&sampler->pacer, job.facts.seconds, counters.heapBytes,
                      counters.majorCollections);
        }
    }
    job.facts.pauseMs = (clockNow() - since) * 1000;
    sampler->clock.held += job.facts.pauseMs / 1000;
    captureSubmit(&sampler->capture, &job);
    sampler->ownSeconds += threadSeconds() - ownBefore;
    return true;
}

static void learnFromJobs(Sampler *sampler)
{
    Progress progress = analystProgress(sampler->analyst), *seen = &sampler->seen;
    if (progress.done == seen->done)
        return;
    sampler->owesSample |= progress.spoiled > seen->spoiled;
    seen->done = progress.done;
    seen->spoiled = progress.spoiled;
    if (progress.samples > seen->samples) {
        pacerAnalysed(&sampler->pacer,
                      (progress.seconds - seen->seconds) / (progress.samples - seen->samples),
                      progress.liveBytes, progress.seesRise);
        *seen = progress;
    }
    sampler->wake = fmin(sampler->wake, sampler->phase == PHASE_RUNNING ? 0 : INFINITY);
}

static void watchWrites(Sampler *sampler)
{
    Runtime *runtime = &sampler->runtime;
    Suspects suspects;
    if (sampler->arguments->passive) {
        analystCannotWatch(sampler->analyst, "--passive sets no breakpoint. Without it, the lines "
                                             "that add to a leak are watched");
        return;
    }
    if (runtime->probed && analystTakeSuspects(sampler->analyst, &suspects))
        writeWatchBegin(&sampler->writes, sampler->tracer, &runtime->files, runtime->twin,
                        &runtime->probe, &suspects);
    writeWatchAdvance(&sampler->writes);
    analystCannotWatch(sampler->analyst, sampler->writes.obstacle);
}

/* The time for which the program is pinned is ours. */
static void timePin(Sampler *sampler)
{
    double now = clockNow(), pinned = sampler->pinnedSince > 0 ? now - sampler->pinnedSince : 0;
    sampler->clock.held += pinned;
    sampler->pacer.taken += pinned;
    sampler->seek.gcBegan += sampler->seek.gcBegan > 0 ? pinned : 0;
    sampler->pinnedSince = sampler->tracer->pinned ? now : 0;
}

void samplerFollowJobs(Sampler *sampler)
{
    captureSettle(&sampler->capture, sampler->tracer);
    timePin(sampler);
    learnFromJobs(sampler);
    if (sampler->phase == PHASE_RUNNING)
        watchWrites(sampler);
}
