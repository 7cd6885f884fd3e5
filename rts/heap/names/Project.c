#include "heap/names/Project.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PACKAGE_DEPTH = 4, MAX_FOLDERS_LISTED = 4000 };

static int startOf(int root, const char **path)
{
    if (root < 0 || **path != '/')
        return AT_FDCWD;
    *path += strspn(*path, "/");
    *path = **path ? *path : ".";
    return root;
}

/* It looks before it opens, because opening a device can have effects. */
int openUnderRoot(int root, const char *path, struct stat *status)
{
    int from = startOf(root, &path);
    if (fstatat(from, path, status, 0) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return openat(from, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

void tidyPath(char *path)
{
    char *to = path;
    for (const char *from = path; *(from += strspn(from, "/"));) {
        size_t length = strcspn(from, "/");
        if (length == 2 && memcmp(from, "..", 2) == 0) {
            while (to > path && *--to != '/')
                continue;
        } else if (length > 1 || *from != '.') {
            memmove(to + 1, from, length);
            *to = '/';
            to += 1 + length;
        }
        from += length;
    }
    *to = '\0';
}

static DIR *openFolder(int root, const char *path)
{
    int from = startOf(root, &path);
    int descriptor = openat(from, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        close(descriptor);
    return folder;
}

/* Build tools check dependencies out under these, each with its own marks of a project. */
static size_t lengthBeforeBuildFolder(const char *path)
{
    const char *build = strstr(path, "/dist-newstyle/") ?: strstr(path, "/.stack-work/");
    return build ? (size_t)(build - path) + 1 : strlen(path);
}

static size_t nearestFolderWith(int root, const char *path, const char *name)
{
    char marker[PATH_MAX];
    for (size_t length = lengthBeforeBuildFolder(path); length-- > 1;) {
        if (path[length] != '/')
            continue;
        snprintf(marker, sizeof marker, "%.*s/%s", (int)length, path, name);
        const char *relative = marker;
        int from = startOf(root, &relative);
        if (faccessat(from, relative, F_OK, 0) == 0)
            return length;
    }
    return 0;
}

/* A submodule is a checkout too, so the one that lists it comes first. */
size_t projectTopAbove(int root, const char *path)
{
    static const char *const MARKERS[] = {".gitmodules", ".git", "cabal.project", "stack.yaml"};
    size_t top = 0;
    for (size_t i = 0; top == 0 && i < COUNT_OF(MARKERS); i++)
        top = nearestFolderWith(root, path, MARKERS[i]);
    return top;
}

/* The length of the package's name in "shop.cabal"; 0 for any other file. */
static size_t cabalNameLength(const char *file)
{
    const char *dot = strrchr(file, '.');
    return dot && strcmp(dot, ".cabal") == 0 ? (size_t)(dot - file) : 0;
}

typedef struct PackageSearch {
    int root;
    Pool *pool;
    size_t foldersLeft;
    const Package *found;
} PackageSearch;

static void searchFolder(PackageSearch *search, const char *path, unsigned levelsBelow)
{
    DIR *folder = search->foldersLeft > 0 ? openFolder(search->root, path) : NULL;
    if (!folder)
        return;
    search->foldersLeft--;
    const char *name = NULL;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *file = entry->d_name;
        char below[PATH_MAX];
        if (cabalNameLength(file))
            name = poolFormat(search->pool, "%.*s", (int)cabalNameLength(file), file);
        else if (!name && strcmp(file, "package.yaml") == 0)
            name = poolString(search->pool, basename(path));
        else if (levelsBelow > 0 && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                 file[0] != '.' && strcmp(file, "dist-newstyle") != 0 &&
                 strcmp(file, "node_modules") != 0 &&
                 snprintf(below, sizeof below, "%s/%s", path, file) < PATH_MAX)
            searchFolder(search, below, levelsBelow - 1);
    }
    closedir(folder);
    if (name) {
        Package package = {poolString(search->pool, path), name, search->found};
        search->found = poolCopy(search->pool, &package, 1, sizeof package);
    }
}

const Package *packagesUnder(int root, const char *folder, Pool *pool)
{
    PackageSearch search = {root, pool, MAX_FOLDERS_LISTED, NULL};
    searchFolder(&search, folder, MAX_PACKAGE_DEPTH);
    return search.found;
}

size_t packageAbove(int root, const char *path)
{
    Pool pool = {0};
    PackageSearch search = {root, &pool, MAX_FOLDERS_LISTED, NULL};
    size_t length = lengthBeforeBuildFolder(path);
    while (!search.found && length-- > 1)
        if (path[length] == '/')
            searchFolder(&search, poolFormat(&pool, "%.*s", (int)length, path), 0);
    poolFree(&pool);
    return search.found ? length : 0;
}

bool namesPackage(const char *text, const char *package)
{
    size_t length = strlen(package);
    for (const char *at = text; length > 0 && (at = strstr(at, package)); at++)
        if ((at == text || at[-1] == '/') && at[length] == '-' &&
            isdigit((unsigned char)at[length + 1]))
            return true;
    return false;
}
