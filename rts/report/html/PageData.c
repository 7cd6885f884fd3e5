#include "report/html/PageData.h"

#include "base/Pool.h"
#include "report/Vocabulary.h"
#include "report/text/Prose.h"
#include "report/text/WasteText.h"

#include <stdlib.h>
#include <string.h>

enum { SHORT_TABLE = 10, STRING_COLUMNS = 200, PATH_STEPS = 40, HISTORY_POINTS = 128 };

typedef struct Cutter {
    size_t detail;
    bool failed;
} Cutter;

/* Gives `value` to an object or, with no key, to an array. Returns it, borrowed, or NULL. */
static json_t *put(Cutter *c, json_t *parent, const char *key, json_t *value)
{
    if ((key ? json_object_set_new(parent, key, value) : json_array_append_new(parent, value)) == 0)
        return value;
    c->failed = true;
    return NULL;
}

static void putText(Cutter *c, json_t *parent, const char *key, Text *text)
{
    put(c, parent, key, text->failed ? NULL : json_string(textString(text)));
    textFree(text);
}

static void putName(Cutter *c, json_t *parent, const char *key, const char *name)
{
    Text text = {0};
    textName(&text, name, STRING_COLUMNS);
    putText(c, parent, key, &text);
}

static void putLegend(Cutter *c, json_t *parent, const char *key, const char *censusName)
{
    Text text = {0};
    textLegend(&text, censusName, STRING_COLUMNS);
    putText(c, parent, key, &text);
}

static void putPlace(Cutter *c, json_t *copy, const json_t *row)
{
    Text place = {0};
    prosePlace(&place, row);
    putText(c, copy, "place", &place);
}

/* Copies the fields that `keys` names: strings, numbers and flags. */
#define PUT_FIELDS(c, parent, key, object, ...)                                                    \
    putFields(c, parent, key, object, (const char *const[]){__VA_ARGS__, NULL})

static json_t *putFields(Cutter *c, json_t *parent, const char *key, const json_t *object,
                         const char *const keys[])
{
    json_t *copy = put(c, parent, key, json_object());
    for (; *keys; keys++) {
        json_t *value = field(object, *keys);
        if (json_is_string(value))
            putName(c, copy, *keys, stringOf(value));
        else
            put(c, copy, *keys, value ? json_incref(value) : json_null());
    }
    return copy;
}

static size_t atMost(size_t count, size_t limit)
{
    return count < limit ? count : limit;
}

/* A long list keeps its beginning and its last item. */
static void putNames(Cutter *c, json_t *parent, const char *key, const json_t *names)
{
    json_t *copy = put(c, parent, key, json_array());
    size_t count = json_array_size(names), shown = atMost(count, PATH_STEPS);
    for (size_t i = 0; i < shown; i++) {
        const char *name = stringOf(json_array_get(names, i + 1 == shown ? count - 1 : i));
        putName(c, copy, NULL, shown < count && i + 2 == shown ? "..." : name);
    }
}

/* `isWhole`: the document has all of its rows. */
static void putSample(Cutter *c, json_t *parent, const char *key, const json_t *sample,
                      bool isWhole)
{
    size_t rows = c->detail / 64;
    json_t *copy = PUT_FIELDS(c, parent, key, sample, "seconds", "live_bytes", "objects",
                              "rss_bytes", "moment", "pinned_padding", "pause_ms", "approximate",
                              "work_stack_peak", "work_stack_spills");
    PUT_FIELDS(c, copy, "fragmentation", field(sample, "fragmentation"), "mapped", "live",
               "garbage", "slop", "pinned_dead", "free_blocks", "free_megablocks", "nursery",
               "overhead");
    const json_t *census = field(sample, "census"), *retainers = field(sample, "retainers");
    json_t *list = put(c, copy, "census", json_array());
    for (size_t i = 0; i < atMost(json_array_size(census), rows); i++) {
        const json_t *row = json_array_get(census, i);
        putLegend(c, PUT_FIELDS(c, list, NULL, row, "objects", "bytes"), "name",
                  stringAt(row, "name"));
    }
    list = put(c, copy, "retainers", json_array());
    for (size_t i = 0; i < atMost(json_array_size(retainers), rows); i++) {
        const json_t *row = json_array_get(retainers, i);
        putNames(c, PUT_FIELDS(c, list, NULL, row, "bytes"), "set", field(row, "set"));
    }
    put(c, copy, "whole",
        json_boolean(isWhole && json_array_size(census) <= rows &&
                     json_array_size(retainers) <= rows));
}

