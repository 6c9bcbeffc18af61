#include "tests/fuzz/store.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/output.h"
#include "proto/block.h"
#include "tests/fuzz/tools.h"

enum {
    TURNS_OF_A_STORE = 16
};

static cw_engine *engine;

static void close_engine(void)
{
    cw_engine_close(engine);
    engine = NULL;
}

cw_engine *cw_fuzz_engine(void)
{
    static bool will_close;
    if (engine)
        return engine;
    char *folder = cw_fuzz_folder("store");
    cw_fuzz_ok(cw_engine_open(folder, &(cw_engine_options){0}, &engine));
    free(folder);
    /* Now, so that it comes before the end of RocksDB's own statics. */
    will_close = will_close || atexit(close_engine) == 0;
    return engine;
}

void cw_fuzz_store_turn(void)
{
    static unsigned turns;
    if (++turns % TURNS_OF_A_STORE == 0)
        close_engine();
}

static void on_committed(void *done, uint64_t request_id, const cw_array *undefined_sources,
                         const cw_error *error)
{
    (void)request_id, (void)undefined_sources;
    if (error && error->code != CW_CORRUPT)
        cw_fuzz_fail(error->message);
    sem_post(done);
}

void cw_fuzz_submit(const void *request, size_t size)
{
    sem_t done;
    sem_init(&done, 0, 0);
    cw_engine_submit(cw_fuzz_engine(), request, size, on_committed, &done);
    while (sem_wait(&done) != 0)
        continue;
    sem_destroy(&done);
}

void cw_fuzz_send(const cw_uplink_batch *batch)
{
    cw_packer packer = {0};
    cw_packer_add(&packer, batch);
    for (cw_packed request; cw_packer_take(&packer, true, &request); cw_array_free(&request.bytes))
        cw_fuzz_submit(request.bytes.items, request.bytes.count);
    cw_packer_free(&packer);
}

cw_error *cw_fuzz_draw(const cw_view *view, const cw_query *query, unsigned style,
                       cw_fuzz_producer *produce, const void *context)
{
    static const cw_output_format formats[] = {CW_FORMAT_TABLE, CW_FORMAT_TABLE, CW_FORMAT_JSON,
                                               CW_FORMAT_CSV};
    FILE *nowhere = fopen("/dev/null", "w");
    REQUIRE(nowhere);
    cw_output *output = cw_output_new(&(cw_output_options){
        .terminal = {nowhere, (size_t)(style >> 4 & 3) * 50, style & 4, style & 8},
        .format = formats[style % 4],
        .layout = view->layout,
        .heat_value = style >> 6 & 3,
        .wide = style & 1,
        .query = query,
    });
    cw_error *error = produce(context, cw_output_sink(output));
    if (!error)
        error = cw_output_finish(output);
    cw_output_free(output);
    fclose(nowhere);
    return error;
}

static void allow_misses(cw_error *error)
{
    if (error && error->code != CW_USAGE && error->code != CW_NOT_FOUND)
        cw_fuzz_fail(error->message);
    cw_error_free(error);
}

static cw_error *run_query(const void *query, cw_sink *sink)
{
    return cw_engine_query(cw_fuzz_engine(), query, sink);
}

void cw_fuzz_ask(const cw_query *query, unsigned style)
{
    const cw_view *view = cw_view_find(query->view);
    view = view ? cw_view_variant(view, query) : cw_views[0];
    allow_misses(cw_fuzz_draw(view, query, style, run_query, query));
}

static bool takes(const cw_view *view, const char *name)
{
    const cw_parameter *const *parameter = view->parameters;
    while (*parameter && strcmp((*parameter)->name, name) != 0)
        parameter++;
    return *parameter || (view->needs_job && strcmp(name, "job") == 0);
}

static cw_error *check_export(void *context, const void *block, size_t size)
{
    (void)context;
    cw_records records = {0};
    cw_fuzz_ok(cw_records_decode(block, size, CW_MAX_BATCH_RECORDS, &records));
    cw_fuzz_check_records(&records);
    cw_records_free(&records);
    return NULL;
}

void cw_fuzz_ask_all(const char *job, const cw_argument *filter, size_t count, unsigned style)
{
    cw_array arguments = {0};
    for (const cw_view *const *view = cw_views; *view; view++, arguments.count = 0) {
        if (takes(*view, "job"))
            *CW_PUSH(&arguments, cw_argument) = (cw_argument){"job", job};
        if ((*view)->opens_two_jobs)
            *CW_PUSH(&arguments, cw_argument) = (cw_argument){"baseline", job};
        for (size_t i = 0; i < count; i++) {
            if (takes(*view, filter[i].name))
                *CW_PUSH(&arguments, cw_argument) = filter[i];
        }
        cw_fuzz_ask(&(cw_query){(*view)->name, arguments.items, arguments.count, true}, style);
    }
    cw_array_free(&arguments);
    cw_query export = {"", &(cw_argument){"job", job}, 1, true};
    allow_misses(cw_engine_export(cw_fuzz_engine(), &export, check_export, NULL));
}
