/* The interpreter. Each handler carries out one instruction and returns the next. All of them are
 * inlined into one loop, so that the Machine lives in registers. It never recurses.
 *
 * Between bodies, fp is the top of the stack: the frame that will receive the next value. */
#include "Interpreter.h"

#include <sched.h>

#include "Bytecode.h"
#include "Primitives.h"
#include "Schedule.h"
#include "Threads.h"

#define HANDLER static inline __attribute__((always_inline))

typedef struct {
    Capability *cap;
    StgPtr fp;
    StgPtr sp_lim;
    StgClosure *r1; /* the closure being evaluated, applied or returned */
    ThreadStop stop;
} Machine;

static const Instr leave = {.op = OP_LEAVE};
static const Instr evaluate = {.op = OP_EVALUATE};

HANDLER StgClosure *closureIn(const Machine *m, int slot)
{
    return (StgClosure *)m->fp[slot];
}

HANDLER int64_t integerIn(const Machine *m, int slot)
{
    return (int64_t)m->fp[slot];
}

HANDLER const Instr *setResult(Machine *m, const Instr *pc, StgWord value)
{
    m->fp[pc->dst] = value;
    return pc + 1;
}

HANDLER StgStack *saveStack(Machine *m)
{
    StgStack *stack = m->cap->current_tso->stackobj;
    stack->sp = m->fp;
    return stack;
}

HANDLER void loadStack(Machine *m)
{
    StgStack *stack = m->cap->current_tso->stackobj;
    m->fp = stack->sp;
    m->sp_lim = stack->stack + RESERVED_STACK_WORDS;
}

/* False if the run has ended in a stack overflow. */
HANDLER bool reserveStack(Machine *m, StgWord words)
{
    if (UNLIKELY(m->fp - m->sp_lim < (ptrdiff_t)words)) {
        saveStack(m);
        if (!growStack(m->cap))
            return false;
        loadStack(m);
    }
    return true;
}

/* Turns the running body's slots into a frame. */
HANDLER void pushBodyFrame(Machine *m, const StgInfo *frame)
{
    m->fp -= frame->words;
    m->fp[0] = (StgWord)frame;
}

HANDLER bool isInterrupted(const Machine *m)
{
    return UNLIKELY(__atomic_load_n(&m->cap->interrupt, __ATOMIC_RELAXED));
}

HANDLER const Instr *failOnValue(Machine *m, const SourcePos *pos, const char *problem,
                                 const StgClosure *value)
{
    saveStack(m);
    failRun(pos, "%s %s", problem, describeValue(value));
    return &leave;
}

HANDLER const Instr *resumeTopFrame(Machine *m)
{
    const StgInfo *frame = (const StgInfo *)m->fp[0];
    m->fp += frame->words;
    m->fp[frame->result] = (StgWord)m->r1;
    return frame->code;
}

/* A safe point. */
HANDLER const Instr *returnValue(Machine *m, StgClosure *value)
{
    m->r1 = value;
    if (isInterrupted(m)) {
        pushFrame(saveStack(m), INFO(ret_p), value);
        m->stop = STOP_PREEMPTED;
        return &leave;
    }
    return resumeTopFrame(m);
}

/* A safe point. The stack has been reserved, and the arguments are in cap->args. */
HANDLER const Instr *enterBody(Machine *m, const StgInfo *body, StgClosure **captured,
                               uint32_t arity)
{
    StgPtr slot = m->fp;
    for (uint32_t i = 0, n = tableOf(body)->layout.payload.ptrs; i < n; i++)
        *--slot = (StgWord)captured[i];
    for (uint32_t i = 0; i < arity; i++)
        *--slot = (StgWord)m->cap->args[i];
    if (isInterrupted(m)) {
        pushBodyFrame(m, body->entry);
        saveStack(m);
        m->stop = STOP_PREEMPTED;
        return &leave;
    }
    return body->code;
}

