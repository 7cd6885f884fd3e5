/* All that the analyses know about particular libraries. */
#pragma once

#include "diag/Results.h"

/* What a closure is a part of, by its type or by its constructor's module and name. */
Container containerOf(const Info *info);

/* The seconds for which a container keeps what it is about to drop, by default; as a rule 0. */
double containerSweepSeconds(Container container);
