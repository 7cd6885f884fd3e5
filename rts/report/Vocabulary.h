/* The names that flags and JSON give to the enumerations of Results.h. They are promises. */
#pragma once

#include "diag/Results.h"

const char *findingKindName(FindingKind kind);
/* The kind named by the first `length` bytes, or FINDING_KINDS. */
FindingKind findingKindNamed(const char *name, size_t length);
/* One line on what usually helps. */
const char *findingCure(FindingKind kind);
const char *findingCureInStg(FindingKind kind);
/* A more exact cure for a finding with this step on its path, or NULL. */
const char *findingCureBehind(FindingKind kind, const char *step);
/* The cure for thunks right behind this step, if it is a record or a tuple; or NULL. */
const char *findingCureInField(const char *step);

const char *ownerKey(BlockOwner owner);
const char *trendKey(Trend trend);
const char *momentKey(Moment moment);
const char *indirecteeKey(IndirecteeKind kind);
