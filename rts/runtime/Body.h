/* A body under construction: its instructions so far, its slots and the variables in scope. */
#pragma once

#include "Assembler.h"

typedef struct Body {
    Compiler *c;
    struct Body *parent;
    const char *global_name; /* of the top-level definition that it is part of */
    BodyDraft draft;
    int depth;                /* the locals in use */
    struct Local *locals;     /* the innermost first */
    struct Capture *captures; /* the last first */
} Body;

typedef struct Local {
    Identifier *name;
    Body *owner;
    int slot;
    bool is_value;          /* known to need no evaluation */
    struct Local *shadowed; /* of the same name */
    struct Local *previous; /* in the same body */
} Local;

/* Slots and names are given back in the reverse order of their taking. */
typedef struct {
    int depth;
    Local *locals;
} Scope;

Scope enterScope(const Body *b);
void leaveScope(Body *b, Scope scope);
int newSlot(Body *b, SourcePos pos);
void bindLocal(Body *b, const Binder *binder, int slot, bool is_value);

/* Where the body has a variable. One of an enclosing body becomes a free variable of this one. */
int slotOfLocal(Body *b, Local *local, SourcePos pos);
/* The slots of the parent from which a finished body's closure is filled. */
int16_t *capturedSlots(Body *b);

/* These append an instruction, and return it for its other fields to be set. */
Draft *emit(Body *b, Op op, int dst, int a, const SourcePos *pos);
Draft *emitJump(Body *b, Op op, int a, Label *label, const SourcePos *pos);
void placeLabel(Body *b, Label *label);
