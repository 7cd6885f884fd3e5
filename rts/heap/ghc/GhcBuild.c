/* Which GHC built a program, and in which way, from its read-only memory.
 *
 * Note [Finding the version]
 *
 * Every runtime has the function behind `+RTS --info`. It prints a banner, then the version, then
 * the way ("rts_thr_debug"). The linker merges and reorders strings, so that "9.0.2" may be the
 * tail of some path, far from the banner and among other packages' versions. So we find the banner,
 * then the code that refers to it, and take the strings that the next instructions refer to.
 * The runtime is linked last, so both searches go backward.
 */
#include "heap/ghc/Ghc.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BYTES = 256 << 10,
    FUNCTION_BYTES = 256,
    MAX_VARIABLE_BYTES = 16 << 20, /* the end of .bss, where the runtime's part is */
    MAX_DATA_BYTES = 1 << 20,      /* likewise, of .data */
    MAX_SEGMENTS = 8,
};

static const char banner[] = " [(\"GHC RTS\", \"YES\")";

/* One loaded ELF file. */
typedef struct Image {
    Span readOnly[MAX_SEGMENTS];
    bool executable[MAX_SEGMENTS];
    size_t count;
    Span data, variables;
} Image;

static void addSegment(Image *image, const Elf64_Phdr *segment, Addr bias)
{
    Addr start = bias + segment->p_vaddr;
    if (segment->p_flags & PF_W) {
        Span zeroed = {(start + segment->p_filesz) & ~(Addr)(WORD_BYTES - 1),
                       start + segment->p_memsz};
        if (segment->p_memsz > segment->p_filesz &&
            zeroed.end - zeroed.start > image->variables.end - image->variables.start) {
            image->variables = zeroed;
            bool isLong = segment->p_filesz > MAX_DATA_BYTES;
            image->data = (Span){isLong ? zeroed.start - MAX_DATA_BYTES : start, zeroed.start};
        }
    } else if (image->count < MAX_SEGMENTS) {
        image->executable[image->count] = segment->p_flags & PF_X;
        image->readOnly[image->count++] = (Span){start, start + segment->p_filesz};
    }
}

