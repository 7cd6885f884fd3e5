/* Note [Files that cannot be renamed over]
 *
 * A new file is written under a hidden name and renamed over the old one. That cannot be done when
 * the folder is not ours to write, the file is a mount point (as in `docker run -v`), or it is
 * named by a descriptor, as /dev/fd/3. It would change who may read a file that has an ACL, or an
 * owner that we cannot give. Such a file is overwritten in place, once the new contents are
 * complete and the disk has granted the room for them.
 */
#include "report/Output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_LINKS = 40, DRAFT_NAME_BYTES = 32, WRITING = O_WRONLY | O_CLOEXEC | O_NOCTTY };

/* The static functions that give an int give 0 or an errno, unless they say otherwise. */
static bool succeeds(const Output *output, int cause, Error *error)
{
    return !cause || failWith(error, "cannot write %.300s: %s", output->path, strerror(cause));
}

static bool isSameFile(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Gives a descriptor, or -1. If we were started without stdout, no file may take its place. */
static int aboveStandard(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

static void keepDescriptor(int *kept, int descriptor)
{
    if (*kept >= 0)
        close(*kept);
    *kept = descriptor;
}

Output outputStandard(int descriptor)
{
    return (Output){.path = descriptor == STDOUT_FILENO ? "to stdout" : "to stderr",
                    .standard = descriptor,
                    .descriptor = descriptor,
                    .folder = -1,
                    .borrowed = true};
}

static int openStandard(Output *output, int descriptor)
{
    *output = outputStandard(descriptor);
    output->borrowed = false;
    output->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return output->descriptor >= 0 && fstat(descriptor, &output->found) == 0 ? 0 : errno;
}

/* Gives the standard descriptor that writes this file, or 0. /dev/stdout may be a file that the
 * program writes too. Opened again it would have an offset of its own, and we would write over the
 * program's output. */
static int standardOf(const struct stat *file)
{
    struct stat standard;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fstat(descriptor, &standard) == 0 && isSameFile(&standard, file) &&
            !(fcntl(descriptor, F_GETFD) & FD_CLOEXEC))
            return descriptor;
    return 0;
}

/* Moves `folder` and `name` on by a path, which it cuts. */
static int followPath(Output *output, char *path)
{
    char *name = basename(path);
    if (!*name || strlen(name) > NAME_MAX)
        return *name ? ENAMETOOLONG : EISDIR;
    memcpy(output->name, name, strlen(name) + 1);
    *name = '\0';
    int folder = aboveStandard(openat(output->folder < 0 ? AT_FDCWD : output->folder,
                                      *path ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (folder < 0)
        return errno;
    keepDescriptor(&output->folder, folder);
    return 0;
}

/* Follows links to where the file is or will be. A link in /proc stands for a descriptor. */
static int locate(Output *output)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s", output->path) >= (int)sizeof path)
        return ENAMETOOLONG;
    for (int links = 0; links <= MAX_LINKS; links++) {
        struct statfs system;
        int cause = followPath(output, path);
        if (cause)
            return cause;
        output->inPlace =
            fstatfs(output->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
        ssize_t length = readlinkat(output->folder, output->name, path, sizeof path - 1);
        if (length < 0 || output->inPlace)
            return 0;
        path[length] = '\0';
    }
    return ELOOP;
}

/* Gives the descriptor of a new file beside the output, or -1. */
static int createDraft(const Output *output, char name[DRAFT_NAME_BYTES], mode_t mode)
{
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) < 0)
        return -1;
    snprintf(name, DRAFT_NAME_BYTES, ".rtscope-%016" PRIx64, number);
    return aboveStandard(openat(output->folder, name, WRITING | O_CREAT | O_EXCL, mode));
}

static int openFile(Output *output)
{
    output->isFile = true;
    int cause = locate(output);
    if (cause)
        return cause;
    if (output->found.st_mode) {
        output->inPlace |= getxattr(output->path, "system.posix_acl_access", NULL, 0) > 0;
        return faccessat(AT_FDCWD, output->path, W_OK, AT_EACCESS) == 0 ? 0 : errno;
    }
    char name[DRAFT_NAME_BYTES];
    int trial = createDraft(output, name, S_IRUSR);
    if (trial < 0)
        return errno;
    close(trial);
    unlinkat(output->folder, name, 0);
    return 0;
}

static int openPath(Output *output)
{
    if (strcmp(output->path, "-") == 0)
        return openStandard(output, STDOUT_FILENO);
    if (stat(output->path, &output->found) != 0)
        return errno == ENOENT ? openFile(output) : errno;
    int standard = standardOf(&output->found);
    if (standard)
        return openStandard(output, standard);
    if (S_ISREG(output->found.st_mode))
        return openFile(output);
    output->descriptor = aboveStandard(open(output->path, WRITING));
    return output->descriptor >= 0 ? 0 : errno;
}

bool outputOpen(Output *output, const char *path, Error *error)
{
    *output = (Output){.path = path, .descriptor = -1, .folder = -1};
    if (succeeds(output, openPath(output), error))
        return true;
    outputClose(output);
    return false;
}

bool outputIsFileOf(const Output *output, const struct stat *file)
{
    return S_ISREG(output->found.st_mode) && isSameFile(&output->found, file);
}

bool outputsCollide(const Output *a, const Output *b)
{
    struct stat first, second;
    if (!a->isFile || !b->isFile)
        return false;
    return outputIsFileOf(a, &b->found) ||
           (strcmp(a->name, b->name) == 0 && fstat(a->folder, &first) == 0 &&
            fstat(b->folder, &second) == 0 && isSameFile(&first, &second));
}

static int writeAll(int descriptor, const char *bytes, size_t count)
{
    /* The kernel cannot read a view through a cache: see memoryUseCache. */
    char piece[64 << 10];
    while (count > 0) {
        size_t size = count < sizeof piece ? count : sizeof piece;
        ssize_t done = write(descriptor, memcpy(piece, bytes, size), size);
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

/* A closed pipe or a file size limit is our error, not a signal that ends the program. `reserve`
 * asks the disk for the room first. */
static int writeParts(int descriptor, const struct iovec parts[], size_t count, bool reserve)
{
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    off_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += (off_t)parts[i].iov_len;
    int cause = reserve && total > 0 ? posix_fallocate(descriptor, 0, total) : 0;
    if (cause != ENOSPC && cause != EDQUOT && cause != EFBIG)
        cause = 0; /* not every file system can reserve */
    for (size_t i = 0; !cause && i < count; i++)
        cause = writeAll(descriptor, parts[i].iov_base, parts[i].iov_len);
    if (cause == EPIPE || cause == EFBIG)
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

static mode_t modeAfter(const Output *output, const struct stat *old)
{
    return old->st_mode & (output->isPrivate ? S_IRWXU : ACCESSPERMS);
}

static int fillDraft(const Output *output, int draft, const struct stat *old,
                     const struct iovec parts[], size_t count)
{
    struct stat new;
    if (old && (fstat(draft, &new) != 0 ||
                ((new.st_uid != old->st_uid || new.st_gid != old->st_gid) &&
                 fchown(draft, old->st_uid, old->st_gid) != 0) ||
                fchmod(draft, modeAfter(output, old)) != 0))
        return EPERM;
    int cause = writeParts(draft, parts, count, false);
    /* A network file system reports a full disk when a descriptor is closed. */
    return cause || close(fcntl(draft, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) == 0 ? cause : errno;
}

static int renameOver(Output *output, const struct stat *old, const struct iovec parts[],
                      size_t count)
{
    char name[DRAFT_NAME_BYTES];
    bool isPrivate = old || output->isPrivate || output->makesPrivate;
    int draft = createDraft(output, name, isPrivate ? 0600 : DEFFILEMODE);
    if (draft < 0)
        return errno;
    int cause = fillDraft(output, draft, old, parts, count);
    if (!cause && renameat(output->folder, name, output->folder, output->name) != 0)
        cause = errno;
    if (cause) {
        unlinkat(output->folder, name, 0);
        close(draft);
    } else {
        keepDescriptor(&output->descriptor, draft);
    }
    return cause;
}

/* See Note [Files that cannot be renamed over]. */
static int overwrite(Output *output, const struct stat *old, const struct iovec parts[],
                     size_t count)
{
    int file = aboveStandard(openat(output->folder, output->name, WRITING));
    if (file < 0)
        return errno;
    keepDescriptor(&output->descriptor, file);
    if (output->isPrivate && fchmod(file, modeAfter(output, old)) != 0)
        return errno;
    int cause = writeParts(file, parts, count, true);
    off_t end = cause ? old->st_size : lseek(file, 0, SEEK_CUR);
    return ftruncate(file, end) == 0 || cause ? cause : errno;
}

static int replaceFile(Output *output, const struct iovec parts[], size_t count)
{
    struct stat old;
    if (fstatat(output->folder, output->name, &old, 0) != 0)
        return renameOver(output, NULL, parts, count);
    int cause = output->inPlace ? EPERM : renameOver(output, &old, parts, count);
    bool forbidden = cause == EPERM || cause == EACCES || cause == EBUSY || cause == EROFS;
    return forbidden ? overwrite(output, &old, parts, count) : cause;
}

static void dropSpool(Output *output)
{
    if (output->spool)
        fclose(output->spool);
    output->spool = NULL;
}

bool outputReplace(Output *output, const Text *text, Error *error)
{
    if (text->failed)
        return failNoMemory(error);
    dropSpool(output);
    struct iovec whole = {text->bytes, text->length};
    int cause = output->isFile ? replaceFile(output, &whole, 1)
                               : writeParts(output->descriptor, &whole, 1, false);
    output->begun |= !cause;
    return succeeds(output, cause, error);
}

bool outputRevise(Output *output, const struct iovec parts[], size_t count, Error *error)
{
    if (output->isFile)
        return succeeds(output, replaceFile(output, parts, count), error);
    dropSpool(output);
    output->spool = tmpfile();
    int cause = output->spool ? writeParts(fileno(output->spool), parts, count, false) : errno;
    if (cause)
        dropSpool(output);
    return succeeds(output, cause, error);
}

bool outputAppend(Output *output, const Text *text, Error *error)
{
    if (!output->isFile || !output->begun || text->failed)
        return outputReplace(output, text, error);
    off_t end = lseek(output->descriptor, 0, SEEK_CUR);
    int cause =
        writeParts(output->descriptor, &(struct iovec){text->bytes, text->length}, 1, false);
    if (cause && ftruncate(output->descriptor, end) == 0)
        lseek(output->descriptor, end, SEEK_SET);
    return succeeds(output, cause, error);
}

static int sendSpool(const Output *output)
{
    char buffer[BUFSIZ];
    ssize_t count;
    int cause = 0;
    for (off_t at = 0; !cause && (count = pread(fileno(output->spool), buffer, BUFSIZ, at));
         at += count)
        cause = count < 0
                    ? errno
                    : writeParts(output->descriptor, &(struct iovec){buffer, count}, 1, false);
    return cause;
}

bool outputFinish(Output *output, Error *error)
{
    int cause = output->spool ? sendSpool(output) : 0;
    if (output->path && !output->borrowed && output->descriptor >= 0) {
        if (close(output->descriptor) != 0 && errno != EINTR && !cause)
            cause = errno;
        output->descriptor = -1;
    }
    bool finished = succeeds(output, cause, error);
    outputClose(output);
    return finished;
}

void outputClose(Output *output)
{
    dropSpool(output);
    if (output->path && !output->borrowed) {
        keepDescriptor(&output->descriptor, -1);
        keepDescriptor(&output->folder, -1);
    }
    *output = (Output){0};
}

bool outputIsTerminal(const Output *output)
{
    const char *terminal = getenv("TERM");
    return isatty(output->descriptor) && !(terminal && strcmp(terminal, "dumb") == 0);
}

bool outputWantsColour(const Output *output)
{
    const char *noColour = getenv("NO_COLOR");
    return outputIsTerminal(output) && !(noColour && *noColour);
}

unsigned outputColumns(const Output *output)
{
    struct winsize size;
    return ioctl(output->descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
