/* The code that we copy into the target. It is data here, and position independent. Each stub
 * runs to its end and leaves the program as it found it, whether or not a tracer is there.
 * See ExitHook.c, Inject.c and Permission.c. */
#include "attach/process/Stubs.h"

#include <sys/syscall.h>

#define LABEL(name) .globl name; .hidden name; name:

        .section .rodata

/* Stands in for the runtime's onExitHook, a function of no arguments. Puts the real hook back,
 * waits while the deadline lies a little ahead, and goes on to the real hook. */
LABEL(exitStub)
        mov     .Lslot(%rip), %rax
        mov     .Lreal(%rip), %r8
        mov     %r8, (%rax)
1:      pause
        rdtsc
        shl     $32, %rdx
        or      %rax, %rdx
        mov     .Ldeadline(%rip), %rax
        sub     %rdx, %rax
        shr     $(EXIT_LEASE_BITS), %rax
        jz      1b
        jmp     *%r8
        .org    exitStub + EXIT_STUB_BYTES - 24
LABEL(exitStubData)
.Ldeadline:
        .quad   0
.Lreal: .quad   0
.Lslot: .quad   0
LABEL(exitStubEnd)

/* Entered with the address of a StubFrame at %rsp, and the registers set for a call that moves
 * the rest of some bytes. Adds their number to the saved result, which stands if the call fails. */
LABEL(callStub)
        syscall
        pop     %rsp
        test    %rax, %rax
        js      1f
        add     %rax, (%rsp)
1:      pop     %rax
        pop     %rdi
        pop     %rsi
        pop     %rdx
        pop     %r10
        pop     %rcx
        pop     %r11
        popfq
        ret     $(RED_ZONE)
LABEL(callStubEnd)

/* Takes the place of a new program's first instructions, and runs it again with the arguments and
 * the environment that the kernel has laid on its stack. */
LABEL(execStub)
        mov     .Lpath(%rip), %rdi
        mov     (%rsp), %rax            /* argc */
        lea     8(%rsp), %rsi
        lea     16(%rsp,%rax,8), %rdx
        mov     $SYS_execve, %eax
        syscall
        mov     $126, %edi
        mov     $SYS_exit_group, %eax
        syscall
LABEL(execStubData)
.Lpath: .quad   0
LABEL(execStubOwnPath)
        .asciz  "/proc/self/exe"
LABEL(execStubEnd)

        .section .note.GNU-stack, "", @progbits
