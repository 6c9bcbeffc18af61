/* Ranks the operations of each cell of the matrix by bandwidth, and picks one. */
#pragma once

#include "aggregator/analysis/matrix.h"

/* A place is N for the Nth highest, -N for the Nth lowest, or this. */
#define CW_MIDDLE 0

/* What one operation put into one cell. */
typedef struct {
    cw_cell cell;
    int64_t step;
    int64_t order; /* Of equal bandwidths, the lower order ranks higher. */
    cw_symbol group, name, type;
    int64_t seq;      /* CW_NULL for a vendor's figure. */
    int64_t unstated; /* For a vendor's middle: about how many more operations it stands for. */
} cw_sample;

typedef struct {
    int64_t place;
    cw_map cells, sets;  /* Private. */
    size_t sample_count; /* Held at present. */
    size_t limit;
    /* What qualifies the answer: */
    int64_t untimed;   /* operations that have no bandwidth, once for each of their cells, */
    int64_t too_few;   /* cells that have no operation at the place, */
    int64_t undecided; /* cells for which a vendor's summary does not keep enough, */
    int64_t estimated; /* cells whose middle is estimated from those of several of its sets, */
    bool is_thinned;   /* and whether operations were forgotten to bound memory. */
} cw_picker;

void cw_picker_init(cw_picker *picker, int64_t place);
void cw_picker_free(cw_picker *picker);

void cw_picker_add_op(cw_picker *picker, const cw_cell *cell, const cw_op *op);

/* For CW_METRIC_CELL and CW_METRIC_PICK. In both, `cell` holds that operation or figure alone. */
void cw_picker_add_figure(cw_picker *picker, const cw_cell *cell, const cw_reported *figure);

/* Appends each cell's pick (cw_sample) by key, and forgets the cells. */
void cw_picker_take(cw_picker *picker, cw_array *picks);
