/* Plants one fault through GHC's own headers, prints the addresses that a report of it must name,
 * and aborts. */
#include "Rts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VARIABLE, ARRAY, THREAD, OLD, YOUNG, BUFFER, NEXT_BUFFER };

static void *inside(StgStablePtr box)
{
    return UNTAG_CLOSURE((StgClosure *)deRefStablePtr(box))->payload[0];
}

static void expect(const void *first, const void *second)
{
    printf("%p %p\n", first, second);
}

static void store(StgMutVar *variable, void *pointer)
{
    variable->var = pointer;
    expect(variable, pointer);
}

/* The first free group in a megablock that has just had a block given back. */
static bdescr *someFreeGroup(void)
{
    bdescr *block = allocGroup_lock(1), *group = FIRST_BDESCR(MBLOCK_ROUND_DOWN(block));
    freeGroup_lock(block);
    while (group->free != (StgPtr)-1)
        group += group->blocks;
    return group;
}

#define IS(name) (strcmp(fault, name) == 0)

static void plantPointer(const char *fault, StgStablePtr *subjects)
{
    StgMutVar *variable = inside(subjects[VARIABLE]);
    StgArrBytes *buffer = inside(subjects[BUFFER]);
    char *old = (char *)deRefStablePtr(subjects[OLD]);
    if (IS("wild"))
        store(variable, (void *)0x123456780);
    if (IS("middle"))
        store(variable, old + sizeof(StgWord));
    if (IS("tag"))
        store(variable, old + 3);
    if (IS("unremembered"))
        store(variable, deRefStablePtr(subjects[YOUNG]));
    if (IS("unused"))
        store(variable, Bdescr((StgPtr)deRefStablePtr(subjects[YOUNG]))->free + 2);
    if (IS("freed")) {
        bdescr *block = allocGroup_lock(1);
        store(variable, memcpy(block->start, UNTAG_CLOSURE((StgClosure *)old), 16));
        freeGroup_lock(block);
    }
    if (IS("forged")) {
        buffer->payload[0] = (StgWord)&stg_ARR_WORDS_info;
        buffer->payload[1] = 0;
        store(variable, buffer->payload);
    }
}

static void plantInObject(const char *fault, StgStablePtr *subjects)
{
    StgMutArrPtrs *array = inside(subjects[ARRAY]);
    StgArrBytes *buffer = inside(subjects[BUFFER]), *next = inside(subjects[NEXT_BUFFER]);
    StgStack *stack = ((StgTSO *)inside(subjects[THREAD]))->stackobj;
    if (IS("clean") || IS("card")) {
        array->payload[700] = (StgClosure *)deRefStablePtr(subjects[YOUNG]);
        if (IS("card"))
            SET_INFO((StgClosure *)array, &stg_MUT_ARR_PTRS_DIRTY_info);
        expect(array, array->payload[700]);
    }
    if (IS("overrun")) {
        memset(buffer->payload, 'B', (char *)next->payload - (char *)buffer->payload);
        expect(buffer->payload, next);
    }
    if (IS("size")) {
        next->bytes = BLOCK_SIZE - 64;
        expect(next, Bdescr((StgPtr)next)->start);
    }
    if (IS("pinned")) {
        SET_INFO((StgClosure *)next, &stg_MUT_VAR_CLEAN_info);
        expect(next, Bdescr((StgPtr)next)->start);
    }
    if (IS("frame")) {
        stack->sp[0] = 0x4242;
        expect(stack, stack->sp);
    }
    if (IS("sp")) {
        stack->sp += 1 << 20;
        expect(stack, stack->sp);
    }
    if (IS("stable")) {
        spEntry *entry = stable_ptr_table;
        while (entry->addr != deRefStablePtr(subjects[OLD]))
            entry++;
        entry->addr += 1;
        expect(deRefStablePtr(subjects[OLD]), deRefStablePtr(subjects[OLD]));
    }
}

static void plantInBlocks(const char *fault, StgStablePtr *subjects)
{
    bdescr *used = Bdescr((StgPtr)deRefStablePtr(subjects[OLD]));
    if (IS("lost")) {
        bdescr *group = allocGroup_lock(7);
        expect(group, group->start);
    }
    if (IS("freelist")) {
        bdescr *block = someFreeGroup();
        block->link = used;
        expect(block, used);
    }
    if (IS("circle")) {
        bdescr *block = someFreeGroup();
        if (block->u.back)
            block->u.back->link = block->link;
        if (block->link)
            block->link->u.back = block->u.back;
        block->link = block->u.back = block;
        expect(block, block->start);
    }
    if (IS("blocklist")) {
        oldest_gen->large_objects->link = oldest_gen->large_objects;
        expect(oldest_gen->large_objects, oldest_gen->large_objects);
    }
}

void plant(const char *fault, StgStablePtr *subjects)
{
    plantPointer(fault, subjects);
    plantInObject(fault, subjects);
    plantInBlocks(fault, subjects);
    fflush(stdout);
    abort();
}
