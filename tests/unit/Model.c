#include "Model.h"

#include <stdlib.h>
#include <string.h>

enum { ANY = -2, MAX_BODY = 1024, STATICS = 12, ROOM_FOR_PARTS = 40 };

/* The words of a closure, before it has an address. */
typedef struct Body {
    uint64_t words[MAX_BODY];
    uint32_t count;
    Object object;
} Body;

static uint64_t below(Model *model, uint64_t limit)
{
    return randomBelow(&model->seed, limit);
}

static void put(Body *body, uint64_t word)
{
    mustHold(body->count < MAX_BODY);
    body->words[body->count++] = word;
}

static void putPointer(Body *body, int target)
{
    mustHold(VECTOR_PUSH(body->object.fields, (Field){body->count, target, false}));
    put(body, 0);
}

static void putRun(Model *model, Body *body, size_t pointers, size_t others)
{
    while (pointers-- > 0)
        putPointer(body, ANY);
    while (others-- > 0)
        put(body, model->decoy);
}

static void putPattern(Model *model, Body *body, const char *pattern, size_t count)
{
    for (size_t i = 0; i < count; i++)
        putRun(model, body, pattern[i] == 'P', pattern[i] == 'N');
}

/* Mostly short; now and then too long for a small bitmap, or for one word of a large one. */
static const char *randomPattern(Model *model, size_t longest)
{
    size_t count = below(model, 8) ? below(model, 5) : longest - below(model, longest / 2 + 10);
    char *pattern = poolAlloc(&model->pool, count + 1, 1);
    for (size_t i = 0; i < count; i++)
        pattern[i] = below(model, count < 5 ? 2 : 12) ? 'N' : 'P';
    return pattern;
}

static Addr randomSrt(Model *model, Body *body)
{
    if (model->count <= STATICS || below(model, 6) != 0)
        return 0;
    int target = 1 + below(model, STATICS);
    mustHold(VECTOR_PUSH(body->object.srts, target));
    return model->objects[target].address;
}

static void begin(Model *model, Body *body, InfoSpec spec)
{
    Object *object = &body->object;
    object->type = spec.type;
    object->retainerName = object->censusName = closureTypeName(spec.type);
    const char *state = strstr(object->censusName, "_CLEAN");
    state = state ? state : strstr(object->censusName, "_DIRTY");
    if (state)
        object->retainerName =
            poolFormat(&model->pool, "%.*s", (int)(state - object->censusName), object->censusName);
    if (spec.type <= CT_CONSTR_NOCAF)
        object->censusName = spec.name;
    else if (spec.name)
        object->retainerName = poolFormat(&model->pool, "%s@%s", object->censusName, spec.name);
    put(body, synthInfo(model->synth, spec));
}

static void beginPlain(Model *model, Body *body, ClosureType type)
{
    begin(model, body, (InfoSpec){.type = type});
}

static int add(Model *model, Object object)
{
    mustHold(model->count < MAX_OBJECTS);
    bool isValue = object.type <= CT_FUN_STATIC;
    if (!object.pointer)
        object.pointer = object.address + (isValue ? below(model, 8) : 0);
    model->objects[model->count] = object;
    return model->count++;
}

static int place(Model *model, Body *body)
{
    Object *object = &body->object;
    object->words = body->count;
    object->address = (object->isStatic ? synthStatic : synthClosure)(model->synth, 0, body->count);
    memcpy(synthAt(model->synth, object->address), body->words, body->count * sizeof(uint64_t));
    return add(model, *object);
}

/* The five types after the general one have these shapes. */
static InfoSpec randomShape(Model *model, ClosureType general, const char *prefix)
{
    static const uint32_t shapes[][2] = {{1, 0}, {0, 1}, {2, 0}, {1, 1}, {0, 2}};
    uint64_t which = below(model, 9);
    InfoSpec spec = {general, 1 + below(model, 4), .others = below(model, 3)};
    if (which < COUNT_OF(shapes))
        spec = (InfoSpec){general + 1 + which, shapes[which][0], .others = shapes[which][1]};
    spec.name = poolFormat(&model->pool, "%s%d", prefix, (int)below(model, 4));
    return spec;
}

