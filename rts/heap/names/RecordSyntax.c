#include "heap/names/RecordSyntax.h"

#include <string.h>

static bool isDoubleColon(Token token)
{
    return (token.length >= 2 && memcmp(token.text, "::", 2) == 0) || tokenIs(token, "∷");
}

/* Reads a field's marks and type. Gives the comma or the brace after them, or else an empty token.
 */
static Token readType(const char **cursor, RecordField *field)
{
    Token token = nextToken(cursor);
    field->unpack = tokenIs(token, "UNPACK");
    field->noUnpack = tokenIs(token, "NOUNPACK");
    if (field->unpack || field->noUnpack)
        token = nextToken(cursor);
    field->strict = tokenIs(token, "!");
    field->lazy = tokenIs(token, "~");
    if (field->strict || field->lazy)
        token = nextToken(cursor);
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
        token = readType(&cursor, &shared);
        for (size_t i = first; i < record->count; i++) {
            shared.name = record->fields[i].name;
            record->fields[i] = shared;
        }
        if (!tokenIs(token, ","))
            return tokenIs(token, "}") ? BRACES_RECORD : BRACES_UNREADABLE;
    }
}

bool recordFind(const char *source, const char *module, const char *constructor, Record *record)
{
    const char *cursor = source, *found = NULL;
    Token previous = {0}, name = {"Main", 4};
    bool named = false;
    for (Token token; (token = nextToken(&cursor)).length; previous = token) {
        if (!named && tokenIs(previous, "module")) {
            name = token;
            named = true;
        }
        if (!tokenIs(token, constructor))
            continue;
        const char *ahead = cursor;
        Token next = nextToken(&ahead);
        if (isDoubleColon(next)) /* as in a GADT */
            next = nextToken(&ahead);
        Braces braces = tokenIs(next, "{") ? readFields(ahead, record) : BRACES_OTHER;
        if (braces == BRACES_OTHER)
            continue;
        /* A context adds its dictionaries before the fields. */
        if (found || braces == BRACES_UNREADABLE || tokenIs(previous, "=>") ||
            tokenIs(previous, "⇒"))
            return false;
        found = ahead;
    }
    return found && tokenIs(name, module) && readFields(found, record) == BRACES_RECORD;
}
