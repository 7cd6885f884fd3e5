/* Splits Haskell source into names, operators, brackets and literals. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* A part of the source. */
typedef struct Token {
    const char *text;
    size_t length; /* 0 at the end */
} Token;

/* Skips blanks, comments, and all pragmas but UNPACK and NOUNPACK. A name has its qualifier. */
Token nextToken(const char **cursor);

bool tokenIs(Token token, const char *text);
/* Whether it is just one of these characters. */
bool isAnyOf(Token token, const char *characters);
/* For a name: "insert" of "Data.Map.insert". */
Token unqualified(Token name);

static inline bool isUpper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool isLower(char c)
{
    return (c >= 'a' && c <= 'z') || c == '_';
}

static inline bool isSymbol(char c)
{
    return c && strchr("!#$%&*+./<=>?@\\^|-~:", c);
}
