/* The entry point of the tests of the patches, and their helpers. An argument is a pattern of test
 * names. */
#include "Patched.h"

#include <unistd.h>

static FILE *capture;
static int saved_stderr;
static char *captured;
static json_t *report;

int main(int argc, char **argv)
{
    char folder[] = "/tmp/stgrun-tests-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) {
        perror(folder);
        return 1;
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failures = runMBlockTests();
    failures += runReaderTests();
    failures += runTraceTests();
    failures += runReportTests();
    const char *const outputs[] = {"report.json", "report.txt", "patched-tests.hp",
                                   "patched-tests.prof", "patched-tests.eventlog"};
    for (size_t i = 0; i < LENGTH(outputs); i++)
        unlink(outputs[i]);
    rmdir(folder);
    return failures != 0;
}

int stopPatchedRuntime(void **state)
{
    if (capture)
        capturedText();
    free(captured);
    json_decref(report);
    captured = NULL;
    report = NULL;
    return stopRuntime(state);
}

void captureStderr(void)
{
    capture = tmpfile();
    assert_non_null(capture);
    saved_stderr = dup(STDERR_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
}

char *capturedText(void)
{
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);
    off_t size = lseek(fileno(capture), 0, SEEK_END);
    free(captured);
    captured = calloc(size + 1, 1);
    ssize_t got = pread(fileno(capture), captured, size, 0);
    fclose(capture);
    capture = NULL;
    assert_int_equal(got, size);
    return captured;
}

json_t *finishWithReport(void)
{
    assert_int_equal(stopRuntime(NULL), 0);
    json_error_t error;
    json_decref(report);
    report = json_load_file("report.json", 0, &error);
    if (!report)
        fail_msg("%s", error.text);
    return report;
}

json_t *at(json_t *value, const char *path)
{
    for (const char *step = path; *step;) {
        size_t length = strcspn(step, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
                                     : json_object_getn(value, step, length);
        if (!value)
            fail_msg("the report has no %s", path);
        step += length + (step[length] == '.');
    }
    return value;
}
