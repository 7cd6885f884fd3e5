/* The update frames that --blackholes uses. */
#pragma once

#include "Builtins.h"
#include "RtsFlags.h"

#define isWatchingBlackholes() UNLIKELY(rts_flags.options.blackholes)

enum { MAX_UPDATE_FRAME_WORDS = 3 };

/* An update frame: the BLACKHOLE to update, and the info pointer that it had as a thunk. */
extern const BuiltinInfo stg_named_upd_frame_info;
