/* For Arch.h alone, which says what each of these is. */
#pragma once

#define RED_ZONE 128
#define EXIT_STUB_BYTES 112

#ifndef __ASSEMBLER__
#define HOST_MACHINE (&MACHINE_X86_64)

enum { FORGETS_CALLS = 0, HAS_BREAKPOINTS = 1, STACK_ALIGNMENT = 8 };

typedef struct user_regs_struct KernelRegisters;
#define PROGRAM_COUNTER(regs) ((regs).rip)
#define STACK_POINTER(regs) ((regs).rsp)
#define CALL_NUMBER(regs) ((regs).orig_rax)
#define CALL_RESULT(regs) ((regs).rax)
#define NEXT_CALL_NUMBER(regs) ((regs).rax)
#define CALL_ARGUMENT_1(regs) ((regs).rdi)
#define CALL_ARGUMENT_2(regs) ((regs).rsi)
#define CALL_ARGUMENT_3(regs) ((regs).rdx)
#define CALL_ARGUMENT_4(regs) ((regs).r10)
#define CALL_ARGUMENT_5(regs) ((regs).r8)
#define CALL_ARGUMENT_6(regs) ((regs).r9)

/* A C function has its first three arguments and its result where a system call does. */
#define RETURN_ADDRESS_AT(regs) ((regs).rsp)
#define HASKELL_ARGUMENT_1(regs) ((regs).rbx)
#define HASKELL_ARGUMENT_3(regs) ((regs).rsi)
#define HASKELL_REGISTER_TABLE(regs) ((regs).r13)

#define NATIVE_REGISTERS ((KernelRegisters){.cs = 0x33})
static inline bool runsNativeCode(const KernelRegisters *regs)
{
    return regs->cs == NATIVE_REGISTERS.cs;
}

static inline bool registersRead(pid_t tid, KernelRegisters *regs)
{
    return ptrace(PTRACE_GETREGS, tid, 0, regs) == 0;
}

static inline bool registersWrite(pid_t tid, const KernelRegisters *regs)
{
    return ptrace(PTRACE_SETREGS, tid, 0, regs) == 0;
}

static inline bool isAtCallEntry(const KernelRegisters *regs)
{
    return (long)regs->rax == -ENOSYS;
}

/* syscall */
#define CALL_INSTRUCTION "\x0f\x05"

static inline bool setCallNumber(pid_t tid, int number)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(KernelRegisters, orig_rax), (long)number) == 0;
}

/* It lies just below the thread's red zone. */
typedef struct StubFrame {
    uint64_t rax, rdi, rsi, rdx, r10, rcx, r11, flags, rip;
} StubFrame;

static inline StubFrame stubFrameOf(const KernelRegisters *r, bool isInStub)
{
    (void)isInStub;
    return (StubFrame){r->rax, r->rdi, r->rsi, r->rdx, r->r10, r->rcx, r->r11, r->eflags, r->rip};
}

/* The call stub returns to its frame's address, so one serves every call. */
enum { STUB_REACH = 0 };
static inline uint32_t stubJump(uint64_t from, uint64_t to)
{
    (void)from, (void)to;
    return 0;
}

static inline uint64_t stubClock(void)
{
    return __builtin_ia32_rdtsc();
}
#endif
