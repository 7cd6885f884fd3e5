/* The words that `stgrun -DZ` writes over dead memory, each saying why the memory is dead.
 *
 * None is a canonical address, so following one faults at once. Each is even, so none is taken for
 * a forwarding pointer. They differ in their upper 48 bits, so each is still recognised after a tag
 * or a field's offset has been added.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define POISON_FREED UINT64_C(0xdeadf4eedead1000)      /* given back to the block allocator */
#define POISON_FROM_SPACE UINT64_C(0xdeadf405dead1000) /* the collector has copied from it */
#define POISON_NURSERY UINT64_C(0xdead0a11dead1000)    /* nursery, emptied by a collection */
#define POISON_OF_GHC UINT64_C(0xaaaaaaaaaaaaaaaa)     /* what GHC's debug runtime writes */

/* Why memory that holds this word is dead, or NULL if the word is not poison. */
static inline const char *poisonReason(uint64_t word)
{
    switch (word >> 16) {
    case POISON_FREED >> 16:
        return "its block group was freed";
    case POISON_FROM_SPACE >> 16:
        return "from-space of an earlier collection";
    case POISON_NURSERY >> 16:
        return "nursery, not allocated since the last collection";
    case POISON_OF_GHC >> 16:
        return "cleared by GHC's debug runtime";
    default:
        return NULL;
    }
}
