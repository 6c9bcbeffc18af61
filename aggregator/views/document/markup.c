#include "aggregator/views/document/markup.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/unicode.h"

void cw_markup(cw_array *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = cw_vformat(format, args);
    va_end(args);
    cw_array_append_text(out, text);
    free(text);
}

void cw_markup_xml_text(cw_array *out, const char *text)
{
    char *safe = cw_safe_text(text);
    for (const char *c = safe; *c; c++) {
        if (strchr("<>&\"'", *c))
            cw_markup(out, "&#%d;", *c);
        else
            cw_array_append(out, c, 1);
    }
    free(safe);
}

/* An underscore inside a word, as in all_reduce, means nothing in Markdown. */
static bool is_inside_word(const char *text, const char *c)
{
    return c > text && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);
}

void cw_markup_markdown_text(cw_array *out, const char *text)
{
    char *safe = cw_safe_text(text);
    for (const char *c = safe; *c; c++) {
        if (*c == '<' || *c == '>' || *c == '&') {
            cw_array_append_text(out, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
            continue;
        }
        if (strchr("\\`*[]|#~$", *c) || (*c == '_' && !is_inside_word(safe, c)))
            cw_array_append_text(out, "\\");
        cw_array_append(out, c, 1);
    }
    free(safe);
}

void cw_markup_base64(cw_array *out, const cw_array *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *data = bytes->items;
    for (size_t at = 0; at < bytes->count; at += 3) {
        size_t left = bytes->count - at;
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < left ? data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            cw_array_append(out, i <= left ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
}
