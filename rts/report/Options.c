#include "report/Options.h"

#include "base/Pool.h"
#include "diag/Study.h"
#include "report/Vocabulary.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DEFAULT_LABEL_LENGTH = 25,
    MAX_LABEL_LENGTH = 10000,
    MAX_SET_LIMIT = 1000,
    MAX_WORK_STACK = 1 << 28,
    MAX_INTERVAL_SECONDS = 1000000,
};

static const char DIGITS[] = "0123456789";

Options optionsDefault(void)
{
    return (Options){.leakExitCode = -1,
                     .setLimit = DEFAULT_SET_LIMIT,
                     .labelLength = DEFAULT_LABEL_LENGTH,
                     .interval = -1,
                     .reportEvery = -1,
                     .workStack = DEFAULT_WORK_STACK};
}

/* For "--name=value" the value, for a bare "--name" the empty string, otherwise NULL. */
static const char *valueOf(const char *word, const char *name)
{
    size_t length = strlen(name);
    if (strncmp(word, name, length) != 0)
        return NULL;
    if (word[length] == '=')
        return word + length + 1;
    return word[length] ? NULL : "";
}

static FlagResult resultOf(bool good)
{
    return good ? FLAG_TAKEN : FLAG_BAD;
}

static bool parseWhole(const char *word, const char *digits, unsigned least, unsigned most,
                       unsigned *result, Error *error)
{
    errno = 0;
    unsigned long long value = strtoull(digits, NULL, 10);
    if (!*digits || digits[strspn(digits, DIGITS)] || errno || value < least || value > most)
        return failWith(error, "%.100s: expected a whole number from %u to %u", word, least, most);
    *result = (unsigned)value;
    return true;
}

/* Not strtod: a program that embeds the runtime may have set a locale with a decimal comma. */
const char *optionsReadDecimal(const char *whole, double *result)
{
    const char *point = whole + strspn(whole, DIGITS);
    const char *fraction = point + (*point == '.'), *end = fraction + strspn(fraction, DIGITS);
    double units = 0, part = 0;
    for (const char *digit = whole; digit < point; digit++)
        units = units * 10 + (*digit - '0');
    for (const char *digit = end; digit > fraction; digit--)
        part = (part + (digit[-1] - '0')) / 10;
    *result = units + part;
    return point == whole && end == fraction ? NULL : end;
}

static bool parseSeconds(const char *word, const char *digits, const char *example, double *result,
                         Error *error)
{
    double seconds;
    const char *end = optionsReadDecimal(digits, &seconds);
    if (!end || *end || seconds > MAX_INTERVAL_SECONDS)
        return failWith(error, "%.100s: expected seconds from 0 to %d, as in %s", word,
                        MAX_INTERVAL_SECONDS, example);
    *result = seconds;
    return true;
}

bool optionsReadSize(const char *digits, double *result)
{
    static const char UNITS[] = "wkmg";
    static const double BYTES[] = {8, 0x1p10, 0x1p20, 0x1p30, 1};
    double bytes;
    const char *end = optionsReadDecimal(digits, &bytes);
    const char *unit = end && strlen(end) <= 1 ? strchr(UNITS, tolower((unsigned char)*end)) : NULL;
    *result = unit ? bytes * BYTES[unit - UNITS] : 0;
    return unit != NULL;
}

static bool parseBudget(const char *word, const char *digits, uint64_t *result, Error *error)
{
    double bytes;
    if (!optionsReadSize(digits, &bytes) || bytes < 1 || bytes > 0x1p60)
        return failWith(error,
                        "%.100s: expected a size above 0, with k, m, g or nothing after it, as in "
                        "--max-live=200m",
                        word);
    *result = (uint64_t)bytes;
    return true;
}

bool optionsCheckRule(const char *rule, Error *error)
{
    size_t kindLength = strcspn(rule, ":");
    if (findingKindNamed(rule, kindLength) == FINDING_KINDS) {
        char kinds[200];
        size_t used = 0;
        for (FindingKind kind = 0; kind < FINDING_KINDS && used < sizeof kinds; kind++)
            used += (size_t)snprintf(kinds + used, sizeof kinds - used, "%s%s", kind ? ", " : "",
                                     findingKindName(kind));
        return failWith(error, "expected KIND[:TEXT], where KIND is one of %s", kinds);
    }
    /* An unset shell variable must not widen a rule to its whole kind. */
    return rule[kindLength] != ':' || rule[kindLength + 1] ||
           failWith(error, "the text after the colon is missing");
}

