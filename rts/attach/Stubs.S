/* The code that we copy into the target. It is data here, and position independent. Each stub
 * runs to its end and leaves the program as it found it, whether or not a tracer is there.
 * See Inject.c. */
#include <sys/syscall.h>

#define LABEL(name) .globl name; .hidden name; name:

#define SIGURG 23
#define SIG_SETMASK 2
#define WAIT_FOR_CLONE 0x80000000
#define CLOSE_RANGE_UNSHARE 2
#define RED_ZONE 128
/* CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD */
#define NEW_THREAD 0x10f00

        .section .rodata

/* Stands in for the runtime's onExitHook, a function of no arguments. Puts the real hook back,
 * raises SIGURG, which is ignored unless a tracer sees it, and goes on to the real hook. If the
 * program has a handler for SIGURG, it raises nothing. */
LABEL(exitStub)
        mov     .Lslot(%rip), %rax
        mov     .Lreal(%rip), %r8
        mov     %r8, (%rax)
        mov     $SYS_rt_sigaction, %eax
        mov     $SIGURG, %edi
        xor     %esi, %esi
        lea     -32(%rsp), %rdx
        mov     $8, %r10d
        syscall
        cmpq    $1, (%rdx)              /* SIG_DFL or SIG_IGN */
        ja      1f
        mov     $SYS_getpid, %eax
        syscall
        mov     %eax, %edi
        mov     $SYS_gettid, %eax
        syscall
        mov     %eax, %esi
        mov     $SIGURG, %edx
        mov     $SYS_tgkill, %eax
        syscall
LABEL(exitStubRaised)
1:      jmp     *%r8
LABEL(exitStubData)
.Lreal: .quad   0
.Lslot: .quad   0
LABEL(exitStubEnd)

/* Entered with all signals blocked, a CloneFrame at %rsp, and the flags for the copy in %r9. */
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
        ret     $RED_ZONE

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
LABEL(cloneStubEnd)

        .section .note.GNU-stack, "", @progbits
