#include "report/export/HeapLog.h"

#include "base/Clock.h"

#include <inttypes.h>
#include <string.h>

/* GHC's numbers for what a profile is by. A profile's filters, all empty here, follow it. */
enum {
    BY_COST_CENTRE = 1,
    BY_RETAINER = 5,
    BY_CLOSURE_TYPE = 7,
    BY_INFO_TABLE = 8,
    PROFILE_FILTERS = 7,
    PROFILE_ID = 0
};

static uint64_t nanosecondsOf(double seconds)
{
    return seconds > 0 && seconds < 1e10 ? (uint64_t)(seconds * 1e9) : 0;
}

/* The same choice as for the .hp file. Only a -prof build has cost centres. */
static unsigned breakdownOf(const Options *options, const Target *target)
{
    if (options->profileRetainers)
        return BY_RETAINER;
    if (options->profileInfoTables)
        return BY_INFO_TABLE;
    return options->profileCostCentres && target->layout->profileWords ? BY_COST_CENTRE
                                                                       : BY_CLOSURE_TYPE;
}

static void begin(HeapLog *log, const Target *target, double seconds)
{
    Events *events = &log->events;
    const char *runtime = target->layout->runtime;
    eventsStart(events, strcmp(runtime, "ghc") == 0 ? "GHC" : runtime, target->version,
                log->command);
    uint64_t start = nanosecondsOf(secondsOnClock(CLOCK_REALTIME) - seconds);
    eventBegin(events, NO_CAPABILITY, EVENT_WALL_CLOCK_TIME);
    eventNumber(events, PROCESS_CAPSET, 4);
    eventNumber(events, start / 1000000000, 8);
    eventNumber(events, start % 1000000000, 4);
    eventBegin(events, NO_CAPABILITY, EVENT_HEAP_PROF_BEGIN);
    eventNumber(events, PROFILE_ID, 1);
    eventNumber(events, nanosecondsOf(log->options->interval), 8);
    eventNumber(events, breakdownOf(log->options, target), 4);
    for (int i = 0; i < PROFILE_FILTERS; i++)
        eventString(events, "");
}

static void putBand(Events *events, const char *name, uint64_t bytes)
{
    eventBegin(events, NO_CAPABILITY, EVENT_HEAP_PROF_SAMPLE_STRING);
    eventNumber(events, PROFILE_ID, 1);
    eventNumber(events, bytes, 8);
    eventString(events, name);
}

static void putRetainers(Events *events, const RetainerRow *row)
{
    Text name = {0};
    for (size_t i = 0; i < row->nameCount; i++)
        textFormat(&name, "%s%s", i ? "," : "", row->names[i]);
    putBand(events, textString(&name), row->bytes);
    events->text.failed |= name.failed;
    textFree(&name);
}

/* The dot after "Data.Map" in "Data.Map.insert", or NULL if the name has no module. */
static const char *endOfModule(const char *name)
{
    const char *end = NULL;
    for (const char *at = name, *dot; *at >= 'A' && *at <= 'Z' && (dot = strchr(at, '.')) && dot[1];
         at = dot + 1)
        end = dot;
    return end;
}

/* The fields are the table's name, its closure type, the Haskell type, the binding, the module and
 * the place. eventlog2html needs the closure type as a number. */
static void putProvenance(Events *events, const Heap *heap, const Info *info)
{
    Place place = {0};
    Pool pool = {0};
    events->text.failed |= !placeOf(heap->target, heap->memory, info->address, &place);
    const char *name = place.name && !place.nameIsGuess ? place.name : "", *dot = endOfModule(name);
    eventBegin(events, NO_CAPABILITY, EVENT_IPE);
    eventNumber(events, info->address, 8);
    eventString(events, info->name);
    eventString(events, poolFormat(&pool, "%u", info->type));
    eventString(events, place.type);
    eventString(events, dot ? dot + 1 : name);
    eventString(events, poolFormat(&pool, "%.*s", dot ? (int)(dot - name) : 0, name));
    eventString(events, place.location);
    events->text.failed |= pool.failed;
    poolFree(&pool);
}

/* A band is named by the address of an info table, which an earlier event describes. A site may sum
 * several tables, so it keeps the one that it first had. */
static void putSite(HeapLog *log, const Heap *heap, const CensusRow *site)
{
    uint64_t key = hashText(0, site->name, strlen(site->name));
    const uint32_t *id = tableFind(&log->tables, key);
    const Info *info = id ? heap->target->infos.byId.items[*id] : site->info;
    if (info && !id) {
        log->events.text.failed |= !tablePut(&log->tables, key, info->id);
        putProvenance(&log->events, heap, info);
    }
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, info ? info->address : 0);
    putBand(&log->events, address, site->bytes);
}

static void putProfile(HeapLog *log, const Heap *heap, const Sample *sample)
{
    Events *events = &log->events;
    unsigned by = breakdownOf(log->options, heap->target);
    /* A sample whose retainer sets were left out would draw as an empty heap. */
    if (by == BY_RETAINER && sample->retainerCount == 0)
        return;
    eventBegin(events, NO_CAPABILITY, EVENT_HEAP_PROF_SAMPLE_BEGIN);
    eventNumber(events, log->samples, 8);
    for (size_t i = 0; by == BY_RETAINER && i < sample->retainerCount; i++)
        putRetainers(events, &sample->retainers[i]);
    for (size_t i = 0; by == BY_INFO_TABLE && i < sample->siteCount; i++)
        putSite(log, heap, &sample->sites[i]);
    bool byCensus = by == BY_CLOSURE_TYPE || by == BY_COST_CENTRE;
    for (size_t i = 0; byCensus && i < sample->censusCount; i++)
        putBand(events, sample->census[i].name, sample->census[i].bytes);
    eventBegin(events, NO_CAPABILITY, EVENT_HEAP_PROF_SAMPLE_END);
    eventNumber(events, log->samples, 8);
}

bool heapLogAppend(HeapLog *log, const Heap *heap, const Sample *sample, Error *error)
{
    Events *events = &log->events;
    const Fragmentation *parts = &sample->fragmentation;
    if (log->samples++ == 0)
        begin(log, heap->target, sample->facts.seconds);
    /* eventlog2html drops a sample at time 0. */
    uint64_t time = nanosecondsOf(sample->facts.seconds);
    events->nanoseconds = time > events->nanoseconds ? time : events->nanoseconds + 1;
    uint64_t usable = parts->mapped / MEGABLOCK_BYTES * USABLE_BLOCKS * BLOCK_BYTES;
    uint64_t unused = parts->freeBlocks + parts->freeMegablocks;
    eventHeapSize(events, NO_CAPABILITY, EVENT_HEAP_SIZE, parts->mapped);
    eventHeapSize(events, NO_CAPABILITY, EVENT_BLOCKS_SIZE, usable > unused ? usable - unused : 0);
    eventHeapSize(events, NO_CAPABILITY, EVENT_HEAP_LIVE, sample->liveBytes);
    putProfile(log, heap, sample);
    return eventsWrite(events, log->file, error);
}

bool heapLogEnd(HeapLog *log, Error *error)
{
    if (log->samples == 0)
        eventsStart(&log->events, "rtscope", RTSCOPE_VERSION, log->command);
    eventsEnd(&log->events);
    return eventsWrite(&log->events, log->file, error);
}

void heapLogFree(HeapLog *log)
{
    eventsFree(&log->events);
    tableFree(&log->tables);
}
