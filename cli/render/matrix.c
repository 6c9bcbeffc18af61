/* The matrix as a heat map. Whether it fits is known only at the end, so each row is added both to
 * a grid of ranks and to one of hosts, and the finest that fits is drawn. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/views/request.h"
#include "cli/render/heat_map.h"
#include "cli/render/heat_picks.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"
#include "proto/model.h"

enum {
    WIDTH_IN_A_PIPE = 120,
    MOST_PATTERNS = 8,
    MOST_TRANSPORTS = 26, /* Each has a letter. */
};

enum {
    SRC,
    DST,
    SRC_HOST,
    DST_HOST,
    BASELINE_SRC_HOST,
    BASELINE_DST_HOST,
    BASIS,
    PATTERN,
    TRANSPORT,
    BASELINE_TRANSPORT,
    BASELINE_BASIS,
    OP_NAME,
    SEQ,
    OWN, /* Each of these three is a size, followed by a time and a bandwidth. */
    BASELINE = OWN + 3,
    DIFFERENCE = BASELINE + 3,
    COLUMN_COUNT = DIFFERENCE + 3,
};

/* clang-format off */
static const char *const column_names[COLUMN_COUNT] = {
    "src", "dst", "src_host", "dst_host", "baseline_src_host", "baseline_dst_host",
    "basis", "pattern", "transport", "baseline_transport", "baseline_basis", "op_name", "seq",
    "size_mb", "time_ms", "bandwidth_gb_s",
    "baseline_size_mb", "baseline_time_ms", "baseline_bandwidth_gb_s",
    "diff_size_mb", "diff_time_ms", "diff_bandwidth_gb_s",
};
/* clang-format on */

typedef struct {
    cw_terminal terminal;
    cw_heat_subject subject;
    bool by_host; /* The rows are folded already. */
    size_t columns[COLUMN_COUNT];
    cw_grid ranks;
    cw_grid hosts;
    size_t unplaced; /* Rows without a usable source or destination. */
    bool has_modelled, has_measured;
    cw_array patterns, transports; /* Of char *. */
    cw_heat_picks picks;
} matrix;

static bool is_word(const char *text, const char *word)
{
    return text && word && strcmp(text, word) == 0;
}

static void read_subject(matrix *self, const cw_output_options *options)
{
    const cw_query *query = options->query ? options->query : &(cw_query){0};
    const char *pick = cw_query_argument(query, "pick");
    self->by_host = is_word(cw_query_argument(query, "by"), "host");
    self->subject = (cw_heat_subject){
        .value = options->heat_value,
        .is_difference = self->columns[DIFFERENCE] != CW_NO_COLUMN,
        .pick = is_word(pick, "total") ? NULL : pick,
        .has_range = cw_query_argument(query, "min") || cw_query_argument(query, "max"),
        .transports = &self->transports,
    };
}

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
    read_subject(self, &canvas->options);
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
static cw_amount amount_of(const cw_value *cells, const size_t columns[3])
{
    double time_ms = cw_cell_number(cells, columns[1]);
    double bandwidth = cw_cell_number(cells, columns[2]);
    double weight = isnan(bandwidth) ? NAN : time_ms > 0 ? time_ms : 1;
    return (cw_amount){cw_cell_number(cells, columns[0]), time_ms, bandwidth * weight, weight};
}

/* Counted from 1. It is 0 if the row names none, or there are too many to tell apart. */
static size_t number_transport(matrix *self, const cw_value *cells)
{
    const char *now = cw_cell_text(cells, self->columns[TRANSPORT]);
    const char *before = cw_cell_text(cells, self->columns[BASELINE_TRANSPORT]);
    if (self->subject.value != CW_HEAT_TRANSPORT || (!now && !before))
        return 0;
    cw_array text = {0};
    if (self->subject.is_difference && !is_word(now, before)) {
        cw_text_add_safely(&text, before ? before : "none");
        cw_text_add(&text, ">");
    }
    cw_text_add_safely(&text, now ? now : "none");
    char *name = cw_text_finish(&text);
    size_t index = 0, count = self->transports.count;
    while (index < count && strcmp(*CW_AT(&self->transports, char *, index), name) != 0)
        index++;
    if (index == count && count < MOST_TRANSPORTS)
        *CW_PUSH(&self->transports, char *) = name;
    else
        free(name);
    return index < MOST_TRANSPORTS ? index + 1 : 0;
}

