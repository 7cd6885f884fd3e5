/* Note [Text beside the runtime's structures]
 *
 * A core is saved in whole pages. Those of the C heap also hold the runtime's copy of the
 * arguments, what setenv was given, and any other string that a library allocated there. The first
 * thread's stack holds the environment.
 *
 * A reader needs only the pointers of a stack. In the C heap it needs numbers too, and the names of
 * interpreted constructors. So there every run of text goes that is too long to be a number, and
 * each argument, however short; only a thread's label stays, if it is a literal. With --values the
 * C heap stays as it is. */
#include "attach/core/CoreScrub.h"

#include "heap/Thread.h"
#include "heap/names/Literals.h"

#include <stdio.h>
#include <string.h>

enum {
    SHORTEST_TEXT = 7,     /* more than the bytes of a pointer or a count that are not zero */
    SHORTEST_ARGUMENT = 4, /* a shorter one could as well be a number in one of the structures */
};

static bool isInPointer(Memory *memory, Addr address)
{
    uint64_t word;
    return memoryWord(memory, address & -(Addr)WORD_BYTES, &word) && memoryMappingAt(memory, word);
}

/* UTF-8 never has 0xff, of which negative numbers are full. */
static bool isText(char byte)
{
    return ((unsigned char)byte >= ' ' && (unsigned char)byte != 0xff) || byte == '\n' ||
           byte == '\t';
}

static bool namesConstructor(const Target *target, const char *text, size_t length)
{
    for (size_t i = 0; i < target->infos.byId.count; i++) {
        const Info *info = target->infos.byId.items[i];
        size_t size = info->traits & IS_CONSTRUCTOR ? strlen(info->censusName) : 0;
        if (size > 0 && size <= length && memcmp(text + length - size, info->censusName, size) == 0)
            return true;
    }
    return false;
}

/* Before 9.6 the runtime has its own copy of each thread's label. */
static bool mayBeLiteralLabel(Heap *heap, const char *text, size_t length)
{
    char copy[MAX_LITERAL_LABEL];
    snprintf(copy, sizeof copy, "%.*s", (int)(length < sizeof copy ? length : 0), text);
    return heap->labels.count > 0 && copy[0] &&
           isLiteralOfProgram(heap->target, heap->memory, copy);
}

static void blankText(Heap *heap, Addr start, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        size_t first = at;
        while (at < size && isText(bytes[at]) && !isInPointer(heap->memory, start + at))
            at++;
        if (at - first >= SHORTEST_TEXT &&
            !namesConstructor(heap->target, bytes + first, at - first) &&
            !mayBeLiteralLabel(heap, bytes + first, at - first))
            memoryBlank(heap->memory, start + first, at - first);
    }
}

static void blankArgument(Memory *memory, Addr start, const char *bytes, size_t size,
                          const char *argument)
{
    size_t length = strlen(argument);
    for (const char *at = bytes;
         length >= SHORTEST_ARGUMENT && (at = memmem(at, bytes + size - at, argument, length + 1));
         at += length)
        memoryBlank(memory, start + (at - bytes), length);
}

void coreScrub(Heap *heap, Addr start, Addr end, char *const arguments[])
{
    Memory *memory = heap->memory;
    const Mapping *mapping = memoryMappingAt(memory, start);
    if (start == end || !mapping->writable || mapping->name[0] == '/' || heapIsIn(heap, mapping))
        return;
    if (strcmp(mapping->name, "[stack]") == 0) {
        for (Addr at = start; at < end; at += WORD_BYTES)
            if (!isInPointer(memory, at))
                memoryBlank(memory, at, WORD_BYTES);
        return;
    }
    /* stgrun copies no argument, and has the names of its closures here. */
    const char *bytes = memoryView(memory, start, end - start);
    if (!bytes || heap->target->showsData || heap->target->layout->namesAtInfoPointer)
        return;
    blankText(heap, start, bytes, end - start);
    for (; *arguments; arguments++)
        blankArgument(memory, start, bytes, end - start, *arguments);
}
