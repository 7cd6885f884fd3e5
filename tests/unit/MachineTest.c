/* The decoders of each machine, against what its assembler gives. */
#include "base/Machine.h"
#include "Cmocka.h"

#include <elf.h>
#include <string.h>

#define CODE_AT(address, array) ((Code){(const uint8_t *)(array), sizeof(array), address})

static void anAddressIsAPageAndALaterAdd(void **state)
{
    (void)state;
    /* nop; adrp x1, 0x3ff000; adrp x2, 0x402000; add x2, x2, #8; add x0, x1, #0x123; b 0x400000 */
    const uint32_t words[] = {0xd503201f, 0xf0ffffe1, 0xd0000002,
                              0x91002042, 0x91048c20, 0x17fffffb};
    const Machine *machine = machineOfElf(EM_AARCH64);
    assert_int_equal(machine->findReference(CODE_AT(0x400000, words), 0x3ff123), 4);
    assert_int_equal(machine->findReference(CODE_AT(0x400000, words), 0x402008), 8);
    assert_int_equal(machine->findReference(CODE_AT(0x400000, words), 0x3ff008), sizeof words);
    uint64_t named[2];
    machine->references((Code){(const uint8_t *)&words[5], 4, 0x400014}, 0, named);
    assert_int_equal(named[1], 0x400000);
    machine->references((Code){(const uint8_t *)&words[1], 12, 0x400004}, 0, named);
    assert_int_equal(named[0] | named[1], 0);
}

static void aSelectorsLoadMayFollowAHeapCheck(void **state)
{
    (void)state;
    /* add x21, x21, #16; ldr x18, [x19, #856]; cmp x21, x18; b.hi; ldur x18, [x22, #23] */
    uint32_t words[] = {0x910042b5, 0xf941ae72, 0xeb1202bf, 0x540001c8, 0xf84172d2};
    const Machine *machine = machineOfElf(EM_AARCH64);
    assert_int_equal(machine->firstLoadFromClosure((const uint8_t *)words, sizeof words), 23);
    words[2] = 0xaa1703f6; /* mov x22, x23 */
    assert_int_equal(machine->firstLoadFromClosure((const uint8_t *)words, sizeof words), -1);
}

static void registersKeepTheirPlaces(void **state)
{
    (void)state;
    const struct {
        unsigned elf, pc, sp, haskellSp;
    } PLACES[] = {{EM_X86_64, 16, 19, 4}, {EM_AARCH64, 32, 31, 20}};
    for (size_t m = 0; m < 2; m++) {
        const Machine *machine = machineOfElf(PLACES[m].elf);
        uint64_t words[MOST_KERNEL_REGISTERS], again[MOST_KERNEL_REGISTERS] = {0};
        for (size_t i = 0; i < MOST_KERNEL_REGISTERS; i++)
            words[i] = 100 + i;
        Registers read = machineReadRegisters(machine, words);
        assert_int_equal(read.pc, 100 + PLACES[m].pc);
        assert_int_equal(read.sp, 100 + PLACES[m].sp);
        assert_int_equal(read.haskellSp, 100 + PLACES[m].haskellSp);
        machineWriteRegisters(machine, &read, again);
        size_t kept = 0, names = 1;
        for (size_t i = 0; i < machine->kernelRegisterCount; i++)
            kept += again[i] == words[i];
        for (const char *at = machine->registerNames; (at = strchr(at, ' ')); at++)
            names++;
        assert_int_equal(kept, machine->registerCount);
        assert_int_equal(names, machine->registerCount);
    }
    assert_null(machineOfElf(EM_RISCV));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(anAddressIsAPageAndALaterAdd),
        cmocka_unit_test(aSelectorsLoadMayFollowAHeapCheck),
        cmocka_unit_test(registersKeepTheirPlaces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
