/* From a body's draft instructions to its code, info tables, bitmaps and SRTs.
 *
 * In a draft, a body's arguments and locals are slots 0, 1, ... and its free variables are slots
 * -1, -2, ..., since their number is known only at the end. */
#pragma once

#include "Bytecode.h"
#include "Compiler.h"

typedef struct Label Label;

enum { TAIL = INT16_MIN }; /* as a destination: return the value */

typedef struct Draft {
    Instr instr;
    int16_t *args;
    Label *label;            /* of a jump, or of OP_LABEL */
    int frame_slots;         /* if it pushes a frame, the locals in use; else -1 */
    const StgClosure *keeps; /* a static closure that it needs, and that may lead to a CAF */
    struct Draft *previous;
} Draft;

typedef struct {
    const char *name;
    SourcePos pos;
    uint32_t arity; /* 0 for a thunk */
    uint32_t n_captures, n_locals;
    bool is_static;
    Draft *last;
} BodyDraft;

Label *newLabel(Compiler *c);
const StgInfo *assembleBody(Compiler *c, const BodyDraft *body);
/* Gives a constructor its info table, and its closure if it has no fields. */
void assembleConstructor(Compiler *c, Global *constructor, uint32_t number);

/* A closure for a function without free variables, or a CAF if the arity is 0. Its info pointer is
 * for the caller to set. */
StgClosure *newStaticClosure(Compiler *c, uint32_t arity);

static inline StgWord functionTag(uint32_t arity)
{
    return arity <= TAG_MASK ? arity : 0;
}

static inline StgWord constructorTag(const StgInfo *info)
{
    return tableOf(info)->srt < TAG_MASK ? tableOf(info)->srt + 1 : TAG_MASK;
}

/* The static closure that keeps alive whatever this code may need, or NULL. */
static inline const StgClosure *srtOf(const StgInfo *info)
{
    return tableOf(info)->srt ? (const StgClosure *)((const char *)info + tableOf(info)->srt)
                              : NULL;
}
