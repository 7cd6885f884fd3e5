/* The sections of the text report that a flag adds. */
#include "base/Pool.h"
#include "report/Vocabulary.h"
#include "report/text/Prose.h"
#include "report/text/Screen.h"

#include <string.h>

enum { RETAINER_SETS = 5, KEEPERS = 5, INDIRECTEES = 30, CONTENDED = 10, SAMPLE_ROWS = 8 };

static size_t atMost(size_t count, size_t limit)
{
    return count < limit ? count : limit;
}

void showRetainers(const Screen *screen)
{
    const json_t *peak = field(screen->document, "peak"), *rows = field(peak, "retainers");
    size_t count = json_array_size(rows), shown = atMost(count, RETAINER_SETS);
    screenHeading(screen, "Retainer sets");
    if (count == 0) {
        textPut(screen->out, ": not measured\n");
        return;
    }
    textFormat(screen->out, " at the peak (the largest %zu of %zu)\n", shown, count);
    for (size_t i = 0; i < shown; i++) {
        const json_t *row = json_array_get(rows, i), *set = field(row, "set");
        Text names = {0};
        for (size_t j = 0; j < json_array_size(set); j++)
            textFormat(&names, "%s%s", j ? ", " : "", stringOf(json_array_get(set, j)));
        textFormat(screen->out, "  %9s  ", figureBytes(countAt(row, "bytes")).text);
        screenName(screen, textString(&names));
        screen->out->failed |= names.failed;
        textFree(&names);
    }
    if (field(peak, "work_stack_peak"))
        textFormat(screen->out, "  work stack: peak %s, %s\n",
                   figureCount(countAt(peak, "work_stack_peak")).text,
                   figureOf(countAt(peak, "work_stack_spills"), "spill").text);
}

static const struct {
    const char *key, *heading, *meaning;
} PARTS[] = {
    {"live", "objects", "reachable objects"},
    {"garbage", "garbage", "garbage that the next major GC frees"},
    {"slop", "slop", "slop: the unused ends of blocks"},
    {"pinned_dead", "pin-dead", "dead space in pinned blocks (fragmentation)"},
    {"free_blocks", "free-blk", "free blocks inside used megablocks (fragmentation)"},
    {"free_megablocks", "free-mblk", "wholly free megablocks (unused, not fragmentation)"},
    {"nursery", "nursery", "nursery"},
    {"overhead", "overhead", "block descriptors and other overhead"},
};

/* The sample with the most mapped memory that is not live, or NULL. An exit turns nearly everything
 * into garbage, so its samples count only if there is no other. */
static const json_t *emptiestSample(const json_t *samples)
{
    const json_t *emptiest = NULL;
    int64_t most = INT64_MIN;
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i), *parts = field(sample, "fragmentation");
        int64_t unused = (int64_t)countAt(parts, "mapped") - (int64_t)countAt(parts, "live");
        bool running = strcmp(stringAt(sample, "moment"), momentKey(MOMENT_RUNNING)) == 0;
        if (countAt(parts, "mapped") > 0 && (!emptiest || (running && unused >= most))) {
            most = unused;
            emptiest = sample;
        }
    }
    return emptiest;
}

static void showParts(const Screen *screen, const json_t *sample)
{
    const json_t *parts = field(sample, "fragmentation");
    uint64_t mapped = countAt(parts, "mapped"), rss = countAt(sample, "rss_bytes");
    textFormat(screen->out, ": %s of %s mapped, at %s, when the most was not live\n",
               figureBytes(countAt(parts, "pinned_dead") + countAt(parts, "free_blocks")).text,
               figureBytes(mapped).text, figureSeconds(realAt(sample, "seconds")).text);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        uint64_t bytes = countAt(parts, PARTS[i].key);
        textFormat(screen->out, "  %15s  %5.1f%%  %s\n", figureCount(bytes).text,
                   100.0 * (double)bytes / (double)mapped, PARTS[i].meaning);
    }
    textFormat(screen->out, "  %15s  100.0%%  bytes mapped\n", figureCount(mapped).text);
    if (rss == 0)
        return;
    Text words = {0};
    textFormat(&words, "RSS %s", figureBytes(rss).text);
    if (rss > mapped)
        textFormat(&words,
                   ", %s more: code, the C heap, or megablocks that the kernel has yet to reclaim",
                   figureBytes(rss - mapped).text);
    textPut(screen->out, "  ");
    screenWrapText(screen, &words, 4);
}

