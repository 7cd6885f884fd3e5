/* Info tables, read once and numbered densely for the life of a Target. */
#pragma once

#include "base/Memory.h"
#include "base/Pool.h"
#include "heap/Known.h"
#include "heap/Layout.h"

/* GHC's closure types, in the order that numbers them. */
/* clang-format off */
#define CLOSURE_TYPES(X) \
    X(INVALID_OBJECT) X(CONSTR) X(CONSTR_1_0) X(CONSTR_0_1) X(CONSTR_2_0) X(CONSTR_1_1) \
    X(CONSTR_0_2) X(CONSTR_NOCAF) X(FUN) X(FUN_1_0) X(FUN_0_1) X(FUN_2_0) X(FUN_1_1) X(FUN_0_2) \
    X(FUN_STATIC) X(THUNK) X(THUNK_1_0) X(THUNK_0_1) X(THUNK_2_0) X(THUNK_1_1) X(THUNK_0_2) \
    X(THUNK_STATIC) X(THUNK_SELECTOR) X(BCO) X(AP) X(PAP) X(AP_STACK) X(IND) X(IND_STATIC) \
    X(RET_BCO) X(RET_SMALL) X(RET_BIG) X(RET_FUN) X(UPDATE_FRAME) X(CATCH_FRAME) \
    X(UNDERFLOW_FRAME) X(STOP_FRAME) X(BLOCKING_QUEUE) X(BLACKHOLE) X(MVAR_CLEAN) X(MVAR_DIRTY) \
    X(TVAR) X(ARR_WORDS) X(MUT_ARR_PTRS_CLEAN) X(MUT_ARR_PTRS_DIRTY) X(MUT_ARR_PTRS_FROZEN_DIRTY) \
    X(MUT_ARR_PTRS_FROZEN_CLEAN) X(MUT_VAR_CLEAN) X(MUT_VAR_DIRTY) X(WEAK) X(PRIM) X(MUT_PRIM) \
    X(TSO) X(STACK) X(TREC_CHUNK) X(ATOMICALLY_FRAME) X(CATCH_RETRY_FRAME) X(CATCH_STM_FRAME) \
    X(WHITEHOLE) X(SMALL_MUT_ARR_PTRS_CLEAN) X(SMALL_MUT_ARR_PTRS_DIRTY) \
    X(SMALL_MUT_ARR_PTRS_FROZEN_DIRTY) X(SMALL_MUT_ARR_PTRS_FROZEN_CLEAN) X(COMPACT_NFDATA) \
    X(CONTINUATION) X(ANN_FRAME)

typedef enum ClosureType {
#define AS_ENUM(name) CT_##name,
    CLOSURE_TYPES(AS_ENUM)
#undef AS_ENUM
    CT_COUNT
} ClosureType;
/* clang-format on */

/* What the analyses ask about a closure type. */
enum {
    IS_CONSTRUCTOR = 1,
    IS_FUNCTION = 2,
    IS_THUNK = 4,  /* unevaluated: THUNK*, AP and AP_STACK */
    IS_CELL = 8,   /* a mutable variable: MUT_VAR, MVAR, TVAR */
    IS_ARRAY = 16, /* of pointers */
    IS_MUTABLE = 32,
    IS_FRAME = 64,
    IS_INDIRECTION = 128, /* IND, and BLACKHOLE */
};

/* Which of some words are pointers: a clear bit means a pointer. */
typedef struct Bitmap {
    uint64_t size;  /* in words */
    uint64_t small; /* the bits, if `large` is NULL */
    const uint64_t *large;
} Bitmap;

typedef struct Info {
    Addr address; /* the info pointer */
    /* A heap closure of fixed size, with its pointers in one run, needs only these three.
     * `words` is 0 for any other. */
    uint32_t words, firstPointer, pointers;
    uint32_t wholeWords; /* `words` with the profiling header; see Note [Profiling headers] */
    uint32_t id;         /* dense, from 0 */
    uint8_t type, traits;
    uint8_t profileWords;       /* the layout's; but 0 for a frame */
    uint8_t wholeFirstPointer;  /* `firstPointer`, counted from the info pointer */
    uint32_t arity;             /* functions */
    uint32_t selectorField;     /* THUNK_SELECTOR */
    uint32_t constructorNumber; /* from 0 */
    Known known;                /* KNOWN_NONE for all but some constructors */
    Addr srt;                   /* the static closure that its code refers to, or 0 */
    Bitmap bitmap;              /* a frame's words, or a function's arguments */
    const char *censusName; /* as GHC's -hT: "ghc-prim:GHC.Types.I#", "THUNK_1_0", "MVAR_CLEAN" */
    const char *name;       /* for people, and never CLEAN or DIRTY: "I#", "THUNK_1_0", "MVAR" */
    /* Equal for the tables of one constructor, of which a program may have many; else unique. */
    uint64_t identity;
} Info;

typedef struct InfoSlot {
    Addr address;
    const Info *info;
} InfoSlot;

/* Zeroed, it is empty. An Info never moves. */
typedef struct InfoTables {
    InfoSlot *slots; /* open addressing */
    size_t mask;
    VECTOR(const Info *) byId;
    const Info *lostThunk; /* see infoOfLostThunk */
    Pool pool;             /* pool.failed: some table was dropped for lack of memory */
} InfoTables;

const char *closureTypeName(unsigned type);
const Info *infoLoad(InfoTables *tables, const Layout *layout, Memory *memory, Addr address);
/* Stands for a thunk whose header has been overwritten, and so has no fixed size; or NULL. */
const Info *infoOfLostThunk(InfoTables *tables, const Layout *layout);
/* The traits of a ClosureType. */
uint8_t closureTraits(unsigned type);
/* The ClosureType that a table at this info pointer would have. It keeps no Info. */
ClosureType closureTypeAt(Memory *memory, Addr address);
/* Whether a word leads into code, and not to a constant that lies among it. */
bool mayBeInfoPointer(Memory *memory, Addr address);
void infoTablesFree(InfoTables *tables);

static inline size_t infoHash(Addr address)
{
    return address * 0x9e3779b97f4a7c15 >> 40;
}

/* NULL if there is no plausible info table at that info pointer. */
static inline const Info *infoAt(InfoTables *tables, const Layout *layout, Memory *memory,
                                 Addr address)
{
    if (tables->slots) {
        const InfoSlot *slot = &tables->slots[infoHash(address) & tables->mask];
        if (__builtin_expect(slot->address == address, 1))
            return slot->info;
    }
    return infoLoad(tables, layout, memory, address);
}

/* The same for a guess at an info pointer, but NULL for a constructor. Bytes that only look like
 * one would have its name read from an arbitrary address, which in stgrun is our own memory. */
const Info *codeInfoAt(InfoTables *tables, const Layout *layout, Memory *memory, Addr address);
