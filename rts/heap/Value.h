/* Closures as the program sees them. Like the decoder, this needs only a bare heap. */
#pragma once

#include "heap/Closure.h"

#include <string.h>

/* The closure behind forwarding pointers and finished thunks. A thunk that is being evaluated
 * leads to its TSO, or to its BLOCKING_QUEUE. */
bool closureBehind(Heap *heap, Addr pointer, Closure *closure);

/* What a pointer leads to, past finished thunks. False if a thread is still evaluating that. */
bool valueAt(Heap *heap, Addr pointer, Closure *value);

/* The number of the word that holds a variable's value. */
static inline uint64_t valueWordOf(const Info *variable)
{
    bool isMVar = variable->type == CT_MVAR_CLEAN || variable->type == CT_MVAR_DIRTY;
    return isMVar ? MVAR_VALUE_WORD : MUT_VAR_VALUE_WORD;
}

static inline bool isNamed(const Closure *closure, const char *name)
{
    return closure->info->traits & IS_CONSTRUCTOR && strcmp(closure->info->name, name) == 0;
}

/* Whether a constructor has no fields, though its info table says that it has one word. */
bool isNullary(const Heap *heap, const Closure *closure);

/* The elements of an array of pointers; none if the closure is no such array. */
const uint64_t *arrayElements(Heap *heap, const Closure *array, uint64_t *count);
