/* Debug output on stderr, in whole lines. Any OS thread may call these, whatever locks it holds. */
#pragma once

#include "RtsFlags.h"

/* The longest line, with its newline. A longer one is cut, and ends in "...". */
enum { MAX_TRACE_LINE = 1024 };

/* Whether -D<letter> was given. */
#define isDebugging(letter) UNLIKELY(rts_flags.debug &DEBUG_BIT(letter))
/* The other arguments are evaluated only if it was. */
#define debugTrace(letter, ...) (isDebugging(letter) ? debugBelch(__VA_ARGS__) : (void)0)

/* Writes one line at once. The newline is added. */
void debugBelch(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((cold));

/* For lines that come too fast for a system call each. The line keeps its place among the others,
 * but may wait for the next flushTrace. `length` is below MAX_TRACE_LINE. */
void queueTraceLine(const char *text, size_t length);
void flushTrace(void);

typedef struct {
    char text[24];
} AddressText;

/* "0x4200001000", or "[addr]" under --hide-addresses. */
AddressText showAddress(const void *p);
