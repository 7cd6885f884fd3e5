#include "heap/names/SourceFiles.h"

#include "base/Utf8.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 4 << 20, MAX_TOTAL_BYTES = 64 << 20, MAX_NOTES = 5 };

/* A folder whose packages have been listed. */
typedef struct Project {
    int root;
    const char *top;
    const Package *packages;
    struct Project *next;
} Project;

typedef struct Candidate {
    const char *path, *text; /* no text: it is too large, or cannot be read */
    uint64_t identity;
    bool isNewer;
    bool isExpected; /* it lies in the folder or the package that the program names */
    Agreement agreement;
} Candidate;

/* The files that a query may mean, under --source or under one root. */
typedef struct Search {
    SourceFiles *files;
    Pool *pool;
    const SourceQuery *query;
    const char *given; /* the real path of --source, if that is being searched */
    int root;
    VECTOR(Candidate) candidates;
    Pool scratch;
} Search;

static bool isSourceName(const char *path)
{
    static const char *const endings[] = {".hs", ".lhs", ".hsc", ".chs", ".x", ".y", ".stg"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcmp(dot, endings[i]) == 0)
            return true;
    return false;
}

/* A link with a source file's name could lead to a secret that its maker may not read. */
static bool leadsToSource(int descriptor)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && isSourceName(path);
}

