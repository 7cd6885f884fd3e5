/* Tokens to expressions, by recursive descent. docs/language.md has the grammar. */
#include "Compiler.h"

#include <string.h>

#include "Assembler.h"

static const Expr *parseExpr(Compiler *c);

static Token advance(Compiler *c)
{
    Token token = c->token;
    c->token = readToken(c);
    return token;
}

static bool accept(Compiler *c, TokenKind kind)
{
    bool found = c->token.kind == kind;
    if (found)
        advance(c);
    return found;
}

static _Noreturn void unexpected(Compiler *c, const char *wanted)
{
    const Token *token = &c->token;
    const char *text = tokenSpelling(token->kind);
    if (token->kind == TOKEN_VARIABLE || token->kind == TOKEN_CONSTRUCTOR)
        text = token->name->text;
    if (text)
        compileError(c, token->pos, "syntax error: expected %s, but found '%s'", wanted, text);
    static const char *const descriptions[] = {
        [TOKEN_END] = "the end of the file",
        [TOKEN_DECLARATION] = "a new declaration (indent this line if it continues the last)",
        [TOKEN_INTEGER] = "a number",
        [TOKEN_STRING] = "a string",
    };
    compileError(c, token->pos, "syntax error: expected %s, but found %s", wanted,
                 descriptions[token->kind]);
}

static Token expect(Compiler *c, TokenKind kind, const char *wanted)
{
    if (c->token.kind != kind)
        unexpected(c, wanted);
    return advance(c);
}

static void checkNesting(Compiler *c, uint32_t depth, SourcePos pos)
{
    if (depth > MAX_NESTING)
        compileError(c, pos, "this expression nests too deeply: the limit is %d", MAX_NESTING);
}

/* Notes that the child is part of the parent, and returns it. */
static const Expr *adopt(Compiler *c, Expr *parent, const Expr *child)
{
    if (child->height >= parent->height)
        parent->height = child->height + 1;
    checkNesting(c, parent->height, parent->pos);
    return child;
}

static Expr *newExpr(Compiler *c, ExprKind kind, SourcePos pos)
{
    Expr *e = scratchAlloc(c, sizeof *e);
    e->kind = kind;
    e->pos = pos;
    return e;
}

static bool startsBinder(TokenKind kind)
{
    return kind == TOKEN_VARIABLE || kind == TOKEN_WILDCARD || kind == TOKEN_BANG;
}

static Binder *parseBinder(Compiler *c)
{
    Binder *binder = scratchAlloc(c, sizeof *binder);
    binder->strict = accept(c, TOKEN_BANG);
    binder->pos = c->token.pos;
    if (!accept(c, TOKEN_WILDCARD))
        binder->name = expect(c, TOKEN_VARIABLE, "a variable").name;
    return binder;
}

/* Adds to a list in which no name may occur twice, and returns its new length. */
static uint32_t appendBinder(Compiler *c, Binder **list, Binder *binder, uint32_t limit)
{
    uint32_t n = 1;
    for (; *list; list = &(*list)->next, n++) {
        if (binder->name && (*list)->name == binder->name)
            compileError(c, binder->pos, "'%s' is bound twice here", binder->name->text);
    }
    if (n > limit)
        compileError(c, binder->pos, "too many variables here: the limit is %u", limit);
    *list = binder;
    return n;
}

static uint32_t parseBinders(Compiler *c, Binder **list)
{
    uint32_t n = 0;
    while (startsBinder(c->token.kind))
        n = appendBinder(c, list, parseBinder(c), MAX_ARITY);
    return n;
}

/* Parameters, a separator and a body. With no parameters, it is just the body. */
static const Expr *parseFunction(Compiler *c, SourcePos pos, TokenKind separator)
{
    Expr *lambda = newExpr(c, EXPR_LAMBDA, pos);
    lambda->n = parseBinders(c, &lambda->parameters);
    expect(c, separator, separator == TOKEN_EQUALS ? "a parameter or '='" : "a parameter or '->'");
    const Expr *body = parseExpr(c);
    if (lambda->n == 0)
        return body;
    lambda->left = adopt(c, lambda, body);
    return lambda;
}

