/* What a History keeps of the sightings of one line that wrote to one structure. */
#pragma once

#include "diag/Results.h"
#include "diag/leaks/Writes.h"

enum { MAX_CALLERS = 4, MAX_SITES = 1024 };

typedef struct WriteSite {
    uint64_t pathKey, ownerKey; /* of the structure's row */
    Place place, callers[MAX_CALLERS];
    size_t callerCount;
    uint64_t writes[WRITE_EFFECTS];
    double weight;     /* each write counts for the size of the structure at the time */
    bool isVague;      /* see Sighting */
    bool namesNoWrite; /* its source is at hand, and has no operation that we know */
} WriteSite;

typedef VECTOR(WriteSite) WriteSites;
