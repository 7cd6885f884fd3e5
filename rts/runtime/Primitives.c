/* The primitives. None of them evaluates anything or collects garbage.
 *
 * Threads may race on a variable or an array as they like: each word is read and written
 * atomically, and a write publishes the object that it stores. */
#include "Primitives.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "Interpreter.h"
#include "Schedule.h"
#include "StablePtr.h"
#include "Stats.h"
#include "Threads.h"
#include "Timer.h"

#define MAX_ARRAY_LENGTH ((int64_t)1 << 40)

int prog_argc;
char **prog_argv;

static int64_t intArgument(const PrimitiveCall *call, int i)
{
    return unbox(call->args[i]);
}

static const char *stringOf(const StgClosure *value)
{
    return (const char *)unbox(value);
}

static StgClosure *intResult(const PrimitiveCall *call, int64_t value)
{
    return allocateBox(call->cap, INFO(Int), value);
}

static StgClosure *boolResult(bool value)
{
    return value ? TRUE_VALUE : FALSE_VALUE;
}

/* Ends the run unless 0 <= argument i < limit. */
static bool checkRange(const PrimitiveCall *call, int i, const char *what, int64_t limit)
{
    int64_t value = intArgument(call, i);
    if (value >= 0 && value < limit)
        return true;
    failRun(call->pos,
            "%s: %s %" PRId64 " is out of range: it must be at least 0 and below %" PRId64,
            call->primitive->name, what, value, limit);
    return false;
}

static StgClosure *primPrint(const PrimitiveCall *call)
{
    flockfile(stdout);
    for (uint32_t i = 0; i < call->n; i++) {
        const StgClosure *value = call->args[i];
        if (infoOf(value) == INFO(Int))
            printf("%" PRId64, unbox(value));
        else if (infoOf(value) == INFO(String))
            fputs(stringOf(value), stdout);
        else
            printf(isConstructorType(typeOf(value)) ? "%s" : "<%s>", describeValue(value));
        putchar(i + 1 < call->n ? ' ' : '\n');
    }
    funlockfile(stdout);
    return UNIT_VALUE;
}

static StgClosure *primError(const PrimitiveCall *call)
{
    failRun(call->pos, "%s", stringOf(call->args[0]));
    return NULL;
}

static StgClosure *primExit(const PrimitiveCall *call)
{
    if (checkRange(call, 0, "status", 256))
        exitRun(intArgument(call, 0));
    return NULL;
}

static StgClosure *primNot(const PrimitiveCall *call)
{
    return boolResult(call->args[0] == FALSE_VALUE);
}

static StgClosure *primSeq(const PrimitiveCall *call)
{
    return call->args[1];
}

static StgClosure *primSuspend(const PrimitiveCall *call)
{
    return allocateAP(call->cap, call->args[0], call->args[1]);
}

static StgClosure *primArgCount(const PrimitiveCall *call)
{
    return intResult(call, prog_argc);
}

static StgClosure *primGetArg(const PrimitiveCall *call)
{
    if (!checkRange(call, 0, "index", prog_argc))
        return NULL;
    return allocateBox(call->cap, INFO(String), (int64_t)prog_argv[intArgument(call, 0)]);
}

static StgClosure *primHasArg(const PrimitiveCall *call)
{
    for (int i = 0; i < prog_argc; i++) {
        if (strcmp(prog_argv[i], stringOf(call->args[0])) == 0)
            return TRUE_VALUE;
    }
    return FALSE_VALUE;
}

static StgClosure *primIntArg(const PrimitiveCall *call)
{
    int64_t i = intArgument(call, 0);
    if (i < 0 || i >= prog_argc)
        return call->args[1];
    char *end;
    errno = 0;
    int64_t value = strtoll(prog_argv[i], &end, 10);
    if (errno || *end || end == prog_argv[i]) {
        failRun(call->pos, "intArg: the argument '%s' is not a 64-bit integer", prog_argv[i]);
        return NULL;
    }
    return intResult(call, value);
}

