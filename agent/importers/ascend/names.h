/* What the names of the profiler's files and folders say. */
#pragma once

#include "agent/importers/format.h"

/* Whether the last part of `path`, less any ".gz", matches the extended glob `pattern`. */
bool cw_ascend_is_called(const char *path, const char *pattern);

cw_path_kind cw_ascend_judge_path(const char *path);

/* Whether the profiler makes a folder of this name inside a capture's. */
bool cw_ascend_is_inner_folder(const char *path);

/* These look at the last part of `path`, and give CW_NULL if it has no such number. */

/* As the profiler writes it, in profiler_info_3.json. */
int64_t cw_ascend_stated_rank(const char *path);

/* That, or as people write it, in rank3 or trace-rank_3.json. */
int64_t cw_ascend_named_rank(const char *path);

/* In trace_view_3.json, but not a date. */
int64_t cw_ascend_final_number(const char *path);

int64_t cw_ascend_slice_number(const char *path);
