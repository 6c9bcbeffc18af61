#include "agent/importers/events_value.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "agent/importers/decimal.h"
#include "proto/op_types.h"

enum {
    SHORT_TEXT_SIZE = 64
};

static bool has_text(const cw_json *value)
{
    return value->type == CW_JSON_NUMBER || value->type == CW_JSON_STRING;
}

static cw_bytes trimmed(cw_bytes text)
{
    for (; text.size && text.data[0] == ' '; text.size--)
        text.data++;
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

/* For the C library's parsers. False if the value has no text, or too much. */
static bool copy_short(const cw_json *value, char text[SHORT_TEXT_SIZE])
{
    cw_bytes bytes = trimmed(value->text);
    if (!bytes.size || bytes.size >= SHORT_TEXT_SIZE)
        return false;
    memcpy(text, bytes.data, bytes.size);
    text[bytes.size] = '\0';
    return true;
}

size_t cw_events_find_word(const char *const *words, const cw_json *value)
{
    cw_bytes text = trimmed(value->text);
    size_t i = 0;
    while (words[i] &&
           (strlen(words[i]) != text.size || strncasecmp(words[i], text.data, text.size) != 0))
        i++;
    return i;
}

const char *cw_events_read_int(const cw_json *value, int64_t *number)
{
    cw_bytes text = value->type == CW_JSON_STRING ? trimmed(value->text) : value->text;
    if (value->type == CW_JSON_NULL || (value->type == CW_JSON_STRING && !text.size))
        return NULL;
    switch (has_text(value) ? cw_decimal_parse(text, number) : CW_DECIMAL_MALFORMED) {
    case CW_DECIMAL_OK:
        return NULL;
    case CW_DECIMAL_FRACTION:
        return "must be a whole number";
    case CW_DECIMAL_OVERFLOW:
        return "does not fit in 64 bits";
    default:
        return "must be a number";
    }
}

static const char *read_real(const cw_json *value, int64_t *bits)
{
    char text[SHORT_TEXT_SIZE], *end;
    if (!copy_short(value, text))
        return "must be a number";
    double real = strtod(text, &end);
    if (*end)
        return "must be a number";
    *bits = cw_real_bits(real);
    return NULL;
}

static const char *read_id(const cw_json *value, int64_t *id)
{
    char text[SHORT_TEXT_SIZE], *end;
    if (!copy_short(value, text) || strncmp(text, "0x", 2) != 0)
        return cw_events_read_int(value, id);
    uint64_t bits = strtoull(text, &end, 16);
    if (*end || end - text > 18)
        return "must be 0x and up to 16 hexadecimal digits";
    *id = (int64_t)bits;
    return NULL;
}

/* A whole number gives the same text however it is written, so 7, 7.0 and "7" are one group. */
static const char *read_text(const cw_json *value, cw_symbol *symbol, cw_symbols *symbols)
{
    int64_t number;
    if (!has_text(value))
        return "must be text";
    if (value->text.size > CW_MAX_TEXT_SIZE)
        return "is longer than 16384 bytes";
    if (value->type == CW_JSON_NUMBER && cw_decimal_parse(value->text, &number) == CW_DECIMAL_OK) {
        char text[SHORT_TEXT_SIZE];
        snprintf(text, sizeof text, "%" PRId64, number);
        *symbol = cw_symbols_add(symbols, text);
    } else {
        *symbol = cw_symbols_add_bytes(symbols, value->text.data, value->text.size);
    }
    return NULL;
}

static const char *read_word(const char *const *words, const cw_json *value, int64_t *number)
{
    if (value->type == CW_JSON_NUMBER)
        return cw_events_read_int(value, number);
    size_t index = cw_events_find_word(words, value);
    if (!words[index])
        return "is not one of the known words";
    *number = (int64_t)index;
    return NULL;
}

static const char *read_word_list(const char *const *words, const cw_json *value, int64_t *mask)
{
    if (value->type == CW_JSON_NUMBER)
        return cw_events_read_int(value, mask);
    if (value->type != CW_JSON_ARRAY)
        return "must be a list of words";
    int64_t bits = 0;
    CW_JSON_EACH (item, value) {
        size_t index = cw_events_find_word(words, item);
        if (!words[index])
            return "holds a word that is not known";
        bits |= INT64_C(1) << index;
    }
    *mask = bits;
    return NULL;
}

static const char *read_flag(int64_t bit, const cw_json *value, int64_t *flags)
{
    size_t word =
        cw_events_find_word((const char *const[]){"false", "true", "0", "1", NULL}, value);
    if (word > 3 && value->type != CW_JSON_TRUE && value->type != CW_JSON_FALSE)
        return "must be true or false";
    if (value->type == CW_JSON_TRUE || word % 2)
        *flags = cw_or(*flags, 0) | bit;
    return NULL;
}

static const char *read_other_bits(int64_t mask, const cw_json *value, int64_t *flags)
{
    int64_t bits = 0;
    const char *fault = cw_events_read_int(value, &bits);
    if (bits & mask)
        *flags = cw_or(*flags, 0) | (bits & mask);
    return fault;
}

static const char *read_pairs(const cw_json *value, cw_symbol *symbol, cw_symbols *symbols)
{
    if (value->type != CW_JSON_OBJECT)
        return value->type == CW_JSON_STRING ? read_text(value, symbol, symbols)
                                             : "must be an object";
    cw_array text = {0};
    CW_JSON_EACH (pair, value) {
        bool is_boolean = pair->type == CW_JSON_TRUE || pair->type == CW_JSON_FALSE;
        if (!has_text(pair) && !is_boolean)
            continue;
        const char *word = pair->type == CW_JSON_TRUE ? "true" : "false";
        cw_bytes setting = is_boolean ? (cw_bytes){word, strlen(word)} : pair->text;
        cw_array_append(&text, pair->key.data, pair->key.size);
        cw_array_append(&text, "=", 1);
        cw_array_append(&text, setting.data, setting.size);
        cw_array_append(&text, "\n", 1);
    }
    *symbol = cw_symbols_add_bytes(symbols, text.count ? text.items : "", text.count);
    cw_array_free(&text);
    return NULL;
}

static const char *read_label(const char *const *words, const cw_json *value, cw_symbol *symbol,
                              cw_symbols *symbols)
{
    const char *word = words[cw_events_find_word(words, value)];
    if (!word)
        return read_text(value, symbol, symbols);
    *symbol = cw_symbols_add(symbols, word);
    return NULL;
}

static const char *read_op_type(const cw_json *value, cw_symbol *symbol, cw_symbols *symbols)
{
    char text[SHORT_TEXT_SIZE];
    const char *fault = read_text(value, symbol, symbols);
    if (fault || cw_op_type_of(*symbol) != CW_OTHER_TYPE || !copy_short(value, text))
        return fault;
    const char *spelling = cw_op_type_spelling(text);
    if (spelling != text)
        *symbol = cw_symbols_add(symbols, spelling);
    return NULL;
}

/* Such as 0000:3b:00.0. */
static bool is_pci_address(const char *text)
{
    return !text[strspn(text, "0123456789abcdefABCDEF:.")] && strchr(text, ':') &&
           strchr(text, '.');
}

static const char *read_device(const cw_json *value, cw_process *process, cw_symbols *symbols)
{
    enum {
        SHORTEST_UUID = 16
    };
    char text[SHORT_TEXT_SIZE];
    const char *fault = cw_events_read_int(value, &process->device);
    if (!fault || value->type != CW_JSON_STRING || !copy_short(value, text))
        return fault;
    if (is_pci_address(text))
        return read_text(value, &process->device_pci, symbols);
    if (strlen(text) >= SHORTEST_UUID)
        return read_text(value, &process->device_uuid, symbols);
    const char *index = text;
    while (isalpha((unsigned char)*index))
        index++;
    index += strspn(index, ":-_ ");
    if (cw_decimal_parse((cw_bytes){index, strlen(index)}, &process->device) != CW_DECIMAL_OK)
        return "is not an index, a UUID or a PCI address";
    return NULL;
}

const char *cw_events_read_field(const cw_events_field *field, const cw_json *value, void *record,
                                 cw_symbols *symbols)
{
    int64_t *slot = (int64_t *)record + field->index;
    if (value->type == CW_JSON_NULL)
        return NULL;
    switch (field->style) {
    case CW_AS_INT:
        return cw_events_read_int(value, slot);
    case CW_AS_REAL:
        return read_real(value, slot);
    case CW_AS_TEXT:
        return read_text(value, slot, symbols);
    case CW_AS_ID:
        return read_id(value, slot);
    case CW_AS_WORD:
        return read_word(field->words, value, slot);
    case CW_AS_WORD_LIST:
        return read_word_list(field->words, value, slot);
    case CW_AS_FLAG:
        return read_flag(field->mask, value, slot);
    case CW_AS_OTHER_BITS:
        return read_other_bits(field->mask, value, slot);
    case CW_AS_PAIRS:
        return read_pairs(value, slot, symbols);
    case CW_AS_LABEL:
        return read_label(field->words, value, slot, symbols);
    case CW_AS_OP_TYPE:
        return read_op_type(value, slot, symbols);
    case CW_AS_DEVICE:
        return read_device(value, record, symbols);
    }
    return NULL;
}
