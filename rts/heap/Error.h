/* Errors are values: a function that can fail takes an Error, and returns false or NULL. */
#pragma once

#include <stdbool.h>

typedef struct Error {
    char message[512]; /* the cause and, where there is one, the cure; no full stop or newline */
} Error;

/* Both return false, so that a caller can write `return failWith(...)`. */
bool failWith(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool failNoMemory(Error *error);
