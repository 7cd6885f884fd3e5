/* The table of flags, and the syntax that GHC has for them. */
#include "RtsFlags.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "BlockAlloc.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define MIN_NURSERY_BYTES ((size_t)2 * BLOCK_SIZE)

RtsFlags rts_flags;

typedef struct {
    /* A short flag's value follows its name directly. A long flag's follows '='. */
    const char *name;
    /* The value as the usage text shows it: NULL if there is none, in [brackets] if optional. */
    const char *value;
    /* Gets "" for no value. Returns NULL, or what is wrong. */
    const char *(*set)(RtsFlags *flags, const char *value);
    const char *help;
} FlagSpec;

/* A decimal number, perhaps with a fraction, and then k, m, g, w (words) or nothing. */
static bool parseSize(const char *text, size_t lowest, size_t highest, size_t *size)
{
    size_t digits = strspn(text, "0123456789.");
    char *unit;
    double bytes = strtod(text, &unit);
    if (digits == 0 || unit != text + digits || (unit[0] && unit[1]))
        return false;
    if (*unit) {
        const char *units = "kKmMgGwW", *found = strchr(units, *unit);
        if (!found)
            return false;
        const size_t scales[] = {KIB, MIB, GIB, sizeof(StgWord)};
        size_t scale = scales[(found - units) / 2];
        bytes *= scale;
    }
    if (bytes < lowest || bytes > highest)
        return false;
    *size = bytes;
    return true;
}

static bool parseCount(const char *text, uint32_t lowest, uint32_t highest, uint32_t *count)
{
    unsigned long n = strtoul(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || n < lowest || n > highest)
        return false;
    *count = n;
    return true;
}

static const char *setHelp(RtsFlags *flags, const char *value)
{
    (void)value;
    flags->help = true;
    return NULL;
}

static const char *setNursery(RtsFlags *flags, const char *value)
{
    bool ok = parseSize(value, MIN_NURSERY_BYTES, 64 * GIB, &flags->nursery_bytes);
    return ok ? NULL : "expected a size from 8k to 64g, such as -A4m";
}

static const char *setMaxHeap(RtsFlags *flags, const char *value)
{
    bool ok = parseSize(value, 2 * MIN_NURSERY_BYTES, 65536 * GIB, &flags->max_heap_bytes);
    return ok ? NULL : "expected a size from 16k to 65536g, such as -M512m";
}

static const char *setMaxStack(RtsFlags *flags, const char *value)
{
    const size_t highest = 16 * GIB; /* a TSO counts the words in 32 bits */
    if (!parseSize(value, 0, highest, &flags->max_stack_bytes))
        return "expected a size up to 16g, such as -K8m";
    if (flags->max_stack_bytes == 0)
        flags->max_stack_bytes = highest;
    return NULL;
}

static const char *setCapabilities(RtsFlags *flags, const char *value)
{
    if (*value) {
        bool ok = parseCount(value, 1, MAX_CAPABILITIES, &flags->capabilities);
        return ok ? NULL : "expected a number from 1 to 256, such as -N2";
    }
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return "cannot count the processors; give a number, such as -N2";
    flags->capabilities = CPU_COUNT(&cpus) < MAX_CAPABILITIES ? CPU_COUNT(&cpus) : MAX_CAPABILITIES;
    return NULL;
}

static const char *setStats(RtsFlags *flags, const char *value)
{
    flags->stats_file = strcmp(value, "stderr") == 0 ? "" : value;
    return NULL;
}

static const FlagSpec flag_specs[] = {
    {"-?", NULL, setHelp, "print this text and exit"},
    {"--help", NULL, setHelp, "the same"},
    {"-A", "<size>", setNursery, "the nursery of each capability (default 1m)"},
    {"-M", "<size>", setMaxHeap, "the most that live data and nurseries may take (default none)"},
    {"-K", "<size>", setMaxStack, "the largest stack of a thread (default 1g)"},
    {"-N", "[<n>]", setCapabilities, "run on n processors, or on all (default 1)"},
    {"-s", "[<file>]", setStats, "print statistics on exit, to stderr or the file"},
};

