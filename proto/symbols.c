#include "proto/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/memory.h"
#include "common/unicode.h"

typedef struct {
    cw_symbol symbol;
    char *text;
} entry;

static cw_symbol hash_text(const char *text, size_t size)
{
    cw_symbol symbol = (cw_symbol)XXH3_64bits(text, size);
    return symbol == CW_NULL ? 0 : symbol;
}

char *cw_clean_text(const char *text, size_t size)
{
    size = strnlen(text, size < CW_MAX_TEXT_SIZE ? size : CW_MAX_TEXT_SIZE);
    char *clean = memcpy(cw_resize(NULL, size + 1, 1), text, size);
    clean[size] = '\0';
    char *at = clean;
    while (*at && (unsigned char)*at < 0x80)
        at++;
    while (*at) {
        cw_character next = cw_character_at(at);
        if (!next.valid)
            *at = '?';
        at += next.size;
    }
    return clean;
}

/* Takes over `text`. */
static void store(cw_symbols *symbols, cw_symbol symbol, char *text)
{
    if (!symbols->texts.item_size)
        symbols->texts = CW_MAP(entry, 1);
    entry *stored = cw_map_insert(&symbols->texts, &symbol, NULL);
    if (stored->text)
        free(text);
    else
        stored->text = text;
}

cw_symbol cw_symbol_of(const char *text)
{
    return text ? hash_text(text, strlen(text)) : CW_NULL;
}

cw_symbol cw_symbols_add(cw_symbols *symbols, const char *text)
{
    return text ? cw_symbols_add_bytes(symbols, text, strlen(text)) : CW_NULL;
}

cw_symbol cw_symbols_add_bytes(cw_symbols *symbols, const char *text, size_t size)
{
    if (!text)
        return CW_NULL;
    cw_symbol symbol = hash_text(text, size);
    if (cw_map_find(&symbols->texts, &symbol))
        return symbol;
    char *clean = cw_clean_text(text, size);
    symbol = cw_symbol_of(clean);
    store(symbols, symbol, clean);
    return symbol;
}

const char *cw_symbols_text(const cw_symbols *symbols, cw_symbol symbol)
{
    const entry *stored = cw_map_find(&symbols->texts, &symbol);
    return stored ? stored->text : NULL;
}

void cw_symbols_copy(cw_symbols *to, const cw_symbols *from, cw_symbol symbol)
{
    if (symbol == CW_NULL || cw_symbols_text(to, symbol))
        return;
    const char *text = cw_symbols_text(from, symbol);
    if (text)
        store(to, symbol, cw_strdup(text));
}

void cw_symbols_copy_all(cw_symbols *to, const cw_symbols *from)
{
    CW_EACH (const entry, stored, &from->texts.items)
        cw_symbols_copy(to, from, stored->symbol);
}

void cw_symbols_list(const cw_symbols *symbols, cw_array *texts)
{
    CW_EACH (const entry, stored, &symbols->texts.items)
        *CW_PUSH(texts, const char *) = stored->text;
}

void cw_symbols_free(cw_symbols *symbols)
{
    CW_EACH (entry, stored, &symbols->texts.items)
        free(stored->text);
    cw_map_free(&symbols->texts);
}
