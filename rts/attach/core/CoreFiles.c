/* Finds the files that a core's process had mapped, and checks that they are the same files.
 *
 * A core leaves out code and constants, but keeps the first page of each ELF file, which holds its
 * program headers and its build id. A file is the same if it agrees with that page and with any
 * other constants that the core holds. The ELF header itself is not compared, because `strip`
 * changes it: the unstripped build of a stripped program is accepted, and gives names.
 */
#include "attach/core/CoreImage.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = SMALLEST_PAGE_BYTES };

typedef enum Match { MATCH_SAME, MATCH_MISSING, MATCH_DIFFERENT } Match;

/* The neighbouring ranges of one file. */
typedef struct MappedFile {
    FileRange *ranges;
    size_t count;
    bool isExecutable; /* the program's own */
    int descriptor;
} MappedFile;

static bool agreesWithCore(const CoreImage *image, const MappedFile *file, const GElf_Phdr *load,
                           Addr bias)
{
    uint64_t end = load->p_offset + load->p_filesz;
    if (load->p_flags & PF_X && end > PAGE) /* code may hold a debugger's breakpoints */
        end = PAGE;
    uint64_t at = load->p_offset < sizeof(Elf64_Ehdr) ? sizeof(Elf64_Ehdr) : load->p_offset;
    for (size_t size; at < end; at += size) {
        char inCore[PAGE], inFile[PAGE];
        size = PAGE - at % PAGE < end - at ? PAGE - at % PAGE : end - at;
        if (!coreReadStored(image, bias + load->p_vaddr + (at - load->p_offset), inCore, size))
            break;
        if (pread(file->descriptor, inFile, size, at) != (ssize_t)size ||
            memcmp(inCore, inFile, size) != 0)
            return false;
    }
    return true;
}

/* Gives the ranges that a segment of the file fills its flags. False if one is at the wrong place.
 */
static bool takeFlags(MappedFile *file, const GElf_Phdr *load, Addr bias, uint64_t pageBytes)
{
    Addr start = bias + (load->p_vaddr & -pageBytes), end = bias + load->p_vaddr + load->p_filesz;
    for (size_t i = 0; i < file->count; i++) {
        FileRange *range = &file->ranges[i];
        if (range->start < start || range->start >= end)
            continue;
        if (range->offset != (load->p_offset & -pageBytes) + (range->start - start))
            return false;
        range->flags = load->p_flags;
    }
    return true;
}

static bool isSameElf(const CoreImage *image, MappedFile *file, Elf *elf, uint64_t fileSize)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || (header.e_type != ET_EXEC && header.e_type != ET_DYN))
        return false;
    Addr bias = 0;
    size_t loads = 0;
    GElf_Phdr load;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &load); i++) {
        if (load.p_type != PT_LOAD)
            continue;
        if (loads++ == 0)
            bias = file->ranges[0].start - (load.p_vaddr & -image->pageBytes);
        if (load.p_offset > fileSize || load.p_filesz > fileSize - load.p_offset ||
            !takeFlags(file, &load, bias, image->pageBytes) ||
            (!(load.p_flags & PF_W) && !agreesWithCore(image, file, &load, bias)))
            return false;
    }
    return loads > 0 && (!file->isExecutable || header.e_entry + bias == image->entry);
}

/* Only a regular file is opened: a core may name a device, and opening one can have effects. */
static Match openMapped(const CoreImage *image, MappedFile *file, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return MATCH_MISSING;
    if (!S_ISREG(status.st_mode))
        return MATCH_DIFFERENT;
    if ((file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        return MATCH_MISSING;
    Elf *elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
    bool same = elf && isSameElf(image, file, elf, status.st_size);
    elf_end(elf);
    if (!same)
        close(file->descriptor);
    return same ? MATCH_SAME : MATCH_DIFFERENT;
}

static const char *pathOfName(Pool *pool, const char *name)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(name), stem = length - (sizeof suffix - 1);
    if (length < sizeof suffix || strcmp(name + stem, suffix) != 0)
        return name;
    return poolFormat(pool, "%.*s", (int)stem, name);
}

/* Other libraries hold nothing that the heap refers to. */
static bool tolerate(const MappedFile *file, const char *path, Match match, Error *error)
{
    if (file->isExecutable && match == MATCH_MISSING)
        return failWith(
            error, "missing executable: cannot open %s (%s); name a copy of it with --exe=FILE",
            path, strerror(errno));
    if (file->isExecutable)
        return failWith(
            error,
            "wrong executable: %s is not the build that this core is of; name that with --exe=FILE",
            path);
    if (strncmp(basename(path), "libHS", 5) == 0 && file->ranges[0].offset == 0)
        return failWith(error,
                        "the Haskell library %s is %s; read the core where the program ran, or use "
                        "--save there",
                        path,
                        match == MATCH_MISSING ? "missing" : "not the build that this core is of");
    return true;
}

static bool findFile(CoreImage *image, MappedFile *file, const char *exe, Error *error)
{
    const char *path = file->isExecutable && exe ? poolString(&image->pool, exe)
                                                 : pathOfName(&image->pool, file->ranges[0].name);
    if (image->pool.failed)
        return failNoMemory(error);
    Match match = openMapped(image, file, path);
    if (match != MATCH_SAME) {
        for (size_t i = 0; i < file->count; i++)
            file->ranges[i].flags = 0;
        return tolerate(file, path, match, error);
    }
    if (!VECTOR_PUSH(image->descriptors, file->descriptor)) {
        close(file->descriptor);
        return failNoMemory(error);
    }
    for (size_t i = 0; i < file->count; i++) {
        file->ranges[i].path = path;
        file->ranges[i].descriptor = file->descriptor;
    }
    return true;
}

bool coreFindFiles(CoreImage *image, const char *exe, Error *error)
{
    const FileRange *entry = coreRangeAt(image, image->entry);
    if (!entry)
        return failWith(
            error,
            "the core does not say which files were mapped; take it with the kernel or with gcore");
    for (size_t first = 0; first < image->ranges.count;) {
        MappedFile file = {.ranges = &image->ranges.items[first]};
        while (first < image->ranges.count &&
               strcmp(image->ranges.items[first].name, file.ranges[0].name) == 0) {
            file.isExecutable |= &image->ranges.items[first++] == entry;
            file.count++;
        }
        if (!findFile(image, &file, exe, error))
            return false;
    }
    return true;
}