static int addConstructor(Model *model)
{
    Body body = {0};
    InfoSpec spec = randomShape(model, CT_CONSTR, "main:Main.C");
    begin(model, &body, spec);
    putRun(model, &body, spec.pointers, spec.others);
    return place(model, &body);
}

static int addThunk(Model *model)
{
    Body body = {.object.isThunk = true};
    InfoSpec spec = randomShape(model, CT_THUNK, "Main.t");
    spec.srt = randomSrt(model, &body);
    if (below(model, 6) == 0)
        spec = (InfoSpec){CT_THUNK_SELECTOR, below(model, 2), .srt = spec.srt};
    body.object.selectorField = spec.pointers;
    begin(model, &body, spec);
    putRun(model, &body, 0, 1);
    putRun(model, &body, spec.type == CT_THUNK_SELECTOR ? 1 : spec.pointers, spec.others);
    return place(model, &body);
}

static int addBytecode(Model *model, const char **pattern)
{
    Body body = {0};
    size_t count = strlen(*pattern = randomPattern(model, 90));
    beginPlain(model, &body, CT_BCO);
    putRun(model, &body, 3, 0);
    put(&body, (6 + (count + 63) / 64) << 32 | count);
    put(&body, count);
    for (size_t i = 0; i < count; i++) {
        if (i % 64 == 0)
            put(&body, 0);
        body.words[body.count - 1] |= (uint64_t)((*pattern)[i] == 'N') << i % 64;
    }
    return place(model, &body);
}

static int addFunction(Model *model, const char **pattern)
{
    /* From GHC's FunTypes.h. */
    static const struct {
        uint32_t number;
        const char *pattern;
    } canned[] = {{3, ""},     {4, "N"},    {5, "P"},     {6, "N"},      {7, "N"},
                  {9, "NN"},   {13, "NP"},  {14, "PN"},   {15, "PP"},    {17, "NNP"},
                  {18, "NPN"}, {21, "PNP"}, {24, "PPPP"}, {26, "PPPPPP"}};
    Body body = {0};
    InfoSpec spec = randomShape(model, CT_FUN, "Main.f");
    uint64_t which = below(model, 2 * COUNT_OF(canned));
    spec.canned = which < COUNT_OF(canned) ? canned[which].number : 0;
    spec.pattern = *pattern = spec.canned ? canned[which].pattern : randomPattern(model, 90);
    spec.srt = randomSrt(model, &body);
    if (below(model, 4) == 0) {
        spec.type = CT_FUN_STATIC;
        spec.pointers = 0;
        body.object.isStatic = true;
    }
    begin(model, &body, spec);
    putRun(model, &body, spec.pointers, spec.others);
    return place(model, &body);
}

static int addApplication(Model *model)
{
    Body body = {.object.isThunk = below(model, 2)};
    const char *pattern;
    int function = below(model, 5) ? addFunction(model, &pattern) : addBytecode(model, &pattern);
    uint64_t arguments = below(model, 2) ? strlen(pattern) : below(model, strlen(pattern));
    beginPlain(model, &body, body.object.isThunk ? CT_AP : CT_PAP);
    putRun(model, &body, 0, body.object.isThunk);
    put(&body, arguments << 32 | 1);
    putPointer(&body, function);
    putPattern(model, &body, pattern, arguments);
    return place(model, &body);
}

