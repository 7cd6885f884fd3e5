/* The instructions that .stg compiles to.
 *
 * Body: the code of one function or thunk. Its jumps all go forward.
 * Slot: a word of the running body's frame, holding a closure or a raw integer. Slots lie below
 * the frame pointer, which is the address of the caller's frame, so an operand is a negative index.
 * A body starts with its free variables in the first slots and its arguments in the next.
 * Before a body evaluates or calls anything, it writes a frame header just below the slots in use;
 * that header's bitmap says which of them hold closures that it still needs. */
#pragma once

#include "Closures.h"

enum { MAX_SLOTS = 1000, MAX_CAPTURES = 255 };

/* X(name, handler in the interpreter) */
#define FOR_EACH_OP(X)                                                                             \
    X(CONST, runConst) /* dst = closure */                                                         \
    X(INT, runInt)     /* raw dst = integer */                                                     \
    X(MOVE, runMove)   /* dst = a */                                                               \
    X(EVAL, runEval)   /* dst = a = the value of a */                                              \
    X(UNBOX, runUnbox) /* raw dst = the integer in a */                                            \
    X(BOX, runBox)     /* dst = I# (raw a) */                                                      \
    X(ADD, runAdd)     /* raw dst = raw a + raw b, and so on */                                    \
    X(SUB, runSub)                                                                                 \
    X(MUL, runMul)                                                                                 \
    X(DIV, runDivide)                                                                              \
    X(MOD, runDivide)                                                                              \
    X(JUMP, runJump)                                                                               \
    X(JUMP_LT, runJumpLt) /* jump if raw a < raw b, and so on */                                   \
    X(JUMP_LE, runJumpLe)                                                                          \
    X(JUMP_EQ, runJumpEq)                                                                          \
    X(JUMP_NE, runJumpNe)                                                                          \
    X(JUMP_IF, runJumpIf)      /* jump if the Bool in a equals integer */                          \
    X(MATCH, runMatch)         /* jump unless a has info; else its n fields go to dst onward */    \
    X(NO_MATCH, runNoMatch)    /* fail on the value in a */                                        \
    X(CLOSURE, runClosure)     /* ALLOC, then FILL */                                              \
    X(ALLOC, runAlloc)         /* dst = a new object with info, tag and room for n fields */       \
    X(FILL, runFill)           /* the fields of a = args */                                        \
    X(CALL, runCall)           /* dst = closure args, for a static function of arity n */          \
    X(APPLY, runApply)         /* dst = a args, for any a */                                       \
    X(PRIMITIVE, runPrimitive) /* dst = primitive args, which may be unevaluated */                \
    X(RETURN, runReturn)       /* return a as it is */                                             \
    X(ENTER, runEnter)         /* return the value of a */                                         \
    X(UPDATE, runUpdate)       /* the rest are the code of built-in frames */                      \
    X(UNDERFLOW, runUnderflow)                                                                     \
    X(RESUME_APPLY, runResumeApply)                                                                \
    X(STOP, runStop)                                                                               \
    X(EVALUATE, runEvaluate) /* evaluate the closure in the machine's register */

#define OP_NAME(name, handler) OP_##name,
typedef enum {
    FOR_EACH_OP(OP_NAME) OP_LEAVE, /* back to the scheduler */
    OP_LABEL,                      /* exists only during compilation */
} Op;
#undef OP_NAME

typedef struct Instr {
    uint8_t op;
    uint8_t tag;    /* of a new object */
    uint8_t header; /* the words before a new object's fields */
    int16_t dst, a, b;
    uint16_t n;
    union {
        int64_t integer;
        StgClosure *closure;
        const StgInfo *info;
        const struct Primitive *primitive;
    };
    const int16_t *args;
    union {
        const struct Instr *target;
        const StgInfo *frame; /* NULL in a tail call */
    };
    SourcePos pos;
} Instr;
