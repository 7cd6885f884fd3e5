/* All that the analyses know about particular libraries. */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Graph.h"

/* The constructors that are known by their package, module, name and shape. */
typedef enum Known {
    KNOWN_NONE,
    KNOWN_CONS,
    KNOWN_MAP_BIN,        /* key, value, left, right; size */
    KNOWN_SET_BIN,        /* element, left, right; size */
    KNOWN_INT_MAP_BIN,    /* left, right */
    KNOWN_INT_MAP_TIP,    /* value; key */
    KNOWN_INT_SET_BIN,    /* left, right */
    KNOWN_INT_SET_TIP,    /* prefix, bitmap */
    KNOWN_HASH_BRANCH,    /* an array of subtrees */
    KNOWN_HASH_LEAF,      /* key, value; hash */
    KNOWN_HASH_COLLISION, /* an array of KNOWN_HASH_PAIR */
    KNOWN_HASH_PAIR,      /* key, value */
    KNOWN_SEQ_DEEP,       /* prefix, middle, suffix; size */
    KNOWN_SEQ_NODE,       /* Single, a digit or a node: its pointers are elements or nodes */
    KNOWN_VECTOR,         /* a boxed one: array; offset, length */
    KNOWN_CHAN,           /* the MVars of its read end and its write end */
    KNOWN_CHAN_ITEM,      /* value, the MVar of the next */
    KNOWN_TCHAN,          /* the TVars of its read end and its write end */
    KNOWN_TCHAN_ITEM,     /* value, the TVar of the next */
    KNOWN_TQUEUE,         /* the TVars of two lists */
    KNOWN_TBQUEUE,
    KNOWN_TEXT, /* see sliceOf for these two, and for the chunks of their lazy kinds */
    KNOWN_BYTE_STRING,
    KNOWN_BOX, /* a wrapper around one variable or array: STRef, MVar, TVar */
    KNOWN_TIMER_MANAGER,
    KNOWN_REAPER_WORKLOAD,
    KNOWN_EMPTY,        /* an empty Map, Set, IntMap, IntSet, HashMap or Seq */
    KNOWN_BIG_POSITIVE, /* an Integer or a Natural: a byte array of its words, lowest first */
    KNOWN_BIG_NEGATIVE,
} Known;

/* It compares strings, so a pass over a heap should keep the answer for each Info. */
Known knownAs(const Info *info);
/* That answer for each Info that a Graph has counted, or NULL. The caller frees it. */
uint8_t *knownByInfo(const Graph *graph);

static inline Known knownOfInfo(const Graph *graph, const uint8_t *byInfo, const Info *info)
{
    return info->id < graph->byInfo.count && info != &vanishedInfo ? byInfo[info->id] : KNOWN_NONE;
}

static inline bool knownIsSlice(Known known)
{
    return known == KNOWN_TEXT || known == KNOWN_BYTE_STRING;
}

/* The type that such a constructor belongs to, as a programmer says it: "HashMap". */
const char *knownTypeName(Known known);

/* What a closure is a part of. */
Container containerOf(const Info *info);
Container containerOfKnown(Known known);
/* The seconds for which a container keeps what it is about to drop, by default; as a rule 0. */
double containerSweepSeconds(Container container);

/* The bytes that a Text or a ByteString uses. */
typedef struct Slice {
    Closure buffer; /* the ARR_WORDS that it keeps; its `info` is NULL if that is not in the heap */
    Addr start;
    uint64_t bytes;
    bool isText, isUtf16;
} Slice;

/* False if the closure is neither, or does not fit its buffer. */
bool sliceOf(Heap *heap, const Closure *closure, Known known, Slice *slice);
