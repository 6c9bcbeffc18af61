/* Raw events. A window's records lie in one or more chunks, which are never changed, though small
 * ones are merged. A chunk begins with its count of records for each rank of the band.
 *
 * Keys go by slice before band, so new chunks come after all of a job's old ones. Among them,
 * RocksDB would rewrite the old ones again and again. */
#pragma once

#include "aggregator/analysis/window.h"
#include "aggregator/data/dataset.h"

#define CW_ALL_RANKS UINT32_MAX /* One bit for each rank of a band. */

/* `number` tells it from the window's others. Adds what it costs to the holding. */
void cw_chunk_put(cw_dataset *dataset, int64_t band, int64_t slice, int64_t number,
                  const cw_records *records, const cw_symbols *symbols, cw_write *write);

/* Sets what the chunks in `slices` cost. With a `write` it also deletes them, and takes them off
 * the holding. */
CW_MUST_USE cw_error *cw_chunks_weigh(cw_dataset *dataset, cw_range slices, cw_write *write,
                                      int64_t *bytes);

/* Sets the earliest slice from `first` on in which the band has chunks, or the latest from `first`
 * to `last`. CW_NULL if there is none. */
CW_MUST_USE cw_error *cw_chunks_next_slice(const cw_dataset *dataset, int64_t band, int64_t first,
                                           int64_t *slice);
CW_MUST_USE cw_error *cw_chunks_last_slice(const cw_dataset *dataset, int64_t band, int64_t first,
                                           int64_t last, int64_t *slice);

/* Replaces a window's chunks by one, if they are several and hold few records. A slow job's would
 * otherwise be mostly overhead. */
CW_MUST_USE cw_error *cw_chunks_merge_small(cw_dataset *dataset, int64_t band, int64_t slice,
                                            cw_write *write);

/* Receives all of a window's records of one part. It may change them. */
typedef cw_error *cw_part_fn(void *context, cw_window_part part, cw_records *records);

/* Gives the records of `ranks` in ascending parts, as few as memory allows. Every rank is in some
 * part, even if it has no records. */
CW_MUST_USE cw_error *cw_chunks_read(cw_dataset *dataset, int64_t band, int64_t slice,
                                     uint32_t ranks, cw_part_fn *visit, void *context);

/* Runs the window's analysis on its stored records. The catalog and the matches are filled in. */
CW_MUST_USE cw_error *cw_chunks_analyse(cw_dataset *dataset, cw_window window, uint32_t ranks);

/* A cw_entry_fn for the keys of carries: sets the int64_t `slice`. */
cw_error *cw_note_slice(void *slice, const cw_key *key, const void *value, size_t size);
