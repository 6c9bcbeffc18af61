#include "common/json_sink.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/unicode.h"

enum { /* Of a real, with the zeros at its end. */
    FEWEST_DIGITS = 15,
    MOST_DIGITS = 17,
};

static void append_character(cw_array *text, char character)
{
    *CW_PUSH(text, char) = character;
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* JSON is often read in a terminal, so every control is escaped, and not just those that must be.
 */
static void append_string(cw_array *text, const char *string)
{
    append_character(text, '"');
    while (*string) {
        size_t plain = 0;
        while (is_plain(string[plain]))
            plain++;
        cw_array_append(text, string, plain);
        string += plain;
        if (!*string)
            break;
        cw_character next = cw_character_at(string);
        char escape[sizeof "\\u10ffff"];
        if (next.code == '"' || next.code == '\\')
            cw_array_append_text(text, "\\");
        if (!next.valid)
            cw_array_append_text(text, "?");
        else if (cw_is_control(next.code))
            cw_array_append(text, escape,
                            (size_t)snprintf(escape, sizeof escape, "\\u%04x", next.code));
        else
            cw_array_append(text, string, next.size);
        string += next.size;
    }
    append_character(text, '"');
}

/* Writes `digits` with a point before the last `decimals` of them, and no zeros at the end of
 * those. */
static void append_decimal(cw_array *text, bool is_negative, uint64_t digits, int decimals)
{
    for (; decimals && digits % 10 == 0; decimals--)
        digits /= 10;
    char room[32], *end = room + sizeof room, *first = end;
    do {
        *--first = (char)('0' + digits % 10);
        digits /= 10;
        if (--decimals == 0)
            *--first = '.';
    } while (digits || decimals >= 0);
    if (is_negative)
        *--first = '-';
    cw_array_append(text, first, (size_t)(end - first));
}

typedef unsigned __int128 wide;

static wide power_of_ten(int exponent)
{
    wide power = 1;
    for (uint64_t square = 10; exponent; exponent /= 2, square *= square)
        power *= exponent % 2 ? square : 1;
    return power;
}

/* Gives what append_real() would, for a magnitude from 1e-4 to below 1e15. In that range the exact
 * products fit 128 bits, and it takes a tenth of the time of printing and reading back. */
static void append_ordinary_real(cw_array *text, double real)
{
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(fabs(real), &exponent) * 0x1p53);
    int shift = 53 - exponent;
    int decimals = FEWEST_DIGITS - 1 - (int)floor((exponent - 1) * (M_LN2 / M_LN10));
    decimals -= mantissa * power_of_ten(decimals) >> shift >= power_of_ten(FEWEST_DIGITS);
    for (int count = FEWEST_DIGITS;; count++, decimals++) {
        wide scale = power_of_ten(decimals), exact = mantissa * scale;
        /* To the nearest, and from halfway to the even one. */
        wide digits = (exact + ((wide)1 << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift;
        /* It reads back the same within half the gap to the next double, which is `scale` here, or
         * half that below a power of two. */
        wide rounded = digits << shift;
        wide error = rounded >= exact ? rounded - exact
                                      : (exact - rounded) << (mantissa == UINT64_C(1) << 52);
        if (error * 2 < scale || count == MOST_DIGITS) {
            append_decimal(text, real < 0, (uint64_t)digits, decimals);
            return;
        }
    }
}

static void append_real(cw_array *text, double real)
{
    if (real == 0) {
        cw_array_append_text(text, signbit(real) ? "-0" : "0");
    } else if (fabs(real) >= 1e-4 && fabs(real) < 1e15) {
        append_ordinary_real(text, real);
    } else {
        char number[32];
        for (int digits = FEWEST_DIGITS; digits <= MOST_DIGITS; digits++) {
            snprintf(number, sizeof number, "%.*g", digits, real);
            if (strtod(number, NULL) == real)
                break;
        }
        cw_array_append_text(text, number);
    }
}

static void append_field(cw_array *text, size_t index, const char *key, const cw_value *value)
{
    if (index)
        append_character(text, ',');
    if (key) {
        append_string(text, key);
        append_character(text, ':');
    }
    cw_json_append(text, value);
}

void cw_json_append(cw_array *text, const cw_value *value)
{
    bool is_object = value->type == CW_VALUE_OBJECT;
    switch (value->type) {
    case CW_VALUE_NULL:
        cw_array_append_text(text, "null");
        break;
    case CW_VALUE_INT:
        append_decimal(text, value->integer < 0,
                       value->integer < 0 ? -(uint64_t)value->integer : (uint64_t)value->integer,
                       0);
        break;
    case CW_VALUE_REAL:
        append_real(text, value->real);
        break;
    case CW_VALUE_TEXT:
        append_string(text, value->text);
        break;
    case CW_VALUE_LIST:
    case CW_VALUE_OBJECT:
        cw_array_append_text(text, is_object ? "{" : "[");
        for (size_t i = 0; i < value->count; i++)
            append_field(text, i, is_object ? value->items[i].key : NULL, &value->items[i]);
        cw_array_append_text(text, is_object ? "}" : "]");
        break;
    }
}

static cw_error *take_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    cw_json_sink *json = (cw_json_sink *)sink;
    json->columns = columns;
    json->column_count = count;
    return NULL;
}

static cw_error *take_row(cw_sink *sink, const cw_value *cells)
{
    cw_json_sink *json = (cw_json_sink *)sink;
    json->line.count = 0;
    cw_array_append_text(&json->line, json->row_count++ ? ",\n{" : "[\n{");
    for (size_t i = 0; i < json->column_count; i++)
        append_field(&json->line, i, json->columns[i].name, &cells[i]);
    cw_array_append_text(&json->line, "}");
    return json->write(json->context, json->line.items, json->line.count);
}

static cw_error *drop_note(cw_sink *sink, const char *text)
{
    (void)sink, (void)text;
    return NULL;
}

void cw_json_sink_init(cw_json_sink *json, cw_write_fn *write, void *context)
{
    *json = (cw_json_sink){
        .sink = {take_columns, take_row, drop_note}, .write = write, .context = context};
}

cw_error *cw_json_sink_finish(cw_json_sink *json)
{
    const char *end = json->row_count ? "\n]\n" : "[]\n";
    return json->write(json->context, end, strlen(end));
}

void cw_json_sink_free(cw_json_sink *json)
{
    cw_array_free(&json->line);
}
