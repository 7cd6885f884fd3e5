/* The note that makes an ELF core one of ours. Its layout is a promise: every release opens every
 * format that an earlier one wrote.
 *
 * It is a NoteHeader, then the NoteMappings, the NotePlaces, and strings that each end in a NUL.
 * A string is given by its offset; offset 0 means none. Numbers are little-endian.
 * A NotePlace whose address has its top bit set holds another fact: see heap/names/Names.h.
 *
 * In such a core, the part of a segment beyond its file size held nothing that matters (free
 * blocks, or zeros), and reads as zeros. What lies in no segment was not saved.
 */
#pragma once

#include "attach/core/Core.h"

#define SAVED_NOTE_OWNER "RTSCOPE"

enum { SAVED_NOTE_TYPE = 0x52545343, SAVED_FORMAT = 1 };

typedef struct NoteHeader {
    uint32_t format;
    uint32_t threadCount; /* debuggers need a thread, so one is written even if none is known */
    uint32_t mappingCount, placeCount;
    double time, seconds, pauseMs;
    uint64_t rssBytes;
    uint16_t afterMajorGc, inMidStep;
    uint32_t moment;
} NoteHeader;

typedef struct NoteMapping {
    uint64_t start, end, offset;
    uint32_t flags; /* PF_R, PF_W and PF_X */
    uint32_t name;
} NoteMapping;

typedef struct NotePlace {
    uint64_t address;
    uint32_t name, location, type, nameIsGuess;
} NotePlace;

_Static_assert(sizeof(NoteHeader) == 56 && sizeof(NoteMapping) == 32 && sizeof(NotePlace) == 24,
               "format 1 is fixed");

typedef struct SavedNote {
    CoreFacts facts;
    const Mapping *mappings;
    size_t mappingCount, threadCount;
} SavedNote;

/* The note's bytes, which the caller frees; NULL if memory ran out. */
char *savedNoteEncode(const SavedNote *note, size_t *size);
/* The result is allocated from `pool`. */
bool savedNoteDecode(const void *bytes, size_t size, Pool *pool, SavedNote *note, Error *error);