const json_t *pageThinned(const json_t *list, const char *key, size_t index, size_t limit)
{
    size_t count = json_array_size(list), shown = atMost(count, limit);
    const json_t *largest = NULL;
    for (size_t i = index * count / shown; i < (index + 1) * count / shown; i++)
        if (countAt(json_array_get(list, i), key) >= countAt(largest, key))
            largest = json_array_get(list, i);
    return largest;
}

/* The sample of the megablock map stays, since a section is about it. */
static void putSamples(Cutter *c, json_t *data, const json_t *document)
{
    const json_t *samples = field(document, "samples");
    const json_t *mapped = field(field(document, "megablock_use"), "seconds");
    json_t *list = put(c, data, "samples", json_array());
    size_t count = json_array_size(samples), shown = atMost(count, c->detail / 8);
    for (size_t i = 0, next = 0; i < count && shown > 0; i++) {
        const json_t *sample = json_array_get(samples, i);
        bool stays = next < shown && sample == pageThinned(samples, "live_bytes", next, shown);
        next += stays;
        if (stays || (mapped && json_equal(mapped, field(sample, "seconds")))) {
            putSample(c, list, NULL, sample, false);
            mapped = json_equal(mapped, field(sample, "seconds")) ? NULL : mapped;
        }
    }
    put(c, data, "sample_count", json_integer((json_int_t)count));
}

static void putMadeOf(Cutter *c, json_t *holding, const json_t *types)
{
    json_t *list = put(c, holding, "made_of", json_array());
    for (size_t i = 0; i < atMost(json_array_size(types), SHORT_TABLE); i++) {
        const json_t *type = json_array_get(types, i);
        Text name = {0};
        textBareType(&name, stringAt(type, "name"));
        putText(c, PUT_FIELDS(c, list, NULL, type, "bytes"), "name", &name);
    }
}

static void putHoldings(Cutter *c, json_t *data, const json_t *holdings)
{
    json_t *list = put(c, data, "holdings", json_array());
    for (size_t i = 0; i < atMost(json_array_size(holdings), c->detail / 128); i++) {
        const json_t *row = json_array_get(holdings, i), *history = field(row, "history");
        json_t *copy = PUT_FIELDS(c, list, NULL, row, "bytes", "objects", "thunks", "depth",
                                  "reported", "seconds");
        putName(c, copy, "trend", proseTrend(row));
        json_t *holder = proseHolder(row);
        c->failed |= !holder && *stringAt(row, "holder");
        putNames(c, copy, "path", holder);
        json_decref(holder);
        putPlace(c, copy, row);
        putMadeOf(c, copy, field(row, "made_of"));
        json_t *points = put(c, copy, "history", json_array());
        for (size_t j = 0; j < atMost(json_array_size(history), HISTORY_POINTS); j++)
            PUT_FIELDS(c, points, NULL, pageThinned(history, "bytes", j, HISTORY_POINTS), "seconds",
                       "bytes");
    }
    put(c, data, "holding_count", json_integer((json_int_t)json_array_size(holdings)));
}

static void putWaste(Cutter *c, json_t *data, const json_t *document)
{
    PUT_FIELDS(c, data, "waste_totals", field(document, "waste_totals"), "bytes", "live_bytes");
    json_t *list = put(c, data, "waste", json_array());
    for (size_t i = 0; i < atMost(lengthAt(document, "waste"), SHORT_TABLE); i++) {
        const json_t *row = json_array_get(field(document, "waste"), i);
        Text words = {0};
        proseWaste(&words, row);
        putText(c, PUT_FIELDS(c, list, NULL, row, "bytes", "holder"), "what", &words);
    }
}

