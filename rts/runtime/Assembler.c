/* Note [What a frame keeps alive]
 * A leak in a program must be the program's own, so a frame keeps only what the code after it can
 * still use. Jumps go forward, so one backward pass over a body finds that for every instruction:
 * the slots that will be read as closures, which become the frame's bitmap, and the static closures
 * that will be named, which become its SRT. An SRT is a graph of static two-field constructors,
 * and shares its tail with the SRTs of later instructions, so a body's SRTs take linear space. */
#include "Assembler.h"

typedef struct {
    uint64_t live[(MAX_SLOTS + 63) / 64];
    const StgClosure *srt;
} Needs;

struct Label {
    Needs needs;
    const Instr *address;
};

typedef struct {
    Compiler *c;
    const BodyDraft *body;
    Needs needs; /* of the code that has been assembled, which is the code that follows */
} Assembly;

enum { WRITES_DST = 1, READS_A = 2, READS_ARGS = 4, ENDS_PATH = 8 };

/* Only closures count as read: a slot with a raw integer is never live. */
static const uint8_t effects[OP_LABEL] = {
    [OP_CONST] = WRITES_DST,
    [OP_INT] = WRITES_DST,
    [OP_MOVE] = WRITES_DST | READS_A,
    [OP_EVAL] = WRITES_DST | READS_A,
    [OP_UNBOX] = WRITES_DST | READS_A,
    [OP_BOX] = WRITES_DST,
    [OP_ADD... OP_MOD] = WRITES_DST,
    [OP_JUMP] = ENDS_PATH,
    [OP_JUMP_IF] = READS_A,
    [OP_MATCH] = READS_A,
    [OP_NO_MATCH] = READS_A | ENDS_PATH,
    [OP_CLOSURE] = WRITES_DST | READS_ARGS,
    [OP_ALLOC] = WRITES_DST,
    [OP_FILL] = READS_A | READS_ARGS,
    [OP_CALL] = WRITES_DST | READS_ARGS,
    [OP_APPLY] = WRITES_DST | READS_A | READS_ARGS,
    [OP_PRIMITIVE] = WRITES_DST | READS_ARGS,
    [OP_RETURN] = READS_A | ENDS_PATH,
    [OP_ENTER] = READS_A | ENDS_PATH,
};

Label *newLabel(Compiler *c)
{
    return scratchAlloc(c, sizeof(Label));
}

static int32_t offsetFrom(const InfoRecord *record, const void *target)
{
    return target ? (const char *)target - (const char *)&record->info : 0;
}

/* The position in the frame, counting from the frame pointer. */
static int finalSlot(const Assembly *as, int slot)
{
    return slot < 0 ? -1 - slot : slot + (int)as->body->n_captures;
}

static int16_t operand(const Assembly *as, int slot)
{
    return slot == TAIL ? 0 : -1 - finalSlot(as, slot);
}

static void setLive(Assembly *as, int slot, bool live)
{
    int i = finalSlot(as, slot);
    as->needs.live[i / 64] &= ~(1UL << i % 64);
    as->needs.live[i / 64] |= (uint64_t)live << i % 64;
}

/* Looks only a little way: a closure that is listed twice costs nothing but space. */
static bool srtContains(const StgClosure *srt, const StgClosure *closure)
{
    for (int depth = 0; depth < 16 && srt != closure && srt->info == INFO(SRT); depth++) {
        if (srt->payload[0] == closure)
            return true;
        srt = srt->payload[1];
    }
    return srt == closure;
}

static void needStatic(Assembly *as, const StgClosure *closure)
{
    const StgClosure *srt = as->needs.srt;
    if (!closure || (srt && srtContains(srt, closure)))
        return;
    if (!srt || srtContains(closure, srt)) {
        as->needs.srt = closure;
        return;
    }
    StgClosure *pair = outputAlloc(as->c, 4 * sizeof(StgWord)); /* the last is the static link */
    pair->info = INFO(SRT);
    pair->payload[0] = (StgClosure *)closure;
    pair->payload[1] = (StgClosure *)srt;
    as->needs.srt = pair;
}

/* Describes `size` words, of which word i is a pointer if bit i of `pointers` is set. Returns
 * whether that took a large bitmap. */
static bool setBitmap(Compiler *c, InfoRecord *record, StgClosureInfo *layout,
                      const uint64_t *pointers, uint32_t size)
{
    if (size <= MAX_SMALL_BITMAP) {
        layout->bitmap = size | (~pointers[0] & ((1UL << size) - 1)) << BITMAP_SIZE_BITS;
        return false;
    }
    StgLargeBitmap *large = outputAlloc(c, sizeof *large + (size + 63) / 64 * sizeof(StgWord));
    large->size = size;
    for (uint32_t i = 0; i < size; i++)
        large->bitmap[i / 64] |= ~pointers[i / 64] & 1UL << i % 64;
    layout->large_bitmap_offset = offsetFrom(record, large);
    return true;
}

