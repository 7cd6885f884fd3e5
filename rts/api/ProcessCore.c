/* A tracer blocks signals and waits for any child, which a library must not do in its user's
 * process. So a child of ours traces, and reports through a pipe. */
#include "api/ProcessCore.h"

#include "attach/cli/Session.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool attachAndSave(int pid, const char *path, Error *error)
{
    char verb[] = "attach", save[PATH_MAX + 8], number[16];
    snprintf(save, sizeof save, "--save=%s", path);
    snprintf(number, sizeof number, "%d", pid);
    char *words[] = {verb, save, number, NULL};
    Arguments arguments;
    if (!argumentsParse(&arguments, words, NULL, error))
        return false;
    arguments.options.leakReport = false;
    return sessionAttach(&arguments, &(Outcome){0}, error);
}

bool saveCoreOfProcess(int pid, const char *path, Error *error)
{
    struct {
        bool saved;
        Error error;
    } result = {0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return failWith(error, "cannot make a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        result.saved = attachAndSave(pid, path, &result.error);
        _exit(write(ends[1], &result, sizeof result) != sizeof result);
    }
    int cause = errno;
    close(ends[1]);
    bool answered = TEMP_FAILURE_RETRY(read(ends[0], &result, sizeof result)) == sizeof result;
    close(ends[0]);
    if (child < 0)
        return failWith(error, "cannot start a process: %s", strerror(cause));
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (!answered)
        return failWith(error, "the process that traced %d was killed", pid);
    *error = result.error;
    return result.saved;
}