static void putFrame(Model *model, Body *body)
{
    static const InfoSpec fixed[] = {{CT_UPDATE_FRAME, .pattern = "P"},
                                     {CT_CATCH_FRAME, .pattern = "NP"},
                                     {CT_ATOMICALLY_FRAME, .pattern = "PP"},
                                     {CT_CATCH_RETRY_FRAME, .pattern = "NPP"},
                                     {CT_CATCH_STM_FRAME, .pattern = "PP"}};
    static const ClosureType varying[] = {CT_RET_SMALL, CT_RET_SMALL, CT_RET_BIG, CT_RET_FUN,
                                          CT_RET_BCO};
    InfoSpec spec = {varying[below(model, COUNT_OF(varying))], .pattern = ""};
    if (below(model, 3) == 0) {
        spec = fixed[below(model, COUNT_OF(fixed))];
    } else if (spec.type == CT_RET_SMALL || spec.type == CT_RET_BIG) {
        spec.pattern = randomPattern(model, spec.type == CT_RET_SMALL ? 58 : 90);
        spec.srt = randomSrt(model, body);
    }
    put(body, synthInfo(model->synth, spec));
    if (spec.type == CT_RET_FUN) {
        int function = addFunction(model, &spec.pattern);
        put(body, strlen(spec.pattern));
        putPointer(body, function);
    } else if (spec.type == CT_RET_BCO) {
        putPointer(body, addBytecode(model, &spec.pattern));
    }
    putPattern(model, body, spec.pattern, strlen(spec.pattern));
}

static void putFrames(Model *model, Body *body)
{
    for (uint64_t frames = below(model, 6); frames-- > 0;)
        putFrame(model, body);
}

static int addSuspension(Model *model)
{
    bool continuation = model->synth->layout->closureTypes > CT_CONTINUATION && below(model, 2);
    Body body = {.object.isThunk = !continuation};
    beginPlain(model, &body, continuation ? CT_CONTINUATION : CT_AP_STACK);
    putRun(model, &body, 0, continuation ? 3 : 2);
    putRun(model, &body, !continuation, 0);
    putFrames(model, &body);
    body.words[continuation ? 3 : 2] = body.count - 4;
    return place(model, &body);
}

static int addStackChunk(Model *model, int older)
{
    Body body = {.object.isMutable = true};
    beginPlain(model, &body, CT_STACK);
    putRun(model, &body, 0, 2 + below(model, 20));
    uint32_t top = body.count;
    putFrames(model, &body);
    if (older == NO_OBJECT) {
        put(&body, synthInfo(model->synth, (InfoSpec){.type = CT_STOP_FRAME}));
    } else {
        put(&body, synthInfo(model->synth, (InfoSpec){CT_UNDERFLOW_FRAME, .pattern = "P"}));
        putPointer(&body, older);
    }
    body.words[1] = (uint64_t)1 << 32 | (body.count - 3);
    int stack = place(model, &body);
    Addr address = model->objects[stack].address;
    synthAt(model->synth, address)[2] = address + top * sizeof(uint64_t);
    return stack;
}

static int addFixed(Model *model, InfoSpec spec, bool isMutable)
{
    Body body = {.object.isMutable = isMutable};
    begin(model, &body, spec);
    putRun(model, &body, spec.pointers, spec.others);
    return place(model, &body);
}

/* For a closure that the Synth has made. */
static Object describe(Addr address, ClosureType type, uint64_t words, bool isMutable)
{
    const char *name = closureTypeName(type);
    return (Object){.address = address,
                    .words = words,
                    .type = type,
                    .isMutable = isMutable,
                    .censusName = name,
                    .retainerName = name};
}

static void addField(Object *object, uint32_t word, int target, bool weak)
{
    mustHold(VECTOR_PUSH(object->fields, (Field){word, target, weak}));
}

static int addRoot(Model *model, RootKind kind, int object)
{
    mustHold(VECTOR_PUSH(model->roots, (ModelRoot){kind, object}));
    return object;
}

static int addThread(Model *model)
{
    const Layout *layout = model->synth->layout;
    int stack = addStackChunk(model, below(model, 3) ? NO_OBJECT : addStackChunk(model, NO_OBJECT));
    int mvar =
        below(model, 2) ? addFixed(model, (InfoSpec){CT_MVAR_DIRTY, .pointers = 3}, true) : 0;
    Addr tso = synthThread(model->synth, model->objects[stack].address, mvar ? model->decoy : 0);
    Object object = describe(tso, CT_TSO, layout->tso.bytes / WORD_BYTES, true);
    object.blocked = mvar != 0;
    addField(&object, 1, 0, false);
    addField(&object, 3, stack, false);
    addField(&object, layout->tso.blockInfo.offset / WORD_BYTES, mvar, false);
    addField(&object, layout->tso.trec.offset / WORD_BYTES, ANY, false);
    if (layout->tso.label.width)
        addField(&object, layout->tso.label.offset / WORD_BYTES, ANY, false);
    addField(&object, layout->tso.blockedExceptions.offset / WORD_BYTES, ANY, false);
    addField(&object, layout->tso.blockingQueues.offset / WORD_BYTES, 0, false);
    return addRoot(model, ROOT_THREAD, add(model, object));
}

