/* Puts a structure into words: its path from a root, and its place in the source. Nothing here
 * decides which series a structure belongs to. */
#pragma once

#include "diag/structures/Contents.h"

enum { MAX_PATH_STEPS = 24, MAX_MAKERS = 3, MAX_COST_CENTRES = 16 };

typedef struct PathStep {
    const char *name;
    uint64_t repeats;
    const Info *info; /* NULL for a root, or for words that stand for several closures */
} PathStep;

/* Its strings are kept in the study's Strings. */
typedef struct Description {
    PathStep steps[MAX_PATH_STEPS];
    unsigned stepCount;
    unsigned holderSteps;     /* the steps before the structure itself */
    Place place;              /* of its own code if it has any, else of the code that holds it */
    Place makers[MAX_MAKERS]; /* the code that builds most of its bytes */
    size_t makerCount;
    Place costCentres[MAX_COST_CENTRES]; /* see CostCentres */
    size_t costCentreCount;
    double costCentreShare;
    Contents contents;
    const char *subject;
    bool isMakersPlace; /* `place` is of its own code */
    bool isCaf;
} Description;

Description describeStructure(const Graph *graph, Strings *strings, const Structure *structure);

/* With repeats written out: "THUNK_1_0 x 800,000". */
Path pathOf(const Description *description, Pool *pool);
/* The container nearest to the data that keeps it for a reason of its own, or CONTAINER_NONE. */
Container keeperOfData(const Description *description);
