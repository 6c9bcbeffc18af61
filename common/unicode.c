#include "common/unicode.h"

#include <stdio.h>

cw_character cw_character_at(const char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    cw_character lone = {bytes[0], 1, bytes[0] < 0x80};
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return lone;
    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return lone;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return lone;
    return (cw_character){code, size, true};
}

bool cw_is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void add_escape(cw_array *text, cw_character control)
{
    char escape[sizeof "\\u10ffff"];
    if (control.code == '\n' || control.code == '\t')
        snprintf(escape, sizeof escape, "\\%c", control.code == '\n' ? 'n' : 't');
    else
        snprintf(escape, sizeof escape, control.size == 1 ? "\\x%02x" : "\\u%04x", control.code);
    cw_array_append_text(text, escape);
}

void cw_text_add_safely(cw_array *text, const char *words)
{
    while (*words) {
        cw_character next = cw_character_at(words);
        if (next.valid && !cw_is_control(next.code))
            cw_array_append(text, words, next.size);
        else
            add_escape(text, next);
        words += next.size;
    }
}

char *cw_safe_text(const char *words)
{
    cw_array text = {0};
    cw_text_add_safely(&text, words);
    *CW_PUSH(&text, char) = '\0';
    return text.items;
}