static StgClosure *primFork(const PrimitiveCall *call)
{
    pthread_mutex_lock(&sched_mutex);
    StgTSO *tso = createThread(call->cap, call->args[0]);
    makeRunnable(call->cap, tso);
    pthread_mutex_unlock(&sched_mutex);
    return intResult(call, tso->id);
}

static StgClosure *primMyThreadId(const PrimitiveCall *call)
{
    return intResult(call, call->cap->current_tso->id);
}

static StgClosure *primMyCapability(const PrimitiveCall *call)
{
    return intResult(call, call->cap->no);
}

/* This and the collections take effect at the safe point that follows every primitive. */
static StgClosure *primYield(const PrimitiveCall *call)
{
    STORE_RELEASE(&call->cap->context_switch, true);
    STORE_RELEASE(&call->cap->interrupt, true);
    return UNIT_VALUE;
}

static StgClosure *primPerformGC(const PrimitiveCall *call)
{
    (void)call;
    requestGC(true);
    return UNIT_VALUE;
}

static StgClosure *primPerformMinorGC(const PrimitiveCall *call)
{
    (void)call;
    requestGC(false);
    return UNIT_VALUE;
}

static StgClosure *primLiveBytes(const PrimitiveCall *call)
{
    return intResult(call, rts_stats.live_bytes);
}

static StgClosure *primDelay(const PrimitiveCall *call)
{
    const int64_t longest = INT64_MAX / 1000;
    int64_t microseconds = intArgument(call, 0);
    microseconds = microseconds < 0 ? 0 : microseconds > longest ? longest : microseconds;
    StgTSO *tso = call->cap->current_tso;
    fflush(stdout);
    pushFrame(tso->stackobj, INFO(ret_p), UNIT_VALUE);
    pthread_mutex_lock(&sched_mutex);
    addSleeper(call->cap, tso, monotonicNanoseconds() + microseconds * 1000);
    pthread_mutex_unlock(&sched_mutex);
    return NULL;
}

static StgClosure *newMVarHolding(Capability *cap, StgClosure *value)
{
    StgMVar *mvar = allocate(cap, WORDS_OF(StgMVar));
    *mvar = (StgMVar){INFO(MVAR_DIRTY), END_TSO_QUEUE, END_TSO_QUEUE, value};
    return (StgClosure *)mvar;
}

static StgClosure *primNewMVar(const PrimitiveCall *call)
{
    return newMVarHolding(call->cap, call->args[0]);
}

static StgClosure *primNewEmptyMVar(const PrimitiveCall *call)
{
    return newMVarHolding(call->cap, END_TSO_QUEUE);
}

static StgClosure *primTakeMVar(const PrimitiveCall *call)
{
    return takeMVar(call->cap, (StgMVar *)call->args[0]);
}

static StgClosure *primReadMVar(const PrimitiveCall *call)
{
    return readMVar(call->cap, (StgMVar *)call->args[0]);
}

static StgClosure *primPutMVar(const PrimitiveCall *call)
{
    return putMVar(call->cap, (StgMVar *)call->args[0], call->args[1]);
}

static StgClosure *primNewRef(const PrimitiveCall *call)
{
    StgMutVar *ref = allocate(call->cap, WORDS_OF(StgMutVar));
    *ref = (StgMutVar){INFO(MUT_VAR_DIRTY), call->args[0]};
    return (StgClosure *)ref;
}

static StgClosure *primReadRef(const PrimitiveCall *call)
{
    return LOAD_ACQUIRE(&((StgMutVar *)call->args[0])->var);
}

static StgClosure *primWriteRef(const PrimitiveCall *call)
{
    STORE_RELEASE(&((StgMutVar *)call->args[0])->var, call->args[1]);
    dirtyObject(call->cap, call->args[0], INFO(MUT_VAR_DIRTY));
    return UNIT_VALUE;
}

