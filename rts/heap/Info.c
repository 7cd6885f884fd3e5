/* Tables sit next to code: an info pointer is the end of its table, so the fields are at negative
 * offsets, and references in a table are 32-bit offsets from the info pointer. */
#include "heap/Info.h"

#include "base/Table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    STANDARD_AT = 16, /* layout word, type, SRT */
    EXTRA_AT = 24,    /* a constructor's name; a function's argument kind and arity */
    ARGUMENT_BITMAP_AT = 32,
    BITMAP_SIZE_BITS = 6,
    MAX_FIXED_WORDS = 1 << 24,
    MAX_NAME = 512,
};

typedef struct StandardTable {
    uint64_t layout;
    uint32_t type;
    int32_t srt;
} StandardTable;

enum { ARGUMENTS_SMALL, ARGUMENTS_LARGE, ARGUMENTS_BYTECODE, ARGUMENTS_FIRST_CANNED };

/* The canned argument patterns, a letter for each word: Pointer or Not. */
static const char *const cannedArguments[] = {
    "",    "N",   "P",   "N",    "N",     "N",      "NN",      "NNNN",    "NNNNNNNN",
    "NN",  "NP",  "PN",  "PP",   "NNN",   "NNP",    "NPN",     "NPP",     "PNN",
    "PNP", "PPN", "PPP", "PPPP", "PPPPP", "PPPPPP", "PPPPPPP", "PPPPPPPP"};

const char *closureTypeName(unsigned type)
{
#define AS_STRING(name) #name,
    static const char *const names[] = {CLOSURE_TYPES(AS_STRING)};
#undef AS_STRING
    return names[type < CT_COUNT ? type : CT_INVALID_OBJECT];
}

uint8_t closureTraits(unsigned type)
{
    switch (type) {
    case CT_CONSTR ... CT_CONSTR_NOCAF:
        return IS_CONSTRUCTOR;
    case CT_FUN ... CT_FUN_STATIC:
        return IS_FUNCTION;
    case CT_THUNK ... CT_THUNK_SELECTOR:
    case CT_AP:
    case CT_AP_STACK:
        return IS_THUNK;
    case CT_IND:
    case CT_BLACKHOLE:
        return IS_INDIRECTION;
    case CT_RET_BCO ... CT_STOP_FRAME:
    case CT_ATOMICALLY_FRAME ... CT_CATCH_STM_FRAME:
    case CT_ANN_FRAME:
        return IS_FRAME;
    case CT_MVAR_CLEAN ... CT_TVAR:
    case CT_MUT_VAR_CLEAN ... CT_MUT_VAR_DIRTY:
        return IS_CELL | IS_MUTABLE;
    case CT_MUT_ARR_PTRS_CLEAN ... CT_MUT_ARR_PTRS_DIRTY:
    case CT_SMALL_MUT_ARR_PTRS_CLEAN ... CT_SMALL_MUT_ARR_PTRS_DIRTY:
        return IS_ARRAY | IS_MUTABLE;
    case CT_MUT_ARR_PTRS_FROZEN_DIRTY ... CT_MUT_ARR_PTRS_FROZEN_CLEAN:
    case CT_SMALL_MUT_ARR_PTRS_FROZEN_DIRTY ... CT_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN:
        return IS_ARRAY;
    case CT_BLOCKING_QUEUE:
    case CT_WEAK:
    case CT_MUT_PRIM ... CT_TREC_CHUNK:
        return IS_MUTABLE;
    default:
        return 0;
    }
}

static bool setShape(Info *info, uint64_t firstPointer, uint64_t pointers, uint64_t others)
{
    info->firstPointer = firstPointer;
    info->pointers = pointers;
    info->words = firstPointer + pointers + others;
    info->wholeWords = info->words + info->profileWords;
    info->wholeFirstPointer = firstPointer + info->profileWords;
    return firstPointer + pointers + others <= MAX_FIXED_WORDS;
}

static bool readShape(Info *info, uint64_t layout)
{
    uint32_t pointers = (uint32_t)layout, others = layout >> 32;
    switch (info->type) {
    case CT_CONSTR ... CT_FUN_STATIC:
    case CT_BLOCKING_QUEUE:
    case CT_MVAR_CLEAN ... CT_TVAR:
    case CT_MUT_VAR_CLEAN ... CT_MUT_PRIM:
        return setShape(info, 1, pointers, others);
    case CT_THUNK ... CT_THUNK_0_2:
        return setShape(info, 2, pointers, others);
    case CT_THUNK_SELECTOR:
        info->selectorField = pointers;
        return setShape(info, 2, 1, 0);
    case CT_IND:
    case CT_IND_STATIC:
    case CT_BLACKHOLE:
        return setShape(info, 1, 1, 0);
    case CT_THUNK_STATIC:
    case CT_WHITEHOLE:
        return setShape(info, 1, 0, 1);
    default:
        return true;
    }
}