/* In braces: after an item, whether another follows. A last semicolon is allowed. */
static bool continuesBlock(Compiler *c)
{
    if (accept(c, TOKEN_SEMICOLON))
        return !accept(c, TOKEN_CLOSE_BRACE);
    expect(c, TOKEN_CLOSE_BRACE, "';' or '}'");
    return false;
}

static Statement *parseLet(Compiler *c, Expr *block)
{
    Statement *let = scratchAlloc(c, sizeof *let);
    let->kind = advance(c).kind == TOKEN_LET ? STATEMENT_LET : STATEMENT_LETREC;
    bool braces = accept(c, TOKEN_OPEN_BRACE);
    do {
        Binder *binder = parseBinder(c);
        binder->value = adopt(c, block, parseFunction(c, binder->pos, TOKEN_EQUALS));
        appendBinder(c, &let->binders, binder, MAX_SLOTS);
    } while (braces && continuesBlock(c));
    return let;
}

static const Expr *finishLetIn(Compiler *c, Expr *block, Statement *let)
{
    expect(c, TOKEN_IN, "'in'");
    block->statements = let;
    block->left = adopt(c, block, parseExpr(c));
    return block;
}

/* Whether the tokens ahead are `name <-`. */
static bool startsBind(Compiler *c)
{
    if (c->token.kind != TOKEN_VARIABLE && c->token.kind != TOKEN_WILDCARD)
        return c->token.kind == TOKEN_BANG;
    const char *next = c->next;
    SourcePos pos = c->pos;
    bool binds = readToken(c).kind == TOKEN_BIND;
    c->next = next;
    c->pos = pos;
    c->declaration_announced = false;
    return binds;
}

static Statement *parseStatement(Compiler *c, Expr *block)
{
    SourcePos pos = c->token.pos;
    const Expr *value = NULL;
    if (c->token.kind == TOKEN_LET || c->token.kind == TOKEN_LETREC) {
        Expr *inner = newExpr(c, EXPR_BLOCK, pos);
        Statement *let = parseLet(c, inner);
        if (c->token.kind != TOKEN_IN) {
            adopt(c, block, inner);
            return let;
        }
        value = finishLetIn(c, inner, let);
    }
    Statement *run = scratchAlloc(c, sizeof *run);
    run->kind = STATEMENT_RUN;
    if (!value && startsBind(c)) {
        run->binders = parseBinder(c);
        expect(c, TOKEN_BIND, "'<-'");
    } else {
        run->binders = scratchAlloc(c, sizeof(Binder));
        run->binders->pos = pos;
    }
    run->binders->value = adopt(c, block, value ? value : parseExpr(c));
    return run;
}

static const Expr *parseDo(Compiler *c)
{
    Expr *block = newExpr(c, EXPR_BLOCK, advance(c).pos);
    expect(c, TOKEN_OPEN_BRACE, "'{'");
    Statement **link = &block->statements;
    for (;;) {
        Statement *statement = parseStatement(c, block);
        if (continuesBlock(c)) {
            *link = statement;
            link = &statement->next;
            continue;
        }
        if (statement->kind != STATEMENT_RUN || statement->binders->name)
            compileError(c, statement->binders->pos,
                         "syntax error: a do block must end with an expression");
        block->left = statement->binders->value;
        return block;
    }
}

static Identifier *unitName(Compiler *c)
{
    return internIdentifier(c, "()", 2);
}

static void parsePattern(Compiler *c, Alternative *alternative)
{
    if (c->token.kind == TOKEN_CONSTRUCTOR) {
        alternative->constructor = advance(c).name;
        alternative->n_binders = parseBinders(c, &alternative->binders);
    } else if (accept(c, TOKEN_OPEN)) {
        expect(c, TOKEN_CLOSE, "')' (patterns take no parentheses)");
        alternative->constructor = unitName(c);
    } else if (c->token.kind == TOKEN_INTEGER || c->token.kind == TOKEN_MINUS) {
        int sign = accept(c, TOKEN_MINUS) ? -1 : 1;
        alternative->is_integer = true;
        alternative->integer = sign * expect(c, TOKEN_INTEGER, "a number").integer;
    } else if (startsBinder(c->token.kind)) {
        alternative->binders = parseBinder(c);
    } else {
        unexpected(c, "a pattern");
    }
    expect(c, TOKEN_ARROW,
           alternative->constructor ? "a variable or '->' (patterns do not nest)" : "'->'");
}

