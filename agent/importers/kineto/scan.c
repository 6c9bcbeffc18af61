#include "agent/importers/kineto/scan.h"

#include <ctype.h>
#include <stdlib.h>

#include "agent/importers/decimal.h"
#include "common/memory.h"
#include "proto/limits.h"

enum {
    UNIT_ESCAPE_SIZE = 6,
    MAX_KEY_SIZE = 64, /* Of one that shows where a broken string ends. */
};

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline int peek(cw_scanner *s)
{
    const char *at = s->at;
    while (at < s->end && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r'))
        at++;
    s->at = at;
    if (at < s->end)
        return (unsigned char)*at;
    s->ran_out = true;
    return -1;
}

static inline bool take(cw_scanner *s, char wanted)
{
    if (peek(s) != wanted)
        return false;
    s->at++;
    return true;
}

/* The first quote, backslash or control character, looked for eight bytes at a time. */
static inline const char *find_special(const char *at, const char *end)
{
    for (uint64_t word; __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        uint64_t found = ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
                         ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '));
        found &= ~word & EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
        at++;
    return at;
}

static inline bool scan_string(cw_scanner *s, cw_bytes *text)
{
    const char *start = s->at + 1, *at = find_special(start, s->end);
    while (s->end - at >= 2 && *at == '\\' && at[1] && strchr("\"\\/bfnrtu", at[1]))
        at = find_special(at + 2, s->end);
    if (at == s->end || *at != '"') {
        s->ran_out |= s->end - at < 2;
        return false;
    }
    *text = (cw_bytes){start, (size_t)(at - start)};
    s->at = at + 1;
    return true;
}

static bool is_at_key(cw_scanner s)
{
    cw_bytes key;
    return cw_scan_key(&s, &key) && key.size <= MAX_KEY_SIZE && isalpha((unsigned char)*key.data);
}

/* Whether the JSON can go on if a string ends before `after`. */
static bool may_end_string(const cw_scanner *s, const char *after, char closer)
{
    cw_scanner rest = {after, s->end, .is_lenient = false};
    bool is_escaped = after[-2] == '\\';
    if (take(&rest, ','))
        return closer == '}' ? is_at_key(rest) : !is_escaped;
    if (!take(&rest, closer) || (is_escaped && *after != '\n'))
        return false;
    int next = peek(&rest);
    return next == ',' || next == '}' || next == ']' || next == -1;
}

/* A string that runs into one of these has lost its end, and would swallow other fields. */
static bool is_at_event_key(const char *at, const char *end)
{
    static const char *const keys[] = {"\"ph\"", "\"name\"", "\"pid\"", "\"ts\"", "\"args\""};
    bool found = false;
    for (size_t i = 0; i < CW_COUNT(keys); i++)
        found |= cw_bytes_begin((cw_bytes){at, (size_t)(end - at)}, keys[i]);
    return found;
}

static bool scan_broken_string(cw_scanner *s, char closer, cw_bytes *text)
{
    const char *start = s->at + 1;
    for (const char *at = start; (at = memchr(at, '"', (size_t)(s->end - at))); at++) {
        if (is_at_event_key(at, s->end))
            return false;
        if (may_end_string(s, at + 1, closer)) {
            *text = (cw_bytes){start, (size_t)(at - start)};
            s->at = at + 1;
            return true;
        }
    }
    s->ran_out = true;
    return false;
}

/* A string that is whole by the rules is not guessed at, unless it has swallowed its own end. */
static bool scan_string_leniently(cw_scanner *s, char closer, cw_bytes *text)
{
    cw_scanner strict = *s;
    if (!scan_string(&strict, text) || !may_end_string(s, strict.at, closer))
        return scan_broken_string(s, closer, text);
    s->at = strict.at;
    return true;
}

static inline bool is_in_word(char c)
{
    return c > ' ' && c != ',' && c != '"' && c != ':' && c != '}' && c != ']' && c != '{';
}

/* A number, or a word such as true or Python's NaN. */
static inline bool scan_word(cw_scanner *s, cw_bytes *word)
{
    const char *at = s->at;
    while (at < s->end && is_in_word(*at))
        at++;
    *word = (cw_bytes){s->at, (size_t)(at - s->at)};
    s->at = at;
    s->ran_out |= at == s->end;
    bool is_whole = at < s->end && (word->size || s->is_lenient);
    if (!word->size || cw_bytes_are(*word, "null"))
        *word = (cw_bytes){0};
    return is_whole;
}

static bool scan_container(cw_scanner *s, int depth);

static inline bool scan_value(cw_scanner *s, char closer, int depth, cw_bytes *value)
{
    int first = peek(s);
    if (first == '"')
        return s->is_lenient ? scan_string_leniently(s, closer, value) : scan_string(s, value);
    if (first != '{' && first != '[')
        return scan_word(s, value);
    const char *start = s->at;
    s->is_too_deep = depth == CW_MAX_NESTING;
    bool is_whole = !s->is_too_deep && scan_container(s, depth + 1);
    *value = (cw_bytes){start, (size_t)(s->at - start)};
    return is_whole;
}

static inline bool scan_key(cw_scanner *s, cw_bytes *key)
{
    return peek(s) == '"' && scan_string(s, key) && take(s, ':');
}

/* After an item. Kineto has also written commas too many. */
static inline bool has_more(cw_scanner *s, char closer)
{
    if (!take(s, ','))
        return false;
    while (s->is_lenient && take(s, ','))
        continue;
    return !s->is_lenient || peek(s) != closer;
}

static bool scan_container(cw_scanner *s, int depth)
{
    char closer = *s->at++ == '{' ? '}' : ']';
    if (take(s, closer))
        return true;
    do {
        cw_bytes ignored;
        if ((closer == '}' && !scan_key(s, &ignored)) || !scan_value(s, closer, depth, &ignored))
            return false;
    } while (has_more(s, closer));
    return take(s, closer);
}

int cw_scan_peek(cw_scanner *scanner)
{
    return peek(scanner);
}

bool cw_scan_key(cw_scanner *scanner, cw_bytes *key)
{
    return scan_key(scanner, key);
}

bool cw_scan_value(cw_scanner *scanner, cw_bytes *value)
{
    return scan_value(scanner, '}', 0, value);
}

bool cw_scan_fields(cw_scanner *scanner, const cw_bytes *keys, size_t count, cw_bytes *values)
{
    memset(values, 0, count * sizeof *values);
    if (!take(scanner, '{'))
        return false;
    if (take(scanner, '}'))
        return true;
    do {
        cw_bytes key, value;
        if (!scan_key(scanner, &key) || !scan_value(scanner, '}', 0, &value))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (keys[i].size == key.size && *keys[i].data == *key.data &&
                memcmp(keys[i].data, key.data, key.size) == 0) {
                values[i] = value;
                break;
            }
        }
    } while (has_more(scanner, '}'));
    return take(scanner, '}');
}

void cw_fields_of(cw_bytes object, bool is_lenient, const cw_bytes *keys, size_t count,
                  cw_bytes *values)
{
    const char *start = object.data ? object.data : "";
    cw_scan_fields(&(cw_scanner){start, start + object.size, .is_lenient = is_lenient}, keys, count,
                   values);
}

cw_scanner cw_items_of(cw_bytes list)
{
    const char *start = list.data ? list.data : "";
    cw_scanner items = {start, start + list.size, .is_lenient = true};
    if (!take(&items, '['))
        items.at = items.end;
    return items;
}

bool cw_scan_item(cw_scanner *items, cw_bytes *item)
{
    if (peek(items) == ']' || !scan_value(items, ']', 0, item))
        return false;
    if (!take(items, ','))
        items->at = items->end;
    return true;
}

cw_bytes cw_item_at(cw_bytes list, size_t index)
{
    cw_scanner items = cw_items_of(list);
    for (cw_bytes item; cw_scan_item(&items, &item);) {
        if (!index--)
            return item;
    }
    return (cw_bytes){0};
}

static void append_utf8(cw_array *text, unsigned long code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *CW_PUSH(text, uint8_t) = (uint8_t)(leads[more] | code >> 6 * more);
    while (more--)
        *CW_PUSH(text, uint8_t) = (uint8_t)(0x80 | (code >> 6 * more & 0x3f));
}

/* The UTF-16 unit that an escape at `at` stands for, or -1. */
static long escaped_unit(const char *at, const char *end)
{
    char digits[5] = "";
    if (end - at >= UNIT_ESCAPE_SIZE && at[0] == '\\' && at[1] == 'u')
        memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* Only what a JSON writer may do to a printable name. Any other backslash stands for itself. */
static void unescape(cw_bytes value, cw_array *text)
{
    for (const char *at = value.data, *end = at + value.size; at < end; at++) {
        long code = escaped_unit(at, end);
        long low = code >= 0xd800 && code < 0xdc00 ? escaped_unit(at + UNIT_ESCAPE_SIZE, end) : -1;
        if (low >= 0xdc00 && low < 0xe000) {
            code = 0x10000 + ((code - 0xd800) << 10 | (low - 0xdc00));
            at += UNIT_ESCAPE_SIZE;
        }
        if (code >= 0) {
            append_utf8(text, (unsigned long)code);
            at += UNIT_ESCAPE_SIZE - 1;
            continue;
        }
        at += *at == '\\' && end - at >= 2 && (at[1] == '"' || at[1] == '\\' || at[1] == '/');
        *CW_PUSH(text, char) = *at;
    }
}

cw_symbol cw_symbol_from(cw_bytes value, cw_symbols *symbols)
{
    if (!value.size)
        return CW_NULL;
    if (!memchr(value.data, '\\', value.size))
        return cw_symbols_add_bytes(symbols, value.data, value.size);
    cw_array text = {0};
    unescape(value, &text);
    cw_symbol symbol = cw_symbols_add_bytes(symbols, text.items, text.count);
    cw_array_free(&text);
    return symbol;
}

int64_t cw_natural_from(cw_bytes value)
{
    int64_t number;
    bool is_natural =
        value.size && cw_decimal_parse(value, &number) == CW_DECIMAL_OK && number >= 0;
    return is_natural ? number : CW_NULL;
}
