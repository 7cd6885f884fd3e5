/* The processor that we run on, and so that of a live process: how ptrace shows its registers, and
 * how a system call uses them.
 *
 * To run on another takes two files: a header like ArchX86_64.h, and stubs like
 * attach/process/StubsX86_64.S. To read its heaps, from any machine, takes a Machine (Machine.h).
 *
 * Each header defines:
 *
 *   HOST_MACHINE, and the sizes of the stubs
 *   KernelRegisters, and these parts of it, which can be assigned to:
 *     PROGRAM_COUNTER, STACK_POINTER
 *     CALL_NUMBER         of the system call that the thread is in, or -1
 *     NEXT_CALL_NUMBER    for one that it is about to make
 *     CALL_RESULT, CALL_ARGUMENT_1 to CALL_ARGUMENT_6
 *   NATIVE_REGISTERS and runsNativeCode, as a 32-bit program has other numbers for its calls
 *   registersRead and registersWrite, for a stopped thread; isAtCallEntry, for a system-call stop
 *   FORGETS_CALLS: see Note [Forgotten calls] in attach/process/ForgottenCalls.c
 *   StubFrame, which the call stub pops; and stubClock, by which the exit stub measures its wait
 *   HAS_BREAKPOINTS, and for their hits:
 *     RETURN_ADDRESS_AT   the word that has it, at the entry of a C function
 *     HASKELL_ARGUMENT_1, HASKELL_ARGUMENT_3, HASKELL_REGISTER_TABLE: GHC's R1, R3 and BaseReg
 */
#pragma once

#ifndef __ASSEMBLER__
#include "base/Machine.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/user.h>

/* Results of a system call that only a tracer sees. */
enum { RESTART_UNLESS_HANDLED = 514, RESTART_THROUGH_BLOCK = 516 };
#endif

#if defined(__x86_64__)
#include "base/ArchX86_64.h"
#elif defined(__aarch64__)
#include "base/ArchAArch64.h"
#else
#error "rtscope runs only on x86-64 and AArch64"
#endif

#ifndef __ASSEMBLER__
/* Counted from 1. */
#define CALL_ARGUMENT(regs, number) CALL_ARGUMENT_##number(regs)

/* The same, for a number that is no constant. */
static inline unsigned long long *callArgument(KernelRegisters *regs, int number)
{
    unsigned long long *arguments[] = {&CALL_ARGUMENT_1(*regs), &CALL_ARGUMENT_2(*regs),
                                       &CALL_ARGUMENT_3(*regs), &CALL_ARGUMENT_4(*regs),
                                       &CALL_ARGUMENT_5(*regs), &CALL_ARGUMENT_6(*regs)};
    return arguments[number - 1];
}

static inline Registers registersFromKernel(const KernelRegisters *from)
{
    return machineReadRegisters(HOST_MACHINE, from);
}

/* Old system calls that newer processors lack. There each has a number that no call has. */
#ifdef SYS_poll
enum {
    OLD_SYS_EPOLL_WAIT = SYS_epoll_wait,
    OLD_SYS_FORK = SYS_fork,
    OLD_SYS_PAUSE = SYS_pause,
    OLD_SYS_POLL = SYS_poll,
    OLD_SYS_SELECT = SYS_select,
};
#else
enum { OLD_SYS_EPOLL_WAIT = 1 << 30, OLD_SYS_FORK, OLD_SYS_PAUSE, OLD_SYS_POLL, OLD_SYS_SELECT };
#endif
#endif
