#include "base/SparePages.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

/* Each page lies, aligned, in a reservation of twice its size. */
enum { RESERVATION_BYTES = 2 * HUGE_PAGE_BYTES };

static struct {
    pthread_mutex_t lock;
    char *reservations[MAX_SPARE_BYTES / HUGE_PAGE_BYTES];
    size_t count, limit;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

static char *aligned(void *memory)
{
    return (char *)memory + -(uintptr_t)memory % HUGE_PAGE_BYTES;
}

/* A hole at `from` could be given to another thread, so none is left. */
static bool movePage(char *from, char *to)
{
    return mremap(from, HUGE_PAGE_BYTES, HUGE_PAGE_BYTES,
                  MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) == to;
}

static void dropLast(void)
{
    munmap(spares.reservations[--spares.count], RESERVATION_BYTES);
}

void sparePagesLimit(size_t bytes)
{
    pthread_mutex_lock(&spares.lock);
    spares.limit = (bytes < MAX_SPARE_BYTES ? bytes : MAX_SPARE_BYTES) / HUGE_PAGE_BYTES;
    while (spares.count > spares.limit)
        dropLast();
    pthread_mutex_unlock(&spares.lock);
}

static bool keepPage(char *page)
{
    char *reservation =
        mmap(NULL, RESERVATION_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reservation == MAP_FAILED)
        return false;
    spares.reservations[spares.count++] = reservation;
    bool moved = movePage(page, aligned(reservation));
    if (!moved)
        dropLast();
    return moved;
}

void sparePagesKeep(void *memory, size_t bytes)
{
    char *page = aligned(memory), *end = (char *)memory + bytes;
    pthread_mutex_lock(&spares.lock);
    while (spares.count < spares.limit && end - page >= HUGE_PAGE_BYTES && keepPage(page))
        page += HUGE_PAGE_BYTES;
    pthread_mutex_unlock(&spares.lock);
}

size_t sparePagesFill(void *memory, size_t bytes)
{
    char *page = aligned(memory), *end = (char *)memory + bytes;
    size_t filled = 0;
    pthread_mutex_lock(&spares.lock);
    while (spares.count > 0 && end - page >= HUGE_PAGE_BYTES &&
           movePage(aligned(spares.reservations[spares.count - 1]), page)) {
        dropLast();
        page += HUGE_PAGE_BYTES;
        filled = page - (char *)memory;
    }
    pthread_mutex_unlock(&spares.lock);
    return filled;
}
