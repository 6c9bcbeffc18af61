/* JSON, by the same code as the HTTP API. */
#include <stdlib.h>

#include "cli/render/renderer.h"
#include "common/json_sink.h"
#include "common/memory.h"

/* Never fails, and so neither does the sink: our caller checks the stream. */
static cw_error *write_text(void *stream, const char *text, size_t size)
{
    fwrite(text, 1, size, stream);
    return NULL;
}

static void *begin(const cw_canvas *canvas)
{
    cw_json_sink *json = cw_alloc(sizeof *json);
    cw_json_sink_init(json, write_text, canvas->options.terminal.stream);
    cw_error_free(json->sink.columns(&json->sink, canvas->columns, canvas->column_count));
    return json;
}

static void row(void *state, const cw_value *cells)
{
    cw_sink *sink = state;
    cw_error_free(sink->row(sink, cells));
}

static void finish(void *json)
{
    cw_error_free(cw_json_sink_finish(json));
}

static void release(void *json)
{
    cw_json_sink_free(json);
    free(json);
}

const cw_renderer cw_json_renderer = {begin, row, finish, release};
