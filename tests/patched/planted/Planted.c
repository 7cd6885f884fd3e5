/* Embeds the runtime and commits one bug, which the first argument names. It prints the addresses
 * that a report of that bug should give, as "name 0x...". test_stgrun_planted.py drives it. */
#include <stdio.h>
#include <string.h>

#include "HeapDescriptor.h"
#include "Inspector.h"
#include "Rts.h"
#include "report/text/ClosureText.h"

static void show(const char *name, const void *address)
{
    printf("%s %p\n", name, address);
    fflush(stdout);
}

/* Dead memory. Each of these returns a pointer to some. */

static StgClosure *freedGroup(StgWord blocks, StgWord word)
{
    bdescr *group = allocGroup_lock(blocks);
    StgPtr p = group->start + word;
    *p = 1;
    freeGroup_lock(group);
    return (StgClosure *)p;
}

static StgClosure *inFreedGroup(void)
{
    return freedGroup(3, 2);
}

static StgClosure *inFreedMegablocks(void)
{
    return freedGroup(600, MBLOCK_SIZE / sizeof(StgWord));
}

static StgClosure *inEmptiedNursery(void)
{
    StgClosure *stale = rts_mkInt(42);
    getStablePtr(stale);
    performMinorGC();
    return stale;
}

static StgStablePtr makeOld(StgClosure *closure)
{
    StgStablePtr held = getStablePtr(closure);
    performMinorGC();
    performMinorGC();
    return held;
}

static StgClosure *inOldFromSpace(void)
{
    StgClosure *stale = deRefStablePtr(makeOld(rts_mkInt(42)));
    performMajorGC();
    return stale;
}

/* gdb stops here. */
__attribute__((noinline)) static void readStale(const StgClosure *stale)
{
    show("stale", untag(stale));
    show("header", infoOf(untag(stale)));
}

static void printStale(const StgClosure *stale)
{
    Error error;
    BareHeap bare;
    char text[256];
    Memory *memory = openOwnMemory(&error);
    Target *target = targetOfStgrun(memory, (Addr)&stgrun_descriptor, &error);
    closureText(bareHeap(&bare, target, memory), (Addr)stale, (ClosureStyle){.depth = 1}, text,
                sizeof text);
    puts(text);
    targetClose(target);
    memoryClose(memory);
}

/* Bad edges. Their source is an old MUT_VAR, which is remembered unless that is the bug. */

static StgMutVar *oldVariable(void)
{
    StgMutVar *var = allocate(capabilities[0], WORDS_OF(StgMutVar));
    *var = (StgMutVar){INFO(MUT_VAR_DIRTY), UNIT_VALUE};
    var = (StgMutVar *)deRefStablePtr(makeOld((StgClosure *)var));
    show("from", var);
    return var;
}

static void store(StgMutVar *var, void *value)
{
    show("to", value);
    var->var = value;
    dirtyObject(capabilities[0], var, INFO(MUT_VAR_DIRTY));
}

static void soundStore(void)
{
    StgMutVar *var = oldVariable();
    store(var, rts_mkInt(1));
}

static void wildPointer(void)
{
    store(oldVariable(), (void *)0x1234560);
}

static void freeBlock(void)
{
    StgMutVar *var = oldVariable();
    recordMutable(capabilities[0], var); /* so that the store takes no block */
    store(var, inFreedGroup());
}

static void stalePointer(void)
{
    StgMutVar *var = oldVariable();
    store(var, inEmptiedNursery());
}

static void interiorPointer(void)
{
    StgMutVar *var = oldVariable();
    StgClosure *box = rts_mkInt(1);
    getStablePtr(box);
    store(var, (StgPtr)untag(box) + 1);
}

static void wrongTag(void)
{
    StgMutVar *var = oldVariable();
    store(var, withTag(untag(rts_mkInt(1)), 3));
}

static void badHeader(void)
{
    StgMutVar *var = oldVariable();
    store(var, rts_mkInt(1));
    *(StgPtr)untag(var->var) = 0x4141414141414140;
}

static void unremembered(void)
{
    StgMutVar *var = oldVariable();
    var->var = rts_mkInt(1);
    show("to", var->var);
}

