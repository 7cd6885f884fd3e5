/* The info tables and static closures that every program has. */
#pragma once

#include "Closures.h"

/* A built-in table, with room for the name or large bitmap that it refers to by offset. */
typedef struct {
    InfoRecord record;
    union {
        char text[24];
        StgWord words[3];
    } tail;
} BuiltinInfo;

#define INFO(name) (&stg_##name##_info.record.info)

extern const BuiltinInfo stg_Int_info, stg_String_info, stg_Unit_info, stg_False_info,
    stg_True_info, stg_Nil_info, stg_Cons_info, stg_SRT_info, stg_PAP_info, stg_AP_info,
    stg_ap_2_upd_info, stg_IND_STATIC_info, stg_BLACKHOLE_info, stg_WHITEHOLE_info,
    stg_BLOCKING_QUEUE_info, stg_MSG_BLACKHOLE_info, stg_MVAR_CLEAN_info, stg_MVAR_DIRTY_info,
    stg_MVAR_TSO_QUEUE_info, stg_MUT_VAR_CLEAN_info, stg_MUT_VAR_DIRTY_info,
    stg_MUT_ARR_PTRS_CLEAN_info, stg_MUT_ARR_PTRS_DIRTY_info, stg_ARR_WORDS_info, stg_TSO_info,
    stg_STACK_info;

/* Frames, and the words after their header. */
extern const BuiltinInfo stg_upd_frame_info; /* the BLACKHOLE to update */
extern const BuiltinInfo stg_underflow_info; /* the next stack chunk */
extern const BuiltinInfo stg_stop_thread_info;
extern const BuiltinInfo stg_enter_info;          /* a closure to evaluate */
extern const BuiltinInfo stg_ret_p_info;          /* a closure to return as it is */
extern const BuiltinInfo stg_block_takemvar_info; /* the MVar; for readMVar too */
extern const BuiltinInfo stg_block_putmvar_info;  /* the MVar, the value */
/* [n]: the address of the call's SourcePos, and n arguments for the function that is returned. */
extern BuiltinInfo stg_ap_info[MAX_ARITY + 1];

extern const StgClosure stg_END_TSO_QUEUE_closure, stg_Unit_closure, stg_False_closure,
    stg_True_closure, stg_Nil_closure;

#define END_TSO_QUEUE ((void *)&stg_END_TSO_QUEUE_closure)
#define UNIT_VALUE withTag(&stg_Unit_closure, 1)
#define FALSE_VALUE withTag(&stg_False_closure, 1)
#define TRUE_VALUE withTag(&stg_True_closure, 2)

void initBuiltins(void);

/* For error messages: "an integer", "an MVar", or a constructor's name. */
const char *describeValue(const StgClosure *value);
