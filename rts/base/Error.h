/* Errors are values: a function that can fail takes an Error, and returns false or NULL. */
#pragma once

#include <stdbool.h>

/* What a caller may act on. No code reads a message to learn that. */
typedef enum ErrorKind {
    ERROR_OTHER,
    ERROR_NO_MEMORY,
    ERROR_NOT_HASKELL,  /* the program has no runtime that we know */
    ERROR_CORRUPT_HEAP, /* a heap that we should understand does not add up */
} ErrorKind;

typedef struct Error {
    char message[512]; /* the cause and, where there is one, the cure; no full stop or newline */
    ErrorKind kind;
} Error;

/* All return false, so that a caller can write `return failWith(...)`. */
bool failWith(Error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool failAs(Error *error, ErrorKind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool failNoMemory(Error *error);
