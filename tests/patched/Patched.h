/* What the tests of the patches share. They run in a folder of their own. */
#pragma once

#include <jansson.h>

#include "Support.h"

#define PATCHED_TEST(name) cmocka_unit_test_teardown(name, stopPatchedRuntime)

int runReaderTests(void);
int runTraceTests(void);
int runReportTests(void);

/* Also ends a capture, and frees what the two below returned. */
int stopPatchedRuntime(void **state);

void captureStderr(void);
/* Ends the capture. The text lasts until the next call, or the end of the test. */
char *capturedText(void);

/* Stops a runtime that was started with --json=report.json, and reads that. */
json_t *finishWithReport(void);
/* The value at a path such as "findings.0.kind", which must exist. */
json_t *at(json_t *value, const char *path);
#define numberAt(value, path) json_integer_value(at(value, path))
#define textAt(value, path) json_string_value(at(value, path))
