/* Uses librtscope. It samples a process five times, a second apart, or each of some cores once.
 * Then it prints a line for each finding, and the report.
 *
 *     build/examples/find-leaks PID
 *     build/examples/find-leaks CORE... */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rtscope.h>

static bool sample(RtscopeStudy *study, const char *argument, RtscopeError *error)
{
    char *end;
    int pid = (int)strtol(argument, &end, 10);
    bool isCore = *end != '\0';
    RtscopeTarget *target =
        isCore ? rtscopeOpenCore(argument, NULL, error) : rtscopeOpenProcess(pid, error);
    bool good = target && rtscopeSample(study, target, error);
    for (int i = 1; good && !isCore && i < 5; i++) {
        sleep(1);
        good = rtscopeSample(study, target, error);
    }
    rtscopeCloseTarget(target);
    return good;
}

int main(int argc, char **argv)
{
    RtscopeError error;
    RtscopeStudy *study = rtscopeOpenStudy(&error);
    bool good = study != NULL;
    for (int i = 1; good && i < argc; i++)
        good = sample(study, argv[i], &error);
    RtscopeReport *report = good ? rtscopeGetReport(study, &error) : NULL;
    rtscopeCloseStudy(study);

    char *text = report ? rtscopeRender(report, RTSCOPE_TEXT, &error) : NULL;
    for (size_t i = 0; text && i < rtscopeFindingCount(report); i++)
        printf("%s: %.0f bytes\n", rtscopeFindingString(report, i, "kind"),
               rtscopeFindingNumber(report, i, "bytes"));
    rtscopeCloseReport(report);
    if (!text) {
        fprintf(stderr, "find-leaks: %s\n", error.message);
        return 1;
    }
    fputs(text, stdout);
    free(text);
    return 0;
}
