/* Every write holds whole lines, and at most PIPE_BUF bytes. The kernel does not split such a write
 * to a pipe, so lines stay whole even beside other writers to the same stream. */
#include "Trace.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* The last in the order of locks: nothing else is taken while it is held. */
static pthread_mutex_t trace_mutex = PTHREAD_MUTEX_INITIALIZER;
static char pending[PIPE_BUF];
static size_t pending_bytes;

/* If stderr itself is broken there is nobody to tell, and the program goes on. */
static void writePending(void)
{
    int saved_errno = errno;
    for (size_t done = 0; done < pending_bytes;) {
        ssize_t written = write(STDERR_FILENO, pending + done, pending_bytes - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    pending_bytes = 0;
    errno = saved_errno;
}

void queueTraceLine(const char *text, size_t length)
{
    pthread_mutex_lock(&trace_mutex);
    if (pending_bytes + length + 1 > sizeof pending)
        writePending();
    memcpy(pending + pending_bytes, text, length);
    pending_bytes += length;
    pending[pending_bytes++] = '\n';
    pthread_mutex_unlock(&trace_mutex);
}

void flushTrace(void)
{
    pthread_mutex_lock(&trace_mutex);
    writePending();
    pthread_mutex_unlock(&trace_mutex);
}

void debugBelch(const char *format, ...)
{
    char line[MAX_TRACE_LINE];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (length < 0)
        return;
    if (length >= MAX_TRACE_LINE) {
        length = MAX_TRACE_LINE - 1;
        memset(line + length - 3, '.', 3);
    }
    queueTraceLine(line, length);
    flushTrace();
}

AddressText showAddress(const void *p)
{
    AddressText address = {"[addr]"};
    if (!rts_flags.hide_addresses)
        snprintf(address.text, sizeof address.text, "0x%zx", (StgWord)p);
    return address;
}
