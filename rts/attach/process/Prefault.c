#include "attach/process/Prefault.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

/* The kernel prepares at most 1024 pages before it starts to copy. */
enum { STEP_PAGES = 1024, STEP_BYTES = STEP_PAGES * PAGE_BYTES };

static bool failToWrite(pid_t pid, Addr start, size_t size)
{
    struct iovec unreadable = {NULL, 1}, range = {(void *)start, size};
    return process_vm_writev(pid, &unreadable, 1, &range, 1, 0) < 0 && errno == EFAULT;
}

/* Old kernels write a zero for each byte that they cannot read. */
static bool isHarmless(void)
{
    volatile char byte = 1;
    return failToWrite(getpid(), (Addr)&byte, 1) && byte == 1;
}

static bool isOwn(uint64_t pagemapEntry)
{
    bool present = pagemapEntry >> 63 & 1, exclusive = pagemapEntry >> 56 & 1;
    return present && exclusive;
}

static bool prefaultStep(pid_t pid, int pagemap, Addr start, size_t pages)
{
    uint64_t entries[STEP_PAGES];
    if (!procReadPagemap(pagemap, start, entries, pages))
        return false;
    for (size_t page = 0; page < pages; page++) {
        size_t first = page;
        while (page < pages && isOwn(entries[page]))
            page++;
        if (page > first &&
            !failToWrite(pid, start + first * PAGE_BYTES, (page - first) * PAGE_BYTES))
            return false;
    }
    return true;
}

bool prefaultRange(pid_t pid, Addr start, Addr end)
{
    int pagemap = isHarmless() ? procOpen(pid, "pagemap") : -1;
    bool done = pagemap >= 0;
    for (; done && start < end; start += STEP_BYTES)
        done = prefaultStep(pid, pagemap, start,
                            end - start < STEP_BYTES ? (end - start) / PAGE_BYTES : STEP_PAGES);
    if (pagemap >= 0)
        close(pagemap);
    return done;
}

static bool readProgram(void *pid, Addr address, void *buffer, size_t size)
{
    return procRead(procOf(*(pid_t *)pid), address, buffer, size);
}

void prefaultHeap(pid_t pid, const RtsProbe *probe, const Heap *heap, const bool *cancel)
{
    const Addr *megablocks = heap->megablocks.items;
    RtsPulse pulse;
    for (size_t next = 0; next < heap->megablocks.count;) {
        Addr start = megablocks[next], end = start;
        for (; next < heap->megablocks.count && megablocks[next] == end && end - start < STEP_BYTES;
             next++)
            end += MEGABLOCK_BYTES;
        if (__atomic_load_n(cancel, __ATOMIC_RELAXED) ||
            !rtsPulse(probe, readProgram, &pid, &pulse) ||
            pulse.majorCollections != heap->majorCollections || !prefaultRange(pid, start, end))
            return;
    }
}
