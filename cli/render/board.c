#include "cli/render/board.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/cell.h"
#include "cli/render/incident_text.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"
#include "common/plural.h"

enum {
    GAP = 2,
    NARROWEST_NAME = 8,
    USUAL_NAME = 24, /* A longer name is shortened before any column is left out. */
};

typedef enum {
    JOB,
    STATE,
    RANKS,
    STEP,
    STEP_TIME,
    WAITING,
    DROPPED,
    INCIDENTS,
    COLUMNS,
} column;

static const struct {
    const char *title;
    const char *key;
} columns[COLUMNS] = {
    {"JOB", "job"},
    {"STATE", "state"},
    {"RANKS", "ranks"},
    {"STEP", "step"},
    {"STEP TIME", "step_time_ms"},
    {"WAITING", "waiting_percent"},
    {"DROPPED", "dropped"},
    {"INCIDENTS", "open_incidents"},
};

static const column least_needed_first[] = {INCIDENTS, RANKS, WAITING, DROPPED, STEP, STEP_TIME};

static char *cell_text(const cw_value *row, column which)
{
    if (!row)
        return cw_strdup(columns[which].title);
    cw_array text = {0};
    double number = cw_field_number(row, columns[which].key);
    if (which == STEP_TIME && !isnan(number))
        cw_add_duration(&text, number / 1e3);
    else if (which == WAITING && !isnan(number))
        cw_text_addf(&text, "%.0f%%", number);
    else
        cw_cell_add(&text, cw_field_value(row, columns[which].key), "", 0);
    double stalled_s = which == STATE ? cw_field_number(row, "stalled_s") : NAN;
    if (!isnan(stalled_s) && !cw_field_is(row, "state", "stalled"))
        cw_text_add(&text, ", stalled");
    if (stalled_s >= 100) {
        cw_text_add(&text, " ");
        cw_add_duration(&text, stalled_s);
    } else if (!isnan(stalled_s)) {
        cw_text_addf(&text, " %.0f s", stalled_s);
    }
    return cw_text_finish(&text);
}

static void widen(size_t widths[COLUMNS], const cw_value *row)
{
    for (column which = 0; which < COLUMNS; which++) {
        char *text = cell_text(row, which);
        widths[which] = cw_wider(widths[which], cw_text_width(text));
        free(text);
    }
}

/* A column that is left out gets the width 0. */
static void fit(size_t widths[COLUMNS], size_t width)
{
    size_t name = widths[JOB] < USUAL_NAME ? widths[JOB] : USUAL_NAME, others = 0;
    for (column which = STATE; which < COLUMNS; which++)
        others += GAP + widths[which];
    for (size_t i = 0; i < CW_COUNT(least_needed_first) && name + others > width; i++) {
        others -= GAP + widths[least_needed_first[i]];
        widths[least_needed_first[i]] = 0;
    }
    size_t room = width > others + NARROWEST_NAME ? width - others : NARROWEST_NAME;
    widths[JOB] = widths[JOB] < room ? widths[JOB] : room;
}

/* The heading for a NULL row. */
static char *job_text(const cw_value *row, const size_t widths[COLUMNS])
{
    cw_array text = {0};
    size_t owed = 0;
    for (column which = 0; which < COLUMNS; which++) {
        if (!widths[which])
            continue;
        char *cell = cell_text(row, which);
        cw_text_shorten(cell, widths[which]);
        size_t padding = widths[which] - cw_text_width(cell);
        bool is_figure = which > STATE;
        cw_text_addf(&text, "%*s%s", (int)(owed + (is_figure ? padding : 0)), "", cell);
        owed = GAP + (is_figure ? 0 : padding);
        free(cell);
    }
    return cw_text_finish(&text);
}

/* What matters most comes first, for a narrow window cuts the line. */
static char *incident_text(const cw_value *incident)
{
    cw_array text = {0};
    double percent = cw_field_number(incident, "recoverable_percent");
    cw_text_add(&text, "  ");
    cw_cell_add(&text, cw_field_value(incident, "kind"), "", 0);
    if (!isnan(percent))
        cw_text_addf(&text, ", costs %.0f%%", percent);
    if (cw_field_text(incident, "confidence") && !cw_field_is(incident, "confidence", "high")) {
        cw_text_add(&text, ", ");
        cw_cell_add(&text, cw_field_value(incident, "confidence"), "", 0);
        cw_text_add(&text, " confidence");
    }
    cw_text_add(&text, ": ");
    cw_cell_add(&text, cw_field_value(incident, "summary"), "", 0);
    return cw_text_finish(&text);
}

