/* The descriptor, and proof at compile time that the reader's layouts are this runtime's. */
#include "HeapDescriptor.h"

#include "Schedule.h"
#include "StablePtr.h"
#include "heap/Closure.h"

#ifndef STGRUN_VERSION
#define STGRUN_VERSION "0"
#endif

#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a " is " #b)
#define SAME_FIELD(ours, field, theirs, other) SAME(offsetof(ours, field), offsetof(theirs, other))
#define AT_WORD(type, field, word) SAME(offsetof(type, field), (word) * sizeof(StgWord))

SAME(BLOCK_SIZE, BLOCK_BYTES);
SAME(MBLOCK_SHIFT, MEGABLOCK_SHIFT);
SAME(FIRST_BLOCK_NO, FIRST_BLOCK);
SAME(BLOCKS_PER_MBLOCK, USABLE_BLOCKS);
SAME(N_REGIONS, STGRUN_REGIONS);
SAME(MBLOCKS_PER_REGION, STGRUN_REGION_MEGABLOCKS);
SAME(N_GENERATIONS, STGRUN_GENERATIONS);
SAME(NUM_FREE_LISTS, STGRUN_FREE_LISTS);
SAME(BF_EVACUATED, BLOCK_EVACUATED);
SAME(BF_LARGE, BLOCK_LARGE);
SAME(BF_PINNED, BLOCK_PINNED);

SAME(sizeof(bdescr), sizeof(Descriptor));
SAME_FIELD(bdescr, free, Descriptor, free);
SAME_FIELD(bdescr, link, Descriptor, link);
SAME_FIELD(bdescr, gen_no, Descriptor, generationNumber);
SAME_FIELD(bdescr, flags, Descriptor, flags);
SAME_FIELD(bdescr, blocks, Descriptor, blocks);
SAME(offsetof(bdescr, site), STGRUN_SITE_OFFSET);
SAME_FIELD(AllocationSite, file, StgrunSite, file);
SAME_FIELD(AllocationSite, line, StgrunSite, line);
SAME_FIELD(FromSpace, large_objects, StgrunFromSpace, large);
SAME_FIELD(FromSpace, threads, StgrunFromSpace, threads);

SAME(sizeof(generation), PLAIN_GENERATION_BYTES);
SAME_FIELD(generation, blocks, GenerationHead, blocks);
SAME_FIELD(generation, n_blocks, GenerationHead, blockCount);
SAME_FIELD(generation, n_words, GenerationHead, wordCount);
SAME_FIELD(generation, large_objects, GenerationHead, large);
SAME_FIELD(generation, n_large_blocks, GenerationHead, largeBlockCount);
SAME_FIELD(generation, n_large_words, GenerationHead, largeWordCount);
SAME_FIELD(generation, threads, GenerationHead, threads);
SAME_FIELD(generation, collections, GenerationHead, collections);

AT_WORD(StgThunk, indirectee, INDIRECTEE_WORD);
AT_WORD(StgIndStatic, saved_info, SAVED_INFO_WORD);
AT_WORD(StgMVar, value, MVAR_VALUE_WORD);
AT_WORD(StgTSO, global_link, TSO_GLOBAL_LINK_WORD);
AT_WORD(StgTSO, stackobj, TSO_STACK_WORD);
AT_WORD(StgStack, sp, STACK_SP_WORD);
AT_WORD(StgStack, stack, STACK_FIRST_WORD);
AT_WORD(StgBlockingQueue, owner, QUEUE_OWNER_WORD);
AT_WORD(StgBlockingQueue, queue, QUEUE_MESSAGES_WORD);
AT_WORD(MessageBlackHole, tso, MESSAGE_THREAD_WORD);
AT_WORD(MessageBlackHole, bh, MESSAGE_BLACKHOLE_WORD);
AT_WORD(StgPAP, fun, PAP_FUNCTION_WORD);
AT_WORD(StgAP, fun, AP_FUNCTION_WORD);

/* clang-format off */
#define SAME_TYPE(name) SAME(name, CT_##name);
SAME_TYPE(CONSTR) SAME_TYPE(CONSTR_1_0) SAME_TYPE(CONSTR_0_1) SAME_TYPE(CONSTR_2_0)
SAME_TYPE(CONSTR_NOCAF) SAME_TYPE(FUN) SAME_TYPE(FUN_1_0) SAME_TYPE(FUN_2_0) SAME_TYPE(FUN_STATIC)
SAME_TYPE(THUNK) SAME_TYPE(THUNK_1_0) SAME_TYPE(THUNK_2_0) SAME_TYPE(THUNK_STATIC) SAME_TYPE(AP)
SAME_TYPE(PAP) SAME_TYPE(IND_STATIC) SAME_TYPE(RET_SMALL) SAME_TYPE(RET_BIG) SAME_TYPE(UPDATE_FRAME)
SAME_TYPE(UNDERFLOW_FRAME) SAME_TYPE(STOP_FRAME) SAME_TYPE(BLOCKING_QUEUE) SAME_TYPE(BLACKHOLE)
SAME_TYPE(MVAR_CLEAN) SAME_TYPE(MVAR_DIRTY) SAME_TYPE(ARR_WORDS) SAME_TYPE(MUT_ARR_PTRS_CLEAN)
SAME_TYPE(MUT_ARR_PTRS_DIRTY) SAME_TYPE(MUT_VAR_CLEAN) SAME_TYPE(MUT_VAR_DIRTY) SAME_TYPE(PRIM)
SAME_TYPE(TSO) SAME_TYPE(STACK) SAME_TYPE(WHITEHOLE)

/* The note of heap/Stgrun.h. The linker puts notes on the executable's first page. */
__asm__(".pushsection .note.stgrun, \"a\", @note\n"
        ".balign 4\n"
        ".long 7, 8, 1\n"
        ".asciz \"stgrun\"\n"
        ".balign 4\n"
        ".quad stgrun_descriptor - .\n"
        ".popsection");
/* clang-format on */

__attribute__((used)) StgrunDescriptor stgrun_descriptor = {
    .format = STGRUN_FORMAT,
    .version = STGRUN_VERSION,
};

void describeHeap(void)
{
    stgrun_descriptor.capability = (StgrunCapability){
        .thread = offsetof(Capability, current_tso),
        .nursery = offsetof(Capability, nursery.blocks),
        .currentBlock = offsetof(Capability, current_nursery),
        .rememberedSet = offsetof(Capability, mut_lists[1]),
    };
    stgrun_descriptor.at = (StgrunVariables){
        .megablockMap = (Addr)mblock_map,
        .freeLists = (Addr)free_list,
        .freeMegablocks = (Addr)&free_mblock_list,
        .generations = (Addr)&generations,
        .capabilities = (Addr)&capabilities,
        .capabilityCount = (Addr)&n_capabilities,
        .stablePointers = (Addr)&stable_ptr_table,
        .stablePointerCount = (Addr)&SPT_size,
        .fromSpace = (Addr)&from_space,
        .peakMegablocks = (Addr)&peak_mblocks_allocated,
        .peakBlocks = (Addr)&hw_alloc_blocks,
        .locks = {(Addr)&sched_mutex, (Addr)&sm_mutex},
    };
}
