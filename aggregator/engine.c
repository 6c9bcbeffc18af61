#include "aggregator/engine.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "aggregator/data/export.h"
#include "aggregator/health.h"
#include "aggregator/ingest/follower.h"
#include "aggregator/ingest/log.h"
#include "aggregator/ingest/writer.h"
#include "aggregator/metrics/scrape.h"
#include "aggregator/sharing.h"
#include "aggregator/views/pacing.h"
#include "aggregator/views/paging.h"
#include "aggregator/views/request.h"
#include "common/clock.h"
#include "storage/folder.h"

struct cw_engine {
    cw_store *store;
    cw_disk_guard *guard;
    cw_worker *worker;
    cw_follower *follower;
    cw_writer *writer;
    cw_counters counters;
    cw_long_queries long_queries;
    struct cw_shard *shard;
};

cw_error *cw_engine_open(const char *folder, const cw_engine_options *options, cw_engine **engine)
{
    /* Each round of analysis allocates and frees megabytes. By default they would go back to the
     * kernel and be faulted in again, which costs a tenth of the aggregator's time. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);

    cw_store *store;
    CW_TRY(cw_store_open(folder, &store));
    cw_log_cursor cursor;
    int64_t log_end;
    cw_reader *reader = cw_reader_live(store);
    cw_error *error = cw_log_extent(reader, &cursor, &log_end);
    cw_reader_free(reader);
    if (error) {
        cw_store_close(store);
        return error;
    }
    cw_engine *opened = *engine = cw_alloc(sizeof *opened);
    opened->store = store;
    cw_long_queries_init(&opened->long_queries);
    opened->guard = cw_disk_guard_start(store);
    opened->worker = cw_worker_start(store, cursor, log_end, options->hang_after_ns,
                                     &options->retention, &opened->counters);
    opened->follower = cw_follower_new(store, opened->worker);
    opened->writer =
        cw_writer_start(store, log_end, opened->worker, opened->guard, &opened->counters);
    return NULL;
}

cw_store *cw_engine_store(cw_engine *engine)
{
    return engine->store;
}

bool cw_engine_store_exists(const char *folder)
{
    return cw_store_folder_exists(folder);
}

void cw_engine_close(cw_engine *engine)
{
    if (!engine)
        return;
    cw_writer_stop(engine->writer);
    cw_follower_free(engine->follower);
    cw_worker_stop(engine->worker);
    cw_disk_guard_stop(engine->guard);
    cw_store_close(engine->store);
    cw_lately_free(&engine->counters.lately);
    cw_long_queries_free(&engine->long_queries);
    free(engine);
}

void cw_engine_submit(cw_engine *engine, const void *request, size_t size,
                      cw_committed_fn *committed, void *context)
{
    cw_writer_submit(engine->writer, request, size, committed, context);
}

void cw_engine_expect(cw_engine *engine, size_t streams)
{
    cw_writer_expect(engine->writer, streams);
}

cw_vitals cw_engine_health(cw_engine *engine)
{
    cw_vitals vitals = {.log_entries_waiting = engine->counters.log_entries_waiting,
                        .long_queries_running = engine->long_queries.running,
                        .long_queries_waiting = engine->long_queries.waiting};
    cw_disk_guard_measure(engine->guard, &vitals);
    cw_writer_measure(engine->writer, &vitals);
    cw_error *trouble = cw_disk_guard_check(engine->guard);
    if (!trouble)
        trouble = cw_worker_failure(engine->worker);
    if (trouble) {
        vitals.state = trouble->code == CW_FULL ? CW_STATE_DISK_FULL : CW_STATE_FAILED;
        snprintf(vitals.reason, sizeof vitals.reason, "%s", trouble->message);
    }
    cw_error_free(trouble);
    return vitals;
}

static cw_request new_request(cw_engine *engine, const cw_query *query, cw_sink *sink)
{
    engine->counters.queries++;
    return (cw_request){
        .query = query, .sink = sink, .store = engine->store, .counters = &engine->counters};
}

/* Gives the request its snapshot. A patient one that reads only raw events needs no view. */
static cw_error *catch_up(cw_engine *engine, cw_request *request, const cw_view *view, bool patient,
                          cw_pace *pace, bool *behind)
{
    cw_symbol job =
        cw_symbols_add(&request->attempts.symbols, cw_query_argument(request->query, "job"));
    if (cw_query_argument(request->query, "baseline"))
        job = CW_NULL; /* It reads two jobs, and their names may have steps attached. */
    if (!view || (!patient && view->is_glance))
        job = cw_symbol_of(""); /* No job's, so the log is filed and no summary is redone. */
    /* An answer that is behind is better than none, so half of the time is left for it. */
    int64_t now_ns = cw_monotonic_ns(), deadline_ns = request->query->deadline_ns;
    cw_catching_up wish = {
        .job = job,
        .incidents = view && (patient || view->awaits_detectors),
        .patient = patient,
        .until_ns = deadline_ns ? now_ns + (deadline_ns - now_ns) / 2 : INT64_MAX,
        .check = cw_pace_check,
        .context = pace,
    };
    CW_TRY(cw_follower_catch_up(engine->follower, &wish, &request->reader, behind));
    request->now_ns = cw_wall_ns();
    return NULL;
}

static void end_request(cw_request *request)
{
    cw_request_free(request);
    cw_reader_free(request->reader);
}

void cw_engine_scrape(cw_engine *engine, cw_exposition *exposition)
{
    cw_vitals vitals = cw_engine_health(engine);
    cw_request request = {.store = engine->store,
                          .reader = cw_reader_snapshot(engine->store),
                          .counters = &engine->counters,
                          .vitals = &vitals,
                          .now_ns = cw_wall_ns()};
    cw_scrape(&request, exposition);
    end_request(&request);
}

static cw_error *qualify(cw_request *request, bool is_cut_short, bool is_behind)
{
    if (is_cut_short && request->attempt)
        CW_TRY(cw_request_note_gaps(request));
    if (is_behind)
        CW_TRY(cw_request_note(request, "analysis is behind, so the latest data is missing"));
    if (!request->vitals || request->vitals->state == CW_STATE_OK)
        return NULL;
    return cw_request_note(request,
                           "%s; meanwhile the latest data is missing, and running jobs and their "
                           "agents may look silent",
                           request->vitals->reason);
}

static cw_error *answer(cw_request *request, const cw_view *view, cw_pace *pace, bool is_behind)
{
    if (request->reader)
        cw_reader_set_check(request->reader, cw_pace_check, pace);
    cw_error *error = cw_request_answer(request, view);
    if (request->reader)
        cw_reader_set_check(request->reader, NULL, NULL);
    if (error && !cw_is_end_of_page(error))
        return error;
    cw_error *unsaid = qualify(request, error != NULL, is_behind);
    cw_error_free(unsaid ? error : NULL);
    return unsaid ? unsaid : error;
}

static cw_error *run_query(void *context, const cw_query *query, cw_sink *sink)
{
    cw_engine *engine = context;
    const cw_view *view;
    CW_TRY(cw_query_check(query, &view));
    cw_pace pace = cw_pace_begin(&engine->long_queries, query, sink);
    cw_request request = new_request(engine, query, &pace.sink);
    cw_vitals vitals = cw_engine_health(engine);
    request.vitals = &vitals;
    bool behind = false, patient = query->wait_for_analysis;
    cw_error *error = view->is_immediate && !patient
                          ? NULL
                          : catch_up(engine, &request, view, patient, &pace, &behind);
    if (!error)
        error = answer(&request, view, &pace, behind);
    end_request(&request);
    cw_pace_end(&pace);
    return error;
}

cw_error *cw_engine_query(cw_engine *engine, const cw_query *query, cw_sink *sink)
{
    return cw_answer_page(query, sink, run_query, engine);
}

cw_error *cw_engine_export(cw_engine *engine, const cw_query *query, cw_block_fn *emit,
                           void *context)
{
    cw_query timed = *query;
    CW_TRY(cw_query_read_timeout(query, &timed.deadline_ns));
    cw_pace pace = cw_pace_begin(&engine->long_queries, &timed, NULL);
    cw_request request = new_request(engine, &timed, NULL);
    bool behind;
    /* Patiently, for an export has nowhere to say that it is incomplete. */
    cw_error *error = catch_up(engine, &request, NULL, true, &pace, &behind);
    if (!error) {
        cw_reader_set_check(request.reader, cw_pace_check, &pace);
        error = cw_request_open_job(&request);
    }
    if (!error)
        error = cw_export(&request.data, emit, context);
    end_request(&request);
    cw_pace_end(&pace);
    return error;
}

cw_error *cw_engine_delete(cw_engine *engine, const cw_deletion *deletion, cw_deleted *deleted)
{
    cw_disk_guard_make_room(engine->guard);
    return cw_worker_delete(engine->worker, deletion, deleted);
}

void cw_engine_interrupt(cw_engine *engine)
{
    cw_worker_interrupt(engine->worker);
    cw_writer_hurry(engine->writer);
}

struct cw_shard **cw_engine_shard(cw_engine *engine)
{
    return &engine->shard;
}

cw_error *cw_engine_snapshot(cw_engine *engine, const cw_query *query, cw_reader **snapshot,
                             bool *is_behind)
{
    const cw_view *view = cw_view_find(query->view);
    cw_request request = {.query = query};
    cw_pace pace = cw_pace_begin(&engine->long_queries, query, NULL);
    cw_error *error =
        catch_up(engine, &request, view, !view || query->wait_for_analysis, &pace, is_behind);
    cw_pace_end(&pace);
    *snapshot = request.reader;
    cw_request_free(&request);
    return error;
}

cw_error *cw_engine_query_on(cw_engine *engine, cw_reader *reader, bool is_behind,
                             const cw_query *query, cw_sink *sink)
{
    const cw_view *view;
    CW_TRY(cw_query_check(query, &view));
    cw_pace pace = cw_pace_begin(&engine->long_queries, query, sink);
    cw_request request = new_request(engine, query, &pace.sink);
    request.reader = reader;
    request.now_ns = cw_wall_ns();
    cw_error *error = answer(&request, view, &pace, is_behind);
    cw_request_free(&request);
    cw_pace_end(&pace);
    return error;
}

cw_error *cw_engine_export_on(cw_engine *engine, cw_reader *reader, const cw_query *query,
                              cw_block_fn *emit, void *context)
{
    cw_request request = new_request(engine, query, NULL);
    request.reader = reader;
    cw_error *error = cw_request_open_job(&request);
    if (!error)
        error = cw_export(&request.data, emit, context);
    cw_request_free(&request);
    return error;
}
