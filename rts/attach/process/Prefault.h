/* Takes, for the program, the page faults that a clone has left behind.
 *
 * Note [Faults after a clone]
 * A clone write-protects every page of the program, and the pages stay so after it has gone. A
 * major GC writes to them all, and so takes a fault for each: that is most of what a sample costs.
 * The kernel lifts the protection of many pages at once, four times as fast and on our processor,
 * when it prepares a write by process_vm_writev. We give that call a source that cannot be read,
 * so it fails before it has written a byte.
 */
#pragma once

#include "attach/process/Proc.h"
#include "heap/Heap.h"

/* Makes writable the pages of a range that are resident and shared with no other process, so that
 * none is allocated or copied. Changes no byte. False if it cannot be done. */
bool prefaultRange(pid_t pid, Addr start, Addr end);

/* For the megablocks of a snapshot of `pid`, whose clone has gone. Gives up at the end of a major
 * GC, which may have given them back to the kernel, or once `*cancel` is set. */
void prefaultHeap(pid_t pid, const RtsProbe *probe, const Heap *heap, const bool *cancel);
