#include "TinyCore.h"

#include <string.h>

static Elf64_Ehdr fileHeader(unsigned type, unsigned segments)
{
    return (Elf64_Ehdr){.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                        .e_type = type,
                        .e_machine = EM_X86_64,
                        .e_version = EV_CURRENT,
                        .e_entry = CODE,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_ehsize = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = segments};
}

static Elf64_Phdr load(unsigned flags, size_t offset, Addr address, size_t stored, size_t size)
{
    return (Elf64_Phdr){PT_LOAD, flags, offset, address, 0, stored, size, 1};
}

static NoteHead noteHead(unsigned type, size_t size)
{
    return (NoteHead){{sizeof "CORE", size, type}, "CORE"};
}

void buildProgram(Program *program)
{
    const unsigned flags[] = {PF_R, PF_R | PF_X, PF_R | PF_W};
    memset(program->bytes + PAGE, 'c', PAGE);
    memset(program->bytes + 2 * (size_t)PAGE, 'd', PAGE);
    program->bytes[BUILD_ID_AT] = 1;
    program->file = fileHeader(ET_EXEC, 3);
    for (size_t i = 0; i < 3; i++)
        program->loads[i] = load(flags[i], i * PAGE, HEADERS + i * PAGE, PAGE, PAGE);
}

void buildCore(Core *core, const Program *program)
{
    *core =
        (Core){.file = fileHeader(ET_CORE, 5),
               .notesHeader = {.p_type = PT_NOTE,
                               .p_offset = offsetof(Core, notes),
                               .p_filesz = sizeof core->notes},
               .headers = load(PF_R, offsetof(Core, headerBytes), HEADERS, PAGE, PAGE),
               .code = load(PF_R | PF_X, 0, CODE, 0, PAGE),
               .data = load(PF_R | PF_W, offsetof(Core, dataBytes), DATA, PAGE, PAGE),
               .heap = load(PF_R | PF_W, offsetof(Core, heapBytes), HEAP, PAGE, 2 * (size_t)PAGE),
               .notes = {.statusHead = noteHead(NT_PRSTATUS, sizeof core->notes.status),
                         .processHead = noteHead(NT_PRPSINFO, sizeof core->notes.process),
                         .process.pr_pid = PID,
                         .auxvHead = noteHead(NT_AUXV, sizeof core->notes.auxv),
                         .auxv = {AT_ENTRY, CODE},
                         .filesHead = noteHead(NT_FILE, 11 * 8 + sizeof core->notes.names),
                         .fileCount = 3,
                         .pageSize = PAGE,
                         .ranges = {{HEADERS, CODE, 0}, {CODE, DATA, 1}, {DATA, END, 2}},
                         .names = "program\0program\0program"}};
    enum { R14 = 1, RBP = 4 };
    core->notes.status.registers[RBP] = HEAP + 64;
    core->notes.status.registers[R14] = 14;
    memcpy(core->headerBytes, program->bytes, PAGE);
    memset(core->dataBytes, 'D', PAGE);
    memset(core->heapBytes, 'H', PAGE);
}
