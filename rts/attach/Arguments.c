#include "attach/Arguments.h"

#include "attach/InspectArguments.h"
#include "report/Command.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is(const char *word, const char *text)
{
    return strcmp(word, text) == 0;
}

static bool startsWith(const char *word, const char *prefix)
{
    return strncmp(word, prefix, strlen(prefix)) == 0;
}

/* The text after "NAME=", "" after a bare NAME, or NULL for another flag. */
static const char *valueOf(const char *word, const char *name)
{
    size_t length = strlen(name);
    if (!startsWith(word, name) || (word[length] && word[length] != '='))
        return NULL;
    return word + length + (word[length] == '=');
}

static FlagResult takenIf(bool ok)
{
    return ok ? FLAG_TAKEN : FLAG_BAD;
}

static FlagResult takeFile(const char **file, const char *value, const char *name, Error *error)
{
    *file = value;
    return takenIf(*value || failWith(error, "%s needs a file, as in %s=FILE", name, name));
}

static FlagResult takeDuration(Arguments *arguments, const char *value, Error *error)
{
    char *end;
    double seconds = strtod(value, &end);
    arguments->duration = seconds > 0 ? seconds : INFINITY;
    return takenIf(
        (*value && !*end && isfinite(seconds) && seconds >= 0) ||
        failWith(error,
                 "--duration needs a positive number of seconds, or 0 for no limit, not \"%s\"",
                 value));
}

static FlagResult takeOnly(Arguments *arguments, const char *value, Error *error)
{
    if (arguments->onlyCount == MAX_ONLY)
        return takenIf(failWith(error, "--only may be given at most %d times", MAX_ONLY));
    arguments->only[arguments->onlyCount++] = value;
    return takenIf(*value || failWith(error, "--only needs a program's name, as in --only=server"));
}

static FlagResult takeFlag(Arguments *arguments, const char *word, Error *error)
{
    const char *value;
    if (is(word, "--passive")) {
        arguments->passive = true;
        return FLAG_TAKEN;
    }
    if (is(word, "--replay")) {
        arguments->options.replay = true;
        return FLAG_TAKEN;
    }
    if (is(word, "-Da")) {
        arguments->sawDa = arguments->options.blackholes = true;
        return FLAG_TAKEN;
    }
    if (strlen(word) == 3 && startsWith(word, "-D") && strchr("bgstSZ", word[2]))
        return takenIf(failWith(error,
                                "%s is a flag of stgrun only: it needs code inside the runtime%s",
                                word, word[2] == 'S' ? "; try --sanity" : ""));
    if ((value = valueOf(word, "--save")))
        return takeFile(&arguments->saveFile, value, "--save", error);
    if ((value = valueOf(word, "--exe")))
        return takeFile(&arguments->exeFile, value, "--exe", error);
    if ((value = valueOf(word, "--only")))
        return takeOnly(arguments, value, error);
    if ((value = valueOf(word, "--duration")))
        return takeDuration(arguments, value, error);
    return optionsParse(&arguments->options, word, error);
}

static bool isOwnProfileFlag(const char *word)
{
    return startsWith(word, "-h") && !is(word, "-hr");
}

static bool asksForOwnProfile(const char *flags)
{
    for (const char *at = flags; at && (at = strstr(at, "-h")); at++)
        if (at == flags || at[-1] == ' ' || at[-1] == '\t')
            return true;
    return false;
}

bool argumentsAskForProfile(char *const command[])
{
    RtsScanner scanner = {0};
    for (char *const *word = command + 1; *word; word++)
        if (scanRtsFlag(&scanner, *word) && isOwnProfileFlag(*word))
            return true;
    return false;
}

/* -i, -R and -L belong to whichever profile was asked for; the program's own comes first. */
static bool mayLift(const Arguments *arguments, const char *word)
{
    const Options *options = &arguments->options;
    bool ourProfile = optionsWantProfile(options);
    if (startsWith(word, "-i"))
        return ourProfile && !arguments->ownProfile;
    if (startsWith(word, "-R") || startsWith(word, "-L"))
        return ourProfile;
    return startsWith(word, "--") || startsWith(word, "-D") || is(word, "-hr");
}

/* A section that we empty goes too, since not every program would skip it. */
static bool liftFlags(Arguments *arguments, char **command, Error *error)
{
    RtsScanner scanner = {0};
    for (char **word = command + 1; *word; word++)
        arguments->options.profileRetainers |= scanRtsFlag(&scanner, *word) && is(*word, "-hr");
    arguments->ownProfile |= argumentsAskForProfile(command);
    scanner = (RtsScanner){0};
    char **kept = command + 1;
    for (char **word = command + 1; *word; word++) {
        FlagResult result = FLAG_UNKNOWN;
        if (scanRtsFlag(&scanner, *word) && mayLift(arguments, *word))
            result = takeFlag(arguments, *word, error);
        if (result == FLAG_BAD)
            return false;
        if (result == FLAG_UNKNOWN) {
            *kept++ = *word;
        } else if (is(kept[-1], "+RTS") && (!word[1] || is(word[1], "-RTS"))) {
            kept--;
            word += word[1] != NULL;
            scanner.inSection = false;
        }
    }
    *kept = NULL;
    return true;
}