static bool readImage(Memory *memory, const Mapping *mapping, Image *image)
{
    Elf64_Ehdr header;
    *image = (Image){0};
    if (mapping->offset != 0 || !mapping->name[0] || mapping->name[0] == '[' ||
        !memoryRead(memory, mapping->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_machine != memoryMachine(memory)->elfMachine)
        return false;
    Addr bias = 0;
    for (unsigned i = 0, loads = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (!memoryRead(memory, mapping->start + header.e_phoff + i * sizeof segment, &segment,
                        sizeof segment))
            return false;
        if (segment.p_type != PT_LOAD)
            continue;
        if (loads++ == 0)
            bias = mapping->start - (segment.p_vaddr - segment.p_offset);
        addSegment(image, &segment, bias);
    }
    Span *variables = &image->variables;
    if (variables->end - variables->start > MAX_VARIABLE_BYTES)
        variables->start = (variables->end - MAX_VARIABLE_BYTES) & ~(Addr)(WORD_BYTES - 1);
    return true;
}

/* Takes the last chunk off a span, with up to `overlap` bytes of what follows it, to `limit`. */
static const uint8_t *lastChunk(Memory *memory, Span *span, Addr limit, size_t overlap,
                                size_t *size)
{
    if (span->end <= span->start)
        return NULL;
    Addr end = limit - span->end > overlap ? span->end + overlap : limit;
    span->end = span->end - span->start > CHUNK_BYTES ? span->end - CHUNK_BYTES : span->start;
    *size = end - span->end;
    return memoryView(memory, span->end, *size);
}

static Addr findBanner(Memory *memory, Span span)
{
    size_t size;
    const uint8_t *bytes;
    for (Addr limit = span.end; (bytes = lastChunk(memory, &span, limit, sizeof banner, &size));) {
        const uint8_t *found = memmem(bytes, size, banner, sizeof banner - 1);
        if (found)
            return span.end + (found - bytes);
    }
    return 0;
}

static bool parseVersion(const char *text, GhcBuild *build)
{
    unsigned long parts[3] = {0};
    size_t count = 0;
    if (strlen(text) >= sizeof build->version || text[strspn(text, "0123456789.")])
        return false;
    for (const char *at = text; count < COUNT_OF(parts) && isdigit((unsigned char)*at);) {
        char *end;
        parts[count++] = strtoul(at, &end, 10);
        at = *end ? end + 1 : end;
    }
    if (count < 2 || parts[0] > 99 || parts[1] > 99)
        return false;
    build->major = parts[0];
    build->minor = parts[1];
    build->patch = parts[2];
    memcpy(build->version, text, strlen(text) + 1);
    return true;
}

static bool parseWay(char *text, GhcBuild *build)
{
    if (strncmp(text, "rts_", 4) != 0)
        return false;
    for (char *tag; (tag = strsep(&text, "_"));) {
        build->threaded |= strcmp(tag, "thr") == 0;
        build->debugging |= strcmp(tag, "debug") == 0;
        build->profiled |= strcmp(tag, "p") == 0;
    }
    return true;
}

/* A reference that takes several instructions may have begun before the banner's. */
static bool readStringsUsedAfter(Memory *memory, Addr banners, GhcBuild *build)
{
    const Machine *machine = memoryMachine(memory);
    bool version = false, way = false;
    Addr start = banners - (machine->referenceStep > 1 ? machine->referenceBytes / 2 : 0);
    for (Addr at = start; at < banners + FUNCTION_BYTES && !(version && way);
         at += machine->referenceStep) {
        Code code = {memoryView(memory, at, machine->referenceBytes), machine->referenceBytes, at};
        if (!code.bytes)
            continue;
        Addr meanings[2];
        machine->references(code, 0, meanings);
        for (size_t i = 0; i < COUNT_OF(meanings); i++) {
            char text[48];
            if (!memoryString(memory, meanings[i], text, sizeof text))
                continue;
            version = version || parseVersion(text, build);
            way = way || parseWay(text, build);
        }
    }
    return version && way;
}

static bool readInfoFunction(Memory *memory, Span span, Addr bannerAt, GhcBuild *build)
{
    const Machine *machine = memoryMachine(memory);
    size_t size, overlap = machine->referenceBytes - 1;
    const uint8_t *bytes;
    for (Addr limit = span.end; (bytes = lastChunk(memory, &span, limit, overlap, &size));)
        for (size_t at = 0; at < size; at++) {
            at += machine->findReference((Code){bytes + at, size - at, span.end + at}, bannerAt);
            *build = (GhcBuild){0};
            if (at < size && readStringsUsedAfter(memory, span.end + at, build))
                return true;
        }
    return false;
}

static bool recogniseImage(Memory *memory, const Image *image, GhcBuild *build)
{
    Addr bannerAt = 0;
    for (size_t i = image->count; !bannerAt && i-- > 0;)
        bannerAt = findBanner(memory, image->readOnly[i]);
    for (size_t i = image->count; bannerAt && i-- > 0;)
        if (image->executable[i] && readInfoFunction(memory, image->readOnly[i], bannerAt, build)) {
            build->map.code = image->readOnly[i];
            build->map.data = image->data;
            build->map.variables[0] = image->variables;
            return true;
        }
    return false;
}

/* Files in the order in which they are likely to hold the runtime. */
typedef enum FileKind { RUNTIME_LIBRARY, PROGRAM, OTHER_LIBRARY, HASKELL_LIBRARY } FileKind;

static FileKind kindOf(const Mapping *mapping)
{
    const char *slash = strrchr(mapping->name, '/'), *name = slash ? slash + 1 : mapping->name;
    if (!strstr(name, ".so"))
        return PROGRAM;
    if (strncmp(name, "libHSrts", strlen("libHSrts")) == 0)
        return RUNTIME_LIBRARY;
    return strncmp(name, "libHS", strlen("libHS")) == 0 ? HASKELL_LIBRARY : OTHER_LIBRARY;
}

static Span programVariables(Memory *memory)
{
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    Image image;
    for (size_t i = 0; i < count; i++)
        if (kindOf(&mappings[i]) == PROGRAM && readImage(memory, &mappings[i], &image))
            return image.variables;
    return (Span){0};
}

bool ghcRecognise(Memory *memory, GhcBuild *build, Error *error)
{
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    Image image;
    for (FileKind kind = RUNTIME_LIBRARY; kind < HASKELL_LIBRARY; kind++)
        for (size_t i = 0; i < count; i++)
            if (kindOf(&mappings[i]) == kind && readImage(memory, &mappings[i], &image) &&
                recogniseImage(memory, &image, build)) {
                if (kind != PROGRAM)
                    build->map.variables[1] = programVariables(memory);
                return true;
            }
    if (memoryExhausted(memory))
        return failNoMemory(error);
    return failAs(error, ERROR_NOT_HASKELL,
                  "not a Haskell program: it holds no GHC runtime; give an %s "
                  "executable that GHC built, or a command that runs one",
                  memoryMachine(memory)->name);
}
