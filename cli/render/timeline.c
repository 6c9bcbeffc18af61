/* One lane for each rank over a time axis. A letter tells the type, and colour only repeats it. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "cli/render/lane_cells.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"
#include "cli/render/time_axis.h"
#include "common/plural.h"

enum {
    USUAL_WIDTH = 120,
    NARROW_WIDTH = 50, /* Below this the lanes get the room of the shares beside them. */
    SHARE_WIDTH = 6,
    FEWEST_COLUMNS = 8,
    MOST_LANES = 64,
    QUIETEST_RANKS = 3,
};

/* By cw_op_type, and then for other types. */
static const char letters[CW_LANE_KINDS + 1] = "AGDTVBUHCWSRPXYZO";
static const int colors[CW_LANE_KINDS] = {39,  78,  214, 177, 141, 227, 117, 151, 180,
                                          250, 203, 218, 209, 44,  185, 147, 245};

typedef struct {
    int64_t step;
    double start;
} step_start;

typedef struct {
    const cw_canvas *canvas;
    size_t rank, op, seq, step, start, elapsed, anchor, untimed; /* The table's columns. */
    cw_array ops;
    cw_map steps;
    char *names[CW_LANE_KINDS]; /* NULL for a kind that does not occur. */
    bool has_pending;
    double end_ms, anchor_ms;
    size_t shown;      /* Operations that the zoom takes. */
    cw_time_axis axis; /* Set when all rows have come. */
} timeline;

static void *begin(const cw_canvas *canvas)
{
    timeline found = {.canvas = canvas,
                      .rank = cw_canvas_column(canvas, "rank"),
                      .op = cw_canvas_column(canvas, "op"),
                      .seq = cw_canvas_column(canvas, "seq"),
                      .step = cw_canvas_column(canvas, "step"),
                      .start = cw_canvas_column(canvas, "start_ms"),
                      .elapsed = cw_canvas_column(canvas, "elapsed_ms"),
                      .anchor = cw_canvas_column(canvas, "anchor"),
                      .untimed = cw_canvas_column(canvas, "untimed"),
                      .steps = CW_MAP(step_start, 1),
                      .anchor_ms = NAN};
    if (found.rank == CW_NO_COLUMN || found.start == CW_NO_COLUMN)
        return NULL;
    return memcpy(cw_alloc(sizeof found), &found, sizeof found);
}

static size_t kind_of(timeline *self, const char *type)
{
    size_t kind = cw_op_type_of(cw_symbol_of(type));
    while (kind >= CW_OTHER_TYPE && kind + 1 < CW_LANE_KINDS && self->names[kind] &&
           strcmp(self->names[kind], type) != 0)
        kind++;
    if (!self->names[kind])
        self->names[kind] = cw_strdup(kind + 1 < CW_LANE_KINDS ? type : "others");
    return kind;
}

static void row(void *state, const cw_value *cells)
{
    timeline *self = state;
    const char *type = cw_cell_text(cells, self->op);
    const cw_output_options *options = &self->canvas->options;
    double start = cw_cell_number(cells, self->start) - options->zoom_from_ms;
    bool is_untimed = cw_cell_number(cells, self->untimed) == 1;
    double end = start + (is_untimed ? 0 : cw_cell_number(cells, self->elapsed));
    double edge = options->zoom_to_ms ? options->zoom_to_ms - options->zoom_from_ms : INFINITY;
    if (cells[self->rank].type != CW_VALUE_INT || isnan(start) || !type)
        return;
    cw_lane_op *op = CW_PUSH(&self->ops, cw_lane_op);
    if (start >= edge || (start < 0 && end <= 0)) { /* Its rank still gets a lane. */
        *op = (cw_lane_op){cells[self->rank].integer, 0, 0, CW_LANE_KINDS, NAN};
        return;
    }
    *op = (cw_lane_op){cells[self->rank].integer, fmax(start, 0), end > edge ? edge : end,
                       kind_of(self, type), cw_cell_number(cells, self->seq)};
    self->shown++;
    self->has_pending |= isnan(end);
    self->end_ms = isinf(edge) ? fmax(self->end_ms, fmax(start, end)) : edge;
    if (cw_cell_number(cells, self->anchor) == 1 && end <= edge)
        self->anchor_ms = end;
    if (self->step != CW_NO_COLUMN && cells[self->step].type == CW_VALUE_INT) {
        bool added;
        step_start *known = cw_map_insert(&self->steps, &cells[self->step].integer, &added);
        known->start = added ? start : fmin(known->start, start);
    }
}

