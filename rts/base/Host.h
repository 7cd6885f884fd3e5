/* What the kernel says in /proc and /sys. Nothing here uses malloc or a stdio stream, so a forked
 * child may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The number after `key` on the first line of the file that starts so, or `otherwise`. */
uint64_t hostNumber(const char *path, const char *key, int base, uint64_t otherwise);

/* Bytes that a process can still take before the machine swaps, or one of its cgroups is at its
 * limit or is throttled. Cached files count as free. It is half of that in a cgroup that would be
 * killed as a whole. Nearly UINT64_MAX if the kernel does not say. */
uint64_t hostHeadroom(void);

/* The same for ourselves, less what another process needs, under each limit that binds it too. */
uint64_t hostHeadroomBeside(pid_t other, uint64_t needed);
