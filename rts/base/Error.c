#include "base/Error.h"

#include <stdarg.h>
#include <stdio.h>

bool failWith(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->kind = ERROR_OTHER;
    return false;
}

bool failAs(Error *error, ErrorKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->kind = kind;
    return false;
}

bool failNoMemory(Error *error)
{
    return failAs(error, ERROR_NO_MEMORY, "out of memory");
}
