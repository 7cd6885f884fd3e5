#include "base/Machine.h"

#include "base/Pool.h"

#include <string.h>

const Machine *machineOfElf(unsigned elfMachine)
{
    static const Machine *const ALL[] = {&MACHINE_X86_64, &MACHINE_AARCH64};
    for (size_t i = 0; i < COUNT_OF(ALL); i++)
        if (ALL[i]->elfMachine == elfMachine)
            return ALL[i];
    return NULL;
}

enum { BYTES = sizeof(uint64_t) };

Registers machineReadRegisters(const Machine *machine, const void *words)
{
    Registers to = {0};
    for (size_t i = 0; i < machine->registerCount; i++)
        memcpy((char *)&to + i * BYTES,
               (const char *)words + (size_t)machine->kernelPlaces[i] * BYTES, BYTES);
    return to;
}

void machineWriteRegisters(const Machine *machine, const Registers *from, void *words)
{
    for (size_t i = 0; i < machine->registerCount; i++)
        memcpy((char *)words + (size_t)machine->kernelPlaces[i] * BYTES,
               (const char *)from + i * BYTES, BYTES);
}
