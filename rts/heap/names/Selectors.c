#include "heap/names/Selectors.h"

#include "heap/names/ZDecode.h"

#include <stdlib.h>
#include <string.h>

static bool parseSelector(const Symbol *symbol, Pool *pool, Selector *selector)
{
    const char *text = symbol->name, *mark = strstr(text, "_zdfldZC");
    bool fieldIsLast = mark != NULL;
    mark = mark ? mark : strstr(text, "_zdselZC");
    HaskellName name;
    if (!mark || strcmp(text + symbolStemLength(text), "_info") != 0 || !haskellNameOf(text, &name))
        return false;
    char *first = name.name + strlen("$fld:"), *second = strchr(first, ':');
    if (!second)
        return false;
    *second++ = '\0';
    char package[MAX_NAME_BYTES] = "main";
    const char *packageEnd = strchr(text, '_');
    if (packageEnd < mark)
        zDecode(text, packageEnd - text, package, sizeof package);
    *selector =
        (Selector){poolFormat(pool, "%s:%s.%s", package, name.module, fieldIsLast ? first : second),
                   poolString(pool, fieldIsLast ? second : first), symbol};
    return true;
}

void selectorsLoad(Selectors *selectors, const Symbols *symbols, Pool *pool)
{
    if (selectors->loaded)
        return;
    VECTOR(Selector) found = {0};
    Selector selector;
    for (size_t i = 0; i < symbols->count; i++)
        if (parseSelector(&symbols->items[i], pool, &selector))
            pool->failed |= !VECTOR_PUSH(found, selector);
    const Selector *items =
        found.count ? poolCopy(pool, found.items, found.count, sizeof selector) : NULL;
    *selectors = (Selectors){items, items ? found.count : 0, true};
    free(found.items);
}

/* A selector evaluates its argument, and returns to code that has an empty frame. That code begins
 * by loading the field. With -prof, the frame has one word: the cost-centre stack. */
long pointerOfSelector(Memory *memory, const Symbol *selector, const Info *constructor)
{
    enum { MAX_SELECTOR_BYTES = 192, TAG = 1, ONE_OTHER_WORD = 0x41 };
    const uint64_t table[] = {constructor->profileWords ? ONE_OTHER_WORD : 0, CT_RET_SMALL};
    const Machine *machine = memoryMachine(memory);
    uint8_t code[MAX_SELECTOR_BYTES];
    size_t size = selector->size < sizeof code ? selector->size : sizeof code, at = sizeof table;
    if (constructor->constructorNumber != 0 || !memoryRead(memory, selector->address, code, size))
        return -1;
    while (at <= size && memcmp(code + at - sizeof table, table, sizeof table) != 0)
        at += machine->infoAlignment;
    long offset = at < size ? machine->firstLoadFromClosure(code + at, size - at) + TAG : 0;
    long pointer = offset / WORD_BYTES - constructor->wholeFirstPointer;
    return offset % WORD_BYTES == 0 && pointer >= 0 && pointer < constructor->pointers ? pointer
                                                                                       : -1;
}
