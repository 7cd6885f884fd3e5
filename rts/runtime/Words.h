/* The machine's words, and how threads share them.
 *
 * Note [The order of stores]
 * x86-64 shows other processors a thread's stores in the order of the program, and keeps its loads
 * in order too. AArch64 does neither: a thread may see a pointer before the object that it points
 * to, or a BLACKHOLE's header before its indirectee. So nothing here counts on the processor. A
 * word that another thread can read without a lock is written with STORE_RELEASE, after all that it
 * leads to, and is read with LOAD_ACQUIRE, before any of that. On x86-64 both are plain moves.
 *
 * Those words are:
 * - the header of a thunk or a CAF, which leads to its indirectee;
 * - a BLACKHOLE's indirectee, and a blocking queue's first message;
 * - what a variable, an array or an MVar holds;
 * - the entries of mblock_map.
 * The runtime itself reads an MVar and a blocking queue only under sched_mutex, and the map only
 * with the world stopped, but a closure printer may read them at any time. Holding the lock would
 * not help it: taking a lock does not order the stores that came before.
 *
 * All else is written before its object is published, or under a lock, or with the world stopped.
 * With one capability, only one OS thread touches the heap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t StgWord;
typedef StgWord *StgPtr;

#define WORDS_OF(type) (sizeof(type) / sizeof(StgWord))
#define LOAD_ACQUIRE(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE_RELEASE(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