static const char *job_style(const cw_value *row)
{
    if (cw_field_is(row, "state", "stalled") || cw_field_is(row, "state", "failed"))
        return CW_STYLE_ALARM;
    if (cw_field_is(row, "state", "silent"))
        return CW_STYLE_WARNING;
    if (cw_field_integer(row, "open_incidents") > 0)
        return CW_STYLE_BOLD;
    return cw_field_is(row, "state", "running") ? "0" : CW_STYLE_FAINT;
}

static void add_job(cw_board *board, const cw_value *row, const size_t widths[COLUMNS])
{
    const char *job = cw_field_text(row, "job");
    *CW_PUSH(&board->lines, cw_board_line) =
        (cw_board_line){job_text(row, widths), job_style(row), job, NULL};
    cw_value incidents = cw_field_list(row, "incidents");
    for (size_t i = 0; i < incidents.count; i++) {
        const cw_value *incident = &incidents.items[i];
        *CW_PUSH(&board->lines, cw_board_line) = (cw_board_line){
            incident_text(incident), cw_incident_style(cw_field_text(incident, "kind"), true), job,
            cw_field_text(incident, "id")};
    }
}

static char *totals_of(const cw_array *rows)
{
    static const char *const states[] = {"stalled", "failed", "silent", "running"};
    int64_t open = 0;
    CW_EACH (const cw_value, row, rows)
        open += cw_or(cw_field_integer(row, "open_incidents"), 0);
    cw_array text = {0};
    cw_text_addf(&text, "%" PRId64 " open incident%s; %zu job%s", open, cw_plural((uint64_t)open),
                 rows->count, cw_plural(rows->count));
    for (size_t i = 0; i < CW_COUNT(states); i++) {
        size_t count = 0;
        CW_EACH (const cw_value, row, rows)
            count += cw_field_is(row, "state", states[i]);
        if (count)
            cw_text_addf(&text, ", %zu %s", count, states[i]);
    }
    return cw_text_finish(&text);
}

cw_board cw_board_of(const cw_array *rows, size_t width)
{
    size_t widths[COLUMNS] = {0};
    widen(widths, NULL);
    CW_EACH (const cw_value, row, rows)
        widen(widths, row);
    if (width)
        fit(widths, width);
    cw_board board = {totals_of(rows), job_text(NULL, widths), {0}};
    CW_EACH (const cw_value, row, rows)
        add_job(&board, row, widths);
    return board;
}

void cw_board_free(cw_board *board)
{
    CW_EACH (cw_board_line, line, &board->lines)
        free(line->text);
    cw_array_free(&board->lines);
    free(board->heading);
    free(board->totals);
    *board = (cw_board){0};
}

/* The renderer prints one frame. */

typedef struct {
    const cw_terminal *terminal;
    cw_answer answer;
} frame;

static void *begin(const cw_canvas *canvas)
{
    if (canvas->options.wide || cw_canvas_column(canvas, "incidents") == CW_NO_COLUMN)
        return NULL;
    frame *self = cw_alloc(sizeof *self);
    *self = (frame){&canvas->options.terminal, cw_answer_new()};
    cw_sink *sink = &self->answer.sink;
    cw_error_free(sink->columns(sink, canvas->columns, canvas->column_count));
    return self;
}

static void row(void *state, const cw_value *cells)
{
    cw_sink *sink = &((frame *)state)->answer.sink;
    cw_error_free(sink->row(sink, cells));
}

static void finish(void *state)
{
    const frame *self = state;
    const cw_terminal *terminal = self->terminal;
    cw_board board = cw_board_of(&self->answer.rows, terminal->width);
    cw_write_paragraph(terminal, CW_STYLE_BOLD, board.heading, 0, 0);
    CW_EACH (const cw_board_line, line, &board.lines)
        cw_write_paragraph(terminal, line->style, line->text, 2 * GAP,
                           line->id ? terminal->width : 0);
    fputc('\n', terminal->stream);
    cw_write_wrapped(terminal->stream, board.totals, 0, 0, terminal->width);
    cw_board_free(&board);
}

static void release(void *state)
{
    cw_answer_free(&((frame *)state)->answer);
    free(state);
}

const cw_renderer cw_board_renderer = {begin, row, finish, release};
