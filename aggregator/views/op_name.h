#pragma once

#include "common/memory.h"
#include "proto/symbols.h"

/* What --op takes to mean this operation: the source's name for it, or else "type#seq". The caller
 * frees it. */
static inline char *cw_op_name(const cw_symbols *symbols, cw_symbol name, cw_symbol type,
                               int64_t seq)
{
    return name != CW_NULL ? cw_strdup(cw_symbols_text(symbols, name))
                           : cw_format("%s#%ld", cw_symbols_text(symbols, type), (long)seq);
}