static void brokenFrame(void)
{
    StgMutVar *var = oldVariable();
    StgStack *stack = allocate(capabilities[0], WORDS_OF(StgStack) + 3);
    *stack = (StgStack){.info = INFO(STACK), .stack_size = 3, .sp = stack->stack};
    stack->stack[0] = 0x4140; /* in place of a return frame's header */
    stack->stack[1] = (StgWord)UNIT_VALUE;
    stack->stack[2] = (StgWord)INFO(stop_thread);
    store(var, stack);
    show("frame", stack->sp);
}

/* The block allocator. */

__attribute__((noinline)) static void lostGroup(void)
{
    show("descriptor", allocGroup_lock(7));
}

static void lostBeforeRestart(void)
{
    lostGroup();
    hs_exit(0);
    RtsFlags flags = defaultRtsFlags();
    hs_init_flags(&flags);
}

/* A group just below `*above`. The pair lies between two groups that the nursery is given. */
static bdescr *fencedGroup(StgWord blocks, bdescr **above)
{
    bdescr *groups[4];
    for (int i = 0; i < 4; i++)
        groups[i] = allocGroup_lock(blocks);
    for (int i = 0; i < 4; i += 3) {
        initBdescr(groups[i], g0, 0);
        groups[i]->link = capabilities[0]->nursery.blocks->link;
        capabilities[0]->nursery.blocks->link = groups[i];
    }
    *above = groups[1];
    show("descriptor", groups[2]);
    return groups[2];
}

static void unmergedNeighbours(void)
{
    bdescr *above, *group = fencedGroup(5, &above);
    freeGroup_lock(above);
    group->free = FREE_GROUP;
    linkGroup(group, &free_list[2]);
}

/* A free group of 10 blocks, which merges with no other. */
static bdescr *freeGroupOfTen(void)
{
    bdescr *above, *group = fencedGroup(5, &above);
    freeGroup_lock(above);
    freeGroup_lock(group);
    return group;
}

static void soundFreeList(void)
{
    freeGroupOfTen();
}

static void moveToList(unsigned list)
{
    bdescr *group = freeGroupOfTen();
    unlinkGroup(group, &free_list[3]);
    linkGroup(group, &free_list[list]);
}

static void wrongSizeClass(void)
{
    moveToList(5);
}

static void mixedSizeClasses(void)
{
    moveToList(7);
}

static void badLastDescriptor(void)
{
    freeGroupOfTen()[9].link = NULL;
}

static void unmergedMegablocks(void)
{
    freeGroup_lock(allocGroup_lock(mblockGroupBlocks(2)));
    bdescr *above = allocGroup_lock(BLOCKS_PER_MBLOCK), *below = allocGroup_lock(BLOCKS_PER_MBLOCK);
    freeGroup_lock(above);
    below->free = FREE_GROUP;
    below->link = free_mblock_list;
    free_mblock_list = below;
}

static void wrongCount(void)
{
    oldVariable();
    oldest_gen->n_blocks++;
}

/* clang-format off */
#define BUG(name) {#name, name, NULL}
#define DEAD(name) {#name, NULL, name}
static const struct Bug {
    const char *name;
    void (*plant)(void);
    StgClosure *(*deadPointer)(void);
} bugs[] = {
    DEAD(inFreedGroup), DEAD(inFreedMegablocks), DEAD(inEmptiedNursery), DEAD(inOldFromSpace),
    BUG(soundStore), BUG(wildPointer), BUG(freeBlock), BUG(stalePointer), BUG(interiorPointer),
    BUG(wrongTag), BUG(badHeader), BUG(unremembered), BUG(brokenFrame), BUG(lostGroup),
    BUG(lostBeforeRestart), BUG(soundFreeList), BUG(unmergedNeighbours), BUG(wrongSizeClass),
    BUG(mixedSizeClasses), BUG(badLastDescriptor), BUG(unmergedMegablocks), BUG(wrongCount), {0},
};
/* clang-format on */

/* With a second argument, dead memory goes to the closure printer. */
int main(int argc, char **argv)
{
    hs_init(&argc, &argv);
    const struct Bug *bug = bugs;
    while (bug->name && (argc < 2 || strcmp(bug->name, argv[1]) != 0))
        bug++;
    if (bug->plant) {
        bug->plant();
        performMinorGC();
    } else if (bug->deadPointer) {
        (argc > 2 ? printStale : readStale)(bug->deadPointer());
    } else {
        fatalError(2, "name a bug");
    }
    return hs_exit(0);
}
