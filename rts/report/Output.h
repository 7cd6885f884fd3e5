/* One place that a run writes to: a regular file, or a stream such as stdout, a pipe or a device.
 *
 * Opening changes nothing, so a run that fails or is killed leaves the last report as it was. A
 * file is replaced by a whole new one, which keeps its permissions and the symbolic links that lead
 * to it. See Note [Files that cannot be renamed over] for the exception. */
#pragma once

#include "base/Error.h"
#include "report/text/Text.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* A zeroed Output is closed. */
typedef struct Output {
    const char *path;  /* NULL while closed */
    bool isPrivate;    /* the caller sets this if only the owner may read the file */
    bool makesPrivate; /* the same, but a file that is there already keeps its permissions */
    bool isFile;       /* otherwise a stream, which cannot take back what it was given */
    int standard;      /* STDOUT_FILENO or STDERR_FILENO if it is that stream; otherwise 0 */
    /* The rest is private. */
    int descriptor; /* of the stream, or of the file as last written; -1 if there is none */
    int folder;     /* where the file is, once links have been followed; -1 if there is none */
    char name[NAME_MAX + 1];
    bool borrowed, inPlace, begun;
    struct stat found; /* what was there when it was opened; zero if nothing */
    FILE *spool;       /* a stream's latest revision */
} Output;

/* Fails if the path could not be written. "-" is stdout. `path` must outlive the Output. */
bool outputOpen(Output *output, const char *path, Error *error);
/* STDOUT_FILENO or STDERR_FILENO. It needs no closing. */
Output outputStandard(int descriptor);

/* Would the two overwrite each other? */
bool outputsCollide(const Output *a, const Output *b);
/* Would writing the output replace or change this regular file? */
bool outputIsFileOf(const Output *output, const struct stat *file);

/* Gives the output its final contents. If that fails, a file stays as it was. */
bool outputReplace(Output *output, const Text *text, Error *error);
/* Gives it contents that a later call may supersede. A file is replaced at once. A stream gets only
 * the last revision, from outputFinish, and none if outputReplace is called. */
bool outputRevise(Output *output, const struct iovec parts[], size_t count, Error *error);
/* For logs. The first call replaces a file, and later calls add to it, whole or not at all. */
bool outputAppend(Output *output, const Text *text, Error *error);

/* Closes it after a run that has ended. Some file systems report a full disk only here. */
bool outputFinish(Output *output, Error *error);
/* Closes it and writes nothing more. */
void outputClose(Output *output);

/* A terminal that understands escape sequences. */
bool outputIsTerminal(const Output *output);
/* The same, unless NO_COLOR is set. */
bool outputWantsColour(const Output *output);
/* 0 unless it is a terminal that knows its width. */
unsigned outputColumns(const Output *output);
