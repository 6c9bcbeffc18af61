/* What the cells of a heat map mean, and how one is written. */
#pragma once

#include "cli/render/grid.h"
#include "cli/render/heat_scale.h"
#include "cli/render/output.h"

/* All is borrowed. */
typedef struct {
    cw_heat_value value;
    bool is_difference;         /* From the baseline. */
    const char *pick;           /* Such as "top1"; NULL for totals. */
    bool has_range;             /* So an empty cell may have traffic. */
    const cw_array *transports; /* Harmless texts (char *), as cw_traffic counts them. */
} cw_heat_subject;

typedef struct {
    const cw_heat_subject *subject;
    const cw_terminal *terminal;
    cw_heat_scale scale;
    int decimals;
    bool has_empty, has_unknown, has_measured;
} cw_heat_cells;

/* Call this for every cell before any is written. `traffic` is NULL for an empty one. */
void cw_heat_cells_survey(cw_heat_cells *cells, const cw_traffic *traffic);

const char *cw_heat_unit(const cw_heat_subject *subject);

/* The cell in full. The caller frees it. */
char *cw_heat_cell_text(const cw_heat_cells *cells, const cw_traffic *traffic);

/* For cw_style_begin(). */
const char *cw_heat_cell_style(const cw_heat_cells *cells, const cw_traffic *traffic);

/* The cell in two columns. */
void cw_heat_write_shade(const cw_heat_cells *cells, const cw_traffic *traffic);

/* Whether shades have a ~ on modelled cells. Where all are, marks would only hide the picture. */
bool cw_heat_shades_are_marked(const cw_heat_cells *cells);

void cw_heat_write_key(const cw_heat_cells *cells, bool in_full);
