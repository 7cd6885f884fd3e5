/* Which processes of a run are the user's programs, and which only build or start them. */
#pragma once

#include "attach/Arguments.h"
#include "base/Pool.h"

#include <sys/types.h>

/* The program that a process runs. */
typedef struct Program {
    char **command;   /* NULL-terminated; without the dynamic loader, if that was run by name */
    const char *name; /* of its executable, without the folder */
} Program;

/* False if the process has gone, or memory ran out. */
bool programRead(Program *program, pid_t pid, Pool *pool);

typedef enum Role {
    ROLE_STUDIED,   /* if it turns out to be Haskell */
    ROLE_UNWANTED,  /* by --only */
    ROLE_TOOLCHAIN, /* not studied, and what it starts is judged with `byToolchain` */
    ROLE_DEBUGGER,  /* it traces its own children, so we must let it go */
} Role;

/* `isFirst`: it runs in the process that we started. `byToolchain`: it, or one of its ancestors,
 * was started by a program of ROLE_TOOLCHAIN. */
Role programRole(const Program *program, const Arguments *arguments, bool isFirst,
                 bool byToolchain);
