/* The analyses, written from their definitions with no thought of speed, on a Model's own list of
 * objects. Nothing here reads the heap. */
#pragma once

#include "Model.h"

typedef bool ObjectSet[MAX_OBJECTS];

typedef struct Naive {
    const Model *model;
    bool afterMajorGc;
    ObjectSet edges[MAX_OBJECTS]; /* between objects in the heap */
    ObjectSet live;               /* static closures are not in it */
    ObjectSet doomed;
    VECTOR(ModelRoot) roots; /* those that lead into the heap, each live CAF among them */
    ObjectSet strong;        /* reached with no weak pointer */
    /* Paths through immutable objects only, the empty path too. */
    ObjectSet forces[MAX_OBJECTS];
} Naive;

Naive *naiveOpen(const Model *model, bool afterMajorGc);
void naiveClose(Naive *naive);

uint64_t naiveWeight(const Naive *naive, int object);
/* A selector whose selectee is a value is none. */
bool naiveIsThunk(const Naive *naive, int object);

/* What would be freed with an object, itself included. */
void naiveRetained(const Naive *naive, int object, ObjectSet retained);

/* Each live object's retainers: sorted names, with a comma after each; or "MANY,". */
void naiveRetainers(const Naive *naive, unsigned limit, Pool *pool, const char *sets[MAX_OBJECTS]);

void naiveThunkDepths(const Naive *naive, unsigned depths[MAX_OBJECTS]);
