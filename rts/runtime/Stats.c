/* Statistics, laid out as GHC's so that the same scripts can read them. */
#include "Stats.h"

#include <inttypes.h>
#include <time.h>

#include "Timer.h"

RtsStats rts_stats;

void initStats(void)
{
    rts_stats = (RtsStats){.start_ns = monotonicNanoseconds()};
}

static void raiseTo(uint64_t *maximum, uint64_t value)
{
    if (value > *maximum)
        *maximum = value;
}

void statStartGC(void)
{
    rts_stats.gc_start_ns = monotonicNanoseconds();
}

void statEndGC(uint32_t oldest_collected, StgWord copied_words)
{
    uint64_t pause = monotonicNanoseconds() - rts_stats.gc_start_ns;
    rts_stats.pauses[oldest_collected].total_ns += pause;
    raiseTo(&rts_stats.pauses[oldest_collected].max_ns, pause);
    rts_stats.copied_bytes += copied_words * sizeof(StgWord);
    rts_stats.live_bytes = liveBytes();
    if (oldest_collected == oldest_gen->no) {
        raiseTo(&rts_stats.max_live_bytes, liveBytes());
        raiseTo(&rts_stats.max_slop_bytes, liveBlocks() * BLOCK_SIZE - liveBytes());
    }
}

static void printBytes(FILE *out, uint64_t bytes, const char *label)
{
    char text[32] = {0};
    char *p = text + sizeof text - 1;
    for (int digits = 0; bytes || !digits; digits++, bytes /= 10) {
        if (digits && digits % 3 == 0)
            *--p = ',';
        *--p = '0' + bytes % 10;
    }
    fprintf(out, "%16s bytes %s", p, label);
}

static void printMemory(FILE *out)
{
    StgWord unused_blocks = peak_mblocks_allocated * BLOCKS_PER_MBLOCK - hw_alloc_blocks;
    printBytes(out, totalAllocatedBytes(), "allocated in the heap\n");
    printBytes(out, rts_stats.copied_bytes, "copied during GC\n");
    printBytes(out, rts_stats.max_live_bytes, "maximum residency");
    fprintf(out, " (%u sample(s))\n", oldest_gen->collections);
    printBytes(out, rts_stats.max_slop_bytes, "maximum slop\n");
    fprintf(out, "%16" PRIuPTR " MiB total memory in use", peak_mblocks_allocated);
    fprintf(out, " (%" PRIuPTR " MB lost due to fragmentation)\n\n",
            unused_blocks * BLOCK_SIZE / MBLOCK_SIZE);
}

void printStats(FILE *out)
{
    printMemory(out);
    double gc = 0;
    fprintf(out, "%35s  Avg pause  Max pause\n", "Elapsed");
    for (uint32_t g = 0; g < N_GENERATIONS; g++) {
        uint32_t count = generations[g].collections;
        double seconds = rts_stats.pauses[g].total_ns / 1e9;
        fprintf(out, "  Gen %2u %9u colls %9.3fs %9.4fs %9.4fs\n", g, count, seconds,
                count ? seconds / count : 0, rts_stats.pauses[g].max_ns / 1e9);
        gc += seconds;
    }
    double elapsed = (monotonicNanoseconds() - rts_stats.start_ns) / 1e9;
    fprintf(out, "\n  MUT     time %18.3fs elapsed\n", elapsed - gc);
    fprintf(out, "  GC      time %18.3fs elapsed\n", gc);
    fprintf(out, "  Total   time %8.3fs (%7.3fs elapsed)\n", (double)clock() / CLOCKS_PER_SEC,
            elapsed);
}
