/* The outputs of one run, kept apart from each other and from the files that the run reads. */
#pragma once

#include "base/Memory.h"
#include "report/Failures.h"
#include "report/Output.h"

enum { MAX_OUTPUTS = 13 };

/* A zeroed OutputSet is empty. */
typedef struct OutputSet {
    Output items[MAX_OUTPUTS];
    size_t count;
    bool makesPrivate; /* for each output that is added */
} OutputSet;

/* Opens one more output, which the set owns. NULL if it cannot be written or is there already. */
Output *outputSetAdd(OutputSet *set, const char *path, Error *error);
/* Fails if an output from elsewhere would overwrite one of these. */
bool outputSetAdmits(const OutputSet *set, const Output *output, Error *error);

/* Each of these fails if an output is an input, by whatever name or link. That output is closed,
 * so nothing can be written to it afterwards. `role` completes "it is ...". */
bool outputSetProtect(OutputSet *set, const char *input, const char *role, Error *error);
/* The inputs are the files that a command's words name, and its standard input. */
bool outputSetProtectCommand(OutputSet *set, char *const command[], Error *error);
/* The inputs are the executable and the libraries of a process. */
bool outputSetProtectCode(OutputSet *set, const Memory *memory, Error *error);

/* Both call outputFinish for each output, whichever fails. */
void outputSetFinishEach(OutputSet *set, Failures *failures);
bool outputSetFinish(OutputSet *set, Error *error);
void outputSetClose(OutputSet *set);
