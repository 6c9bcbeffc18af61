/* Reads NCCL's INFO log of any number of processes, whole or as it grows: docs/sources.md.
 * What it finds is kept, which is little, and is sent once the census has given ranks. */
#pragma once

#include "agent/importers/input.h"
#include "agent/importers/nccl/census.h"

typedef struct cw_nccl_log cw_nccl_log;

/* The census is borrowed. Unless `pid` is CW_NULL, other processes' lines are passed over. */
cw_nccl_log *cw_nccl_log_new(cw_nccl_census *census, int64_t pid);

/* For when its census has been merged into another. */
void cw_nccl_log_move(cw_nccl_log *log, cw_nccl_census *census);

/* Accepts NULL. */
void cw_nccl_log_free(cw_nccl_log *log);

/* `input` holds its next whole lines. `name` is for warnings. */
void cw_nccl_log_read(cw_nccl_log *log, const char *name, cw_input *input,
                      const cw_import_options *options);

/* About how many bytes of memory it holds. */
size_t cw_nccl_log_weight(const cw_nccl_log *log);

/* How many of its processes have that standing in the census. */
size_t cw_nccl_log_count(const cw_nccl_log *log, cw_nccl_standing standing);

/* Sends all that is known of each ranked process that has news. The errors are those of
 * options->batch. */
CW_MUST_USE cw_error *cw_nccl_log_send(cw_nccl_log *log, const cw_import_options *options,
                                       cw_import_totals *totals);
