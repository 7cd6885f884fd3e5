/* One cause gives one finding. */
#pragma once

#include "diag/Court.h"

/* Gives each case that is a part or a symptom of another that one as its leader. The cases must be
 * sorted, the heaviest first. */
void joinCauses(Court *court);
