/* Tells which runtime a program has. This is the only module that knows both of them. */
#pragma once

#include "heap/Target.h"

/* Recognises the runtime from the mappings alone, so it works before the runtime has started.
 * Opens the files that names come from. Fails, naming the cause, for a program that is not
 * Haskell (ERROR_NOT_HASKELL) and for a build that we refuse. */
Target *targetOpen(Memory *memory, Error *error);
