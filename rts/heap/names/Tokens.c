#include "heap/names/Tokens.h"

bool tokenIs(Token token, const char *text)
{
    return token.length == strlen(text) &&
           (!token.length || !memcmp(token.text, text, token.length));
}

static bool isInName(char c)
{
    return isUpper(c) || isLower(c) || (c >= '0' && c <= '9') || c == '\'' || c & 0x80;
}

static const char *afterBlockComment(const char *at)
{
    for (unsigned depth = 0; *at;) {
        bool opens = at[0] == '{' && at[1] == '-', closes = at[0] == '-' && at[1] == '}';
        at += opens || closes ? 2 : 1;
        depth += opens;
        if (closes && --depth == 0)
            break;
    }
    return at;
}

/* "UNPACK" or "NOUNPACK", if the comment at `at` is such a pragma; else it is empty. */
static Token pragmaAt(const char *at)
{
    const char *word = at[2] == '#' ? at + 3 + strspn(at + 3, " \t\r\n") : "";
    if (strncasecmp(word, "UNPACK", 6) == 0)
        return (Token){"UNPACK", 6};
    return strncasecmp(word, "NOUNPACK", 8) == 0 ? (Token){"NOUNPACK", 8} : (Token){0};
}

static const char *afterToken(const char *at)
{
    if (*at == '"') {
        for (at++; *at && *at != '"' && *at != '\n'; at++)
            at += at[0] == '\\' && at[1];
        return at + (*at == '"');
    }
    if (at[0] == '\'' && at[1] && at[2] && (at[1] == '\\' ? at[3] : at[2]) == '\'')
        return at + (at[1] == '\\' ? 4 : 3);
    if (isSymbol(*at)) {
        while (isSymbol(*at))
            at++;
        return at;
    }
    if (!isInName(*at) || *at == '\'')
        return at + (*at != '\0');
    for (bool qualified = true; qualified; at += qualified) {
        qualified = isUpper(*at);
        while (isInName(*at))
            at++;
        if (qualified && at[0] == '.' && isSymbol(at[1]))
            return afterToken(at);
        qualified = qualified && at[0] == '.' && (isUpper(at[1]) || isLower(at[1]));
    }
    return at + strspn(at, "#");
}

Token nextToken(const char **cursor)
{
    for (const char *at = *cursor;;) {
        at += strspn(at, " \t\r\n\f");
        size_t dashes = strspn(at, "-");
        if (dashes >= 2 && !isSymbol(at[dashes])) {
            at = strchrnul(at, '\n');
        } else if (at[0] == '{' && at[1] == '-') {
            Token pragma = pragmaAt(at);
            *cursor = at = afterBlockComment(at);
            if (pragma.length)
                return pragma;
        } else {
            *cursor = afterToken(at);
            return (Token){at, *cursor - at};
        }
    }
}

bool isAnyOf(Token token, const char *characters)
{
    return token.length == 1 && strchr(characters, token.text[0]);
}

Token unqualified(Token name)
{
    const char *dot = memrchr(name.text, '.', name.length);
    return dot ? (Token){dot + 1, name.text + name.length - dot - 1} : name;
}
