/* The cost-centre stacks of a program that was built with -prof.
 *
 * Each stack is a record of its innermost cost centre and of the stack that it extends, so together
 * they form a tree, whose root is MAIN. They never move, and are never freed.
 */
#pragma once

#include "heap/Closure.h"

enum { COST_CENTRE_TEXT = 256 };

/* The start of GHC's own record. */
typedef struct CostCentreStack {
    uint64_t id;
    Addr centre;
    Addr parent; /* 0 for MAIN */
    Addr children;
} CostCentreStack;

/* A stack with the texts of its innermost cost centre. One that cannot be read is "?". */
typedef struct CostCentre {
    CostCentreStack stack;
    char label[COST_CENTRE_TEXT], module[COST_CENTRE_TEXT], span[COST_CENTRE_TEXT];
} CostCentre;

/* False if there is no stack at that address. */
bool costCentreOf(Memory *memory, Addr stack, CostCentre *centre);

/* The stack under which a TSO last ran. */
static inline Addr threadsCostCentreStack(const Closure *tso)
{
    return tso->info->profileWords ? tso->words[tso->size - 1] : 0;
}

/* Gives false to end the walk. */
typedef bool VisitCostCentre(void *context, Addr stack, const CostCentre *centre);

/* Visits each stack once, breadth first from MAIN. False only if
 * memory ran out. */
bool visitCostCentres(Heap *heap, VisitCostCentre *visit, void *context);
