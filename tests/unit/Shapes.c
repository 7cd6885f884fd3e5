#include "Shapes.h"

#include <string.h>

typedef struct Builder {
    Synth *synth;
    Addr box, cons, thunk, thunk2, frame, stop, function;
    uint64_t closures;
} Builder;

const char *shapeName(Shape shape)
{
#define AS_STRING(name) #name,
    static const char *const names[] = {SHAPES(AS_STRING)};
    return names[shape];
}

static Addr make(Builder *b, const uint64_t *words, size_t count)
{
    Addr address = synthClosure(b->synth, 0, count);
    memcpy(synthAt(b->synth, address), words, count * sizeof *words);
    b->closures++;
    return address;
}

#define MAKE(b, ...) make(b, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static Addr infoOfType(Builder *b, ClosureType type, uint32_t pointers)
{
    return synthInfo(b->synth, (InfoSpec){type, .pointers = pointers});
}

static Addr makeBox(Builder *b)
{
    return MAKE(b, b->box, 7) + 1;
}

static Addr makeStack(Builder *b, uint64_t words, uint64_t **frames)
{
    Addr first, stack = synthStack(b->synth, words, 2, &first);
    *frames = synthAt(b->synth, first);
    b->closures++;
    return stack;
}

static Addr makeThread(Builder *b, Addr stack)
{
    b->closures++;
    return synthThread(b->synth, stack, 0);
}

static Addr makeArray(Builder *b, uint64_t count, uint64_t **elements)
{
    uint64_t size = count + (count + 1023) / 1024;
    Addr array = synthClosure(b->synth, infoOfType(b, CT_MUT_ARR_PTRS_DIRTY, 0), 3 + size);
    synthAt(b->synth, array)[1] = count;
    synthAt(b->synth, array)[2] = size;
    *elements = synthAt(b->synth, array) + 3;
    b->closures++;
    return array;
}

static Addr makeChain(Builder *b, Shape shape, uint64_t count)
{
    static const ClosureType types[SHAPE_COUNT] = {
        [SHAPE_PAPS] = CT_PAP,           [SHAPE_APS] = CT_AP,
        [SHAPE_AP_STACKS] = CT_AP_STACK, [SHAPE_SELECTORS] = CT_THUNK_SELECTOR,
        [SHAPE_INDIRECTIONS] = CT_IND,   [SHAPE_VARIABLES] = CT_MUT_VAR_DIRTY};
    Addr info = types[shape] ? infoOfType(b, types[shape], shape != SHAPE_SELECTORS) : 0;
    Addr last = b->synth->nil, before = last;
    for (uint64_t i = 0; i < count; i++) {
        Addr next = last;
        if (shape == SHAPE_PAPS)
            last = MAKE(b, info, (uint64_t)2 << 32 | 1, b->function, i, next);
        else if (shape == SHAPE_APS)
            last = MAKE(b, info, 0, (uint64_t)2 << 32, b->function, i, next);
        else if (shape == SHAPE_THUNKS)
            last = MAKE(b, b->thunk, 0, next);
        else if (shape == SHAPE_CONSTRUCTORS)
            last = MAKE(b, b->cons, b->synth->nil, next) + 2;
        else if (shape == SHAPE_AP_STACKS)
            last = MAKE(b, info, 0, 3, b->function, b->frame, i, next);
        else if (shape == SHAPE_SELECTORS)
            last = MAKE(b, info, 0, next);
        else if (shape == SHAPE_COMB)
            last = MAKE(b, b->cons, next, makeBox(b)) + 2;
        else if (shape == SHAPE_LADDER || shape == SHAPE_RING)
            last = MAKE(b, b->thunk2, 0, next, shape == SHAPE_LADDER ? before : next);
        else
            last = MAKE(b, info, next);
        if (shape == SHAPE_RING && i > 0)
            synthAt(b->synth, next)[3] = last;
        before = next;
    }
    return last;
}

static Addr makeDeepStack(Builder *b, uint64_t count)
{
    uint64_t *words;
    Addr stack = makeStack(b, 3 * count + 1, &words);
    for (uint64_t i = 0; i < count; i++, words += 3) {
        words[0] = b->frame;
        words[2] = makeBox(b);
    }
    *words = b->stop;
    return makeThread(b, stack);
}

static Addr makeChunks(Builder *b, uint64_t count)
{
    Addr underflow = synthInfo(b->synth, (InfoSpec){CT_UNDERFLOW_FRAME, .pattern = "P"});
    uint64_t *words;
    Addr stack = makeStack(b, 1, &words);
    *words = b->stop;
    while (count-- > 0) {
        const uint64_t frames[] = {b->frame, 0, makeBox(b), underflow, stack};
        stack = makeStack(b, COUNT_OF(frames), &words);
        memcpy(words, frames, sizeof frames);
    }
    return makeThread(b, stack);
}

