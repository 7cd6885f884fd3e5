/* Samples during a run: an alarm that brings about a collection, and the fixed interval of -i. */
#pragma once

#include <stdbool.h>

/* Called with the world stopped, and whether a major collection has just ended. */
typedef void AlarmHandler(bool after_major_gc);

/* Once programSeconds reaches the time, the next tick asks for a collection, and the handler is
 * called at its end. There is one alarm; setting it replaces the last. */
void setSampleAlarm(double seconds, bool major, AlarmHandler *handler);
void clearSampleAlarm(void);
/* Whether the alarm waits for a collection. */
bool isSampleAlarmRinging(void);
/* Calls the handler of a ringing alarm now, whichever collection it asked for. */
void answerSampleAlarm(bool after_major_gc);

/* After startInspector. */
void startProfiler(void);
void profilerTick(void);
void profilerAfterGC(bool major);
