#include "report/ReadFile.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool startsWith(const Text *text, const char *bytes)
{
    return strncmp(textString(text), bytes, strlen(bytes)) == 0;
}

bool readTextFile(const char *path, unsigned maxMebibytes, Text *text, Error *error)
{
    static const char MARK[] = "\xef\xbb\xbf";
    FILE *file = fopen(path, "re");
    if (!file)
        return failWith(error, "%s", strerror(errno));
    const size_t limit = (size_t)maxMebibytes << 20;
    char chunk[16384];
    while (text->length <= limit && !text->failed && !feof(file) && !ferror(file))
        textAppend(text, chunk, fread(chunk, 1, sizeof chunk, file));
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return failWith(error, "%s", strerror(cause));
    if (text->length > limit)
        return failWith(error, "the file can be at most %u MiB", maxMebibytes);
    if (text->failed)
        return failNoMemory(error);
    if (startsWith(text, "\xff\xfe") || startsWith(text, "\xfe\xff"))
        return failWith(error, "the file is in UTF-16: save it as UTF-8");
    if (startsWith(text, MARK)) {
        memmove(text->bytes, text->bytes + strlen(MARK), text->length - strlen(MARK));
        textTruncate(text, text->length - strlen(MARK));
    }
    return true;
}
