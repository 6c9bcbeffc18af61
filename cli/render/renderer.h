/* One way to draw a table. cli/render/output.c picks one, calls it and checks the stream. */
#pragma once

#include "cli/render/output.h"

/* What is being drawn, and where. It outlives the renderer. */
typedef struct {
    cw_output_options options;
    const cw_column *columns;
    size_t column_count;
} cw_canvas;

typedef struct {
    /* Returns the state for the other calls, or NULL if the columns do not suit this renderer. */
    void *(*begin)(const cw_canvas *canvas);
    void (*row)(void *state, const cw_value *cells);
    void (*finish)(void *state); /* Not called if the answer broke off. */
    void (*free)(void *state);
} cw_renderer;

extern const cw_renderer cw_table_renderer, cw_matrix_renderer, cw_report_renderer;
extern const cw_renderer cw_json_renderer, cw_csv_renderer, cw_document_renderer;
extern const cw_renderer cw_timeline_renderer, cw_comparison_renderer, cw_findings_renderer;
extern const cw_renderer cw_incidents_renderer, cw_board_renderer;
extern const cw_renderer cw_counters_renderer, cw_rapidsmpf_renderer;

#define CW_NO_COLUMN SIZE_MAX

size_t cw_canvas_column(const cw_canvas *canvas, const char *name);

/* NULL and NaN for a cell of another type, and for CW_NO_COLUMN. */
const char *cw_cell_text(const cw_value *cells, size_t column);
double cw_cell_number(const cw_value *cells, size_t column);
