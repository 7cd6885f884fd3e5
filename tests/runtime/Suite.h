/* cmocka, and what a test needs that knows nothing of closures. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define TEST(name) static void name(void **state __attribute__((unused)))

/* These two also run with 32-bit addresses. The second needs the patches. */
int runMBlockMapTests(void);
int runMBlockTests(void);

/* A seeded generator: a number below the limit. */
static inline uint64_t randomBelow(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return limit ? (*seed >> 24) % limit : 0;
}
