#include "diag/graph/WorkStack.h"

#include "diag/graph/Bits.h"

bool workStackOpen(WorkStack *stack, size_t capacity, uint64_t heapCells)
{
    *stack = (WorkStack){.cells = calloc(capacity, sizeof(Cell)), .capacity = capacity};
    bool allocated = stack->cells != NULL;
    for (uint64_t last = heapCells; allocated; last /= 64) {
        allocated = (stack->levels[stack->levelCount++] = bitsNew(last + 1)) != NULL;
        if (last < 64)
            break;
    }
    if (!allocated)
        workStackClose(stack);
    return allocated;
}

void workStackClose(WorkStack *stack)
{
    free(stack->cells);
    for (unsigned i = 0; i < stack->levelCount; i++)
        free(stack->levels[i]);
    *stack = (WorkStack){0};
}

void workStackSpill(WorkStack *stack, Cell cell)
{
    stack->spills++;
    workStackPostpone(stack, cell);
}

void workStackPostpone(WorkStack *stack, Cell cell)
{
    for (unsigned level = 0; level < stack->levelCount; level++, cell /= 64) {
        uint64_t *word = &stack->levels[level][cell / 64], before = *word;
        *word |= (uint64_t)1 << cell % 64;
        if (before != 0)
            return;
    }
}

/* The next word of the lowest bitmap that has a bit, going round from `sweep`. There must be one.
 */
static uint64_t nextSpilledWord(const WorkStack *stack)
{
    uint64_t at = stack->sweep, bits = 0;
    unsigned level = 1;
    for (; level < stack->levelCount; level++, at = at / 64 + 1)
        if ((bits = stack->levels[level][at / 64] >> at % 64))
            break;
    at = bits ? at + __builtin_ctzll(bits) : 0;
    while (level-- > 1)
        at = at * 64 + __builtin_ctzll(stack->levels[level][at]);
    return at;
}

bool workStackUnspill(WorkStack *stack)
{
    if (stack->levels[stack->levelCount - 1][0] == 0)
        return false;
    uint64_t at = stack->sweep = nextSpilledWord(stack);
    uint64_t bits = stack->levels[0][at];
    for (; bits != 0 && 2 * stack->count < stack->capacity; bits &= bits - 1)
        stack->cells[stack->count++] = at * 64 + __builtin_ctzll(bits);
    stack->levels[0][at] = bits;
    for (unsigned level = 1; bits == 0 && level < stack->levelCount; level++, at /= 64)
        bits = stack->levels[level][at / 64] &= ~((uint64_t)1 << at % 64);
    return true;
}
