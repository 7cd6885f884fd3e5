#include "diag/leaks/Writers.h"

#include <math.h>
#include <string.h>

enum { MAX_LISTED = 5 };

static bool wroteTo(const Leaks *leaks, const Leak *leak, const WriteSite *site)
{
    for (size_t t = leaks->history->count; t-- > 0;) {
        const SampleTable *table = &leaks->history->tables[t];
        for (size_t i = 0; i < table->rowCount; i++)
            if (leaks->ofRow[t][i] == leak && table->rows[i].keys[KEY_PATH] == site->pathKey &&
                table->rows[i].keys[KEY_OWNER] == site->ownerKey)
                return true;
    }
    return false;
}

/* Sums the sites of one line. Returns the number of lines. */
static size_t gatherSites(const Leaks *leaks, const Leak *leak, bool sameOwner, WriteSite *lines)
{
    const WriteSites *sites = &leaks->history->writeSites;
    size_t count = 0;
    for (size_t at = 0; at < sites->count; at++) {
        const WriteSite *site = &sites->items[at];
        if ((sameOwner && site->ownerKey != leak->row->keys[KEY_OWNER]) ||
            !wroteTo(leaks, leak, site))
            continue;
        WriteSite *line = lines;
        while (line < lines + count && (line->isVague != site->isVague ||
                                        strcmp(line->place.location, site->place.location) != 0))
            line++;
        if (line == lines + count) {
            lines[count++] = *site;
            continue;
        }
        line->weight += site->weight;
        for (WriteEffect effect = 0; effect < WRITE_EFFECTS; effect++)
            line->writes[effect] += site->writes[effect];
    }
    return count;
}

static int heaviestFirst(const void *left, const void *right)
{
    const WriteSite *a = left, *b = right;
    if (a->isVague != b->isVague)
        return a->isVague - b->isVague;
    return fabs(a->weight) != fabs(b->weight) ? COMPARE(fabs(b->weight), fabs(a->weight))
                                              : strcmp(a->place.location, b->place.location);
}

/* A line that replaces entries gains a little as often as it loses a little. */
static bool isMostly(const WriteSite *line, WriteEffect effect)
{
    const uint64_t *writes = line->writes;
    if (effect == WRITE_TRIMS)
        return writes[WRITE_TRIMS] > 2 * writes[WRITE_ADDS];
    return line->weight > 0 &&
           writes[WRITE_ADDS] + writes[WRITE_UNKNOWN] > writes[WRITE_TRIMS] + writes[WRITE_UNDONE];
}

/* The start of a transaction is listed only if no line inside one is known. */
static Writers listWriters(const WriteSite *lines, size_t count, WriteEffect effect, Pool *pool)
{
    Writer *writers = poolAlloc(pool, MAX_LISTED, sizeof *writers);
    size_t listed = 0;
    bool hasExact = false;
    for (const WriteSite *line = lines; writers && line < lines + count && listed < MAX_LISTED;
         line++) {
        if (!isMostly(line, effect) || (line->isVague && hasExact))
            continue;
        hasExact |= !line->isVague;
        uint64_t unknown = effect == WRITE_ADDS ? line->writes[WRITE_UNKNOWN] : 0;
        writers[listed++] = (Writer){line->place,
                                     {line->callers, line->callerCount},
                                     line->writes[effect] + unknown,
                                     line->isVague || line->namesNoWrite};
    }
    return (Writers){writers, listed};
}

/* A leak that was found by a wide key takes in healthy neighbours. So the writers of the variable
 * that its finding describes are enough, if any were seen. */
void findWriters(const Leaks *leaks, const Leak *leak, Pool *pool, Finding *finding)
{
    for (int sameOwner = 1; sameOwner >= 0 && finding->writtenAt.count == 0; sameOwner--) {
        WriteSite *lines = poolAlloc(pool, leaks->history->writeSites.count, sizeof *lines);
        if (!lines)
            return;
        size_t count = gatherSites(leaks, leak, sameOwner, lines);
        sortArray(lines, count, sizeof *lines, heaviestFirst);
        finding->writtenAt = listWriters(lines, count, WRITE_ADDS, pool);
        finding->trimmedAt = listWriters(lines, count, WRITE_TRIMS, pool);
    }
}
