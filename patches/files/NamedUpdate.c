#include "NamedUpdate.h"

#include "Bytecode.h"

static const Instr named_update_code = {.op = OP_UPDATE, .a = -2};

const BuiltinInfo stg_named_upd_frame_info = {
    .record = {
        .table = {.layout.bitmap = 2 | 2 << BITMAP_SIZE_BITS, .type = UPDATE_FRAME},
        .info = {.name = "stg_upd_frame", .code = &named_update_code, .words = 3, .result = -3}}};
