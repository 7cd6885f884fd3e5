/* Note [Interrupted calls]
 *
 * To stop a thread, the kernel wakes it as if for a signal. signal(7) lists what that does to a
 * call: many start again unseen, some fail with EINTR, and a write that has moved some of its bytes
 * returns their number. So we ask /proc which call a thread is in, and interrupt only those that
 * are known to start again unseen. A thread in any other call is left there. It runs no Haskell
 * code while it sleeps, and its count of context switches proves afterwards that it slept on.
 *
 * Two wake-ups cannot be avoided. A running thread may enter a call just as we interrupt it. And
 * the kernel wakes a traced thread even for a signal that the program ignores, such as SIGCHLD. So
 * we also mend what was cut short: EINTR becomes "restart, unless a handler runs", and a thread
 * whose write came back short is sent through a stub that writes the rest and adds up the counts.
 *
 * A restarted call's timeout may begin again. That is harmless if the call began a moment ago, so
 * we do interrupt a call that we can mend when we see its thread wake. Otherwise a thread that
 * wakes often would spoil every sample, and its collections would go unseen.
 *
 * The kernel resumes a timed sleep through restart_syscall, a call that the program never makes by
 * itself. A seccomp filter may punish it, so under a filter the original call is made again.
 */
#include "attach/process/BlockingCalls.h"

#include "attach/process/Inject.h"
#include "attach/process/TraceTree.h"
#include "base/Host.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The major number of /dev/zero and /dev/urandom. */
enum { MEMORY_DEVICES = 1 };

/* A thread that has run between two looks this close together began its call a moment ago. */
static const double RECENT_SECONDS = 0.05;

/* What an interruption does to a call. */
typedef enum Effect {
    EFFECT_UNKNOWN,
    EFFECT_NONE,
    EFFECT_RESTART_CALL, /* the kernel resumes it through restart_syscall */
    EFFECT_EINTR,        /* it may fail, having done nothing */
    EFFECT_SHORT,        /* it may fail so too, or move only a part of its bytes */
} Effect;

/* How a call names its bytes: by the argument `data`, and the one after it. */
typedef enum Buffer { BUFFER_NONE, BUFFER_FLAT, BUFFER_VECTOR, BUFFER_MESSAGE, BUFFER_FILE } Buffer;

typedef struct CallKind {
    int number;
    Effect effect;
    Buffer buffer;
    bool receives;
    int data, flags, timeout; /* arguments, counted from 1; 0 if it has none */
} CallKind;

static const CallKind CALLS[] = {
    {OLD_SYS_SELECT, .effect = EFFECT_NONE},
    {SYS_pselect6, .effect = EFFECT_NONE},
    {SYS_ppoll, .effect = EFFECT_NONE},
    {OLD_SYS_PAUSE, .effect = EFFECT_NONE},
    {SYS_rt_sigsuspend, .effect = EFFECT_NONE},
    {SYS_wait4, .effect = EFFECT_NONE},
    {SYS_waitid, .effect = EFFECT_NONE},
    {SYS_restart_syscall, .effect = EFFECT_NONE},
    {SYS_futex, EFFECT_RESTART_CALL, .timeout = 4},
    {OLD_SYS_POLL, EFFECT_RESTART_CALL, .timeout = 3},
    {SYS_nanosleep, .effect = EFFECT_RESTART_CALL},
    {SYS_clock_nanosleep, .effect = EFFECT_RESTART_CALL},
    {OLD_SYS_EPOLL_WAIT, EFFECT_EINTR, .timeout = 4},
    {SYS_epoll_pwait, EFFECT_EINTR, .timeout = 4},
    {SYS_epoll_pwait2, .effect = EFFECT_EINTR},
    {SYS_rt_sigtimedwait, .effect = EFFECT_EINTR},
    {SYS_semop, .effect = EFFECT_EINTR},
    {SYS_semtimedop, .effect = EFFECT_EINTR},
    {SYS_accept, .effect = EFFECT_EINTR},
    {SYS_accept4, .effect = EFFECT_EINTR},
    {SYS_read, EFFECT_SHORT, BUFFER_FLAT, true, .data = 2},
    {SYS_readv, EFFECT_SHORT, BUFFER_VECTOR, true, .data = 2},
    {SYS_recvfrom, EFFECT_SHORT, BUFFER_FLAT, true, .data = 2, .flags = 4},
    {SYS_recvmsg, EFFECT_SHORT, BUFFER_MESSAGE, true, .data = 2, .flags = 3},
    {SYS_write, EFFECT_SHORT, BUFFER_FLAT, .data = 2},
    {SYS_writev, EFFECT_SHORT, BUFFER_VECTOR, .data = 2},
    {SYS_sendto, EFFECT_SHORT, BUFFER_FLAT, .data = 2, .flags = 4},
    {SYS_sendmsg, EFFECT_SHORT, BUFFER_MESSAGE, .data = 2, .flags = 3},
    {SYS_sendfile, EFFECT_SHORT, BUFFER_FILE, .data = 3},
    {SYS_getrandom, EFFECT_SHORT, BUFFER_FLAT, .data = 1},
    /* Starting these again is better than EINTR, but may not give quite the same result. */
    {SYS_connect, .effect = EFFECT_UNKNOWN},
    {SYS_recvmmsg, .effect = EFFECT_UNKNOWN},
    {SYS_sendmmsg, .effect = EFFECT_UNKNOWN},
    {SYS_io_getevents, .effect = EFFECT_UNKNOWN},
    {SYS_io_uring_enter, .effect = EFFECT_UNKNOWN},
};

