/* Embeds the runtime, takes a group of 7 blocks from it, and forgets to give them back.
 * It prints the group's descriptor. With the argument "fixed" it frees the group.
 *
 *     build/examples/lost-blocks +RTS --leak-report */
#include <stdio.h>
#include <string.h>

#include "Rts.h"

static bdescr *makeScratchBuffer(void)
{
    bdescr *group = allocGroup_lock(7);
    memset(group->start, 0, group->blocks * BLOCK_SIZE);
    return group;
}

int main(int argc, char **argv)
{
    hs_init(&argc, &argv);
    bdescr *group = makeScratchBuffer();
    printf("%p\n", (void *)group);
    if (argc > 1 && strcmp(argv[1], "fixed") == 0)
        freeGroup_lock(group);
    return hs_exit(0);
}
