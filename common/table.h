/* Every answer is a table. A view writes it to a sink, row by row; the gRPC server, the HTTP server
 * and the CLI's formats are all sinks. Values are borrowed: a sink copies what it keeps. */
#pragma once

#include <math.h>
#include <stddef.h>

#include "common/error.h"
#include "common/number.h"

typedef enum {
    CW_VALUE_NULL,
    CW_VALUE_INT,
    CW_VALUE_REAL,
    CW_VALUE_TEXT,
    CW_VALUE_LIST,
    CW_VALUE_OBJECT,
} cw_value_type;

typedef struct cw_value {
    cw_value_type type;
    const char *key; /* The field's name inside an object, otherwise NULL. */
    union {
        int64_t integer;
        double real; /* Always finite. */
        const char *text;
        struct { /* A list's items or an object's fields. */
            const struct cw_value *items;
            size_t count;
        };
    };
} cw_value;

typedef struct {
    const char *name;
    cw_value_type type; /* Any cell may also be null. */
    /* "" or one of: us, ms, s, MB, B, GB/s, %, ratio, time (nanoseconds since 1970), raw (each
     * row has a unit of its own). */
    const char *unit;
    const char *help;
    bool wide; /* Left out of a text table unless asked for; always in JSON and CSV. */
} cw_column;

/* Calls come in this order: columns once, then rows and notes in any mix. After an error from the
 * sink or from the producer there are no more. Implementations embed this as their first member. */
typedef struct cw_sink {
    /* `columns` stays valid until the last call. */
    cw_error *(*columns)(struct cw_sink *sink, const cw_column *columns, size_t count);
    cw_error *(*row)(struct cw_sink *sink, const cw_value *cells);
    /* A sentence that qualifies the answer, such as how many events were lost. */
    cw_error *(*note)(struct cw_sink *sink, const char *text);
} cw_sink;

/* These give a null value for CW_NULL, for NaN and infinity, and for NULL. */

static inline cw_value cw_int(int64_t value)
{
    return (cw_value){.type = value == CW_NULL ? CW_VALUE_NULL : CW_VALUE_INT, .integer = value};
}

static inline cw_value cw_real(double value)
{
    return (cw_value){.type = isfinite(value) ? CW_VALUE_REAL : CW_VALUE_NULL, .real = value};
}

static inline cw_value cw_text(const char *text)
{
    return (cw_value){.type = text ? CW_VALUE_TEXT : CW_VALUE_NULL, .text = text};
}

static inline cw_value cw_list(const cw_value *items, size_t count)
{
    return (cw_value){.type = CW_VALUE_LIST, .items = items, .count = count};
}

static inline cw_value cw_object(const cw_value *fields, size_t count)
{
    return (cw_value){.type = CW_VALUE_OBJECT, .items = fields, .count = count};
}

static inline cw_value cw_keyed(const char *key, cw_value value)
{
    value.key = key;
    return value;
}
