/* RapidsMPF's text report, from the lines that the view has worded: one report for each rank. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/views/request.h"
#include "cli/render/answer.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"

typedef struct {
    const cw_canvas *canvas;
    cw_array rows; /* cw_value: those of the rank at hand. */
    bool has_written;
} report;

static void *begin(const cw_canvas *canvas)
{
    if (cw_canvas_column(canvas, "entry") == CW_NO_COLUMN)
        return NULL;
    report *self = cw_alloc(sizeof *self);
    self->canvas = canvas;
    return self;
}

/* The caller frees it. */
static char *safe_field(const cw_value *row, const char *key)
{
    const char *text = cw_field_text(row, key);
    return cw_safe_text(text ? text : "");
}

static size_t widest_label(const report *self)
{
    size_t widest = 0;
    CW_EACH (const cw_value, row, &self->rows) {
        char *label = safe_field(row, "entry");
        if (!cw_field_is(row, "section", "memory"))
            widest = cw_wider(widest, cw_text_width(label));
        free(label);
    }
    return widest;
}

static void begin_memory(FILE *out)
{
    fputs("\nMemory Profiling\n"
          "----------------\n"
          "Legends:\n"
          "  ncalls - how often the scope ran.\n"
          "  peak   - the most memory that it held.\n"
          "  g-peak - the most that the process held meanwhile.\n"
          "  accum  - all that it allocated.\n"
          "  max    - its largest allocation.\n"
          "\nOrdered by: peak (descending)\n\n",
          out);
    fprintf(out, "%8s%12s%12s%12s%12s  %s\n", "ncalls", "peak", "g-peak", "accum", "max",
            "filename:lineno(name)");
}

static void forget_rows(report *self)
{
    CW_EACH (cw_value, row, &self->rows)
        cw_value_free(row);
    cw_array_free(&self->rows);
}

static void write_report(void *state)
{
    report *self = state;
    FILE *out = self->canvas->options.terminal.stream;
    const cw_query *query = self->canvas->options.query;
    int64_t rank = cw_field_integer(self->rows.items, "rank");
    fputs(self->has_written ? "\n" : "", out);
    self->has_written = true;
    if (rank != CW_NULL && (!query || cw_query_argument(query, "by")))
        fprintf(out, "Statistics (rank %ld):\n", (long)rank);
    else
        fputs("Statistics:\n", out);
    size_t widest = widest_label(self);
    bool is_in_memory = false;
    CW_EACH (const cw_value, row, &self->rows) {
        char *label = safe_field(row, "entry"), *text = safe_field(row, "text");
        if (cw_field_is(row, "section", "memory")) {
            if (!is_in_memory)
                begin_memory(out);
            is_in_memory = true;
            fprintf(out, "%s  %s\n", text, label);
        } else {
            fprintf(out, " - %s:  %*s%s\n", label, (int)(widest - cw_text_width(label)), "", text);
        }
        free(label);
        free(text);
    }
    forget_rows(self);
}

static void take_row(void *state, const cw_value *cells)
{
    report *self = state;
    cw_value row = cw_row_of(self->canvas->columns, self->canvas->column_count, cells);
    if (self->rows.count &&
        cw_field_integer(self->rows.items, "rank") != cw_field_integer(&row, "rank"))
        write_report(self);
    *CW_PUSH(&self->rows, cw_value) = row;
}

static void release(void *state)
{
    forget_rows(state);
    free(state);
}

const cw_renderer cw_counters_renderer = {begin, take_row, write_report, release};
