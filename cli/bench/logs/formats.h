/* The forms in which the suites write their results. */
#pragma once

#include "agent/importers/input.h"
#include "cli/bench/logs/draft.h"

typedef void cw_format_reader(cw_input *input, cw_log_reading *reading);

/* The first byte that is no white space, or 0. */
char cw_first_sign(cw_bytes head);
bool cw_head_has(cw_bytes head, const char *text);

/* Each gives the reader for a file that begins so, or NULL. */
cw_format_reader *cw_nccl_json_reader(cw_bytes head);
cw_format_reader *cw_rccl_records_reader(cw_bytes head);

/* Any other file is searched for what the suites print. Returns a digest of its lines. */
uint64_t cw_read_text_log(cw_input *input, cw_log_reading *reading);
