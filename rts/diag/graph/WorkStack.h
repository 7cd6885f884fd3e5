/* The bounded work stack: a fixed number of cells that wait to be visited.
 *
 * Note [Spilling without rescanning]
 * When the stack is full, a cell spills to a bitmap over the heap, so nothing is dropped. A plain
 * bitmap would have to be scanned again after every spill, which is quadratic on a chain. So above
 * it stand further bitmaps, each with one bit for every non-zero word of the one below. Finding a
 * spilled cell then takes one step a level, whatever the shape of the heap.
 *
 * Spilled cells come out in sweeps over the heap, by ascending address. A cell that spills twice
 * comes out once.
 */
#pragma once

#include "heap/Index.h"

enum { SPILL_LEVELS = 8, CELLS_PER_UNSPILL = 64 };

typedef struct WorkStack {
    Cell *cells;
    size_t count, capacity;
    uint64_t *levels[SPILL_LEVELS]; /* levels[0] has a bit for each cell; the top is one word */
    unsigned levelCount;
    uint64_t sweep; /* the word of levels[0] that was taken from last */
    uint64_t peak, spills;
} WorkStack;

bool workStackOpen(WorkStack *stack, size_t capacity, uint64_t heapCells);
void workStackClose(WorkStack *stack);
void workStackSpill(WorkStack *stack, Cell cell);
/* The same by choice, so that it does not count as a spill. */
void workStackPostpone(WorkStack *stack, Cell cell);
/* Refills an empty stack with at most CELLS_PER_UNSPILL spilled cells. False if there are none. */
bool workStackUnspill(WorkStack *stack);

static inline void workPush(WorkStack *stack, Cell cell)
{
    size_t count = stack->count;
    if (__builtin_expect(count >= stack->peak, 0)) {
        if (count == stack->capacity) {
            workStackSpill(stack, cell);
            return;
        }
        stack->peak = count + 1;
    }
    stack->cells[count] = cell;
    stack->count = count + 1;
}

static inline bool workPop(WorkStack *stack, Cell *cell)
{
    if (__builtin_expect(stack->count == 0, 0) && !workStackUnspill(stack))
        return false;
    *cell = stack->cells[--stack->count];
    return true;
}
