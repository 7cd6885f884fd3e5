/* Building and evaluating closures from C. Between runs, capability 0 is the caller's. */
#include "Rts.h"

#include "Interpreter.h"

RunOutcome rts_eval(StgClosure *closure)
{
    return scheduleMainThread(closure);
}

StgClosure *rts_mkInt(int64_t value)
{
    return allocateBox(capabilities[0], INFO(Int), value);
}

bool rts_getInt(const StgClosure *closure, int64_t *value)
{
    while (typeOf(closure) == IND_STATIC || typeOf(closure) == BLACKHOLE)
        closure = closure->payload[0];
    if (infoOf(closure) != INFO(Int))
        return false;
    *value = unbox(closure);
    return true;
}

StgClosure *rts_apply(StgClosure *function, StgClosure *argument)
{
    StgThunk *thunk = allocate(capabilities[0], WORDS_OF(StgThunk) + 2);
    *thunk = (StgThunk){.info = INFO(ap_2_upd)};
    thunk->payload[0] = function;
    thunk->payload[1] = argument;
    return (StgClosure *)thunk;
}

StgClosure *rts_mkAP(StgClosure *function, StgClosure *argument)
{
    if (!isFunType(typeOf(function)) && typeOf(function) != PAP)
        return NULL;
    return allocateAP(capabilities[0], function, argument);
}

void performMinorGC(void)
{
    collectBetweenRuns(false);
}

void performMajorGC(void)
{
    collectBetweenRuns(true);
}
