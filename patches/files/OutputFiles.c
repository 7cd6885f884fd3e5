#include "OutputFiles.h"

#include <stdlib.h>
#include <string.h>

#include "Inspector.h"
#include "Primitives.h"
#include "RtsFlags.h"
#include "Stats.h"
#include "report/OutputSet.h"

static OutputSet own_outputs;
static Output *stats_output; /* NULL unless -s names a file */
static const char *program_file;

static void protectInputs(OutputSet *outputs)
{
    Error error;
    bool apart = outputSetProtectCommand(outputs, (char *[]){(char *)program_file, NULL}, &error) &&
                 outputSetProtect(outputs, "/proc/self/exe", "the running executable", &error);
    for (int i = 0; apart && i < prog_argc; i++)
        apart = outputSetProtect(outputs, prog_argv[i], "an argument of the program", &error);
    if (!apart)
        fatalError(EXIT_FAILURE, "%s", error.message);
}

Output *openOutputFile(const char *path)
{
    Error error;
    own_outputs.makesPrivate = rts_flags.options.values;
    Output *output = outputSetAdd(&own_outputs, path, &error);
    if (!output || (isInspecting() && !outputSetAdmits(inspectorOutputs(), output, &error)))
        fatalError(EXIT_FAILURE, "%s", error.message);
    protectInputs(&own_outputs);
    return output;
}

void startOutputFiles(const char *program)
{
    program_file = program;
    if (isInspecting())
        protectInputs(inspectorOutputs());
    if (rts_flags.stats_file && *rts_flags.stats_file)
        stats_output = openOutputFile(rts_flags.stats_file);
}

static bool writeStats(Error *error)
{
    Text text = {0};
    FILE *out = open_memstream(&text.bytes, &text.length);
    if (!out)
        return failNoMemory(error);
    printStats(out);
    text.failed = fclose(out) != 0;
    bool written = outputReplace(stats_output, &text, error);
    free(text.bytes);
    return written;
}

int finishOutputFiles(int status)
{
    Error error;
    Failures failures = {0};
    failuresCheck(&failures, !stats_output || writeStats(&failures.latest));
    outputSetFinishEach(&own_outputs, &failures);
    bool written = failuresNone(&failures, &error);
    if (!written)
        errorBelch("%s", error.message);
    outputSetClose(&own_outputs);
    stats_output = NULL;
    return status || written ? status : EXIT_FAILURE;
}

void hintAtMisplacedFlag(void)
{
    for (int i = 0; i < prog_argc; i++)
        if (optionsRecognise(prog_argv[i])) {
            errorBelch(
                "%.*s goes to the program; if it is meant for the runtime, put +RTS before it",
                (int)strcspn(prog_argv[i], "="), prog_argv[i]);
            return;
        }
}
