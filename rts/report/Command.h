/* The command line of a program, as GHC's runtime divides it. */
#pragma once

#include "base/Pool.h"

/* A zeroed RtsScanner stands before the first argument. */
typedef struct RtsScanner {
    bool inSection, finished;
} RtsScanner;

/* Takes the next argument. True if it is a flag for the runtime. */
bool scanRtsFlag(RtsScanner *scanner, const char *word);

/* A copy of a NULL-terminated command for the outputs, or NULL if memory ran out. Arguments may
 * hold passwords, so without `values` only the program's name and its RTS flags are copied. */
char **commandToShow(Pool *pool, char *const command[], bool values);
