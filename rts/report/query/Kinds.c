/* The queries about all objects of a kind: census, sites, instances and find. */
#include "report/query/Answers.h"

#include "diag/query/Largest.h"
#include "diag/query/TextSearch.h"
#include "diag/snapshot/Census.h"

#include <ctype.h>
#include <string.h>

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
        putCensusRow(asked->b, rows, &sample.census[i]);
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
            putCensusRow(asked->b, rows, &sample.sites[i]);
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

/* Places are slow to load, so they are looked at only if no type has the name. */
bool queryInstances(const Asked *asked)
{
    size_t count = asked->queries->graph.byInfo.count;
    bool *wanted = calloc(count + 1, sizeof *wanted), any = false;
    if (!wanted)
        return failNoMemory(asked->error);
    for (size_t id = 0; id < count; id++)
        any |= wanted[id] = liveInfo(asked, id) && isOfType(liveInfo(asked, id), asked->query.name);
    for (size_t id = 0; !any && id < count; id++)
        wanted[id] =
            liveInfo(asked, id) && isOfPlace(asked, liveInfo(asked, id), asked->query.name);
    Ranking ranking = rankInstances(asked->queries, wanted, asked->query.limit);
    putRanking(asked, "instances", &ranking);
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
