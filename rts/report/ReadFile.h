/* Reading a file that the user names. */
#pragma once

#include "base/Error.h"
#include "report/text/Text.h"

/* Reads UTF-8, and drops a byte order mark. The error does not name the file. */
bool readTextFile(const char *path, unsigned maxMebibytes, Text *text, Error *error);
