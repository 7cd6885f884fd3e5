/* Writes an ELF core of chosen parts of a Memory. */
#pragma once

#include "attach/core/CoreImage.h"

/* Segments give start, end, stored and flags; each stored byte must be readable. The note's
 * mappings are listed for debuggers too. The core is a revision of the output. */
bool coreWrite(Output *output, Memory *memory, const Segment *segments, size_t count,
               const SavedNote *note, Error *error);
