/* One rank's row of the communication matrix: what was measured, plus what the usual algorithm of
 * each collective would have sent where the source gives nothing per peer. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/summary.h"

typedef enum {
    CW_PATTERN_RING,   /* To the next member. */
    CW_PATTERN_CHAIN,  /* Along the members, from or to the root. */
    CW_PATTERN_DIRECT, /* Straight to whom it is for. */
    CW_PATTERN_COUNT,
} cw_pattern;

extern const char *const cw_pattern_names[CW_PATTERN_COUNT];

typedef struct {
    int64_t dst;
    int64_t count;
    int64_t measured_bytes; /* CW_NULL if no sizes are known. */
    double modelled_bytes;
    int patterns; /* A bit for each that was assumed. */
    double timed_bytes;
    int64_t time_ns;
    cw_symbol link; /* The one that carried most. */
} cw_cell;

typedef struct {
    const cw_catalog *catalog;
    cw_map orders;    /* Each group's members in order, listed when first needed. */
    cw_map cells;     /* cw_cell, of the latest row. */
    cw_map by_link;   /* Bytes by destination and link, for choosing a cell's link. */
    int64_t unplaced; /* Operations whose peers or pattern are not known. */
} cw_matrix;

void cw_matrix_init(cw_matrix *matrix, const cw_catalog *catalog);
void cw_matrix_free(cw_matrix *matrix);

/* Fills `cells`, ordered by destination, from all the link totals of one rank. */
void cw_matrix_row(cw_matrix *matrix, const cw_link_total *totals, size_t count);