static const Expr *parseCase(Compiler *c)
{
    Expr *e = newExpr(c, EXPR_CASE, advance(c).pos);
    e->left = adopt(c, e, parseExpr(c));
    expect(c, TOKEN_OF, "'of'");
    expect(c, TOKEN_OPEN_BRACE, "'{'");
    Alternative **link = &e->alternatives;
    do {
        Alternative *alternative = scratchAlloc(c, sizeof *alternative);
        alternative->pos = c->token.pos;
        parsePattern(c, alternative);
        alternative->body = adopt(c, e, parseExpr(c));
        *link = alternative;
        link = &alternative->next;
    } while (continuesBlock(c));
    return e;
}

static const Expr *parseIf(Compiler *c)
{
    Expr *e = newExpr(c, EXPR_IF, advance(c).pos);
    e->condition = adopt(c, e, parseExpr(c));
    expect(c, TOKEN_THEN, "'then'");
    e->left = adopt(c, e, parseExpr(c));
    expect(c, TOKEN_ELSE, "'else'");
    e->right = adopt(c, e, parseExpr(c));
    return e;
}

static const Expr *parseLambda(Compiler *c)
{
    SourcePos pos = advance(c).pos;
    if (!startsBinder(c->token.kind))
        unexpected(c, "a parameter");
    return parseFunction(c, pos, TOKEN_ARROW);
}

/* NULL if no atom starts here. */
static const Expr *parseAtom(Compiler *c)
{
    TokenKind kind = c->token.kind;
    if (kind != TOKEN_OPEN && (kind < TOKEN_VARIABLE || kind > TOKEN_STRING))
        return NULL;
    Token token = advance(c);
    if (kind == TOKEN_OPEN && !accept(c, TOKEN_CLOSE)) {
        const Expr *inner = parseExpr(c);
        expect(c, TOKEN_CLOSE, "')'");
        return inner;
    }
    Expr *e = newExpr(c, EXPR_NAME, token.pos);
    if (kind == TOKEN_INTEGER) {
        e->kind = EXPR_INTEGER;
        e->integer = token.integer;
    } else if (kind == TOKEN_STRING) {
        e->kind = EXPR_STRING;
        e->string = token.string;
    } else {
        e->name = kind == TOKEN_OPEN ? unitName(c) : token.name;
    }
    return e;
}

static const Expr *parseApplication(Compiler *c)
{
    const Expr *function = parseAtom(c);
    if (!function)
        unexpected(c, "an expression");
    const Expr *argument = parseAtom(c);
    if (!argument)
        return function;
    Expr *e = newExpr(c, EXPR_APPLY, function->pos);
    e->left = adopt(c, e, function);
    e->arguments = scratchAlloc(c, 4 * sizeof(Expr *));
    for (; argument; argument = parseAtom(c)) {
        if (e->n == MAX_ARITY)
            compileError(c, argument->pos, "too many arguments: the limit is %d", MAX_ARITY);
        if (e->n == 4)
            e->arguments = memcpy(scratchAlloc(c, MAX_ARITY * sizeof(Expr *)), e->arguments,
                                  e->n * sizeof(Expr *));
        e->arguments[e->n++] = adopt(c, e, argument);
    }
    return e;
}

static const Expr *parseOperand(Compiler *c)
{
    switch (c->token.kind) {
    case TOKEN_LAMBDA:
        return parseLambda(c);
    case TOKEN_IF:
        return parseIf(c);
    case TOKEN_CASE:
        return parseCase(c);
    case TOKEN_DO:
        return parseDo(c);
    case TOKEN_LET:
    case TOKEN_LETREC: {
        Expr *block = newExpr(c, EXPR_BLOCK, c->token.pos);
        return finishLetIn(c, block, parseLet(c, block));
    }
    default:
        return parseApplication(c);
    }
}

enum { PRECEDENCE_OR = 1, PRECEDENCE_AND, PRECEDENCE_COMPARE, PRECEDENCE_ADD, PRECEDENCE_MULTIPLY };

