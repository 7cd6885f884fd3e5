/* The code that we copy into the target. It is data here, and position independent. Each stub
 * runs to its end and leaves the program as it found it, whether or not a tracer is there.
 * See ExitHook.c, Inject.c and Permission.c. */
#include "attach/process/Stubs.h"

#include <sys/syscall.h>

#define LABEL(name) .globl name; .hidden name; name:

#define SIG_SETMASK 2
#define WAIT_FOR_CLONE 0x80000000
#define CLOSE_RANGE_UNSHARE 2
/* CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD */
#define NEW_THREAD 0x10f00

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

LABEL(callStubs)

/* Entered with the address of a SavedFrame at %rsp, and the registers set for a call that moves
 * the rest of some bytes. Adds their number to the saved result, which stands if the call fails. */
LABEL(restOfCallStub)
        syscall
        pop     %rsp
        test    %rax, %rax
        js      .Lrestore
        add     %rax, 8(%rsp)
        jmp     .Lrestore

/* Entered with all signals blocked, a SavedFrame at %rsp, and the flags for the copy in %r9. */
LABEL(cloneStub)
        mov     $SYS_clone, %eax
        mov     $NEW_THREAD, %edi
        xor     %esi, %esi
        syscall
        test    %eax, %eax
        jz      .Lhelper
LABEL(cloneStubReturn)
        mov     $SYS_rt_sigprocmask, %eax
        mov     $SIG_SETMASK, %edi
        mov     %rsp, %rsi
        xor     %edx, %edx
        mov     $8, %r10d
        syscall
.Lrestore:
        pop     %rax                    /* the mask */
        pop     %rax
        pop     %rdi
        pop     %rsi
        pop     %rdx
        pop     %r10
        pop     %r9
        pop     %rcx
        pop     %r11
        popfq
        ret     $(RED_ZONE)

/* The helper thread and the copy use no stack. If there is no copy, the helper exits with errno. */
.Lhelper:
        mov     $SYS_clone, %eax
        mov     %r9, %rdi
        syscall
        mov     %eax, %edi
        test    %eax, %eax
        js      .Lfailed
        jz      .Lcopy
        mov     $SYS_wait4, %eax
        mov     $WAIT_FOR_CLONE, %edx
        xor     %r10d, %r10d
        syscall
        xor     %edi, %edi
        jmp     .Lexit
.Lcopy:
        mov     $SYS_close_range, %eax
        or      $-1, %esi
        mov     $CLOSE_RANGE_UNSHARE, %edx
        syscall
.Lfailed:
        neg     %edi
.Lexit:
        mov     $SYS_exit, %eax
        syscall
LABEL(callStubsEnd)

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
