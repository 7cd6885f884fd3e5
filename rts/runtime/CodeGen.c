/* Expressions to draft instructions. An expression is compiled in one of four ways:
 *
 *   genValue    evaluate it, into a slot or as the body's result (TAIL)
 *   genLazy     make a closure for it, without evaluating anything
 *   genInteger  evaluate it to a raw integer, so that arithmetic allocates only its result
 *   genBranch   evaluate it as a condition, and jump
 *
 * Nothing is optimised away: every thunk that the source suggests exists in the heap. */
#include "Body.h"

#include <stdio.h>
#include <string.h>

static void genValue(Body *b, const Expr *e, int dst);
static int genLazy(Body *b, const Expr *e, const Identifier *name);
static void genBranch(Body *b, const Expr *e, bool when, Label *label);

/* NULL if the expression is not the name of a global. */
static const Global *globalOf(Body *b, const Expr *e)
{
    if (e->kind != EXPR_NAME || e->name->local)
        return NULL;
    if (!e->name->global)
        compileError(b->c, e->pos, "'%s' is not in scope", e->name->text);
    return e->name->global;
}

static Local *localOf(const Expr *e)
{
    return e->kind == EXPR_NAME ? e->name->local : NULL;
}

/* The global that the expression applies to just the arguments it needs, or NULL. */
static const Global *saturatedGlobal(Body *b, const Expr *e)
{
    const Global *global = e->kind == EXPR_APPLY ? globalOf(b, e->left) : NULL;
    if (!global)
        return NULL;
    if (global->kind == GLOBAL_CONSTRUCTOR && e->n > global->arity)
        compileError(b->c, e->pos, "'%s' has %u field(s), but is given %u", global->name,
                     global->arity, e->n);
    bool variadic = global->primitive && global->primitive->variadic;
    return e->n == global->arity || variadic ? global : NULL;
}

static void genEval(Body *b, int slot, const SourcePos *pos)
{
    emit(b, OP_EVAL, slot, slot, pos)->frame_slots = b->depth;
}

/* Leaves the value in some slot, which lasts until the scope is left. */
static int genStrict(Body *b, const Expr *e)
{
    Local *local = localOf(e);
    int slot = local ? slotOfLocal(b, local, e->pos) : newSlot(b, e->pos);
    if (!local)
        genValue(b, e, slot);
    else if (!local->is_value)
        genEval(b, slot, &e->pos);
    return slot;
}

static void deliver(Body *b, int slot, int dst, const SourcePos *pos)
{
    if (dst == TAIL)
        emit(b, OP_RETURN, 0, slot, pos);
    else if (dst != slot)
        emit(b, OP_MOVE, dst, slot, pos);
}

static void deliverEvaluated(Body *b, int slot, int dst, const SourcePos *pos)
{
    if (dst == TAIL) {
        emit(b, OP_ENTER, 0, slot, pos);
    } else {
        genEval(b, slot, pos);
        deliver(b, slot, dst, pos);
    }
}

static int genConstant(Body *b, StgClosure *closure, bool keep, const SourcePos *pos)
{
    Draft *draft = emit(b, OP_CONST, newSlot(b, *pos), 0, pos);
    draft->instr.closure = closure;
    draft->keeps = keep ? untag(closure) : NULL;
    return draft->instr.dst;
}

static int genLiteral(Body *b, const Expr *e)
{
    StgBox *box = outputAlloc(b->c, sizeof *box);
    if (e->kind == EXPR_INTEGER)
        *box = (StgBox){INFO(Int), e->integer};
    else
        *box = (StgBox){INFO(String), (int64_t)e->string};
    return genConstant(b, withTag(box, 1), false, &e->pos);
}

static void genStrictBinders(Body *b, const Binder *binders, int first_slot)
{
    for (int slot = first_slot; binders; binders = binders->next, slot++) {
        if (binders->strict)
            genEval(b, slot, &binders->pos);
        bindLocal(b, binders, slot, binders->strict);
    }
}

