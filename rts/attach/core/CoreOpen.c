/* Reads an ELF core. The file is not trusted: every count and offset in it is checked against its
 * size before anything is allocated or read. */
#include "attach/core/CoreImage.h"

#include "base/Host.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIN_SCRATCH_BYTES = 16 << 20 };

/* Segment, FileRange and Mapping all begin like this. */
typedef struct Extent {
    Addr start, end;
} Extent;

static Extent extentOf(const void *item)
{
    Extent extent;
    memcpy(&extent, item, sizeof extent);
    return extent;
}

static int compareExtents(const void *left, const void *right)
{
    return COMPARE(extentOf(left).start, extentOf(right).start);
}

static int compareToExtent(const void *key, const void *item)
{
    Addr address = *(const Addr *)key;
    return address < extentOf(item).start ? -1 : address >= extentOf(item).end;
}

static bool failDamaged(Error *error, const char *what)
{
    return failWith(error, "the core is damaged: %s", what);
}

static bool sortExtents(void *items, size_t count, size_t size, Error *error)
{
    sortArray(items, count, size, compareExtents);
    Addr previousEnd = 0;
    for (size_t i = 0; i < count; i++) {
        Extent extent = extentOf((const char *)items + i * size);
        if (extent.start < previousEnd || extent.end <= extent.start)
            return failDamaged(error, "its mappings overlap");
        previousEnd = extent.end;
    }
    return true;
}

static const void *extentAt(const void *items, size_t count, size_t size, Addr address)
{
    return count ? bsearch(&address, items, count, size, compareToExtent) : NULL;
}

const Segment *coreSegmentAt(const CoreImage *image, Addr address)
{
    return extentAt(image->segments.items, image->segments.count, sizeof(Segment), address);
}

const FileRange *coreRangeAt(const CoreImage *image, Addr address)
{
    return extentAt(image->ranges.items, image->ranges.count, sizeof(FileRange), address);
}

/* Fewer than `size` only at the end of the file, or on an error. */
static size_t readAt(int descriptor, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(descriptor, (char *)buffer + done, size - done, offset + done));
        if (got <= 0)
            break;
        done += got;
    }
    return done;
}

