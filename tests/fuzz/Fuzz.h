/* What the libFuzzer targets share. docs/testing.md says how to run them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Beside the sanitizers' checks, each target has promises of its own to check. */
#define REQUIRE(condition) ((condition) ? (void)0 : brokenPromise(__FILE__, __LINE__, #condition))

static inline _Noreturn void brokenPromise(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}
