/* All that is particular to the processor, which is x86-64: its registers, how a system call uses
 * them, the calls that only it has, and the frame of attach/process/StubsX86_64.S. A port needs
 * another copy of this file and of that one. */
#pragma once

#ifndef __x86_64__
#error "rtscope runs only on x86-64"
#endif

#define RED_ZONE 128
#define EXIT_STUB_BYTES 112

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>

#define ARCH_NAME "x86-64"
#define ARCH_ELF_MACHINE EM_X86_64

/* The general registers of one OS thread. */
typedef struct Registers {
    uint64_t pc, sp;
    uint64_t haskellSp; /* while Haskell code runs */
    uint64_t others[14];
} Registers;

/* Their names, in that order. */
#define FIRST_REGISTER_NAMES "rip rsp rbp"
/* clang-format off */
#define OTHER_REGISTERS(X) \
    X(0, rax) X(1, rbx) X(2, rcx) X(3, rdx) X(4, rsi) X(5, rdi) X(6, r8) X(7, r9) X(8, r10) \
    X(9, r11) X(10, r12) X(11, r13) X(12, r14) X(13, r15)
/* clang-format on */

/* The registers as ptrace and core files have them. These macros can be assigned to. */
typedef struct user_regs_struct KernelRegisters;
#define PROGRAM_COUNTER(regs) ((regs).rip)
#define STACK_POINTER(regs) ((regs).rsp)
#define CALL_NUMBER(regs) ((regs).orig_rax) /* of the system call that it is in, or -1 */
#define CALL_RESULT(regs) ((regs).rax)
#define NEXT_CALL_NUMBER(regs) ((regs).rax) /* for a system call that it is about to make */
/* Counted from 1. */
#define CALL_ARGUMENT(regs, number) CALL_ARGUMENT_##number(regs)
#define CALL_ARGUMENT_1(regs) ((regs).rdi)
#define CALL_ARGUMENT_2(regs) ((regs).rsi)
#define CALL_ARGUMENT_3(regs) ((regs).rdx)
#define CALL_ARGUMENT_4(regs) ((regs).r10)
#define CALL_ARGUMENT_5(regs) ((regs).r8)
#define CALL_ARGUMENT_6(regs) ((regs).r9)

/* A C function has its first three arguments and its result where a system call does. At its
 * entry, its return address is in this word. */
#define RETURN_ADDRESS_AT(regs) ((regs).rsp)
/* In Haskell code and the runtime's primitives: GHC's R1, R3 and BaseReg. */
#define HASKELL_ARGUMENT_1(regs) ((regs).rbx)
#define HASKELL_ARGUMENT_3(regs) ((regs).rsi)
#define HASKELL_REGISTER_TABLE(regs) ((regs).r13)

/* CALL_ARGUMENT, for a number that is no constant. */
static inline unsigned long long *callArgument(KernelRegisters *regs, int number)
{
    unsigned long long *arguments[] = {&regs->rdi, &regs->rsi, &regs->rdx,
                                       &regs->r10, &regs->r8,  &regs->r9};
    return arguments[number - 1];
}

static inline Registers registersFromKernel(const KernelRegisters *from)
{
#define AS_VALUE(index, name) from->name,
    return (Registers){from->rip, from->rsp, from->rbp, {OTHER_REGISTERS(AS_VALUE)}};
#undef AS_VALUE
}

static inline KernelRegisters registersToKernel(const Registers *from)
{
#define AS_FIELD(index, name) .name = from->others[index],
    return (KernelRegisters){
        .rip = from->pc, .rsp = from->sp, .rbp = from->haskellSp, OTHER_REGISTERS(AS_FIELD)};
#undef AS_FIELD
}

/* A 32-bit program has another code segment, and other numbers for its calls. */
#define NATIVE_REGISTERS ((KernelRegisters){.cs = 0x33})
static inline bool runsNativeCode(const KernelRegisters *regs)
{
    return regs->cs == NATIVE_REGISTERS.cs;
}

/* Old system calls that newer processors lack. A port gives each a number that no call has. */
enum {
    OLD_SYS_EPOLL_WAIT = SYS_epoll_wait,
    OLD_SYS_FORK = SYS_fork,
    OLD_SYS_PAUSE = SYS_pause,
    OLD_SYS_POLL = SYS_poll,
    OLD_SYS_SELECT = SYS_select,
};

enum { SYSCALL_INSTRUCTION_BYTES = 2, OPERAND_BYTES = 4 };

/* Whether the bytes at `at` could end an instruction that names an address: as a constant, or as
 * its distance from the next instruction. */
static inline bool operandNames(const uint8_t *bytes, uint64_t at, uint64_t address)
{
    int32_t operand;
    __builtin_memcpy(&operand, bytes, sizeof operand);
    return (uint64_t)operand == address || at + OPERAND_BYTES + operand == address;
}

enum { OPCODE_BYTES = 2 };

/* The two addresses that the bytes at `at` may name: as a constant, and, if the opcode before them
 * is a call, a jump or a `lea`, as a distance. Otherwise that one is 0. */
static inline void operandAddresses(const uint8_t *bytes, uint64_t at, uint64_t addresses[2])
{
    enum { CALL = 0xe8, JUMP = 0xe9, LEA = 0x8d, BUT_REGISTER = 0xc7, FROM_RIP = 0x05 };
    int32_t operand;
    __builtin_memcpy(&operand, bytes, sizeof operand);
    bool isDistance = bytes[-1] == CALL || bytes[-1] == JUMP ||
                      (bytes[-2] == LEA && (bytes[-1] & BUT_REGISTER) == FROM_RIP);
    addresses[0] = (uint64_t)operand;
    addresses[1] = isDistance ? at + OPERAND_BYTES + operand : 0;
}

/* What a stub pops as it returns. It lies just below the thread's red zone. */
typedef struct StubFrame {
    uint64_t rax, rdi, rsi, rdx, r10, rcx, r11, flags, rip;
} StubFrame;

static inline StubFrame stubFrameOf(const KernelRegisters *r)
{
    return (StubFrame){r->rax, r->rdi, r->rsi, r->rdx, r->r10, r->rcx, r->r11, r->eflags, r->rip};
}

/* If GHC's code begins, perhaps after a heap check and after restoring its cost-centre stack, by
 * loading a word from the closure that it was given: the offset from the tagged pointer. Otherwise
 * -1. */
static inline long firstLoadFromClosure(const uint8_t *code, size_t size)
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

/* The counter by which the exit stub measures its wait. */
static inline uint64_t stubClock(void)
{
    return __builtin_ia32_rdtsc();
}
#endif
