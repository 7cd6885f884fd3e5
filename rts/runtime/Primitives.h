/* The functions of the language that are written in C. */
#pragma once

#include "Storage.h"

typedef struct {
    const struct Primitive *primitive;
    Capability *cap;
    StgClosure **args;
    uint32_t n;
    const SourcePos *pos;
} PrimitiveCall;

typedef struct Primitive {
    const char *name;
    /* A letter for each parameter. '_' is passed as it is. The others are evaluated first, and must
     * be: v any value, i an integer, s a string, t a Bool, f a function, m an MVar, r a mutable
     * variable, a an array, b a byte array. */
    const char *parameters;
    StgClosure *(*run)(const PrimitiveCall *call);
    bool variadic; /* its one parameter may be repeated */
} Primitive;

/* Ends with a NULL name. */
extern const Primitive primitives[];

/* The program's arguments, without its name or RTS flags. */
extern int prog_argc;
extern char **prog_argv;

/* Checks the arguments' types and runs the primitive. The result may be unevaluated. It is NULL if
 * the thread has blocked or ended the run. The thread's stack pointer must be saved. */
StgClosure *callPrimitive(const PrimitiveCall *call);

static inline char parameterKind(const Primitive *primitive, uint32_t i)
{
    return primitive->parameters[primitive->variadic ? 0 : i];
}