static bool parseIgnore(Options *options, const char *word, const char *rule, Error *error)
{
    Error cause;
    if (!optionsCheckRule(rule, &cause))
        return failWith(error, "%.100s: %.300s", word, cause.message);
    if (options->ignoreCount == MAX_IGNORES)
        return failWith(error, "--ignore can be given at most %d times", MAX_IGNORES);
    options->ignores[options->ignoreCount++] = rule;
    return true;
}

static bool parseIgnoreFile(Options *options, const char *path, Error *error)
{
    if (!*path)
        return failWith(error, "--ignore-file needs a file name, as in --ignore-file=FILE");
    if (options->ignoreFileCount == MAX_IGNORE_FILES)
        return failWith(error, "--ignore-file can be given at most %d times", MAX_IGNORE_FILES);
    options->ignoreFiles[options->ignoreFileCount++] = path;
    return true;
}

static bool parseSource(Options *options, const char *folder, Error *error)
{
    struct stat status;
    if (!*folder)
        return failWith(error, "--source needs a folder, as in --source=DIR");
    if (stat(folder, &status) != 0)
        return failWith(error, "--source=%.200s: %s", folder, strerror(errno));
    options->sourceFolder = folder;
    return S_ISDIR(status.st_mode) || failWith(error, "--source=%.200s: not a folder", folder);
}

static FlagResult parseSwitch(Options *options, const char *word, Error *error)
{
    const struct {
        const char *name;
        bool *field;
    } switches[] = {
        {"--hide-addresses", &options->hideAddresses},
        {"--blackholes", &options->blackholes},
        {"--fragmentation", &options->fragmentation},
        {"--sanity", &options->sanity},
        {"--record", &options->record},
        {"--values", &options->values},
        {"-hT", &options->profileTypes},
        {"-hc", &options->profileCostCentres},
        {"-hi", &options->profileInfoTables},
        {"-hr", &options->profileRetainers},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (!valueOf(word, switches[i].name))
            continue;
        if (strcmp(word, switches[i].name) != 0)
            return resultOf(failWith(error, "%s takes no value", switches[i].name));
        *switches[i].field = true;
        return FLAG_TAKEN;
    }
    return FLAG_UNKNOWN;
}

static FlagResult parseOutput(Options *options, const char *word, Error *error)
{
    if (strcmp(word, "--leak-report") == 0) {
        options->leakReport = true;
        options->leakReportFile = NULL;
        return FLAG_TAKEN;
    }
    const struct {
        const char *name, **field;
    } outputs[] = {
        {"--leak-report", &options->leakReportFile},
        {"--json", &options->jsonFile},
        {"--html", &options->htmlFile},
        {"--sarif", &options->sarifFile},
        {"--folded", &options->foldedFile},
        {"--thunk-graph", &options->thunkGraphFile},
        {"--metrics", &options->metricsFile},
        {"--eventlog", &options->eventlogFile},
    };
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        const char *path = valueOf(word, outputs[i].name);
        if (!path)
            continue;
        if (!*path)
            return resultOf(failWith(error, "%s needs a file name, as in %s=FILE", outputs[i].name,
                                     outputs[i].name));
        *outputs[i].field = path;
        options->leakReport |= options->leakReportFile != NULL;
        return FLAG_TAKEN;
    }
    return FLAG_UNKNOWN;
}

static FlagResult parseSetting(Options *options, const char *word, Error *error)
{
    unsigned number = 0;
    const char *value = valueOf(word, "--leak-exitcode");
    if (value) {
        if (!parseWhole(word, value, 0, 255, &number, error))
            return FLAG_BAD;
        options->leakExitCode = (int)number;
        return FLAG_TAKEN;
    }
    value = valueOf(word, "--work-stack");
    if (value) {
        if (!parseWhole(word, value, MIN_WORK_STACK, MAX_WORK_STACK, &number, error))
            return FLAG_BAD;
        options->workStack = number;
        return FLAG_TAKEN;
    }
    value = valueOf(word, "--source");
    if (value)
        return resultOf(parseSource(options, value, error));
    value = valueOf(word, "--report-every");
    if (value)
        return resultOf(
            parseSeconds(word, value, "--report-every=60", &options->reportEvery, error));
    value = valueOf(word, "--max-live");
    if (value)
        return resultOf(parseBudget(word, value, &options->maxLive, error));
    value = valueOf(word, "--ignore");
    if (value)
        return resultOf(parseIgnore(options, word, value, error));
    value = valueOf(word, "--ignore-file");
    if (value)
        return resultOf(parseIgnoreFile(options, value, error));
    if (strncmp(word, "-R", 2) == 0)
        return resultOf(parseWhole(word, word + 2, 1, MAX_SET_LIMIT, &options->setLimit, error));
    if (strncmp(word, "-L", 2) == 0)
        return resultOf(
            parseWhole(word, word + 2, 1, MAX_LABEL_LENGTH, &options->labelLength, error));
    if (strncmp(word, "-i", 2) == 0)
        return resultOf(parseSeconds(word, word + 2, "-i0.1", &options->interval, error));
    return FLAG_UNKNOWN;
}

