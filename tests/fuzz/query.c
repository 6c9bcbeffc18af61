/* Both directions of a query: its parameters at the aggregator, and its answer at the CLI. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/server/messages.h"
#include "common/memory.h"
#include "tests/fuzz/sample.h"
#include "tests/fuzz/store.h"
#include "tests/fuzz/tools.h"

static size_t view_count(void)
{
    size_t count = 1;
    while (cw_views[count])
        count++;
    return count;
}

static void store_job(void)
{
    static const cw_engine *stored_in;
    if (stored_in == cw_fuzz_engine())
        return;
    stored_in = cw_fuzz_engine();
    cw_records records = cw_fuzz_sample(7);
    cw_uplink_source source = {1, "job", "", CW_ORIGIN_FILE};
    cw_fuzz_send(&(cw_uplink_batch){&source, .records = &records});
    cw_records_free(&records);
}

/* A view's name, and then lines of name=value. */
static void ask_as_text(const uint8_t *data, size_t size)
{
    char *text = cw_format("%.*s", (int)size, (const char *)data), *rest = text;
    const char *view = strsep(&rest, "\n");
    cw_array arguments = {0};
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *name = strsep(&line, "=");
        *CW_PUSH(&arguments, cw_argument) = (cw_argument){name, line ? line : ""};
    }
    cw_fuzz_ask(&(cw_query){view, arguments.items, arguments.count, true}, (unsigned)size);
    cw_array_free(&arguments);
    free(text);
}

void cw_fuzz_query(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    (void)target;
    store_job();
    cw_decoded_query decoded;
    cw_error *error = cw_query_decode(data, size, &decoded);
    if (error) {
        ask_as_text(data, size);
    } else {
        cw_fuzz_ask(&decoded.query, (unsigned)size);
        cw_decoded_query_free(&decoded);
    }
    cw_error_free(error);
}

static const char *example_of(const cw_parameter *parameter, size_t index)
{
    static const char *const moments[] = {"90s", "2026-01-02T03:04:05.5+01:00", "1790000000"};
    static const cw_argument examples[] = {
        {"step", "2:9"},       {"op", "all_reduce"},    {"group", "world"},      {"pick", "top1"},
        {"by", "rank"},        {"format", "chrome"},    {"state", "open"},       {"host", "node-0"},
        {"kind", "slow_rank"}, {"subject", "node-0:1"}, {"baseline", "job:1:5"}, {"job", "job"},
    };
    for (size_t i = 0; i < CW_COUNT(examples); i++) {
        if (strcmp(examples[i].name, parameter->name) == 0)
            return examples[i].value;
    }
    bool is_moment = parameter->argument && strcmp(parameter->argument, "TIME") == 0;
    return is_moment ? moments[index % CW_COUNT(moments)] : "1";
}

/* One for each parameter of each view, and then one that is encoded. */
bool cw_fuzz_query_seed(size_t index, cw_array *bytes)
{
    size_t number = 0;
    for (const cw_view *const *view = cw_views; *view; view++) {
        for (const cw_parameter *const *each = (*view)->parameters; *each; each++) {
            if (number++ != index)
                continue;
            char *text =
                cw_format("%s\n%s%s%s=%s\n", (*view)->name, (*view)->needs_job ? "job=job\n" : "",
                          (*view)->opens_two_jobs ? "baseline=job\n" : "", (*each)->name,
                          example_of(*each, index));
            cw_array_append_text(bytes, text);
            free(text);
            return true;
        }
    }
    cw_query_encode(&(cw_query){"ops", (cw_argument[]){{"job", "job"}, {"step", "3"}}, 2}, bytes);
    return number == index;
}

static cw_error *feed_page(const void *context, cw_sink *sink)
{
    const cw_array *page = context;
    cw_page_reader reader = {.sink = sink};
    cw_error *error = cw_page_reader_feed(&reader, page->items, page->count);
    /* The columns are the reader's, so the drawing ends before that does. */
    static cw_page_reader last;
    cw_page_reader_free(&last);
    last = reader;
    return error;
}

/* A byte for the view, one for the style, and a Page. */
void cw_fuzz_answer(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    (void)target;
    if (size < 2)
        return;
    cw_array page = {(void *)(data + 2), size - 2};
    cw_error_free(cw_fuzz_draw(cw_views[data[0] % view_count()], NULL, data[1], feed_page, &page));
}

typedef struct {
    cw_sink sink;
    cw_array *page;
    size_t column_count, rows;
} page_writer;

static cw_error *add_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    page_writer *writer = (page_writer *)sink;
    writer->column_count = count;
    cw_page_add_columns(writer->page, columns, count);
    return NULL;
}

static cw_error *add_row(cw_sink *sink, const cw_value *cells)
{
    page_writer *writer = (page_writer *)sink;
    if (writer->rows++ < 8)
        cw_page_add_row(writer->page, cells, writer->column_count);
    return NULL;
}

static cw_error *add_note(cw_sink *sink, const char *text)
{
    cw_page_add_note(((page_writer *)sink)->page, text);
    return NULL;
}

bool cw_fuzz_answer_seed(size_t index, cw_array *bytes)
{
    const cw_view *view = cw_views[index];
    if (!view)
        return false;
    store_job();
    cw_array_append(bytes, (uint8_t[]){(uint8_t)index, 0x2c}, 2);
    page_writer writer = {{add_columns, add_row, add_note}, bytes};
    cw_query query = {view->name, (cw_argument[]){{"job", "job"}, {"baseline", "job"}},
                      (size_t)view->needs_job + view->opens_two_jobs, true};
    cw_error_free(cw_engine_query(cw_fuzz_engine(), &query, &writer.sink));
    return true;
}
