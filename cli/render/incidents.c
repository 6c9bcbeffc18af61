/* A paragraph for each incident. One that is alone is shown in full, and a long list is cut. */
#include <stdlib.h>

#include "cli/render/incident_text.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"

enum {
    MOST_OPEN = 20,
    MOST_CLOSED = 5,
};

typedef struct {
    const cw_canvas *canvas;
    cw_value first; /* Held until it is known whether it is alone. */
    size_t open, closed, shown;
} list;

static void *begin(const cw_canvas *canvas)
{
    if (cw_canvas_column(canvas, "summary") == CW_NO_COLUMN)
        return NULL;
    list *self = cw_alloc(sizeof *self);
    self->canvas = canvas;
    return self;
}

static void show(list *self, const cw_value *incident, bool in_full)
{
    const cw_terminal *terminal = &self->canvas->options.terminal;
    fputs(self->shown++ ? "\n" : "", terminal->stream);
    cw_write_incident(terminal, incident, cw_incident_label(incident), in_full);
}

static void row(void *state, const cw_value *cells)
{
    list *self = state;
    bool wide = self->canvas->options.wide;
    cw_value incident = cw_row_of(self->canvas->columns, self->canvas->column_count, cells);
    bool fits = cw_field_is(&incident, "state", "open") ? ++self->open <= MOST_OPEN
                                                        : ++self->closed <= MOST_CLOSED;
    if (self->open + self->closed == 1) {
        self->first = incident;
        return;
    }
    if (!self->shown)
        show(self, &self->first, wide);
    if (fits || wide)
        show(self, &incident, wide);
    cw_value_free(&incident);
}

static void finish(void *state)
{
    list *self = state;
    const cw_terminal *terminal = &self->canvas->options.terminal;
    if (!self->shown) {
        show(self, &self->first, true);
        return;
    }
    if (self->canvas->options.wide)
        return;
    cw_array text = {0};
    cw_text_addf(&text, "%zu open and %zu closed", self->open, self->closed);
    if (self->shown < self->open + self->closed)
        cw_text_addf(&text, ", of which %zu are shown", self->shown);
    cw_text_add(&text, ". --id ID shows one with its chain and evidence, and --wide all.");
    char *line = cw_text_finish(&text);
    fputc('\n', terminal->stream);
    cw_write_wrapped(terminal->stream, line, 0, 0, terminal->width);
    free(line);
}

static void release(void *state)
{
    list *self = state;
    cw_value_free(&self->first);
    free(self);
}

const cw_renderer cw_incidents_renderer = {begin, row, finish, release};
