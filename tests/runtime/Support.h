/* What the runtime's tests share. */
#pragma once

#include "Rts.h"
#include "Suite.h"

/* The teardown lets the next test start afresh after a failure. */
#define RUNTIME_TEST(name) cmocka_unit_test_teardown(name, stopRuntime)

int runBlockTests(void);
int runCollectorTests(void);
int runLanguageTests(void);
int runFlagTests(void);
int runThreadTests(void);
int runCommandTests(void);

/* The flags are as in GHCRTS; the variable TEST_RTS_FLAG may hold one more. With `stress`, every
 * allocation leads to a collection. */
void startRuntime(const char *flags, bool stress);
/* Does nothing if the runtime has not been started. */
int stopRuntime(void **state);

/* Compiles the source as "t.stg", for use until the runtime is stopped. */
void loadSource(const char *source);
StgClosure *global(const char *name);
/* The value must be an integer. */
int64_t evalInt(StgClosure *closure);

/* In a runtime of its own, `main` must come to this integer. */
void assertResult(const char *flags, bool stress, const char *source, int64_t expected);
/* In a runtime of its own, `main` must end in this way, with the text in its message. */
void assertEnding(const char *flags, const char *source, RunEnding ending, const char *text);

void assertContains(const char *text, const char *part);
/* Every mapped block is on exactly one owner's list or free list, and the counters agree. */
void assertBlocksAddUp(void);

/* before, then n copies of the piece (which may use %1$d for its number), then after. Free it. */
char *repeatText(const char *before, const char *piece, int n, const char *after);
