#include "heap/names/SourceSearch.h"

#include "heap/names/ZDecode.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LINES_AWAY = 8 };

typedef struct Line {
    const char *text; /* NULL after the last */
    size_t length;
    unsigned long number;
} Line;

static Line lineAt(const char *text, unsigned long number)
{
    return (Line){text, text ? strcspn(text, "\n") : 0, number};
}

static Line nextLine(Line line)
{
    return lineAt(line.text[line.length] ? line.text + line.length + 1 : NULL, line.number + 1);
}

static bool namesAny(Line line, const char *const *words)
{
    const char *comment = memmem(line.text, line.length, "-- ", 3);
    size_t length = comment ? (size_t)(comment - line.text) : line.length;
    while (*words && !memmem(line.text, length, *words, strlen(*words)))
        words++;
    return *words != NULL;
}

static bool isInName(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '\'';
}

static size_t nameLength(const char *text)
{
    size_t length = 0;
    while (isInName(text[length]))
        length++;
    return length;
}

static bool beginsDeclaration(Line line)
{
    return isInName(line.text[0]) || line.text[0] == '(';
}

unsigned long lineNaming(const SourceFile *source, unsigned long from, const char *const *words)
{
    unsigned long earlier = 0;
    for (Line line = lineAt(source->text, 1); line.text && line.number <= from + MAX_LINES_AWAY;
         line = nextLine(line)) {
        if (beginsDeclaration(line) && line.number > from)
            break;
        if (beginsDeclaration(line))
            earlier = 0;
        if (line.number + MAX_LINES_AWAY < from || !namesAny(line, words))
            continue;
        if (line.number >= from)
            return line.number;
        earlier = line.number;
    }
    return earlier;
}

unsigned long lineEnclosing(const SourceFile *source, unsigned long from, const char *const *words)
{
    unsigned long found = 0;
    size_t foundIndent = 0;
    for (Line line = lineAt(source->text, 1); line.text && line.number <= from;
         line = nextLine(line)) {
        size_t indent = strspn(line.text, " \t");
        if (indent <= foundIndent && indent < strcspn(line.text, "\r\n"))
            found = 0;
        if (namesAny(line, words)) {
            found = line.number;
            foundIndent = indent;
        }
    }
    return found;
}

static bool mentions(const char *text, const char *name, size_t length)
{
    for (const char *at = text; *at; at += nameLength(at) ?: 1)
        if (nameLength(at) == length && memcmp(at, name, length) == 0)
            return true;
    return false;
}

unsigned long lineOfCallee(const SourceFile *source, const char *call, const char *const *words,
                           char *name, size_t nameSize)
{
    bool isCalled = false;
    for (Line line = lineAt(source->text, 1); line.text; line = nextLine(line)) {
        if (beginsDeclaration(line)) {
            size_t length = nameLength(line.text);
            snprintf(name, nameSize, "%.*s", (int)length, line.text);
            isCalled = strcmp(name, "import") != 0 && mentions(call, line.text, length);
        }
        if (isCalled && namesAny(line, words))
            return line.number;
    }
    return 0;
}

void visitImports(const SourceFile *source, void (*visit)(void *context, const char *module),
                  void *context)
{
    for (Line line = lineAt(source->text, 1); line.text; line = nextLine(line)) {
        if (strncmp(line.text, "import ", strlen("import ")) != 0)
            continue;
        const char *start = line.text, *end = line.text + line.length;
        while (start < end && !isupper((unsigned char)*start))
            start++;
        char module[MAX_NAME_BYTES];
        snprintf(module, sizeof module, "%.*s", (int)strcspn(start, " \t\r\n("), start);
        visit(context, module);
    }
}