static Addr makeTree(Builder *b, uint64_t count)
{
    if (count == 0)
        return b->synth->nil;
    Addr left = makeTree(b, count / 2), right = makeTree(b, (count - 1) / 2);
    return MAKE(b, b->cons, left, right);
}

static Addr makeShared(Builder *b, Shape shape, uint64_t count)
{
    uint64_t *elements;
    Addr array = makeArray(b, count, &elements), list = b->synth->nil;
    for (uint64_t i = 0; i < count; i++) {
        elements[i] = makeBox(b);
        if (shape == SHAPE_BUCKETS)
            elements[i] = MAKE(b, b->cons, elements[i], list);
        else if (shape != SHAPE_WIDE_ARRAY)
            list = MAKE(b, b->cons, elements[i], list);
        if (shape == SHAPE_SHARED_TAIL) {
            const char *name = poolFormat(&b->synth->pool, "Main.t%d", (int)(i % 50));
            Addr info = synthInfo(b->synth, (InfoSpec){CT_THUNK_1_0, 1, .name = name});
            elements[i] = MAKE(b, info, 0, list);
        }
    }
    return MAKE(b, b->cons, list, array);
}

static Addr makeWeb(Builder *b, uint64_t count)
{
    Addr info = synthInfo(b->synth, (InfoSpec){CT_CONSTR, 6, .name = "Main.Knot"});
    uint64_t *nodes, seed = 1;
    Addr array = makeArray(b, count, &nodes), hub = makeBox(b);
    for (uint64_t i = 0; i < count; i++)
        nodes[i] = MAKE(b, info, hub, 0, 0, 0, 0, 0);
    for (uint64_t i = 0; i < count; i++)
        for (int field = 2; field <= 6; field++)
            synthAt(b->synth, nodes[i])[field] = nodes[randomBelow(&seed, count)];
    return array;
}

static Addr makeRoots(Builder *b, Shape shape, uint64_t count)
{
    Addr last = makeBox(b);
    while (count-- > 0) {
        if (shape == SHAPE_THREADS) {
            makeDeepStack(b, 1);
        } else if (shape == SHAPE_STABLE_POINTERS) {
            synthRoot(b->synth, ROOT_STABLE_POINTER, MAKE(b, b->cons, last, makeBox(b)));
        } else {
            Addr value = last;
            synthWeak(b->synth, last = makeBox(b), value);
            b->closures++;
        }
    }
    return last;
}

static Addr makeShape(Builder *b, Shape shape, uint64_t count)
{
    switch (shape) {
    case SHAPE_FRAMES:
        return makeDeepStack(b, count);
    case SHAPE_RUNNING_STACK:
        INVENTORY_ADD(&b->synth->inventory, runningThreads, makeDeepStack(b, count));
        return b->synth->threads;
    case SHAPE_STACK_CHUNKS:
        return makeChunks(b, count);
    case SHAPE_TREE:
        return makeTree(b, count);
    case SHAPE_WEB:
        return makeWeb(b, count);
    case SHAPE_WIDE_ARRAY:
    case SHAPE_BUCKETS:
    case SHAPE_SHARED_ELEMENTS:
    case SHAPE_SHARED_TAIL:
        return makeShared(b, shape, count);
    case SHAPE_THREADS:
    case SHAPE_STABLE_POINTERS:
    case SHAPE_WEAK_CHAIN:
        return makeRoots(b, shape, count);
    default:
        return makeChain(b, shape, count);
    }
}

uint64_t shapeAdd(Synth *synth, Shape shape, uint64_t count)
{
    Addr code = synthInfo(synth, (InfoSpec){CT_FUN_STATIC, .pattern = "NPP", .name = "Main.f"});
    Builder b = {
        .synth = synth,
        .box = synthInfo(synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "ghc-prim:GHC.Types.I#"}),
        .cons = synthInfo(synth, (InfoSpec){CT_CONSTR_2_0, 2, .name = "ghc-prim:GHC.Types.:"}),
        .thunk = synthInfo(synth, (InfoSpec){CT_THUNK_1_0, 1, .name = "Main.next"}),
        .thunk2 = synthInfo(synth, (InfoSpec){CT_THUNK_2_0, 2, .name = "Main.both"}),
        .frame = synthInfo(synth, (InfoSpec){CT_RET_SMALL, .pattern = "NP", .name = "Main.sum"}),
        .stop = synthInfo(synth, (InfoSpec){.type = CT_STOP_FRAME}),
        .function = synthStatic(synth, code, 1) + 3};
    synthRoot(synth, ROOT_STABLE_POINTER, makeShape(&b, shape, count));
    return b.closures;
}

StudyOptions everyAnalysis(size_t workStack)
{
    return (StudyOptions){.workStack = workStack,
                          .findings = true,
                          .retainers = true,
                          .dominators = true,
                          .showsDominators = true,
                          .thunkGraph = true,
                          .fragmentation = true,
                          .blackholes = true,
                          .sanity = true,
                          .memoryBudget = (uint64_t)1 << 32};
}
