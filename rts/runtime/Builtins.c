/* Built-in info tables. A built-in frame's code is one instruction that the interpreter knows. */
#include "Builtins.h"

#include "Bytecode.h"

#define TAIL_OFFSET ((int32_t)sizeof(StgInfo))
_Static_assert(offsetof(BuiltinInfo, tail) == sizeof(InfoRecord), "the tail follows the StgInfo");

#define OBJECT(symbol, closure_type, pointers)                                                     \
    const BuiltinInfo stg_##symbol##_info = {                                                      \
        .record = {.table = {.layout.payload = {pointers, 0}, .type = (closure_type)},             \
                   .info.name = #symbol}}

#define CONSTRUCTOR(symbol, label, closure_type, number, pointers, others)                         \
    const BuiltinInfo stg_##symbol##_info = {                                                      \
        .record = {.con.con_desc = TAIL_OFFSET,                                                    \
                   .table = {{.payload = {pointers, others}}, closure_type, number},               \
                   .info.name = (label)},                                                          \
        .tail.text = {label}}

#define FRAME(symbol, closure_type, pointers, instruction)                                         \
    const BuiltinInfo stg_##symbol##_info = {                                                      \
        .record = {.table = {.layout.bitmap = (pointers), .type = (closure_type)},                 \
                   .info = {.name = "stg_" #symbol,                                                \
                            .code = (instruction),                                                 \
                            .words = 1 + (pointers),                                               \
                            .result = -1 - (pointers)}}}

CONSTRUCTOR(Int, "I#", CONSTR_0_1, 0, 0, 1);
CONSTRUCTOR(String, "String#", CONSTR_0_1, 0, 0, 1);
CONSTRUCTOR(Unit, "()", CONSTR_NOCAF, 0, 0, 0);
CONSTRUCTOR(False, "False", CONSTR_NOCAF, 0, 0, 0);
CONSTRUCTOR(True, "True", CONSTR_NOCAF, 1, 0, 0);
CONSTRUCTOR(Nil, "Nil", CONSTR_NOCAF, 0, 0, 0);
CONSTRUCTOR(Cons, "Cons", CONSTR_2_0, 1, 2, 0);
CONSTRUCTOR(SRT, "SRT_2", CONSTR, 0, 2, 0);
CONSTRUCTOR(END_TSO_QUEUE, "END_TSO_QUEUE", CONSTR_NOCAF, 0, 0, 0);

OBJECT(PAP, PAP, 0);
OBJECT(AP, AP, 0);
OBJECT(IND_STATIC, IND_STATIC, 1);
OBJECT(BLACKHOLE, BLACKHOLE, 1);
OBJECT(WHITEHOLE, WHITEHOLE, 0);
OBJECT(BLOCKING_QUEUE, BLOCKING_QUEUE, 4);
OBJECT(MSG_BLACKHOLE, PRIM, 3);
OBJECT(MVAR_CLEAN, MVAR_CLEAN, 3);
OBJECT(MVAR_DIRTY, MVAR_DIRTY, 3);
OBJECT(MVAR_TSO_QUEUE, PRIM, 2);
OBJECT(MUT_VAR_CLEAN, MUT_VAR_CLEAN, 1);
OBJECT(MUT_VAR_DIRTY, MUT_VAR_DIRTY, 1);
OBJECT(MUT_ARR_PTRS_CLEAN, MUT_ARR_PTRS_CLEAN, 0);
OBJECT(MUT_ARR_PTRS_DIRTY, MUT_ARR_PTRS_DIRTY, 0);
OBJECT(ARR_WORDS, ARR_WORDS, 0);
OBJECT(TSO, TSO, 0);
OBJECT(STACK, STACK, 0);

static const Instr update_code = {.op = OP_UPDATE};
static const Instr underflow_code = {.op = OP_UNDERFLOW};
static const Instr stop_code = {.op = OP_STOP};
static const Instr enter_code = {.op = OP_ENTER, .a = -1};
static const Instr return_code = {.op = OP_RETURN, .a = -1};
static const int16_t second_slot[] = {-2};
static const Instr apply_code = {.op = OP_APPLY, .a = -1, .n = 1, .args = second_slot};
static Instr resume_apply_code[MAX_ARITY + 1];

FRAME(upd_frame, UPDATE_FRAME, 1, &update_code);
FRAME(underflow, UNDERFLOW_FRAME, 1, &underflow_code);
FRAME(stop_thread, STOP_FRAME, 0, &stop_code);
FRAME(enter, RET_SMALL, 1, &enter_code);
FRAME(ret_p, RET_SMALL, 1, &return_code);
FRAME(ap_2_entry, RET_SMALL, 2, &apply_code);
/* Nothing returns to these two: whoever wakes the thread replaces them. */
FRAME(block_takemvar, RET_SMALL, 1, NULL);
FRAME(block_putmvar, RET_SMALL, 2, NULL);

const BuiltinInfo stg_ap_2_upd_info = {
    .record = {
        .table = {.layout.payload = {2, 0}, .type = THUNK_2_0},
        .info = {
            .name = "stg_ap_2_upd", .code = &apply_code, .entry = INFO(ap_2_entry), .words = 3}}};

BuiltinInfo stg_ap_info[MAX_ARITY + 1];

const StgClosure stg_END_TSO_QUEUE_closure = {INFO(END_TSO_QUEUE)};
const StgClosure stg_Unit_closure = {INFO(Unit)};
const StgClosure stg_False_closure = {INFO(False)};
const StgClosure stg_True_closure = {INFO(True)};
const StgClosure stg_Nil_closure = {INFO(Nil)};

void initBuiltins(void)
{
    for (int n = 1; n <= MAX_ARITY; n++) {
        BuiltinInfo *frame = &stg_ap_info[n];
        StgInfoTable *table = &frame->record.table;
        int size = n + 1;
        resume_apply_code[n] = (Instr){.op = OP_RESUME_APPLY, .n = n};
        frame->record.info = (StgInfo){.name = "stg_ap",
                                       .code = &resume_apply_code[n],
                                       .words = 1 + size,
                                       .result = -1 - size};
        if (size <= MAX_SMALL_BITMAP) {
            table->type = RET_SMALL;
            table->layout.bitmap = size | 1 << BITMAP_SIZE_BITS;
        } else {
            table->type = RET_BIG;
            table->layout.large_bitmap_offset = TAIL_OFFSET;
            frame->tail.words[0] = size;
            frame->tail.words[1] = 1;
        }
    }
}

const char *describeValue(const StgClosure *value)
{
    const StgInfo *info = infoOf(value);
    StgClosureType type = tableOf(info)->type;
    if (info == INFO(Int))
        return "an integer";
    if (info == INFO(String))
        return "a string";
    if (isFunType(type) || type == PAP)
        return "a function";
    if (type == MVAR_CLEAN || type == MVAR_DIRTY)
        return "an MVar";
    if (type == MUT_VAR_CLEAN || type == MUT_VAR_DIRTY)
        return "a mutable variable";
    if (type == MUT_ARR_PTRS_CLEAN || type == MUT_ARR_PTRS_DIRTY)
        return "an array";
    return type == ARR_WORDS ? "a byte array" : info->name;
}
