/* The folders of a Haskell project: its top, and its packages.
 *
 * Each path here is absolute and has no "." or ".." in it. It starts at the folder that `root` has
 * open, or at our own root if that is -1. */
#pragma once

#include "base/Pool.h"

#include <sys/stat.h>

/* Opens a regular file for reading, or gives -1. */
int openUnderRoot(int root, const char *path, struct stat *status);

/* Takes "." and ".." out of an absolute path, without a look at any file. */
void tidyPath(char *path);

/* Each gives the length of the part of `path` that is such a folder, or 0 if there is none. The top
 * is that of the git checkout, or else the folder with cabal.project or stack.yaml. */
size_t projectTopAbove(int root, const char *path);
size_t packageAbove(int root, const char *path);

typedef struct Package {
    const char *folder, *name;
    const struct Package *next;
} Package;

/* The packages in a folder and a few levels below it, allocated from the pool. */
const Package *packagesUnder(int root, const char *folder, Pool *pool);

/* Whether a unit id or a path in a build folder, such as "shop-0.1-inplace", is of that package. */
bool namesPackage(const char *text, const char *package);
