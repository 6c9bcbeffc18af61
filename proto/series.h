/* A dense form of operations, for the store. docs/formats.md gives the bytes.
 *
 * A training job makes the same few calls again and again. So operations that differ only in their
 * times, numbers and sizes form a *series*. Its first operation is its *head*, which the caller
 * keeps in a block. Of every other, only the errors of some predictions are kept. */
#pragma once

#include "common/error.h"
#include "proto/model.h"

enum {
    CW_MAX_SERIES_OPS = 1 << 16 /* In one call. */
};

/* Appends the heads (cw_op) of `ops` to `heads`, and all the rest to `bytes`. Any operations will
 * do. They pack best if each rank's lie together, in the order in which it recorded them. */
void cw_series_encode(const cw_array *ops, cw_array *heads, cw_array *bytes);

/* Appends the same operations to `ops`, in the same order, or nothing after an error. */
CW_MUST_USE cw_error *cw_series_decode(const void *data, size_t size, const cw_array *heads,
                                       cw_array *ops);
