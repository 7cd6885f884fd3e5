/* What holds a structure and what is in it, in a programmer's words. */
#pragma once

#include "diag/Strings.h"
#include "diag/structures/Structures.h"

enum { EXAMPLES = 3 };

/* Its strings are kept in the study's Strings, and any may be NULL. */
typedef struct Contents {
    const char *holder;       /* see HolderWords.h */
    const char *collection;   /* "HashMap" */
    const char *element;      /* what its first entries all are: "Session" */
    Addr firstKeys[EXAMPLES]; /* in this sample; 0 past the last */
    const char *thunkHolder;  /* as `holder`, but down to its ThunkChain */
    bool isQueue;
} Contents;

Contents contentsOf(const Graph *graph, Strings *strings, const Structure *structure);
