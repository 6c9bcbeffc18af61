/* Counters in the shape of RapidsMPF's write_json(). By rank it is an array of such objects, each
 * with its rank. */
#include <stdlib.h>

#include "aggregator/views/request.h"
#include "cli/render/answer.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"
#include "common/json_sink.h"

enum {
    WRITERS_DIGITS = 6,
    MOST_DIGITS = 15, /* Further ones are the noise of summing. */
};

typedef struct {
    const cw_canvas *canvas;
    FILE *out;
    bool by_rank;
    bool is_open, is_in_memory;
    size_t members; /* Of the inner object at hand. */
    int64_t rank;
} writer;

static void *begin(const cw_canvas *canvas)
{
    if (cw_canvas_column(canvas, "value") == CW_NO_COLUMN)
        return NULL;
    writer *self = cw_alloc(sizeof *self);
    const cw_query *query = canvas->options.query;
    *self = (writer){.canvas = canvas,
                     .out = canvas->options.terminal.stream,
                     .by_rank = query && cw_query_argument(query, "by")};
    fputs(self->by_rank ? "[" : "", self->out);
    return self;
}

/* As the library writes it, and with more digits where it would lose some. */
static void write_real(FILE *out, const char *key, double real)
{
    char text[32] = "null";
    if (isfinite(real)) {
        snprintf(text, sizeof text, "%.*g", MOST_DIGITS, real);
        double wanted = strtod(text, NULL);
        int digits = WRITERS_DIGITS;
        do {
            snprintf(text, sizeof text, "%.*g", digits++, real);
        } while (strtod(text, NULL) != wanted && digits <= MOST_DIGITS);
    }
    fprintf(out, "%s: %s", key, text);
}

static void write_whole(FILE *out, const char *key, const cw_value *value)
{
    if (value->type == CW_VALUE_INT)
        fprintf(out, "%s: %ld", key, (long)value->integer);
    else if (value->type == CW_VALUE_REAL)
        fprintf(out, "%s: %.0f", key, value->real);
    else
        fprintf(out, "%s: null", key);
}

static void close_members(writer *self)
{
    fputs(self->members ? "\n  }" : "}", self->out);
    self->members = 0;
}

static void close_object(writer *self)
{
    close_members(self);
    fputs("\n}", self->out);
}

static void open_object(writer *self, int64_t rank)
{
    if (self->is_open) {
        close_object(self);
        fputs(", ", self->out);
    }
    fputs("{\n", self->out);
    if (self->by_rank)
        fprintf(self->out, "  \"rank\": %ld,\n", (long)rank);
    fputs("  \"statistics\": {", self->out);
    self->is_open = true;
    self->is_in_memory = false;
    self->rank = rank;
}

static void write_member(writer *self, const cw_value *row)
{
    cw_array name = {0};
    cw_value text = cw_text(cw_field_text(row, "name"));
    cw_json_append(&name, &text);
    fprintf(self->out, "%s\n    %.*s: {", self->members++ ? "," : "", (int)name.count,
            (const char *)name.items);
    cw_array_free(&name);
    if (self->is_in_memory) {
        write_whole(self->out, "\"num_calls\"", cw_field_value(row, "count"));
        write_whole(self->out, ", \"peak_bytes\"", cw_field_value(row, "peak_bytes"));
        write_whole(self->out, ", \"total_bytes\"", cw_field_value(row, "value"));
        write_whole(self->out, ", \"global_peak_bytes\"", cw_field_value(row, "global_peak_bytes"));
    } else {
        write_whole(self->out, "\"count\"", cw_field_value(row, "count"));
        write_real(self->out, ", \"value\"", cw_field_number(row, "value"));
        write_real(self->out, ", \"max\"", cw_field_number(row, "max"));
    }
    fputc('}', self->out);
}

static void take_row(void *state, const cw_value *cells)
{
    writer *self = state;
    cw_value row = cw_row_of(self->canvas->columns, self->canvas->column_count, cells);
    int64_t rank = cw_field_integer(&row, "rank");
    if (!self->is_open || rank != self->rank)
        open_object(self, rank);
    if (!self->is_in_memory && cw_field_is(&row, "style", "memory")) {
        close_members(self);
        fputs(",\n  \"memory_records\": {", self->out);
        self->is_in_memory = true;
    }
    write_member(self, &row);
    cw_value_free(&row);
}

static void finish(void *state)
{
    writer *self = state;
    if (!self->is_open && !self->by_rank)
        open_object(self, CW_NULL);
    if (self->is_open)
        close_object(self);
    fputs(self->by_rank ? "]\n" : "\n", self->out);
}

const cw_renderer cw_rapidsmpf_renderer = {begin, take_row, finish, free};
