/* What filing gathers in one round: records by window, and the windows whose summaries change. */
#pragma once

#include "aggregator/ingest/filing.h"

void cw_staging_init(cw_filing *filing);

/* Forgets what was gathered, and leaves it ready for the next round. */
void cw_staging_clear(cw_filing *filing);

/* `record` is one of `filing->incoming`, and begins in `slice`. */
void cw_stage_record(cw_filing *filing, cw_kind kind, const cw_record *record, int64_t slice);

/* The summary of the rank's window changes, whether or not it gets records. */
void cw_stage_window(cw_filing *filing, int64_t rank, int64_t slice);

/* All of the rank's summaries change, and what the detectors made of it. */
void cw_stage_rank(cw_filing *filing, int64_t rank);

/* Whether a match is complete depends on its group's size and on who reports, so the summaries of
 * all its members change with those. */
void cw_stage_group(cw_filing *filing, cw_symbol group);

/* Puts the chunks and the dirty marks into the round's write, and tells the detectors. */
CW_MUST_USE cw_error *cw_staging_put(cw_filing *filing);
