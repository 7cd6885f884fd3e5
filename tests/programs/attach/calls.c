/* System calls that a tracer could change, and the things that make a process hard to trace. Each
 * call has a thread at its other end, which keeps it waiting. See Guarded.hs. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

enum { BYTES = 1000000, WAIT_US = 1500000, WRONG_BYTES = -1000 };
enum { WRITE, WRITEV, SEND, SENDMSG, RECV, RECVMSG };

typedef struct Peer {
    int fd, receives, rounds, waits, signal;
    pthread_t caller;
    int wrong;
} Peer;

static char *patterned(void)
{
    char *bytes = malloc(BYTES);
    for (int i = 0; i < BYTES; i++)
        bytes[i] = (char)(i % 251);
    return bytes;
}

static long moveSome(const Peer *peer, char *bytes, long count)
{
    long done = 0;
    for (long moved = 1; done < count && moved > 0; done += moved > 0 ? moved : 0)
        moved = peer->receives ? read(peer->fd, bytes + done, count - done)
                               : send(peer->fd, bytes + done, count - done, MSG_NOSIGNAL);
    return done;
}

/* Moves a little, keeps the caller waiting, and moves the rest. */
static void *runPeer(void *context)
{
    Peer *peer = context;
    char *expected = patterned(), *bytes = patterned();
    for (int round = 0; round < peer->rounds; round++) {
        if (peer->receives)
            memset(bytes, 0, BYTES);
        long done = 0;
        for (int wait = 0; wait < peer->waits; wait++) {
            done += moveSome(peer, bytes + done, 70000);
            usleep(WAIT_US / peer->waits);
            pthread_kill(peer->caller, peer->signal);
        }
        moveSome(peer, bytes + done, BYTES - done);
        peer->wrong |= memcmp(bytes, expected, BYTES) != 0;
    }
    free(expected);
    free(bytes);
    return NULL;
}

static long moveAll(int kind, int fd, char *bytes)
{
    struct iovec parts[] = {{bytes, 10}, {bytes + 10, 400000}, {bytes + 400010, BYTES - 400010}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    switch (kind) {
    case WRITE:
        return write(fd, bytes, BYTES);
    case WRITEV:
        return writev(fd, parts, 3);
    case SEND:
        return send(fd, bytes, BYTES, 0);
    case SENDMSG:
        return sendmsg(fd, &message, 0);
    case RECV:
        return recv(fd, bytes, BYTES, MSG_WAITALL);
    default:
        return recvmsg(fd, &message, MSG_WAITALL);
    }
}

/* Makes one call for each round. Gives BYTES, or the first result that is not. */
long transfer(int kind, int rounds, int waits, int signal)
{
    int ends[2];
    if (kind <= WRITEV ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        abort();
    Peer peer = {ends[0], kind < RECV, rounds, waits, signal, pthread_self(), 0};
    pthread_t thread;
    pthread_create(&thread, NULL, runPeer, &peer);
    char *expected = patterned(), *bytes = patterned();
    long result = BYTES;
    for (int round = 0; round < rounds && result == BYTES; round++) {
        if (kind >= RECV)
            memset(bytes, 0, BYTES);
        result = moveAll(kind, ends[1], bytes);
        if (result == BYTES && memcmp(bytes, expected, BYTES) != 0)
            result = WRONG_BYTES;
    }
    close(ends[1]);
    pthread_join(thread, NULL);
    close(ends[0]);
    free(expected);
    free(bytes);
    return result == BYTES && peer.wrong ? WRONG_BYTES : result;
}

long randomBytes(int rounds)
{
    char *bytes = malloc(BYTES);
    long result = BYTES;
    for (int round = 0; round < rounds && result == BYTES; round++)
        result = getrandom(bytes, BYTES, 0);
    free(bytes);
    return result;
}

/* Connects to our own socket, whose queue is full, until the timeout. Gives the errno. */
long connectUntilTimeout(void)
{
    struct sockaddr_un address = {AF_UNIX, "full.socket"};
    struct timeval timeout = {WAIT_US / 1000000, WAIT_US % 1000000};
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(address.sun_path);
    if (bind(server, (void *)&address, sizeof address) != 0 || listen(server, 0) != 0)
        abort();
    for (;;) {
        int client = socket(AF_UNIX, SOCK_STREAM, 0);
        setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
        if (connect(client, (void *)&address, sizeof address) != 0)
            return errno;
    }
}

static void *typeSlowly(void *master)
{
    for (int i = 0; i < 4; i++) {
        if (write(*(int *)master, "x", 1) != 1)
            abort();
        usleep(WAIT_US / 3);
    }
    return NULL;
}

/* Reads from a terminal that gathers four characters. */
long readTerminal(void)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(master);
    int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    struct termios mode;
    tcgetattr(terminal, &mode);
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = 4;
    tcsetattr(terminal, TCSANOW, &mode);
    pthread_t thread;
    pthread_create(&thread, NULL, typeSlowly, &master);
    char text[4];
    long result = read(terminal, text, sizeof text);
    pthread_join(thread, NULL);
    return result;
}

/* From now on, a call that the plain runtime does not make by itself kills the process. */
void installFilter(void)
{
    static const int allowed[] = {SYS_read,
                                  SYS_write,
                                  SYS_mmap,
                                  SYS_munmap,
                                  SYS_madvise,
                                  SYS_mprotect,
                                  SYS_brk,
#ifdef SYS_poll
                                  SYS_poll,
                                  SYS_select,
#else
                                  SYS_ppoll,
#endif
                                  SYS_pselect6,
                                  SYS_ioctl,
                                  SYS_close,
                                  SYS_futex,
                                  SYS_exit,
                                  SYS_exit_group,
                                  SYS_getrusage,
                                  SYS_clock_gettime,
                                  SYS_rt_sigaction,
                                  SYS_rt_sigreturn,
                                  SYS_rt_sigprocmask,
                                  SYS_timer_settime,
                                  SYS_timer_delete,
                                  SYS_timerfd_settime,
                                  SYS_clock_nanosleep};
    enum { COUNT = sizeof allowed / sizeof *allowed };
    struct sock_filter code[COUNT + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (int i = 0; i < COUNT; i++)
        code[1 + i] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i], COUNT - i, 0);
    code[COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    code[COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT + 3, code}) != 0)
        abort();
}

/* A filter that allows everything, as a container's does for our purposes. */
void installOpenFilter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) != 0)
        abort();
}

void becomeUndumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}
