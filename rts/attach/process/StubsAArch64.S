/* The stubs of StubsX86_64.S, for AArch64. The kernel brings the instruction cache up to date when
 * we write them. */
#include "attach/process/Stubs.h"

#include <sys/syscall.h>

#define LABEL(name) .globl name; .hidden name; name:

        .section .rodata
        .balign 16

/* It is called through a pointer, so in a page that guards its branches it must begin with `bti c`.
 * For the same reason it leaves through x16. */
LABEL(exitStub)
        hint    #34
        ldr     x9, .Lslot
        ldr     x16, .Lreal
        str     x16, [x9]
        mrs     x10, cntfrq_el0
        mov     x11, #(1 << STUB_CLOCK_BITS)
        udiv    x11, x11, x10
1:      isb
        mrs     x10, cntvct_el0
        ldr     x9, .Ldeadline
        msub    x9, x10, x11, x9
        lsr     x9, x9, #(EXIT_LEASE_BITS)
        cbz     x9, 1b
        br      x16
        .org    exitStub + EXIT_STUB_BYTES - 24
LABEL(exitStubData)
.Ldeadline:
        .quad   0
.Lreal: .quad   0
.Lslot: .quad   0
LABEL(exitStubEnd)

/* Entered with the address of a StubFrame at sp. It leaves the flags alone. Its last instruction is
 * replaced with a jump to where the thread was. */
LABEL(callStub)
        svc     #0
1:      ldr     x1, [sp]
        mov     sp, x1
        ldr     x1, [sp]
        tbnz    x0, #63, 2f
        add     x1, x1, x0
2:      mov     x0, x1
        ldr     x1, [sp, #32]
        cbz     x1, 3f
        add     sp, sp, #STUB_FRAME_BYTES
        b       1b
3:      ldp     x1, x2, [sp, #8]
        ldr     x3, [sp, #24]
        add     sp, sp, #STUB_FRAME_BYTES
        nop
LABEL(callStubEnd)

        .balign 8
LABEL(execStub)
        ldr     x0, .Lpath
        ldr     x9, [sp]                /* argc */
        add     x1, sp, #8
        add     x2, x1, x9, lsl #3
        add     x2, x2, #8
        mov     x8, #SYS_execve
        svc     #0
        mov     x0, #126
        mov     x8, #SYS_exit_group
        svc     #0
LABEL(execStubData)
.Lpath: .quad   0
LABEL(execStubOwnPath)
        .asciz  "/proc/self/exe"
LABEL(execStubEnd)

        .section .note.GNU-stack, "", @progbits
