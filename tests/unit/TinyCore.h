/* A program of three pages and its core, built byte by byte. */
#pragma once

#include "attach/core/CoreWrite.h"

#include <elf.h>

enum {
    PAGE = 4096,
    HEADERS = 0x400000,
    CODE = 0x401000,
    DATA = 0x402000,
    END = 0x403000,
    HEAP = 0x500000,
    BUILD_ID_AT = 0x200,
    PID = 4321
};

/* Three pages, mapped in turn from HEADERS. */
typedef union Program {
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr loads[3];
    };
    uint8_t bytes[3 * PAGE];
} Program;

typedef struct NoteHead {
    Elf64_Nhdr header;
    char owner[8];
} NoteHead;

/* As the kernel writes one: it leaves out the code, and a page of the heap. */
typedef struct Core {
    Elf64_Ehdr file;
    Elf64_Phdr notesHeader, headers, code, data, heap;
    struct __attribute__((packed)) {
        NoteHead statusHead;
        struct {
            char before[STATUS_REGISTERS_AT];
            uint64_t registers[27], after; /* as on x86-64 */
        } status;
        NoteHead processHead;
        struct elf_prpsinfo process;
        NoteHead auxvHead;
        uint64_t auxv[4];
        NoteHead filesHead;
        uint64_t fileCount, pageSize, ranges[3][3];
        char names[24];
    } notes;
    uint8_t headerBytes[PAGE], dataBytes[PAGE], heapBytes[PAGE];
} Core;

void buildProgram(Program *program);
/* It knows the program by the name "program". */
void buildCore(Core *core, const Program *program);
