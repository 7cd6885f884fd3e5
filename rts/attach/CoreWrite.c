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

/* The notes, which the caller frees; NULL if memory ran out. */
static char *makeNotes(const Memory *memory, const SavedNote *note, size_t *size)
{
    size_t count, ownSize;
    char *notes = NULL, *own = savedNoteEncode(note, &ownSize);
    FILE *out = own ? open_memstream(&notes, size) : NULL;
    if (out) {
        const Registers *threads = memoryThreads(memory, &count);
        for (size_t i = 0; i < count || i == 0; i++)
            putThread(out, (int)i + 1, count ? &threads[i] : &(Registers){0});
        putFiles(out, note->mappings, note->mappingCount);
        putNote(out, SAVED_NOTE_OWNER, SAVED_NOTE_TYPE, own, ownSize);
        bool failed = ferror(out);
        if (fclose(out) != 0 || failed) {
            free(notes);
            notes = NULL;
        }
    }
    free(own);
    return notes;
}

typedef struct Contents {
    Memory *memory;
    const Segment *segments;
    size_t count;
    char *notes;
    size_t noteBytes;
} Contents;

/* Gives the size of the headers, or -1. libelf cuts the file off after them, so they go first. */
static off_t writeHeaders(Elf *elf, const Contents *contents)
{
    Elf64_Ehdr *file = elf64_newehdr(elf);
    Elf64_Phdr *headers = file ? elf64_newphdr(elf, contents->count + 1) : NULL;
    if (!headers)
        return -1;
    file->e_ident[EI_DATA] = ELFDATA2LSB;
    file->e_type = ET_CORE;
    file->e_machine = EM_X86_64;
    file->e_version = EV_CURRENT;
    off_t at = elf_update(elf, ELF_C_NULL);
    headers[0] = (Elf64_Phdr){.p_type = PT_NOTE,
                              .p_offset = at,
                              .p_filesz = contents->noteBytes,
                              .p_align = NOTE_ALIGNMENT};
    for (size_t i = 0; i < contents->count; i++) {
        const Segment *segment = &contents->segments[i];
        headers[i + 1] = (Elf64_Phdr){.p_type = PT_LOAD,
                                      .p_flags = segment->flags,
                                      .p_offset = headers[i].p_offset + headers[i].p_filesz,
                                      .p_vaddr = segment->start,
                                      .p_filesz = segment->stored,
                                      .p_memsz = segment->end - segment->start,
                                      .p_align = 1};
    }
    return at < 0 ? -1 : elf_update(elf, ELF_C_WRITE);
}

static bool writeAt(int descriptor, const char *bytes, size_t size, off_t *at)
{
    for (ssize_t done; size > 0; bytes += done, size -= done, *at += done)
        if ((done = TEMP_FAILURE_RETRY(pwrite(descriptor, bytes, size, *at))) < 0)
            return false;
    return true;
}

/* False, with errno set, on failure. */
static bool writeContents(int descriptor, const Contents *contents)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_WRITE, NULL);
    off_t at = elf ? writeHeaders(elf, contents) : -1;
    elf_end(elf);
    if (at < 0 || !writeAt(descriptor, contents->notes, contents->noteBytes, &at))
        return false;
    for (size_t i = 0; i < contents->count; i++) {
        const Segment *segment = &contents->segments[i];
        const char *bytes = memoryView(contents->memory, segment->start, segment->stored);
        errno = EFAULT;
        if (!bytes || !writeAt(descriptor, bytes, segment->stored, &at))
            return false;
    }
    return true;
}

static bool replaceFile(const char *path, const Contents *contents)
{
    char resolved[PATH_MAX], partial[PATH_MAX + 8];
    const char *final = realpath(path, resolved) ? resolved : path;
    snprintf(partial, sizeof partial, "%s.XXXXXX", final);
    int descriptor = mkostemp(partial, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool written = writeContents(descriptor, contents);
    if (close(descriptor) == 0 && written && rename(partial, final) == 0)
        return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

bool coreWrite(const char *path, Memory *memory, const Segment *segments, size_t count,
               const SavedNote *note, Error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return failWith(error, "cannot save a core as %s: it is not a regular file", path);
    Contents contents = {.memory = memory, .segments = segments, .count = count};
    if (!(contents.notes = makeNotes(memory, note, &contents.noteBytes)))
        return failNoMemory(error);
    bool written = replaceFile(path, &contents) ||
                   failWith(error, "cannot save a core as %s: %s", path, strerror(errno));
    free(contents.notes);
    return written;
}
