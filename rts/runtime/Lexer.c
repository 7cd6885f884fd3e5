/* Text to tokens. A line ends with LF, CRLF or CR. Columns count characters, a tab as one. */
#include "Compiler.h"

#include <string.h>

enum { MAX_NAME_LENGTH = 200 };

static const char *const spellings[N_TOKEN_KINDS] = {
    [TOKEN_DATA] = "data",    [TOKEN_LET] = "let",       [TOKEN_LETREC] = "letrec",
    [TOKEN_IN] = "in",        [TOKEN_CASE] = "case",     [TOKEN_OF] = "of",
    [TOKEN_IF] = "if",        [TOKEN_THEN] = "then",     [TOKEN_ELSE] = "else",
    [TOKEN_DO] = "do",        [TOKEN_WILDCARD] = "_",    [TOKEN_ARROW] = "->",
    [TOKEN_BIND] = "<-",      [TOKEN_OR] = "||",         [TOKEN_AND] = "&&",
    [TOKEN_EQ] = "==",        [TOKEN_NE] = "/=",         [TOKEN_LE] = "<=",
    [TOKEN_GE] = ">=",        [TOKEN_LT] = "<",          [TOKEN_GT] = ">",
    [TOKEN_PLUS] = "+",       [TOKEN_MINUS] = "-",       [TOKEN_TIMES] = "*",
    [TOKEN_DIVIDE] = "/",     [TOKEN_MODULO] = "%",      [TOKEN_EQUALS] = "=",
    [TOKEN_BAR] = "|",        [TOKEN_BANG] = "!",        [TOKEN_LAMBDA] = "\\",
    [TOKEN_SEMICOLON] = ";",  [TOKEN_OPEN] = "(",        [TOKEN_CLOSE] = ")",
    [TOKEN_OPEN_BRACE] = "{", [TOKEN_CLOSE_BRACE] = "}",
};

const char *tokenSpelling(TokenKind kind)
{
    return spellings[kind];
}

Identifier *internIdentifier(Compiler *c, const char *text, size_t length)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    Identifier **bucket = &c->buckets[hash % IDENTIFIER_BUCKETS];
    for (Identifier *id = *bucket; id; id = id->next_in_bucket) {
        if (strncmp(id->text, text, length) == 0 && id->text[length] == '\0')
            return id;
    }
    Identifier *id = scratchAlloc(c, sizeof *id);
    id->text = memcpy(outputAlloc(c, length + 1), text, length);
    id->next_in_bucket = *bucket;
    return *bucket = id;
}

static bool startsWith(const Compiler *c, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(c->end - c->next) >= length && memcmp(c->next, text, length) == 0;
}

void startLexer(Compiler *c, const char *text, size_t length)
{
    c->next = text;
    c->end = text + length;
    if (startsWith(c, "\xef\xbb\xbf"))
        c->next += 3;
    if (startsWith(c, "\xff\xfe") || startsWith(c, "\xfe\xff"))
        compileError(c, c->pos, "the file is in UTF-16; save it as UTF-8");
    c->buckets = scratchAlloc(c, IDENTIFIER_BUCKETS * sizeof(Identifier *));
    for (int kind = TOKEN_DATA; kind <= TOKEN_WILDCARD; kind++)
        internIdentifier(c, spellings[kind], strlen(spellings[kind]))->keyword = kind;
}

/* -1 at the end of the file. */
static int peek(const Compiler *c)
{
    return c->next < c->end ? (uint8_t)*c->next : -1;
}

static bool atLineEnd(const Compiler *c)
{
    return peek(c) < 0 || peek(c) == '\n' || peek(c) == '\r';
}

static void skip(Compiler *c, size_t bytes)
{
    for (; bytes > 0; bytes--) {
        uint8_t byte = *c->next++;
        if (byte == '\n' || (byte == '\r' && peek(c) != '\n')) {
            c->pos.line++;
            c->pos.column = 1;
        } else if ((byte & 0xc0) != 0x80) {
            c->pos.column++;
        }
    }
}

static void skipBlockComment(Compiler *c)
{
    SourcePos start = c->pos;
    size_t depth = 0;
    do {
        if (peek(c) < 0)
            compileError(c, start, "syntax error: this comment has no closing '-}'");
        int change = startsWith(c, "{-") - startsWith(c, "-}");
        depth += change;
        skip(c, change ? 2 : 1);
    } while (depth > 0);
}

