/* Runs of a program whose structures follow known curves, and what is found in them. */
#pragma once

#include "diag/Findings.h"

enum { MB = 1000000, SAMPLES = 25, LIST = 1, MAP = 2, ON_STACK = 9, MOST_PARTS = 3 };

/* Megabytes, at a share of the run. */
typedef double Curve(double time);

typedef struct Part {
    Curve *size;
    uint64_t family, anchor;
    Quality quality;
    uint64_t route;
    double takenFrom;    /* if not 0, from then on its MVar is empty in every sample */
    double storedFrom;   /* if not 0, only a stack holds it until then */
    double consumedFrom; /* if not 0, only a stack holds it from then on */
    StructureKind kind;
    unsigned holderSteps;
    Curve *entries; /* if not NULL, it is a table, with so many megabytes in objects of 16 bytes */
    Curve *levels;  /* if not NULL, it lies under 50 spines of so many thunks */
    bool swept;
    bool lazy; /* all thunks, ten deeper for each megabyte */
    bool deep; /* one chain of thunks, or a stack of update frames, of 24 bytes each */
} Part;

typedef struct Run {
    Part parts[MOST_PARTS];
    double exitAt;        /* if not 0, a sample of an empty heap comes then */
    Curve *stalled;       /* seconds, by that point of the program's own clock */
    double followedUntil; /* if not 0, later samples give only the live bytes */
    double gapFrom;       /* if not 0, no sample comes between this and the last */
    double fullAt;        /* if not 0, the sizes stay as they were then */
    double blindUntil;    /* if not 0, a heap too large to copy was seen then */
} Run;

void addSample(Tracker *tracker, const Run *run, double time, Moment moment);
Report reportOf(Run run, Pool *pool);
/* The only finding, less its path; or one of no bytes. */
Finding findingOf(Run run);
size_t findingsAt(Run run, const double *times, size_t count);

double rises(double time);
double fillsEarly(double time);
