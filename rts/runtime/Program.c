/* The compiler's driver: from a file to an StgProgram. */
#include "Compiler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Export {
    const char *name;
    StgClosure *closure;
    const struct Export *next;
} Export;

/* Lives in its own arena. */
struct StgProgram {
    RtsArena arena;
    const Export *exports;
};

void compileError(Compiler *c, SourcePos pos, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsetError(c->error, &pos, format, args);
    va_end(args);
    longjmp(c->failed, 1);
}

static void *allocOrFail(Compiler *c, RtsArena *arena, size_t bytes)
{
    void *p = rtsArenaAlloc(arena, bytes);
    if (!p)
        compileError(c, c->pos, "out of memory while compiling");
    return p;
}

void *scratchAlloc(Compiler *c, size_t bytes)
{
    return allocOrFail(c, &c->scratch, bytes);
}

void *outputAlloc(Compiler *c, size_t bytes)
{
    return allocOrFail(c, &c->output, bytes);
}

Global *declareGlobal(Compiler *c, Identifier *name, GlobalKind kind, SourcePos pos)
{
    const Global *earlier = name->global;
    if (earlier && earlier->pos.file)
        compileError(c, pos, "'%s' is already defined, on line %u", name->text, earlier->pos.line);
    /* Any other built-in name may be taken over, so a new primitive breaks no program. */
    if (earlier && (earlier->info == INFO(True) || earlier->info == INFO(False)))
        compileError(c, pos, "'%s' is built in, and cannot be defined again", name->text);
    name->global = scratchAlloc(c, sizeof(Global));
    *name->global = (Global){.kind = kind, .name = name->text, .pos = pos};
    return name->global;
}

static Global *declareBuiltin(Compiler *c, const char *name, GlobalKind kind)
{
    return declareGlobal(c, internIdentifier(c, name, strlen(name)), kind, (SourcePos){0});
}

static void declareBuiltinConstructor(Compiler *c, const StgInfo *info, StgClosure *closure)
{
    Global *global = declareBuiltin(c, info->name, GLOBAL_CONSTRUCTOR);
    global->info = info;
    global->arity = tableOf(info)->layout.payload.ptrs;
    global->closure = closure;
}

static void declareBuiltins(Compiler *c)
{
    declareBuiltinConstructor(c, INFO(Unit), UNIT_VALUE);
    declareBuiltinConstructor(c, INFO(False), FALSE_VALUE);
    declareBuiltinConstructor(c, INFO(True), TRUE_VALUE);
    declareBuiltinConstructor(c, INFO(Nil), withTag(&stg_Nil_closure, 1));
    declareBuiltinConstructor(c, INFO(Cons), NULL);
    for (const Primitive *primitive = primitives; primitive->name; primitive++) {
        Global *global = declareBuiltin(c, primitive->name, GLOBAL_PRIMITIVE);
        global->primitive = primitive;
        global->arity = strlen(primitive->parameters);
    }
}

static StgProgram *runStages(Compiler *c, const char *text, size_t length)
{
    size_t name_bytes = strlen(c->pos.file) + 1;
    c->pos.file = memcpy(outputAlloc(c, name_bytes), c->pos.file, name_bytes);
    c->definitions_end = &c->definitions;
    startLexer(c, text, length);
    declareBuiltins(c);
    parseDeclarations(c);
    generateCode(c);

    StgProgram *program = outputAlloc(c, sizeof *program);
    for (const Global *global = c->definitions; global; global = global->next) {
        Export *export = outputAlloc(c, sizeof *export);
        *export = (Export){global->name, global->closure, program->exports};
        program->exports = export;
    }
    program->arena = c->output;
    return program;
}

static StgProgram *tryStages(Compiler *c, const char *text, size_t length)
{
    if (setjmp(c->failed))
        return NULL;
    return runStages(c, text, length);
}

StgProgram *compileProgram(const char *file, const char *text, size_t length, RtsError *error)
{
    if (length > MAX_SOURCE_BYTES) {
        setError(error, NULL, "%s: the file is too large: the limit is %d bytes", file,
                 MAX_SOURCE_BYTES);
        return NULL;
    }
    Compiler c = {.error = error, .pos = {file, 1, 1}};
    StgProgram *program = tryStages(&c, text, length);
    rtsArenaFree(&c.scratch);
    if (!program)
        rtsArenaFree(&c.output);
    return program;
}

StgProgram *loadProgram(const char *file, RtsError *error)
{
    char *text = malloc(MAX_SOURCE_BYTES + 1);
    FILE *in = text ? fopen(file, "rb") : NULL;
    size_t length = in ? fread(text, 1, MAX_SOURCE_BYTES + 1, in) : 0;
    StgProgram *program = NULL;
    if (!in || ferror(in))
        setError(error, NULL, "cannot read %s: %s", file, strerror(errno));
    else
        program = compileProgram(file, text, length, error);
    if (in)
        fclose(in);
    free(text);
    return program;
}

StgClosure *lookupGlobal(const StgProgram *program, const char *name)
{
    for (const Export *export = program->exports; export; export = export->next) {
        if (strcmp(export->name, name) == 0)
            return export->closure;
    }
    return NULL;
}

void freeProgram(StgProgram *program)
{
    if (program) {
        RtsArena arena = program->arena;
        rtsArenaFree(&arena);
    }
}
