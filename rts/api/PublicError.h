/* Hands an Error to a user of rtscope.h. */
#pragma once

#include "api/rtscope.h"
#include "base/Error.h"

#include <stdio.h>

/* Gives NULL, for the caller to return. */
static inline void *publishError(RtscopeError *to, const Error *from)
{
    if (to)
        snprintf(to->message, sizeof to->message, "%s", from->message);
    return NULL;
}

static inline void *publishNoMemory(RtscopeError *to)
{
    Error cause;
    failNoMemory(&cause);
    return publishError(to, &cause);
}