static void putChanges(Cutter *c, json_t *data, const json_t *diff)
{
    static const char *const KEYS[] = {"holders", "changes"};
    json_t *copy = PUT_FIELDS(c, data, "diff", diff, "live_bytes_before", "live_bytes_after");
    for (size_t key = 0; key < COUNT_OF(KEYS); key++) {
        json_t *list = put(c, copy, KEYS[key], json_array());
        for (size_t i = 0; i < atMost(lengthAt(diff, KEYS[key]), SHORT_TABLE); i++)
            PUT_FIELDS(c, list, NULL, json_array_get(field(diff, KEYS[key]), i), "name",
                       "bytes_before", "bytes_after");
    }
}

static int largestFirst(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* Keeps the nodes that retain most. What is cut shows as a gap below its parent. */
static void putDominators(Cutter *c, json_t *data, const json_t *nodes)
{
    json_t *list = put(c, data, "dominators", json_array());
    size_t count = json_array_size(nodes);
    uint64_t *scratch = calloc(count + 1, sizeof *scratch);
    if (!scratch) {
        c->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++)
        scratch[i] = countAt(json_array_get(nodes, i), "retained_bytes");
    sortArray(scratch, count, sizeof *scratch, largestFirst);
    /* Nodes as large as the first that does not fit share what room the larger ones leave. */
    uint64_t least = count > c->detail ? scratch[c->detail] : 0;
    size_t ties = c->detail;
    for (size_t i = 0; i < count && scratch[i] > least; i++)
        ties--;
    uint64_t *newIndex = scratch;
    for (size_t i = 0; i < count; i++) {
        const json_t *node = json_array_get(nodes, i);
        uint64_t bytes = countAt(node, "retained_bytes");
        uint64_t parent = i ? newIndex[countAt(node, "parent")] : 0;
        newIndex[i] = UINT64_MAX;
        if (i > 0 && (parent == UINT64_MAX || bytes < least || (bytes == least && ties == 0)))
            continue;
        ties -= bytes == least && ties > 0;
        newIndex[i] = json_array_size(list);
        json_t *copy =
            PUT_FIELDS(c, list, NULL, node, "name", "objects", "self_bytes", "retained_bytes");
        putLegend(c, copy, "type", stringAt(node, "constructor"));
        put(c, copy, "parent", json_integer((json_int_t)parent));
    }
    free(scratch);
    put(c, data, "dominator_count", json_integer((json_int_t)count));
}

/* The megablocks [first, end) as one cell of the map. */
static void putCell(Cutter *c, json_t *cells, const json_t *map, size_t first, size_t end)
{
    json_t *cell = PUT_FIELDS(c, cells, NULL, json_array_get(map, first), "address");
    double live = 0, owned[OWNER_COUNT] = {0};
    for (size_t i = first; i < end; i++) {
        live += realAt(json_array_get(map, i), "live_bytes");
        for (BlockOwner owner = 0; owner < OWNER_COUNT; owner++)
            owned[owner] += realAt(field(json_array_get(map, i), "blocks"), ownerKey(owner));
    }
    put(c, cell, "megablocks", json_integer((json_int_t)(end - first)));
    put(c, cell, "live_bytes", json_real(live));
    json_t *blocks = put(c, cell, "blocks", json_object());
    for (BlockOwner owner = 0; owner < OWNER_COUNT; owner++)
        if (owned[owner] > 0)
            put(c, blocks, ownerKey(owner), json_real(owned[owner]));
}

static void putMegablocks(Cutter *c, json_t *data, const json_t *use)
{
    json_t *copy = PUT_FIELDS(c, data, "megablock_use", use, "seconds", "returnable", "sparse",
                              "peak_megablocks", "peak_unused_bytes", "peak_is_exact");
    const json_t *map = field(use, "map"), *keepers = field(use, "keepers");
    size_t count = json_array_size(map), perCell = (count + c->detail - 1) / c->detail;
    json_t *list = put(c, copy, "map", json_array());
    for (size_t first = 0; first < count; first += perCell)
        putCell(c, list, map, first, atMost(count, first + perCell));
    list = put(c, copy, "keepers", json_array());
    for (size_t i = 0; i < atMost(json_array_size(keepers), c->detail / 256); i++)
        PUT_FIELDS(c, list, NULL, json_array_get(keepers, i), "name", "objects", "bytes",
                   "megablocks");
    const json_t *sizeClasses = field(use, "size_classes");
    list = put(c, copy, "size_classes", json_array());
    for (size_t i = 0; i < atMost(json_array_size(sizeClasses), c->detail / 16); i++)
        PUT_FIELDS(c, list, NULL, json_array_get(sizeClasses, i), "slot_bytes", "segments",
                   "live_slots", "dead_slots", "unused_slots");
}

static void putBlackholes(Cutter *c, json_t *data, const json_t *blackholes)
{
    json_t *copy = PUT_FIELDS(c, data, "blackholes", blackholes, "measured");
    const json_t *rows = field(blackholes, "indirectees");
    for (IndirecteeKind kind = INDIRECTEE_VALUE; kind <= INDIRECTEE_QUEUE; kind++) {
        json_t *state = put(c, copy, indirecteeKey(kind), json_object());
        json_t *list = put(c, state, "rows", json_array());
        double total = 0;
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i);
            if (strcmp(stringAt(row, "state"), indirecteeKey(kind)) != 0)
                continue;
            total += realAt(row, "count");
            if (json_array_size(list) < atMost(30, c->detail))
                PUT_FIELDS(c, list, NULL, row, "indirectee", "count");
        }
        put(c, state, "total", json_real(total));
    }
    rows = field(blackholes, "contention");
    json_t *list = put(c, copy, "contention", json_array());
    for (size_t i = 0; i < atMost(json_array_size(rows), c->detail / 128); i++) {
        const json_t *row = json_array_get(rows, i);
        putPlace(c, PUT_FIELDS(c, list, NULL, row, "threads", "most_at_once", "waited_seconds"),
                 row);
    }
}

