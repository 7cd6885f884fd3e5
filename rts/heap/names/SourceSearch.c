#include "heap/names/SourceSearch.h"

#include "base/Pool.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    MAX_LINES_AWAY = 8,
    TAB_COLUMNS = 8,
    MAX_CALLERS = 16,
    MAX_BINDINGS = 256, /* of one declaration */
};

/* A token and where it stands. */
typedef struct Lexeme {
    Token token;
    unsigned long line;
    size_t column; /* from 0 */
    int depth;     /* of brackets, within its declaration */
    bool beginsLine;
} Lexeme;

typedef struct Scanner {
    const char *cursor, *counted; /* lines and columns are known up to `counted` */
    Lexeme last;
} Scanner;

static Scanner scannerOf(const char *source)
{
    return (Scanner){source, source, {.line = 1}};
}

static bool beginsDeclaration(const Lexeme *lexeme)
{
    return lexeme->column == 0;
}

/* Passes over the preprocessor's lines. False at the end. */
static bool scan(Scanner *scanner)
{
    Lexeme *at = &scanner->last;
    at->depth += isAnyOf(at->token, "([{");
    at->beginsLine = !at->token.text;
    for (;;) {
        at->token = nextToken(&scanner->cursor);
        bool isPragma = tokenIs(at->token, "UNPACK") || tokenIs(at->token, "NOUNPACK");
        for (; scanner->counted < scanner->cursor - at->token.length; scanner->counted++) {
            char c = *scanner->counted;
            at->line += c == '\n';
            at->beginsLine |= c == '\n';
            at->column = c == '\n' ? 0 : at->column + 1;
            while (c == '\t' && at->column % TAB_COLUMNS != 0)
                at->column++;
        }
        if (at->column == 0 && at->token.text[0] == '#')
            scanner->cursor = strchrnul(scanner->cursor, '\n');
        else if (!isPragma)
            break;
    }
    at->depth = beginsDeclaration(at) ? 0 : at->depth - isAnyOf(at->token, ")]}");
    return at->token.length > 0;
}

static bool areEqual(Token one, Token other)
{
    return one.length == other.length && (!one.length || !memcmp(one.text, other.text, one.length));
}

static bool isName(Token token)
{
    return token.length > 0 && (isLower(token.text[0]) || isUpper(token.text[0]));
}

static bool matches(Token token, const char *const *words)
{
    for (Token name = isName(token) ? unqualified(token) : token; *words; words++) {
        size_t length = strcspn(*words, "*");
        if (((*words)[length] ? name.length >= length : name.length == length) &&
            memcmp(name.text, *words, length) == 0)
            return true;
    }
    return false;
}

bool textNames(const char *text, const char *const *words)
{
    for (Token token; (token = nextToken(&text)).length;)
        if (matches(token, words))
            return true;
    return false;
}

typedef VECTOR(Lexeme) Declaration;

/* With all the equations of a function. Free its items. */
static Declaration declarationAt(const char *source, unsigned long line)
{
    Declaration found = {0};
    for (Scanner scanner = scannerOf(source); scan(&scanner);) {
        const Lexeme *at = &scanner.last;
        bool goesOn = found.count > 0 && areEqual(found.items[0].token, at->token) &&
                      !tokenIs(at->token, "instance");
        if (beginsDeclaration(at) && !goesOn && at->line > line)
            break;
        found.count = beginsDeclaration(at) && !goesOn ? 0 : found.count;
        if (!VECTOR_PUSH(found, *at)) {
            found.count = 0;
            break;
        }
    }
    return found;
}

unsigned long lineNaming(const char *source, unsigned long from, const char *const *words)
{
    Declaration all = declarationAt(source, from);
    unsigned long found = 0;
    for (size_t i = 0; i < all.count && found < from; i++) {
        const Lexeme *at = &all.items[i];
        if (at->line + MAX_LINES_AWAY >= from && at->line <= from + MAX_LINES_AWAY &&
            matches(at->token, words))
            found = at->line;
    }
    free(all.items);
    return found;
}