static StgClosure *primNewArray(const PrimitiveCall *call)
{
    if (!checkRange(call, 0, "length", MAX_ARRAY_LENGTH))
        return NULL;
    StgWord length = intArgument(call, 0);
    StgWord card_words = (cardCount(length) + 7) / 8;
    StgWord size = length + card_words;
    StgMutArrPtrs *array = allocateMightFail(call->cap, WORDS_OF(StgMutArrPtrs) + size);
    if (!array) {
        endRunHeapExhausted();
        return NULL;
    }
    *array = (StgMutArrPtrs){INFO(MUT_ARR_PTRS_DIRTY), length, size};
    for (StgWord i = 0; i < length; i++)
        array->payload[i] = call->args[1];
    memset(cardsOf(array), 0, card_words * sizeof(StgWord));
    return (StgClosure *)array;
}

static StgClosure *primArrayLength(const PrimitiveCall *call)
{
    return intResult(call, ((StgMutArrPtrs *)call->args[0])->ptrs);
}

static StgClosure *primReadArray(const PrimitiveCall *call)
{
    StgMutArrPtrs *array = (StgMutArrPtrs *)call->args[0];
    if (!checkRange(call, 1, "index", array->ptrs))
        return NULL;
    return LOAD_ACQUIRE(&array->payload[intArgument(call, 1)]);
}

static StgClosure *primWriteArray(const PrimitiveCall *call)
{
    StgMutArrPtrs *array = (StgMutArrPtrs *)call->args[0];
    if (!checkRange(call, 1, "index", array->ptrs))
        return NULL;
    int64_t i = intArgument(call, 1);
    STORE_RELEASE(&array->payload[i], call->args[2]);
    STORE_RELEASE(&cardsOf(array)[i >> CARD_BITS], 1);
    dirtyObject(call->cap, array, INFO(MUT_ARR_PTRS_DIRTY));
    return UNIT_VALUE;
}

static StgClosure *newBytesWith(const PrimitiveCall *call, void *(*get)(Capability *, StgWord))
{
    if (!checkRange(call, 0, "length", MAX_ARRAY_LENGTH))
        return NULL;
    StgWord length = intArgument(call, 0);
    StgWord words = (length + 7) / 8;
    StgArrBytes *bytes = get(call->cap, WORDS_OF(StgArrBytes) + words);
    if (!bytes) {
        endRunHeapExhausted();
        return NULL;
    }
    *bytes = (StgArrBytes){INFO(ARR_WORDS), length};
    memset(bytes->payload, 0, words * sizeof(StgWord));
    return (StgClosure *)bytes;
}

static StgClosure *primNewBytes(const PrimitiveCall *call)
{
    return newBytesWith(call, allocateMightFail);
}

static StgClosure *primNewPinnedBytes(const PrimitiveCall *call)
{
    return newBytesWith(call, allocatePinned);
}

static StgClosure *primBytesLength(const PrimitiveCall *call)
{
    return intResult(call, ((StgArrBytes *)call->args[0])->bytes);
}

static StgClosure *primBytesAddress(const PrimitiveCall *call)
{
    return intResult(call, (int64_t)((StgArrBytes *)call->args[0])->payload);
}

static StgClosure *primReadByte(const PrimitiveCall *call)
{
    StgArrBytes *bytes = (StgArrBytes *)call->args[0];
    if (!checkRange(call, 1, "index", bytes->bytes))
        return NULL;
    return intResult(call, LOAD_ACQUIRE(&bytes->payload[intArgument(call, 1)]));
}

static StgClosure *primWriteByte(const PrimitiveCall *call)
{
    StgArrBytes *bytes = (StgArrBytes *)call->args[0];
    if (!checkRange(call, 1, "index", bytes->bytes))
        return NULL;
    STORE_RELEASE(&bytes->payload[intArgument(call, 1)], (uint8_t)intArgument(call, 2));
    return UNIT_VALUE;
}

static StgClosure *primNewStablePtr(const PrimitiveCall *call)
{
    return intResult(call, getStablePtr(call->args[0]));
}

static StgClosure *failOnStablePtr(const PrimitiveCall *call)
{
    failRun(call->pos, "%s: %" PRId64 " is not a stable pointer, or has been freed",
            call->primitive->name, intArgument(call, 0));
    return NULL;
}

