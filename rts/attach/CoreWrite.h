/* Writes an ELF core of chosen parts of a Memory. */
#pragma once

#include "attach/CoreImage.h"

/* Segments give start, end, stored and flags; each stored byte must be readable. The note's
 * mappings are listed for debuggers too. `path` is replaced whole or not at all. */
bool coreWrite(const char *path, Memory *memory, const Segment *segments, size_t count,
               const SavedNote *note, Error *error);
