/* The tests of the megablock allocator, for a build of MBlock.c alone with 32-bit addresses. */
#include "Suite.h"
#include "Track.h"

bool tracking;

int main(void)
{
    if (sizeof(void *) != 4) {
        fputs("this was not built with 32-bit addresses\n", stderr);
        return 1;
    }
    int failures = runMBlockMapTests();
    failures += runMBlockTests();
    return failures != 0;
}
