/* Slots, scopes and free variables, for the code generator. */
#include "Body.h"

typedef struct Capture {
    Local *local;
    int slot;
    struct Capture *previous;
} Capture;

Scope enterScope(const Body *b)
{
    return (Scope){b->depth, b->locals};
}

void leaveScope(Body *b, Scope scope)
{
    for (; b->locals != scope.locals; b->locals = b->locals->previous)
        b->locals->name->local = b->locals->shadowed;
    b->depth = scope.depth;
}

static void checkFrameSize(Body *b, SourcePos pos)
{
    if (b->draft.n_locals + b->draft.n_captures > MAX_SLOTS)
        compileError(b->c, pos, "'%s' has too many variables in scope: the limit is %d",
                     b->draft.name, MAX_SLOTS);
}

int newSlot(Body *b, SourcePos pos)
{
    if ((uint32_t)b->depth == b->draft.n_locals) {
        b->draft.n_locals++;
        checkFrameSize(b, pos);
    }
    return b->depth++;
}

void bindLocal(Body *b, const Binder *binder, int slot, bool is_value)
{
    if (!binder->name)
        return;
    Local *local = scratchAlloc(b->c, sizeof *local);
    *local = (Local){binder->name, b, slot, is_value, binder->name->local, b->locals};
    b->locals = binder->name->local = local;
}

int slotOfLocal(Body *b, Local *local, SourcePos pos)
{
    if (local->owner == b)
        return local->slot;
    for (const Capture *capture = b->captures; capture; capture = capture->previous) {
        if (capture->local == local)
            return capture->slot;
    }
    if (++b->draft.n_captures > MAX_CAPTURES)
        compileError(b->c, pos, "'%s' has too many free variables: the limit is %d", b->draft.name,
                     MAX_CAPTURES);
    checkFrameSize(b, pos);
    Capture *capture = scratchAlloc(b->c, sizeof *capture);
    *capture = (Capture){local, -(int)b->draft.n_captures, b->captures};
    b->captures = capture;
    return capture->slot;
}

int16_t *capturedSlots(Body *b)
{
    int16_t *slots = scratchAlloc(b->c, b->draft.n_captures * sizeof *slots);
    for (const Capture *capture = b->captures; capture; capture = capture->previous)
        slots[-1 - capture->slot] = slotOfLocal(b->parent, capture->local, b->draft.pos);
    return slots;
}

Draft *emit(Body *b, Op op, int dst, int a, const SourcePos *pos)
{
    Draft *draft = scratchAlloc(b->c, sizeof *draft);
    *draft = (Draft){.instr = {.op = op, .dst = dst, .a = a, .pos = *pos},
                     .frame_slots = -1,
                     .previous = b->draft.last};
    return b->draft.last = draft;
}

Draft *emitJump(Body *b, Op op, int a, Label *label, const SourcePos *pos)
{
    Draft *draft = emit(b, op, 0, a, pos);
    draft->label = label;
    return draft;
}

void placeLabel(Body *b, Label *label)
{
    emitJump(b, OP_LABEL, 0, label, &b->draft.pos);
}
