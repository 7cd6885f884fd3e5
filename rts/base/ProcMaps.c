#include "base/ProcMaps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* The name points into the line. */
static bool parseLine(char *line, MapsEntry *entry)
{
    Mapping *mapping = &entry->mapping;
    char modes[5] = "";
    unsigned major, minor;
    int nameAt = 0;
    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->end, modes, &mapping->offset, &major, &minor,
               &entry->inode, &nameAt) != 7)
        return false;
    mapping->readable = modes[0] == 'r';
    mapping->writable = modes[1] == 'w';
    mapping->executable = modes[2] == 'x';
    mapping->name = line + nameAt;
    entry->shared = modes[3] == 's';
    entry->device = makedev(major, minor);
    return true;
}

/* The kernel gives the file a page at a time. If two mappings merge between two pages, the merged
 * one overlaps the entry before it. */
static bool addEntry(MapsEntries *entries, Pool *pool, MapsEntry entry)
{
    Mapping *mapping = &entry.mapping;
    Addr covered = entries->count ? entries->items[entries->count - 1].mapping.end : 0;
    if (mapping->end <= covered)
        return true;
    if (mapping->start < covered) {
        mapping->offset += entry.inode ? covered - mapping->start : 0;
        mapping->start = covered;
    }
    mapping->name = poolString(pool, mapping->name);
    return !pool->failed && VECTOR_PUSH(*entries, entry);
}

bool procMapsRead(FILE *maps, Pool *pool, MapsEntries *entries)
{
    char *line = NULL;
    size_t capacity = 0;
    bool done = true;
    while (done && getline(&line, &capacity, maps) > 0) {
        MapsEntry entry = {0};
        done = !parseLine(line, &entry) || addEntry(entries, pool, entry);
    }
    free(line);
    return done;
}
