#include "cli/render/output.h"

#include <stdlib.h>

#include "cli/render/renderer.h"
#include "cli/render/text.h"

struct cw_output {
    cw_sink sink;
    cw_canvas canvas;
    cw_array columns; /* Copies, since the producer's are gone by the time we finish. */
    cw_array owned;   /* Of char *: the text of the columns. */
    cw_array notes;
    const cw_renderer *renderer; /* NULL until the first row. */
    void *state;
    bool has_rows;
};

static const char *keep(cw_output *output, const char *text)
{
    return *CW_PUSH(&output->owned, char *) = cw_strdup(text ? text : "");
}

static const cw_renderer *renderer_for(const cw_output_options *options)
{
    static const cw_renderer *const by_layout[] = {
        [CW_LAYOUT_TABLE] = &cw_table_renderer,
        [CW_LAYOUT_MATRIX] = &cw_matrix_renderer,
        [CW_LAYOUT_REPORT] = &cw_report_renderer,
        [CW_LAYOUT_TIMELINE] = &cw_timeline_renderer,
        [CW_LAYOUT_COMPARISON] = &cw_comparison_renderer,
        [CW_LAYOUT_FINDINGS] = &cw_findings_renderer,
        [CW_LAYOUT_INCIDENTS] = &cw_incidents_renderer,
        [CW_LAYOUT_BOARD] = &cw_board_renderer,
        [CW_LAYOUT_DOCUMENT] = &cw_document_renderer,
        [CW_LAYOUT_COUNTERS] = &cw_counters_renderer,
    };
    if (options->format == CW_FORMAT_TABLE)
        return by_layout[options->layout];
    if (options->format == CW_FORMAT_RAPIDSMPF)
        return &cw_rapidsmpf_renderer;
    return options->format == CW_FORMAT_CSV ? &cw_csv_renderer : &cw_json_renderer;
}

static void begin(cw_output *output)
{
    output->renderer = renderer_for(&output->canvas.options);
    output->state = output->renderer->begin(&output->canvas);
    if (!output->state) { /* A server of another version may send other columns. */
        output->renderer = &cw_table_renderer;
        output->state = output->renderer->begin(&output->canvas);
    }
}

static cw_error *take_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    cw_output *output = (cw_output *)sink;
    for (size_t i = 0; i < count; i++) {
        *CW_PUSH(&output->columns, cw_column) = (cw_column){
            .name = keep(output, columns[i].name),
            .type = columns[i].type,
            .unit = keep(output, columns[i].unit),
            .wide = columns[i].wide,
        };
    }
    output->canvas.columns = output->columns.items;
    output->canvas.column_count = count;
    return NULL;
}

static cw_error *take_row(cw_sink *sink, const cw_value *cells)
{
    cw_output *output = (cw_output *)sink;
    if (!output->renderer)
        begin(output);
    output->has_rows = true;
    output->renderer->row(output->state, cells);
    return cw_check_written(output->canvas.options.terminal.stream);
}

static cw_error *take_note(cw_sink *sink, const char *text)
{
    cw_output *output = (cw_output *)sink;
    *CW_PUSH(&output->notes, char *) = cw_safe_text(text);
    return NULL;
}

cw_output *cw_output_new(const cw_output_options *options)
{
    cw_output *output = cw_alloc(sizeof *output);
    output->sink = (cw_sink){take_columns, take_row, take_note};
    output->canvas.options = *options;
    return output;
}

cw_sink *cw_output_sink(cw_output *output)
{
    return &output->sink;
}

static const char *rows_word(cw_layout layout)
{
    return layout == CW_LAYOUT_INCIDENTS  ? "incidents"
           : layout == CW_LAYOUT_BOARD    ? "jobs"
           : layout == CW_LAYOUT_COUNTERS ? "counters"
                                          : "rows";
}

cw_error *cw_output_finish(cw_output *output)
{
    const cw_output_options *options = &output->canvas.options;
    if (!output->renderer && options->format != CW_FORMAT_TABLE)
        begin(output);
    if (output->renderer)
        output->renderer->finish(output->state);
    else
        fprintf(options->terminal.stream, "no %s\n", rows_word(options->layout));
    return cw_flush(options->terminal.stream);
}

bool cw_output_has_rows(const cw_output *output)
{
    return output->has_rows;
}

const cw_array *cw_output_notes(const cw_output *output)
{
    return &output->notes;
}

void cw_output_free(cw_output *output)
{
    if (!output)
        return;
    if (output->renderer)
        output->renderer->free(output->state);
    cw_array_free(&output->columns);
    cw_texts_free(&output->owned);
    cw_texts_free(&output->notes);
    free(output);
}
