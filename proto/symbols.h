/* Text in records. A record holds a symbol, the 64-bit hash of the text, so that records from any
 * block compare and merge without translation. A cw_symbols table gives the text back. */
#pragma once

#include <stdint.h>

#include "common/map.h"
#include "common/number.h"

typedef int64_t cw_symbol; /* CW_NULL where there is no text. */

enum {
    CW_MAX_TEXT_SIZE = 16384
};

/* A zeroed table is empty. */
typedef struct {
    cw_map texts;
} cw_symbols;

/* The symbol of `text` (CW_NULL for NULL), without storing anything. */
cw_symbol cw_symbol_of(const char *text);

/* Both store a copy. Text ends at a NUL byte and at CW_MAX_TEXT_SIZE, and bytes that are not UTF-8
 * become '?', so every later consumer may rely on clean text. NULL gives CW_NULL. */
cw_symbol cw_symbols_add(cw_symbols *symbols, const char *text);
cw_symbol cw_symbols_add_bytes(cw_symbols *symbols, const char *text, size_t size);

/* Valid until the table is cleared or freed. NULL if the symbol is CW_NULL or unknown. */
const char *cw_symbols_text(const cw_symbols *symbols, cw_symbol symbol);

void cw_symbols_copy(cw_symbols *to, const cw_symbols *from, cw_symbol symbol);
void cw_symbols_copy_all(cw_symbols *to, const cw_symbols *from);

/* Appends every text (const char *) to `texts`. */
void cw_symbols_list(const cw_symbols *symbols, cw_array *texts);

/* Leaves the table empty and usable. */
void cw_symbols_free(cw_symbols *symbols);

/* A copy of `text` cleaned in the same way. The caller frees it. */
char *cw_clean_text(const char *text, size_t size);
