/* A user of the installed librtscope: prints the kind and size of each finding in a report. */
#include <stdio.h>

#include <rtscope.h>

/* The library has functions of these names too. */
int heapOpen, poolFree, documentRead;

int main(int argc, char **argv)
{
    RtscopeError error;
    RtscopeReport *report = rtscopeReadReport(argc > 1 ? argv[1] : "report.json", &error);
    if (!report) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (size_t i = 0; i < rtscopeFindingCount(report); i++)
        printf("%s %.1f MiB\n", rtscopeFindingString(report, i, "kind"),
               rtscopeFindingNumber(report, i, "bytes") / (1 << 20));
    rtscopeCloseReport(report);
    return 0;
}
