/* The command line of rtscope. */
#pragma once

#include "report/Options.h"
#include "report/OutputSet.h"
#include "report/query/Query.h"

typedef enum Verb {
    VERB_RUN,
    VERB_ATTACH,
    VERB_CORE,
    VERB_REPORT,
    VERB_QUERY,
    VERB_EXPLORE,
    VERB_DIFF,
    VERB_HELP,
    VERB_VERSION
} Verb;

enum { MAX_ONLY = 16 };

/* Strings point into the words that were parsed. */
typedef struct Arguments {
    Verb verb;
    Options options;
    bool passive;
    double duration; /* 0: one sample; INFINITY: until we are interrupted */
    const char *saveFile, *exeFile;
    const char *only[MAX_ONLY];
    size_t onlyCount;
    char **operands; /* NULL-terminated; for `run`, the command without our flags */
    size_t operandCount;
    int pid;
    const char *misplacedFlag; /* the first argument of the program that looks like our flag */
    bool sawDa;                /* -Da, which stands for --blackholes */
    bool ownProfile;           /* the program's runtime writes a heap profile itself */
    /* For query, explore and diff; see InspectArguments.h. */
    Query query;
    const char *heldBy; /* or NULL */
    uint64_t limit;     /* 0 if none was given */
    bool hasTolerance;
    double toleranceBytes, toleranceShare;
    struct WholeHeap *keeps; /* if not NULL, `attach` leaves its sample here, and studies nothing */
} Arguments;

/* `words` is NULL-terminated, without our own name; its entries are rearranged. `ghcrts` is the
 * value of GHCRTS, or NULL. */
bool argumentsParse(Arguments *arguments, char **words, const char *ghcrts, Error *error);
/* Whether a command has its program's runtime write a heap profile. */
bool argumentsAskForProfile(char *const command[]);
/* Fails if one of the outputs is a file that the command reads. */
bool argumentsProtectInputs(const Arguments *arguments, OutputSet *outputs, Error *error);
void argumentsPrintHelp(FILE *out);
