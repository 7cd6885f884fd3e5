#include "diag/structures/MadeOf.h"

#include <string.h>

/* A constructor may have many tables. Thunks and functions differ only in their sizes here. */
static const char *typeOf(const Info *info)
{
    return info->traits & IS_CONSTRUCTOR ? info->censusName
           : info->traits & IS_THUNK     ? closureTypeName(CT_THUNK)
           : info->traits & IS_FUNCTION  ? closureTypeName(CT_FUN)
                                         : info->name;
}

static int byOwnerThenType(const void *left, const void *right)
{
    const TypeTally *a = left, *b = right;
    return COMPARE(a->account, b->account) ?: strcmp(typeOf(a->info), typeOf(b->info));
}

static void offer(CensusRow largest[MADE_OF_TYPES], CensusRow row)
{
    for (size_t at = MADE_OF_TYPES; at-- > 0 && largest[at].bytes < row.bytes;) {
        if (at + 1 < MADE_OF_TYPES)
            largest[at + 1] = largest[at];
        largest[at] = row;
    }
}

void findMadeOf(Structures *structures, TypeTally *tallies, size_t count)
{
    CensusRow row = {0};
    sortArray(tallies, count, sizeof *tallies, byOwnerThenType);
    for (const TypeTally *tally = tallies; tally && tally < tallies + count; tally++) {
        row.name = typeOf(tally->info);
        row.objects += tally->objects;
        row.bytes += tally->words * WORD_BYTES;
        if (tally + 1 < tallies + count && byOwnerThenType(tally, tally + 1) == 0)
            continue;
        offer(structures->all.items[tally->account].madeOf, row);
        row = (CensusRow){0};
    }
}
