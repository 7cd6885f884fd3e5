/* What memcheck and AddressSanitizer are told about the heap. No other file speaks to either.
 * Addresses and sizes are multiples of a word, which is the finest that AddressSanitizer can track.
 */
#pragma once

#include <sanitizer/asan_interface.h>
#include <valgrind/memcheck.h>

#include "Words.h"

/* Both are constant from before main. valgrind's other tools, which measure, count as neither. */
extern bool under_memcheck;
extern bool tracking; /* under memcheck, or built with AddressSanitizer */

static inline bool memcheckAnswers(void)
{
    char byte = 0, validity = 0;
    return VALGRIND_GET_VBITS(&byte, &validity, 1) == 1;
}

/* The memory may be used, but holds nothing yet. */
static inline void trackUsable(void *start, size_t bytes)
{
    if (UNLIKELY(tracking)) {
        VALGRIND_MAKE_MEM_UNDEFINED(start, bytes);
        ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    }
}

/* Any access to the memory is an error. */
static inline void trackDead(void *start, size_t bytes)
{
    if (UNLIKELY(tracking)) {
        VALGRIND_MAKE_MEM_NOACCESS(start, bytes);
        ASAN_POISON_MEMORY_REGION(start, bytes);
    }
}

/* The same two for an allocation, whose C stacks memcheck keeps. */
static inline void trackAllocated(void *start, size_t bytes)
{
    if (UNLIKELY(tracking)) {
        VALGRIND_MALLOCLIKE_BLOCK(start, bytes, 0, false);
        ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    }
}

static inline void trackFreed(void *start, size_t bytes)
{
    if (UNLIKELY(tracking)) {
        VALGRIND_FREELIKE_BLOCK(start, 0);
        ASAN_POISON_MEMORY_REGION(start, bytes);
    }
}

/* Call before freeStorage. See Note [Lost groups under memcheck]. */
void exposeLostGroups(void);
