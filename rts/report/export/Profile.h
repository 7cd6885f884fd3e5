/* A heap profile in GHC's .hp format, and for retainer sets their listing in a .prof file.
 * Older files last until the first sample. After each sample both files are whole, so hp2ps accepts
 * them however the run ends. */
#pragma once

#include "base/Pool.h"
#include "diag/Results.h"
#include "report/Output.h"

typedef struct Profile {
    Output *samples;
    Output *sets; /* NULL for a profile by closure type or info table */
    unsigned labelLength;
    /* The rest starts as zero. */
    Text text, listing;      /* what is yet to be written to each */
    uint64_t microseconds;   /* of the last sample */
    VECTOR(unsigned) listed; /* the ids of the sets in the listing, sorted */
} Profile;

bool profileBegin(Profile *profile, char *const command[], Error *error);
bool profileAppend(Profile *profile, const Sample *sample, Error *error);
/* Ends the listing with how the work stack fared. */
bool profileEnd(Profile *profile, const Report *report, Error *error);
void profileFree(Profile *profile);
