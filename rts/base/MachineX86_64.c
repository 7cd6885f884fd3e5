#include "base/Machine.h"

#include <elf.h>
#include <string.h>

enum { OPCODE_BYTES = 2, OPERAND_BYTES = 4 };

static bool takesDistance(const uint8_t *operand)
{
    enum { CALL = 0xe8, JUMP = 0xe9, LEA = 0x8d, BUT_REGISTER = 0xc7, FROM_RIP = 0x05 };
    return operand[-1] == CALL || operand[-1] == JUMP ||
           (operand[-2] == LEA && (operand[-1] & BUT_REGISTER) == FROM_RIP);
}

/* Any four bytes may end an instruction, as an address or as a distance from their own end. */
static void references(Code code, size_t before, uint64_t addresses[2])
{
    int32_t operand;
    addresses[0] = addresses[1] = 0;
    if (code.size < sizeof operand)
        return;
    memcpy(&operand, code.bytes, sizeof operand);
    addresses[0] = (uint32_t)operand;
    if (before < OPCODE_BYTES || takesDistance(code.bytes))
        addresses[1] = code.address + OPERAND_BYTES + operand;
}

static size_t findReference(Code code, uint64_t address)
{
    uint32_t operand, distance = address - code.address - OPERAND_BYTES;
    for (size_t at = 0; at + sizeof operand <= code.size; at++) {
        memcpy(&operand, code.bytes + at, sizeof operand);
        if (__builtin_expect(operand == address || operand + (uint32_t)at == distance, 0))
            return at;
    }
    return code.size;
}

static long firstLoadFromClosure(const uint8_t *code, size_t size)
{
    /* add $N,%r12; cmp HpLim(%r13),%r12; ja */
    enum { CHECK_BYTES = 13, FROM_RBX = 0x03, NEAR = 0x40, FAR = 0x80 };
    if (size > CHECK_BYTES && memcmp(code, "\x49\x83\xc4", 3) == 0 &&
        memcmp(code + 4, "\x4d\x3b\xa5", 3) == 0 && code[11] == 0x77) {
        code += CHECK_BYTES;
        size -= CHECK_BYTES;
    }
    /* mov 8(%rbp),%rax; mov %rax,CCCS(%r13) */
    enum { RESTORE_BYTES = 11 };
    if (size > RESTORE_BYTES && memcmp(code, "\x48\x8b\x45\x08\x49\x89\x85", 7) == 0) {
        code += RESTORE_BYTES;
        size -= RESTORE_BYTES;
    }
    /* mov OFFSET(%rbx), to any register */
    int32_t offset;
    if (size < 3 + sizeof offset || (code[0] != 0x48 && code[0] != 0x4c) || code[1] != 0x8b)
        return -1;
    memcpy(&offset, code + 3, sizeof offset);
    int form = code[2] & 0xc7;
    return form == (NEAR | FROM_RBX) ? (int8_t)code[3] : form == (FAR | FROM_RBX) ? offset : -1;
}

const Machine MACHINE_X86_64 = {
    .name = "x86-64",
    .elfMachine = EM_X86_64,
    .registerNames = "rip rsp rbp rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15",
    .registerCount = 17,
    .kernelPlaces = {16, 19, 4, 10, 5, 11, 12, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0},
    .kernelRegisterCount = 27,
    .infoAlignment = 8,
    .hasLineTables = true,
    .referenceStep = 1,
    .referenceBytes = OPERAND_BYTES,
    .references = references,
    .findReference = findReference,
    .firstLoadFromClosure = firstLoadFromClosure,
};
