/* A user of the installed librtscope: prints the kind and size of each finding in a report. */
#include <stdio.h>

#include "report/json/Document.h"

int main(int argc, char **argv)
{
    Error error;
    json_t *report = documentRead(argc > 1 ? argv[1] : "report.json", &error);
    if (!report) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (size_t i = 0; i < lengthAt(report, "findings"); i++) {
        const json_t *finding = json_array_get(field(report, "findings"), i);
        printf("%s %s\n", stringAt(finding, "kind"), figureBytes(countAt(finding, "bytes")).text);
    }
    json_decref(report);
    return 0;
}