static void skipSpace(Compiler *c)
{
    for (;;) {
        if (startsWith(c, "--")) {
            while (!atLineEnd(c))
                skip(c, 1);
        } else if (startsWith(c, "{-")) {
            skipBlockComment(c);
        } else if (peek(c) == ' ' || (peek(c) >= '\t' && peek(c) <= '\r')) {
            skip(c, 1);
        } else {
            return;
        }
    }
}

static bool isDigit(int ch)
{
    return ch >= '0' && ch <= '9';
}

static bool isUpper(int ch)
{
    return ch >= 'A' && ch <= 'Z';
}

static bool startsWord(int ch)
{
    return isUpper(ch) || (ch >= 'a' && ch <= 'z') || ch == '_';
}

static Token readWord(Compiler *c)
{
    Token token = {.kind = isUpper(peek(c)) ? TOKEN_CONSTRUCTOR : TOKEN_VARIABLE, .pos = c->pos};
    const char *start = c->next;
    while (startsWord(peek(c)) || isDigit(peek(c)) || peek(c) == '\'')
        skip(c, 1);
    if (c->next - start > MAX_NAME_LENGTH)
        compileError(c, token.pos, "this name is too long: the limit is %d characters",
                     MAX_NAME_LENGTH);
    token.name = internIdentifier(c, start, c->next - start);
    if (token.name->keyword)
        token.kind = token.name->keyword;
    return token;
}

static Token readInteger(Compiler *c)
{
    Token token = {.kind = TOKEN_INTEGER, .pos = c->pos};
    for (; isDigit(peek(c)) || peek(c) == '_'; skip(c, 1)) {
        if (peek(c) != '_' &&
            (__builtin_mul_overflow(token.integer, 10, &token.integer) ||
             __builtin_add_overflow(token.integer, peek(c) - '0', &token.integer)))
            compileError(c, token.pos, "this integer does not fit in 64 bits");
    }
    if (startsWord(peek(c)) || peek(c) == '.')
        compileError(c, token.pos, "syntax error: a number must be a decimal integer");
    return token;
}

static char readEscape(Compiler *c)
{
    SourcePos start = c->pos;
    skip(c, 1);
    int ch = peek(c);
    if (ch != 'n' && ch != 't' && ch != '\\' && ch != '"')
        compileError(c, start, "syntax error: unknown escape; use \\n, \\t, \\\\ or \\\"");
    return ch == 'n' ? '\n' : ch == 't' ? '\t' : ch;
}

static Token readString(Compiler *c)
{
    Token token = {.kind = TOKEN_STRING, .pos = c->pos};
    skip(c, 1);
    const char *end = c->next;
    while (end < c->end && *end != '"')
        end += *end == '\\' && end + 1 < c->end ? 2 : 1;
    char *out = outputAlloc(c, end - c->next + 1);
    token.string = out;
    for (; peek(c) != '"'; skip(c, 1)) {
        if (atLineEnd(c))
            compileError(c, token.pos, "syntax error: this string has no closing quote");
        if (peek(c) == '\0')
            compileError(c, c->pos, "syntax error: a string cannot hold a NUL byte");
        *out++ = peek(c) == '\\' ? readEscape(c) : peek(c);
    }
    skip(c, 1);
    return token;
}

static Token readPunctuation(Compiler *c)
{
    for (int kind = TOKEN_ARROW; kind < N_TOKEN_KINDS; kind++) {
        if (startsWith(c, spellings[kind])) {
            Token token = {.kind = kind, .pos = c->pos};
            skip(c, strlen(spellings[kind]));
            return token;
        }
    }
    if (peek(c) > ' ' && peek(c) <= '~')
        compileError(c, c->pos, "syntax error: unexpected character '%c'", peek(c));
    compileError(c, c->pos,
                 "syntax error: unexpected byte 0x%02x; outside strings and comments, a program is "
                 "plain ASCII",
                 peek(c));
}

Token readToken(Compiler *c)
{
    skipSpace(c);
    if (peek(c) < 0)
        return (Token){.kind = TOKEN_END, .pos = c->pos};
    if (startsWord(peek(c))) {
        c->declaration_announced = c->pos.column == 1 && !c->declaration_announced;
        if (c->declaration_announced)
            return (Token){.kind = TOKEN_DECLARATION, .pos = c->pos};
        return readWord(c);
    }
    if (isDigit(peek(c)))
        return readInteger(c);
    return peek(c) == '"' ? readString(c) : readPunctuation(c);
}
