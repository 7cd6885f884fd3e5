/* Each new value of a label is a new series for Prometheus to store. So no label has a process id,
 * a thread's number or a count, and processes of one name share their series. */
#include "report/export/Metrics.h"

#include "base/Pool.h"
#include "report/Vocabulary.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Prose.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HOLDERS_SHOWN = 5, HOLDERS_SUMMED = 64, LABEL_COLUMNS = 160 };

static const char OTHER_PROGRAMS[] = "/others";

typedef enum Metric {
    METRIC_PROCESSES,
    METRIC_LIVE,
    METRIC_MAPPED,
    METRIC_RESIDENT,
    METRIC_FRAGMENTATION,
    METRIC_THREADS,
    METRIC_STABLE_POINTERS,
    METRIC_SAMPLE_AGE,
    METRIC_JUDGED,
    METRIC_PEAK,
    METRIC_FAULTS,
    METRIC_SAMPLES,
    METRIC_COUNT
} Metric;

static const struct {
    const char *name, *help;
    bool needsSample;
} METRICS[METRIC_COUNT] = {
    [METRIC_PROCESSES] = {"processes", "Processes of the program that are running", false},
    [METRIC_LIVE] = {"live_bytes", "Live data in the latest sample", true},
    [METRIC_MAPPED] = {"mapped_bytes", "Megablocks that the runtime has mapped", true},
    [METRIC_RESIDENT] = {"resident_bytes", "The program's resident set", true},
    [METRIC_FRAGMENTATION] = {"fragmentation_bytes",
                              "Mapped memory that holds no data and cannot go back to the OS",
                              true},
    [METRIC_THREADS] = {"threads", "Haskell threads that have not finished", true},
    [METRIC_STABLE_POINTERS] = {"stable_pointers", "Stable pointers that are not freed", true},
    [METRIC_SAMPLE_AGE] = {"sample_age_seconds", "How old the latest sample was", true},
    [METRIC_JUDGED] = {"growth_judged", "1 once there are enough samples to judge growth", true},
    [METRIC_PEAK] = {"peak_live_bytes", "The most live data that a sample or a major GC has found",
                     true},
    [METRIC_FAULTS] = {"heap_faults", "Signs of corruption that --sanity found", false},
    [METRIC_SAMPLES] = {"samples_total", "Samples taken", false},
};

typedef struct Holder {
    const char *name;
    uint64_t bytes;
} Holder;

/* The processes of one name. */
typedef struct Program {
    const char *name;
    bool sampled;
    double values[METRIC_COUNT], findings[FINDING_KINDS];
    Holder holders[HOLDERS_SUMMED];
    size_t holderCount;
} Program;

typedef struct Metrics {
    Text *out;
    Pool pool;
    const char *run;
    Program programs[MAX_PROGRAMS + 1];
    size_t programCount;
} Metrics;