HANDLER const Instr *enterFunction(Machine *m, StgClosure *function, uint32_t arity)
{
    StgClosure *fun = untag(function);
    if (!reserveStack(m, fun->info->words))
        return &leave;
    return enterBody(m, fun->info, fun->payload, arity);
}

/* Leaves cap->args[first..n) for whatever function is returned next. */
HANDLER bool pushApplyFrame(Machine *m, const SourcePos *site, uint32_t first, uint32_t n)
{
    const StgInfo *frame = &stg_ap_info[n - first].record.info;
    if (!reserveStack(m, frame->words))
        return false;
    pushBodyFrame(m, frame);
    m->fp[1] = (StgWord)site;
    for (uint32_t i = first; i < n; i++)
        m->fp[2 + i - first] = (StgWord)m->cap->args[i];
    return true;
}

static StgClosure *allocatePAP(Capability *cap, StgClosure *fun, uint32_t arity, uint32_t n)
{
    StgPAP *pap = allocate(cap, WORDS_OF(StgPAP) + n);
    *pap = (StgPAP){INFO(PAP), arity - n, n, fun};
    for (uint32_t i = 0; i < n; i++)
        pap->payload[i] = cap->args[i];
    return (StgClosure *)pap;
}

StgClosure *allocateAP(Capability *cap, StgClosure *function, StgClosure *argument)
{
    const StgPAP *pap = typeOf(function) == PAP ? (StgPAP *)function : NULL;
    uint32_t held = pap ? pap->n_args : 0;
    StgAP *ap = allocate(cap, WORDS_OF(StgAP) + held + 1);
    *ap = (StgAP){.info = INFO(AP), .n_args = held + 1, .fun = pap ? pap->fun : function};
    for (uint32_t i = 0; i < held; i++)
        ap->payload[i] = pap->payload[i];
    ap->payload[held] = argument;
    return (StgClosure *)ap;
}

/* Puts a PAP's arguments before the n in cap->args, and returns how many that makes. */
static uint32_t unpackPAP(Capability *cap, const StgPAP *pap, uint32_t n)
{
    for (uint32_t i = n; i-- > 0;)
        cap->args[pap->n_args + i] = cap->args[i];
    for (uint32_t i = 0; i < pap->n_args; i++)
        cap->args[i] = pap->payload[i];
    return pap->n_args + n;
}

static inline bool needsEvaluation(StgClosureType type)
{
    return isThunkType(type) || type == AP || type == IND_STATIC || type == BLACKHOLE ||
           type == WHITEHOLE;
}

/* Every call of an unknown function comes here, with its n arguments in cap->args. If the function
 * has yet to be evaluated, the call comes here a second time with the value. */
HANDLER const Instr *genericApply(Machine *m, StgClosure *function, uint32_t n,
                                  const SourcePos *site)
{
    StgClosureType type = typeOf(function);
    if (needsEvaluation(type)) {
        m->r1 = function;
        return pushApplyFrame(m, site, 0, n) ? &evaluate : &leave;
    }
    if (type == PAP) {
        n = unpackPAP(m->cap, (StgPAP *)function, n);
        function = ((StgPAP *)function)->fun;
    } else if (!isFunType(type)) {
        return failOnValue(m, site, "type error: expected a function, but got", function);
    }
    uint32_t arity = recordOf(infoOf(function))->fun.arity;
    if (n < arity)
        return returnValue(m, allocatePAP(m->cap, function, arity, n));
    if (n > arity && !pushApplyFrame(m, site, arity, n))
        return &leave;
    return enterFunction(m, function, arity);
}

/* Only one thread ever evaluates a thunk, as evaluation may have effects. The winner holds it as a
 * WHITEHOLE for the few instructions that it takes to make it a BLACKHOLE. */
