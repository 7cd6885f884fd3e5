#include "heap/names/RecordSyntax.h"

#include <stdint.h>
#include <string.h>

static bool isDoubleColon(Token token)
{
    return (token.length >= 2 && memcmp(token.text, "::", 2) == 0) || tokenIs(token, "∷");
}

/* Reads the marks before a field's type, and gives the token after them. */
static Token readMarks(const char **cursor, RecordField *field)
{
    Token token = nextToken(cursor);
    field->unpack = tokenIs(token, "UNPACK");
    field->noUnpack = tokenIs(token, "NOUNPACK");
    if (field->unpack || field->noUnpack)
        token = nextToken(cursor);
    field->strict = tokenIs(token, "!");
    field->lazy = tokenIs(token, "~");
    return field->strict || field->lazy ? nextToken(cursor) : token;
}

/* Reads a type from its first token on. Gives the comma or the brace after it, or else an empty
 * token. An atom is one name, or ends at its closing bracket; that last token is given. */
static Token readType(const char **cursor, Token token, bool isAtom, RecordField *field)
{
    int depth = 0;
    for (; tokenIs(token, "("); depth++)
        token = nextToken(cursor);
    if (tokenIs(token, "["))
        field->type = token;
    else if (isUpper(token.text[0]))
        field->type = unqualified(token);
    field->isVariable = isLower(token.text[0]) && !tokenIs(token, "forall");

    /* An operator or a comma outside the type's arguments makes it another type. */
    bool isFunction = false, isOther = false;
    for (int outer = depth; token.length; token = nextToken(cursor)) {
        if (depth == 0 && isAnyOf(token, ",}"))
            break;
        if (token.text[0] == '#' || isAnyOf(token, "{}"))
            return (Token){0};
        depth += isAnyOf(token, "([") - isAnyOf(token, ")]");
        if (isAtom && depth <= 0)
            break;
        outer = depth < outer ? depth : outer;
        if (depth > outer)
            continue;
        bool isArrow = tokenIs(token, "->") || tokenIs(token, "→");
        isFunction |= isArrow;
        isOther |= isSymbol(token.text[0]) || isAnyOf(token, ",`") || token.text[0] & 0x80;
    }
    if (isFunction || isOther) {
        field->type = isFunction ? (Token){"->", 2} : (Token){0};
        field->isVariable = false;
    }
    return token;
}

typedef enum Braces { BRACES_OTHER, BRACES_UNREADABLE, BRACES_RECORD } Braces;

/* From after the opening brace. Expressions and patterns have braces too, but no "::" there. */
static Braces readFields(const char *cursor, Record *record)
{
    record->count = 0;
    for (Braces failure = BRACES_OTHER;; failure = BRACES_UNREADABLE) {
        size_t first = record->count;
        Token token;
        do {
            Token name = nextToken(&cursor);
            if (name.text[0] == '#' || record->count == MAX_RECORD_FIELDS)
                return BRACES_UNREADABLE;
            if (!isLower(name.text[0]) && !(name.text[0] & 0x80))
                return failure;
            record->fields[record->count++] = (RecordField){.name = name};
            token = nextToken(&cursor);
        } while (tokenIs(token, ","));
        if (!isDoubleColon(token))
            return failure;
        if (token.text[0] == ':') /* a mark may follow it at once */
            cursor = token.text + 2;
        RecordField shared = {0};
        token = readType(&cursor, readMarks(&cursor, &shared), false, &shared);
        for (size_t i = first; i < record->count; i++) {
            shared.name = record->fields[i].name;
            record->fields[i] = shared;
        }
        if (!tokenIs(token, ","))
            return tokenIs(token, "}") ? BRACES_RECORD : BRACES_UNREADABLE;
    }
}

/* The column of a token that is the first of its line, from 0; SIZE_MAX for any other. */
static size_t indentOf(const char *source, Token token)
{
    const char *at = token.text;
    while (at > source && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == source || at[-1] == '\n' ? (size_t)(token.text - at) : SIZE_MAX;
}

/* From after the name of a constructor, in a declaration with that indent. */
static bool readPositional(const char *source, const char *cursor, size_t indent, Record *record)
{
    for (record->count = 0; record->count < MAX_RECORD_FIELDS; record->count++) {
        const char *ahead = cursor;
        Token next = nextToken(&ahead);
        if (next.text[0] == '#')
            return false;
        bool isPragma = tokenIs(next, "UNPACK") || tokenIs(next, "NOUNPACK");
        if (!next.length || isAnyOf(next, "|;") || tokenIs(next, "deriving") ||
            (!isPragma && indentOf(source, next) <= indent))
            return true;
        RecordField *field = &record->fields[record->count];
        *field = (RecordField){0};
        Token first = readMarks(&cursor, field);
        if (!(isUpper(first.text[0]) || isLower(first.text[0]) || isAnyOf(first, "([")) ||
            !readType(&cursor, first, true, field).length)
            return false;
    }
    return false;
}

typedef struct Scan {
    const char *source, *cursor;
    Token previous, token;
    size_t dataIndent; /* of the `data` declaration that the token is in, or SIZE_MAX */
    size_t lineIndent;
} Scan;

static bool scanNext(Scan *scan)
{
    scan->previous = scan->token;
    scan->token = nextToken(&scan->cursor);
    bool isInSource = scan->token.text + scan->token.length == scan->cursor;
    size_t indent = isInSource ? indentOf(scan->source, scan->token) : SIZE_MAX;
    scan->lineIndent = indent == SIZE_MAX ? scan->lineIndent : indent;
    if (tokenIs(scan->token, "data"))
        scan->dataIndent = scan->lineIndent;
    else if (indent <= scan->dataIndent && indent != SIZE_MAX)
        scan->dataIndent = SIZE_MAX;
    return scan->token.length > 0;
}

/* BRACES_RECORD if the token declares a constructor whose fields can be read. */
static Braces readConstructor(const Scan *scan, Record *record)
{
    const char *ahead = scan->cursor;
    Token next = nextToken(&ahead);
    if (isDoubleColon(next)) /* as in a GADT */
        next = nextToken(&ahead);
    bool hasContext = tokenIs(scan->previous, "=>") || tokenIs(scan->previous, "⇒");
    Braces braces = BRACES_OTHER;
    if (tokenIs(next, "{"))
        braces = readFields(ahead, record);
    else if (scan->dataIndent != SIZE_MAX && isAnyOf(scan->previous, "=|."))
        braces = readPositional(scan->source, scan->cursor, scan->dataIndent, record)
                     ? BRACES_RECORD
                     : BRACES_UNREADABLE;
    /* A context adds its dictionaries before the fields. */
    return braces == BRACES_RECORD && hasContext ? BRACES_UNREADABLE : braces;
}

bool recordFind(const char *source, const char *module, const char *constructor, Record *record)
{
    Scan scan = {source, source, .dataIndent = SIZE_MAX}, found = {0};
    Token name = {"Main", 4};
    bool named = false;
    while (scanNext(&scan)) {
        if (!named && tokenIs(scan.previous, "module")) {
            name = scan.token;
            named = true;
        }
        Braces braces =
            tokenIs(scan.token, constructor) ? readConstructor(&scan, record) : BRACES_OTHER;
        if (braces == BRACES_OTHER)
            continue;
        if (found.source || braces == BRACES_UNREADABLE)
            return false;
        found = scan;
    }
    return found.source && tokenIs(name, module) &&
           readConstructor(&found, record) == BRACES_RECORD;
}
