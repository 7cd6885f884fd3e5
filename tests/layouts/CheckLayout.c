/* Compares the layout row for a GHC, and the constants that we hold for every GHC, with that
 * compiler's own headers. Prints each difference and exits with 1 if there is any.
 *
 * Usage: CheckLayout MAJOR MINOR PATCH
 *
 * A Capability is in no installed header. DerivedConstants.h gives some of its fields, and those
 * that we read lie at fixed distances from them.
 */
#include "heap/Closure.h"

#include "Rts.h"

#include "DerivedConstants.h"

#include <stdio.h>
#include <stdlib.h>

static int checks, differences;

static void check(const char *what, uint64_t ours, uint64_t theirs)
{
    checks++;
    if (ours == theirs)
        return;
    printf("%s: we have %lu, the compiler has %lu\n", what, ours, theirs);
    differences++;
}

#define SAME(ours, theirs) check(#ours, ours, theirs)
#define WIDTH(Type, field) sizeof(((Type *)0)->field)
#define EXTRA_HEADER_BYTES (sizeof(StgHeader) - WORD_BYTES)
#define OFFSET(Type, field) (offsetof(Type, field) - EXTRA_HEADER_BYTES)
#define WORD(Type, field) (OFFSET(Type, field) / WORD_BYTES)
#define SAME_FIELD(Ours, ours, Theirs, theirs)                                                     \
    (SAME(offsetof(Ours, ours), offsetof(Theirs, theirs)),                                         \
     SAME(WIDTH(Ours, ours), WIDTH(Theirs, theirs)))
#define SAME_IN_TSO(ours, theirs)                                                                  \
    (SAME(layout->tso.ours.offset, OFFSET(StgTSO, theirs)),                                        \
     SAME(layout->tso.ours.width, WIDTH(StgTSO, theirs)))
#define SAME_IN_TAIL(ours, theirs)                                                                 \
    SAME(sizeof(GenerationTail) - offsetof(GenerationTail, ours),                                  \
         sizeof(generation) - offsetof(generation, theirs))

static void checkBlocks(void)
{
    SAME(BLOCK_BYTES, BLOCK_SIZE);
    SAME(MEGABLOCK_BYTES, MBLOCK_SIZE);
    SAME(USABLE_BLOCKS, BLOCKS_PER_MBLOCK);
    SAME(DESCRIPTOR_BYTES, sizeof(bdescr));
    SAME(POINTER_TAG_MASK, TAG_MASK);
    SAME(BLOCK_EVACUATED, BF_EVACUATED);
    SAME(BLOCK_LARGE, BF_LARGE);
    SAME(BLOCK_PINNED, BF_PINNED);
    SAME(BLOCK_COMPACT, BF_COMPACT);
    SAME(BLOCK_NONMOVING, BF_NONMOVING);
    SAME(offsetof(Descriptor, free), offsetof(bdescr, nonmoving_segment));
    SAME_FIELD(Descriptor, start, bdescr, start);
    SAME_FIELD(Descriptor, free, bdescr, free);
    SAME_FIELD(Descriptor, link, bdescr, link);
    SAME_FIELD(Descriptor, generation, bdescr, gen);
    SAME_FIELD(Descriptor, generationNumber, bdescr, gen_no);
    SAME_FIELD(Descriptor, flags, bdescr, flags);
    SAME_FIELD(Descriptor, blocks, bdescr, blocks);
    SAME(COMPACT_BLOCK_OWNER_OFFSET, offsetof(StgCompactNFDataBlock, owner));
    SAME(COMPACT_BLOCK_NEXT_OFFSET, offsetof(StgCompactNFDataBlock, next));
    SAME(COMPACT_FREE_WORD, WORD(StgCompactNFData, hp));
}