static StgClosure *primDeRefStablePtr(const PrimitiveCall *call)
{
    StgClosure *p = deRefStablePtr(intArgument(call, 0));
    return p ? p : failOnStablePtr(call);
}

static StgClosure *primFreeStablePtr(const PrimitiveCall *call)
{
    return freeStablePtr(intArgument(call, 0)) ? UNIT_VALUE : failOnStablePtr(call);
}

const Primitive primitives[] = {
    {"print", "v", primPrint, true},
    {"error", "s", primError, false},
    {"exit", "i", primExit, false},
    {"not", "t", primNot, false},
    {"seq", "v_", primSeq, false},
    {"suspend", "f_", primSuspend, false},
    {"argCount", "_", primArgCount, false},
    {"getArg", "i", primGetArg, false},
    {"hasArg", "s", primHasArg, false},
    {"intArg", "i_", primIntArg, false},
    {"fork", "_", primFork, false},
    {"myThreadId", "_", primMyThreadId, false},
    {"myCapability", "_", primMyCapability, false},
    {"yield", "_", primYield, false},
    {"delay", "i", primDelay, false},
    {"performGC", "_", primPerformGC, false},
    {"performMinorGC", "_", primPerformMinorGC, false},
    {"liveBytes", "_", primLiveBytes, false},
    {"newMVar", "_", primNewMVar, false},
    {"newEmptyMVar", "_", primNewEmptyMVar, false},
    {"takeMVar", "m", primTakeMVar, false},
    {"readMVar", "m", primReadMVar, false},
    {"putMVar", "m_", primPutMVar, false},
    {"newRef", "_", primNewRef, false},
    {"readRef", "r", primReadRef, false},
    {"writeRef", "r_", primWriteRef, false},
    {"newArray", "i_", primNewArray, false},
    {"arrayLength", "a", primArrayLength, false},
    {"readArray", "ai", primReadArray, false},
    {"writeArray", "ai_", primWriteArray, false},
    {"newBytes", "i", primNewBytes, false},
    {"newPinnedBytes", "i", primNewPinnedBytes, false},
    {"bytesLength", "b", primBytesLength, false},
    {"bytesAddress", "b", primBytesAddress, false},
    {"readByte", "bi", primReadByte, false},
    {"writeByte", "bii", primWriteByte, false},
    {"newStablePtr", "_", primNewStablePtr, false},
    {"deRefStablePtr", "i", primDeRefStablePtr, false},
    {"freeStablePtr", "i", primFreeStablePtr, false},
    {NULL, NULL, NULL, false},
};

/* NULL if the value is of the kind; else what it should have been. */
static const char *mismatch(char kind, const StgClosure *value)
{
    if (kind == '_' || kind == 'v')
        return NULL;
    const StgInfo *info = infoOf(value);
    StgClosureType type = tableOf(info)->type;
    switch (kind) {
    case 'i':
        return info == INFO(Int) ? NULL : "an integer";
    case 's':
        return info == INFO(String) ? NULL : "a string";
    case 't':
        return value == TRUE_VALUE || value == FALSE_VALUE ? NULL : "True or False";
    case 'f':
        return isFunType(type) || type == PAP ? NULL : "a function";
    case 'm':
        return type == MVAR_CLEAN || type == MVAR_DIRTY ? NULL : "an MVar";
    case 'r':
        return type == MUT_VAR_CLEAN || type == MUT_VAR_DIRTY ? NULL : "a mutable variable";
    case 'a':
        return type == MUT_ARR_PTRS_CLEAN || type == MUT_ARR_PTRS_DIRTY ? NULL : "an array";
    default:
        return type == ARR_WORDS ? NULL : "a byte array";
    }
}

StgClosure *callPrimitive(const PrimitiveCall *call)
{
    for (uint32_t i = 0; i < call->n; i++) {
        const char *expected = mismatch(parameterKind(call->primitive, i), call->args[i]);
        if (UNLIKELY(expected)) {
            failRun(call->pos, "type error: argument %u of %s must be %s, but got %s", i + 1,
                    call->primitive->name, expected, describeValue(call->args[i]));
            return NULL;
        }
    }
    return call->primitive->run(call);
}