/* What the runtime takes is not misplaced, and neither is what follows a "--". */
static const char *findMisplacedFlag(char **command)
{
    RtsScanner scanner = {0};
    for (char **word = command + 1; *word && !scanner.finished; word++)
        if (!scanRtsFlag(&scanner, *word) &&
            (optionsRecognise(*word) || is(*word, "--passive") || startsWith(*word, "--save=")))
            return *word;
    return NULL;
}

/* Moves the operands to the front. Everything from the program of `run` onwards is an operand. */
static bool takeFlags(Arguments *arguments, char **words, Error *error)
{
    bool onlyOperands = false;
    char **kept = words;
    for (char **word = words; *word; word++) {
        if (onlyOperands || (*word)[0] != '-' || is(*word, "-")) {
            if (!onlyOperands && arguments->verb == VERB_RUN)
                arguments->misplacedFlag = findMisplacedFlag(word);
            *kept++ = *word;
            onlyOperands |= arguments->verb == VERB_RUN;
        } else if (is(*word, "--")) {
            onlyOperands = true;
        } else if (is(*word, "--help") || is(*word, "-h")) {
            arguments->verb = VERB_HELP;
            return true;
        } else {
            FlagResult result = takeInspectFlag(arguments, *word, error);
            result = result == FLAG_UNKNOWN ? takeFlag(arguments, *word, error) : result;
            if (result == FLAG_UNKNOWN)
                failWith(error, "unknown flag %s; `rtscope --help` lists the flags", *word);
            if (result != FLAG_TAKEN)
                return false;
        }
    }
    *kept = NULL;
    arguments->operands = words;
    return true;
}

static bool takePid(Arguments *arguments, Error *error)
{
    if (arguments->operandCount != 1 || !arguments->operands[0])
        return failWith(error, "attach needs one process id: rtscope attach [FLAGS] PID");
    char *end;
    long pid = strtol(arguments->operands[0], &end, 10);
    arguments->pid = (int)pid;
    return (!*end && pid > 0 && pid <= INT_MAX) ||
           failWith(error, "\"%s\" is not a process id", arguments->operands[0]);
}

static bool checkUse(Arguments *arguments, Error *error)
{
    Verb verb = arguments->verb;
    bool live = verb == VERB_RUN || verb == VERB_ATTACH;
    if (verbInspects(verb))
        return takeInspectOperands(arguments, error);
    if (arguments->duration > 0 && verb != VERB_ATTACH)
        return failWith(error, "--duration is only for `rtscope attach`");
    if (arguments->onlyCount > 0 && verb != VERB_RUN)
        return failWith(error, "--only is only for `rtscope run`");
    if (arguments->exeFile && verb != VERB_CORE)
        return failWith(error, "--exe is only for `rtscope core`");
    if (arguments->options.replay && verb != VERB_REPORT)
        return failWith(error, "--replay is only for `rtscope report`");
    if (arguments->saveFile && !live)
        return failWith(error, "--save is only for `rtscope run` and `rtscope attach`");
    if (arguments->options.reportEvery >= 0 && !live)
        return failWith(error, "--report-every is only for `rtscope run` and `rtscope attach`");
    if (verb == VERB_REPORT && (arguments->options.maxLive || arguments->options.eventlogFile))
        return failWith(error, "%s needs the heap itself: give it to `rtscope run`, attach or core",
                        arguments->options.maxLive ? "--max-live" : "--eventlog");
    if (verb == VERB_ATTACH)
        return takePid(arguments, error);
    if (verb == VERB_REPORT && arguments->operandCount != 1)
        return failWith(error, "report needs one file: rtscope report [FLAGS] FILE.json");
    if (verb == VERB_CORE && arguments->operandCount == 0)
        return failWith(error, "core needs a core file: rtscope core [FLAGS] CORE...");
    return arguments->operandCount > 0 ||
           failWith(error, "run needs a program: rtscope run [FLAGS] [--] PROGRAM [ARGS]");
}