/* Compiles a lambda as a function, and anything else as a thunk. */
static void genBody(Body *b, const Expr *e)
{
    Scope scope = enterScope(b);
    if (e->kind == EXPR_LAMBDA) {
        b->draft.arity = e->n;
        for (uint32_t i = 0; i < e->n; i++)
            newSlot(b, e->pos);
        genStrictBinders(b, e->parameters, 0);
        e = e->left;
    }
    genValue(b, e, TAIL);
    leaveScope(b, scope);
}

static Body *genInnerBody(Body *b, const Expr *e, const Identifier *name)
{
    const char *own = name ? name->text : e->kind == EXPR_LAMBDA ? "lambda" : "thunk";
    size_t size = strlen(b->global_name) + strlen(own) + 2;
    char *full_name = outputAlloc(b->c, size);
    snprintf(full_name, size, "%s.%s", b->global_name, own);
    Body *inner = scratchAlloc(b->c, sizeof *inner);
    inner->c = b->c;
    inner->parent = b;
    inner->global_name = b->global_name;
    inner->draft.name = full_name;
    inner->draft.pos = e->pos;
    genBody(inner, e);
    return inner;
}

static void describeClosure(Draft *draft, Body *inner, const StgInfo *info)
{
    draft->instr.info = info;
    draft->instr.n = inner->draft.n_captures;
    draft->instr.tag = functionTag(inner->draft.arity);
    draft->instr.header = inner->draft.arity ? WORDS_OF(StgClosure) : WORDS_OF(StgThunk);
    draft->args = capturedSlots(inner);
    draft->keeps = srtOf(info);
}

static int genClosure(Body *b, const Expr *e, const Identifier *name)
{
    Body *inner = genInnerBody(b, e, name);
    inner->draft.is_static = inner->draft.arity > 0 && inner->draft.n_captures == 0;
    const StgInfo *info = assembleBody(b->c, &inner->draft);
    if (inner->draft.is_static) {
        StgClosure *closure = newStaticClosure(b->c, inner->draft.arity);
        ((StgClosure *)untag(closure))->info = info;
        return genConstant(b, closure, srtOf(info), &e->pos);
    }
    int slot = newSlot(b, e->pos);
    describeClosure(emit(b, OP_CLOSURE, slot, 0, &e->pos), inner, info);
    return slot;
}

/* A constructor or primitive that is used as a function stands for \x y ... -> name x y ... */
static const Expr *etaExpand(Compiler *c, const Expr *name, uint32_t arity)
{
    Expr *nodes = scratchAlloc(c, (2 + arity) * sizeof(Expr));
    Binder *parameters = scratchAlloc(c, arity * sizeof(Binder));
    Identifier *names = scratchAlloc(c, arity * sizeof(Identifier));
    const Expr **arguments = scratchAlloc(c, arity * sizeof(Expr *));
    for (uint32_t i = 0; i < arity; i++) {
        parameters[i].name = nodes[2 + i].name = &names[i];
        parameters[i].next = i + 1 < arity ? &parameters[i + 1] : NULL;
        nodes[2 + i].kind = EXPR_NAME;
        nodes[2 + i].pos = name->pos;
        arguments[i] = &nodes[2 + i];
    }
    nodes[1] =
        (Expr){EXPR_APPLY, .pos = name->pos, .n = arity, .arguments = arguments, .left = name};
    nodes[0] = (Expr){EXPR_LAMBDA, .pos = name->pos, .n = arity, .parameters = parameters,
                      .left = &nodes[1]};
    return nodes;
}

static int genName(Body *b, const Expr *e)
{
    const Global *global = globalOf(b, e);
    if (!global)
        return slotOfLocal(b, e->name->local, e->pos);
    if (global->closure)
        return genConstant(b, global->closure, global->kind == GLOBAL_DEFINITION, &e->pos);
    return genClosure(b, etaExpand(b->c, e, global->arity), e->name);
}

static bool isStrictIn(const Global *callee, uint32_t i)
{
    if (callee && callee->primitive)
        return parameterKind(callee->primitive, i) != '_';
    return callee && callee->strict >> i & 1;
}

/* The callee is NULL if it is unknown. */
static int16_t *genArguments(Body *b, const Expr *e, const Global *callee)
{
    int16_t *slots = scratchAlloc(b->c, e->n * sizeof *slots);
    for (uint32_t i = 0; i < e->n; i++) {
        const Expr *argument = e->arguments[i];
        slots[i] = isStrictIn(callee, i) ? genStrict(b, argument) : genLazy(b, argument, NULL);
    }
    return slots;
}

