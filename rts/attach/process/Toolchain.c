#include "attach/process/Toolchain.h"

#include "attach/process/Proc.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Each list holds shell patterns. A name also matches with a version after it, as in ghc-9.6.6. */
static const char *const LAUNCHERS[] = {"cabal", "stack", "ghcup", NULL};
/* Studied when the user's own command asks for one of them. */
static const char *const COMPILERS[] = {"ghc",     "ghc-stage2", "ghc-pkg", "ghc-iserv*",
                                        "ghci",    "runghc",     "hsc2hs",  "runhaskell",
                                        "haddock", "hpc",        NULL};
/* Studied unless a launcher or a compiler calls them. */
static const char *const BUILD_TOOLS[] = {
    "[Ss]etup", "Cabal-simple*",  "alex",           "happy",    "c2hs",
    "cpphs",    "hspec-discover", "tasty-discover", "HsColour", NULL};
/* The words with which a command asks for the interpreter, as `cabal repl` and `stack ghci` do, and
 * the flags with which GHC then starts. */
static const char *const ASKS_TO_INTERPRET[] = {"repl",   "*[- ]repl", "* repl *", "ghci",
                                                "* ghci", "* ghci *",  "runghc",   "runhaskell",
                                                "script", NULL};
static const char *const INTERPRETER_FLAGS[] = {"--interactive", "-e", NULL};
static const char *const DEBUGGERS[] = {"gdb",    "gdbserver", "lldb*",   "strace",
                                        "ltrace", "rr",        "rtscope", NULL};

static const char *const LOADERS[] = {"ld-linux*.so*", "ld-musl*.so*", "ld-[0-9]*.so", NULL};
static const char *const LOADER_FLAGS_WITH_VALUES[] = {
    "--library-path", "--inhibit-rpath",  "--audit", "--preload",
    "--argv0",        "--glibc-hwcaps-*", NULL};

static bool isAmong(const char *name, const char *const patterns[])
{
    for (; *patterns; patterns++) {
        char versioned[64];
        snprintf(versioned, sizeof versioned, "%s-[0-9]*", *patterns);
        if (fnmatch(*patterns, name, 0) == 0 || fnmatch(versioned, name, 0) == 0)
            return true;
    }
    return false;
}

static char **afterLoader(char **command)
{
    char **word = command + 1;
    while (*word && strncmp(*word, "--", 2) == 0)
        word += word[1] && isAmong(*word, LOADER_FLAGS_WITH_VALUES) ? 2 : 1;
    return *word ? word : command;
}

bool programRead(Program *program, pid_t pid, Pool *pool)
{
    char link[32], executable[PATH_MAX] = "";
    char **command = procCommand(pid, pool);
    if (!command)
        return false;
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    const char *path =
        readlink(link, executable, sizeof executable - 1) > 0 ? executable : command[0];
    if (isAmong(basename(path), LOADERS)) {
        command = afterLoader(command);
        path = command[0];
    }
    *program = (Program){command, poolString(pool, basename(path))};
    return !pool->failed;
}

/* A link may give the executable another name, which is then the one that the user knows. */
static bool isWantedByOnly(const Program *program, const Arguments *arguments)
{
    for (size_t i = 0; i < arguments->onlyCount; i++) {
        const char *name = basename(arguments->only[i]);
        if (strcmp(name, program->name) == 0 || strcmp(name, basename(program->command[0])) == 0)
            return true;
    }
    return false;
}

static bool hasWordAmong(char *const command[], const char *const patterns[])
{
    for (; *command; command++)
        if (isAmong(basename(*command), patterns))
            return true;
    return false;
}

/* It runs the user's code. One that nobody asked for is a tool's, such as doctest's. */
static bool isWantedInterpreter(const Program *program, const Arguments *arguments)
{
    return isAmong(program->name, COMPILERS) &&
           hasWordAmong(arguments->operands, ASKS_TO_INTERPRET) &&
           (hasWordAmong(program->command, INTERPRETER_FLAGS) || strstr(program->name, "iserv"));
}

Role programRole(const Program *program, const Arguments *arguments, bool isFirst, bool byToolchain)
{
    const char *name = program->name;
    if (isWantedByOnly(program, arguments))
        return ROLE_STUDIED;
    if (!isFirst && isAmong(name, DEBUGGERS))
        return ROLE_DEBUGGER;
    if (arguments->onlyCount > 0)
        return ROLE_UNWANTED;
    if (arguments->verb == VERB_ATTACH || isWantedInterpreter(program, arguments))
        return ROLE_STUDIED;
    /* As in `timeout 60 ghc --make Main`. */
    bool asked = !byToolchain && (isFirst || hasWordAmong(arguments->operands, COMPILERS));
    bool builds = isAmong(name, LAUNCHERS) || (!asked && isAmong(name, COMPILERS)) ||
                  (byToolchain && isAmong(name, BUILD_TOOLS));
    return builds ? ROLE_TOOLCHAIN : ROLE_STUDIED;
}
