/* The matrix as a heat map. Whether it fits is known only at the end, so each row is added both to
 * a grid of ranks and to one of hosts, and the finest that fits is drawn. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/heat_map.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"
#include "proto/model.h"

enum {
    WIDTH_IN_A_PIPE = 120,
    MOST_PATTERNS = 8,
};

enum {
    SRC,
    DST,
    SRC_HOST,
    DST_HOST,
    SIZE,
    TIME,
    BANDWIDTH,
    BASIS,
    PATTERN,
    COLUMN_COUNT,
};

static const char *const column_names[COLUMN_COUNT] = {
    "src",   "dst",     "src_host", "dst_host", "size_mb", "time_ms", "bandwidth_gb_s",
    "basis", "pattern",
};

typedef struct {
    cw_terminal terminal;
    cw_heat_value quantity;
    size_t columns[COLUMN_COUNT];
    cw_grid ranks;
    cw_grid hosts;
    size_t unplaced; /* Rows without a usable source or destination. */
    bool has_modelled;
    cw_array patterns; /* Of char *. */
} matrix;

static void *begin(const cw_canvas *canvas)
{
    if (cw_canvas_column(canvas, "src") == CW_NO_COLUMN ||
        cw_canvas_column(canvas, "dst") == CW_NO_COLUMN)
        return NULL;
    matrix *self = cw_alloc(sizeof *self);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        self->columns[i] = cw_canvas_column(canvas, column_names[i]);
    self->terminal = canvas->options.terminal;
    if (!self->terminal.width)
        self->terminal.width = WIDTH_IN_A_PIPE;
    self->quantity = canvas->options.heat_value;
    self->ranks = cw_grid_new(false, cw_heat_map_most_lines(self->terminal.width));
    self->hosts = cw_grid_new(true, self->ranks.most_lines);
    return self;
}

static void remember_pattern(matrix *self, const char *pattern, size_t length)
{
    for (size_t i = 0; i < self->patterns.count; i++) {
        const char *known = *CW_AT(&self->patterns, char *, i);
        if (strlen(known) == length && strncmp(known, pattern, length) == 0)
            return;
    }
    if (self->patterns.count <= MOST_PATTERNS)
        *CW_PUSH(&self->patterns, char *) = cw_format("%.*s", (int)length, pattern);
}

/* A cell may have several, as in "ring+chain". */
static void remember_patterns(matrix *self, const char *patterns)
{
    for (size_t length; *patterns; patterns += length + (patterns[length] == '+')) {
        length = strcspn(patterns, "+");
        remember_pattern(self, patterns, length);
    }
}

/* Weighting by time makes a folded cell's bandwidth its timed bytes over their time. */
static cw_traffic traffic_of(const matrix *self, const cw_value *cells)
{
    const char *basis = cw_cell_text(cells, self->columns[BASIS]);
    double time_ms = cw_cell_number(cells, self->columns[TIME]);
    double bandwidth = cw_cell_number(cells, self->columns[BANDWIDTH]);
    double weight = isnan(bandwidth) ? NAN : time_ms > 0 ? time_ms : 1;
    return (cw_traffic){
        .size_mb = cw_cell_number(cells, self->columns[SIZE]),
        .time_ms = time_ms,
        .weighted_bandwidth = bandwidth * weight,
        .weight = weight,
        .modelled = basis && strcmp(basis, "modelled") == 0,
    };
}

static bool is_rank(double number)
{
    return number >= 0 && number < (double)CW_MAX_RANKS;
}

static void row(void *state, const cw_value *cells)
{
    matrix *self = state;
    double src_rank = cw_cell_number(cells, self->columns[SRC]);
    double dst_rank = cw_cell_number(cells, self->columns[DST]);
    if (!is_rank(src_rank) || !is_rank(dst_rank)) {
        self->unplaced++;
        return;
    }
    cw_grid_end src = {(int64_t)src_rank, cw_cell_text(cells, self->columns[SRC_HOST])};
    cw_grid_end dst = {(int64_t)dst_rank, cw_cell_text(cells, self->columns[DST_HOST])};
    cw_traffic traffic = traffic_of(self, cells);
    cw_grid_add(&self->ranks, src, dst, &traffic);
    cw_grid_add(&self->hosts, src, dst, &traffic);
    const char *pattern = cw_cell_text(cells, self->columns[PATTERN]);
    if (traffic.modelled && pattern)
        remember_patterns(self, pattern);
    self->has_modelled |= traffic.modelled;
}

static const cw_grid *choose_grid(matrix *self)
{
    size_t width = self->terminal.width;
    cw_grid_sort(&self->ranks);
    cw_grid_sort(&self->hosts);
    if (!self->ranks.block_shift && cw_heat_map_fits(&self->ranks, width))
        return &self->ranks;
    if (self->hosts.lines.items.count > 1 && cw_heat_map_fits(&self->hosts, width))
        return &self->hosts;
    while (self->ranks.lines.items.count > 1 && !cw_heat_map_fits(&self->ranks, width))
        cw_grid_coarsen(&self->ranks);
    cw_grid_sort(&self->ranks);
    return &self->ranks;
}

static void write_remark(const matrix *self, char *remark)
{
    cw_write_wrapped(self->terminal.stream, remark, 0, 2, self->terminal.width);
    free(remark);
}

static char *explain_modelled(const matrix *self, bool marked)
{
    cw_array text = {0};
    cw_text_addf(&text, "%s modelled, wholly or in part, rather than measured",
                 marked ? "~" : "Every cell is");
    for (size_t i = 0; i < self->patterns.count; i++) {
        cw_text_add(&text, i ? ", " : ". Assumed pattern: ");
        cw_text_add_safely(&text,
                           i < MOST_PATTERNS ? *CW_AT(&self->patterns, char *, i) : "and more");
    }
    return cw_text_finish(&text);
}

static char *explain_folding(const matrix *self, const cw_grid *grid)
{
    cw_array text = {0};
    if (grid->by_host)
        cw_text_add(&text, "Folded by host");
    else
        cw_text_addf(&text, "Folded into blocks of %" PRId64 " ranks",
                     INT64_C(1) << grid->block_shift);
    cw_text_addf(&text, " to fit %zu columns. See single ranks with --group or --list.",
                 self->terminal.width);
    return cw_text_finish(&text);
}

static void finish(void *state)
{
    matrix *self = state;
    if (self->ranks.lines.items.count) {
        const cw_grid *grid = choose_grid(self);
        bool marked = cw_heat_map_draw(grid, &self->terminal, self->quantity);
        if (self->has_modelled)
            write_remark(self, explain_modelled(self, marked));
        if (grid->by_host || grid->block_shift)
            write_remark(self, explain_folding(self, grid));
    }
    if (self->unplaced)
        write_remark(self, cw_format("Rows with an unknown end are not drawn: %zu. See --list.",
                                     self->unplaced));
}

static void release(void *state)
{
    matrix *self = state;
    cw_grid_free(&self->ranks);
    cw_grid_free(&self->hosts);
    cw_texts_free(&self->patterns);
    free(self);
}

const cw_renderer cw_matrix_renderer = {begin, row, finish, release};
