#include "base/Machine.h"

#include <elf.h>
#include <string.h>

/* An address is an `adrp` for its page, and an `add` for the rest that may come this much later. */
enum { INSTRUCTION_BYTES = 4, PAIR_BYTES = 16 * INSTRUCTION_BYTES, ADRP_SHIFT = 12 };

static uint32_t instructionAt(const uint8_t *bytes)
{
    uint32_t instruction;
    memcpy(&instruction, bytes, sizeof instruction);
    return instruction;
}

static uint32_t bitsOf(uint32_t instruction, unsigned lowest, unsigned count)
{
    return instruction >> lowest & ((1u << count) - 1);
}

static int64_t signedBits(uint32_t bits, unsigned count)
{
    int64_t sign = (int64_t)1 << (count - 1);
    return (bits ^ sign) - sign;
}

static unsigned destination(uint32_t instruction)
{
    return bitsOf(instruction, 0, 5);
}

static unsigned base(uint32_t instruction)
{
    return bitsOf(instruction, 5, 5);
}

static bool isAdrp(uint32_t instruction)
{
    return (instruction & 0x9f000000) == 0x90000000;
}

static bool addsConstant(uint32_t instruction)
{
    return (instruction & 0xffc00000) == 0x91000000;
}

/* What the `adrp` here and its `add` come to, or 0. */
static uint64_t addressOfPair(Code code)
{
    uint32_t adrp = instructionAt(code.bytes);
    int64_t pages = signedBits(bitsOf(adrp, 5, 19) << 2 | bitsOf(adrp, 29, 2), 21);
    uint64_t page = ((code.address >> ADRP_SHIFT) + (uint64_t)pages) << ADRP_SHIFT;
    for (size_t at = INSTRUCTION_BYTES; at + INSTRUCTION_BYTES <= code.size && at < PAIR_BYTES;
         at += INSTRUCTION_BYTES) {
        uint32_t next = instructionAt(code.bytes + at);
        if (addsConstant(next) && base(next) == destination(adrp))
            return page + bitsOf(next, 10, 12);
        if (isAdrp(next) && destination(next) == destination(adrp))
            break;
    }
    return 0;
}

static void references(Code code, size_t before, uint64_t addresses[2])
{
    (void)before;
    uint32_t instruction = code.size >= INSTRUCTION_BYTES ? instructionAt(code.bytes) : 0;
    bool branches = (instruction & 0x7c000000) == 0x14000000; /* b or bl */
    int64_t distance = signedBits(bitsOf(instruction, 0, 26), 26) * INSTRUCTION_BYTES;
    addresses[0] = isAdrp(instruction) ? addressOfPair(code) : 0;
    addresses[1] = branches ? code.address + (uint64_t)distance : 0;
}

static size_t findReference(Code code, uint64_t address)
{
    for (size_t at = -code.address % INSTRUCTION_BYTES; at + INSTRUCTION_BYTES <= code.size;
         at += INSTRUCTION_BYTES)
        if (isAdrp(instructionAt(code.bytes + at)) &&
            addressOfPair((Code){code.bytes + at, code.size - at, code.address + at}) == address)
            return at;
    return code.size;
}

/* The load is an `ldur` from x22. Nothing before it may jump for good, or write to x22. */
static long firstLoadFromClosure(const uint8_t *code, size_t size)
{
    enum { R1 = 22, MOST_BEFORE = 8 * INSTRUCTION_BYTES };
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size && at <= MOST_BEFORE;
         at += INSTRUCTION_BYTES) {
        uint32_t instruction = instructionAt(code + at);
        if ((instruction & 0xffe00c00) == 0xf8400000 && base(instruction) == R1)
            return signedBits(bitsOf(instruction, 12, 9), 9);
        bool leaves =
            (instruction & 0x7c000000) == 0x14000000 || (instruction & 0xfe000000) == 0xd6000000;
        if (leaves || destination(instruction) == R1 || base(instruction) == R1)
            break;
    }
    return -1;
}

const Machine MACHINE_AARCH64 = {
    .name = "AArch64",
    .elfMachine = EM_AARCH64,
    .registerNames = "pc sp x20 x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 "
                     "x19 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30",
    .registerCount = 33,
    .kernelPlaces = {32, 31, 20, 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13,
                     14, 15, 16, 17, 18, 19, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30},
    .kernelRegisterCount = 34,
    .infoAlignment = INSTRUCTION_BYTES,
    .inlineSrtSince = 90600,
    .mutexExtraBytes = 8,
    .keepsConstantsAsCode = true,
    .referenceStep = INSTRUCTION_BYTES,
    .referenceBytes = PAIR_BYTES,
    .references = references,
    .findReference = findReference,
    .firstLoadFromClosure = firstLoadFromClosure,
};
