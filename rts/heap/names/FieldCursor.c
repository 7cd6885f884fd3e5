#include "heap/names/FieldCursor.h"

#include "heap/Value.h"
#include "heap/names/FieldNames.h"

#include <stdio.h>
#include <stdlib.h>

FieldCursor fieldCursor(Heap *heap, const Closure *closure)
{
    const Info *info = closure->info;
    uint64_t count = isNullary(heap, closure) ? 0 : closure->size - info->firstPointer;
    return (FieldCursor){heap, closure, count ? declaredFields(heap, info) : NULL, 0, count};
}

/* The text may come from a damaged core. */
static bool nextDeclared(FieldCursor *cursor, ClosureField *field)
{
    const Info *info = cursor->closure->info;
    char *rest;
    if (!*cursor->declared)
        return false;
    *field = (ClosureField){.type = (FieldRep)*cursor->declared};
    uint64_t offset = strtoull(cursor->declared + 1, &rest, 10);
    unsigned long bytes = strtoul(rest + (*rest == '+'), &rest, 10);
    rest += *rest == ' ';
    size_t length = strcspn(rest, "\n");
    cursor->declared = rest + length + (rest[length] == '\n');
    if (offset / WORD_BYTES >= cursor->count || bytes - 1 >= WORD_BYTES - offset % WORD_BYTES ||
        (field->type == REP_POINTER) != (offset / WORD_BYTES < info->pointers))
        return false;
    snprintf(field->name, sizeof field->name, "%.*s", (int)length, rest);
    field->bytes = bytes;
    field->slot = offset / WORD_BYTES + 1;
    memcpy(&field->bits, (const char *)(cursor->closure->words + info->firstPointer) + offset,
           bytes);
    return true;
}

/* The numbers in boxes, and in the containers that we know, are whole words. */
static bool mayHoldSeveralFields(const Heap *heap, const Info *info, uint64_t word)
{
    enum { LEAST_NORMAL_FLOAT = 1 << 23 };
    const Layout *layout = heap->target->layout;
    if (layout->namesAtInfoPointer || info->known != KNOWN_NONE || strchr(info->name, '#'))
        return false;
    if (layout->since >= NARROW_INTEGERS_SINCE)
        return word > INT8_MAX;
    return (int64_t)word >= LEAST_NORMAL_FLOAT || (int64_t)word <= -LEAST_NORMAL_FLOAT;
}

bool nextField(FieldCursor *cursor, ClosureField *field)
{
    if (cursor->declared)
        return nextDeclared(cursor, field);
    if (cursor->next == cursor->count)
        return false;
    const Info *info = cursor->closure->info;
    uint64_t at = cursor->next++, word = cursor->closure->words[info->firstPointer + at];
    *field = (ClosureField){at < info->pointers                              ? REP_POINTER
                            : mayHoldSeveralFields(cursor->heap, info, word) ? REP_WORD
                                                                             : REP_NUMBER,
                            WORD_BYTES, at + 1, .bits = word};
    snprintf(field->name, sizeof field->name, "%s", fieldName(cursor->heap, info, at) ?: "");
    return true;
}
