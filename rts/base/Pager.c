/* Note [Paging by signal]
 *
 * The analyses hold plain pointers into a heap, and follow them in their innermost loops. A cache
 * that they had to ask would slow each step, and would leave them with pointers to evicted bytes.
 * So the whole range is reserved with no access. A read of a missing piece raises SIGSEGV, and the
 * handler maps a slot of the cache there, fills it, and takes the oldest piece away. Every pointer
 * stays valid, and a hit costs nothing.
 *
 * The slots are parts of one anonymous file. Moving a slot thus allocates and clears no page, which
 * would cost several times as much as to fill it. userfaultfd would do without the signal, but
 * containers refuse it. */
#include "base/Pager.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each slot may take two of the 65,530 mappings that Linux allows a process. */
enum { MOST_SLOTS = 16384 };
enum { FIRST_SLOTS = 128, PIECES_PER_FIRST_SLOT = 256 }; /* the two add up */
/* A walk may sweep a heap many times, and then only a cache of its whole size helps. So the cache
 * grows late, once pieces have been filled this many times over, but then fast. */
enum { FIRST_REFILLS = 8, LATER_REFILLS = 1, GROWTH = 8 };
enum { RESERVED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

struct Pager {
    uint8_t *bytes;
    size_t pieces;
    FillPiece *fill;
    void *context;
    int file;
    uint8_t **holders; /* for each slot, its piece or NULL */
    size_t slots, mostSlots, next;
    bool *wasFilled;        /* for each piece */
    size_t filled, refills; /* pieces so far, and repeats since the cache last grew */
    unsigned patience;      /* how many repeats for each piece make it grow */
    struct sigaction before;
};

static _Thread_local Pager *threadsPager;

static void growIfThrashing(Pager *pager, size_t piece)
{
    pager->refills += pager->wasFilled[piece];
    pager->filled += !pager->wasFilled[piece];
    pager->wasFilled[piece] = true;
    if (pager->refills < pager->patience * pager->filled || pager->slots == pager->mostSlots)
        return;
    pager->refills = 0;
    pager->patience = LATER_REFILLS;
    pager->next = pager->slots;
    pager->slots =
        GROWTH * pager->slots < pager->mostSlots ? GROWTH * pager->slots : pager->mostSlots;
}

static bool bringIn(Pager *pager, size_t piece)
{
    growIfThrashing(pager, piece);
    size_t slot = pager->next;
    uint8_t *old = pager->holders[slot], *at = pager->bytes + piece * PIECE_BYTES;
    pager->next = (slot + 1) % pager->slots;
    pager->holders[slot] = at;
    if ((old && mmap(old, PIECE_BYTES, PROT_NONE, RESERVED | MAP_FIXED, -1, 0) != old) ||
        mmap(at, PIECE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
             pager->file, (off_t)(slot * PIECE_BYTES)) != at)
        return false;
    pager->fill(pager->context, piece * PIECE_BYTES, at);
    return true;
}

/* Any other SIGSEGV ends the process, as it would have. */
static void onFault(int signal, siginfo_t *info, void *unused)
{
    (void)unused;
    int cause = errno;
    Pager *pager = threadsPager;
    size_t piece = pager ? ((uintptr_t)info->si_addr - (uintptr_t)pager->bytes) / PIECE_BYTES : 0;
    if (!pager || info->si_code != SEGV_ACCERR || piece >= pager->pieces ||
        !bringIn(pager, piece)) {
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(signal);
    }
    errno = cause;
}

Pager *pagerOpen(size_t bytes, size_t mostCacheBytes, FillPiece *fill, void *context)
{
    enum { FEWEST_SLOTS = 16 };
    size_t pieces = bytes / PIECE_BYTES + 1, most = mostCacheBytes / PIECE_BYTES;
    most = most < FEWEST_SLOTS ? FEWEST_SLOTS : most > MOST_SLOTS ? MOST_SLOTS : most;
    size_t first = FIRST_SLOTS + pieces / PIECES_PER_FIRST_SLOT;
    Pager *pager = threadsPager = malloc(sizeof *pager);
    if (!pager)
        return NULL;
    *pager = (Pager){.bytes = mmap(NULL, pieces * PIECE_BYTES, PROT_NONE, RESERVED, -1, 0),
                     .pieces = pieces,
                     .fill = fill,
                     .context = context,
                     .file = memfd_create("heap cache", MFD_CLOEXEC),
                     .holders = calloc(most, sizeof *pager->holders),
                     .slots = most < first ? most : first,
                     .patience = FIRST_REFILLS,
                     .mostSlots = most,
                     .wasFilled = calloc(pieces, sizeof *pager->wasFilled)};
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = onFault, .sa_flags = SA_SIGINFO},
              &pager->before);
    if (pager->bytes != MAP_FAILED && pager->holders && pager->wasFilled &&
        ftruncate(pager->file, (off_t)(most * PIECE_BYTES)) == 0)
        return pager;
    pagerClose(pager);
    return NULL;
}

void pagerClose(Pager *pager)
{
    if (!pager)
        return;
    sigaction(SIGSEGV, &pager->before, NULL);
    threadsPager = NULL;
    if (pager->bytes != MAP_FAILED)
        munmap(pager->bytes, pager->pieces * PIECE_BYTES);
    if (pager->file >= 0)
        close(pager->file);
    free(pager->holders);
    free(pager->wasFilled);
    free(pager);
}

const uint8_t *pagerBytes(const Pager *pager)
{
    return pager->bytes;
}
