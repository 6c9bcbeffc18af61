/* Finds values in JSON text without copying them. Kineto writes its JSON by hand, so a parser that
 * stops at the first fault will not do; and most of a trace is only passed over, which this does
 * several times faster than one that reports every token. */
#pragma once

#include <string.h>

#include "agent/importers/input.h"
#include "proto/symbols.h"

#define CW_LITERAL(text)                                                                           \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

typedef struct {
    const char *at, *end;
    /* Also takes a key without a value, and strings with bare quotes, backslashes and control
     * characters. Where such a string ends is a guess from what follows it. */
    bool is_lenient;
    bool is_too_deep;
    bool ran_out; /* It has failed, and might not have with more text. */
} cw_scanner;

static inline bool cw_bytes_are(cw_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static inline bool cw_bytes_begin(cw_bytes bytes, const char *text)
{
    return bytes.size >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

/* A value is its text as written, and a string is without its quotes. So a list reads the same
 * whether or not it is written as a string. `data` is NULL for null and for what is absent. */

/* Moves past blanks, and gives the next character without taking it; -1 at the end. */
int cw_scan_peek(cw_scanner *scanner);

/* Takes an object's key and its colon, and then its value. */
bool cw_scan_key(cw_scanner *scanner, cw_bytes *key);
bool cw_scan_value(cw_scanner *scanner, cw_bytes *value);

/* Takes an object, and sets values[i] to its field called keys[i]. */
bool cw_scan_fields(cw_scanner *scanner, const cw_bytes *keys, size_t count, cw_bytes *values);

/* The rest look into a value that a scanner has given. */

void cw_fields_of(cw_bytes object, bool is_lenient, const cw_bytes *keys, size_t count,
                  cw_bytes *values);

/* A scanner for cw_scan_item(). What is no list has no items. */
cw_scanner cw_items_of(cw_bytes list);
bool cw_scan_item(cw_scanner *items, cw_bytes *item);
cw_bytes cw_item_at(cw_bytes list, size_t index);

/* With its escapes undone. CW_NULL if it is empty. */
cw_symbol cw_symbol_from(cw_bytes value, cw_symbols *symbols);

/* CW_NULL unless it is a number from 0 up. */
int64_t cw_natural_from(cw_bytes value);