bool coreReadStored(const CoreImage *image, Addr address, void *buffer, size_t size)
{
    const Segment *segment = coreSegmentAt(image, address);
    uint64_t at = segment ? address - segment->start : 0;
    return segment && at < segment->stored && size <= segment->stored - at &&
           readAt(image->descriptor, buffer, size, segment->offset + at) == size;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The file's bytes are the process's only where neither it nor the loader could have written. */
static bool isUnwritten(const FileRange *range, const Segment *segment)
{
    return range && range->path && range->flags && !(range->flags & PF_W) &&
           !(segment && segment->flags & PF_W);
}

/* Reads what one source has from an address on. Gives the number of bytes, or 0. */
static size_t readSome(const CoreImage *image, Addr address, char *buffer, size_t size)
{
    const Segment *segment = coreSegmentAt(image, address);
    if (segment && address - segment->start < segment->stored) {
        size = smaller(size, segment->start + segment->stored - address);
        return coreReadStored(image, address, buffer, size) ? size : 0;
    }
    if (segment && image->note.facts.saved) {
        size = smaller(size, segment->end - address);
        memset(buffer, 0, size);
        return size;
    }
    const FileRange *range = coreRangeAt(image, address);
    if (!isUnwritten(range, segment))
        return 0;
    size = smaller(size, range->end - address);
    uint64_t offset = range->offset + (address - range->start);
    size_t got = readAt(range->descriptor, buffer, size, offset);
    if (got == 0 || got == size)
        return got;
    /* The kernel maps the rest of a file's last page as zeros. */
    size_t padding = smaller(size - got, -(offset + got) % image->pageBytes);
    memset(buffer + got, 0, padding);
    return got + padding;
}

static bool readCore(void *source, Addr address, void *buffer, size_t size)
{
    for (size_t done = 0, got; done < size; done += got)
        if (!(got = readSome(source, address + done, (char *)buffer + done, size - done)))
            return false;
    return true;
}

/* The kernel can write a file's pages out when memory is short. Its space is taken at once, because
 * a full disk would later be a SIGBUS. */
static int openScratch(size_t size)
{
    if (size < MIN_SCRATCH_BYTES || size <= hostHeadroom() / 2)
        return -1;
    const char *folder = getenv("TMPDIR");
    int file = open(folder && *folder ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0 || fallocate(file, 0, 0, (off_t)size) == 0)
        return file;
    close(file);
    return -1;
}

static void releaseImage(void *source)
{
    CoreImage *image = source;
    if (image->descriptor >= 0)
        close(image->descriptor);
    for (size_t i = 0; i < image->descriptors.count; i++)
        close(image->descriptors.items[i]);
    free(image->descriptors.items);
    free(image->segments.items);
    free(image->ranges.items);
    free(image->threads.items);
    poolFree(&image->pool);
    free(image);
}

static bool addThread(CoreImage *image, const char *bytes, size_t size, Error *error)
{
    if (size != statusBytes(image->machine))
        return failDamaged(error, "a thread's registers do not parse");
    Registers thread = machineReadRegisters(image->machine, bytes + STATUS_REGISTERS_AT);
    return VECTOR_PUSH(image->threads, thread) || failNoMemory(error);
}

/* A count and a page size; a start, an end and a page offset for each file; then their names. */
static bool addRanges(CoreImage *image, const char *bytes, size_t size, Error *error)
{
    uint64_t header[2] = {0}, entry[3];
    memcpy(header, bytes, smaller(size, sizeof header));
    if (size < sizeof header || header[0] > (size - sizeof header) / sizeof entry)
        return failDamaged(error, "its list of files does not parse");
    const char *name = bytes + sizeof header + header[0] * sizeof entry;
    for (uint64_t i = 0; i < header[0]; i++, name += strlen(name) + 1) {
        if (!memchr(name, '\0', bytes + size - name))
            return failDamaged(error, "its list of files does not parse");
        memcpy(entry, bytes + sizeof header + i * sizeof entry, sizeof entry);
        FileRange range = {.start = entry[0],
                           .end = entry[1],
                           .offset = entry[2] * header[1],
                           .name = poolString(&image->pool, name)};
        if (image->pool.failed || !VECTOR_PUSH(image->ranges, range))
            return failNoMemory(error);
    }
    return true;
}

static void readAuxiliaryVector(CoreImage *image, const char *bytes, size_t size)
{
    uint64_t pair[2];
    for (size_t at = 0; at + sizeof pair <= size; at += sizeof pair) {
        memcpy(pair, bytes + at, sizeof pair);
        if (pair[0] == AT_ENTRY)
            image->entry = pair[1];
        if (pair[0] == AT_PAGESZ && pair[1] >= SMALLEST_PAGE_BYTES && !(pair[1] & (pair[1] - 1)))
            image->pageBytes = pair[1];
    }
}

static bool isOwner(const GElf_Nhdr *note, const char *name, const char *owner)
{
    return note->n_namesz == strlen(owner) + 1 && memcmp(name, owner, note->n_namesz) == 0;
}

static bool addNote(CoreImage *image, const GElf_Nhdr *note, const char *name, const char *bytes,
                    Error *error)
{
    size_t size = note->n_descsz;
    if (isOwner(note, name, SAVED_NOTE_OWNER) && note->n_type == SAVED_NOTE_TYPE)
        return savedNoteDecode(bytes, size, &image->pool, &image->note, error);
    if (!isOwner(note, name, "CORE"))
        return true;
    if (note->n_type == NT_PRSTATUS)
        return addThread(image, bytes, size, error);
    if (note->n_type == NT_FILE)
        return addRanges(image, bytes, size, error);
    if (note->n_type == NT_AUXV)
        readAuxiliaryVector(image, bytes, size);
    if (note->n_type == NT_PRPSINFO && size == sizeof(struct elf_prpsinfo))
        memcpy(&image->pid, bytes + offsetof(struct elf_prpsinfo, pr_pid), sizeof image->pid);
    return true;
}

static bool addNotes(CoreImage *image, Elf *elf, const GElf_Phdr *header, Error *error)
{
    Elf_Data *data = elf_getdata_rawchunk(elf, header->p_offset, header->p_filesz, ELF_T_NHDR);
    if (!data)
        return failDamaged(error, "its notes cannot be read");
    const char *bytes = data->d_buf;
    for (size_t at = 0, name, contents; at < data->d_size;) {
        GElf_Nhdr note;
        if (!(at = gelf_getnote(data, at, &note, &name, &contents)))
            return failDamaged(error, "its notes do not parse");
        if (!addNote(image, &note, bytes + name, bytes + contents, error))
            return false;
    }
    return true;
}

static bool failTruncated(Error *error, uint64_t size, uint64_t needed)
{
    return failWith(error,
                    "the core is truncated: it has %" PRIu64 " bytes and needs at least %" PRIu64
                    "; check `ulimit -c`, the free disk space and how it was copied",
                    size, needed);
}

static uint64_t endOf(uint64_t offset, uint64_t size)
{
    return offset + size < offset ? UINT64_MAX : offset + size;
}

/* Gives the number of program headers, once all that they describe is known to be in the file. */
static bool checkWhole(Elf *elf, const GElf_Ehdr *file, uint64_t size, size_t *count, Error *error)
{
    uint64_t needed = endOf(file->e_phoff, (uint64_t)file->e_phnum * sizeof(Elf64_Phdr));
    if (needed > size)
        return failTruncated(error, size, needed);
    if (file->e_phnum == PN_XNUM && endOf(file->e_shoff, sizeof(Elf64_Shdr)) > size)
        return failTruncated(error, size, endOf(file->e_shoff, sizeof(Elf64_Shdr)));
    if (elf_getphdrnum(elf, count) != 0)
        return failDamaged(error, "its program headers cannot be read");
    uint64_t noteBytes = 0;
    for (size_t i = 0; i < *count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(elf, i, &header))
            return failDamaged(error, "its program headers cannot be read");
        if (header.p_filesz && endOf(header.p_offset, header.p_filesz) > needed)
            needed = endOf(header.p_offset, header.p_filesz);
        if (header.p_type == PT_NOTE)
            noteBytes = endOf(noteBytes, header.p_filesz);
    }
    if (needed > size)
        return failTruncated(error, size, needed);
    return noteBytes <= size || failDamaged(error, "its notes overlap");
}

