/* The text comes from the closure printer that gdb uses too. Each capability has a printer of its
 * own, so the only lock is the one around the finished line. */
#include "ApplyTrace.h"

#include <stdlib.h>
#include <string.h>

#include "ClosureMemory.h"
#include "HeapDescriptor.h"
#include "report/text/ClosureText.h"

enum { FIELDS_SHOWN = 4, MAX_FILE_NAME = 200 };

typedef struct {
    Target *target;
    Memory *memory;
} Tracer;

static Tracer tracers[MAX_CAPABILITIES];

static void openTracer(Tracer *tracer)
{
    Error error;
    tracer->memory = openClosureMemory(&error);
    if (tracer->memory)
        tracer->target = targetOfStgrun(tracer->memory, (Addr)&stgrun_descriptor, &error);
    if (!tracer->target)
        fatalError(EXIT_FAILURE, "-Da: %s", error.message);
}

static Printed printClosure(Tracer *tracer, const StgClosure *closure, char *text, size_t size)
{
    BareHeap bare;
    bool hide = rts_flags.hide_addresses;
    ClosureStyle style = {1, FIELDS_SHOWN, .hideAddresses = hide, .hideNumbers = hide};
    return closureText(bareHeap(&bare, tracer->target, tracer->memory), (Addr)closure, style, text,
                       size);
}

/* Without snprintf, which is slow beside the rest of a line. */
static char *putNumber(char *to, uint32_t n)
{
    char digits[10];
    int count = 0;
    do
        digits[count++] = '0' + n % 10;
    while (n /= 10);
    while (count > 0)
        *to++ = digits[--count];
    return to;
}

static char *putSite(char *to, const SourcePos *site)
{
    const unsigned char *name = (const unsigned char *)basename(site->file);
    to = stpcpy(to, " at ");
    for (int i = 0; name[i] && i < MAX_FILE_NAME; i++)
        *to++ = name[i] < ' ' || name[i] == 0x7f ? '?' : name[i];
    *to++ = ':';
    return putNumber(to, site->line);
}

void traceApply(const Capability *cap, const StgClosure *function, uint32_t arguments,
                const SourcePos *site)
{
    Tracer *tracer = &tracers[cap->no];
    if (!tracer->memory)
        openTracer(tracer);
    char line[MAX_TRACE_LINE];
    char *end = putNumber(stpcpy(line, "apply/"), arguments);
    if (site && site->file)
        end = putSite(end, site);
    end = stpcpy(end, ": ");
    size_t room = line + sizeof line - end;
    Printed printed = printClosure(tracer, function, end, room);
    queueTraceLine(line, end - line + printed.length);
}

void endApplyTrace(void)
{
    if (!isDebugging('a'))
        return;
    flushTrace();
    for (Tracer *tracer = tracers; tracer < tracers + n_capabilities; tracer++) {
        targetClose(tracer->target);
        memoryClose(tracer->memory);
        *tracer = (Tracer){0};
    }
}