HANDLER bool claimThunk(StgClosure *thunk, const StgInfo *info)
{
    return n_capabilities == 1 ||
           __atomic_compare_exchange_n(&thunk->info, &info, INFO(WHITEHOLE), false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

HANDLER void pushUpdateFrame(Machine *m, StgThunk *bh)
{
    pushBodyFrame(m, INFO(upd_frame));
    m->fp[1] = (StgWord)bh;
}

HANDLER void blackholeThunk(Machine *m, StgThunk *thunk)
{
    STORE_RELEASE(&thunk->indirectee, (StgClosure *)m->cap->current_tso);
    STORE_RELEASE(&thunk->info, INFO(BLACKHOLE));
    recordIfOld(m->cap, thunk);
    pushUpdateFrame(m, thunk);
}

HANDLER const Instr *enterThunk(Machine *m, const StgInfo *info)
{
    StgThunk *thunk = (StgThunk *)m->r1;
    if (!reserveStack(m, INFO(upd_frame)->words + info->words))
        return &leave;
    if (!claimThunk(m->r1, info))
        return &evaluate;
    if (tableOf(info)->type == THUNK_STATIC)
        pushUpdateFrame(m, newCAF(m->cap, (StgIndStatic *)thunk, info));
    else
        blackholeThunk(m, thunk);
    return enterBody(m, info, thunk->payload, 0);
}

HANDLER const Instr *enterAP(Machine *m)
{
    StgAP *ap = (StgAP *)m->r1;
    if (!reserveStack(m, INFO(upd_frame)->words))
        return &leave;
    if (!claimThunk(m->r1, INFO(AP)))
        return &evaluate;
    blackholeThunk(m, (StgThunk *)ap);
    for (uint32_t i = 0; i < ap->n_args; i++)
        m->cap->args[i] = ap->payload[i];
    return genericApply(m, ap->fun, ap->n_args, NULL);
}

HANDLER const Instr *enterBlackHole(Machine *m)
{
    StgThunk *bh = (StgThunk *)m->r1;
    StgClosure *indirectee = LOAD_ACQUIRE(&bh->indirectee);
    if (tagOf(indirectee) || (typeOf(indirectee) != TSO && typeOf(indirectee) != BLOCKING_QUEUE))
        return returnValue(m, indirectee);
    saveStack(m);
    return blockOnBlackHole(m->cap, bh) ? &leave : &evaluate;
}

HANDLER const Instr *runEvaluate(Machine *m, const Instr *pc)
{
    if (tagOf(m->r1))
        return returnValue(m, m->r1);
    const StgInfo *info = infoOf(m->r1);
    switch (tableOf(info)->type) {
    case THUNK ... THUNK_STATIC:
        return enterThunk(m, info);
    case AP:
        return enterAP(m);
    case BLACKHOLE:
        return enterBlackHole(m);
    case IND_STATIC:
        m->r1 = ((StgIndStatic *)m->r1)->indirectee;
        return pc;
    case WHITEHOLE:
        sched_yield();
        return pc;
    default:
        return returnValue(m, m->r1);
    }
}

/* See Note [Updating a BLACKHOLE] in Threads.c. */
HANDLER const Instr *runUpdate(Machine *m, const Instr *pc)
{
    (void)pc;
    StgThunk *bh = (StgThunk *)m->fp[-1];
    StgClosure *previous;
    if (n_capabilities == 1) {
        previous = bh->indirectee;
        bh->indirectee = m->r1;
    } else {
        previous = __atomic_exchange_n(&bh->indirectee, m->r1, __ATOMIC_ACQ_REL);
    }
    recordIfOld(m->cap, bh);
    if (UNLIKELY(previous != (StgClosure *)m->cap->current_tso))
        wakeBlockingQueue(m->cap, (StgBlockingQueue *)previous);
    return returnValue(m, m->r1);
}

HANDLER const Instr *runUnderflow(Machine *m, const Instr *pc)
{
    (void)pc;
    popStackChunk(m->cap, (StgStack *)m->fp[-1]);
    loadStack(m);
    return resumeTopFrame(m);
}

HANDLER const Instr *runResumeApply(Machine *m, const Instr *pc)
{
    StgPtr args = m->fp - pc->n;
    for (uint32_t i = 0; i < pc->n; i++)
        m->cap->args[i] = (StgClosure *)args[i];
    return genericApply(m, m->r1, pc->n, (const SourcePos *)args[-1]);
}

HANDLER const Instr *runStop(Machine *m, const Instr *pc)
{
    (void)pc;
    pushBodyFrame(m, INFO(stop_thread));
    saveStack(m);
    m->stop = STOP_FINISHED;
    return &leave;
}

HANDLER const Instr *runConst(Machine *m, const Instr *pc)
{
    return setResult(m, pc, (StgWord)pc->closure);
}

HANDLER const Instr *runInt(Machine *m, const Instr *pc)
{
    return setResult(m, pc, pc->integer);
}

HANDLER const Instr *runMove(Machine *m, const Instr *pc)
{
    return setResult(m, pc, m->fp[pc->a]);
}

HANDLER const Instr *runEval(Machine *m, const Instr *pc)
{
    m->r1 = closureIn(m, pc->a);
    if (tagOf(m->r1))
        return pc + 1;
    pushBodyFrame(m, pc->frame);
    return &evaluate;
}

HANDLER const Instr *runUnbox(Machine *m, const Instr *pc)
{
    StgClosure *value = closureIn(m, pc->a);
    if (UNLIKELY(infoOf(value) != INFO(Int)))
        return failOnValue(m, &pc->pos, "type error: expected an integer, but got", value);
    return setResult(m, pc, unbox(value));
}

HANDLER const Instr *runBox(Machine *m, const Instr *pc)
{
    return setResult(m, pc, (StgWord)allocateBox(m->cap, INFO(Int), integerIn(m, pc->a)));
}

HANDLER const Instr *runAdd(Machine *m, const Instr *pc)
{
    return setResult(m, pc, m->fp[pc->a] + m->fp[pc->b]);
}

HANDLER const Instr *runSub(Machine *m, const Instr *pc)
{
    return setResult(m, pc, m->fp[pc->a] - m->fp[pc->b]);
}

HANDLER const Instr *runMul(Machine *m, const Instr *pc)
{
    return setResult(m, pc, m->fp[pc->a] * m->fp[pc->b]);
}

/* Rounds down, as Haskell's div and mod do. */
HANDLER const Instr *runDivide(Machine *m, const Instr *pc)
{
    int64_t a = integerIn(m, pc->a), b = integerIn(m, pc->b);
    if (UNLIKELY(b == 0)) {
        saveStack(m);
        failRun(&pc->pos, "division by zero");
        return &leave;
    }
    if (UNLIKELY(b == -1)) /* C's division traps on the smallest integer */
        return setResult(m, pc, pc->op == OP_DIV ? -(StgWord)a : 0);
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    return setResult(m, pc, pc->op == OP_DIV ? a / b - rounded_up : a % b + (rounded_up ? b : 0));
}

HANDLER const Instr *runJump(Machine *m, const Instr *pc)
{
    (void)m;
    return pc->target;
}

HANDLER const Instr *runJumpLt(Machine *m, const Instr *pc)
{
    return integerIn(m, pc->a) < integerIn(m, pc->b) ? pc->target : pc + 1;
}

HANDLER const Instr *runJumpLe(Machine *m, const Instr *pc)
{
    return integerIn(m, pc->a) <= integerIn(m, pc->b) ? pc->target : pc + 1;
}

HANDLER const Instr *runJumpEq(Machine *m, const Instr *pc)
{
    return integerIn(m, pc->a) == integerIn(m, pc->b) ? pc->target : pc + 1;
}

HANDLER const Instr *runJumpNe(Machine *m, const Instr *pc)
{
    return integerIn(m, pc->a) != integerIn(m, pc->b) ? pc->target : pc + 1;
}

HANDLER const Instr *runJumpIf(Machine *m, const Instr *pc)
{
    StgClosure *value = closureIn(m, pc->a);
    if (UNLIKELY(value != TRUE_VALUE && value != FALSE_VALUE))
        return failOnValue(m, &pc->pos, "type error: expected True or False, but got", value);
    return (value == TRUE_VALUE) == pc->integer ? pc->target : pc + 1;
}

HANDLER const Instr *runMatch(Machine *m, const Instr *pc)
{
    StgClosure *value = untag(closureIn(m, pc->a));
    if (infoOf(value) != pc->info)
        return pc->target;
    for (int i = 0; i < pc->n; i++)
        m->fp[pc->dst - i] = (StgWord)value->payload[i];
    return pc + 1;
}

HANDLER const Instr *runNoMatch(Machine *m, const Instr *pc)
{
    return failOnValue(m, &pc->pos, "no alternative matches", closureIn(m, pc->a));
}

HANDLER StgPtr allocateObject(Machine *m, const Instr *pc)
{
    StgPtr object = allocate(m->cap, pc->header + pc->n);
    object[pc->header - 1] = 0; /* a thunk's indirectee */
    object[0] = (StgWord)pc->info;
    return object;
}

HANDLER void fillObject(Machine *m, const Instr *pc, StgPtr object)
{
    for (uint32_t i = 0; i < pc->n; i++)
        object[pc->header + i] = m->fp[pc->args[i]];
}

HANDLER const Instr *runClosure(Machine *m, const Instr *pc)
{
    StgPtr object = allocateObject(m, pc);
    fillObject(m, pc, object);
    return setResult(m, pc, (StgWord)object | pc->tag);
}

HANDLER const Instr *runAlloc(Machine *m, const Instr *pc)
{
    return setResult(m, pc, (StgWord)allocateObject(m, pc) | pc->tag);
}

HANDLER const Instr *runFill(Machine *m, const Instr *pc)
{
    fillObject(m, pc, untag(closureIn(m, pc->a)));
    return pc + 1;
}

HANDLER void prepareCall(Machine *m, const Instr *pc)
{
    for (uint32_t i = 0; i < pc->n; i++)
        m->cap->args[i] = closureIn(m, pc->args[i]);
    if (pc->frame)
        pushBodyFrame(m, pc->frame);
}

HANDLER const Instr *runCall(Machine *m, const Instr *pc)
{
    prepareCall(m, pc);
    return enterFunction(m, pc->closure, pc->n);
}

HANDLER const Instr *runApply(Machine *m, const Instr *pc)
{
    StgClosure *function = closureIn(m, pc->a);
    prepareCall(m, pc);
    return genericApply(m, function, pc->n, &pc->pos);
}

HANDLER const Instr *runPrimitive(Machine *m, const Instr *pc)
{
    prepareCall(m, pc);
    saveStack(m);
    PrimitiveCall call = {pc->primitive, m->cap, m->cap->args, pc->n, &pc->pos};
    StgClosure *result = callPrimitive(&call);
    return result ? returnValue(m, result) : &leave;
}

HANDLER const Instr *runReturn(Machine *m, const Instr *pc)
{
    return returnValue(m, closureIn(m, pc->a));
}

HANDLER const Instr *runEnter(Machine *m, const Instr *pc)
{
    m->r1 = closureIn(m, pc->a);
    return &evaluate;
}

#define OP_ADDRESS(name, handler) &&do_##name,
#define OP_CASE(name, handler)                                                                     \
    do_##name : pc = handler(&m, pc);                                                              \
    goto *addresses[pc->op];

ThreadStop interpret(Capability *cap, StgClosure **result)
{
    static const void *const addresses[] = {FOR_EACH_OP(OP_ADDRESS)[OP_LEAVE] = &&done};
    Machine m = {.cap = cap, .r1 = UNIT_VALUE, .stop = STOP_PARKED};
    loadStack(&m);
    const Instr *pc = resumeTopFrame(&m);
    goto *addresses[pc->op];
    FOR_EACH_OP(OP_CASE)
done:
    *result = m.r1;
    return m.stop;
}
