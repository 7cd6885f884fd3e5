/* The rtscope command. */
#include "attach/cli/Child.h"
#include "attach/cli/Inspect.h"
#include "attach/cli/Session.h"
#include "attach/core/Core.h"
#include "attach/sampling/AnalysisThread.h"
#include "explore/Explore.h"
#include "report/SavedReport.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { KILLED = -1 };

static bool studyCores(const Arguments *arguments, Outcome *outcome, Error *error)
{
    char *command[] = {arguments->exeFile ? (char *)arguments->exeFile : arguments->operands[0],
                       NULL};
    Recorder *recorder;
    Run *run = runOpenSingle(&arguments->options, command, &recorder, error);
    if (!run)
        return false;
    bool ok = argumentsProtectInputs(arguments, runOutputs(run), error) &&
              coreCommand(recorder, arguments->operands, arguments->operandCount,
                          arguments->exeFile, error) &&
              runFinishSingle(run, NULL, &outcome->totals, error);
    runClose(run);
    return ok;
}

/* Growth beyond the tolerance counts as a finding, and fails even without --leak-exitcode. */
static bool compare(const Arguments *arguments, Outcome *outcome, Error *error)
{
    bool exceeded = false, done = diffCommand(arguments, &exceeded, error);
    outcome->totals.findings = exceeded;
    outcome->status = W_EXITCODE(exceeded, 0);
    return done;
}

static bool perform(const Arguments *arguments, Outcome *outcome, Error *error)
{
    if (arguments->sawDa)
        fputs("rtscope: a stock runtime cannot trace applications, so -Da means --blackholes\n",
              stderr);
    if (arguments->misplacedFlag)
        fprintf(stderr,
                "rtscope: %.*s goes to the program, since it follows the program's name; if it is "
                "meant for rtscope, put it before\n",
                (int)strcspn(arguments->misplacedFlag, "="), arguments->misplacedFlag);
    switch (arguments->verb) {
    case VERB_RUN:
        return sessionRun(arguments, outcome, error);
    case VERB_ATTACH:
        return sessionAttach(arguments, outcome, error);
    case VERB_CORE:
        return studyCores(arguments, outcome, error);
    case VERB_REPORT:
        return renderSavedReport(arguments->operands[0], &arguments->options, &outcome->totals,
                                 error);
    case VERB_QUERY:
        return queryCommand(arguments, error);
    case VERB_EXPLORE:
        return exploreCommand(arguments, error);
    case VERB_DIFF:
        return compare(arguments, outcome, error);
    case VERB_HELP:
        argumentsPrintHelp(stdout);
        break;
    case VERB_VERSION:
        puts("rtscope " RTSCOPE_VERSION);
        break;
    }
    return fflush(stdout) == 0 || failWith(error, "cannot write the output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    Arguments arguments;
    Outcome outcome = {0};
    Error error;
    analysisTuneAllocator();
    if (!argumentsParse(&arguments, argv + (argc > 0), getenv("GHCRTS"), &error) ||
        !perform(&arguments, &outcome, &error)) {
        sayError(&error);
        return EXIT_NO_VERDICT;
    }
    bool killed = WIFSIGNALED(outcome.status);
    int status = gateExitStatus(&arguments.options, &outcome.totals,
                                killed ? KILLED : WEXITSTATUS(outcome.status));
    if (status == KILLED)
        dieOfSignal(WTERMSIG(outcome.status));
    return status;
}
