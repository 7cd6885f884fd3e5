/* Where a report goes. Opening changes nothing in a file that exists: its old contents last until
 * outputBegin, so a run that never starts destroys nothing. */
#pragma once

#include "heap/Error.h"
#include "report/Text.h"

#include <sys/types.h>

/* A zeroed Output is closed. */
typedef struct Output {
    const char *path; /* NULL while closed */
    int descriptor;
    bool borrowed; /* stdout or stderr: never emptied or closed */
    bool regular, created, begun;
    dev_t device;
    ino_t inode;
    off_t written;
} Output;

/* `path` must outlive the Output. */
bool outputOpen(Output *output, const char *path, Error *error);
/* STDOUT_FILENO or STDERR_FILENO. */
Output outputStandard(int descriptor);
/* Would the two overwrite each other? */
bool outputsCollide(const Output *a, const Output *b);

/* Empties the file, the first time. */
bool outputBegin(Output *output, Error *error);
/* Appends the whole text. If that fails, a file is cut back to where it ended before. */
bool outputWrite(Output *output, const Text *text, Error *error);
/* Removes a file that we created and never began. Some file systems report a full disk only here.
 */
bool outputClose(Output *output, Error *error);

/* A terminal that understands escape sequences. */
bool outputIsTerminal(const Output *output);
/* 0 unless it is a terminal that knows its width. */
unsigned outputColumns(const Output *output);
