/* What a structure is made of, as far as that tells why it might leak and what would cure it. */
#pragma once

#include "diag/Strings.h"
#include "diag/structures/Structures.h"

enum { EXAMPLES = 3 };

/* Its strings are kept in the study's Strings, and any may be NULL. */
typedef struct Contents {
    Cause ofData;             /* if it should grow */
    const char *holder;       /* see HolderWords.h */
    const char *collection;   /* "HashMap" */
    const char *element;      /* what its first entries all are: "Session" */
    Addr firstKeys[EXAMPLES]; /* in this sample; 0 past the last */
    /* Of the thunk that is commonest in its ThunkChain. */
    Cause ofThunks; /* by what it hangs from; CAUSE_UNKNOWN if there is none */
    Container thunkKeeper;
    const char *thunkHolder;
    Place thunkPlace;
    uint64_t thunkCode;
} Contents;

Contents contentsOf(const Graph *graph, Strings *strings, const Structure *structure);
