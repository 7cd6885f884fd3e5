/* What the stages of the compiler share: Lexer.c, Parser.c, CodeGen.c, Assembler.c and Program.c.
 *
 * All memory comes from two arenas, so the first error can longjmp out of any stage. The stages
 * recurse only as deep as expressions nest, which the parser holds to MAX_NESTING. */
#pragma once

#include <setjmp.h>

#include "Arena.h"
#include "Primitives.h"
#include "Program.h"

typedef struct Expr Expr;

typedef enum { GLOBAL_DEFINITION, GLOBAL_CONSTRUCTOR, GLOBAL_PRIMITIVE } GlobalKind;

typedef struct Global {
    GlobalKind kind;
    const char *name;
    SourcePos pos;
    uint32_t arity;
    uint64_t strict;     /* bit i: parameter or field i is evaluated before the call */
    StgClosure *closure; /* a definition, or a constructor without fields */
    const StgInfo *info; /* a constructor */
    const Primitive *primitive;
    const Expr *definition;
    struct Global *next;
} Global;

/* There is one Identifier for each spelling. */
typedef struct Identifier {
    const char *text;
    int keyword; /* its TokenKind, or 0 */
    Global *global;
    struct Local *local; /* the innermost binding, during code generation */
    struct Identifier *next_in_bucket;
} Identifier;

/* A parameter, a pattern's variable or a binding. */
typedef struct Binder {
    Identifier *name; /* NULL for _ */
    SourcePos pos;
    bool strict;
    const Expr *value; /* in a statement */
    struct Binder *next;
} Binder;

typedef enum { STATEMENT_LET, STATEMENT_LETREC, STATEMENT_RUN } StatementKind;

typedef struct Statement {
    StatementKind kind;
    Binder *binders;
    struct Statement *next;
} Statement;

typedef struct Alternative {
    SourcePos pos;
    Identifier *constructor; /* or NULL */
    bool is_integer;
    int64_t integer;
    Binder *binders; /* the fields, or the one variable of a pattern that matches anything */
    uint32_t n_binders;
    const Expr *body;
    struct Alternative *next;
} Alternative;

typedef enum {
    TOKEN_END = 1,     /* of the file */
    TOKEN_DECLARATION, /* comes before a word in column 1 */
    TOKEN_VARIABLE,
    TOKEN_CONSTRUCTOR,
    TOKEN_INTEGER,
    TOKEN_STRING,
    /* keywords */
    TOKEN_DATA,
    TOKEN_LET,
    TOKEN_LETREC,
    TOKEN_IN,
    TOKEN_CASE,
    TOKEN_OF,
    TOKEN_IF,
    TOKEN_THEN,
    TOKEN_ELSE,
    TOKEN_DO,
    TOKEN_WILDCARD,
    /* punctuation; each comes before its prefixes */
    TOKEN_ARROW,
    TOKEN_BIND,
    TOKEN_OR,
    TOKEN_AND,
    TOKEN_EQ,
    TOKEN_NE,
    TOKEN_LE,
    TOKEN_GE,
    TOKEN_LT,
    TOKEN_GT,
    TOKEN_PLUS,
    TOKEN_MINUS,
    TOKEN_TIMES,
    TOKEN_DIVIDE,
    TOKEN_MODULO,
    TOKEN_EQUALS,
    TOKEN_BAR,
    TOKEN_BANG,
    TOKEN_LAMBDA,
    TOKEN_SEMICOLON,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_OPEN_BRACE,
    TOKEN_CLOSE_BRACE,
    N_TOKEN_KINDS,
} TokenKind;

typedef enum {
    EXPR_INTEGER,
    EXPR_STRING,
    EXPR_NAME,
    EXPR_APPLY,
    EXPR_LAMBDA,
    EXPR_BLOCK,
    EXPR_CASE,
    EXPR_IF,
    EXPR_ARITHMETIC,
    EXPR_CONDITION, /* a comparison, && or || */
} ExprKind;

struct Expr {
    ExprKind kind;
    TokenKind operation;
    SourcePos pos;
    uint32_t n;      /* of arguments or parameters */
    uint32_t height; /* of the tree below */
    union {
        int64_t integer;
        const char *string;
        Identifier *name;
        const Expr **arguments;
        Binder *parameters;
        Statement *statements;
        Alternative *alternatives;
        const Expr *condition;
    };
    const Expr *left;  /* the function, body, scrutinee, first operand or `then` branch */
    const Expr *right; /* the second operand or `else` branch */
};

typedef struct {
    TokenKind kind;
    SourcePos pos;
    union {
        Identifier *name;
        int64_t integer;
        const char *string;
    };
} Token;

enum { IDENTIFIER_BUCKETS = 1 << 13 };

typedef struct {
    RtsArena scratch; /* freed when compilation ends */
    RtsArena output;  /* becomes the program */
    RtsError *error;
    jmp_buf failed;
    const char *next, *end; /* the text still to be read */
    SourcePos pos;          /* of next */
    bool declaration_announced;
    Token token; /* the parser's look-ahead */
    uint32_t nesting;
    Identifier **buckets;
    Global *definitions, **definitions_end;
} Compiler;

/* Program.c */
_Noreturn void compileError(Compiler *c, SourcePos pos, const char *format, ...) PRINTF_LIKE(3, 4);
void *scratchAlloc(Compiler *c, size_t bytes);
void *outputAlloc(Compiler *c, size_t bytes);
Global *declareGlobal(Compiler *c, Identifier *name, GlobalKind kind, SourcePos pos);

/* Lexer.c */
void startLexer(Compiler *c, const char *text, size_t length);
Identifier *internIdentifier(Compiler *c, const char *text, size_t length);
Token readToken(Compiler *c);
const char *tokenSpelling(TokenKind kind);

/* Parser.c: fills in c->definitions, and declares every global. */
void parseDeclarations(Compiler *c);

/* CodeGen.c: gives every definition its closure and code. */
void generateCode(Compiler *c);
