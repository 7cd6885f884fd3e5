/* The program's source files, where they are at hand.
 *
 * A file is looked for under the folder of --source, then where it was compiled: in the process's
 * root, and in ours. The path alone is often not enough. It is relative to a package, and two
 * packages may both have src/Types.hs; the info-table map does not say where it was compiled; and
 * inlined code has the path of another package's file. So every package of the project is tried,
 * and the file that agrees best with the program is taken: see SourceSpans.h.
 *
 * The paths come from the target, so only regular files with the name of a source file are read.
 */
#pragma once

#include "base/Table.h"
#include "heap/names/Project.h"
#include "heap/names/SourceSpans.h"

#include <time.h>

enum { MAX_SOURCE_LINE_BYTES = 200 };

typedef struct SourceFile {
    const char *text; /* with no byte order mark, ending in a NUL; NULL if it was passed over */
    const char *file; /* its path from the top of the project, or NULL */
    const char *unit; /* as in the query's spans */
} SourceFile;

typedef struct SourceFiles {
    const char *folder; /* of --source, or NULL */
    int root;           /* the process's root folder, or -1 for our own */
    Table numbers;      /* of `files`, by query */
    VECTOR(const SourceFile *) files;
    Table textNumbers; /* by device and inode */
    VECTOR(const char *) texts;
    size_t bytes;
    struct Project *projects;
    VECTOR(const char *) notes; /* on the first few files that were passed over */
} SourceFiles;

typedef struct SourceQuery {
    const char *path;
    const char *folder;  /* in which the compiler ran, or NULL */
    const char *program; /* the path of the executable or library */
    struct timespec built;
    SourceSpans spans; /* its strings must last as long as the pool */
} SourceQuery;

/* NULL if there is no such file. A file is read once, into the pool. */
const SourceFile *sourceFileFind(SourceFiles *files, Pool *pool, const SourceQuery *query);
/* A line, counted from 1, with its tabs expanded and no blanks at its end. A long one is cut, and
 * ends in "...". NULL if `file` is NULL, or has nothing on that line. */
const char *sourceFileLine(const SourceFile *file, unsigned long line, Pool *pool);

void sourceFilesUseRootOf(SourceFiles *files, int pid);
void sourceFilesFree(SourceFiles *files);
