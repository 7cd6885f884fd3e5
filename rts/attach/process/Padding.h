/* The loaded ELF files of a process, and the padding after their code, where our stubs go. */
#pragma once

#include "attach/process/Proc.h"

#include <elf.h>

enum { MAX_SEGMENTS = 32 };

typedef struct Module {
    Addr bias;
    Elf64_Phdr segments[MAX_SEGMENTS]; /* those that are loaded */
    size_t count;
} Module;

/* False unless the region is the first of an executable or a library. */
bool moduleRead(Proc proc, const Region *region, Module *module);

/* The bytes between the end of a code segment and the end of its page are never used. The first
 * such place has the exit stub, and the call stubs follow. An address is 0 if there is no room. */
typedef struct StubPlaces {
    Addr exit, calls;
} StubPlaces;

StubPlaces paddingFind(Proc proc, const AddressSpace *space);
/* The first `size` bytes of padding at or after `from`, or 0. */
Addr paddingFrom(Proc proc, const AddressSpace *space, Addr from, size_t size);
