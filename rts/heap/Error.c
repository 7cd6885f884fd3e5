#include "heap/Error.h"

#include <stdarg.h>
#include <stdio.h>

bool failWith(Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool failNoMemory(Error *error)
{
    return failWith(error, "out of memory");
}
