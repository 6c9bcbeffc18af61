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

/* Finds or adds it. A new one changes its group. */
cw_membership *cw_stage_membership(cw_filing *filing, cw_symbol group, int64_t rank);

/* Raises `winner`, a field of the catalog, to the record's origin. A source of higher precedence
 * displaces what a lower one has said of the rank. */
void cw_stage_origin(cw_filing *filing, int64_t *winner, const cw_record *record);

/* Puts the records so far into the round's write, which bounds their memory. */
void cw_staging_put_chunks(cw_filing *filing);

/* Roughly how many bytes it takes for what has to wait until cw_staging_put(). */
size_t cw_staging_size(const cw_filing *filing);

/* Puts the chunks and the dirty marks into the round's write, and tells the detectors. */
CW_MUST_USE cw_error *cw_staging_put(cw_filing *filing);
