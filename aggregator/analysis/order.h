/* The canonical form of a window's raw records: by rank and time, each once, and only from the
 * source that takes precedence. Everything downstream is a function of this form, which is why
 * neither the order nor the repetition of arrivals can change an answer. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/grid.h"

/* Pointers to the records of one kind, for each rank of a band. Zeroed, it is empty. */
typedef struct {
    cw_array of_rank[CW_BAND_RANKS]; /* They lie in `room`, so they must not grow. */
    cw_array room;
} cw_ordered;

/* Replaces `ordered`. The records must be of one band, and must not move while it is in use.
 * Without a catalog, all sources count. */
void cw_order_records(const cw_records *records, cw_kind kind, const cw_catalog *catalog,
                      cw_ordered *ordered);

void cw_ordered_free(cw_ordered *ordered);

/* Adds how many records of one kind each rank of the band has. */
void cw_count_by_rank(const cw_records *records, cw_kind kind, size_t counts[CW_BAND_RANKS]);
