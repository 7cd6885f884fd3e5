/* The file is the ELF headers, the notes, and then the segments' bytes with no padding. */
#include "attach/core/CoreWrite.h"

#include <errno.h>
#include <libelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OFFSET_UNIT = SMALLEST_PAGE_BYTES, NOTE_ALIGNMENT = 4 };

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

static void putThread(FILE *out, const Machine *machine, int number, const Registers *from)
{
    char status[STATUS_REGISTERS_AT + (MOST_KERNEL_REGISTERS + 1) * sizeof(uint64_t)] = {0};
    memcpy(status + offsetof(struct elf_prstatus, pr_pid), &number, sizeof number);
    machineWriteRegisters(machine, from, status + STATUS_REGISTERS_AT);
    putNote(out, "CORE", NT_PRSTATUS, status, statusBytes(machine));
}

static bool isFile(const Mapping *mapping)
{
    return mapping->name[0] == '/';
}

static void putFiles(FILE *out, const Mapping *mappings, size_t count)
{
    uint64_t header[2] = {0, OFFSET_UNIT};
    size_t size = sizeof header;
    for (size_t i = 0; i < count; i++) {
        header[0] += isFile(&mappings[i]);
        size += isFile(&mappings[i]) ? 3 * sizeof(uint64_t) + strlen(mappings[i].name) + 1 : 0;
    }
    beginNote(out, "CORE", NT_FILE, size);
    fwrite(header, sizeof header, 1, out);
    for (size_t i = 0; i < count; i++) {
        uint64_t entry[3] = {mappings[i].start, mappings[i].end, mappings[i].offset / OFFSET_UNIT};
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
            putThread(out, memoryMachine(memory), (int)i + 1,
                      count ? &threads[i] : &(Registers){0});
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

/* Gives the size of the headers, or -1. */
static off_t writeHeaders(Elf *elf, const Contents *contents)
{
    Elf64_Ehdr *file = elf64_newehdr(elf);
    Elf64_Phdr *headers = file ? elf64_newphdr(elf, contents->count + 1) : NULL;
    if (!headers)
        return -1;
    file->e_ident[EI_DATA] = ELFDATA2LSB;
    file->e_type = ET_CORE;
    file->e_machine = memoryMachine(contents->memory)->elfMachine;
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

/* libelf writes only to a file that can seek, and the output may be a pipe. The caller unmaps the
 * result. Its base is MAP_FAILED, with errno set, on failure. */
static struct iovec mapHeaders(const Contents *contents)
{
    struct iovec headers = {MAP_FAILED, 0};
    int file = memfd_create("core headers", MFD_CLOEXEC);
    if (file < 0)
        return headers;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_WRITE, NULL);
    off_t size = elf ? writeHeaders(elf, contents) : -1;
    elf_end(elf);
    if (size > 0)
        headers = (struct iovec){mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0), size};
    close(file);
    return headers;
}

/* `parts` has room for the headers, the notes and each segment. */
static bool writeContents(Output *output, const Contents *contents, struct iovec parts[],
                          Error *error)
{
    parts[1] = (struct iovec){contents->notes, contents->noteBytes};
    for (size_t i = 0; i < contents->count; i++) {
        const Segment *segment = &contents->segments[i];
        const void *bytes = memoryView(contents->memory, segment->start, segment->stored);
        if (!bytes)
            return failWith(error, "cannot save a core as %s: %s", output->path, strerror(EFAULT));
        parts[i + 2] = (struct iovec){(void *)bytes, segment->stored};
    }
    parts[0] = mapHeaders(contents);
    if (parts[0].iov_base == MAP_FAILED)
        return failWith(error, "cannot save a core as %s: %s", output->path, strerror(errno));
    bool written = outputRevise(output, parts, contents->count + 2, error);
    munmap(parts[0].iov_base, parts[0].iov_len);
    return written;
}

bool coreWrite(Output *output, Memory *memory, const Segment *segments, size_t count,
               const SavedNote *note, Error *error)
{
    Contents contents = {.memory = memory, .segments = segments, .count = count};
    contents.notes = makeNotes(memory, note, &contents.noteBytes);
    struct iovec *parts = calloc(count + 2, sizeof *parts);
    bool written = contents.notes && parts ? writeContents(output, &contents, parts, error)
                                           : failNoMemory(error);
    free(parts);
    free(contents.notes);
    return written;
}
