/* From stored integers to the units and words that users see. Unknown stays unknown. */
#pragma once

#include "aggregator/analysis/summary.h"
#include "common/table.h"

static inline double cw_double(int64_t value)
{
    return value == CW_NULL ? NAN : (double)value;
}

static inline cw_value cw_us(int64_t ns)
{
    return cw_real(cw_double(ns) / 1e3);
}

static inline cw_value cw_ms(int64_t ns)
{
    return cw_real(cw_double(ns) / 1e6);
}

static inline cw_value cw_mb(int64_t bytes)
{
    return cw_real(cw_double(bytes) / 1e6);
}

static inline cw_value cw_percent(int64_t part, int64_t whole)
{
    return cw_real(100 * cw_double(part) / cw_double(whole));
}

static inline cw_value cw_word(const cw_symbols *symbols, cw_symbol symbol)
{
    return cw_text(cw_symbols_text(symbols, symbol));
}

/* The weakest of the bits. */
static inline cw_value cw_basis(int64_t basis)
{
    basis = cw_or(basis, 0);
    return cw_text(basis & CW_MODELLED         ? "modelled"
                   : basis & CW_INFERRED       ? "inferred"
                   : basis & CW_REPORTED_BASIS ? "reported"
                   : basis & CW_MEASURED       ? "measured"
                                               : NULL);
}