static const CallKind *kindOf(const KernelRegisters *regs)
{
    for (size_t i = 0; runsNativeCode(regs) && i < COUNT_OF(CALLS); i++)
        if (CALL_NUMBER(*regs) == (uint64_t)CALLS[i].number)
            return &CALLS[i];
    return NULL;
}

static bool isFiltered(const Tracee *tracee)
{
    return procStatus(tracee->tid, "Seccomp", 10, 0) != 0;
}

/* The descriptor that is the call's first argument. */
typedef struct Descriptor {
    bool known, blocks;
    bool isStream; /* a socket without message boundaries */
    struct stat status;
} Descriptor;

/* Before Linux 5.15, every kind of Unix socket has one name. */
static bool isUnixStream(pid_t tid, uint64_t inode)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/net/unix", tid);
    FILE *sockets = fopen(line, "re");
    unsigned type = 0;
    unsigned long long listed = 0;
    while (sockets && listed != inode && fgets(line, sizeof line, sockets))
        sscanf(line, "%*s %*s %*s %*s %x %*s %llu", &type, &listed);
    if (sockets)
        fclose(sockets);
    return listed == inode && type == SOCK_STREAM;
}

static Descriptor descriptorOfCall(const Tracee *tracee)
{
    Descriptor found = {0};
    char path[64], protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", tracee->tid,
             (int)CALL_ARGUMENT(tracee->regs, 1));
    found.blocks = !(hostNumber(path, "flags:", 8, 0) & O_NONBLOCK);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tracee->tid, (int)CALL_ARGUMENT(tracee->regs, 1));
    found.known = stat(path, &found.status) == 0;
    if (found.known && S_ISSOCK(found.status.st_mode))
        getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    found.isStream =
        strstr(protocol, "TCP") || strcmp(protocol, "UNIX-STREAM") == 0 ||
        (strcmp(protocol, "UNIX") == 0 && isUnixStream(tracee->tid, found.status.st_ino));
    return found;
}

static bool waitsForever(Tracee *tracee, const CallKind *kind)
{
    if (!kind->timeout)
        return false;
    uint64_t timeout = *callArgument(&tracee->regs, kind->timeout);
    return kind->number == SYS_futex ? timeout == 0 : (int)timeout < 0;
}

/* A pipe, an eventfd and a timerfd give what they have, and a socket may have a timeout. A terminal
 * may be gathering characters. */
static Effect effectOnRead(const Tracee *tracee)
{
    Descriptor file = descriptorOfCall(tracee);
    mode_t type = file.status.st_mode & S_IFMT;
    if (file.known && (type == S_IFIFO || type == 0))
        return EFFECT_NONE;
    return type == S_IFSOCK ? EFFECT_EINTR : EFFECT_UNKNOWN;
}

static Effect effectOnCall(Tracee *tracee)
{
    const CallKind *kind = kindOf(&tracee->regs);
    if ((long)CALL_NUMBER(tracee->regs) < 0) /* it waits for a page, in no call */
        return EFFECT_NONE;
    if (!kind)
        return EFFECT_UNKNOWN;
    if (waitsForever(tracee, kind))
        return EFFECT_NONE;
    if (kind->effect == EFFECT_RESTART_CALL)
        return isFiltered(tracee) ? EFFECT_EINTR : EFFECT_NONE;
    if (kind->receives && !kind->flags)
        return effectOnRead(tracee);
    if (kind->receives && !(*callArgument(&tracee->regs, kind->flags) & MSG_WAITALL))
        return EFFECT_EINTR;
    return kind->effect;
}

