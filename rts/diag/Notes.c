#include "diag/Notes.h"

#include <stdio.h>

enum { SKIPS_NOTED = 8 };

void notesAdd(Notes *notes, Strings *strings, const char *text)
{
    const char *kept = stringsKeep(strings, text);
    for (size_t i = 0; i < notes->texts.count; i++)
        if (notes->texts.items[i] == kept)
            return;
    strings->pool.failed |= !VECTOR_PUSH(notes->texts, kept);
}

/* A cause may quote an address, so a long run could give any number of them. */
void notesAddSkipped(Notes *notes, Strings *strings, const Error *cause)
{
    char note[sizeof cause->message + 32];
    snprintf(note, sizeof note, "A sample was skipped: %s", cause->message);
    size_t before = notes->texts.count;
    notesAdd(notes, strings, notes->skips < SKIPS_NOTED ? note : "Further samples were skipped");
    notes->skips += notes->texts.count - before;
}

void notesList(const Notes *notes, const char *const first[], size_t firstCount, Pool *pool,
               Report *report)
{
    const char **list = poolAlloc(pool, firstCount + notes->texts.count, sizeof *list);
    report->notes = list;
    report->noteCount = 0;
    for (size_t i = 0; list && i < firstCount; i++)
        if (first[i])
            list[report->noteCount++] = first[i];
    for (size_t i = 0; list && i < notes->texts.count; i++)
        list[report->noteCount++] = notes->texts.items[i];
}
