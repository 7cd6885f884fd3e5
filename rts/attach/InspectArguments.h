/* The part of the command line that is for query, explore and diff. */
#pragma once

#include "attach/Arguments.h"

static inline bool verbInspects(Verb verb)
{
    return verb == VERB_QUERY || verb == VERB_EXPLORE || verb == VERB_DIFF;
}

/* Takes their own flags, and refuses a flag that the verb has no use for. FLAG_UNKNOWN leaves the
 * word to the other parsers. */
FlagResult takeInspectFlag(Arguments *arguments, const char *word, Error *error);
/* Checks the operands, and fills in `pid` and `query`. */
bool takeInspectOperands(Arguments *arguments, Error *error);