static bool isNewer(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static const char *readText(Search *search, int descriptor, size_t size, uint64_t identity)
{
    SourceFiles *files = search->files;
    const uint32_t *number = tableFind(&files->textNumbers, identity);
    if (number)
        return files->texts.items[*number];
    bool fits = size <= MAX_FILE_BYTES && files->bytes + size <= MAX_TOTAL_BYTES;
    char *text = fits ? poolAlloc(search->pool, size + 1, 1) : NULL;
    if (!text || read(descriptor, text, size) != (ssize_t)size)
        return NULL;
    files->bytes += size;
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    if (!VECTOR_PUSH(files->texts, text) ||
        !tablePut(&files->textNumbers, identity, files->texts.count - 1))
        search->pool->failed = true;
    return text;
}

/* `folder` is absolute. False if there is no such file. */
static bool tryFile(Search *search, const char *folder, size_t folderLength, const char *rest,
                    bool isExpected)
{
    char path[PATH_MAX];
    struct stat status;
    if (snprintf(path, sizeof path, "%.*s/%s", (int)folderLength, folder, rest) >= PATH_MAX ||
        path[0] != '/')
        return false;
    int descriptor = openUnderRoot(search->root, path, &status);
    if (descriptor < 0)
        return false;
    uint64_t identity = hashMix(hashMix(1, status.st_dev), status.st_ino);
    size_t at = 0;
    while (at < search->candidates.count && search->candidates.items[at].identity != identity)
        at++;
    tidyPath(path);
    if (at < search->candidates.count) {
        search->candidates.items[at].isExpected |= isExpected;
    } else if (leadsToSource(descriptor)) {
        Candidate candidate = {poolString(&search->scratch, path),
                               readText(search, descriptor, status.st_size, identity), identity,
                               isNewer(status.st_mtim, search->query->built),
                               .isExpected = isExpected};
        search->pool->failed |= !VECTOR_PUSH(search->candidates, candidate);
    }
    close(descriptor);
    return true;
}

static const Package *packagesOf(Search *search, const char *top)
{
    Project *project = search->files->projects;
    while (project && (project->root != search->root || strcmp(project->top, top) != 0))
        project = project->next;
    if (!project && (project = poolAlloc(search->pool, 1, sizeof *project))) {
        *project =
            (Project){search->root, poolString(search->pool, top),
                      packagesUnder(search->root, top, search->pool), search->files->projects};
        search->files->projects = project;
    }
    return project ? project->packages : NULL;
}

/* The modules of an executable are all of the unit "main", but its path names its package. */
static void tryPackages(Search *search, const char *folder)
{
    const SourceQuery *query = search->query;
    const char *unit = query->spans.unit ?: query->program;
    size_t top = projectTopAbove(search->root, poolFormat(&search->scratch, "%s/", folder));
    if (query->path[0] == '/' || (top == 0 && !search->given))
        return;
    folder = top ? poolFormat(&search->scratch, "%.*s", (int)top, folder) : folder;
    for (const Package *package = packagesOf(search, folder); package; package = package->next)
        tryFile(search, package->folder, strlen(package->folder), query->path,
                namesPackage(unit, package->name));
}

/* The folder may stand for any folder above the file: a project's, or one of its packages'. */
static void tryGivenFolder(Search *search)
{
    const SourceQuery *query = search->query;
    const char *given = search->given, *path = query->path;
    bool absolute = path[0] == '/', found = false;
    size_t end = strlen(given), least = strlen(absolute ? basename(path) : path);
    const char *rest = poolFormat(&search->scratch, "%s/%s",
                                  query->folder && !absolute ? query->folder : "", path);
    while (!found && (rest = strchr(rest, '/')) && strlen(++rest) >= least)
        found = tryFile(search, given, end, rest, strlen(rest) > least);
    /* Or it is one of those in the path, as src is in src/Shop/App.hs. */
    for (const char *slash = path; !found && !absolute && (slash = strchr(slash, '/')); slash++) {
        size_t length = slash - path;
        if (end > length && given[end - length - 1] == '/' &&
            memcmp(given + end - length, path, length) == 0)
            found = tryFile(search, given, end, slash + 1, false);
    }
    tryPackages(search, given);
}

static void tryWhereBuilt(Search *search)
{
    const SourceQuery *query = search->query;
    const char *folder = query->folder ?: query->program;
    size_t length = strlen(folder);
    if (query->path[0] == '/' || query->folder)
        tryFile(search, folder, query->path[0] == '/' ? 0 : length, query->path, true);
    else
        while (length-- > 0 &&
               (folder[length] != '/' || !tryFile(search, folder, length, query->path, false)))
            continue;
    tryPackages(search, folder);
}

/* Negative if `a` is the likelier, and 0 if nothing tells them apart. */
static int compareCandidates(const Search *search, const Candidate *a, const Candidate *b)
{
    int byPlace = COMPARE(b->isExpected, a->isExpected);
    return search->query->spans.isOwnFile && byPlace ? byPlace
           : a->agreement.agrees != b->agreement.agrees
               ? COMPARE(b->agreement.agrees, a->agreement.agrees)
               : COMPARE(a->agreement.misses, b->agreement.misses) ?: byPlace;
}

static size_t shorter(size_t length, size_t other)
{
    return other > 0 && other < length ? other : length;
}

/* With no mark of a project above it, the top is the highest folder that is known to hold it. */
static const char *pathFromTop(const Search *search, const char *path)
{
    size_t top = projectTopAbove(search->root, path);
    if (top == 0) {
        const char *relative = search->query->path, *given = search->given ?: "";
        size_t length = strlen(path), end = strlen(given);
        relative += strncmp(relative, "./", 2) == 0 ? 2 : 0;
        top = shorter(basename(path) - 1 - path, packageAbove(search->root, path));
        if (strlen(relative) < length && strcmp(path + length - strlen(relative), relative) == 0)
            top = shorter(top, length - strlen(relative) - 1);
        if (strncmp(path, given, end) == 0 && path[end] == '/')
            top = shorter(top, end);
    }
    return poolString(search->pool, path + top + 1);
}

static void notePassedOver(Search *search, const char *path, const char *reason)
{
    SourceFiles *files = search->files;
    const char *note = poolFormat(&search->scratch,
                                  "no source text or field names came from %s: %s", path, reason);
    bool isNew = files->notes.count <= MAX_NOTES;
    for (size_t i = 0; i < files->notes.count; i++)
        isNew &= strcmp(files->notes.items[i], note) != 0;
    note = files->notes.count < MAX_NOTES ? note : "more source files were passed over";
    if (isNew && !VECTOR_PUSH(files->notes, poolString(search->pool, note)))
        search->pool->failed = true;
}

static SourceFile choose(Search *search)
{
    const Candidate *best = NULL, *rival = NULL;
    for (size_t i = 0; i < search->candidates.count; i++) {
        Candidate *one = &search->candidates.items[i];
        if (one->text)
            one->agreement =
                sourceAgreement(&search->query->spans, one->path, one->text, one->isNewer);
        int order = best ? compareCandidates(search, one, best) : -1;
        rival = order == 0 ? one : order < 0 ? NULL : rival;
        best = order < 0 ? one : best;
    }
    if (!best)
        return (SourceFile){0};
    bool isAmbiguous = rival && best->text && rival->text && strcmp(best->text, rival->text) != 0;
    const char *reason =
        !best->text               ? "it is too large, or cannot be read"
        : !best->agreement.agrees ? "its lines differ from those that the program was built from"
        : isAmbiguous             ? "another package has a file with that path, which fits as well"
        : best->isNewer && !search->given
            ? "it is newer than the program; if it is the same source, give --source"
            : NULL;
    if (reason)
        notePassedOver(search, best->path, reason);
    bool isCertain =
        !rival && (best->agreement.agrees || best->isExpected || search->candidates.count == 1);
    return (SourceFile){reason ? NULL : best->text,
                        .file = isCertain ? pathFromTop(search, best->path) : NULL};
}

static void searchIn(Search *search, int root, const char *given, SourceFile *found)
{
    if (found->text)
        return;
    search->root = root;
    search->given = given;
    search->candidates.count = 0;
    (given ? tryGivenFolder : tryWhereBuilt)(search);
    SourceFile chosen = choose(search);
    *found = chosen.text || !found->file ? chosen : *found;
}

static const SourceFile *find(SourceFiles *files, Pool *pool, const SourceQuery *query)
{
    Search search = {files, pool, .query = query};
    SourceFile found = {0};
    char given[PATH_MAX];
    if (files->folder && realpath(files->folder, given))
        searchIn(&search, -1, given, &found);
    if (files->root >= 0)
        searchIn(&search, files->root, NULL, &found);
    /* A program in a container may have been built outside it. */
    searchIn(&search, -1, NULL, &found);
    pool->failed |= search.scratch.failed;
    free(search.candidates.items);
    found.unit = query->spans.unit;
    poolFree(&search.scratch);
    return found.text || found.file ? poolCopy(pool, &found, 1, sizeof found) : NULL;
}

const SourceFile *sourceFileFind(SourceFiles *files, Pool *pool, const SourceQuery *query)
{
    if (!isSourceName(query->path))
        return NULL;
    const char *parts[] = {query->path, query->folder ?: "", query->program};
    uint64_t key = (uintptr_t)query->spans.starts;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hashText(key, parts[i], strlen(parts[i]) + 1);
    const uint32_t *number = tableFind(&files->numbers, key);
    if (number)
        return files->files.items[*number];
    const SourceFile *file = find(files, pool, query);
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
    tableFree(&files->textNumbers);
    free(files->texts.items);
    free(files->notes.items);
}
