/* The code that we copy into the target: the labels of Stubs*.S, and the constants that they
 * share with C. */
#pragma once

#include "base/Arch.h"

#define EXIT_LEASE_BITS 31

#ifndef __ASSEMBLER__
extern const char exitStub[], exitStubData[], exitStubEnd[];
extern const char callStub[], callStubEnd[];
extern const char execStub[], execStubData[], execStubOwnPath[], execStubEnd[];
#endif