static void checkGenerations(void)
{
    SAME_FIELD(GenerationHead, number, generation, no);
    SAME_FIELD(GenerationHead, blocks, generation, blocks);
    SAME_FIELD(GenerationHead, blockCount, generation, n_blocks);
    SAME_FIELD(GenerationHead, wordCount, generation, n_words);
    SAME_FIELD(GenerationHead, large, generation, large_objects);
    SAME_FIELD(GenerationHead, largeBlockCount, generation, n_large_blocks);
    SAME_FIELD(GenerationHead, largeWordCount, generation, n_large_words);
    SAME_FIELD(GenerationHead, compacts, generation, compact_objects);
    SAME_FIELD(GenerationHead, compactBlockCount, generation, n_compact_blocks);
    SAME_FIELD(GenerationHead, imports, generation, compact_blocks_in_import);
    SAME_FIELD(GenerationHead, maxBlocks, generation, max_blocks);
    SAME_FIELD(GenerationHead, threads, generation, threads);
    SAME_FIELD(GenerationHead, weaks, generation, weak_ptr_list);
    SAME_FIELD(GenerationHead, to, generation, to);
    SAME_FIELD(GenerationHead, collections, generation, collections);
    SAME_IN_TAIL(oldBlocks, old_blocks);
    SAME_IN_TAIL(oldBlockCount, n_old_blocks);
    SAME_IN_TAIL(liveEstimate, live_estimate);
    SAME_IN_TAIL(scavengedLarge, scavenged_large_objects);
    SAME_IN_TAIL(liveCompacts, live_compact_objects);
    SAME_IN_TAIL(bitmap, bitmap);
    SAME_IN_TAIL(oldThreads, old_threads);
    SAME_IN_TAIL(oldWeaks, old_weak_ptr_list);
#if !defined(THREADED_RTS)
    SAME(PLAIN_GENERATION_BYTES, sizeof(generation));
#elif defined(PROF_SPIN)
    SAME(COUNTING_GENERATION_BYTES, sizeof(generation));
#else
    SAME(LOCKED_GENERATION_BYTES, sizeof(generation));
#endif
}

static void checkCapability(const Layout *layout)
{
    SAME(CAPABILITY_THREAD, OFFSET_Capability_r + offsetof(StgRegTable, rCurrentTSO));
    SAME(CAPABILITY_NURSERY, OFFSET_Capability_r + offsetof(StgRegTable, rNursery));
    SAME(CAPABILITY_CURRENT_BLOCK, OFFSET_Capability_r + offsetof(StgRegTable, rCurrentNursery));
    SAME(CAPABILITY_NUMBER, OFFSET_Capability_no);
    SAME(CAPABILITY_IN_HASKELL, OFFSET_Capability_no + 16);
    SAME(CAPABILITY_RUN_QUEUE, OFFSET_Capability_no + 32);
    SAME(CAPABILITY_MUT_LISTS, OFFSET_Capability_mut_lists);
    SAME(CAPABILITY_SAVED_MUT_LISTS, OFFSET_Capability_mut_lists + 8);
    SAME(CAPABILITY_NONMOVING_QUEUE, OFFSET_Capability_mut_lists + 16);
    SAME(layout->capability.weaks, OFFSET_Capability_weak_ptr_list_hd);
    SAME(layout->capability.inbox, OFFSET_Capability_sparks - 16);
    unsigned last = OFFSET_Capability_weak_ptr_list_hd - 8;
    if (layout->capability.pinnedEmpty) {
        SAME(layout->capability.pinnedEmpty, last);
        last -= 8;
    }
    SAME(layout->capability.pinnedBlocks, last);
    SAME(layout->capability.pinnedBlock, last - 8);
}

static void checkThreads(const Layout *layout)
{
#if defined(PROFILING)
    SAME(layout->tso.bytes, OFFSET(StgTSO, prof));
    SAME(layout->tso.bytes + WORD_BYTES, sizeof(StgTSO) - EXTRA_HEADER_BYTES);
#else
    SAME(layout->tso.bytes, sizeof(StgTSO));
#endif
    SAME_IN_TSO(whatNext, what_next);
    SAME_IN_TSO(whyBlocked, why_blocked);
    SAME_IN_TSO(blockInfo, block_info);
    SAME_IN_TSO(id, id);
    SAME_IN_TSO(trec, trec);
    SAME_IN_TSO(blockedExceptions, blocked_exceptions);
    SAME_IN_TSO(blockingQueues, bq);
#if defined(OFFSET_StgTSO_label)
    SAME_IN_TSO(label, label);
#else
    SAME(layout->tso.label.width, 0);
#endif
    SAME(TSO_LINK_WORD, WORD(StgTSO, _link));
    SAME(TSO_GLOBAL_LINK_WORD, WORD(StgTSO, global_link));
    SAME(TSO_STACK_WORD, WORD(StgTSO, stackobj));
    SAME(STACK_SP_WORD, WORD(StgStack, sp));
    SAME(STACK_FIRST_WORD, WORD(StgStack, stack));
}

