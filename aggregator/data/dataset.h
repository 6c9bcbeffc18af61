/* One attempt, opened for reading: its catalog in memory and the way to everything else. */
#pragma once

#include "aggregator/analysis/filter.h"
#include "aggregator/data/counters.h"
#include "aggregator/data/holding.h"
#include "aggregator/data/match_cache.h"

/* Where answers have had to do without raw events that have expired. */
typedef struct {
    cw_bounds widened; /* Of the windows that were taken whole, as they could not be cut. */
    cw_bounds omitted; /* Of those whose part only raw events could give. */
    bool is_widened, is_omitted;
    bool is_summarised; /* Any part at all came from the summaries of such windows. */
} cw_shortfall;

typedef struct {
    cw_reader *reader;     /* Borrowed. */
    cw_counters *counters; /* Borrowed. NULL unless it serves a query. */
    int64_t attempt;
    cw_catalog catalog;
    cw_match_cache matches;
    cw_holding holding;
    cw_shortfall shortfall;
} cw_dataset;

/* Close it even if this fails. */
CW_MUST_USE cw_error *cw_dataset_open(cw_dataset *dataset, cw_reader *reader, int64_t attempt,
                                      cw_counters *counters);

/* The same without the groups, which are most of a catalog: for reading many attempts. */
CW_MUST_USE cw_error *cw_dataset_open_ranks(cw_dataset *dataset, cw_reader *reader, int64_t attempt,
                                            cw_counters *counters);

/* Adds the routes to the catalog, unless it has them. Neither function above does. */
CW_MUST_USE cw_error *cw_dataset_load_routes(cw_dataset *dataset);

void cw_dataset_close(cw_dataset *dataset);

/* Writes what has changed of the catalog and the matches, and the holding. */
void cw_dataset_put_changes(cw_dataset *dataset, cw_write *write);

/* Appends, in order, the bands (int64_t) that hold `rank`, or any rank for CW_NULL. */
void cw_dataset_list_bands(const cw_dataset *dataset, int64_t rank, cw_array *bands);
