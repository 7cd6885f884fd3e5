/* The constructors of libraries that are known by their package, module, name and shape. */
#pragma once

#include <stdint.h>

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

/* For a name such as "containers-0.6.4.1:Data.Map.Internal.Bin". */
Known knownConstructor(const char *censusName, uint32_t pointers);
