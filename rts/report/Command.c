#include "report/Command.h"

#include <string.h>

bool scanRtsFlag(RtsScanner *scanner, const char *word)
{
    if (scanner->finished)
        return false;
    if (strcmp(word, "--RTS") == 0 || strcmp(word, "--") == 0)
        *scanner = (RtsScanner){.finished = true};
    else if (strcmp(word, "+RTS") == 0 || strcmp(word, "-RTS") == 0)
        scanner->inSection = word[0] == '+';
    else
        return scanner->inSection;
    return false;
}

char **commandToShow(Pool *pool, char *const command[], bool values)
{
    size_t count = 0, shown = 0;
    while (command[count])
        count++;
    char **words = poolAlloc(pool, count + 2, sizeof *words);
    RtsScanner scanner = {0};
    for (size_t i = 0; words && i < count; i++) {
        if (i > 0 && !values) {
            if (!scanRtsFlag(&scanner, command[i]) || command[i][0] != '-')
                continue;
            if (shown == 1)
                words[shown++] = "+RTS";
        }
        words[shown++] = (char *)poolString(pool, command[i]);
    }
    return pool->failed ? NULL : words;
}
