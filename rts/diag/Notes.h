/* What a study has to say beside its findings: whatever was approximate, skipped or untested. */
#pragma once

#include "diag/Results.h"
#include "diag/Strings.h"

typedef struct Notes {
    VECTOR(const char *) texts;
    size_t skips;
} Notes;

/* A text that is there already is not added again. Lack of memory fails the pool of `strings`. */
void notesAdd(Notes *notes, Strings *strings, const char *text);
void notesAddSkipped(Notes *notes, Strings *strings, const Error *cause);
/* Gives the report these notes, after those of `first` that are not NULL. */
void notesList(const Notes *notes, const char *const first[], size_t firstCount, Pool *pool,
               Report *report);
