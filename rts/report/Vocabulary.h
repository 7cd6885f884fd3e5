/* The names that flags and JSON give to the enumerations of Results.h. They are promises. */
#pragma once

#include "diag/Results.h"

const char *findingKindName(FindingKind kind);
/* The kind named by the first `length` bytes, or FINDING_KINDS. */
FindingKind findingKindNamed(const char *name, size_t length);
/* One line on what usually helps. */
const char *findingCure(FindingKind kind, Cause cause, Container container);
const char *findingCureInStg(FindingKind kind);

/* NULL for the NONE of each, which is also what an unknown key names. */
const char *causeKey(Cause cause);
Cause causeNamed(const char *key);
const char *containerKey(Container container);
Container containerNamed(const char *key);
const char *placeRoleKey(PlaceRole role);
const char *ownerKey(BlockOwner owner);
const char *trendKey(Trend trend);
const char *momentKey(Moment moment);
const char *indirecteeKey(IndirecteeKind kind);
const char *wasteKindKey(WasteKind kind);
