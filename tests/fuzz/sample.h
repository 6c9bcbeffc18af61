/* A small simulated job with records of every kind, for seeds and for targets to damage. */
#pragma once

#include "proto/model.h"

/* Every `shape` gives a job, with its own layout, fault and kinds of record. The caller frees it.
 */
cw_records cw_fuzz_sample(uint64_t shape);

/* Appends the records as a block that is not compressed, so that each byte means something. */
void cw_fuzz_plain_block(const cw_records *records, cw_array *bytes);
