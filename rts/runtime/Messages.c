/* Formatting and printing of errors. */
#include "Messages.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void vsetError(RtsError *error, const SourcePos *pos, const char *format, va_list args)
{
    int used = 0;
    if (pos && pos->file)
        used = snprintf(error->message, sizeof error->message, "%.700s:%u:%u: ", pos->file,
                        pos->line, pos->column);
    vsnprintf(error->message + used, sizeof error->message - used, format, args);
}

bool setError(RtsError *error, const SourcePos *pos, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsetError(error, pos, format, args);
    va_end(args);
    return false;
}

PRINTF_LIKE(1, 0) static void printError(const char *format, va_list args)
{
    RtsError error;
    vsetError(&error, NULL, format, args);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.message);
}

void errorBelch(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    printError(format, args);
    va_end(args);
}

void fatalError(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    printError(format, args);
    va_end(args);
    _exit(status);
}

void outOfMemory(void)
{
    fatalError(EXIT_HEAP_OVERFLOW, "out of memory: the operating system refused to give more");
}

void *stgCalloc(size_t count, size_t size)
{
    void *p = calloc(count, size);
    if (!p)
        outOfMemory();
    return p;
}
