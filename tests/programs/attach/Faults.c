/* Preloaded into rtscope, to bring about what a test cannot wait for. The environment picks:
 *
 *   FAULT_DIE_AT=N     die before the Nth ptrace request, counted from the first interrupt
 *   FAULT_GVISOR       find no /proc/self/syscall
 *   FAULT_YAMA=DIGIT   be refused ptrace, and see that value of kernel.yama.ptrace_scope
 *   FAULT_HOST=FOLDER  find meminfo, cgroup and sys/fs/cgroup in FOLDER; for other processes
 *                      cgroup.others, if that is there
 *   FAULT_BLIND=FILE   be refused the program's memory once FILE exists
 *   FAULT_NO_PERF      be refused perf_event_open
 *   FAULT_DIE_AT_PERF  die at that call
 *   FAULT_DIE_AT_HIT=N die while a thread is stopped at a breakpoint for the Nth time
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

long ptrace(enum __ptrace_request request, ...)
{
    static long counted;
    va_list arguments;
    va_start(arguments, request);
    pid_t pid = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    const char *dieAt = getenv("FAULT_DIE_AT");
    if (dieAt && (counted || request == PTRACE_INTERRUPT) && ++counted == strtol(dieAt, NULL, 10))
        raise(SIGKILL);
    if (getenv("FAULT_YAMA")) {
        errno = EPERM;
        return -1;
    }
    long result = syscall(SYS_ptrace, request, pid, address, data);
    static long hits;
    const char *dieAtHit = getenv("FAULT_DIE_AT_HIT");
    if (dieAtHit && request == PTRACE_GETSIGINFO && ((siginfo_t *)data)->si_code == POLL_IN &&
        ((siginfo_t *)data)->si_signo != SIGCHLD && ++hits == strtol(dieAtHit, NULL, 10))
        raise(SIGKILL);
    return result;
}

/* It is given six arguments, whether or not the caller had as many. */
long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_perf_event_open && getenv("FAULT_DIE_AT_PERF"))
        raise(SIGKILL);
    if (number == SYS_perf_event_open && getenv("FAULT_NO_PERF")) {
        errno = EACCES;
        return -1;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int access(const char *path, int mode)
{
    bool hidden = getenv("FAULT_GVISOR") && strcmp(path, "/proc/self/syscall") == 0;
    return faccessat(AT_FDCWD, hidden ? "" : path, mode, 0);
}

static bool isBlind(void)
{
    const char *flag = getenv("FAULT_BLIND");
    bool blind = flag && access(flag, F_OK) == 0;
    errno = EPERM;
    return blind;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long hereCount,
                         const struct iovec *there, unsigned long thereCount, unsigned long flags)
{
    return isBlind()
               ? -1
               : syscall(SYS_process_vm_readv, pid, here, hereCount, there, thereCount, flags);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    struct statfs system;
    bool ofProc = fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    return ofProc && isBlind() ? -1 : syscall(SYS_pread64, fd, buffer, size, offset);
}

FILE *fopen(const char *path, const char *mode)
{
    FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    char *scope = getenv("FAULT_YAMA");
    return scope && strstr(path, "/yama/") ? fmemopen(scope, 1, "r") : real(path, mode);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
    va_end(arguments);
    const char *host = getenv("FAULT_HOST"), *name = strrchr(path, '/');
    char moved[PATH_MAX];
    if (host && strncmp(path, "/sys/fs/cgroup", 14) == 0)
        snprintf(moved, sizeof moved, "%s%s", host, path);
    else if (host && name && (strcmp(name, "/meminfo") == 0 || strcmp(name, "/cgroup") == 0))
        snprintf(moved, sizeof moved, "%s%s", host, name);
    else
        snprintf(moved, sizeof moved, "%s", path);
    if (host && name && strncmp(path, "/proc/", 6) == 0 && strcmp(name, "/cgroup") == 0 &&
        strtol(path + 6, NULL, 10) != getpid()) {
        char others[PATH_MAX];
        snprintf(others, sizeof others, "%s/cgroup.others", host);
        if (access(others, F_OK) == 0)
            return openat(AT_FDCWD, others, flags, mode);
    }
    return openat(AT_FDCWD, moved, flags, mode);
}