unsigned long lineEnclosing(const char *source, unsigned long from, const char *const *words)
{
    unsigned long found = 0;
    size_t indent = 0, foundIndent = 0;
    for (Scanner scanner = scannerOf(source); scan(&scanner) && scanner.last.line <= from;) {
        const Lexeme *at = &scanner.last;
        indent = at->beginsLine ? at->column : indent;
        found = at->beginsLine && indent <= foundIndent ? 0 : found;
        if (matches(at->token, words)) {
            found = at->line;
            foundIndent = indent;
        }
    }
    return found;
}

/* A function or a value, from its name up to but not including `end`. */
typedef struct Binding {
    const Lexeme *name, *end;
} Binding;

static bool isKeyword(Token token)
{
    static const char *const KEYWORDS[] = {"let",      "in",   "where", "do",   "if",
                                           "then",     "else", "case",  "data", "newtype",
                                           "instance", "type", NULL};
    return matches(token, KEYWORDS);
}

static bool endsBlock(const Lexeme *at, const Lexeme *first)
{
    return at->beginsLine && at->column <= first->column;
}

/* Only patterns stand between a name that is being defined and its "=" or its first guard. */
static bool beginsEquation(const Declaration *all, const Lexeme *name)
{
    if (!isLower(name->token.text[0]) || isKeyword(name->token) ||
        !(name->beginsLine || name == all->items || tokenIs(name[-1].token, "let") ||
          tokenIs(name[-1].token, "where")))
        return false;
    for (const Lexeme *at = name + 1; at < all->items + all->count && !endsBlock(at, name); at++)
        if (at->depth <= name->depth && !isAnyOf(at->token, "!@~") &&
            (isSymbol(at->token.text[0]) || isKeyword(at->token)))
            return isAnyOf(at->token, "=|");
    return false;
}

/* One for each equation, outer ones first. */
static size_t listBindings(const Declaration *all, Binding list[MAX_BINDINGS])
{
    size_t count = 0;
    for (size_t i = 0; i < all->count && count < MAX_BINDINGS; i++) {
        const Lexeme *name = &all->items[i], *end = name + 1;
        if (!beginsEquation(all, name))
            continue;
        while (end < all->items + all->count && !endsBlock(end, name))
            end++;
        list[count++] = (Binding){name, end};
    }
    return count;
}

static bool holds(const Binding *binding, const Lexeme *lexeme)
{
    return binding->name < lexeme && lexeme < binding->end;
}

static bool spans(const Binding *binding, unsigned long line)
{
    return binding->name->line <= line && line <= binding->end[-1].line;
}

static bool mentions(const Binding *binding, Token name)
{
    for (const Lexeme *at = binding->name + 1; at < binding->end; at++)
        if (areEqual(at->token, name))
            return true;
    return false;
}

/* The innermost binding around a call to which that call leads back, or NULL. */
static const Binding *loopOf(const Binding *bindings, size_t count, const Lexeme *call)
{
    const Binding *loop = NULL;
    for (const Binding *callee = bindings; callee < bindings + count; callee++) {
        if (callee->name == call)
            return NULL;
        for (const Binding *caller = bindings;
             caller < bindings + count && areEqual(callee->name->token, call->token); caller++)
            if (holds(caller, call) &&
                (caller == callee ||
                 (!holds(caller, callee->name) && mentions(callee, caller->name->token))))
                loop = caller;
    }
    return loop;
}

/* Whether a call is in what follows the "$" of a function that waits for it with a handler. */
static bool isUnderHandler(const Binding *loop, const Lexeme *call)
{
    static const char *const HANDLERS[] = {"bracket*", "handle", "handleJust",
                                           "try",      "with*",  NULL};
    size_t indent = SIZE_MAX;
    int depth = call->depth;
    bool isApplied = false;
    for (const Lexeme *at = call, *first = call; at > loop->name; at--) {
        depth = at->depth < depth ? at->depth : depth;
        while (first > at || !first->beginsLine)
            first--;
        if (at->depth > depth || first->column >= indent)
            continue;
        isApplied |= tokenIs(at->token, "$");
        if (isApplied && matches(at->token, HANDLERS))
            return true;
        indent = at->beginsLine ? at->column : indent;
    }
    return false;
}

/* The lower, the surer it is that this call leaves the frames. */
static unsigned long rankOfCall(const Binding *loop, const Lexeme *call, unsigned long from)
{
    enum { NESTED_HERE, UNDER_HANDLER, HERE, NESTED, OTHER, RANKS };
    bool isNested = call->depth != loop->name->depth, isHandled = isUnderHandler(loop, call);
    if (call->line == from)
        return isNested || isHandled ? NESTED_HERE : HERE;
    return RANKS * !spans(loop, from) + (isHandled ? UNDER_HANDLER : isNested ? NESTED : OTHER);
}