static void putBlocks(Cutter *c, json_t *data, const json_t *blocks)
{
    json_t *copy = PUT_FIELDS(c, data, "blocks", blocks, "seconds", "megablocks", "owned", "free",
                              "lost", "unchecked");
    json_t *owners = put(c, copy, "by_owner", json_object());
    for (BlockOwner owner = 0; owner < OWNER_COUNT; owner++)
        put(c, owners, ownerKey(owner),
            json_real(realAt(field(blocks, "by_owner"), ownerKey(owner))));
    const json_t *groups = field(blocks, "lost_groups");
    json_t *list = put(c, copy, "lost_groups", json_array());
    for (size_t i = 0; i < atMost(json_array_size(groups), c->detail / 4); i++)
        PUT_FIELDS(c, list, NULL, json_array_get(groups, i), "descriptor", "address", "blocks",
                   "allocated_by");
}

static bool blocksMatter(const json_t *document)
{
    const json_t *findings = field(document, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (strcmp(stringAt(json_array_get(findings, i), "kind"),
                   findingKindName(FINDING_PINNED_FRAGMENTATION)) == 0)
            return true;
    return countAt(field(document, "blocks"), "lost") > 0 ||
           flagAt(field(document, "requested"), "fragmentation");
}

json_t *pageDataOf(const json_t *document, size_t detail)
{
    Cutter cutter = {.detail = detail}, *c = &cutter;
    json_t *data = json_object();
    PUT_FIELDS(c, data, "times", document, "dominators_seconds", "waste_seconds");
    putSamples(c, data, document);
    putSample(c, data, "peak", field(document, "peak"), true);
    put(c, data, "peak_bytes", json_integer((json_int_t)documentPeakBytes(document)));
    putHoldings(c, data, field(document, "holdings"));
    putWaste(c, data, document);
    putChanges(c, data, field(document, "diff"));
    putDominators(c, data, field(document, "dominators"));
    putMegablocks(c, data, field(document, "megablock_use"));
    putBlackholes(c, data, field(document, "blackholes"));
    putBlocks(c, data, field(document, "blocks"));
    put(c, data, "blocks_matter", json_boolean(blocksMatter(document)));
    Text leftovers = {0};
    proseLeftovers(&leftovers, document);
    putText(c, data, "leftovers", &leftovers);
    if (!c->failed)
        return data;
    json_decref(data);
    return NULL;
}