static void checkClosures(void)
{
    SAME(INDIRECTEE_WORD, WORD(StgInd, indirectee));
    SAME(SELECTEE_WORD, WORD(StgSelector, selectee));
    SAME(STATIC_LINK_WORD, WORD(StgIndStatic, static_link));
    SAME(SAVED_INFO_WORD, WORD(StgIndStatic, saved_info));
    SAME(MUT_VAR_VALUE_WORD, WORD(StgMutVar, var));
    SAME(MVAR_HEAD_WORD, WORD(StgMVar, head));
    SAME(MVAR_VALUE_WORD, WORD(StgMVar, value));
    SAME(WEAK_C_FINALIZERS_WORD, WORD(StgWeak, cfinalizers));
    SAME(WEAK_KEY_WORD, WORD(StgWeak, key));
    SAME(WEAK_VALUE_WORD, WORD(StgWeak, value));
    SAME(WEAK_FINALIZER_WORD, WORD(StgWeak, finalizer));
    SAME(WEAK_LINK_WORD, WORD(StgWeak, link));
    SAME(QUEUE_BLACKHOLE_WORD, WORD(StgBlockingQueue, bh));
    SAME(QUEUE_OWNER_WORD, WORD(StgBlockingQueue, owner));
    SAME(QUEUE_MESSAGES_WORD, WORD(StgBlockingQueue, queue));
    SAME(MESSAGE_LINK_WORD, WORD(MessageBlackHole, link));
    SAME(MESSAGE_THREAD_WORD, WORD(MessageBlackHole, tso));
    SAME(MESSAGE_BLACKHOLE_WORD, WORD(MessageBlackHole, bh));
    SAME(PAP_FUNCTION_WORD, WORD(StgPAP, fun));
    SAME(AP_FUNCTION_WORD, WORD(StgAP, fun));
    SAME(AP_FUNCTION_WORD, WORD(StgAP_STACK, fun));
}

/* Numbers that Closure.c, Info.c and Thread.c keep to themselves. */
static void checkDecoder(void)
{
    SAME(3, WORD(StgPAP, payload));
    SAME(4, WORD(StgAP, payload));
    SAME(4, WORD(StgAP_STACK, payload));
    SAME(3, offsetof(StgRetFun, payload) / WORD_BYTES);
    SAME(1, offsetof(StgUnderflowFrame, next_chunk) / WORD_BYTES);
    SAME(1, WORD(StgUpdateFrame, updatee));
    SAME(BYTES_FIRST_WORD, WORD(StgArrBytes, payload));
    SAME(5, WORD(StgBCO, bitmap));
    SAME(3, WORD(StgMutArrPtrs, payload));
    SAME(2, WORD(StgSmallMutArrPtrs, payload));
    SAME(3, WORD(StgTRecChunk, entries));
    SAME(16, TREC_CHUNK_NUM_ENTRIES);
#if defined(THREADED_RTS)
    SAME(4, sizeofW(TRecEntry));
#else
    SAME(3, sizeofW(TRecEntry));
#endif
#if defined(CONTINUATION)
    SAME(3, WORD(StgContinuation, stack_size));
    SAME(4, WORD(StgContinuation, stack));
#endif
    SAME(16 + EXTRA_HEADER_BYTES, sizeof(StgInfoTable));
    SAME(16, sizeof(StgInfoTable) - offsetof(StgInfoTable, layout));
    SAME(6, BITMAP_BITS_SHIFT);
    SAME(3, ARG_NONE);
    SAME(12, ARG_NN);
    SAME(28, ARG_PPPPPPPP);
    SAME(3, ThreadKilled);
    SAME(4, ThreadComplete);
    SAME(1, BlockedOnMVar);
    SAME(2, BlockedOnBlackHole);
    SAME(3, BlockedOnRead);
    SAME(4, BlockedOnWrite);
    SAME(5, BlockedOnDelay);
    SAME(6, BlockedOnSTM);
    SAME(10, BlockedOnCCall);
    SAME(11, BlockedOnCCall_Interruptible);
    SAME(12, BlockedOnMsgThrowTo);
    SAME(13, ThreadMigrating);
    SAME(14, BlockedOnMVarRead);
}

#if !defined(CONTINUATION)
#define CONTINUATION (-1)
#endif
#if !defined(ANN_FRAME)
#define ANN_FRAME (-1)
#endif

static void checkClosureTypes(const Layout *layout)
{
    SAME(layout->closureTypes, N_CLOSURE_TYPES);
#define CHECK_TYPE(name) check(#name, CT_##name < N_CLOSURE_TYPES ? CT_##name : -1, name);
    CLOSURE_TYPES(CHECK_TYPE)
}

int main(int argc, char **argv)
{
    const Layout *layout =
        argc == 4 ? layoutOfGhc(atoi(argv[1]), atoi(argv[2]), atoi(argv[3])) : NULL;
    if (!layout) {
        puts("no row for that version");
        return 1;
    }
    checkBlocks();
    checkGenerations();
    checkCapability(layout);
    checkThreads(layout);
    checkClosures();
    checkDecoder();
    checkClosureTypes(layout);
    printf("%s row %s: %d checks\n", layout->tested ? "tested" : "untested", layout->series,
           checks);
    return differences != 0;
}
