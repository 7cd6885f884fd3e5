#include "report/Output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool failToWrite(const char *path, int cause, Error *error)
{
    return failWith(error, "cannot write %.300s: %s", path, strerror(cause));
}

Output outputStandard(int descriptor)
{
    return (Output){.path = descriptor == STDOUT_FILENO ? "to stdout" : "to stderr",
                    .descriptor = descriptor,
                    .borrowed = true};
}

/* /dev/stdout may be a file that the program writes too. Opened again it would have an offset of
 * its own, and we would write over the program's output. */
static bool borrowStandard(Output *output, const char *path)
{
    struct stat named, standard;
    if (stat(path, &named) != 0)
        return false;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fstat(descriptor, &standard) == 0 && standard.st_dev == named.st_dev &&
            standard.st_ino == named.st_ino && !(fcntl(descriptor, F_GETFD) & FD_CLOEXEC)) {
            *output = outputStandard(descriptor);
            return true;
        }
    }
    return false;
}

bool outputOpen(Output *output, const char *path, Error *error)
{
    if (borrowStandard(output, path))
        return true;
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    int first = open(path, flags | O_EXCL, 0666);
    bool created = first >= 0;
    if (!created)
        first = open(path, flags, 0666);
    if (first < 0)
        return failToWrite(path, errno, error);
    /* If we were started without stdout, the file must not take its place. */
    int descriptor = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    struct stat status = {0};
    int cause = descriptor >= 0 && fstat(descriptor, &status) == 0 ? 0 : errno;
    close(first);
    *output = (Output){.path = path,
                       .descriptor = descriptor,
                       .regular = S_ISREG(status.st_mode),
                       .created = created,
                       .device = status.st_dev,
                       .inode = status.st_ino};
    if (!cause)
        return true;
    outputClose(output, error);
    return failToWrite(path, cause, error);
}

bool outputsCollide(const Output *a, const Output *b)
{
    return a->regular && b->regular && a->device == b->device && a->inode == b->inode;
}

bool outputBegin(Output *output, Error *error)
{
    if (output->regular && !output->begun && ftruncate(output->descriptor, 0) != 0)
        return failToWrite(output->path, errno, error);
    output->begun = true;
    return true;
}

/* 0, or an errno. */
static int writeAll(int descriptor, const char *bytes, size_t count)
{
    while (count > 0) {
        ssize_t done = write(descriptor, bytes, count);
        if (done > 0) {
            bytes += done;
            count -= (size_t)done;
        } else if (done == 0) {
            return EIO;
        } else if (errno == EAGAIN) { /* the program made a shared stream non-blocking */
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

/* A closed pipe or a file size limit is our error, not a signal that ends the program. */
static int writeWithoutSignals(int descriptor, const Text *text)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    int cause = writeAll(descriptor, text->bytes, text->length);
    if (cause == EPIPE || cause == EFBIG)
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

bool outputWrite(Output *output, const Text *text, Error *error)
{
    if (text->failed)
        return failNoMemory(error);
    if (!outputBegin(output, error))
        return false;
    int cause = writeWithoutSignals(output->descriptor, text);
    if (!cause) {
        output->written += (off_t)text->length;
        return true;
    }
    if (output->regular && ftruncate(output->descriptor, output->written) == 0)
        lseek(output->descriptor, output->written, SEEK_SET);
    return failToWrite(output->path, cause, error);
}

bool outputClose(Output *output, Error *error)
{
    Output was = *output;
    *output = (Output){0};
    if (!was.path || was.borrowed)
        return true;
    if (was.created && !was.begun)
        unlink(was.path);
    return close(was.descriptor) == 0 || errno == EINTR || failToWrite(was.path, errno, error);
}

bool outputIsTerminal(const Output *output)
{
    const char *terminal = getenv("TERM");
    return isatty(output->descriptor) && !(terminal && strcmp(terminal, "dumb") == 0);
}

unsigned outputColumns(const Output *output)
{
    struct winsize size;
    return ioctl(output->descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