static unsigned long recursionIn(const Declaration *all, unsigned long from, bool onlyInBrackets)
{
    Binding bindings[MAX_BINDINGS];
    size_t count = listBindings(all, bindings);
    unsigned long found = 0, best = ULONG_MAX;
    for (size_t i = 0; i < all->count; i++) {
        const Lexeme *call = &all->items[i];
        bool isSignature = i + 1 < all->count && tokenIs(call[1].token, "::");
        const Binding *loop = isSignature ? NULL : loopOf(bindings, count, call);
        if (!loop || (onlyInBrackets && call->depth == loop->name->depth))
            continue;
        unsigned long rank = rankOfCall(loop, call, from),
                      distance = call->line > from ? call->line - from : from - call->line;
        if ((rank << 32 | distance) < best) {
            best = rank << 32 | distance;
            found = call->line;
        }
    }
    return found;
}

unsigned long lineOfRecursion(const char *source, unsigned long from)
{
    Declaration all = declarationAt(source, from);
    unsigned long found = recursionIn(&all, from, false);
    free(all.items);
    return found;
}

unsigned long lineOfCallersRecursion(const char *source, unsigned long from)
{
    Token helper = bindingAt(source, from);
    unsigned long found = 0, searched = 0;
    unsigned callers = 0;
    for (Scanner scanner = scannerOf(source); !found && callers < MAX_CALLERS && scan(&scanner);) {
        if (scanner.last.line <= searched || !areEqual(scanner.last.token, helper))
            continue;
        Declaration all = declarationAt(source, scanner.last.line);
        found = recursionIn(&all, scanner.last.line, true);
        searched = all.count > 0 ? all.items[all.count - 1].line : ULONG_MAX;
        callers++;
        free(all.items);
    }
    return found;
}

enum { POINTS_OF_WRITE = 1, POINTS_OF_CLUE = 2 };

/* What a statement names. It is a line, or a write with the lines that are indented under it. */
typedef struct Statement {
    unsigned long line;
    size_t indent;
    bool writes, adds, fields[2], element;
} Statement;

static void readInto(Statement *statement, Token token, const WriteClues *clues)
{
    statement->writes |= matches(token, clues->words);
    statement->adds |= matches(token, clues->adds);
    for (size_t i = 0; i < COUNT_OF(clues->fields); i++)
        statement->fields[i] |= matches(token, (const char *[]){clues->fields[i], NULL});
    statement->element |= matches(token, (const char *[]){clues->element, NULL});
}

/* A pure function may add to a field too, and a loop to its own argument. */
static bool weigh(const Statement *statement, const WriteClues *clues, bool isNear, BestWrite *best)
{
    unsigned fields = statement->fields[0] + statement->fields[1];
    if (!statement->writes && !(statement->adds && (fields > 0 || (isNear && clues->isArgument))))
        return false;
    unsigned points = POINTS_OF_WRITE * statement->writes +
                      POINTS_OF_CLUE * (fields + statement->adds + statement->element + isNear);
    best->candidates++;
    best->rivals += points == best->points;
    if (points <= best->points)
        return false;
    *best = (BestWrite){statement->line, points, 0, best->candidates};
    return true;
}

bool weighWrites(const char *source, const WriteClues *clues, unsigned long near, BestWrite *best)
{
    Declaration builder = near ? declarationAt(source, near) : (Declaration){0};
    unsigned long first = builder.count > 0 ? builder.items[0].line : ULONG_MAX,
                  last = builder.count > 0 ? builder.items[builder.count - 1].line : 0;
    free(builder.items);
    Statement statement = {0};
    bool isHere = false, isImport = false;
    Scanner scanner = scannerOf(source);
    for (bool goesOn = true; goesOn;) {
        goesOn = scan(&scanner);
        const Lexeme *at = &scanner.last;
        if (!goesOn || tokenIs(at->token, "where") ||
            (at->beginsLine && (!statement.writes || at->column <= statement.indent))) {
            isHere |=
                weigh(&statement, clues, first <= statement.line && statement.line <= last, best);
            statement = (Statement){at->line, .indent = at->column};
        }
        isImport = beginsDeclaration(at) ? tokenIs(at->token, "import") : isImport;
        if (!isImport)
            readInto(&statement, at->token, clues);
    }
    return isHere;
}

