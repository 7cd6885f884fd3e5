#include "attach/sampling/IdleTimer.h"

#include "attach/process/Proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Glances take at most a hundredth of the time, and a long run needs few. */
static const double GAP_PER_COST = 100, GAP_PER_RUN = 0.002, LONGEST_GAP = 1;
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

void idleTimerGlance(IdleTimer *timer, pid_t pid, double now)
{
    if (now < timer->nextGlance)
        return;
    double began = threadSeconds();
    if (isAsleep(pid))
        timer->asleep += now - timer->lastGlance;
    timer->lastGlance = now;
    timer->nextGlance =
        now + fmax(GAP_PER_COST * (threadSeconds() - began), fmin(GAP_PER_RUN * now, LONGEST_GAP));
}

double idleTimerSeconds(const IdleTimer *timer, pid_t pid)
{
    char text[STAT_BYTES], *rest;
    const char *field = readStat(procOpen(pid, "stat"), text);
    for (int i = 0; field && i < FIELDS_BEFORE_CHILD_TIMES; i++)
        field = strchr(field + (*field != '\0'), ' ');
    double ticks = field ? (double)strtoull(field, &rest, 10) : 0;
    ticks += field ? (double)strtoull(rest, NULL, 10) : 0;
    return timer->asleep - ticks / (double)sysconf(_SC_CLK_TCK);
}