static int genConstruction(Body *b, const Expr *e, const Global *constructor)
{
    int slot = newSlot(b, e->pos);
    Scope scope = enterScope(b);
    int16_t *fields = genArguments(b, e, constructor);
    Draft *draft = emit(b, OP_CLOSURE, slot, 0, &e->pos);
    draft->instr.info = constructor->info;
    draft->instr.n = e->n;
    draft->instr.tag = constructorTag(constructor->info);
    draft->instr.header = WORDS_OF(StgClosure);
    draft->args = fields;
    leaveScope(b, scope);
    return slot;
}

/* The name is that of the binding, if it has one. */
static int genLazy(Body *b, const Expr *e, const Identifier *name)
{
    if (e->kind == EXPR_INTEGER || e->kind == EXPR_STRING)
        return genLiteral(b, e);
    if (e->kind == EXPR_NAME)
        return genName(b, e);
    const Global *global = saturatedGlobal(b, e);
    if (global && global->kind == GLOBAL_CONSTRUCTOR && !global->strict)
        return genConstruction(b, e, global);
    return genClosure(b, e, name);
}

/* The callee is NULL if it is unknown. A primitive's result is left unevaluated. */
static void genCall(Body *b, const Expr *e, const Global *callee, int dst)
{
    Scope scope = enterScope(b);
    bool named = e->left->kind == EXPR_NAME;
    int function = callee ? 0 : named ? genName(b, e->left) : genStrict(b, e->left);
    int16_t *arguments = genArguments(b, e, callee);
    leaveScope(b, scope);
    Op op = !callee ? OP_APPLY : callee->primitive ? OP_PRIMITIVE : OP_CALL;
    Draft *draft = emit(b, op, dst, function, &e->pos);
    draft->instr.n = e->n;
    draft->args = arguments;
    draft->frame_slots = dst == TAIL ? -1 : b->depth;
    if (op == OP_PRIMITIVE) {
        draft->instr.primitive = callee->primitive;
    } else if (op == OP_CALL) {
        draft->instr.closure = callee->closure;
        draft->keeps = untag(callee->closure);
    }
}

static void genApplication(Body *b, const Expr *e, int dst)
{
    const Global *callee = saturatedGlobal(b, e);
    if (!callee || callee->kind == GLOBAL_DEFINITION) {
        genCall(b, e, callee, dst);
    } else if (callee->kind == GLOBAL_CONSTRUCTOR) {
        deliver(b, genConstruction(b, e, callee), dst, &e->pos);
    } else {
        int slot = dst == TAIL ? newSlot(b, e->pos) : dst;
        genCall(b, e, callee, slot);
        deliverEvaluated(b, slot, dst, &e->pos);
    }
}

static int genInteger(Body *b, const Expr *e)
{
    int slot = newSlot(b, e->pos);
    Scope scope = enterScope(b);
    if (e->kind == EXPR_INTEGER) {
        emit(b, OP_INT, slot, 0, &e->pos)->instr.integer = e->integer;
    } else if (e->kind == EXPR_ARITHMETIC) {
        _Static_assert(OP_MOD - OP_ADD == TOKEN_MODULO - TOKEN_PLUS, "in the same order");
        b->depth--; /* the first operand goes where the result will */
        genInteger(b, e->left);
        int right = genInteger(b, e->right);
        emit(b, OP_ADD + (e->operation - TOKEN_PLUS), slot, slot, &e->pos)->instr.b = right;
    } else {
        b->depth--;
        emit(b, OP_UNBOX, slot, genStrict(b, e), &e->pos);
    }
    leaveScope(b, scope);
    return slot;
}

static void genComparison(Body *b, const Expr *e, bool when, Label *label)
{
    int left = genInteger(b, e->left);
    int right = genInteger(b, e->right);
    TokenKind test = e->operation;
    Op op = (test == TOKEN_EQ) == when ? OP_JUMP_EQ : OP_JUMP_NE;
    bool swap = false;
    if (test != TOKEN_EQ && test != TOKEN_NE) { /* not (a < b) is b <= a */
        op = (test == TOKEN_LT || test == TOKEN_GT) == when ? OP_JUMP_LT : OP_JUMP_LE;
        swap = (test == TOKEN_GT || test == TOKEN_GE) == when;
    }
    emitJump(b, op, swap ? right : left, label, &e->pos)->instr.b = swap ? left : right;
}

