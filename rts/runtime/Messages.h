/* Errors: as values where the caller can go on, and to stderr where nobody can. */
#pragma once

#include <stdarg.h>

#include "Closures.h"

#define PRINTF_LIKE(position, first) __attribute__((format(printf, position, first)))

/* GHC's exit statuses. */
enum {
    EXIT_STACK_OVERFLOW = 2,
    EXIT_INTERRUPTED = 130,
    EXIT_HEAP_OVERFLOW = 251,
    EXIT_INTERNAL_ERROR = 254,
};

typedef struct {
    char message[1024];
} RtsError;

/* The message starts with "file:line:column: " if there is a position. setError returns false. */
bool setError(RtsError *error, const SourcePos *pos, const char *format, ...) PRINTF_LIKE(3, 4);
void vsetError(RtsError *error, const SourcePos *pos, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

/* Writes one line to stderr, after the name of the executable. */
void errorBelch(const char *format, ...) PRINTF_LIKE(1, 2);

/* These end the process at once, since the heap may not be fit to look at. */
_Noreturn void fatalError(int status, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void outOfMemory(void);

/* Zeroed memory, or outOfMemory. */
void *stgCalloc(size_t count, size_t size);