static Bitmap smallBitmap(uint64_t word)
{
    return (Bitmap){.size = word & ((1 << BITMAP_SIZE_BITS) - 1),
                    .small = word >> BITMAP_SIZE_BITS};
}

static bool readLargeBitmap(InfoTables *tables, Memory *memory, Info *info, int32_t offset)
{
    Addr address = info->address + offset;
    uint64_t size;
    if (!memoryWord(memory, address, &size) || size > MAX_FIXED_WORDS)
        return false;
    size_t words = (size + 63) / 64;
    const void *bits = memoryView(memory, address, (words + 1) * WORD_BYTES);
    const uint64_t *copy = bits ? poolCopy(&tables->pool, bits, words + 1, WORD_BYTES) : NULL;
    info->bitmap = (Bitmap){.size = size, .large = copy ? copy + 1 : NULL};
    return copy != NULL;
}

/* With -prof, two offsets to strings lie between the standard table and the fields before it. */
static Addr extraField(const Layout *layout, const Info *info, unsigned at)
{
    return info->address - at - (Addr)layout->profileWords * WORD_BYTES;
}

/* Note [Separate SRTs]
 *
 * Before GHC 9.6, only x86-64 has the offset of the SRT in the standard table. Elsewhere that field
 * only says whether there is one. The offset is then a word of its own: the last before the table,
 * or in a function's the one before its arity, which moves its bitmap a word further away. */
static bool readSrt(const Layout *layout, Memory *memory, Info *info, int32_t offset)
{
    Addr field =
        extraField(layout, info, info->traits & IS_FUNCTION ? EXTRA_AT + WORD_BYTES : EXTRA_AT);
    if (layout->separateSrt && !memoryRead(memory, field, &offset, sizeof offset))
        return false;
    info->srt = info->address + offset;
    return true;
}

static bool readArguments(InfoTables *tables, const Layout *layout, Memory *memory, Info *info)
{
    unsigned bitmapAt = ARGUMENT_BITMAP_AT + (layout->separateSrt ? WORD_BYTES : 0);
    uint64_t extra, bitmap;
    if (!memoryWord(memory, extraField(layout, info, EXTRA_AT), &extra))
        return false;
    uint32_t kind = (uint32_t)extra;
    info->arity = extra >> 32;
    if (kind == ARGUMENTS_SMALL || kind == ARGUMENTS_LARGE) {
        if (!memoryWord(memory, extraField(layout, info, bitmapAt), &bitmap))
            return false;
        info->bitmap = smallBitmap(bitmap);
        return kind == ARGUMENTS_SMALL || readLargeBitmap(tables, memory, info, (int32_t)bitmap);
    }
    if (kind == ARGUMENTS_BYTECODE)
        return true;
    if (kind - ARGUMENTS_FIRST_CANNED >= COUNT_OF(cannedArguments))
        return false;
    for (const char *word = cannedArguments[kind - ARGUMENTS_FIRST_CANNED]; *word; word++)
        info->bitmap.small |= (uint64_t)(*word == 'N') << info->bitmap.size++;
    return true;
}

/* "ghc-prim:GHC.Types.I#" without its package and module. */
static const char *unqualified(const char *name)
{
    const char *colon = strchr(name, ':'), *dot = strchr(name, '.');
    if (colon && dot && colon > name && isupper((unsigned char)colon[1]))
        name = colon + 1;
    for (;;) {
        const char *end = name;
        while (isalnum((unsigned char)*end) || *end == '_' || *end == '\'' || *end & 0x80)
            end++;
        if (end == name || *end != '.' || !end[1])
            return name;
        name = end + 1;
    }
}

static bool readConstructorName(InfoTables *tables, const Layout *layout, Memory *memory,
                                Info *info)
{
    int32_t offset;
    char text[MAX_NAME];
    if (!memoryRead(memory, extraField(layout, info, EXTRA_AT), &offset, sizeof offset) ||
        !memoryString(memory, info->address + offset, text, sizeof text) || !text[0])
        return false;
    info->censusName = poolString(&tables->pool, text);
    info->identity = hashText(0, text, strlen(text));
    info->known = knownConstructor(text, info->pointers);
    info->name = unqualified(info->censusName);
    if (info->name[0] == ':')
        info->name = poolFormat(&tables->pool, "(%s)", info->name);
    return true;
}

static void nameByType(InfoTables *tables, Info *info)
{
    const char *name = closureTypeName(info->type), *last = strrchr(name, '_');
    bool hasState = last && (strcmp(last, "_CLEAN") == 0 || strcmp(last, "_DIRTY") == 0);
    info->censusName = name;
    info->identity = info->address;
    info->name = hasState ? poolFormat(&tables->pool, "%.*s", (int)(last - name), name) : name;
}