bool isConvincing(const BestWrite *best)
{
    return best->rivals == 0 && (best->candidates == 1 || best->points > POINTS_OF_CLUE);
}

unsigned long lineOfBinding(const char *source, Token name)
{
    for (Scanner scanner = scannerOf(source); scan(&scanner);) {
        const char *ahead = scanner.cursor;
        if (!beginsDeclaration(&scanner.last) || !areEqual(scanner.last.token, name))
            continue;
        Token next = nextToken(&ahead);
        if (!tokenIs(next, "::") && !tokenIs(next, ","))
            return scanner.last.line;
    }
    return 0;
}

Token bindingAt(const char *source, unsigned long line)
{
    Declaration all = declarationAt(source, line);
    Binding bindings[MAX_BINDINGS];
    Token found = {0};
    for (size_t i = listBindings(&all, bindings); i-- > 0;)
        found = spans(&bindings[i], line) ? bindings[i].name->token : found;
    free(all.items);
    return found;
}

Token moduleOf(const char *source)
{
    Scanner scanner = scannerOf(source);
    bool hasHeader = scan(&scanner) && tokenIs(scanner.last.token, "module") && scan(&scanner);
    return hasHeader ? scanner.last.token : (Token){"Main", 4};
}

unsigned long lineOfField(const char *source, const char *field)
{
    bool isData = false;
    for (Scanner scanner = scannerOf(source); scan(&scanner);) {
        const Lexeme *at = &scanner.last;
        isData = beginsDeclaration(at) ? tokenIs(at->token, "data") : isData;
        if (isData && at->depth > 0 && tokenIs(at->token, field))
            return at->line;
    }
    return 0;
}

/* The head of an instance is what follows its context. */
unsigned long lineOfInstance(const char *source, const char *class, Token type)
{
    unsigned long instance = 0, found = 0;
    Token previous = {0};
    for (Scanner scanner = scannerOf(source); scan(&scanner);) {
        const Lexeme *at = &scanner.last;
        if (beginsDeclaration(at) && found)
            break;
        if (beginsDeclaration(at))
            instance = tokenIs(at->token, "instance") ? at->line : 0;
        if (instance && isName(previous) && tokenIs(unqualified(previous), class) &&
            areEqual(unqualified(at->token), type))
            found = instance;
        found = instance && tokenIs(at->token, "=>") ? 0 : found;
        instance = tokenIs(at->token, "where") ? 0 : instance;
        previous = tokenIs(at->token, "(") ? previous : at->token;
    }
    return found;
}

void visitImports(const char *source, void (*visit)(void *context, const Import *import),
                  void *context)
{
    Scanner scanner = scannerOf(source);
    for (bool goesOn = scan(&scanner); goesOn;) {
        bool isImport = beginsDeclaration(&scanner.last) && tokenIs(scanner.last.token, "import");
        Import import = {0};
        while ((goesOn = scan(&scanner)) && !beginsDeclaration(&scanner.last)) {
            Token token = scanner.last.token;
            import.isQualified |= tokenIs(token, "qualified");
            if (scanner.last.depth > 0 || !isUpper(token.text[0]))
                continue;
            import.module = import.module.length ? import.module : token;
            import.alias = token;
        }
        if (isImport && import.module.length)
            visit(context, &import);
    }
}

static bool calls(const char *call, const Import *import, Token function)
{
    for (Token token; (token = nextToken(&call)).length;) {
        if (!isName(token) || !areEqual(unqualified(token), function))
            continue;
        if (token.length == function.length
                ? !import->isQualified
                : areEqual((Token){token.text, token.length - function.length - 1}, import->alias))
            return true;
    }
    return false;
}

unsigned long lineOfCallee(const char *source, const Import *import, const char *call,
                           const char *const *words)
{
    bool isCalled = false;
    for (Scanner scanner = scannerOf(source); scan(&scanner);) {
        const Lexeme *at = &scanner.last;
        if (beginsDeclaration(at))
            isCalled = calls(call, import, at->token);
        else if (isCalled && matches(at->token, words))
            return at->line;
    }
    return 0;
}
