/* The processor of a target, as data: a core may come from another than the one that we run on.
 * Each is 64-bit and little-endian. See Arch.h for what a port needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FIRST_REGISTERS = 3, MOST_OTHER_REGISTERS = 30, MOST_KERNEL_REGISTERS = 34 };

/* The general registers of one OS thread. */
typedef struct Registers {
    uint64_t pc, sp;
    uint64_t haskellSp;                    /* while Haskell code runs */
    uint64_t others[MOST_OTHER_REGISTERS]; /* zeros follow the machine's last */
} Registers;

/* Some bytes of code, from the instruction at `address` on. */
typedef struct Code {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
} Code;

typedef struct Machine {
    const char *name;
    unsigned elfMachine;

    const char *registerNames; /* gdb's, in the order of Registers, with spaces between */
    unsigned registerCount;
    uint8_t kernelPlaces[FIRST_REGISTERS + MOST_OTHER_REGISTERS]; /* of each, among the kernel's */
    unsigned kernelRegisterCount;                                 /* in NT_PRSTATUS */

    /* What GHC does there. */
    unsigned infoAlignment;    /* of an info pointer */
    unsigned inlineSrtSince;   /* as Layout.since; before it, see Note [Separate SRTs] */
    unsigned mutexExtraBytes;  /* how much longer a pthread_mutex_t is than 40 bytes */
    bool hasLineTables;        /* -g1 gives DWARF */
    bool keepsConstantsAsCode; /* so an executable address may be that of a string */

    /* Code is searched without being parsed, so any place may begin a reference to an address. */
    unsigned referenceStep;  /* between such places */
    unsigned referenceBytes; /* the most that one takes */
    /* The addresses that a reference here could mean; 0 for none. If `before` bytes precede the
     * code, they may rule one out. */
    void (*references)(Code code, size_t before, uint64_t addresses[2]);
    /* The offset of the first place that could refer to the address, or code.size. */
    size_t (*findReference)(Code code, uint64_t address);
    /* If GHC's code begins, perhaps after a heap check and after restoring its cost-centre stack,
     * by loading a word from the closure that it was given: the offset from the tagged pointer.
     * Otherwise -1. */
    long (*firstLoadFromClosure)(const uint8_t *code, size_t size);
} Machine;

extern const Machine MACHINE_X86_64, MACHINE_AARCH64;

#define MACHINE_NAMES "x86-64 or AArch64"

/* NULL for one that we do not know. */
const Machine *machineOfElf(unsigned elfMachine);

/* `words` are the kernel's, and need no alignment. */
Registers machineReadRegisters(const Machine *machine, const void *words);
void machineWriteRegisters(const Machine *machine, const Registers *from, void *words);