/* 0 for a token that is not an operator. */
static int precedence(TokenKind kind)
{
    if (kind == TOKEN_OR || kind == TOKEN_AND)
        return kind == TOKEN_OR ? PRECEDENCE_OR : PRECEDENCE_AND;
    if (kind >= TOKEN_EQ && kind <= TOKEN_GT)
        return PRECEDENCE_COMPARE;
    if (kind == TOKEN_PLUS || kind == TOKEN_MINUS)
        return PRECEDENCE_ADD;
    return kind >= TOKEN_TIMES && kind <= TOKEN_MODULO ? PRECEDENCE_MULTIPLY : 0;
}

static const Expr *newOperation(Compiler *c, Token token, const Expr *left, const Expr *right)
{
    bool arithmetic = precedence(token.kind) >= PRECEDENCE_ADD;
    Expr *e = newExpr(c, arithmetic ? EXPR_ARITHMETIC : EXPR_CONDITION, token.pos);
    e->operation = token.kind;
    e->left = adopt(c, e, left);
    e->right = adopt(c, e, right);
    return e;
}

static const Expr *parseOperators(Compiler *c, int lowest);

static const Expr *parseNegation(Compiler *c)
{
    Token minus = advance(c);
    Expr *literal = newExpr(c, EXPR_INTEGER, minus.pos);
    const Expr *operand = parseOperators(c, PRECEDENCE_MULTIPLY);
    if (operand->kind != EXPR_INTEGER)
        return newOperation(c, minus, literal, operand);
    literal->integer = -operand->integer;
    return literal;
}

static const Expr *parseOperators(Compiler *c, int lowest)
{
    checkNesting(c, ++c->nesting, c->token.pos);
    const Expr *e = c->token.kind == TOKEN_MINUS ? parseNegation(c) : parseOperand(c);
    while (precedence(c->token.kind) >= lowest) {
        Token token = advance(c);
        e = newOperation(c, token, e, parseOperators(c, precedence(token.kind) + 1));
    }
    c->nesting--;
    return e;
}

static const Expr *parseExpr(Compiler *c)
{
    return parseOperators(c, PRECEDENCE_OR);
}

/* A field's name is only a comment, so a type will do as well. */
static void parseConstructor(Compiler *c, uint32_t number)
{
    Token name = expect(c, TOKEN_CONSTRUCTOR, "a constructor");
    Global *global = declareGlobal(c, name.name, GLOBAL_CONSTRUCTOR, name.pos);
    while (startsBinder(c->token.kind) || c->token.kind == TOKEN_CONSTRUCTOR) {
        if (global->arity == MAX_ARITY)
            compileError(c, c->token.pos, "too many fields: the limit is %d", MAX_ARITY);
        global->strict |= (uint64_t)accept(c, TOKEN_BANG) << global->arity++;
        if (!accept(c, TOKEN_CONSTRUCTOR) && !accept(c, TOKEN_WILDCARD))
            expect(c, TOKEN_VARIABLE, "a field name");
    }
    assembleConstructor(c, global, number);
}

static void parseData(Compiler *c)
{
    expect(c, TOKEN_CONSTRUCTOR, "the name of a type");
    while (accept(c, TOKEN_VARIABLE))
        continue;
    expect(c, TOKEN_EQUALS, "'='");
    uint32_t number = 0;
    do
        parseConstructor(c, number++);
    while (accept(c, TOKEN_BAR));
}

static void parseDefinition(Compiler *c)
{
    Token name = expect(c, TOKEN_VARIABLE, "a variable or 'data'");
    Global *global = declareGlobal(c, name.name, GLOBAL_DEFINITION, name.pos);
    global->definition = parseFunction(c, name.pos, TOKEN_EQUALS);
    if (global->definition->kind == EXPR_LAMBDA) {
        for (const Binder *p = global->definition->parameters; p; p = p->next)
            global->strict |= (uint64_t)p->strict << global->arity++;
    }
    *c->definitions_end = global;
    c->definitions_end = &global->next;
}

void parseDeclarations(Compiler *c)
{
    advance(c);
    while (c->token.kind != TOKEN_END) {
        expect(c, TOKEN_DECLARATION, "a declaration, starting in column 1");
        if (accept(c, TOKEN_DATA))
            parseData(c);
        else
            parseDefinition(c);
    }
}
