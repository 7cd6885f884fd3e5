/* The rows of releases that no test can compile with, against the offsets in GHC's source. */
#include "heap/Layout.h"
#include "Cmocka.h"
#include "base/Pool.h"

static void eachPatchReleaseHasItsOwnLayout(void **state)
{
    (void)state;
    /* The nonmoving collector's segments moved into the Capability, before its pinned block, in a
     * change that was backported. */
    static const struct {
        unsigned minor, first, last, tsoBytes, pinnedBlock;
    } releases[] = {{2, 1, 5, 120, 1144}, {2, 6, 8, 120, 1152}, {4, 1, 4, 120, 1144},
                    {4, 5, 8, 120, 1152}, {6, 1, 1, 128, 1144}, {6, 2, 7, 128, 1152},
                    {8, 1, 4, 128, 1152}, {10, 1, 3, 136, 1152}};
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        for (unsigned patch = releases[i].first; patch <= releases[i].last; patch++) {
            const Layout *layout = layoutOfGhc(9, releases[i].minor, patch);
            assert_int_equal(layout->tso.bytes, releases[i].tsoBytes);
            assert_int_equal(layout->capability.pinnedBlock, releases[i].pinnedBlock);
            assert_int_equal(layout->numbersSizeClasses, releases[i].minor * 100 + patch >= 803);
            assert_int_equal(layout->capability.weaks, releases[i].pinnedBlock + 24);
        }
    assert_false(layoutOfGhc(9, 6, 1)->tested);
    assert_true(layoutOfGhc(9, 6, 6)->tested);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(eachPatchReleaseHasItsOwnLayout)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
