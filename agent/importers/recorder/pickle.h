/* Python's pickles, protocols 2 to 5, as far as they hold plain data. Nothing is ever imported,
 * called or built: an opcode that would do so ends the reading. */
#pragma once

#include "agent/importers/json_stream.h"

/* Whether `head` begins as such a pickle does. */
bool cw_is_pickle(cw_bytes head);

/* Hands a pickle to a reader of JSON, as cw_json_stream() would hand over the same data. Tuples and
 * sets are arrays, bytes are strings, and a number that is a key becomes its text. NaN, infinity
 * and integers of more than 64 bits are null.
 *
 * Returns only errors of `take`. `damage`, which the caller owns, becomes NULL or why the pickle
 * cannot be read. Values may have been taken before that showed. */
CW_MUST_USE cw_error *cw_pickle_stream(cw_input *input, const cw_json_reader *reader,
                                       cw_error **damage);
