/* The queries about all objects of a kind: census, sites, holders, instances and find. */
#include "report/query/Answers.h"

#include "diag/query/Holders.h"
#include "diag/query/Largest.h"
#include "diag/query/TextSearch.h"
#include "diag/query/TypeNames.h"
#include "diag/snapshot/Census.h"

#include <ctype.h>
#include <string.h>

/* "short_names" has the rows' names for people, in their order, so the rows are as in a report. */
static void putKind(const Asked *asked, json_t *rows, const CensusRow *row)
{
    json_t *names = json_object_get(asked->answer, "short_names")
                        ?: putArray(asked->b, asked->answer, "short_names");
    Text name = {0};
    const char *site =
        row->info && row->info->traits & IS_CONSTRUCTOR ? strchr(row->name, '@') : NULL;
    textPut(&name, shortTypeName(asked->queries, site ? row->info->censusName : row->name));
    textPut(&name, site ?: "");
    putText(asked->b, names, NULL, &name);
    putCensusRow(asked->b, rows, row);
}

bool queryCensus(const Asked *asked)
{
    Pool pool = {0};
    Sample sample = {0};
    takeCensus(&asked->queries->graph, &pool, &sample);
    putCount(asked->b, asked->answer, "count", sample.censusCount);
    putCount(asked->b, asked->answer, "live_bytes", sample.liveBytes);
    putCount(asked->b, asked->answer, "objects", sample.objects);
    json_t *rows = putArray(asked->b, asked->answer, "census");
    for (size_t i = 0; i < sample.censusCount && i < asked->query.limit; i++)
        putKind(asked, rows, &sample.census[i]);
    asked->b->failed |= pool.failed;
    poolFree(&pool);
    return true;
}

static const Info *liveInfo(const Asked *asked, size_t id)
{
    const Graph *graph = &asked->queries->graph;
    return graph->byInfo.items[id].objects > 0 ? asked->heap->target->infos.byId.items[id] : NULL;
}

/* With `part`, only the sites whose names have it, in either case. */
static void putSites(const Asked *asked, const char *key, const char *part)
{
    Pool pool = {0};
    Sample sample = {0};
    asked->b->failed |= !takeSiteCensus(&asked->queries->graph, &pool, &sample);
    json_t *rows = putArray(asked->b, asked->answer, key);
    uint64_t count = 0;
    for (size_t i = 0; i < sample.siteCount; i++)
        if ((!part || strcasestr(sample.sites[i].name, part)) && count++ < asked->query.limit)
            putKind(asked, rows, &sample.sites[i]);
    putCount(asked->b, asked->answer, "count", count);
    poolFree(&pool);
}

bool querySites(const Asked *asked)
{
    putSites(asked, "census", NULL);
    return true;
}

/* Whether `name` is the whole text, or its end after one of the `separators`. */
static bool endsWith(const char *text, const char *name, const char *separators)
{
    size_t length = strlen(text), wanted = strlen(name);
    return length >= wanted && strcmp(text + length - wanted, name) == 0 &&
           (length == wanted || strchr(separators, text[length - wanted - 1]));
}

/* "THUNK" stands for THUNK_1_0 too. */
static bool isOfType(const Info *info, const char *name)
{
    const char *type = closureTypeName(info->type);
    size_t length = strlen(name);
    return endsWith(info->censusName, name, ":.") || strcmp(info->name, name) == 0 ||
           (strncmp(type, name, length) == 0 && (!type[length] || type[length] == '_'));
}

/* "Cache.hs" and "Cache.hs:12" stand for "src/Cache.hs:12:5-20". */
static bool isAt(const char *location, const char *name)
{
    for (const char *at = location; at && (at = strstr(at, name)); at++)
        if ((at == location || at[-1] == '/') && !isalnum((unsigned char)at[strlen(name)]) &&
            strchr(name, '.'))
            return true;
    return false;
}

