/* The stgrun command. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "Rts.h"

#ifndef STGRUN_VERSION
#define STGRUN_VERSION "(built alone)"
#endif

static void printUsage(FILE *out)
{
    fprintf(out, "Usage: %s PROGRAM.stg [ARGS] [+RTS FLAGS -RTS]\n", program_invocation_short_name);
}

static bool isFirstArgument(int argc, char **argv, const char *text)
{
    return argc > 1 && strcmp(argv[1], text) == 0;
}

int main(int argc, char **argv)
{
    if (isFirstArgument(argc, argv, "--version")) {
        printf("stgrun %s\n", STGRUN_VERSION);
        return EXIT_SUCCESS;
    }
    if (isFirstArgument(argc, argv, "--help") || isFirstArgument(argc, argv, "-h")) {
        printUsage(stdout);
        puts("Runs a program in a small lazy language, on a runtime with GHC's heap layout.\n");
        printRtsUsage(stdout);
        return EXIT_SUCCESS;
    }
    hs_init(&argc, &argv);
    int file = isFirstArgument(argc, argv, "--") ? 2 : 1;
    if (argc <= file || (file == 1 && argv[1][0] == '-')) {
        if (argc > file)
            errorBelch("unknown option '%s'; RTS flags go after +RTS", argv[1]);
        printUsage(stderr);
        return hs_exit(EXIT_FAILURE);
    }
    setProgramArguments(argc - file - 1, argv + file + 1);
    return hs_exit(rts_runFile(argv[file]));
}