static void write_marks(timeline *self)
{
    const cw_time_axis *axis = &self->axis;
    if (self->steps.items.count) {
        cw_map_sort(&self->steps);
        cw_axis_write_label(axis, "step");
        size_t at = 0;
        CW_EACH (const step_start, step, &self->steps.items)
            cw_axis_place(
                axis, &at, step->start,
                cw_phrase_of("%c%ld", step->start < 0 ? '<' : '|', (long)step->step).text);
        fputc('\n', axis->terminal->stream);
    }
    if (!isnan(self->anchor_ms)) {
        cw_axis_write_label(axis, "");
        cw_axis_place(axis, &(size_t){0}, self->anchor_ms - axis->column_ms * 1e-9, "v");
        fputc('\n', axis->terminal->stream);
    }
}

static void begin_kind_style(const timeline *self, size_t kind, bool is_full)
{
    cw_style_begin(self->axis.terminal,
                   cw_phrase_of(is_full ? "0;38;5;16;48;5;%d" : "0;38;5;%d", colors[kind]).text);
}

static void write_lane(const timeline *self, const cw_lane *lanes, size_t count)
{
    FILE *stream = self->axis.terminal->stream;
    cw_axis_write_label(
        &self->axis,
        count == 1 ? cw_phrase_of("%ld", (long)lanes->rank).text
                   : cw_phrase_of("%ld-%ld", (long)lanes->rank, (long)lanes[count - 1].rank).text);
    cw_lane_cell *cells = cw_lane_cells(lanes, count, self->axis.columns, self->axis.column_ms);
    if (count == 1)
        cw_lane_mark_ops(lanes, cells, self->axis.columns, self->axis.column_ms);
    char before = 0;
    for (size_t i = 0; i < self->axis.columns; i++) {
        size_t kind = cw_lane_cell_kind(&cells[i]);
        bool is_empty = kind == CW_LANE_KINDS, is_full = cells[i].busy >= CW_FULL_CELL;
        char letter = (char)(is_empty  ? cells[i].pending ? '>' : '.'
                             : is_full ? letters[kind]
                                       : tolower(letters[kind]));
        if (letter != before && is_empty)
            cw_style_begin(self->axis.terminal, cells[i].pending ? "0" : "0;" CW_STYLE_FAINT);
        else if (letter != before)
            begin_kind_style(self, kind, is_full);
        before = letter;
        fputc(cells[i].mark ? cells[i].mark : letter, stream);
    }
    cw_style_end(self->axis.terminal);
    free(cells);
    double busy = 0;
    for (size_t i = 0; i < count; i++)
        busy += lanes[i].busy / (double)count;
    if (self->axis.width >= NARROW_WIDTH)
        fprintf(stream, "%*.0f%%", SHARE_WIDTH - 1, 100 * busy / self->end_ms);
    fputc('\n', stream);
}

static void write_words(const timeline *self, cw_phrase words)
{
    cw_write_wrapped(self->axis.terminal->stream, words.text, 0, 0, self->axis.width);
}

static void write_legend(const timeline *self)
{
    FILE *stream = self->axis.terminal->stream;
    size_t at = 0;
    for (size_t kind = 0; kind < CW_LANE_KINDS; kind++) {
        if (!self->names[kind])
            continue;
        char *name = cw_safe_text(self->names[kind]);
        cw_text_shorten(name, self->axis.width - 2);
        size_t width = 2 + cw_text_width(name);
        bool fits = at && at + 2 + width <= self->axis.width;
        fputs(fits ? "  " : "\n", stream);
        at = fits ? at + 2 + width : width;
        begin_kind_style(self, kind, true);
        fputc(letters[kind], stream);
        cw_style_end(self->axis.terminal);
        fprintf(stream, " %s", name);
        free(name);
    }
    fputc('\n', stream);
    write_words(
        self,
        cw_phrase_of(
            "A capital is a column at least half in operations, a small "
            "letter less, a dot none. | begins the next operation, and a number is its seq.%s%s%s",
            self->has_pending ? " > never ended." : "",
            isnan(self->anchor_ms) ? "" : " v is the aligned end.",
            self->axis.width < NARROW_WIDTH ? ""
                                            : " On the right, the lane's time in operations."));
}

