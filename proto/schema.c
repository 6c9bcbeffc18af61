#include "proto/schema.h"

#include <string.h>

#include "common/number.h"

void cw_row_clear(const cw_schema *schema, void *row)
{
    int64_t *fields = row;
    for (size_t i = 0; i < schema->field_count; i++)
        fields[i] = CW_NULL;
}

void cw_row_fold(const cw_schema *schema, void *into, const void *from)
{
    int64_t *a = into;
    const int64_t *b = from;
    for (size_t i = schema->key_count; i < schema->field_count; i++) {
        if (b[i] == CW_NULL)
            continue;
        switch (schema->fields[i].fold) {
        case CW_FOLD_MAX:
            a[i] = cw_max(a[i], b[i]);
            break;
        case CW_FOLD_MIN:
            a[i] = cw_min(a[i], b[i]);
            break;
        case CW_FOLD_SUM:
            a[i] = cw_sum(a[i], b[i]);
            break;
        case CW_FOLD_OR:
            a[i] = cw_or(a[i], 0) | b[i];
            break;
        }
    }
}

int cw_row_compare(const cw_schema *schema, const void *a, const void *b, size_t first)
{
    const int64_t *left = a, *right = b;
    for (size_t i = first; i < schema->field_count; i++) {
        if (left[i] != right[i])
            return cw_compare(left[i], right[i]);
    }
    return 0;
}

void cw_symbols_copy_row(cw_symbols *to, const cw_symbols *from, const cw_schema *schema,
                         const void *row)
{
    const int64_t *fields = row;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].type == CW_FIELD_SYMBOL)
            cw_symbols_copy(to, from, fields[i]);
    }
}

int64_t cw_real_bits(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits == CW_NULL ? 0 : bits; /* Negative zero has the bits of CW_NULL. */
}

double cw_real_from_bits(int64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
