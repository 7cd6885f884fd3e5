#include "Profiler.h"

#include "Inspector.h"
#include "RtsFlags.h"
#include "Stats.h"
#include "Timer.h"

typedef struct {
    AlarmHandler *handler; /* NULL if it is not set */
    double due;
    bool major, ringing;
} Alarm;

/* The ticker shares the alarm. Nothing else is locked while this is held. */
static pthread_mutex_t alarm_mutex = PTHREAD_MUTEX_INITIALIZER;
static Alarm sample_alarm;

static Alarm exchangeAlarm(const Alarm *next)
{
    pthread_mutex_lock(&alarm_mutex);
    Alarm previous = sample_alarm;
    if (next)
        sample_alarm = *next;
    pthread_mutex_unlock(&alarm_mutex);
    return previous;
}

void setSampleAlarm(double seconds, bool major, AlarmHandler *handler)
{
    exchangeAlarm(&(Alarm){.handler = handler, .due = seconds, .major = major});
}

void clearSampleAlarm(void)
{
    exchangeAlarm(&(Alarm){0});
}

bool isSampleAlarmRinging(void)
{
    return exchangeAlarm(NULL).ringing;
}

void answerSampleAlarm(bool after_major_gc)
{
    exchangeAlarm(&(Alarm){0}).handler(after_major_gc);
}

void profilerTick(void)
{
    pthread_mutex_lock(&alarm_mutex);
    if (sample_alarm.handler && !sample_alarm.ringing && programSeconds() >= sample_alarm.due) {
        sample_alarm.ringing = true;
        requestGC(sample_alarm.major);
    }
    pthread_mutex_unlock(&alarm_mutex);
}

static void sampleAtInterval(bool after_major_gc)
{
    takeSample(after_major_gc);
    setSampleAlarm(programSeconds() + rts_flags.options.interval, true, sampleAtInterval);
}

void startProfiler(void)
{
    if (isInspecting() && rts_flags.options.interval > 0)
        setSampleAlarm(rts_flags.options.interval, true, sampleAtInterval);
}

void profilerAfterGC(bool major)
{
    if (!isInspecting())
        return;
    Alarm alarm = exchangeAlarm(NULL);
    if (major && rts_flags.options.interval == 0) {
        takeSample(true);
    } else if (alarm.ringing && (major || !alarm.major)) {
        if (alarm.major)
            chargeInspector(monotonicNanoseconds() - rts_stats.gc_start_ns);
        answerSampleAlarm(major);
    }
}