static bool readInfo(InfoTables *tables, const Layout *layout, Memory *memory, Info *info)
{
    StandardTable table;
    const Mapping *mapping = memoryMappingAt(memory, info->address - 1);
    if (info->address % memoryMachine(memory)->infoAlignment != 0 || !mapping ||
        (mapping->writable && !mapping->executable && !layout->namesAtInfoPointer) ||
        !memoryRead(memory, info->address - STANDARD_AT, &table, sizeof table) ||
        table.type == CT_INVALID_OBJECT || table.type >= layout->closureTypes ||
        table.type >= CT_COUNT)
        return false;
    info->type = table.type;
    info->traits = closureTraits(table.type);
    info->profileWords = info->traits & IS_FRAME ? 0 : layout->profileWords;
    if (info->traits & IS_CONSTRUCTOR)
        info->constructorNumber = table.srt;
    if (!readShape(info, table.layout))
        return false;
    if (info->traits & IS_CONSTRUCTOR && readConstructorName(tables, layout, memory, info))
        return true;
    /* One constructor has no name: the runtime's placeholder for a frame's closure. */
    if (info->traits & IS_CONSTRUCTOR && (info->type != CT_CONSTR_NOCAF || table.layout != 0))
        return false;
    if (table.srt != 0 && info->traits & (IS_FUNCTION | IS_THUNK | IS_FRAME) &&
        !readSrt(layout, memory, info, table.srt))
        return false;
    if (info->traits & IS_FUNCTION && !readArguments(tables, layout, memory, info))
        return false;
    if (info->traits & IS_FRAME)
        info->bitmap = smallBitmap(table.layout);
    if (info->type == CT_RET_BIG && !readLargeBitmap(tables, memory, info, (int32_t)table.layout))
        return false;
    nameByType(tables, info);
    return true;
}

static InfoSlot *slotFor(const InfoTables *tables, Addr address)
{
    size_t at = infoHash(address) & tables->mask;
    while (tables->slots[at].info && tables->slots[at].address != address)
        at = (at + 1) & tables->mask;
    return &tables->slots[at];
}

/* Keeps the table an eighth full, so that nearly every look-up hits its first slot. */
static bool makeRoom(InfoTables *tables)
{
    if (tables->slots && tables->byId.count * 8 < tables->mask)
        return true;
    size_t size = tables->slots ? (tables->mask + 1) * 2 : 4096;
    InfoSlot *slots = calloc(size, sizeof *slots);
    if (!slots)
        return false;
    free(tables->slots);
    tables->slots = slots;
    tables->mask = size - 1;
    for (size_t i = 0; i < tables->byId.count; i++) {
        const Info *info = tables->byId.items[i];
        *slotFor(tables, info->address) = (InfoSlot){info->address, info};
    }
    return true;
}

const Info *infoLoad(InfoTables *tables, const Layout *layout, Memory *memory, Addr address)
{
    const Info *known = tables->slots ? slotFor(tables, address)->info : NULL;
    if (known)
        return known;
    Info read = {.address = address, .id = tables->byId.count};
    if (!readInfo(tables, layout, memory, &read))
        return NULL;
    const Info *info = poolCopy(&tables->pool, &read, 1, sizeof read);
    if (!info || !makeRoom(tables) || !VECTOR_PUSH(tables->byId, info)) {
        tables->pool.failed = true;
        return NULL;
    }
    *slotFor(tables, address) = (InfoSlot){address, info};
    return info;
}

const Info *infoOfLostThunk(InfoTables *tables, const Layout *layout)
{
    if (tables->lostThunk)
        return tables->lostThunk;
    Info lost = {.id = tables->byId.count,
                 .type = CT_THUNK,
                 .traits = IS_THUNK,
                 .profileWords = layout->profileWords};
    nameByType(tables, &lost);
    const Info *info = poolCopy(&tables->pool, &lost, 1, sizeof lost);
    if (info && VECTOR_PUSH(tables->byId, info))
        return tables->lostThunk = info;
    tables->pool.failed = true;
    return NULL;
}

ClosureType closureTypeAt(Memory *memory, Addr address)
{
    StandardTable table;
    bool isKnown =
        memoryRead(memory, address - STANDARD_AT, &table, sizeof table) && table.type < CT_COUNT;
    return isKnown ? table.type : CT_INVALID_OBJECT;
}

bool mayBeInfoPointer(Memory *memory, Addr address)
{
    const Machine *machine = memoryMachine(memory);
    const Mapping *mapping = memoryMappingAt(memory, address);
    return mapping && mapping->executable &&
           (!machine->keepsConstantsAsCode ||
            (address % machine->infoAlignment == 0 &&
             closureTypeAt(memory, address) != CT_INVALID_OBJECT));
}

void infoTablesFree(InfoTables *tables)
{
    free(tables->slots);
    free(tables->byId.items);
    poolFree(&tables->pool);
    *tables = (InfoTables){0};
}

const Info *codeInfoAt(InfoTables *tables, const Layout *layout, Memory *memory, Addr address)
{
    bool isCode = !(closureTraits(closureTypeAt(memory, address)) & IS_CONSTRUCTOR);
    return isCode ? infoAt(tables, layout, memory, address) : NULL;
}