/* Jumps if the condition comes out as `when`. */
static void genBranch(Body *b, const Expr *e, bool when, Label *label)
{
    Scope scope = enterScope(b);
    if (e->kind != EXPR_CONDITION) {
        emitJump(b, OP_JUMP_IF, genStrict(b, e), label, &e->pos)->instr.integer = when;
    } else if (e->operation == TOKEN_AND || e->operation == TOKEN_OR) {
        bool decisive = e->operation == TOKEN_OR;
        Label *past = newLabel(b->c);
        genBranch(b, e->left, decisive, decisive == when ? label : past);
        genBranch(b, e->right, when, label);
        placeLabel(b, past);
    } else {
        genComparison(b, e, when, label);
    }
    leaveScope(b, scope);
}

static void endBranch(Body *b, int dst, Label *end, Label *next, const SourcePos *pos)
{
    if (dst != TAIL)
        emitJump(b, OP_JUMP, 0, end, pos);
    placeLabel(b, next);
}

static void genIf(Body *b, const Expr *e, int dst)
{
    Label *otherwise = newLabel(b->c), *end = newLabel(b->c);
    genBranch(b, e->condition, false, otherwise);
    genValue(b, e->left, dst);
    endBranch(b, dst, end, otherwise, &e->pos);
    genValue(b, e->right, dst);
    placeLabel(b, end);
}

/* The last operand of && and || is a tail call, as in Haskell. */
static void genConditionValue(Body *b, const Expr *e, int dst)
{
    bool logical = e->operation == TOKEN_AND || e->operation == TOKEN_OR;
    bool decisive = e->operation == TOKEN_OR;
    Label *decided = newLabel(b->c), *end = newLabel(b->c);
    genBranch(b, logical ? e->left : e, decisive, decided);
    if (logical)
        genValue(b, e->right, dst);
    else
        deliver(b, genConstant(b, TRUE_VALUE, false, &e->pos), dst, &e->pos);
    endBranch(b, dst, end, decided, &e->pos);
    deliver(b, genConstant(b, decisive ? TRUE_VALUE : FALSE_VALUE, false, &e->pos), dst, &e->pos);
    placeLabel(b, end);
}

static void genConstructorPattern(Body *b, const Alternative *pattern, int value, Label *next)
{
    const Global *constructor = pattern->constructor->global;
    if (!constructor)
        compileError(b->c, pattern->pos, "'%s' is not in scope", pattern->constructor->text);
    if (constructor->arity != pattern->n_binders)
        compileError(b->c, pattern->pos, "'%s' has %u field(s), but the pattern has %u",
                     constructor->name, constructor->arity, pattern->n_binders);
    Draft *match = emitJump(b, OP_MATCH, value, next, &pattern->pos);
    match->instr.info = constructor->info;
    match->instr.dst = b->depth;
    match->instr.n = constructor->arity;
    for (uint32_t i = 0; i < constructor->arity; i++)
        newSlot(b, pattern->pos);
    genStrictBinders(b, pattern->binders, match->instr.dst);
}

static void genPattern(Body *b, const Alternative *pattern, int value, Label *next)
{
    if (pattern->constructor) {
        genConstructorPattern(b, pattern, value, next);
    } else if (pattern->is_integer) {
        int found = newSlot(b, pattern->pos), wanted = newSlot(b, pattern->pos);
        emit(b, OP_UNBOX, found, value, &pattern->pos);
        emit(b, OP_INT, wanted, 0, &pattern->pos)->instr.integer = pattern->integer;
        emitJump(b, OP_JUMP_NE, found, next, &pattern->pos)->instr.b = wanted;
        b->depth = found;
    } else {
        bindLocal(b, pattern->binders, value, true);
    }
}

