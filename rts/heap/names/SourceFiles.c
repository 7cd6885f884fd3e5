#include "heap/names/SourceFiles.h"

#include "base/Utf8.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 4 << 20, MAX_TOTAL_BYTES = 64 << 20, TAB_COLUMNS = 8 };

/* It looks before it opens, because opening a device can have effects. */
int openUnderRoot(int root, const char *path, struct stat *status)
{
    bool under = root >= 0 && path[0] == '/';
    int from = under ? root : AT_FDCWD;
    path += under ? strspn(path, "/") : 0;
    if (fstatat(from, path, status, 0) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return openat(from, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool isSourceName(const char *path)
{
    static const char *const endings[] = {".hs", ".lhs", ".hsc", ".chs", ".x", ".y", ".stg"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcmp(dot, endings[i]) == 0)
            return true;
    return false;
}

/* A link with a source file's name could lead to a secret that we may read and its maker may not.
 */
static bool leadsToSource(int descriptor)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && isSourceName(path);
}

static int openIn(int root, const char *folder, size_t folderLength, const char *path,
                  struct stat *status)
{
    char joined[PATH_MAX];
    int length = snprintf(joined, sizeof joined, "%.*s/%s", (int)folderLength, folder, path);
    return length < PATH_MAX ? openUnderRoot(root, joined, status) : -1;
}

/* The folder may stand for any folder above the file: a project's, or one of its packages'. */
static int openInGivenFolder(const char *folder, const SourceQuery *query, struct stat *status)
{
    char whole[PATH_MAX];
    bool absolute = query->path[0] == '/';
    snprintf(whole, sizeof whole, "%s/%s", query->folder && !absolute ? query->folder : "",
             query->path);
    size_t least = strlen(absolute ? basename(query->path) : query->path);
    int found = -1;
    for (const char *rest = whole; found < 0 && (rest = strchr(rest, '/'));)
        if (strlen(++rest) >= least)
            found = openIn(-1, folder, strlen(folder), rest, status);
    /* Or it is one of those in the path, as src is in src/Shop/App.hs. */
    char real[PATH_MAX];
    if (found >= 0 || absolute || !realpath(folder, real))
        return found;
    for (const char *slash = query->path; found < 0 && (slash = strchr(slash, '/')); slash++) {
        size_t length = slash - query->path, end = strlen(real);
        if (end > length && real[end - length - 1] == '/' &&
            memcmp(real + end - length, query->path, length) == 0)
            found = openIn(-1, real, end, slash + 1, status);
    }
    return found;
}

static int openWhereBuilt(int root, const SourceQuery *query, struct stat *status)
{
    if (query->path[0] == '/')
        return openUnderRoot(root, query->path, status);
    if (query->folder)
        return openIn(root, query->folder, strlen(query->folder), query->path, status);
    int found = -1;
    for (size_t length = strlen(query->program); found < 0 && length-- > 0;)
        if (query->program[length] == '/')
            found = openIn(root, query->program, length, query->path, status);
    return found;
}

static bool isNewer(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* Closes the descriptor, which may be -1. */
static const SourceFile *readSource(SourceFiles *files, Pool *pool, int descriptor,
                                    const struct stat *status, const SourceQuery *query)
{
    if (descriptor < 0)
        return NULL;
    size_t size = status->st_size;
    bool usable = !isNewer(status->st_mtim, query->built) && size <= MAX_FILE_BYTES &&
                  files->bytes + size <= MAX_TOTAL_BYTES && leadsToSource(descriptor);
    char *text = usable ? poolAlloc(pool, size + 1, 1) : NULL;
    usable = text && read(descriptor, text, size) == (ssize_t)size;
    close(descriptor);
    if (!usable)
        return NULL;
    files->bytes += size;
    size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return poolCopy(pool, &(SourceFile){text + mark}, 1, sizeof(SourceFile));
}

static const SourceFile *search(SourceFiles *files, Pool *pool, const SourceQuery *query)
{
    const SourceFile *file = NULL;
    struct stat status;
    if (files->folder)
        file = readSource(files, pool, openInGivenFolder(files->folder, query, &status), &status,
                          query);
    if (!file && files->root >= 0)
        file = readSource(files, pool, openWhereBuilt(files->root, query, &status), &status, query);
    /* A program in a container may have been built outside it. */
    return file ? file
                : readSource(files, pool, openWhereBuilt(-1, query, &status), &status, query);
}

const SourceFile *sourceFileFind(SourceFiles *files, Pool *pool, const SourceQuery *query)
{
    if (!isSourceName(query->path))
        return NULL;
    const char *parts[] = {query->path, query->folder ? query->folder : "", query->program};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hashText(key, parts[i], strlen(parts[i]) + 1);
    const uint32_t *number = tableFind(&files->numbers, key);
    if (number)
        return files->files.items[*number];
    const SourceFile *file = search(files, pool, query);
    if (!VECTOR_PUSH(files->files, file) || !tablePut(&files->numbers, key, files->files.count - 1))
        pool->failed = true;
    return file;
}

const char *sourceFileLine(const SourceFile *file, unsigned long line, Pool *pool)
{
    const char *at = file && line ? file->text : NULL;
    for (; at && line > 1; line--)
        at = (at = strchr(at, '\n')) ? at + 1 : NULL;
    if (!at)
        return NULL;
    const char *end = strchrnul(at, '\n');
    while (end > at && strchr(" \t\r", end[-1]))
        end--;
    char text[MAX_SOURCE_LINE_BYTES];
    size_t used = 0;
    for (size_t column = 0; at < end;) {
        uint32_t code;
        size_t length = utf8Decode(at, end - at, &code);
        length += length == 0;
        size_t spaces = *at == '\t' ? TAB_COLUMNS - column % TAB_COLUMNS : 0;
        if (used + (spaces ? spaces : length) > sizeof text)
            break;
        memcpy(text + used, spaces ? "        " : at, spaces ? spaces : length);
        used += spaces ? spaces : length;
        column += spaces ? spaces : 1;
        at += length;
    }
    return used ? poolFormat(pool, "%.*s%s", (int)used, text, at < end ? "..." : "") : NULL;
}

void sourceFilesUseRootOf(SourceFiles *files, int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", pid);
    if (files->root < 0)
        files->root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void sourceFilesFree(SourceFiles *files)
{
    if (files->root >= 0)
        close(files->root);
    tableFree(&files->numbers);
    free(files->files.items);
}