static bool readHeaders(CoreImage *image, Elf *elf, uint64_t size, Error *error)
{
    GElf_Ehdr file;
    char magic[SELFMAG] = {0};
    readAt(image->descriptor, magic, sizeof magic, 0);
    if (size == 0 || (size < sizeof file && memcmp(magic, ELFMAG, SELFMAG) == 0))
        return failTruncated(error, size, sizeof file);
    if (!elf || !gelf_getehdr(elf, &file))
        return failWith(error, "not a core file; if it is a compressed one, decompress it first");
    if (file.e_type != ET_CORE)
        return failWith(
            error, "not a core file, but a program or library; name the executable with --exe");
    image->machine = machineOfElf(file.e_machine);
    image->pageBytes = SMALLEST_PAGE_BYTES;
    if (!image->machine || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_ident[EI_DATA] != ELFDATA2LSB)
        return failWith(error, "the core is not of an " MACHINE_NAMES
                               " process, the only kinds that rtscope reads");
    size_t count = 0;
    if (!checkWhole(elf, &file, size, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        gelf_getphdr(elf, i, &header);
        if (header.p_type == PT_NOTE && header.p_filesz && !addNotes(image, elf, &header, error))
            return false;
        Segment segment = {header.p_vaddr, header.p_vaddr + header.p_memsz, header.p_offset,
                           smaller(header.p_filesz, header.p_memsz), header.p_flags};
        if (header.p_type == PT_LOAD && header.p_memsz && !VECTOR_PUSH(image->segments, segment))
            return failNoMemory(error);
    }
    return sortExtents(image->segments.items, image->segments.count, sizeof(Segment), error) &&
           sortExtents(image->ranges.items, image->ranges.count, sizeof(FileRange), error);
}

static bool readImage(CoreImage *image, const char *path, struct stat *status, Error *error)
{
    image->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (image->descriptor < 0 || fstat(image->descriptor, status) != 0)
        return failWith(error, "cannot open the core: %s", strerror(errno));
    if (!S_ISREG(status->st_mode))
        return failWith(error, "not a core file, but %s",
                        S_ISDIR(status->st_mode) ? "a folder"
                                                 : "a pipe or device; write it to a file first");
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(image->descriptor, ELF_C_READ, NULL);
    bool read = readHeaders(image, elf, status->st_size, error);
    elf_end(elf);
    return read;
}

static Mapping mappingWith(Addr start, Addr end, uint32_t flags, bool hasBytes)
{
    return (Mapping){.start = start,
                     .end = end,
                     .readable = hasBytes && flags & PF_R,
                     .writable = flags & PF_W,
                     .executable = flags & PF_X};
}

/* gcore writes no segment for a file mapping that it leaves out, so neither list is whole. */
static size_t listMappings(const CoreImage *image, Mapping *mappings)
{
    size_t count = 0;
    for (size_t i = 0; i < image->ranges.count; i++, count++) {
        const FileRange *range = &image->ranges.items[i];
        const Segment *segment = coreSegmentAt(image, range->start);
        bool hasBytes = (segment && segment->stored) || isUnwritten(range, segment);
        mappings[count] = mappingWith(range->start, range->end,
                                      segment ? segment->flags : range->flags, hasBytes);
        mappings[count].offset = range->offset;
        mappings[count].name = range->name;
        mappings[count].file = range->path;
    }
    for (size_t i = 0; i < image->segments.count; i++) {
        const Segment *segment = &image->segments.items[i];
        if (!coreRangeAt(image, segment->start))
            mappings[count++] =
                mappingWith(segment->start, segment->end, segment->flags, segment->stored > 0);
    }
    return count;
}

static bool describeMemory(CoreImage *image, const char *exe, MemorySpec *spec, Error *error)
{
    const SavedNote *note = &image->note;
    if (!note->facts.saved && !coreFindFiles(image, exe, error))
        return false;
    Mapping *mappings =
        note->facts.saved
            ? poolCopy(&image->pool, note->mappings, note->mappingCount, sizeof *mappings)
            : poolAlloc(&image->pool, image->ranges.count + image->segments.count,
                        sizeof *mappings);
    if (image->pool.failed)
        return failNoMemory(error);
    *spec = (MemorySpec){
        .read = readCore,
        .machine = image->machine,
        .source = image,
        .release = releaseImage,
        .openScratch = openScratch,
        .mappings = mappings,
        .mappingCount = note->facts.saved ? note->mappingCount : listMappings(image, mappings),
        .threads = image->threads.items,
        .threadCount =
            smaller(image->threads.count, note->facts.saved ? note->threadCount : SIZE_MAX)};
    return sortExtents(mappings, spec->mappingCount, sizeof *mappings, error);
}

Memory *coreOpen(const char *path, const char *exe, CoreFacts *facts, Error *error)
{
    CoreImage *image = calloc(1, sizeof *image);
    if (!image) {
        failNoMemory(error);
        return NULL;
    }
    struct stat status = {0};
    MemorySpec spec;
    Error cause;
    if (!readImage(image, path, &status, &cause) || !describeMemory(image, exe, &spec, &cause)) {
        releaseImage(image);
        failWith(error, "%s: %s", path, cause.message);
        return NULL;
    }
    *facts = image->note.facts;
    if (!facts->saved)
        facts->time = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
    facts->pid = image->pid;
    return memoryOpen(&spec, error);
}
