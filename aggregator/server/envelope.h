/* What an HTTP answer with `envelope` has around its rows: the columns, and the notes in full. */
#pragma once

#include "common/json_sink.h"

/* A zeroed one is empty. */
typedef struct {
    cw_array columns; /* JSON text, */
    cw_array notes;   /* likewise. */
} cw_envelope;

/* What goes before the array of rows. */
#define CW_ENVELOPE_OPENING "{\"rows\":"

void cw_envelope_add_columns(cw_envelope *envelope, const cw_column *columns, size_t count);
void cw_envelope_add_note(cw_envelope *envelope, const char *text);

/* Writes what goes after the array. */
CW_MUST_USE cw_error *cw_envelope_close(const cw_envelope *envelope, cw_write_fn *write,
                                        void *context);

void cw_envelope_free(cw_envelope *envelope);