/* A label's value as it is written. Two names may come out alike, so this is what is compared. */
static const char *labelOf(Metrics *metrics, const char *name)
{
    Text printable = {0}, quoted = {0};
    textName(&printable, name, LABEL_COLUMNS);
    for (const char *at = textString(&printable); *at; at++)
        textFormat(&quoted, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    const char *label = poolString(&metrics->pool, textString(&quoted));
    metrics->pool.failed |= printable.failed || quoted.failed;
    textFree(&printable);
    textFree(&quoted);
    return label;
}

static Program *programOf(Metrics *metrics, const json_t *process)
{
    const json_t *command = field(field(process, "target"), "command");
    const char *name = labelOf(metrics, basename(stringOf(json_array_get(command, 0))));
    size_t at = 0;
    while (at < metrics->programCount && strcmp(metrics->programs[at].name, name) != 0)
        at++;
    at = at < MAX_PROGRAMS ? at : MAX_PROGRAMS;
    if (at == metrics->programCount)
        metrics->programs[metrics->programCount++].name = at < MAX_PROGRAMS ? name : OTHER_PROGRAMS;
    return &metrics->programs[at];
}

static const char *withoutNumber(const char *root)
{
    static const char *const NUMBERED[] = {"thread", "stable pointer"};
    for (size_t i = 0; i < COUNT_OF(NUMBERED); i++)
        if (strncmp(root, NUMBERED[i], strlen(NUMBERED[i])) == 0)
            return NUMBERED[i];
    return root;
}

/* The way on through a structure changes from sample to sample, so a path ends where it repeats. */
static const char *holderLabel(Metrics *metrics, const json_t *holding)
{
    Text words = {0};
    json_t *steps = proseHolder(holding);
    const char *repeats = NULL;
    for (size_t i = 0; !repeats && i < json_array_size(steps); i++) {
        const char *step = stringOf(json_array_get(steps, i));
        step = i == 0 ? withoutNumber(step) : step;
        repeats = strstr(step, " x ");
        textPut(&words, i > 0 ? " -> " : "");
        textAppend(&words, step, repeats ? (size_t)(repeats - step) : strlen(step));
    }
    words.failed |= !steps && field(holding, "path");
    json_decref(steps);
    const char *label = labelOf(metrics, textString(&words));
    metrics->pool.failed |= words.failed;
    textFree(&words);
    return label;
}

static void addHolders(Metrics *metrics, Program *program, const json_t *holdings)
{
    for (size_t i = 0; i < json_array_size(holdings); i++) {
        const char *name = holderLabel(metrics, json_array_get(holdings, i));
        size_t at = 0;
        while (at < program->holderCount && strcmp(program->holders[at].name, name) != 0)
            at++;
        if (at == HOLDERS_SUMMED)
            continue;
        program->holderCount += at == program->holderCount;
        program->holders[at].name = name;
        program->holders[at].bytes += countAt(json_array_get(holdings, i), "bytes");
    }
}

static void addLatest(Metrics *metrics, Program *program, const json_t *process)
{
    const json_t *sample = processLatestSample(process), *left = field(process, "leftovers");
    const json_t *parts = field(sample, "fragmentation");
    double *values = program->values;
    if (!sample)
        return;
    values[METRIC_LIVE] += realAt(sample, "live_bytes");
    values[METRIC_MAPPED] += realAt(parts, "mapped");
    values[METRIC_RESIDENT] += realAt(sample, "rss_bytes");
    values[METRIC_FRAGMENTATION] += realAt(parts, "pinned_dead") + realAt(parts, "free_blocks");
    values[METRIC_THREADS] += realAt(left, "threads");
    values[METRIC_STABLE_POINTERS] += realAt(left, "stable_pointers");
    values[METRIC_SAMPLE_AGE] =
        fmax(values[METRIC_SAMPLE_AGE],
             realAt(field(process, "target"), "seconds") - realAt(sample, "seconds"));
    values[METRIC_JUDGED] =
        flagAt(process, "growth_judged") && (!program->sampled || values[METRIC_JUDGED] > 0);
    program->sampled = true;
    addHolders(metrics, program, field(process, "latest_holdings"));
}

static void addTotals(Program *program, const json_t *process)
{
    double *values = program->values;
    values[METRIC_PROCESSES] += processIsRunning(process);
    values[METRIC_PEAK] = fmax(values[METRIC_PEAK], (double)documentPeakBytes(process));
    values[METRIC_FAULTS] += realAt(field(process, "sanity"), "fault_count");
    values[METRIC_SAMPLES] += realAt(process, "samples_taken");
    for (size_t i = 0; i < lengthAt(process, "findings"); i++) {
        const char *name = stringAt(json_array_get(field(process, "findings"), i), "kind");
        FindingKind kind = findingKindNamed(name, strlen(name));
        if (kind < FINDING_KINDS)
            program->findings[kind]++;
    }
}

/* Sizes are of the processes that run. If none does, they are the last of the most important. */
static void gather(Metrics *metrics, const json_t *document)
{
    const json_t *process;
    for (size_t i = 0; (process = processAt(document, i)); i++)
        addTotals(programOf(metrics, process), process);
    for (size_t i = 0; (process = processAt(document, i)); i++) {
        Program *program = programOf(metrics, process);
        if (processIsRunning(process) ||
            (program->values[METRIC_PROCESSES] == 0 && !program->sampled))
            addLatest(metrics, program, process);
    }
}

static void putHelp(const Metrics *metrics, const char *name, const char *help)
{
    textFormat(metrics->out, "# HELP rtscope_%s %s.\n# TYPE rtscope_%s %s\n", name, help, name,
               strstr(name, "_total") ? "counter" : "gauge");
}

/* Not %g: a program that embeds the runtime may have set a locale with a decimal comma. */
static void putSeries(const Metrics *metrics, const char *name, const Program *program,
                      const char *label, const char *text, double value)
{
    Text *out = metrics->out;
    textFormat(out, "rtscope_%s{run=\"%s\"", name, metrics->run);
    if (program)
        textFormat(out, ",program=\"%s\"", program->name);
    if (label)
        textFormat(out, ",%s=\"%s\"", label, text);
    textFormat(out, "} %.0f", floor(value));
    if (value != floor(value))
        textFormat(out, ".%06d", (int)(1e6 * (value - floor(value))));
    textPut(out, "\n");
}

static void putOfRun(const Metrics *metrics, const char *name, const char *help, double value)
{
    putHelp(metrics, name, help);
    putSeries(metrics, name, NULL, NULL, NULL, value);
}

static int byBytes(const void *left, const void *right)
{
    const Holder *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : strcmp(a->name, b->name);
}

/* Two names may have one label, and the first of them then stands for both. */
static void putSampleCounts(Metrics *metrics, const OwnCost *cost)
{
    const char *labels[COUNT_OF(cost->counts)];
    double samples[COUNT_OF(cost->counts)] = {0};
    size_t count = 0;
    for (const SampleCount *one = cost->counts; one < cost->counts + cost->programCount; one++) {
        size_t at = 0;
        labels[count] = one->program ? labelOf(metrics, one->program) : OTHER_PROGRAMS;
        while (strcmp(labels[at], labels[count]) != 0)
            at++;
        count += at == count;
        samples[at] += (double)one->samples;
    }
    for (size_t i = 0; i < count; i++)
        putSeries(metrics, METRICS[METRIC_SAMPLES].name, NULL, "program", labels[i], samples[i]);
}

static void putPrograms(Metrics *metrics, const OwnCost *cost)
{
    Program *first = metrics->programs, *end = first + metrics->programCount;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        putHelp(metrics, METRICS[metric].name, METRICS[metric].help);
        if (metric == METRIC_SAMPLES && cost->known) {
            putSampleCounts(metrics, cost);
            continue;
        }
        for (const Program *program = first; program < end; program++)
            if (program->sampled || !METRICS[metric].needsSample)
                putSeries(metrics, METRICS[metric].name, program, NULL, NULL,
                          program->values[metric]);
    }
    putHelp(metrics, "findings", "Findings that --ignore does not accept");
    for (const Program *program = first; program < end; program++)
        for (FindingKind kind = 0; kind < FINDING_KINDS; kind++)
            putSeries(metrics, "findings", program, "kind", findingKindName(kind),
                      program->findings[kind]);
    putHelp(metrics, "holder_bytes", "The largest structures in the latest sample");
    for (Program *program = first; program < end; program++) {
        sortArray(program->holders, program->holderCount, sizeof(Holder), byBytes);
        for (size_t i = 0; i < program->holderCount && i < HOLDERS_SHOWN; i++)
            putSeries(metrics, "holder_bytes", program, "holder", program->holders[i].name,
                      (double)program->holders[i].bytes);
    }
}

void renderMetrics(Text *out, const json_t *document, const char *path, const OwnCost *cost)
{
    Metrics metrics = {.out = out};
    const char *name = basename(path), *suffix = strrchr(name, '.');
    int length = suffix && strcmp(suffix, ".prom") == 0 ? (int)(suffix - name) : (int)strlen(name);
    metrics.run = labelOf(&metrics, poolFormat(&metrics.pool, "%.*s", length, name));
    gather(&metrics, document);
    putOfRun(&metrics, "watching", "1 while the study goes on, and 0 once it has ended",
             flagAt(document, "unfinished"));
    putPrograms(&metrics, cost);
    if (cost->known) {
        putOfRun(&metrics, "pause_seconds_total", "Time for which samples held the program",
                 cost->pausedSeconds);
        putOfRun(&metrics, "own_cpu_seconds_total", "Processor time that the study has used",
                 cost->processorSeconds);
    }
    if (cost->residentBytes > 0)
        putOfRun(&metrics, "own_resident_bytes", "The resident set of rtscope itself",
                 (double)cost->residentBytes);
    out->failed |= metrics.pool.failed;
    poolFree(&metrics.pool);
}