static int addWeak(Model *model)
{
    Object object = describe(synthWeak(model->synth, 0, 0), CT_WEAK, 6, true);
    addField(&object, 1, 0, false);
    for (uint32_t word = 2; word <= 4; word++)
        addField(&object, word, ANY, true);
    return addRoot(model, ROOT_WEAK, add(model, object));
}

static int addRuntimeObject(Model *model)
{
    static const InfoSpec specs[] = {{CT_MVAR_CLEAN, .pointers = 3},
                                     {CT_MVAR_DIRTY, .pointers = 3},
                                     {CT_TVAR, 2, .others = 1},
                                     {CT_MUT_VAR_CLEAN, .pointers = 1},
                                     {CT_MUT_VAR_DIRTY, .pointers = 1},
                                     {CT_MUT_PRIM, 2, .others = 1},
                                     {CT_BLOCKING_QUEUE, .pointers = 4},
                                     {CT_PRIM, 2, .others = 1},
                                     {CT_IND, .pointers = 1},
                                     {CT_BLACKHOLE, .pointers = 1}};
    uint64_t which = below(model, COUNT_OF(specs));
    return addFixed(model, specs[which], which < 7);
}

static int addArray(Model *model)
{
    uint64_t state = below(model, 4), count = below(model, 40) ? below(model, 5) : 600;
    bool small = below(model, 2);
    Body body = {.object.isMutable = state < 2};
    uint64_t cards = small ? 0 : (count + 1023) / 1024;
    beginPlain(model, &body, (small ? CT_SMALL_MUT_ARR_PTRS_CLEAN : CT_MUT_ARR_PTRS_CLEAN) + state);
    put(&body, count);
    if (!small)
        put(&body, count + cards);
    for (uint64_t i = 0; i < count; i++)
        putPointer(&body, i < 30 || i + 1 == count ? ANY : 0);
    putRun(model, &body, 0, cards);
    return place(model, &body);
}

static int addBytes(Model *model)
{
    Body body = {0};
    uint64_t bytes = below(model, 10) ? below(model, 700) : 3000 + below(model, 5000);
    if (bytes < 700 && below(model, 2))
        return add(model, describe(synthPinned(model->synth, bytes), CT_ARR_WORDS,
                                   2 + (bytes + 7) / 8, false));
    beginPlain(model, &body, CT_ARR_WORDS);
    put(&body, bytes);
    putRun(model, &body, 0, (bytes + 7) / 8);
    return place(model, &body);
}

static int addTransaction(Model *model)
{
    Body body = {.object.isMutable = true};
    uint64_t entries = below(model, 8) ? below(model, 3) : 16;
    beginPlain(model, &body, CT_TREC_CHUNK);
    putRun(model, &body, 1, 0);
    put(&body, entries);
    for (uint64_t i = 0; i < 16; i++)
        putRun(model, &body, i < entries ? 3 : 0, (i < entries ? 0 : 3) + model->synth->threaded);
    return place(model, &body);
}

static int addCompact(Model *model)
{
    Addr inner;
    unsigned groups = 1 + below(model, 3);
    Object object = describe(synthCompact(model->synth, groups, &inner), CT_COMPACT_NFDATA,
                             groups * BLOCK_BYTES / WORD_BYTES, false);
    object.pointer = below(model, 3) ? inner + 1 : 0;
    return add(model, object);
}

