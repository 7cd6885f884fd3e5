/* Heap objects and info tables, with the layout of GHC 9.0.2 on x86-64, without profiling.
 *
 * Tag: the low three bits of a pointer. If they are not zero, the object is a value: a constructor
 * (its number + 1, at most 7) or a function (its arity). Other values are not tagged.
 * Info pointer: an object's first word. It points just past the StgInfoTable, where GHC has code
 * and this runtime has an StgInfo.
 * Static closure: one outside the megablocks. It never moves. */
#pragma once

#include "Words.h"

/* GHC's numbers, for the closure types that occur here. */
typedef enum {
    CONSTR = 1,
    CONSTR_1_0 = 2,
    CONSTR_0_1 = 3,
    CONSTR_2_0 = 4,
    CONSTR_NOCAF = 7,
    FUN = 8,
    FUN_1_0 = 9,
    FUN_2_0 = 11,
    FUN_STATIC = 14,
    THUNK = 15,
    THUNK_1_0 = 16,
    THUNK_2_0 = 18,
    THUNK_STATIC = 21,
    AP = 24,
    PAP = 25,
    IND_STATIC = 28,
    RET_SMALL = 30,
    RET_BIG = 31,
    UPDATE_FRAME = 33,
    UNDERFLOW_FRAME = 35,
    STOP_FRAME = 36,
    BLOCKING_QUEUE = 37,
    BLACKHOLE = 38,
    MVAR_CLEAN = 39,
    MVAR_DIRTY = 40,
    ARR_WORDS = 42,
    MUT_ARR_PTRS_CLEAN = 43,
    MUT_ARR_PTRS_DIRTY = 44,
    MUT_VAR_CLEAN = 47,
    MUT_VAR_DIRTY = 48,
    PRIM = 50,
    TSO = 52,
    STACK = 53,
    WHITEHOLE = 58,
} StgClosureType;

enum { ARG_GEN = 0, ARG_GEN_BIG = 1 };
enum { ThreadRunGHC = 1, ThreadComplete = 4 };
enum {
    NotBlocked = 0,
    BlockedOnMVar = 1,
    BlockedOnBlackHole = 2,
    BlockedOnDelay = 5,
    BlockedOnMVarRead = 14,
};
enum { TAG_MASK = 7, MAX_ARITY = 64, CARD_BITS = 7 };

/* A set bit marks a word that is not a pointer. A small bitmap has its size in the low bits. */
enum { BITMAP_SIZE_BITS = 6, MAX_SMALL_BITMAP = 58 };
typedef struct {
    StgWord size;
    StgWord bitmap[];
} StgLargeBitmap;

/* Every offset in an info table is in bytes from the info pointer. */
typedef union {
    struct {
        uint32_t ptrs, nptrs;
    } payload;
    StgWord bitmap;
    int32_t large_bitmap_offset;
} StgClosureInfo;

typedef struct {
    StgClosureInfo layout;
    uint32_t type;
    int32_t srt; /* offset of a static closure, or 0; a constructor has its number here */
} StgInfoTable;

typedef struct {
    const char *file; /* NULL for what is built in */
    uint32_t line, column;
} SourcePos;

typedef struct StgInfo {
    const char *name;
    SourcePos pos;
    const struct Instr *code;    /* a body's first instruction, or where a frame resumes */
    const struct StgInfo *entry; /* body: the frame that suspends it before its first instruction */
    uint32_t words;              /* body: the stack it needs; frame: its size, header included */
    int32_t result;              /* frame: the slot that takes the returned value */
} StgInfo;

/* An StgInfo with all that lies before it. */
typedef struct {
    union {
        struct {
            StgWord slow_apply;
            StgClosureInfo arguments;
            uint32_t fun_type, arity;
        } fun;
        struct {
            StgWord unused[2];
            int32_t con_desc;
        } con;
    };
    StgInfoTable table;
    StgInfo info;
} InfoRecord;

typedef struct StgClosure {
    const StgInfo *info;
    struct StgClosure *payload[];
} StgClosure;

/* I#, and String#, whose word is the address of a C string. */
typedef struct {
    const StgInfo *info;
    int64_t value;
} StgBox;

/* A thunk. Once entered it is a BLACKHOLE of two words, whose indirectee is the evaluating TSO,
 * then perhaps a BLOCKING_QUEUE, and in the end the value. */
typedef struct {
    const StgInfo *info;
    StgClosure *indirectee;
    StgClosure *payload[];
} StgThunk;

/* A CAF: THUNK_STATIC until it is entered, IND_STATIC after. */
typedef struct StgIndStatic {
    const StgInfo *info;
    StgClosure *indirectee;
    StgWord static_link;
    const StgInfo *saved_info;
    struct StgIndStatic *next_entered; /* on caf_list; GHC's CAFs end before this word */
} StgIndStatic;

typedef struct {
    const StgInfo *info;
    uint32_t arity, n_args; /* arity: the arguments still missing */
    StgClosure *fun;        /* always a FUN */
    StgClosure *payload[];
} StgPAP;

typedef struct {
    const StgInfo *info;
    StgClosure *indirectee;
    uint32_t arity, n_args;
    StgClosure *fun; /* always a FUN */
    StgClosure *payload[];
} StgAP;

typedef struct {
    const StgInfo *info;
    StgWord bytes;
    uint8_t payload[];
} StgArrBytes;

