/* Every record of an attempt, in its canonical form, as blocks. */
#pragma once

#include "aggregator/data/dataset.h"

/* Gives blocks of at most 2 MiB, which are borrowed: definitions and losses, then events by band,
 * window and rank, then the processes' latest live state. */
CW_MUST_USE cw_error *cw_export(cw_dataset *dataset,
                                cw_error *(*emit)(void *context, const void *block, size_t size),
                                void *context);
