/* What filing does for an operation besides storing it: it notes the member, adds the operation to
 * its match, and marks the other windows that this changes. */
#pragma once

#include "aggregator/ingest/filing.h"

/* `slice` is that of its start. The rank's own row of the catalog is up to date. */
CW_MUST_USE cw_error *cw_file_op(cw_filing *filing, const cw_op *op, const cw_rank *rank,
                                 int64_t slice);

/* Does all that is to do, storing included, if cw_file_op() has had a call of the same kind in this
 * round and the catalog has nothing to learn from this one. Otherwise leaves `*is_filed` false. */
CW_MUST_USE cw_error *cw_file_known_op(cw_filing *filing, const cw_op *op, bool *is_filed);
