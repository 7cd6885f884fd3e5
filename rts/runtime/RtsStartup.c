/* Starting and stopping. Every run, however it ends, returns to its caller, so every ending reaches
 * hs_exit with the heap intact and the unfinished threads still in it. */
#include "Rts.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "Primitives.h"
#include "Stats.h"
#include "Timer.h"

typedef struct LoadedProgram {
    StgProgram *program;
    struct LoadedProgram *next;
} LoadedProgram;

static LoadedProgram *loaded_programs; /* by rts_runFile */
static FILE *stats_out;
static struct stat stats_at_start;
static struct sigaction saved_sigint;

static void onInterrupt(int signal)
{
    (void)signal;
    interruptRun();
}

/* The first SIGINT ends the run in good order. A second one kills the process. */
static void catchInterrupt(void)
{
    struct sigaction action = {.sa_handler = onInterrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, &saved_sigint);
}

static void openStatsFile(void)
{
    const char *file = rts_flags.stats_file;
    stats_out = !file ? NULL : *file ? fopen(file, "ae") : stderr;
    if (file && (!stats_out || fstat(fileno(stats_out), &stats_at_start) != 0))
        fatalError(EXIT_FAILURE, "cannot write %s: %s", file, strerror(errno));
}

static bool isStatsFile(const char *file, struct stat *status)
{
    return stats_out && stats_out != stderr && stat(file, status) == 0 &&
           S_ISREG(status->st_mode) && status->st_dev == stats_at_start.st_dev &&
           status->st_ino == stats_at_start.st_ino;
}

/* The last run's statistics stay until there are new ones. A file that has grown meanwhile is the
 * program's own output, as with -s/dev/stdout, and is kept. */
static bool dropOldStats(void)
{
    struct stat now;
    return !isStatsFile(rts_flags.stats_file, &now) || now.st_size != stats_at_start.st_size ||
           ftruncate(fileno(stats_out), 0) == 0;
}

void setProgramArguments(int argc, char **argv)
{
    prog_argc = argc;
    prog_argv = argv;
}

void hs_init_flags(const RtsFlags *flags)
{
    rts_flags = *flags;
    openStatsFile();
    initStats();
    initBuiltins();
    initStorage();
    initStablePtrTable();
    initScheduler();
    catchInterrupt();
    startTimer();
}

void hs_init(int *argc, char ***argv)
{
    RtsFlags flags = defaultRtsFlags();
    RtsError error;
    if (!parseRtsFlags(&flags, argc, *argv, getenv("GHCRTS"), &error))
        fatalError(EXIT_FAILURE, "%s", error.message);
    if (flags.help) {
        printRtsUsage(stdout);
        freeRtsFlags(&flags);
        exit(EXIT_SUCCESS);
    }
    if (*argc > 0)
        setProgramArguments(*argc - 1, *argv + 1);
    hs_init_flags(&flags);
}

int rts_runFile(const char *file)
{
    RtsError error;
    StgProgram *program = loadProgram(file, &error);
    if (isStatsFile(file, &(struct stat){0}))
        fatalError(EXIT_FAILURE, "-s would overwrite the program, %s", file);
    if (!program) {
        errorBelch("%s", error.message);
        return EXIT_FAILURE;
    }
    LoadedProgram *loaded = stgCalloc(1, sizeof *loaded);
    *loaded = (LoadedProgram){program, loaded_programs};
    loaded_programs = loaded;

    StgClosure *entry = lookupGlobal(program, "main");
    if (!entry || typeOf(entry) != THUNK_STATIC) {
        SourcePos pos = entry ? infoOf(entry)->pos : (SourcePos){file, 1, 1};
        setError(&error, &pos, "a program must define 'main', with no parameters");
        errorBelch("%s", error.message);
        return EXIT_FAILURE;
    }
    RunOutcome outcome = rts_eval(entry);
    if (outcome.error.message[0])
        errorBelch("%s", outcome.error.message);
    return outcome.status;
}

/* Output that was lost turns success into failure. */
static int checkWritten(FILE *out, const char *name, int status)
{
    if (fflush(out) == 0 && !ferror(out))
        return status;
    errorBelch("cannot write %s: %s", name, strerror(errno));
    return status ? status : EXIT_FAILURE;
}

static int finishStats(int status)
{
    if (!stats_out)
        return status;
    performMajorGC(); /* so that there is a sample of the residency */
    if (!dropOldStats())
        errorBelch("cannot empty %s: %s", rts_flags.stats_file, strerror(errno));
    printStats(stats_out);
    if (stats_out != stderr) {
        status = checkWritten(stats_out, rts_flags.stats_file, status);
        fclose(stats_out);
    }
    return status;
}

static void freeLoadedPrograms(void)
{
    while (loaded_programs) {
        LoadedProgram *loaded = loaded_programs;
        loaded_programs = loaded->next;
        freeProgram(loaded->program);
        free(loaded);
    }
}

int hs_exit(int status)
{
    stopTimer();
    stopScheduler();
    status = checkWritten(stdout, "the standard output", status);

    /* Only this OS thread is left, and the heap is as the last run left it. */
    status = finishStats(status);

    sigaction(SIGINT, &saved_sigint, NULL);
    freeStablePtrTable();
    freeStorage();
    freeLoadedPrograms();
    freeRtsFlags(&rts_flags);
    setProgramArguments(0, NULL);
    return status;
}
