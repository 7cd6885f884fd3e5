/* The code that we copy into the target: the labels of Stubs.S, and the constants that it shares
 * with C. */
#pragma once

#define RED_ZONE 128
#define EXIT_STUB_BYTES 112
#define EXIT_LEASE_BITS 31

#ifndef __ASSEMBLER__
#include <stdint.h>

extern const char exitStub[], exitStubData[], exitStubEnd[];
extern const char callStubs[], cloneStub[], cloneStubReturn[], restOfCallStub[], callStubsEnd[];
extern const char execStub[], execStubData[], execStubOwnPath[], execStubEnd[];

/* The counter by which the exit stub measures its wait. */
static inline uint64_t stubClock(void)
{
    return __builtin_ia32_rdtsc();
}
#endif
