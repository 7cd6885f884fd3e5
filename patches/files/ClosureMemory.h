/* The memory that a closure can refer to, from the runtime's own records. */
#pragma once

#include "base/Memory.h"

/* It follows the megablocks as they are mapped and unmapped. It is good until a program is compiled
 * or freed, or the program's arguments change. */
Memory *openClosureMemory(Error *error);
