/* -DZ: fills dead memory with the words of heap/Poison.h. */
#pragma once

#include "Storage.h"

/* Call before the group is freed, while its descriptor still says what it held. */
void poisonGroup(const bdescr *bd);
/* Call before the nursery is reset. */
void poisonNursery(const Capability *cap);