static void genCase(Body *b, const Expr *e, int dst)
{
    int value = genStrict(b, e->left);
    Label *end = newLabel(b->c);
    for (const Alternative *a = e->alternatives; a; a = a->next) {
        Scope scope = enterScope(b);
        Label *next = newLabel(b->c);
        genPattern(b, a, value, next);
        genValue(b, a->body, dst);
        endBranch(b, dst, end, next, &a->pos);
        leaveScope(b, scope);
    }
    emit(b, OP_NO_MATCH, 0, value, &e->pos);
    placeLabel(b, end);
}

/* All the closures are allocated, and then all are filled. No safe point comes between. */
static void genLetrec(Body *b, const Binder *binders)
{
    int first = b->depth;
    for (const Binder *binder = binders; binder; binder = binder->next) {
        if (binder->strict)
            compileError(b->c, binder->pos, "a binding in letrec cannot be strict");
        bindLocal(b, binder, newSlot(b, binder->pos), binder->value->kind == EXPR_LAMBDA);
    }
    int n = b->depth - first;
    Draft **allocations = scratchAlloc(b->c, n * sizeof(Draft *));
    for (int i = 0; binders; i++, binders = binders->next) {
        Body *inner = genInnerBody(b, binders->value, binders->name);
        allocations[i] = emit(b, OP_ALLOC, first + i, 0, &binders->pos);
        describeClosure(allocations[i], inner, assembleBody(b->c, &inner->draft));
    }
    for (int i = 0; i < n; i++) {
        Draft *fill = emit(b, OP_FILL, 0, first + i, &allocations[i]->instr.pos);
        fill->instr.n = allocations[i]->instr.n;
        fill->instr.header = allocations[i]->instr.header;
        fill->args = allocations[i]->args;
    }
}

static void genBinding(Body *b, const Binder *binder, StatementKind kind)
{
    Scope scope = enterScope(b);
    const Expr *e = binder->value;
    const Global *callee = saturatedGlobal(b, e);
    bool lazy = kind == STATEMENT_LET && !binder->strict;
    bool fetches = kind == STATEMENT_RUN && !binder->strict && callee && callee->primitive;
    int slot = lazy ? genLazy(b, e, binder->name) : fetches ? newSlot(b, e->pos) : genStrict(b, e);
    if (fetches)
        genCall(b, e, callee, slot);
    bindLocal(b, binder, slot, !lazy && !fetches);
    if (!binder->name)
        leaveScope(b, scope);
}

static void genBlock(Body *b, const Expr *e, int dst)
{
    for (const Statement *s = e->statements; s; s = s->next) {
        if (s->kind == STATEMENT_LETREC) {
            genLetrec(b, s->binders);
            continue;
        }
        for (const Binder *binder = s->binders; binder; binder = binder->next)
            genBinding(b, binder, s->kind);
    }
    genValue(b, e->left, dst);
}

static void genValue(Body *b, const Expr *e, int dst)
{
    Scope scope = enterScope(b);
    switch (e->kind) {
    case EXPR_NAME:
        deliverEvaluated(b, genName(b, e), dst, &e->pos);
        break;
    case EXPR_APPLY:
        genApplication(b, e, dst);
        break;
    case EXPR_BLOCK:
        genBlock(b, e, dst);
        break;
    case EXPR_CASE:
        genCase(b, e, dst);
        break;
    case EXPR_IF:
        genIf(b, e, dst);
        break;
    case EXPR_CONDITION:
        genConditionValue(b, e, dst);
        break;
    case EXPR_ARITHMETIC: {
        int raw = genInteger(b, e);
        int box = dst == TAIL ? raw : dst;
        emit(b, OP_BOX, box, raw, &e->pos);
        deliver(b, box, dst, &e->pos);
        break;
    }
    default:
        deliver(b, genLazy(b, e, NULL), dst, &e->pos);
    }
    leaveScope(b, scope);
}

void generateCode(Compiler *c)
{
    for (Global *global = c->definitions; global; global = global->next)
        global->closure = newStaticClosure(c, global->arity);
    for (Global *global = c->definitions; global; global = global->next) {
        Body body = {.c = c,
                     .global_name = global->name,
                     .draft = {.name = global->name, .pos = global->pos, .is_static = true}};
        genBody(&body, global->definition);
        ((StgClosure *)untag(global->closure))->info = assembleBody(c, &body.draft);
    }
}
