/* Lifting the write protection that a clone leaves, on our own memory. */
#include "attach/process/Prefault.h"
#include "Cmocka.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The last page of each RUN is never touched. */
enum { PAGES = 3000, RUN = 1300, BYTES = PAGES * PAGE_BYTES, FEW = 100 };

static bool isHole(size_t page)
{
    return page % RUN == RUN - 1;
}

static uint8_t patternAt(size_t offset)
{
    return offset % 251 + 1;
}

static uint8_t *patternedPages(void)
{
    uint8_t *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    madvise(pages, BYTES, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < BYTES; at++)
        if (!isHole(at / PAGE_BYTES))
            pages[at] = patternAt(at);
    return pages;
}

static pid_t startClone(void)
{
    pid_t clone = fork();
    if (clone == 0)
        _exit(pause());
    assert_true(clone > 0);
    return clone;
}

static void endClone(pid_t clone)
{
    kill(clone, SIGKILL);
    assert_int_equal(waitpid(clone, NULL, 0), clone);
}

static void prefault(const uint8_t *pages)
{
    assert_true(prefaultRange(getpid(), (Addr)pages, (Addr)pages + BYTES));
}

/* The kernel does the writing, so that a sanitizer's own pages do not count. */
static long faultsOfWriting(uint8_t *pages)
{
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (size_t page = 0; page < PAGES; page++)
        if (!isHole(page))
            syscall(SYS_getrandom, pages + page * PAGE_BYTES, 1, 0);
    getrusage(RUSAGE_SELF, &after);
    return after.ru_minflt - before.ru_minflt;
}

TEST(writesAfterACloneTakeNoFaults)
{
    uint8_t *pages = patternedPages();
    endClone(startClone());
    assert_true(faultsOfWriting(pages) > PAGES - FEW);
    endClone(startClone());
    prefault(pages);
    assert_in_range(faultsOfWriting(pages), 0, FEW);
    munmap(pages, BYTES);
}

TEST(noByteChangesAndNoPageIsAllocated)
{
    uint8_t *pages = patternedPages(), resident[PAGES];
    endClone(startClone());
    prefault(pages);
    assert_int_equal(mincore(pages, BYTES, resident), 0);
    for (size_t page = 0; page < PAGES; page++)
        assert_int_equal(resident[page] & 1, !isHole(page));
    size_t changed = 0;
    for (size_t at = 0; at < BYTES; at++)
        changed += pages[at] != (isHole(at / PAGE_BYTES) ? 0 : patternAt(at));
    assert_int_equal(changed, 0);
    munmap(pages, BYTES);
}

TEST(pagesThatAreStillSharedAreNotCopied)
{
    uint8_t *pages = patternedPages();
    pid_t clone = startClone();
    bool done = prefaultRange(getpid(), (Addr)pages, (Addr)pages + BYTES);
    long faults = faultsOfWriting(pages);
    endClone(clone);
    assert_true(done && faults > PAGES - FEW);
    munmap(pages, BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writesAfterACloneTakeNoFaults),
        cmocka_unit_test(noByteChangesAndNoPageIsAllocated),
        cmocka_unit_test(pagesThatAreStillSharedAreNotCopied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