enum { N_FLAG_SPECS = sizeof flag_specs / sizeof flag_specs[0] };

RtsFlags defaultRtsFlags(void)
{
    return (RtsFlags){
        .nursery_bytes = MIB,
        .max_stack_bytes = GIB,
        .capabilities = 1,
    };
}

void printRtsUsage(FILE *out)
{
    fputs("RTS flags go between +RTS and -RTS, or in the environment variable GHCRTS.\n"
          "Everything after --RTS is for the program. A <size> is like 4096, 64k, 1.5m or 2g.\n\n",
          out);
    for (const FlagSpec *spec = flag_specs; spec < flag_specs + N_FLAG_SPECS; spec++) {
        int width = fprintf(out, "  %s%s", spec->name, spec->value ? spec->value : "");
        fprintf(out, "%*s %s\n", width < 26 ? 26 - width : 0, "", spec->help);
    }
}

/* The value, if the text is this flag. */
static const char *matchFlag(const FlagSpec *spec, const char *text)
{
    size_t length = strlen(spec->name);
    if (strncmp(text, spec->name, length) != 0)
        return NULL;
    const char *rest = text + length;
    if (!*rest)
        return rest;
    if (spec->name[1] == '-')
        return *rest == '=' ? rest + 1 : NULL;
    return spec->value ? rest : NULL;
}

static bool applyFlag(RtsFlags *flags, const char *text, const char *source, RtsError *error)
{
    const char *problem = text[0] == '-' ? "there is no such flag; +RTS -? lists them"
                                         : "it is not a flag; end the flags with -RTS";
    for (const FlagSpec *spec = flag_specs; spec < flag_specs + N_FLAG_SPECS; spec++) {
        const char *value = matchFlag(spec, text);
        if (value) {
            problem = *value && !spec->value ? "it takes no value" : spec->set(flags, value);
            break;
        }
    }
    return !problem ||
           setError(error, NULL, "bad RTS option '%.200s'%s: %s", text, source, problem);
}

static bool applyEnvironment(RtsFlags *flags, const char *ghcrts, RtsError *error)
{
    char *rest = flags->environment = strdup(ghcrts);
    if (!rest)
        return setError(error, NULL, "out of memory");
    for (const char *word; (word = strsep(&rest, " \t\r\n"));) {
        if (*word && !applyFlag(flags, word, " in GHCRTS", error))
            return false;
    }
    return true;
}

static bool applyArguments(RtsFlags *flags, int *argc, char **argv, RtsError *error)
{
    int kept = *argc > 0;
    bool in_section = false, finished = false;
    for (int i = 1; i < *argc; i++) {
        const char *arg = argv[i];
        if (finished || strcmp(arg, "--") == 0) {
            finished = true;
            argv[kept++] = argv[i];
        } else if (strcmp(arg, "--RTS") == 0) {
            finished = true;
        } else if (strcmp(arg, "+RTS") == 0 || strcmp(arg, "-RTS") == 0) {
            in_section = arg[0] == '+';
        } else if (!in_section) {
            argv[kept++] = argv[i];
        } else if (!applyFlag(flags, arg, "", error)) {
            return false;
        }
    }
    if (kept < *argc)
        argv[kept] = NULL;
    *argc = kept;
    return true;
}

/* What no flag can check alone. */
static bool reconcileFlags(RtsFlags *flags, RtsError *error)
{
    size_t heap = flags->max_heap_bytes;
    if (heap && flags->nursery_bytes * flags->capabilities > heap / 2) {
        flags->nursery_bytes = heap / 2 / flags->capabilities;
        if (flags->nursery_bytes < MIN_NURSERY_BYTES)
            return setError(error, NULL, "bad RTS options: -M must allow 16k for each capability");
    }
    return true;
}

bool parseRtsFlags(RtsFlags *flags, int *argc, char **argv, const char *ghcrts, RtsError *error)
{
    return (!ghcrts || applyEnvironment(flags, ghcrts, error)) &&
           applyArguments(flags, argc, argv, error) && reconcileFlags(flags, error);
}

void freeRtsFlags(RtsFlags *flags)
{
    free(flags->environment);
    *flags = defaultRtsFlags();
}