FlagResult optionsParse(Options *options, const char *word, Error *error)
{
    FlagResult result = parseSwitch(options, word, error);
    if (result == FLAG_UNKNOWN)
        result = parseOutput(options, word, error);
    return result == FLAG_UNKNOWN ? parseSetting(options, word, error) : result;
}

bool optionsRecognise(const char *word)
{
    Options scratch = optionsDefault();
    return (strncmp(word, "--", 2) == 0 || strncmp(word, "-h", 2) == 0) &&
           optionsParse(&scratch, word, &(Error){0}) == FLAG_TAKEN;
}

bool optionsWantProfile(const Options *options)
{
    return options->profileTypes || options->profileCostCentres || options->profileInfoTables ||
           options->profileRetainers;
}

bool optionsWantSamples(const Options *options)
{
    return options->leakReport || options->leakExitCode >= 0 || options->blackholes ||
           options->fragmentation || options->sanity || optionsWantProfile(options) ||
           options->jsonFile || options->htmlFile || options->foldedFile ||
           options->thunkGraphFile || options->metricsFile || options->eventlogFile ||
           options->sarifFile || options->maxLive > 0;
}

void optionsPrintHelp(FILE *out)
{
    fputs("  --leak-report[=FILE]   report leaks on exit, to stderr or in full to FILE\n"
          "  --leak-exitcode=N      exit with N on a finding, or with 125 on unjudged growth\n"
          "  --max-live=SIZE        fail if live data ever exceeds SIZE, such as 200m\n"
          "  --ignore=KIND[:TEXT]   accept findings of KIND, or those of them that mention TEXT\n"
          "  --ignore-file=FILE     the same for each KIND[:TEXT] in FILE, one to a line\n"
          "  --fragmentation        explain the mapped memory that is not live data\n"
          "  --blackholes           count BLACKHOLEs by indirectee; show what threads waited on\n"
          "  --sanity               check each sampled heap for corruption\n"
          "  --hide-addresses       print [addr] in place of each address\n"
          "  --values               allow the program's data in the outputs: arguments and keys\n"
          "  --source=DIR           where the sources are, if not where they were built\n"
          "  --json=FILE            write the report for programs; any FILE may be -, for stdout\n"
          "  --record               add to that the tables that the verdict was drawn from\n"
          "  --html=FILE            write the report as one self-contained web page\n"
          "  --sarif=FILE           write the findings as SARIF, to annotate a pull request\n"
          "  --folded=FILE          write retained bytes as collapsed stacks, for flame graphs\n"
          "  --thunk-graph=FILE     write the large thunk structures as a Graphviz graph\n"
          "  --metrics=FILE         write the latest figures in Prometheus's text format\n"
          "  --eventlog=FILE        write the samples as a GHC eventlog, for eventlog2html\n"
          "  --report-every=SECONDS renew the reports' files this often (default 10; 0: never)\n"
          "  -hT                    heap profile by closure type, into PROGRAM.hp\n"
          "  -hc                    the same by cost centre, for a -prof build\n"
          "  -hi                    heap profile by the code that made each closure, likewise\n"
          "  -hr                    heap profile by retainer set, into PROGRAM.hp and .prof\n"
          "  -R<n>                  the largest retainer set; beyond it, MANY (default 8)\n"
          "  -L<n>                  the longest label of a band in PROGRAM.hp (default 25)\n"
          "  -i<seconds>            time between samples (default: adapts; -i0: every major GC)\n"
          "  --work-stack=N         entries in the traversal stack, from 16; changes no result\n",
          out);
}
