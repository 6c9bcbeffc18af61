/* A dense form of operations, for blocks. docs/formats.md gives the bytes.
 *
 * A training job makes the same few calls again and again. So operations that differ only in their
 * times, numbers and sizes form a *series*, and only the errors of some predictions are kept. A new
 * series is described by how it differs from an earlier one, and starts with what that has learnt.
 */
#pragma once

#include "common/map.h"
#include "proto/model.h"
#include "proto/varint.h"

/* False where a source names each call by its number, as Ascend's profiler does. */
bool cw_series_would_repay(const cw_op *ops, size_t count);

/* Appends `count` operations to `bytes`, which name symbols by their place in `symbols`, a map of
 * cw_symbol that it adds to. Any operations will do. They pack best if each rank's lie together, in
 * the order in which it recorded them. */
void cw_series_encode(const cw_op *ops, size_t count, cw_map *symbols, cw_array *bytes);

/* Fills in the same operations. The bytes are not trusted: false if they hold no such thing. */
bool cw_series_decode(cw_cursor bytes, const cw_array *symbols, cw_op *ops, size_t count);

/* Step marks go the same way. They have no symbols. */
void cw_series_encode_marks(const cw_step *marks, size_t count, cw_array *bytes);
bool cw_series_decode_marks(cw_cursor bytes, cw_step *marks, size_t count);
