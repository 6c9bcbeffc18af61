#include "aggregator/ingest/writer.h"

#include <stdlib.h>

#include "aggregator/ingest/admission.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"

/* How often it looks whether the worker has made room for a job that is held back. */
#define HELD_GLANCE_NS (5 * CW_MILLISECOND)

/* A sync costs as much as some thousand events. So a writer that has caught up pauses, for this
 * long for each open stream, and the next commit takes what many agents have sent meanwhile. */
#define PAUSE_PER_STREAM_NS (CW_MILLISECOND / 5)
#define LONGEST_PAUSE_NS (100 * CW_MILLISECOND)

/* Enough to make a sync's cost small, and little enough to keep acknowledgements prompt. */
enum {
    ENTRY_BYTES = 1 << 20
};

struct cw_writer {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    cw_inbox inbox; /* Guarded by the mutex, as are the next two. */
    bool hurrying, stopping;
    _Atomic int64_t pause_ns;

    cw_store *store;
    cw_worker *worker;
    cw_disk_guard *guard;
    cw_reader *reader;
    cw_write *write;
    cw_admission admission;
    int64_t log_end;
    int64_t budget_taken; /* By the group at hand; see cw_inbox_charge(). */
    bool has_failed;      /* What it knows of the store may be wrong. */

    int64_t first_log_end, started_ns; /* What an earlier run left is at least this old. */
};

/* NULL when it is time to stop. An error says that it was held for a worker that has failed. */
static cw_submission *wait_for_request(cw_writer *writer, cw_error **error)
{
    cw_inbox *inbox = &writer->inbox;
    cw_submission *first = NULL;
    pthread_mutex_lock(&writer->mutex);
    while (inbox->requests || !writer->stopping) {
        cw_inbox_retire(inbox, cw_worker_filed(writer->worker));
        first = cw_inbox_take(inbox, writer->hurrying);
        if (!first && inbox->requests && (*error = cw_worker_failure(writer->worker)))
            first = cw_inbox_take(inbox, true);
        if (first)
            break;
        if (inbox->requests)
            cw_cond_wait_until(&writer->wake, &writer->mutex, cw_monotonic_ns() + HELD_GLANCE_NS);
        else
            pthread_cond_wait(&writer->wake, &writer->mutex);
    }
    pthread_mutex_unlock(&writer->mutex);
    return first;
}

/* Fills `group` with one commit's worth, from `next` on. Each request is charged before another is
 * taken, since a few of its bytes can stand for very many records. Returns whether it is full. */
static bool gather(cw_writer *writer, cw_submission *next, bool admits,
                   struct cw_submissions *group)
{
    int64_t arrived_ns = cw_wall_ns(), now_ns = cw_monotonic_ns();
    size_t bytes = 0;
    writer->budget_taken = 0;
    while (next) {
        next->error = admits ? cw_admit(&writer->admission, next, arrived_ns) : NULL;
        STAILQ_INSERT_TAIL(group, next, link);
        bytes += sizeof *next + next->size;
        pthread_mutex_lock(&writer->mutex);
        writer->budget_taken += cw_inbox_charge(&writer->inbox, next, writer->log_end, now_ns);
        next = bytes < ENTRY_BYTES ? cw_inbox_take(&writer->inbox, writer->hurrying) : NULL;
        pthread_mutex_unlock(&writer->mutex);
    }
    return bytes >= ENTRY_BYTES;
}

/* A commit that failed may be in the store after all, once that has been opened again. */
static cw_error *catch_up_with_store(cw_writer *writer)
{
    if (!writer->has_failed && !cw_write_is_stale(writer->write))
        return NULL;
    writer->has_failed = true;
    cw_write_free(writer->write);
    writer->write = cw_write_new(writer->store);
    cw_admission_free(&writer->admission);
    CW_TRY(cw_log_extent(writer->reader, &(cw_log_cursor){0}, &writer->log_end));
    cw_worker_note_entry(writer->worker, writer->log_end, 0);
    writer->has_failed = false;
    return NULL;
}

static cw_error *commit(cw_writer *writer)
{
    bool has_entry = cw_admission_put(&writer->admission, writer->log_end, writer->write);
    /* Agents' statuses alone are not worth a sync: the next ones are seconds away. */
    cw_error *error = cw_write_commit(writer->write, has_entry);
    if (error) {
        writer->has_failed = true;
        pthread_mutex_lock(&writer->mutex);
        cw_inbox_revoke(&writer->inbox, writer->log_end);
        pthread_mutex_unlock(&writer->mutex);
    }
    if (error || !has_entry)
        return error;
    writer->admission.counters->commits++;
    /* Before any acknowledgement, so that a query which follows one waits for this entry. */
    cw_worker_note_entry(writer->worker, ++writer->log_end, writer->budget_taken);
    return NULL;
}

static void *run(void *argument)
{
    cw_writer *writer = argument;
    cw_error *error = NULL;
    for (cw_submission *first; (first = wait_for_request(writer, &error)); error = NULL) {
        error = error ? error : cw_disk_guard_check(writer->guard);
        error = error ? error : catch_up_with_store(writer);
        struct cw_submissions group = STAILQ_HEAD_INITIALIZER(group);
        bool is_full = gather(writer, first, !error, &group);
        error = error ? error : commit(writer);
        if (error)
            cw_worker_note_refusal(writer->worker);
        for (cw_submission *s = STAILQ_FIRST(&group), *next; s; s = next) {
            next = STAILQ_NEXT(s, link);
            s->written(s->context, s->id, &s->undefined_sources, error ? error : s->error);
            cw_array_free(&s->undefined_sources);
            cw_error_free(s->error);
            free(s);
        }
        cw_error_free(error);
        if (!is_full && writer->pause_ns >= CW_MILLISECOND)
            cw_sleep_ns(writer->pause_ns);
    }
    return NULL;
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
    cw_inbox_init(&writer->inbox);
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
    cw_inbox_free(&writer->inbox);
    cw_admission_free(&writer->admission);
    cw_write_free(writer->write);
    cw_reader_free(writer->reader);
    free(writer);
}

void cw_writer_submit(cw_writer *writer, const void *request, size_t size, cw_written_fn *written,
                      void *context)
{
    pthread_mutex_lock(&writer->mutex);
    cw_inbox_add(&writer->inbox, request, size, written, context);
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->mutex);
}

int64_t cw_writer_pause_ns(size_t streams)
{
    return cw_min((int64_t)streams * PAUSE_PER_STREAM_NS, LONGEST_PAUSE_NS);
}

void cw_writer_expect(cw_writer *writer, size_t streams)
{
    writer->pause_ns = cw_writer_pause_ns(streams);
}

void cw_writer_measure(cw_writer *writer, cw_vitals *vitals)
{
    int64_t filed = cw_worker_filed(writer->worker);
    pthread_mutex_lock(&writer->mutex);
    int64_t now_ns = cw_monotonic_ns();
    cw_inbox_retire(&writer->inbox, filed);
    cw_inbox_measure(&writer->inbox, now_ns, vitals);
    pthread_mutex_unlock(&writer->mutex);
    if (filed < writer->first_log_end)
        vitals->analysis_lag_ns = now_ns - writer->started_ns;
}