static int by_busy(const void *left, const void *right)
{
    const cw_lane *a = left, *b = right;
    return a->busy != b->busy ? (a->busy > b->busy) - (a->busy < b->busy)
                              : cw_compare(a->rank, b->rank);
}

/* A mean would hide the one rank that comes late, and so spends least time in operations. */
static void write_quietest(const timeline *self, cw_array *lanes)
{
    cw_array_sort(lanes, sizeof(cw_lane), by_busy);
    write_words(self, cw_phrase_of("The ranks with the least time in operations:"));
    for (size_t i = 0; i < QUIETEST_RANKS; i++)
        write_lane(self, CW_AT(lanes, cw_lane, i), 1);
}

static void lay_out(timeline *self, int64_t highest_rank, bool is_folded)
{
    const cw_output_options *options = &self->canvas->options;
    int64_t width = options->terminal.width ? (int64_t)options->terminal.width : USUAL_WIDTH;
    int64_t digits = (int64_t)strlen(cw_phrase_of("%ld", (long)highest_rank).text);
    int64_t label_width = cw_max(is_folded ? 2 * digits + 1 : digits, sizeof "step" - 1);
    int64_t columns =
        cw_max(width - label_width - 1 - (width < NARROW_WIDTH ? 0 : SHARE_WIDTH), FEWEST_COLUMNS);
    self->end_ms = fmax(self->end_ms, 1e-6 * (double)columns); /* A nanosecond to a column. */
    self->axis = (cw_time_axis){&options->terminal,
                                (size_t)width,
                                (size_t)label_width,
                                (size_t)columns,
                                self->end_ms / (double)columns,
                                options->zoom_from_ms};
}

static void finish(void *state)
{
    timeline *self = state;
    if (!self->shown) {
        fputs("no operations in that range\n", self->canvas->options.terminal.stream);
        return;
    }
    cw_array lanes = cw_sort_into_lanes(&self->ops);
    size_t block = 1;
    while (!self->canvas->options.wide &&
           lanes.count > block * (block == 1 ? MOST_LANES : MOST_LANES / 2))
        block *= 2;
    lay_out(self, CW_AT(&lanes, cw_lane, lanes.count - 1)->rank, block > 1);
    write_words(self, cw_phrase_of("%zu operation%s on %zu rank%s in %s; a column is %s",
                                   self->shown, cw_plural(self->shown), lanes.count,
                                   cw_plural(lanes.count), cw_time_phrase(self->end_ms * 1e6).text,
                                   cw_time_phrase(self->axis.column_ms * 1e6).text));
    if (block > 1)
        write_words(self, cw_phrase_of("A lane is the mean of %zu ranks; --wide draws each, and "
                                       "--group picks some",
                                       block));
    fputc('\n', self->axis.terminal->stream);
    write_marks(self);
    for (size_t i = 0; i < lanes.count; i += block)
        write_lane(self, CW_AT(&lanes, cw_lane, i), (size_t)cw_min(block, lanes.count - i));
    if (block > 1)
        write_quietest(self, &lanes);
    cw_axis_write_scale(&self->axis);
    write_legend(self);
    cw_array_free(&lanes);
}

static void release(void *state)
{
    timeline *self = state;
    for (size_t kind = 0; kind < CW_LANE_KINDS; kind++)
        free(self->names[kind]);
    cw_array_free(&self->ops);
    cw_map_free(&self->steps);
    free(self);
}

const cw_renderer cw_timeline_renderer = {begin, row, finish, release};