static cw_traffic traffic_of(matrix *self, const cw_value *cells)
{
    return (cw_traffic){
        .own = amount_of(cells, &self->columns[OWN]),
        .baseline = amount_of(cells, &self->columns[BASELINE]),
        .difference = amount_of(cells, &self->columns[DIFFERENCE]),
        .transport = number_transport(self, cells),
        .transport_mb = fmax(cw_cell_number(cells, self->columns[OWN]), 0),
        .modelled = is_word(cw_cell_text(cells, self->columns[BASIS]), "modelled") ||
                    is_word(cw_cell_text(cells, self->columns[BASELINE_BASIS]), "modelled"),
    };
}

static void remember_pick(matrix *self, const cw_value *cells, const cw_grid_end ends[2])
{
    const char *name = cw_cell_text(cells, self->columns[OP_NAME]);
    if (!name)
        return;
    char *labels[2];
    for (int i = 0; i < 2; i++)
        labels[i] = self->by_host && ends[i].host ? cw_strdup(ends[i].host)
                                                  : cw_format("%" PRId64, ends[i].rank);
    cw_heat_picks_add(&self->picks, name, cw_cell_number(cells, self->columns[SEQ]), labels[0],
                      labels[1]);
    free(labels[0]);
    free(labels[1]);
}

static bool is_rank(double number)
{
    return number >= 0 && number < (double)CW_MAX_RANKS;
}

/* A cell that only the baseline has is drawn on the baseline's hosts. */
static const char *host_of(const matrix *self, const cw_value *cells, int own, int baseline)
{
    const char *host = cw_cell_text(cells, self->columns[own]);
    return host ? host : cw_cell_text(cells, self->columns[baseline]);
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
    cw_grid_end src = {(int64_t)src_rank, host_of(self, cells, SRC_HOST, BASELINE_SRC_HOST)};
    cw_grid_end dst = {(int64_t)dst_rank, host_of(self, cells, DST_HOST, BASELINE_DST_HOST)};
    cw_traffic traffic = traffic_of(self, cells);
    cw_grid_add(&self->ranks, src, dst, &traffic);
    cw_grid_add(&self->hosts, src, dst, &traffic);
    remember_pick(self, cells, (cw_grid_end[]){src, dst});
    const char *pattern = cw_cell_text(cells, self->columns[PATTERN]);
    if (traffic.modelled && pattern)
        remember_patterns(self, pattern);
    self->has_modelled |= traffic.modelled;
    self->has_measured |= !traffic.modelled;
}

static const cw_grid *choose_grid(matrix *self)
{
    size_t width = self->terminal.width;
    cw_grid_sort(&self->ranks);
    cw_grid_sort(&self->hosts);
    if (!self->by_host && !self->ranks.block_shift && cw_heat_map_fits(&self->ranks, width))
        return &self->ranks;
    if (self->hosts.lines.items.count > (self->by_host ? 0 : 1) &&
        cw_heat_map_fits(&self->hosts, width))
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
                 marked               ? "~"
                 : self->has_measured ? "Some cells are"
                                      : "Every cell is");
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
    if (self->subject.pick)
        cw_text_add(&text, " A folded cell sums its picks.");
    return cw_text_finish(&text);
}

static void finish(void *state)
{
    matrix *self = state;
    if (self->ranks.lines.items.count) {
        const cw_grid *grid = choose_grid(self);
        bool marked = cw_heat_map_draw(grid, &self->terminal, &self->subject);
        if (self->has_modelled)
            write_remark(self, explain_modelled(self, marked));
        if (grid->block_shift || (grid->by_host && !self->by_host))
            write_remark(self, explain_folding(self, grid));
        else
            cw_heat_picks_write(&self->picks, &self->terminal);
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
    cw_texts_free(&self->transports);
    cw_heat_picks_free(&self->picks);
    free(self);
}

const cw_renderer cw_matrix_renderer = {begin, row, finish, release};