static bool takeVerb(Arguments *arguments, const char *word, Error *error)
{
    static const struct {
        const char *word;
        Verb verb;
    } verbs[] = {{"run", VERB_RUN},       {"attach", VERB_ATTACH},    {"core", VERB_CORE},
                 {"report", VERB_REPORT}, {"query", VERB_QUERY},      {"explore", VERB_EXPLORE},
                 {"diff", VERB_DIFF},     {"help", VERB_HELP},        {"--help", VERB_HELP},
                 {"-h", VERB_HELP},       {"--version", VERB_VERSION}};
    if (!word)
        return failWith(error, "no command; try `rtscope run PROGRAM` or `rtscope --help`");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (is(word, verbs[i].word)) {
            arguments->verb = verbs[i].verb;
            return true;
        }
    return failWith(
        error,
        "unknown command %s; the commands are run, attach, core, report, query, explore and diff",
        word);
}

bool argumentsParse(Arguments *arguments, char **words, const char *ghcrts, Error *error)
{
    *arguments = (Arguments){.options = optionsDefault()};
    arguments->options.leakReport = true;
    if (!takeVerb(arguments, words[0], error) ||
        (arguments->verb < VERB_HELP && !takeFlags(arguments, words + 1, error)))
        return false;
    if (arguments->verb >= VERB_HELP)
        return true;
    arguments->options.joinsLate = arguments->verb != VERB_RUN;
    if (arguments->verb == VERB_RUN && arguments->operands[0]) {
        arguments->ownProfile = asksForOwnProfile(ghcrts);
        if (!liftFlags(arguments, arguments->operands, error))
            return false;
    }
    while (arguments->operands[arguments->operandCount])
        arguments->operandCount++;
    return checkUse(arguments, error);
}

/* Every file of that name on PATH, whichever of them execvp will choose. */
static bool protectOnPath(const char *program, OutputSet *outputs, Error *error)
{
    const char *folder = getenv("PATH") ?: "/bin:/usr/bin";
    for (bool more = !strchr(program, '/'); more; folder++) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", program);
        if (!outputSetProtect(outputs, path, "the program", error))
            return false;
        folder += length;
        more = *folder;
    }
    return true;
}

bool argumentsProtectInputs(const Arguments *arguments, OutputSet *outputs, Error *error)
{
    char *const *operands = arguments->operands;
    if (arguments->verb == VERB_RUN)
        return outputSetProtectCommand(outputs, operands, error) &&
               protectOnPath(operands[0], outputs, error);
    if (arguments->pid) {
        char executable[32];
        snprintf(executable, sizeof executable, "/proc/%d/exe", arguments->pid);
        return outputSetProtect(outputs, executable, "the program", error);
    }
    for (size_t i = 0; i < (arguments->verb == VERB_QUERY ? 1 : arguments->operandCount); i++)
        if (!outputSetProtect(outputs, operands[i],
                              arguments->verb == VERB_DIFF ? "being compared" : "a core being read",
                              error))
            return false;
    return outputSetProtect(outputs, arguments->exeFile, "the program", error);
}

void argumentsPrintHelp(FILE *out)
{
    fputs("Usage: rtscope run    [FLAGS] [--] PROGRAM [ARGS]\n"
          "       rtscope attach [FLAGS] PID\n"
          "       rtscope core   [FLAGS] CORE... [--exe=FILE]\n"
          "       rtscope report [FLAGS] FILE.json\n"
          "       rtscope query  [FLAGS] CORE|PID VERB [ARGUMENT]\n"
          "       rtscope explore [FLAGS] CORE|PID\n"
          "       rtscope diff   [FLAGS] BEFORE AFTER\n"
          "\n"
          "Finds memory leaks in an ordinary GHC executable, a running process or a core file.\n"
          "`explore` browses one heap, and `diff` compares two cores or two JSON reports. The\n"
          "verbs of `query` are census, sites, largest, threads, waste, holders NAME, instances\n"
          "NAME, find TEXT, and show, retained, referrers and path, each with an ADDRESS.\n"
          "\n"
          "Flags:\n",
          out);
    optionsPrintHelp(out);
    fputs("  --duration=SECONDS     attach: how long to sample (0: until Ctrl-C; default: once)\n"
          "  --only=NAME            run: study only the processes whose executable has this name\n"
          "  --passive              never write to the program: no forced GC, call or breakpoint\n"
          "  --save=FILE            keep the largest sample as a core file for `rtscope core`\n"
          "  --exe=FILE             the executable of a core, if it has moved\n"
          "  --held-by=TEXT         query instances: only those whose holder has this text\n"
          "  --limit=N              query, diff: the most rows\n"
          "  --tolerance=N%|SIZE    diff: exit with 1 if live data grew by more than this\n"
          "  --replay               report: judge a run that had --record again\n"
          "  -Da                    the same as --blackholes\n"
          "  --help, --version\n"
          "\n"
          "`run` also takes its flags from the program's +RTS ... -RTS section. It exits as the\n"
          "program does; a failure of rtscope itself exits with 125.\n",
          out);
}
