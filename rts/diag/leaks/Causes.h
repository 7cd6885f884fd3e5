/* One cause gives one finding. */
#pragma once

#include "diag/leaks/Leak.h"

/* Joins the leaks that are parts of one, and sets each `cause`. The largest then come first. */
void joinCauses(Leaks *leaks);
