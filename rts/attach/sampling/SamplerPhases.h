/* What the parts of the sampler share. SamplerStart.c finds the runtime, Sampler.c finds the
 * moments while it runs, SamplerExit.c those as it ends, and SamplerJobs.c makes jobs of them. */
#pragma once

#include "attach/sampling/Sampler.h"

/* With no exit hook, calls are traced up to this many stops, in the hope of seeing the exit. */
enum { WATCH_STOPS = 4000, WATCH_STOPS_PER_SECOND = 2000 };

static inline double elapsed(const Sampler *sampler)
{
    return clockNow() - sampler->start;
}

static inline bool hasHook(const Sampler *sampler)
{
    return sampler->runtime.hook.slot != 0;
}

static inline Proc procOfSampler(const Sampler *sampler)
{
    return tracerProc(sampler->tracer);
}

void samplerEnter(Sampler *sampler, Phase phase);
bool samplerProbe(Sampler *sampler);
void samplerUnforce(Sampler *sampler);
/* Readings also time the major GCs. */
bool samplerCounters(Sampler *sampler, GcCounters *counters);
/* Holds the process and submits a job. `at` is the thread whose stop marks the moment, or NULL.
 * `settled`: no thread is running Haskell code or collecting. */
bool samplerTake(Sampler *sampler, SampleFacts facts, const Tracee *at, bool settled);
/* Pins or frees the process, and learns from the jobs that are done. */
void samplerFollowJobs(Sampler *sampler);
/* The seconds to wait after one more attempt that found nothing. */
double samplerBackOff(Sampler *sampler);

bool startRecognise(Sampler *sampler);
void startOnLoadingStop(Sampler *sampler, const Tracee *tracee);
/* These two return the seconds until they have work again. */
double startTickForeign(Sampler *sampler);
double startTickForked(Sampler *sampler);

void exitSample(Sampler *sampler, Tracee *at, Moment moment, bool afterMajorGc);
void exitPollHook(Sampler *sampler);
/* For a call whose signal set is on the stack, unlike those of a GC. */
void exitOnSigprocmask(Sampler *sampler, Tracee *tracee);
void exitOnSigaction(Sampler *sampler, Tracee *tracee);
void exitOnThreadExit(Sampler *sampler);
void exitOnDeath(Sampler *sampler, Tracee *tracee);
bool exitIsWatchedFor(const Sampler *sampler);
