/* The file is the ELF headers, the notes, and then the segments' bytes with no padding. */
#include "attach/CoreWrite.h"

#include <errno.h>
#include <fcntl.h>
#include <libelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096, NOTE_ALIGNMENT = 4 };

static void putPadding(FILE *out, size_t size)
{
    static const char zeros[NOTE_ALIGNMENT];
    fwrite(zeros, 1, -size % NOTE_ALIGNMENT, out);
}

static void beginNote(FILE *out, const char *owner, uint32_t type, size_t size)
{
    Elf64_Nhdr header = {strlen(owner) + 1, size, type};
    fwrite(&header, sizeof header, 1, out);
    fwrite(owner, 1, header.n_namesz, out);
    putPadding(out, header.n_namesz);
}

static void putNote(FILE *out, const char *owner, uint32_t type, const void *bytes, size_t size)
{
    beginNote(out, owner, type, size);
    fwrite(bytes, 1, size, out);
    putPadding(out, size);
}

static void putThread(FILE *out, int number, const Registers *from)
{
    struct user_regs_struct to = {.rip = from->rip, .rsp = from->rsp, .rbp = from->rbp};
#define COPY(index, name) to.name = from->others[index];
    OTHER_REGISTERS(COPY)
#undef COPY
    struct elf_prstatus status;
    memset(&status, 0, sizeof status);
    status.pr_pid = number;
    memcpy(status.pr_reg, &to, sizeof to);
    putNote(out, "CORE", NT_PRSTATUS, &status, sizeof status);
}

static bool isFile(const Mapping *mapping)
{
    return mapping->name[0] == '/';
}

static void putFiles(FILE *out, const Mapping *mappings, size_t count)
{
    uint64_t header[2] = {0, PAGE};
    size_t size = sizeof header;
    for (size_t i = 0; i < count; i++) {
        header[0] += isFile(&mappings[i]);
        size += isFile(&mappings[i]) ? 3 * sizeof(uint64_t) + strlen(mappings[i].name) + 1 : 0;
    }
    beginNote(out, "CORE", NT_FILE, size);
    fwrite(header, sizeof header, 1, out);
    for (size_t i = 0; i < count; i++) {
        uint64_t entry[3] = {mappings[i].start, mappings[i].end, mappings[i].offset / PAGE};
        if (isFile(&mappings[i]))
            fwrite(entry, sizeof entry, 1, out);
    }
    for (size_t i = 0; i < count; i++)
        if (isFile(&mappings[i]))
            fwrite(mappings[i].name, 1, strlen(mappings[i].name) + 1, out);
    putPadding(out, size);
}

static bool putNotes(FILE *out, const Memory *memory, const SavedNote *note)
{
    size_t count, size;
    const Registers *threads = memoryThreads(memory, &count);
    for (size_t i = 0; i < count || i == 0; i++)
        putThread(out, (int)i + 1, count ? &threads[i] : &(Registers){0});
    putFiles(out, note->mappings, note->mappingCount);
    char *bytes = savedNoteEncode(note, &size);
    if (!bytes)
        return false;
    putNote(out, SAVED_NOTE_OWNER, SAVED_NOTE_TYPE, bytes, size);
    free(bytes);
    return true;
}

/* False, with errno set, on failure. */
static bool putElf(Elf *elf, FILE *out, Memory *memory, const Segment *segments, size_t count,
                   const SavedNote *note)
{
    Elf64_Ehdr *file = elf64_newehdr(elf);
    Elf64_Phdr *headers = file ? elf64_newphdr(elf, count + 1) : NULL;
    if (!headers)
        return false;
    file->e_ident[EI_DATA] = ELFDATA2LSB;
    file->e_type = ET_CORE;
    file->e_machine = EM_X86_64;
    file->e_version = EV_CURRENT;
    off_t notesAt = elf_update(elf, ELF_C_NULL);
    if (notesAt < 0 || fseeko(out, notesAt, SEEK_SET) != 0 || !putNotes(out, memory, note))
        return false;
    uint64_t at = ftello(out);
    headers[0] = (Elf64_Phdr){.p_type = PT_NOTE,
                              .p_offset = notesAt,
                              .p_filesz = at - notesAt,
                              .p_align = NOTE_ALIGNMENT};
    for (size_t i = 0; i < count; at += segments[i++].stored) {
        const Segment *segment = &segments[i];
        headers[i + 1] = (Elf64_Phdr){.p_type = PT_LOAD,
                                      .p_flags = segment->flags,
                                      .p_offset = at,
                                      .p_vaddr = segment->start,
                                      .p_filesz = segment->stored,
                                      .p_memsz = segment->end - segment->start,
                                      .p_align = 1};
    }
    for (size_t i = 0; i < count; i++) {
        const void *bytes = memoryView(memory, segments[i].start, segments[i].stored);
        if (!bytes)
            errno = EFAULT;
        if (!bytes || fwrite(bytes, 1, segments[i].stored, out) != segments[i].stored)
            return false;
    }
    return fflush(out) == 0 && !ferror(out) && elf_update(elf, ELF_C_WRITE) >= 0;
}

static bool writeAndClose(int descriptor, Memory *memory, const Segment *segments, size_t count,
                          const SavedNote *note)
{
    FILE *out = fdopen(descriptor, "w");
    if (!out) {
        close(descriptor);
        return false;
    }
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_WRITE, NULL);
    bool written = elf && putElf(elf, out, memory, segments, count, note);
    int cause = errno;
    elf_end(elf);
    if (fclose(out) != 0)
        return false;
    errno = cause;
    return written;
}

bool coreWrite(const char *path, Memory *memory, const Segment *segments, size_t count,
               const SavedNote *note, Error *error)
{
    struct stat status;
    char resolved[PATH_MAX], partial[PATH_MAX + 8];
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return failWith(error, "cannot save a core as %s: it is not a regular file", path);
    const char *final = realpath(path, resolved) ? resolved : path;
    snprintf(partial, sizeof partial, "%s.XXXXXX", final);
    int descriptor = mkostemp(partial, O_CLOEXEC);
    if (descriptor >= 0 && writeAndClose(descriptor, memory, segments, count, note) &&
        rename(partial, final) == 0)
        return true;
    failWith(error, "cannot save a core as %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        unlink(partial);
    return false;
}
