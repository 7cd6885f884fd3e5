/* Note [Lost groups under memcheck]
 *
 * A group's descriptor always points to it, so to memcheck no group is lost while the heap exists.
 * On exit, therefore, every group that has an owner is freed. If any is left, the megablocks become
 * inaccessible, which hides the descriptors from the leak check. They stay mapped, since a later
 * hs_init must not allocate over what memcheck still takes for an allocation. */
#include "Track.h"

#include "Storage.h"

bool under_memcheck, tracking;

__attribute__((constructor)) static void detectTools(void)
{
    tracking = under_memcheck = memcheckAnswers();
#if defined(__SANITIZE_ADDRESS__)
    tracking = true;
#elif defined(__has_feature)
    tracking |= __has_feature(address_sanitizer);
#endif
}

void exposeLostGroups(void)
{
    if (!under_memcheck)
        return;
    for (uint32_t g = 0; g < N_GENERATIONS; g++) {
        freeChain(generations[g].blocks);
        freeChain(generations[g].large_objects);
    }
    for (uint32_t i = 0; i < n_capabilities; i++) {
        freeChain(capabilities[i]->nursery.blocks);
        freeChain(capabilities[i]->mut_lists[oldest_gen->no]);
    }
    if (n_alloc_blocks > 0)
        abandonAllMBlocks();
}
