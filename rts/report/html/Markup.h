/* Words and names as HTML. Whatever they hold stays text. `open` and `close` are markup of our own,
 * and are appended only if there is something to put between them. */
#pragma once

#include "report/json/Document.h"

enum { NAME_COLUMNS = 200, NOTE_COLUMNS = 600 };

/* Frees the words. */
void htmlWords(Text *out, const char *open, Text *words, const char *close);
/* The same, with each `quoted command` as code. */
void htmlProse(Text *out, const char *open, Text *words, const char *close);
void htmlName(Text *out, const char *open, const char *name, size_t columns, const char *close);
/* An array of steps. A long one keeps its beginning and its last step. */
void htmlPath(Text *out, const char *open, const json_t *path, const char *close);
