#include "attach/sampling/ProgramClock.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Looks at the threads take at most a hundredth of the time, and a long run needs few. */
static const double GAP_PER_COST = 100, GAP_PER_RUN = 0.002, LONGEST_GAP = 1;
/* Shares of the time between two readings. The program's own clock must never stand still. */
static const double MOST_QUEUED = 0.9, LEAST_OWN = 0.002;
enum { MAX_THREADS_TIMED = 32 };
enum { STAT_BYTES = 512, FIELDS_BEFORE_CHILD_TIMES = 13 };

/* Reads and closes a "stat" file, and returns its fields from the state on; or "". */
static const char *readStat(int fd, char text[STAT_BYTES])
{
    if (fd < 0)
        return "";
    ssize_t length = read(fd, text, STAT_BYTES - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *nameEnd = strrchr(text, ')');
    return nameEnd && nameEnd[1] ? nameEnd + 2 : "";
}

/* A thread that waits for the disk or for us is at work. */
static bool isAsleep(pid_t pid)
{
    char path[NAME_MAX + 8], text[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    bool asleep = threads != NULL;
    for (const struct dirent *thread; asleep && (thread = readdir(threads));) {
        if (thread->d_name[0] == '.')
            continue;
        snprintf(path, sizeof path, "%s/stat", thread->d_name);
        char state = *readStat(openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC), text);
        asleep = state != 'R' && state != 'D' && state != 't';
    }
    if (threads)
        closedir(threads);
    return asleep;
}

/* Processor time would not tell: a parallel collector spins, and a loaded machine keeps a busy
 * program waiting. */
void programClockPoll(ProgramClock *clock, pid_t pid, double now)
{
    if (now < clock->nextPoll)
        return;
    double began = threadSeconds();
    if (isAsleep(pid))
        clock->asleep += now - clock->lastPoll;
    clock->lastPoll = now;
    clock->nextPoll =
        now + fmax(GAP_PER_COST * (threadSeconds() - began), fmin(GAP_PER_RUN * now, LONGEST_GAP));
}

static double secondsOfChildren(pid_t pid)
{
    char text[STAT_BYTES], *rest;
    const char *field = readStat(procOpen(pid, "stat"), text);
    for (int i = 0; field && i < FIELDS_BEFORE_CHILD_TIMES; i++)
        field = strchr(field + (*field != '\0'), ' ');
    double ticks = field ? (double)strtoull(field, &rest, 10) : 0;
    ticks += field ? (double)strtoull(rest, NULL, 10) : 0;
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

/* Threads queue at the same time, so the one that queued longest stands for the program. */
static double queuedSinceLast(Tracer *tracer)
{
    double longest = 0;
    for (size_t i = 0; i < tracer->tracees.count && i < MAX_THREADS_TIMED; i++) {
        Tracee *tracee = tracer->tracees.items[i];
        if (!tracee->member || tracee->gone)
            continue;
        double before = tracee->queuedSeconds;
        tracee->queuedSeconds = procQueuedSeconds(tracer->pid, tracee->tid);
        longest = fmax(longest, tracee->queuedSeconds - before);
    }
    return longest;
}

/* The collector waits for a processor too, and that time must not count twice. Waiting for a child
 * to do some work, as a compiler waits for the assembler, is not being idle. */
void programClockRead(ProgramClock *clock, Tracer *tracer, SampleFacts *facts)
{
    double elapsed = facts->seconds - clock->lastReading, least = LEAST_OWN * elapsed;
    double unheld = fmax(elapsed - clock->held, least);
    double ran = fmax(unheld - queuedSinceLast(tracer), (1 - MOST_QUEUED) * unheld);
    double own = unheld > 0 ? ran * (1 - clock->majors.seconds / unheld) : 0;
    clock->stalled += elapsed - fmax(own, least);
    clock->majors.seconds = clock->held = 0;
    clock->lastReading = facts->seconds;
    facts->stalledSeconds = clock->stalled;
    facts->idleSeconds = clock->asleep - secondsOfChildren(tracer->pid);
}