static bool isOfPlace(const Asked *asked, const Info *info, const char *name)
{
    Place place = {0};
    placeOf(asked->heap->target, asked->heap->memory, info->address, &place);
    Pool pool = {0};
    bool isSite = strcmp(siteName(info, &place, &pool), name) == 0;
    asked->b->failed |= pool.failed;
    poolFree(&pool);
    if (info->traits & IS_CONSTRUCTOR && !place.type)
        return isSite; /* its line is that of its declaration */
    return isSite || isAt(place.location, name) ||
           (place.name && !place.nameIsGuess && endsWith(place.name, name, ".")) ||
           (place.type && strcmp(place.type, name) == 0);
}

/* By cohort, or NULL. Places are slow to load, so they count only if no type has the name. */
static bool *cohortsNamed(const Asked *asked)
{
    const FoldedPaths *folded = &asked->queries->paths.folded;
    const char *name = asked->query.name;
    size_t count = asked->queries->graph.byInfo.count;
    bool *byInfo = calloc(count + 1, sizeof *byInfo), any = false;
    bool *wanted = byInfo ? calloc(folded->cohorts.count + 1, sizeof *wanted) : NULL;
    for (size_t id = 0; wanted && id < count; id++) {
        const Info *info = liveInfo(asked, id);
        any |= byInfo[id] =
            info && (isOfType(info, name) ||
                     (strchr(name, ':') &&
                      strcmp(shortTypeName(asked->queries, info->censusName), name) == 0));
    }
    for (size_t id = 0; wanted && !any && id < count; id++)
        byInfo[id] = liveInfo(asked, id) && isOfPlace(asked, liveInfo(asked, id), name);
    for (size_t i = 0; wanted && i < folded->cohorts.count; i++) {
        const Cohort *cohort = &folded->cohorts.items[i];
        wanted[i] = cohort->objects > 0 && cohort->info->id < count && byInfo[cohort->info->id];
    }
    free(byInfo);
    putString(asked->b, asked->answer, "short_name", shortTypeName(asked->queries, name));
    return wanted;
}

bool queryHolders(const Asked *asked)
{
    HolderRows found = {0};
    bool *wanted = cohortsNamed(asked);
    bool done = wanted && listHolders(asked->queries, wanted, &found);
    json_t *rows = putArray(asked->b, asked->answer, "holders");
    uint64_t objects = 0, bytes = 0;
    for (size_t i = 0; i < found.count; i++) {
        objects += found.items[i].objects;
        bytes += found.items[i].bytes;
        if (i >= asked->query.limit)
            continue;
        json_t *row = putObject(asked->b, rows, NULL);
        putString(asked->b, row, "holder", found.items[i].holder);
        putCount(asked->b, row, "objects", found.items[i].objects);
        putCount(asked->b, row, "bytes", found.items[i].bytes);
    }
    putCount(asked->b, asked->answer, "count", found.count);
    putCount(asked->b, asked->answer, "objects", objects);
    putCount(asked->b, asked->answer, "bytes", bytes);
    free(found.items);
    free(wanted);
    return done || failNoMemory(asked->error);
}

bool queryInstances(const Asked *asked)
{
    bool *wanted = cohortsNamed(asked);
    if (!wanted)
        return failNoMemory(asked->error);
    if (asked->query.heldBy)
        keepHeldBy(asked->queries, asked->query.heldBy, wanted);
    Ranking ranking = rankInstances(asked->queries, wanted, asked->query.limit);
    putRanking(asked, "instances", &ranking);
    free(ranking.first.items);
    free(wanted);
    return true;
}

bool queryFind(const Asked *asked)
{
    Matches matches;
    bool done =
        searchText(asked->queries, asked->query.name, asked->query.limit, &matches, asked->error);
    putSites(asked, "names", asked->query.name);
    json_t *rows = putArray(asked->b, asked->answer, "matches");
    for (size_t i = 0; i < matches.cells.count; i++)
        putObjectRow(asked, putObject(asked->b, rows, NULL),
                     heapAddressOf(asked->heap, matches.cells.items[i]));
    putFlag(asked->b, asked->answer, "more", matches.isPartial);
    free(matches.cells.items);
    return done;
}
