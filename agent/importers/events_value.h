/* Reads the value of one field of the events file. */
#pragma once

#include "agent/importers/events_layout.h"
#include "agent/importers/json_line.h"

/* Both return NULL, or static text to put after the field's name, such as "must be a number", and
 * then change nothing. Null stands for absent. */
const char *cw_events_read_int(const cw_json *value, int64_t *number);
const char *cw_events_read_field(const cw_events_field *field, const cw_json *value, void *record,
                                 cw_symbols *symbols);

/* The index of a string in `words`, whatever its case, or that of the NULL which ends them. */
size_t cw_events_find_word(const char *const *words, const cw_json *value);
