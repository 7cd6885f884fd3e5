/* Calls every function of the installed Rts.h, and prints the layout of its types. It must print
 * the same when it is built with the runtime's own headers. */
#include <inttypes.h>
#include <string.h>

#include "Rts.h"

#define OFFSET(Type, member) printf(#member " %zu\n", offsetof(Type, member))

static void printInt(StgClosure *closure)
{
    int64_t value = -1;
    RunOutcome outcome = rts_eval(closure);
    if (outcome.ending == RUN_FINISHED && rts_getInt(outcome.value, &value))
        printf("value %" PRId64 "\n", value);
}

int main(int argc, char **argv)
{
    OFFSET(bdescr, start), OFFSET(bdescr, free), OFFSET(bdescr, link), OFFSET(bdescr, blocks);
    OFFSET(bdescr, site), OFFSET(AllocationSite, file), OFFSET(AllocationSite, line);
    OFFSET(RunOutcome, status), OFFSET(RunOutcome, value), OFFSET(RunOutcome, error);
    printf("%zu %zu %d\n", sizeof(bdescr), sizeof(RunOutcome), BLOCK_SIZE);
    printf("%d %d %d %d %d %d\n", RUN_EXITED, RUN_FAILED, RUN_DEADLOCKED, RUN_HEAP_EXHAUSTED,
           RUN_STACK_EXHAUSTED, RUN_INTERRUPTED);

    hs_init(&argc, &argv);
    RtsError error;
    const char *text = "double x = x + x";
    StgProgram *program = compileProgram("double.stg", text, strlen(text), &error);
    if (!program || loadProgram("/dev/null/absent.stg", &error))
        return 1;
    StgClosure *function = lookupGlobal(program, "double");
    StgStablePtr held = getStablePtr(rts_apply(function, rts_mkInt(21)));
    performMinorGC();
    performMajorGC();
    printInt(deRefStablePtr(held));
    printInt(rts_mkAP(function, rts_mkInt(4)));
    freeStablePtr(held);
    freeGroup_lock(allocGroup_lock(3));
    int status = hs_exit(rts_runFile(argv[1]));
    freeProgram(program);
    return status;
}
