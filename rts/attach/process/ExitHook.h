/* Learning that the program is about to exit, while its heap and its threads are still there.
 * See Note [An exit hook that makes no system call] in ExitHook.c. Never used with --passive. */
#pragma once

#include "attach/process/Proc.h"

/* Zeroed, there is none. */
typedef struct ExitHook {
    Addr slot, original; /* where the runtime keeps its onExitHook, and what was there */
    Addr stub;
    uint64_t deadline; /* as we last wrote it */
} ExitHook;

typedef enum HookState {
    HOOK_ARMED,   /* hs_exit has not begun */
    HOOK_WAITING, /* a thread is at its start, and waits for us for a short while */
    HOOK_MISSED,  /* that thread has gone on */
} HookState;

/* Once the runtime has read its flags. Leaves `hook` zeroed if there is no place or no slot. */
void exitHookInstall(ExitHook *hook, Proc proc, const AddressSpace *space);
/* Must be called many times a second, or the program will not wait for us. */
HookState exitHookPoll(ExitHook *hook, Proc proc);
/* Gives the runtime its own hook back, lets a waiting thread go on, and zeroes `hook`. */
void exitHookRemove(ExitHook *hook, Proc proc);
