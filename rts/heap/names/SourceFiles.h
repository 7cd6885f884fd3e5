/* The program's source files, where they are at hand.
 *
 * A file is looked for under the folder of --source, and then where it was compiled. The info-table
 * map does not say where that was, so its relative paths are tried from the program's folder and
 * each one above it. A file that is newer than the program may have been edited, and is not used.
 * The paths come from the target, so only regular files with the name of a source file are read.
 */
#pragma once

#include "base/Pool.h"
#include "base/Table.h"

#include <sys/stat.h>
#include <time.h>

enum { MAX_SOURCE_LINE_BYTES = 200 };

/* The text has no byte order mark, and ends in a NUL. */
typedef struct SourceFile {
    const char *text;
} SourceFile;

typedef struct SourceFiles {
    const char *folder; /* of --source, or NULL */
    int root;           /* the process's root folder, or -1 for our own */
    Table numbers;
    VECTOR(const SourceFile *) files; /* NULL: not at hand */
    size_t bytes;
} SourceFiles;

typedef struct SourceQuery {
    const char *path;
    const char *folder;  /* in which the compiler ran, or NULL */
    const char *program; /* the path of the executable or library */
    struct timespec built;
} SourceQuery;

/* NULL if the file is not at hand. It is read once, into the pool. */
const SourceFile *sourceFileFind(SourceFiles *files, Pool *pool, const SourceQuery *query);
/* A line, counted from 1, with its tabs expanded and no blanks at its end. A long one is cut, and
 * ends in "...". NULL if `file` is NULL, or has nothing on that line. */
const char *sourceFileLine(const SourceFile *file, unsigned long line, Pool *pool);

void sourceFilesUseRootOf(SourceFiles *files, int pid);
void sourceFilesFree(SourceFiles *files);

/* Opens a regular file for reading, or gives -1. An absolute path starts at the folder that `root`
 * has open, unless that is -1. */
int openUnderRoot(int root, const char *path, struct stat *status);