Sighting callSeenInProc(pid_t tid, KernelRegisters *regs)
{
    char text[256] = "";
    int fd = procOpen(tid, "syscall");
    ssize_t length = fd >= 0 ? read(fd, text, sizeof text - 1) : -1;
    if (fd >= 0)
        close(fd);
    KernelRegisters r = NATIVE_REGISTERS;
    long number = -1;
    int count =
        sscanf(text, "%ld %llx %llx %llx %llx %llx %llx %llx %llx", &number, &CALL_ARGUMENT(r, 1),
               &CALL_ARGUMENT(r, 2), &CALL_ARGUMENT(r, 3), &CALL_ARGUMENT(r, 4),
               &CALL_ARGUMENT(r, 5), &CALL_ARGUMENT(r, 6), &STACK_POINTER(r), &PROGRAM_COUNTER(r));
    if (length > 0 && count < 1)
        return SEEN_RUNNING;
    CALL_NUMBER(r) = number;
    *regs = r;
    return length > 0 ? SEEN_IN_CALL : SEEN_NOTHING;
}

bool callAllowsInterrupt(const Tracer *tracer, Tracee *tracee)
{
    TaskState state = procThreadState(tracee->tid);
    double now = clockNow();
    bool wasLeft = tracee->leftInCall;
    bool justWoke = state.switches != tracee->switches && now - tracee->lookedAt < RECENT_SECONDS;
    bool wasAsleep = wasLeft && tracee->switches != 0;
    tracee->leftInCall = false;
    tracee->switches = state.switches;
    tracee->lookedAt = now;
    if (state.letter == 't')
        return false;
    Sighting sighting = state.letter == 'S' || state.letter == 'D'
                            ? callSeenInProc(tracee->tid, &tracee->regs)
                            : SEEN_RUNNING;
    tracee->sleeps = sighting == SEEN_IN_CALL ? state.sleeps : 0;
    bool mends = !tracer->tree->passive && !FORGETS_CALLS;
    if (sighting == SEEN_RUNNING) {
        /* It may have woken only to go on with its call. The next look will tell. */
        tracee->leftInCall = wasAsleep && !mends && state.letter == 'R';
        tracee->switches = 0;
        return !tracee->leftInCall;
    }
    Effect effect = sighting == SEEN_IN_CALL ? effectOnCall(tracee) : EFFECT_EINTR;
    bool mendable = effect == EFFECT_EINTR || (effect == EFFECT_SHORT && mends);
    tracee->leftInCall = effect != EFFECT_NONE && !(wasAsleep && justWoke && mendable);
    return !tracee->leftInCall;
}

bool callHasWoken(const Tracee *tracee)
{
    TaskState state = procThreadState(tracee->tid);
    return state.letter == 'R' || state.switches != tracee->switches;
}

/* Haskell code makes a transfer that cannot block as an unsafe call, in the middle of a step. */
bool callIsSleep(const Tracee *tracee)
{
    const CallKind *kind = kindOf(&tracee->regs);
    if (!kind || kind->effect != EFFECT_SHORT)
        return kind != NULL;
    char letter = procThreadState(tracee->tid).letter;
    return letter != 'R' && letter != 't';
}

bool callRestartsTimeout(const Tracee *tracee)
{
    const CallKind *kind = kindOf(&tracee->regs);
    return kind && kind->effect != EFFECT_NONE &&
           (long)CALL_RESULT(tracee->regs) == -RESTART_UNLESS_HANDLED;
}

bool callResumesThroughBlock(const KernelRegisters *regs)
{
    const CallKind *kind = kindOf(regs);
    return kind && kind->effect == EFFECT_RESTART_CALL;
}

bool callMayNeedMending(const KernelRegisters *regs)
{
    const CallKind *kind = kindOf(regs);
    if (!kind || kind->effect == EFFECT_NONE || kind->effect == EFFECT_RESTART_CALL)
        return false;
    return (long)CALL_RESULT(*regs) == -EINTR || (kind->buffer && (long)CALL_RESULT(*regs) > 0);
}

bool callNeedsRestart(const Tracee *tracee)
{
    const CallKind *kind = kindOf(&tracee->regs);
    long result = (long)CALL_RESULT(tracee->regs);
    if (!kind || kind->effect == EFFECT_NONE)
        return false;
    return kind->effect == EFFECT_RESTART_CALL
               ? result == -RESTART_THROUGH_BLOCK && isFiltered(tracee)
               : result == -EINTR;
}

void callRestart(Tracee *tracee)
{
    if (!callNeedsRestart(tracee))
        return;
    CALL_RESULT(tracee->regs) = -RESTART_UNLESS_HANDLED;
    registersWrite(tracee->tid, &tracee->regs);
}

