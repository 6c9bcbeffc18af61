/* Describes a struct made of int64_t fields alone, so that one codec and one merge serve every kind
 * of record and summary. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/symbols.h"

typedef enum {
    CW_FIELD_INT,
    CW_FIELD_SYMBOL,
    CW_FIELD_REAL, /* The bits of a double: see cw_real_bits(). */
} cw_field_type;

/* How two rows with the same key become one. */
typedef enum {
    CW_FOLD_MAX,
    CW_FOLD_MIN,
    CW_FOLD_SUM,
    CW_FOLD_OR,
} cw_fold;

typedef struct {
    const char *name;
    uint32_t tag; /* Names the column in stored and sent blocks: never changed, never reused. */
    cw_field_type type;
    cw_fold fold;
    /* If not 0, blocks hold what it exceeds the field by that lies so many places before it.
     * Like the tag, which field that is never changes. */
    uint32_t base;
} cw_field;

typedef struct {
    const char *name;
    uint32_t tag;
    const cw_field *fields; /* In the order of the struct. */
    size_t field_count;
    size_t key_count; /* Leading fields that identify a row, for tables that are folded. */
} cw_schema;

#define CW_BASE(type, field, other)                                                                \
    ((offsetof(type, field) - offsetof(type, other)) / sizeof(int64_t))

/* Defines the schema `variable` of `type` and checks that no field is left out. */
#define CW_SCHEMA(variable, type, schema_name, schema_tag, keys, ...)                              \
    static const cw_field variable##_fields[] = {__VA_ARGS__};                                     \
    _Static_assert(sizeof variable##_fields / sizeof(cw_field) == sizeof(type) / sizeof(int64_t),  \
                   "one entry for each field of " #type);                                          \
    const cw_schema variable = {schema_name, schema_tag, variable##_fields,                        \
                                sizeof(type) / sizeof(int64_t), keys}

static inline size_t cw_row_size(const cw_schema *schema)
{
    return schema->field_count * sizeof(int64_t);
}

/* Sets every field to CW_NULL. */
void cw_row_clear(const cw_schema *schema, void *row);

/* Folds the fields after the key. The result does not depend on the order of folding. */
void cw_row_fold(const cw_schema *schema, void *into, const void *from);

/* A total order over all fields, from the field `first` on. */
int cw_row_compare(const cw_schema *schema, const void *a, const void *b, size_t first);

/* Copies the text of the row's symbols. */
void cw_symbols_copy_row(cw_symbols *to, const cw_symbols *from, const cw_schema *schema,
                         const void *row);

int64_t cw_real_bits(double value);
double cw_real_from_bits(int64_t bits);
