/* The lines of a document, one a row. */
#include <stdlib.h>

#include "cli/render/renderer.h"
#include "common/unicode.h"

static void *begin(const cw_canvas *canvas)
{
    return cw_canvas_column(canvas, "line") == CW_NO_COLUMN ? NULL : (void *)canvas;
}

static void row(void *state, const cw_value *cells)
{
    const cw_canvas *canvas = state;
    const char *line = cw_cell_text(cells, cw_canvas_column(canvas, "line"));
    char *safe = cw_safe_text(line ? line : "");
    fprintf(canvas->options.terminal.stream, "%s\n", safe);
    free(safe);
}

static void leave(void *state)
{
    (void)state;
}

const cw_renderer cw_document_renderer = {begin, row, leave, leave};
