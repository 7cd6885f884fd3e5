/* For Arch.h alone, which says what each of these is. */
#pragma once

#define RED_ZONE 0
#define EXIT_STUB_BYTES 112
#define STUB_FRAME_BYTES 48
#define STUB_CLOCK_BITS 31 /* its ticks in a second, at most */

#ifndef __ASSEMBLER__
#define HOST_MACHINE (&MACHINE_AARCH64)

/* A watchpoint there stops its thread before the store, and only single-stepping gets past that.
 * It also keeps a loop of exclusive loads and stores from ever succeeding. */
enum { FORGETS_CALLS = 1, HAS_BREAKPOINTS = 0, STACK_ALIGNMENT = 16 };

/* x0 is both a call's first argument and its result, so each has a field of its own. */
typedef struct KernelRegisters {
    struct user_regs_struct user;
    unsigned long long call, firstArgument, result;
} KernelRegisters;
#define PROGRAM_COUNTER(r) ((r).user.pc)
#define STACK_POINTER(r) ((r).user.sp)
#define CALL_NUMBER(r) ((r).call)
#define CALL_RESULT(r) ((r).result)
#define NEXT_CALL_NUMBER(r) ((r).user.regs[8])
#define CALL_ARGUMENT_1(r) ((r).firstArgument)
#define CALL_ARGUMENT_2(r) ((r).user.regs[1])
#define CALL_ARGUMENT_3(r) ((r).user.regs[2])
#define CALL_ARGUMENT_4(r) ((r).user.regs[3])
#define CALL_ARGUMENT_5(r) ((r).user.regs[4])
#define CALL_ARGUMENT_6(r) ((r).user.regs[5])

#define RETURN_ADDRESS_AT(r) ((void)(r), 0) /* it is in x30 */
#define HASKELL_ARGUMENT_1(r) ((r).user.regs[22])
#define HASKELL_ARGUMENT_3(r) ((r).user.regs[24])
#define HASKELL_REGISTER_TABLE(r) ((r).user.regs[19])

enum { MODE_32_BIT = 0x10 };

#define NATIVE_REGISTERS ((KernelRegisters){0})
static inline bool runsNativeCode(const KernelRegisters *regs)
{
    return !(regs->user.pstate & MODE_32_BIT);
}

/* svc #0 */
#define CALL_INSTRUCTION "\x01\x00\x00\xd4"

static inline bool registersRead(pid_t tid, KernelRegisters *regs)
{
    int call;
    struct iovec general = {&regs->user, sizeof regs->user}, number = {&call, sizeof call};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &general) != 0 ||
        ptrace(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number) != 0)
        return false;
    if (general.iov_len != sizeof regs->user)
        regs->user = (struct user_regs_struct){.pstate = MODE_32_BIT};
    regs->call = (unsigned long long)(long long)call;
    regs->firstArgument = regs->result = regs->user.regs[0];
    return true;
}

/* The kernel has looked at a call's result before it stops a thread for a signal. So a call that is
 * to start again is wound back here, to just before its instruction. */
static inline bool registersWrite(pid_t tid, const KernelRegisters *regs)
{
    struct user_regs_struct user = regs->user;
    bool isInCall = (long)regs->call >= 0;
    bool restarts = isInCall && (long)regs->result == -RESTART_UNLESS_HANDLED;
    user.regs[0] = isInCall && !restarts ? regs->result : regs->firstArgument;
    user.pc -= restarts ? sizeof CALL_INSTRUCTION - 1 : 0;
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){&user, sizeof user}) == 0;
}

/* At such a stop the kernel lends x7 to tell. */
static inline bool isAtCallEntry(const KernelRegisters *regs)
{
    return regs->user.regs[7] == 0;
}

static inline bool setCallNumber(pid_t tid, int number)
{
    return ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL,
                  &(struct iovec){&number, sizeof number}) == 0;
}

typedef struct StubFrame {
    uint64_t result, x1, x2, x3;
    uint64_t isInStub; /* the call that was cut short was the stub's own */
    uint64_t padding;
} StubFrame;
_Static_assert(sizeof(StubFrame) == STUB_FRAME_BYTES, "the stub pops this much");

static inline StubFrame stubFrameOf(const KernelRegisters *r, bool isInStub)
{
    return (StubFrame){r->result, r->user.regs[1], r->user.regs[2], r->user.regs[3], isInStub, 0};
}

/* A jump to a computed address needs a register, and the program may have a use for each. So a call
 * stub ends with a plain `b`, and serves one place in the code. */
enum { STUB_REACH = 1 << 27 };
static inline uint32_t stubJump(uint64_t from, uint64_t to)
{
    return 0x14000000 | ((to - from) >> 2 & 0x3ffffff);
}

/* The counter ticks at anything from a few MHz to 1 GHz, so it is scaled. */
static inline uint64_t stubClock(void)
{
    uint64_t ticks, frequency;
    __asm__ volatile("isb; mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(frequency));
    return ticks * ((1ull << STUB_CLOCK_BITS) / frequency);
}
#endif
