/* The failures of steps that all go ahead, such as the writing of each output to a full disk. An
 * Error holds one, so each is said on stderr when the next one comes, and the caller is given
 * the last. */
#pragma once

#include "base/Error.h"

/* Zeroed, nothing has failed. */
typedef struct Failures {
    Error latest; /* for the step in hand to fill in */
    Error unsaid;
    bool any;
    bool quiet; /* the user knows already, so nothing is said */
} Failures;

/* Takes in `latest`, unless the step was `done`. Returns `done`. */
bool failuresCheck(Failures *failures, bool done);
void failuresAdd(Failures *failures, const Error *failure);
/* False, with the failure that has not been said, if there was any. */
bool failuresNone(const Failures *failures, Error *error);

/* One line on stderr, after the name of the command. */
void sayError(const Error *error);