/* The elements are followed by one byte for each card of 128; size counts the words of both. */
typedef struct {
    const StgInfo *info;
    StgWord ptrs, size;
    StgClosure *payload[];
} StgMutArrPtrs;

typedef struct {
    const StgInfo *info;
    StgClosure *var;
} StgMutVar;

/* One chunk of a stack. Frames run from sp to the end; the last is a stop or underflow frame. */
typedef struct {
    const StgInfo *info;
    uint32_t stack_size;
    uint8_t dirty, marking;
    StgPtr sp;
    StgWord stack[];
} StgStack;

typedef struct StgTSO {
    const StgInfo *info;
    struct StgTSO *link;        /* on a run queue, or among the sleepers */
    struct StgTSO *global_link; /* on generation.threads */
    StgStack *stackobj;
    uint16_t what_next, why_blocked;
    uint32_t flags;
    union {
        StgClosure *closure; /* an MVar, a MessageBlackHole, or END_TSO_QUEUE */
        StgWord target;      /* BlockedOnDelay: when to wake, in nanoseconds */
    } block_info;
    uint64_t id;
    uint32_t saved_errno, dirty;
    void *bound;
    struct Capability *cap;
    StgClosure *trec, *blocked_exceptions, *bq; /* unused: always END_TSO_QUEUE */
    int64_t alloc_limit;
    uint32_t tot_stack_size; /* words */
} StgTSO;

typedef struct StgMVarTSOQueue {
    const StgInfo *info;
    struct StgMVarTSOQueue *link;
    StgTSO *tso;
} StgMVarTSOQueue;

typedef struct {
    const StgInfo *info;
    StgMVarTSOQueue *head, *tail;
    StgClosure *value; /* END_TSO_QUEUE when empty */
} StgMVar;

typedef struct MessageBlackHole {
    const StgInfo *info;
    struct MessageBlackHole *link;
    StgTSO *tso;
    StgClosure *bh;
} MessageBlackHole;

typedef struct StgBlockingQueue {
    const StgInfo *info;
    struct StgBlockingQueue *link; /* unused: always END_TSO_QUEUE */
    StgClosure *bh;
    StgTSO *owner;
    MessageBlackHole *queue;
} StgBlockingQueue;

#define ASSERT_OFFSET(type, field, offset) _Static_assert(offsetof(type, field) == (offset), #field)
ASSERT_OFFSET(InfoRecord, fun.arguments, 8);
ASSERT_OFFSET(InfoRecord, fun.arity, 20);
ASSERT_OFFSET(InfoRecord, con.con_desc, 16);
ASSERT_OFFSET(InfoRecord, table.type, 32);
ASSERT_OFFSET(InfoRecord, info, 40);
ASSERT_OFFSET(StgInfo, pos.column, 20);
ASSERT_OFFSET(StgIndStatic, saved_info, 24);
ASSERT_OFFSET(StgPAP, payload, 24);
ASSERT_OFFSET(StgAP, payload, 32);
ASSERT_OFFSET(StgMutArrPtrs, payload, 24);
ASSERT_OFFSET(StgStack, dirty, 12);
ASSERT_OFFSET(StgStack, stack, 24);
ASSERT_OFFSET(StgTSO, why_blocked, 34);
ASSERT_OFFSET(StgTSO, id, 48);
ASSERT_OFFSET(StgTSO, trec, 80);
ASSERT_OFFSET(StgTSO, bq, 96);
ASSERT_OFFSET(StgBlockingQueue, queue, 32);
_Static_assert(sizeof(StgTSO) == 120, "TSO");

static inline StgWord tagOf(const StgClosure *p)
{
    return (StgWord)p & TAG_MASK;
}

static inline void *untag(const StgClosure *p)
{
    return (void *)((StgWord)p & ~(StgWord)TAG_MASK);
}

static inline StgClosure *withTag(const void *p, StgWord tag)
{
    return (StgClosure *)((StgWord)p | tag);
}

/* Safe while another thread updates the closure. See Note [The order of stores] in Words.h. */
static inline const StgInfo *infoOf(const StgClosure *p)
{
    return LOAD_ACQUIRE(&((StgClosure *)untag(p))->info);
}

static inline const InfoRecord *recordOf(const StgInfo *info)
{
    return (const InfoRecord *)((const char *)info - offsetof(InfoRecord, info));
}

static inline const StgInfoTable *tableOf(const StgInfo *info)
{
    return &recordOf(info)->table;
}

static inline StgClosureType typeOf(const StgClosure *p)
{
    return tableOf(infoOf(p))->type;
}

static inline bool isConstructorType(StgClosureType type)
{
    return type <= CONSTR_NOCAF;
}

static inline bool isFunType(StgClosureType type)
{
    return type >= FUN && type <= FUN_STATIC;
}

static inline bool isThunkType(StgClosureType type)
{
    return type >= THUNK && type <= THUNK_STATIC;
}

static inline int64_t unbox(const StgClosure *p)
{
    return ((const StgBox *)untag(p))->value;
}

static inline StgPtr stackEnd(StgStack *stack)
{
    return stack->stack + stack->stack_size;
}

static inline uint8_t *cardsOf(StgMutArrPtrs *array)
{
    return (uint8_t *)&array->payload[array->ptrs];
}

static inline StgWord cardCount(StgWord elements)
{
    return (elements + (1 << CARD_BITS) - 1) >> CARD_BITS;
}
