/* The reports of rtscope.h. */
#include "api/PublicReport.h"

#include "api/PublicError.h"
#include "report/Render.h"

#include <stdlib.h>
#include <string.h>

struct RtscopeReport {
    json_t *document;
};

RtscopeReport *reportOfDocument(json_t *document, RtscopeError *error)
{
    RtscopeReport *report = malloc(sizeof *report);
    if (!report) {
        json_decref(document);
        return publishNoMemory(error);
    }
    report->document = document;
    return report;
}

RtscopeReport *rtscopeReadReport(const char *path, RtscopeError *error)
{
    Error cause;
    json_t *document = documentRead(path, &cause);
    return document ? reportOfDocument(document, error) : publishError(error, &cause);
}

void rtscopeCloseReport(RtscopeReport *report)
{
    if (report)
        json_decref(report->document);
    free(report);
}

/* The top level is process 0. NULL after the last. */
static const json_t *processAt(const RtscopeReport *report, size_t index)
{
    return index ? json_array_get(field(report->document, "other_processes"), index - 1)
                 : report->document;
}

size_t rtscopeFindingCount(const RtscopeReport *report)
{
    size_t count = 0;
    for (size_t i = 0; processAt(report, i); i++)
        count += lengthAt(processAt(report, i), "findings");
    return count;
}

static const json_t *findingAt(const RtscopeReport *report, size_t index)
{
    const json_t *process;
    for (size_t i = 0; (process = processAt(report, i)); i++) {
        if (index < lengthAt(process, "findings"))
            return json_array_get(field(process, "findings"), index);
        index -= lengthAt(process, "findings");
    }
    return NULL;
}

const char *rtscopeFindingString(const RtscopeReport *report, size_t index, const char *name)
{
    return json_string_value(field(findingAt(report, index), name));
}

double rtscopeFindingNumber(const RtscopeReport *report, size_t index, const char *name)
{
    return json_number_value(field(findingAt(report, index), name));
}

char *rtscopeRender(const RtscopeReport *report, RtscopeFormat format, RtscopeError *error)
{
    Text text = {0};
    switch (format) {
    case RTSCOPE_TEXT:
        renderText(&text, report->document, &(TextStyle){.leaks = true, .complete = true});
        break;
    case RTSCOPE_JSON:
        renderJson(&text, report->document);
        break;
    case RTSCOPE_HTML:
        renderHtml(&text, report->document);
        break;
    case RTSCOPE_FOLDED:
        renderFolded(&text, report->document);
        break;
    default:
        return publishError(error, &(Error){.message = "there is no such RtscopeFormat"});
    }
    char *copy = text.failed ? NULL : strdup(textString(&text));
    textFree(&text);
    return copy ? copy : publishNoMemory(error);
}
