/* Note [Harmless breakpoints]
 *
 * A breakpoint that ptrace sets, in the code or in a debug register, outlives its tracer, and the
 * next hit kills the program with SIGTRAP. One of perf_event_open's belongs to a descriptor of
 * ours, so it goes when we do. By itself it only counts. With O_ASYNC, each hit also sends a signal
 * to the thread, which stops there because it is traced, and we then discard the signal.
 *
 * If we die during such a stop, the signal is delivered after all. So it is one whose default is to
 * be ignored, that the program has no handler for, and that the thread does not block. It is raised
 * by the thread's own instruction, so it never finds the thread in a system call.
 */
#include "attach/process/Breakpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel turns a descriptor off after MAX_HITS, even if we hear of none of them. */
enum { MAX_HITS = 256 };

/* 0 if there is none. */
static int unheededSignal(pid_t tid)
{
    static const int IGNORED_BY_DEFAULT[] = {SIGURG, SIGWINCH};
    uint64_t heeded =
        procStatus(tid, "SigCgt", 16, UINT64_MAX) | procStatus(tid, "SigBlk", 16, UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(IGNORED_BY_DEFAULT); i++)
        if (!(heeded >> (IGNORED_BY_DEFAULT[i] - 1) & 1))
            return IGNORED_BY_DEFAULT[i];
    return 0;
}

static int openEvent(pid_t tid, Addr address, Access access)
{
    static const unsigned TYPES[] = {[ACCESS_WRITE] = HW_BREAKPOINT_W,
                                     [ACCESS_READ_OR_WRITE] = HW_BREAKPOINT_RW,
                                     [ACCESS_EXECUTE] = HW_BREAKPOINT_X};
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof event,
                                    .sample_period = 1,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .bp_type = TYPES[access],
                                    .bp_addr = address,
                                    .bp_len = sizeof(long)};
    return (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static int setInThread(Breakpoint *breakpoint, Tracer *tracer, pid_t tid, Addr address,
                       Access access)
{
    int signal = unheededSignal(tid);
    if (!signal)
        return EINTR;
    int descriptor = openEvent(tid, address, access);
    if (descriptor < 0)
        return errno;
    tracer->breakpointSignals |= 1ull << (signal - 1);
    /* F_SETSIG must come before O_ASYNC: the default signal, SIGIO, kills. */
    if (fcntl(descriptor, F_SETSIG, signal) == 0 &&
        fcntl(descriptor, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
        fcntl(descriptor, F_SETFL, O_ASYNC) == 0 &&
        ioctl(descriptor, PERF_EVENT_IOC_REFRESH, MAX_HITS) == 0 &&
        VECTOR_PUSH(*breakpoint, descriptor))
        return 0;
    int cause = errno;
    close(descriptor);
    return cause;
}

int breakpointSet(Breakpoint *breakpoint, Tracer *tracer, pid_t tid, Addr address, Access access)
{
    int cause = ESRCH;
    breakpointClear(breakpoint);
    if (!HAS_BREAKPOINTS)
        return ENOSYS;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        const Tracee *tracee = tracer->tracees.items[i];
        if (!tracee->member || tracee->gone || tracee->exiting || (tid && tracee->tid != tid))
            continue;
        int failure = setInThread(breakpoint, tracer, tracee->tid, address, access);
        cause = cause == ESRCH || cause == EINTR ? failure : cause;
        if (failure != 0 && failure != ESRCH && failure != EINTR) {
            breakpointClear(breakpoint);
            return failure;
        }
    }
    return breakpoint->count > 0 ? 0 : cause;
}

void breakpointClear(Breakpoint *breakpoint)
{
    for (size_t i = 0; i < breakpoint->count; i++)
        close(breakpoint->items[i]);
    free(breakpoint->items);
    *breakpoint = (Breakpoint){0};
}

bool breakpointHas(const Breakpoint *breakpoint, int descriptor)
{
    for (size_t i = 0; i < breakpoint->count; i++)
        if (breakpoint->items[i] == descriptor)
            return true;
    return false;
}
