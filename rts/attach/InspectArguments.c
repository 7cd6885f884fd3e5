#include "attach/InspectArguments.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LIMIT = 100000000 };
static const double USUAL_TOLERANCE = 0.1;
static const char DIGITS[] = "0123456789";

static bool isFlag(const char *word, const char *name)
{
    return strcspn(word, "=") == strlen(name) && strncmp(word, name, strlen(name)) == 0;
}

static bool isNumber(const char *word)
{
    return *word && !word[strspn(word, DIGITS)];
}

static bool takeLimit(Arguments *arguments, const char *value, Error *error)
{
    arguments->limit = isNumber(value) ? strtoull(value, NULL, 10) : 0;
    return (arguments->limit > 0 && arguments->limit <= MAX_LIMIT) ||
           failWith(error, "--limit needs a number of rows from 1 to %d, as in --limit=100",
                    MAX_LIMIT);
}

static bool takeHeldBy(Arguments *arguments, const char *value, Error *error)
{
    arguments->heldBy = value;
    return *value ||
           failWith(error, "--held-by needs a part of a holder, as in --held-by=Env.envCache");
}

/* A share and a size may both be given, and then they add up. */
static bool takeTolerance(Arguments *arguments, const char *value, Error *error)
{
    double number;
    const char *end = optionsReadDecimal(value, &number);
    arguments->hasTolerance = true;
    if (end && strcmp(end, "%") == 0) {
        arguments->toleranceShare = number / 100;
        return true;
    }
    return optionsReadSize(value, &arguments->toleranceBytes) ||
           failWith(error, "--tolerance needs a share or a size, as in --tolerance=10%% or "
                           "--tolerance=20m");
}

FlagResult takeInspectFlag(Arguments *arguments, const char *word, Error *error)
{
    enum { QUERY = 1 << VERB_QUERY, EXPLORE = 1 << VERB_EXPLORE, DIFF = 1 << VERB_DIFF };
    static const struct {
        const char *name;
        unsigned verbs;
    } USES[] = {{"--json", QUERY | DIFF},
                {"--hide-addresses", QUERY},
                {"--limit", QUERY | DIFF},
                {"--held-by", QUERY},
                {"--tolerance", DIFF},
                {"--leak-exitcode", DIFF},
                {"--passive", QUERY | EXPLORE},
                {"--exe", QUERY | EXPLORE | DIFF},
                {"--source", QUERY | EXPLORE | DIFF},
                {"--values", QUERY | EXPLORE | DIFF}};
    bool (*take)(Arguments *, const char *, Error *) = isFlag(word, "--limit")       ? takeLimit
                                                       : isFlag(word, "--tolerance") ? takeTolerance
                                                       : isFlag(word, "--held-by")   ? takeHeldBy
                                                                                     : NULL;
    bool isUsed = !verbInspects(arguments->verb) && !take;
    for (size_t i = 0; i < COUNT_OF(USES); i++)
        isUsed |= isFlag(word, USES[i].name) && USES[i].verbs & 1 << arguments->verb;
    const char *value = strchrnul(word, '=');
    value += *value == '=';
    bool ok = isUsed ||
              failWith(error, "%.*s is no flag of this command; `rtscope --help` lists the flags",
                       (int)strcspn(word, "="), word);
    if (ok && !take)
        return FLAG_UNKNOWN;
    ok = ok && take(arguments, value, error);
    return ok ? FLAG_TAKEN : FLAG_BAD;
}

/* A number is a process. A core with such a name needs a folder before it, as in ./1234. */
static bool takeSubject(Arguments *arguments, Error *error)
{
    const char *word = arguments->operands[0];
    if (!isNumber(word))
        return true;
    long pid = strtol(word, NULL, 10);
    arguments->pid = (int)pid;
    if (pid <= 0 || pid > INT_MAX)
        return failWith(error, "\"%.100s\" is not a process id", word);
    return !arguments->exeFile || failWith(error, "--exe is only for a core");
}

bool takeInspectOperands(Arguments *arguments, Error *error)
{
    size_t count = arguments->operandCount;
    char **operands = arguments->operands;
    if (arguments->verb == VERB_DIFF) {
        if (!arguments->hasTolerance && arguments->options.leakExitCode >= 0) {
            arguments->hasTolerance = true;
            arguments->toleranceShare = USUAL_TOLERANCE;
        }
        return count == 2 || failWith(error, "diff needs two cores or two JSON reports: "
                                             "rtscope diff [FLAGS] BEFORE AFTER");
    }
    if (arguments->verb == VERB_EXPLORE && count != 1)
        return failWith(error, "explore needs one core or process: rtscope explore CORE|PID");
    if (arguments->verb == VERB_EXPLORE)
        return takeSubject(arguments, error);
    if (count < 2 || count > 3)
        return failWith(error, "query needs a core or a process, and a question such as `largest`: "
                               "rtscope query [FLAGS] CORE|PID VERB [ARGUMENT]");
    if (!takeSubject(arguments, error) ||
        !queryParse(&arguments->query, operands[1], operands[2], error))
        return false;
    arguments->query.heldBy = arguments->heldBy;
    return !arguments->heldBy || arguments->query.verb == QUERY_INSTANCES ||
           failWith(error, "--held-by is only for the query `instances`");
}