/* A frame that keeps what is needed now. With no `result` slot, the value overwrites its header. */
static const StgInfo *newFrame(Assembly *as, SourcePos pos, uint32_t locals, const Instr *resume,
                               int16_t result)
{
    uint32_t size = as->body->n_captures + locals;
    Needs reversed = {0};
    for (uint32_t i = 0; i < size; i++) {
        uint32_t slot = size - 1 - i;
        reversed.live[i / 64] |= (as->needs.live[slot / 64] >> slot % 64 & 1) << i % 64;
    }
    InfoRecord *record = outputAlloc(as->c, sizeof *record);
    bool large = setBitmap(as->c, record, &record->table.layout, reversed.live, size);
    record->table.type = large ? RET_BIG : RET_SMALL;
    record->table.srt = offsetFrom(record, as->needs.srt);
    record->info = (StgInfo){.name = as->body->name,
                             .pos = pos,
                             .code = resume,
                             .words = 1 + size,
                             .result = result ? result : -1 - (int)size};
    return &record->info;
}

static void joinLabel(Assembly *as, const Label *label)
{
    for (size_t i = 0; i < WORDS_OF(label->needs.live); i++)
        as->needs.live[i] |= label->needs.live[i];
    needStatic(as, label->needs.srt);
}

static void assembleInstr(Assembly *as, const Draft *draft, Instr *out)
{
    const Instr *in = &draft->instr;
    unsigned effect = effects[in->op];
    *out = *in;
    out->dst = operand(as, in->dst);
    out->a = operand(as, in->a);
    out->b = operand(as, in->b);

    if (effect & ENDS_PATH || in->dst == TAIL)
        as->needs = (Needs){0};
    else if (effect & WRITES_DST)
        setLive(as, in->dst, false);
    for (int i = 0; in->op == OP_MATCH && i < in->n; i++)
        setLive(as, in->dst + i, false);

    if (draft->frame_slots >= 0)
        out->frame = newFrame(as, in->pos, draft->frame_slots, out + 1, out->dst);
    if (draft->label) {
        out->target = draft->label->address;
        joinLabel(as, draft->label);
    }

    if (effect & READS_A)
        setLive(as, in->a, true);
    if (effect & READS_ARGS) {
        int16_t *args = outputAlloc(as->c, in->n * sizeof *args);
        for (int i = 0; i < in->n; i++) {
            setLive(as, draft->args[i], true);
            args[i] = operand(as, draft->args[i]);
        }
        out->args = args;
    }
    needStatic(as, draft->keeps);
}

static const Instr *assembleCode(Assembly *as)
{
    size_t length = 0;
    for (const Draft *draft = as->body->last; draft; draft = draft->previous)
        length += draft->instr.op != OP_LABEL;
    Instr *code = (Instr *)outputAlloc(as->c, length * sizeof(Instr)) + length;
    for (const Draft *draft = as->body->last; draft; draft = draft->previous) {
        if (draft->instr.op == OP_LABEL)
            *draft->label = (Label){as->needs, code};
        else
            assembleInstr(as, draft, --code);
    }
    return code;
}

/* GHC has special types for objects with one pointer and with two. */
static StgClosureType sizedType(StgClosureType general, uint32_t pointers)
{
    _Static_assert(FUN_2_0 - FUN == 3 && THUNK_2_0 - THUNK == 3 && CONSTR_2_0 - CONSTR == 3, "");
    return general + (pointers == 1 ? 1 : pointers == 2 ? 3 : 0);
}

static StgClosureType bodyType(const BodyDraft *body)
{
    if (body->is_static)
        return body->arity ? FUN_STATIC : THUNK_STATIC;
    return sizedType(body->arity ? FUN : THUNK, body->n_captures);
}

const StgInfo *assembleBody(Compiler *c, const BodyDraft *body)
{
    Assembly as = {.c = c, .body = body};
    const Instr *code = assembleCode(&as);
    InfoRecord *record = outputAlloc(c, sizeof *record);
    record->table = (StgInfoTable){.layout.payload.ptrs = body->n_captures,
                                   .type = bodyType(body),
                                   .srt = offsetFrom(record, as.needs.srt)};
    record->info = (StgInfo){.name = body->name,
                             .pos = body->pos,
                             .code = code,
                             .entry = newFrame(&as, body->pos, body->arity, code, 0),
                             .words = 1 + body->n_captures + body->n_locals};
    if (body->arity) {
        const uint64_t all_pointers = UINT64_MAX;
        bool large = setBitmap(c, record, &record->fun.arguments, &all_pointers, body->arity);
        record->fun.fun_type = large ? ARG_GEN_BIG : ARG_GEN;
        record->fun.arity = body->arity;
    }
    return &record->info;
}

void assembleConstructor(Compiler *c, Global *constructor, uint32_t number)
{
    uint32_t fields = constructor->arity;
    InfoRecord *record = outputAlloc(c, sizeof *record);
    record->con.con_desc = offsetFrom(record, constructor->name);
    record->table = (StgInfoTable){.layout.payload.ptrs = fields,
                                   .type = fields ? sizedType(CONSTR, fields) : CONSTR_NOCAF,
                                   .srt = number};
    record->info = (StgInfo){.name = constructor->name, .pos = constructor->pos};
    constructor->info = &record->info;
    if (fields == 0) {
        StgClosure *closure = outputAlloc(c, sizeof *closure);
        closure->info = constructor->info;
        constructor->closure = withTag(closure, constructorTag(constructor->info));
    }
}

StgClosure *newStaticClosure(Compiler *c, uint32_t arity)
{
    size_t bytes = arity ? sizeof(StgClosure) + sizeof(StgWord) : sizeof(StgIndStatic);
    return withTag(outputAlloc(c, bytes), functionTag(arity));
}
