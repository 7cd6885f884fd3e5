#include "report/Failures.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A message may quote the target's own text, which must not drive the terminal. */
void sayError(const Error *error)
{
    Error shown = *error;
    for (char *at = shown.message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    dprintf(STDERR_FILENO, "%s: %s\n", program_invocation_short_name, shown.message);
}

void failuresAdd(Failures *failures, const Error *failure)
{
    if (failures->any && !failures->quiet &&
        strcmp(failures->unsaid.message, failure->message) != 0)
        sayError(&failures->unsaid);
    failures->any = true;
    failures->unsaid = *failure;
}

bool failuresCheck(Failures *failures, bool done)
{
    if (!done)
        failuresAdd(failures, &failures->latest);
    return done;
}

bool failuresNone(const Failures *failures, Error *error)
{
    if (failures->any)
        *error = failures->unsaid;
    return !failures->any;
}
