/* Statistics as the lines of RapidsMPF's text report, in its units and with its rounding. */
#pragma once

#include "aggregator/analysis/counters/statistic.h"
#include "aggregator/analysis/phrase.h"

/* "17.50 GiB" and "2.76 us". NaN is "-". */
cw_phrase cw_binary_size_phrase(double bytes);
cw_phrase cw_seconds_phrase(double seconds);

/* Either of those by the unit, or else the bare number and the unit's text. */
cw_phrase cw_figure_phrase(double figure, cw_symbol unit, const cw_symbols *symbols);

/* One line without its label, for a statistic that has been interpreted. */
cw_phrase cw_statistic_phrase(const cw_statistic *statistic, const cw_symbols *symbols);

typedef struct {
    const char *label;             /* Borrowed from the symbols. */
    const cw_statistic *statistic; /* Of a throughput, its bytes. NULL if a part is missing. */
    cw_phrase text;
} cw_entry;

/* Appends an entry (cw_entry) for each statistic of the map, or each three of a throughput, by
 * label; then the memory records, the largest peak first. All must have been interpreted. With
 * `shows_rates`, an entry ends in its rate. */
void cw_list_entries(const cw_map *statistics, cw_symbols *symbols, bool shows_rates,
                     cw_array *entries);