static void showSizeClasses(const Screen *screen, const json_t *use)
{
    const json_t *rows = field(use, "size_classes");
    if (json_array_size(rows) == 0)
        return;
    textFormat(screen->out,
               "  The nonmoving collector's segments; their unused slots count as slop\n"
               "    slot size  segments   live slots   dead slots  unused slots  unused bytes\n");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        uint64_t size = countAt(row, "slot_bytes"), unused = countAt(row, "unused_slots");
        textFormat(screen->out, "    %9s %9s %12s %12s %13s %13s\n", figureCount(size).text,
                   figureCount(countAt(row, "segments")).text,
                   figureCount(countAt(row, "live_slots")).text,
                   figureCount(countAt(row, "dead_slots")).text, figureCount(unused).text,
                   figureBytes(unused * size).text);
    }
    uint64_t empty = countAt(use, "empty_segments");
    textFormat(screen->out, "    %9s %9s %53s\n", "empty", figureCount(empty).text,
               figureBytes(empty * SEGMENT_BYTES).text);
}

static void showMegablockUse(const Screen *screen, const json_t *use)
{
    const json_t *keepers = field(use, "keepers");
    if (lengthAt(use, "map") > 0)
        textFormat(screen->out,
                   "  %s could go back to the OS; %s kept by a little data that "
                   "cannot move\n",
                   figureOf(countAt(use, "returnable"), "megablock").text,
                   figureCount(countAt(use, "sparse")).text);
    for (size_t i = 0; i < atMost(json_array_size(keepers), KEEPERS); i++) {
        const json_t *row = json_array_get(keepers, i);
        textFormat(screen->out, "    %s kept by %s (%s): ",
                   figureOf(countAt(row, "megablocks"), "megablock").text,
                   figureOf(countAt(row, "objects"), "object").text,
                   figureBytes(countAt(row, "bytes")).text);
        screenName(screen, stringAt(row, "name"));
    }
    showSizeClasses(screen, use);
    if (countAt(use, "peak_megablocks") > 0)
        textFormat(screen->out, "  whole run: peak %s, %s above the peak in use (%s)\n",
                   figureOf(countAt(use, "peak_megablocks"), "megablock").text,
                   figureBytes(countAt(use, "peak_unused_bytes")).text,
                   flagAt(use, "peak_is_exact") ? "+RTS -s calls this fragmentation"
                                                : "estimated from the samples");
}

static void showMebibytes(const Screen *screen, int width, uint64_t bytes)
{
    textFormat(screen->out, " %*.1f", width, (double)bytes / (1 << 20));
}

static void showSampleTable(const Screen *screen, const json_t *samples)
{
    size_t count = json_array_size(samples);
    size_t shown = screen->style->complete ? count : atMost(count, SAMPLE_ROWS);
    if (shown < 2)
        return;
    textFormat(screen->out, "  In MiB, %zu of %zu samples:\n  %8s %8s %8s", shown, count, "time",
               "RSS", "mapped");
    int widths[COUNT_OF(PARTS)];
    for (size_t part = 0; part < COUNT_OF(PARTS); part++) {
        widths[part] = strlen(PARTS[part].heading) > 7 ? (int)strlen(PARTS[part].heading) : 7;
        textFormat(screen->out, " %*s", widths[part], PARTS[part].heading);
    }
    for (size_t i = 0; i < shown; i++) {
        const json_t *sample = json_array_get(samples, i * (count - 1) / (shown - 1));
        const json_t *parts = field(sample, "fragmentation");
        textFormat(screen->out, "\n  %8s", figureSeconds(realAt(sample, "seconds")).text);
        if (countAt(sample, "rss_bytes") > 0)
            showMebibytes(screen, 8, countAt(sample, "rss_bytes"));
        else
            textFormat(screen->out, " %8s", "-");
        showMebibytes(screen, 8, countAt(parts, "mapped"));
        for (size_t part = 0; part < COUNT_OF(PARTS); part++)
            showMebibytes(screen, widths[part], countAt(parts, PARTS[part].key));
    }
    textPut(screen->out, "\n");
}

