#include "cli/render/cell.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/render/text.h"
#include "common/clock.h"

enum {
    USUAL_DECIMALS = 3,
    MOST_DECIMALS = 6,
    MOST_DECIMALS_OF_SECONDS = 8,
    SHORTEST_RANGE = 3,
    SHORTEST_STRIDE = 9, /* Fewer are easier to read in full. */
};

static const struct {
    const char *unit;
    const char *suffix;
    int decimals;
} units[] = {
    {"GB/s", "_gb_s", 2}, {"us", "_us", 1},     {"ms", "_ms", 3},   {"s", "_s", 3},
    {"MB", "_mb", 3},     {"%", "_percent", 1}, {"B", "_bytes", 0}, {"ratio", "_ratio", 3},
};

int cw_decimals_for(const char *unit, double largest)
{
    int decimals = USUAL_DECIMALS;
    for (size_t i = 0; i < CW_COUNT(units); i++) {
        if (strcmp(units[i].unit, unit) == 0)
            decimals = units[i].decimals;
    }
    /* A share near zero is just that, whereas small sizes and times still need comparing. */
    if (largest == 0 || strcmp(unit, "%") == 0 || strcmp(unit, "ratio") == 0)
        return decimals;
    while (decimals < MOST_DECIMALS && fabs(largest) * pow(10, decimals) < 10)
        decimals++;
    while (decimals > 1 && fabs(largest) * pow(10, decimals) >= 1e7)
        decimals--;
    return decimals;
}

int cw_decimals_between(const char *unit, double smallest, double largest)
{
    int decimals = cw_decimals_for(unit, largest);
    while (strcmp(unit, "s") == 0 && smallest > 0 && decimals < MOST_DECIMALS_OF_SECONDS &&
           smallest * pow(10, decimals) < 100)
        decimals++;
    return decimals;
}

static void add_integer(cw_array *text, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    cw_text_add(text, digits);
}

static void add_real(cw_array *text, double value, int decimals)
{
    char digits[48];
    double step = fabs(value) < 1 ? pow(10, -decimals) : 0;
    if (fabs(value) >= 1e15)
        snprintf(digits, sizeof digits, "%.3e", value);
    else if (value != 0 && fabs(value) < step / 2)
        snprintf(digits, sizeof digits, "%s%.*f", value > 0 ? "<" : ">-", decimals, step);
    else
        snprintf(digits, sizeof digits, "%.*f", decimals, value);
    cw_text_add(text, digits);
}

static void add_time(cw_array *text, int64_t time_ns)
{
    time_t seconds = time_ns / CW_SECOND;
    struct tm local;
    char date[40];
    if (localtime_r(&seconds, &local) && strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", &local))
        cw_text_add(text, date);
    else
        add_integer(text, time_ns);
}

/* How many of the first items are integers that rise by equal steps. */
static size_t progression_length(const cw_value *items, size_t count, int64_t *stride)
{
    size_t length = 1;
    for (; length < count; length++) {
        const cw_value *before = &items[length - 1], *item = &items[length];
        if (before->type != CW_VALUE_INT || item->type != CW_VALUE_INT)
            break;
        int64_t step = cw_minus(item->integer, before->integer);
        if (step <= 0 || (length > 1 && step != *stride))
            break;
        *stride = step;
    }
    return length;
}

static void add_inner(cw_array *text, const cw_value *value)
{
    bool nested = value->type == CW_VALUE_LIST || value->type == CW_VALUE_OBJECT;
    cw_text_add(text, nested ? "(" : "");
    cw_cell_add(text, value, "", USUAL_DECIMALS);
    cw_text_add(text, nested ? ")" : "");
}

static void add_list(cw_array *text, const cw_value *items, size_t count)
{
    if (!count)
        cw_text_add(text, "none");
    for (size_t i = 0; i < count; i++) {
        cw_text_add(text, i ? "," : "");
        add_inner(text, &items[i]);
        int64_t stride = 0;
        size_t length = progression_length(items + i, count - i, &stride);
        if (length < (stride == 1 ? SHORTEST_RANGE : SHORTEST_STRIDE))
            continue;
        if (stride == 1)
            cw_text_add(text, "-");
        else
            cw_text_addf(text, ",%" PRId64 ",...,", items[i + 1].integer);
        i += length - 1;
        add_integer(text, items[i].integer);
    }
}

/* "difference 1.500 ms". A field called name speaks for itself. */
static void add_field(cw_array *text, const cw_value *field)
{
    const char *unit;
    char *key = cw_safe_text(field->key ? field->key : "name");
    key[cw_name_stem(key, &unit)] = '\0';
    if (strcmp(key, "name") != 0)
        cw_text_addf(text, "%s ", key);
    free(key);
    if (field->type == CW_VALUE_REAL)
        add_real(text, field->real, cw_decimals_for(unit, field->real));
    else
        add_inner(text, field);
    if (*unit && field->type != CW_VALUE_NULL)
        cw_text_addf(text, " %s", unit);
}

static void add_object(cw_array *text, const cw_value *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool after_name = i == 1 && fields[0].key && strcmp(fields[0].key, "name") == 0;
        cw_text_add(text, after_name ? ": " : i ? ", " : "");
        add_field(text, &fields[i]);
    }
}

void cw_cell_add(cw_array *text, const cw_value *value, const char *unit, int decimals)
{
    switch (value->type) {
    case CW_VALUE_NULL:
        cw_text_add(text, "-");
        break;
    case CW_VALUE_INT:
        (strcmp(unit, "time") == 0 ? add_time : add_integer)(text, value->integer);
        break;
    case CW_VALUE_REAL:
        if (strcmp(unit, "raw") == 0)
            cw_text_addf(text, "%g", value->real);
        else
            add_real(text, value->real, decimals);
        break;
    case CW_VALUE_TEXT:
        cw_text_add_safely(text, value->text);
        break;
    case CW_VALUE_LIST:
        add_list(text, value->items, value->count);
        break;
    case CW_VALUE_OBJECT:
        add_object(text, value->items, value->count);
        break;
    }
}

bool cw_cell_has_details(const cw_value *value)
{
    return value->type == CW_VALUE_OBJECT || (value->type == CW_VALUE_LIST && value->count &&
                                              value->items[0].type == CW_VALUE_OBJECT);
}

void cw_cell_add_details(cw_array *text, const cw_value *value)
{
    bool is_list = value->type == CW_VALUE_LIST;
    for (size_t i = 0; i < (is_list ? value->count : value->count > 0); i++) {
        cw_text_add(text, "    ");
        cw_cell_add(text, is_list ? &value->items[i] : value, "", USUAL_DECIMALS);
        cw_text_add(text, "\n");
    }
}

size_t cw_name_stem(const char *name, const char **unit)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < CW_COUNT(units); i++) {
        size_t suffix = strlen(units[i].suffix);
        if (length > suffix && strcmp(name + length - suffix, units[i].suffix) == 0) {
            *unit = units[i].unit;
            return length - suffix;
        }
    }
    *unit = "";
    return length;
}
