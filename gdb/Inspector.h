/* What rtscope_gdb.py calls. It passes only numbers and strings, and gets text back.
 *
 * For each question, Python first describes the stopped program: as its mappings and threads, with
 * gdb for the source of bytes, or as a core file. Nothing read is kept from one question to the
 * next, except what cannot change while one executable runs.
 */
#pragma once

#include "base/Memory.h"

typedef struct Inspector Inspector;

/* One for each run of a program. NULL if memory ran out. */
Inspector *inspectorOpen(ReadBytes *read);
void inspectorClose(Inspector *inspector);

/* In ascending order. `modes` is as in /proc/PID/maps: "r-xp". */
void inspectorAddMapping(Inspector *inspector, Addr start, Addr end, uint64_t offset,
                         const char *modes, const char *name);
/* The registers that inspectorAddThread takes, in order, separated by spaces. */
const char *inspectorRegisterNames(void);
void inspectorAddThread(Inspector *inspector, const uint64_t *registers);
void inspectorSetCore(Inspector *inspector, const char *core);

/* Answers one of the questions in Inspector.c, and forgets the description. `program` is the path
 * of the executable. inspectorText then has the answer or, after false, the cause. */
bool inspectorAsk(Inspector *inspector, const char *program, const char *question, uint64_t subject,
                  uint64_t amount, const char *name, const char *heldBy);
const char *inspectorText(const Inspector *inspector);
