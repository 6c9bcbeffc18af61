#include "aggregator/ingest/writer.h"

#include <stdlib.h>

#include "aggregator/ingest/admission.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"

/* How often it looks whether the worker has made room for a job that is held back. */
#define HELD_GLANCE_NS (5 * CW_MILLISECOND)

/* Enough to make a sync's cost small, and little enough to keep acknowledgements prompt. */
enum {
    ENTRY_BYTES = 1 << 20
};

struct cw_writer {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    cw_intake intake; /* Guarded by the mutex, as are the next two. */
    bool hurrying, stopping;

    cw_store *store;
    cw_worker *worker;
    cw_disk_guard *guard;
    cw_reader *reader;
    cw_write *write;
    cw_admission admission;
    int64_t log_end;
    bool has_failed; /* What it knows of the store may be wrong. */

    int64_t first_log_end, started_ns; /* What an earlier run left is at least this old. */
};

/* Waits for work and moves one commit's worth to `group`, which stays empty when it is time to
 * stop. An error is for all in the group: they were waiting for a worker that has failed. */
static cw_error *take_group(cw_writer *writer, struct cw_submissions *group)
{
    STAILQ_INIT(group);
    cw_intake *intake = &writer->intake;
    cw_error *error = NULL;
    pthread_mutex_lock(&writer->mutex);
    while (intake->requests || !writer->stopping) {
        cw_intake_retire(intake, cw_worker_filed(writer->worker));
        cw_intake_take(intake, ENTRY_BYTES, writer->hurrying, group);
        if (STAILQ_EMPTY(group) && intake->requests && (error = cw_worker_failure(writer->worker)))
            cw_intake_take(intake, ENTRY_BYTES, true, group);
        if (!STAILQ_EMPTY(group))
            break;
        if (intake->requests)
            cw_cond_wait_until(&writer->wake, &writer->mutex, cw_monotonic_ns() + HELD_GLANCE_NS);
        else
            pthread_cond_wait(&writer->wake, &writer->mutex);
    }
    pthread_mutex_unlock(&writer->mutex);
    return error;
}

/* A commit that failed may be in the store after all, once that has been opened again. */
static cw_error *catch_up_with_store(cw_writer *writer)
{
    if (!writer->has_failed && !cw_write_is_stale(writer->write))
        return NULL;
    cw_write_free(writer->write);
    writer->write = cw_write_new(writer->store);
    cw_admission_free(&writer->admission);
    CW_TRY(cw_log_extent(writer->reader, &(cw_log_cursor){0}, &writer->log_end));
    cw_worker_note_entry(writer->worker, writer->log_end, 0);
    return NULL;
}

static cw_error *commit(cw_writer *writer, struct cw_submissions *group)
{
    CW_TRY(cw_disk_guard_check(writer->guard));
    CW_TRY(catch_up_with_store(writer));
    int64_t now_ns = cw_wall_ns(), load = 0;
    for (cw_submission *s = STAILQ_FIRST(group); s; s = STAILQ_NEXT(s, link)) {
        s->error = cw_admit(&writer->admission, s, now_ns);
        load += s->load;
    }
    bool has_entry = cw_admission_put(&writer->admission, writer->log_end, writer->write);
    /* Agents' statuses alone are not worth a sync: the next ones are seconds away. */
    CW_TRY(cw_write_commit(writer->write, has_entry));
    if (!has_entry)
        return NULL;
    writer->admission.counters->commits++;
    /* Before any acknowledgement, so that a query which follows one waits for this entry. */
    cw_worker_note_entry(writer->worker, ++writer->log_end, load);
    return NULL;
}

static void answer(cw_writer *writer, struct cw_submissions *group, const cw_error *error)
{
    int64_t now_ns = cw_monotonic_ns();
    pthread_mutex_lock(&writer->mutex);
    for (cw_submission *s = STAILQ_FIRST(group); s; s = STAILQ_NEXT(s, link)) {
        s->load = error ? 0 : s->load;
        cw_intake_charge(&writer->intake, s, writer->log_end - 1, now_ns);
    }
    pthread_mutex_unlock(&writer->mutex);
    for (cw_submission *s = STAILQ_FIRST(group), *next; s; s = next) {
        next = STAILQ_NEXT(s, link);
        s->written(s->context, s->id, &s->undefined_sources, error ? error : s->error);
        cw_array_free(&s->undefined_sources);
        cw_error_free(s->error);
        free(s);
    }
}

static void *run(void *argument)
{
    cw_writer *writer = argument;
    for (;;) {
        struct cw_submissions group;
        cw_error *error = take_group(writer, &group);
        if (STAILQ_EMPTY(&group))
            return NULL;
        if (!error) {
            error = commit(writer, &group);
            writer->has_failed = error != NULL;
        }
        answer(writer, &group, error);
        cw_error_free(error);
    }
}

cw_writer *cw_writer_start(cw_store *store, int64_t log_end, cw_worker *worker,
                           cw_disk_guard *guard, cw_counters *counters)
{
    cw_writer *writer = cw_alloc(sizeof *writer);
    *writer = (cw_writer){.mutex = PTHREAD_MUTEX_INITIALIZER,
                          .wake = PTHREAD_COND_INITIALIZER,
                          .store = store,
                          .worker = worker,
                          .guard = guard,
                          .reader = cw_reader_live(store),
                          .write = cw_write_new(store),
                          .log_end = log_end,
                          .first_log_end = log_end,
                          .started_ns = cw_monotonic_ns()};
    cw_intake_init(&writer->intake);
    cw_admission_init(&writer->admission, writer->reader, counters, cw_worker_undefined(worker));
    writer->thread = cw_thread_start("writer", run, writer);
    return writer;
}

static void set_pace(cw_writer *writer, bool stopping)
{
    pthread_mutex_lock(&writer->mutex);
    writer->hurrying = true;
    writer->stopping = stopping;
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->mutex);
}

void cw_writer_hurry(cw_writer *writer)
{
    set_pace(writer, false);
}

void cw_writer_stop(cw_writer *writer)
{
    set_pace(writer, true);
    pthread_join(writer->thread, NULL);
    cw_intake_free(&writer->intake);
    cw_admission_free(&writer->admission);
    cw_write_free(writer->write);
    cw_reader_free(writer->reader);
    free(writer);
}

void cw_writer_submit(cw_writer *writer, const void *request, size_t size, cw_written_fn *written,
                      void *context)
{
    pthread_mutex_lock(&writer->mutex);
    cw_intake_add(&writer->intake, request, size, written, context);
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->mutex);
}

void cw_writer_measure(cw_writer *writer, cw_vitals *vitals)
{
    int64_t filed = cw_worker_filed(writer->worker);
    pthread_mutex_lock(&writer->mutex);
    int64_t now_ns = cw_monotonic_ns();
    cw_intake_retire(&writer->intake, filed);
    cw_intake_measure(&writer->intake, now_ns, vitals);
    pthread_mutex_unlock(&writer->mutex);
    if (filed < writer->first_log_end)
        vitals->analysis_lag_ns = now_ns - writer->started_ns;
}