/* An evaluated CAF, one that is not, or a table of references to other static closures. */
static void addStatic(Model *model)
{
    Body body = {.object.isStatic = true};
    uint64_t which = below(model, 4);
    if (which == 0) {
        begin(model, &body, (InfoSpec){CT_CONSTR, 2, .name = "SRT_2"});
        putPointer(&body, below(model, STATICS + 1));
        putPointer(&body, below(model, STATICS + 1));
    } else if (which == 1) {
        mustHold(VECTOR_PUSH(body.object.srts, model->count - 1));
        begin(model, &body,
              (InfoSpec){CT_THUNK_STATIC, .srt = model->objects[model->count - 1].address});
        put(&body, 0);
    } else {
        beginPlain(model, &body, CT_IND_STATIC);
        putPointer(&body, ANY);
    }
    put(&body, 0);
    int object = place(model, &body);
    if (which > 1 && below(model, 8) == 0)
        addRoot(model, ROOT_CAF, object);
}

/* Near neighbours make long paths; far ones make sharing and cycles. */
static int pickTarget(Model *model, int from, uint64_t nilShare, uint64_t farShare)
{
    if (below(model, 10) < nilShare)
        return 0;
    if (from <= STATICS || below(model, 10) < farShare)
        return below(model, model->count);
    return (from + 1 + below(model, 4)) % model->count;
}

static void connect(Model *model)
{
    uint64_t nilShare = below(model, 5), farShare = below(model, 6);
    for (int i = 0; i < model->count; i++) {
        Object *object = &model->objects[i];
        for (size_t f = 0; f < object->fields.count; f++) {
            Field *field = &object->fields.items[f];
            if (field->target == ANY)
                field->target = pickTarget(model, i, nilShare, farShare);
            synthAt(model->synth, object->address)[field->word] =
                model->objects[field->target].pointer;
        }
    }
    for (uint64_t n = 1 + below(model, 4); n-- > 0;)
        addRoot(model, below(model, 3) ? ROOT_STABLE_POINTER : ROOT_RUNTIME,
                below(model, model->count));
    for (size_t i = 0; i < model->roots.count; i++) {
        ModelRoot root = model->roots.items[i];
        if (root.kind != ROOT_THREAD && root.kind != ROOT_WEAK)
            synthRoot(model->synth, root.kind, model->objects[root.object].pointer);
    }
}

Model *modelOpen(uint64_t seed)
{
    static int (*const makers[])(Model *) = {
        addConstructor, addConstructor, addConstructor,   addThunk,         addThunk, addThunk,
        addApplication, addApplication, addRuntimeObject, addRuntimeObject, addArray, addBytes,
        addSuspension,  addTransaction, addCompact,       addWeak,          addThread};
    Model *model = calloc(1, sizeof *model);
    mustHold(model);
    model->seed = hashMix(1, seed);
    size_t rows;
    const Layout *layouts = ghcLayouts(&rows);
    model->layout = layouts[seed % rows];
    model->layout.tested = true; /* or the reader would refuse threads with such random fields */
    Synth *synth = model->synth = synthOpen(&model->layout, below(model, 2));
    model->decoy =
        synthClosure(synth, synthInfo(synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "Decoy"}), 2);
    add(model, (Object){.address = synth->nil, .words = 1, CT_CONSTR_NOCAF, .isStatic = true});
    while (model->count <= STATICS)
        addStatic(model);
    /* Some heaps have only the first few kinds, and so long runs with no mutable object. */
    uint64_t kinds = below(model, 4) ? COUNT_OF(makers) : 3 + below(model, 6);
    for (int wanted = STATICS + 2 + below(model, MAX_OBJECTS - ROOM_FOR_PARTS - STATICS);
         model->count < wanted;) {
        if (seed % 5 == 4 && model->count % 64 == 0)
            synthLeaveHole(synth);
        makers[below(model, kinds)](model);
    }
    connect(model);
    mustHold(!model->pool.failed);
    return model;
}

void modelClose(Model *model)
{
    for (int i = 0; i < model->count; i++) {
        free(model->objects[i].fields.items);
        free(model->objects[i].srts.items);
    }
    free(model->roots.items);
    poolFree(&model->pool);
    synthClose(model->synth);
    free(model);
}
