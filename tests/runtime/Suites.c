/* The entry point of the runtime's tests. An argument is a pattern of test names. */
#include "Support.h"

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    unsetenv("GHCRTS");
    int failures = runMBlockMapTests();
    failures += runBlockTests();
    failures += runFlagTests();
    failures += runLanguageTests();
    failures += runCollectorTests();
    failures += runThreadTests();
    failures += runCommandTests();
    return failures != 0;
}