void showFragmentation(const Screen *screen)
{
    const json_t *samples = field(screen->document, "samples"), *worst = emptiestSample(samples);
    screenHeading(screen, "Fragmentation");
    if (!worst) {
        textPut(screen->out, ": not measured\n");
        return;
    }
    showParts(screen, worst);
    showMegablockUse(screen, field(screen->document, "megablock_use"));
    showSampleTable(screen, samples);
}

/* Each state has its own top 30, so that finished thunks cannot crowd out the waiting. */
static void showIndirectees(const Screen *screen, const json_t *rows, IndirecteeKind kind,
                            const char *meaning)
{
    Text table = {0};
    const Screen below = {&table, screen->document, screen->style};
    uint64_t total = 0;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (strcmp(stringAt(row, "state"), indirecteeKey(kind)) != 0)
            continue;
        if (__builtin_add_overflow(total, countAt(row, "count"), &total))
            total = UINT64_MAX;
        if (count++ < INDIRECTEES) {
            textFormat(&table, "  %13s  ", figureCount(countAt(row, "count")).text);
            screenName(&below, stringAt(row, "indirectee"));
        }
    }
    if (count > INDIRECTEES)
        textFormat(&table, "  %13s  and %zu rarer\n", "", count - INDIRECTEES);
    textFormat(screen->out, "  %s: %s\n", meaning, total ? figureCount(total).text : "none seen");
    textAbsorb(screen->out, &table);
}

static void showContention(const Screen *screen, const json_t *rows)
{
    size_t count = json_array_size(rows), shown = atMost(count, CONTENDED);
    if (count > 0)
        textFormat(screen->out,
                   "  Thunks that threads blocked on (%zu of %zu):\n"
                   "  %13s %8s %8s  %s\n",
                   shown, count, "waited, about", "threads", "at once", "thunk");
    for (size_t i = 0; i < shown; i++) {
        const json_t *row = json_array_get(rows, i);
        textFormat(screen->out, "  %13s %8s %8s  ",
                   figureSeconds(realAt(row, "waited_seconds")).text,
                   figureCount(countAt(row, "threads")).text,
                   figureCount(countAt(row, "most_at_once")).text);
        Text place = {0};
        prosePlace(&place, row);
        textPut(&place, place.length > 0 ? "" : "(no name was found)");
        screenWrapText(screen, &place, textColumn(screen->out));
    }
}

void showBlackholes(const Screen *screen)
{
    const json_t *blackholes = field(screen->document, "blackholes");
    const json_t *rows = field(blackholes, "indirectees");
    screenHeading(screen, "BLACKHOLEs");
    if (!flagAt(blackholes, "measured")) {
        textPut(screen->out, ": not measured\n");
        return;
    }
    textPut(screen->out, " by indirectee, summed over the samples\n");
    showIndirectees(screen, rows, INDIRECTEE_VALUE,
                    "Finished thunks, which point to their value and are harmless");
    showIndirectees(screen, rows, INDIRECTEE_THREAD, "Being evaluated, with no thread waiting");
    showIndirectees(screen, rows, INDIRECTEE_QUEUE, "With threads waiting, which is contention");
    showContention(screen, field(blackholes, "contention"));
}

void showSanity(const Screen *screen)
{
    const json_t *sanity = field(screen->document, "sanity"), *faults = field(sanity, "faults");
    uint64_t count = countAt(sanity, "fault_count");
    screenHeading(screen, "Sanity");
    textPut(screen->out, ": ");
    if (count > 0)
        screenSay(screen, RED, figureOf(count, "fault").text);
    else
        textPut(screen->out, flagAt(sanity, "checked") ? "no faults" : "not checked");
    if (count > json_array_size(faults))
        textFormat(screen->out, ", of which the first %zu", json_array_size(faults));
    textPut(screen->out, "\n");
    for (size_t i = 0; i < json_array_size(faults); i++) {
        Text fault = {0};
        textName(&fault, stringOf(json_array_get(faults, i)), 600);
        textPut(screen->out, "  - ");
        screenWrapText(screen, &fault, 4);
    }
}