static bool isIgnored(pid_t tid, int signal)
{
    bool byDefault =
        signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH || signal == SIGCONT;
    return procStatus(tid, "SigIgn", 16, 0) >> (signal - 1) & 1 ||
           (byDefault && !(procStatus(tid, "SigCgt", 16, 0) >> (signal - 1) & 1));
}

/* Whether the call, left alone, returns only once all its bytes are moved. */
static bool movesAllOrFails(Tracee *tracee, const CallKind *kind)
{
    uint64_t flags = kind->flags ? *callArgument(&tracee->regs, kind->flags) : 0;
    if (kind->number == SYS_getrandom)
        return true;
    Descriptor file = descriptorOfCall(tracee);
    mode_t mode = file.status.st_mode;
    if (!file.blocks || flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_FASTOPEN))
        return false;
    if (!kind->receives)
        return !S_ISREG(mode) && !S_ISBLK(mode);
    return kind->flags ? flags & MSG_WAITALL && file.isStream
                       : S_ISCHR(mode) && major(file.status.st_rdev) == MEMORY_DEVICES;
}

/* What the rest of a call needs in the thread's memory. */
typedef struct Remainder {
    struct msghdr message;
    struct iovec parts[IOV_MAX];
} Remainder;

/* Reads a list of buffers, less its first `done` bytes. Returns how many are left. */
static size_t readRemainingParts(Proc proc, Addr list, size_t count, uint64_t done,
                                 struct iovec *parts)
{
    size_t first = 0;
    if (count > IOV_MAX || !procRead(proc, list, parts, count * sizeof *parts))
        return 0;
    for (; first < count && done >= parts[first].iov_len; first++)
        done -= parts[first].iov_len;
    if (first == count)
        return 0;
    parts[first] =
        (struct iovec){(char *)parts[first].iov_base + done, parts[first].iov_len - done};
    memmove(parts, parts + first, (count - first) * sizeof *parts);
    return count - first;
}

static void finishVector(Tracer *tracer, Tracee *tracee, const CallKind *kind)
{
    Proc proc = tracerProc(tracer);
    KernelRegisters call = tracee->regs;
    unsigned long long *data = callArgument(&call, kind->data),
                       *count = callArgument(&call, kind->data + 1);
    struct msghdr given = {.msg_iov = (void *)*data, .msg_iovlen = *count};
    Remainder rest = {0};
    /* Descriptors that are received end a message early, and those that are sent went first. */
    if (kind->buffer == BUFFER_MESSAGE &&
        (!procRead(proc, *data, &given, sizeof given) || (kind->receives && given.msg_controllen)))
        return;
    size_t left = readRemainingParts(proc, (Addr)given.msg_iov, given.msg_iovlen, CALL_RESULT(call),
                                     rest.parts);
    size_t size = offsetof(Remainder, parts) + left * sizeof *rest.parts;
    Addr at = injectScratch(tracee, size), parts = at + offsetof(Remainder, parts);
    rest.message = (struct msghdr){.msg_iov = (void *)parts, .msg_iovlen = left};
    *data = kind->buffer == BUFFER_MESSAGE ? at : parts;
    *count = kind->buffer == BUFFER_MESSAGE ? *count : left;
    if (left > 0 && movesAllOrFails(tracee, kind))
        injectRestOfCall(tracer, tracee, &call, &rest, size);
}

static void finishFlat(Tracer *tracer, Tracee *tracee, const CallKind *kind)
{
    KernelRegisters call = tracee->regs;
    unsigned long long *count = callArgument(&call, kind->data + 1);
    if (CALL_RESULT(call) >= *count || !movesAllOrFails(tracee, kind))
        return;
    *count -= CALL_RESULT(call);
    if (kind->buffer == BUFFER_FLAT) /* sendfile has moved its own offset */
        *callArgument(&call, kind->data) += CALL_RESULT(call);
    injectRestOfCall(tracer, tracee, &call, NULL, 0);
}

void callFinishTransfer(Tracer *tracer, Tracee *tracee, int signal)
{
    const CallKind *kind = kindOf(&tracee->regs);
    if (!kind || !kind->buffer || (long)CALL_RESULT(tracee->regs) <= 0 ||
        (signal && !isIgnored(tracee->tid, signal)))
        return;
    if (kind->buffer == BUFFER_VECTOR || kind->buffer == BUFFER_MESSAGE)
        finishVector(tracer, tracee, kind);
    else
        finishFlat(tracer, tracee, kind);
}
