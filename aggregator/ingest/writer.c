#include "aggregator/ingest/writer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "aggregator/ingest/admission.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/thread.h"

/* Enough to make a sync's cost small, and little enough to keep acknowledgements prompt. */
enum {
    ENTRY_BYTES = 1 << 20
};

typedef struct submission {
    STAILQ_ENTRY(submission) link;
    cw_written_fn *written;
    void *context;
    uint64_t id;
    cw_error *error;
    size_t size;
    char request[];
} submission;

STAILQ_HEAD(submissions, submission);

struct cw_writer {
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    struct submissions queue; /* Guarded by the mutex, as is `stopping`. */
    bool stopping;

    cw_worker *worker;
    cw_reader *reader;
    cw_write *write;
    cw_admission admission;
    int64_t log_end;
    bool failing;
};

/* Waits for work and moves one commit's worth to `group`. False when it is time to stop. */
static bool take_group(cw_writer *writer, struct submissions *group)
{
    STAILQ_INIT(group);
    pthread_mutex_lock(&writer->mutex);
    while (STAILQ_EMPTY(&writer->queue) && !writer->stopping)
        pthread_cond_wait(&writer->wake, &writer->mutex);
    for (size_t bytes = 0; !STAILQ_EMPTY(&writer->queue) && bytes < ENTRY_BYTES;) {
        submission *next = STAILQ_FIRST(&writer->queue);
        STAILQ_REMOVE_HEAD(&writer->queue, link);
        STAILQ_INSERT_TAIL(group, next, link);
        bytes += next->size;
    }
    pthread_mutex_unlock(&writer->mutex);
    return !STAILQ_EMPTY(group);
}

static cw_error *commit(cw_writer *writer)
{
    size_t bytes = writer->admission.entry.count;
    bool has_statuses = writer->admission.agents.list.count;
    /* Agents' statuses alone are not worth a sync: the next ones are seconds away. */
    if (!cw_admission_put(&writer->admission, writer->log_end, writer->write))
        return has_statuses ? cw_write_commit(writer->write, false) : NULL;
    cw_error *error = cw_write_commit(writer->write, true);
    if (error && !writer->failing)
        cw_log(CW_LOG_ERROR, "%s; agents keep their data until this is mended", error->message);
    writer->failing = error != NULL;
    if (error) {
        cw_admission_free(&writer->admission);
        return error;
    }
    writer->admission.counters->commits++;
    /* Before any acknowledgement, so that a query which follows one waits for this entry. */
    cw_worker_note_entry(writer->worker, ++writer->log_end, bytes);
    return NULL;
}

static void *run(void *argument)
{
    cw_writer *writer = argument;
    struct submissions group;
    while (take_group(writer, &group)) {
        int64_t now_ns = cw_wall_ns();
        for (submission *s = STAILQ_FIRST(&group); s; s = STAILQ_NEXT(s, link))
            s->error = cw_admit(&writer->admission, s->request, s->size, now_ns, &s->id);
        cw_error *error = commit(writer);
        for (submission *s = STAILQ_FIRST(&group), *next; s; s = next) {
            next = STAILQ_NEXT(s, link);
            s->written(s->context, s->id, error ? error : s->error);
            cw_error_free(s->error);
            free(s);
        }
        cw_error_free(error);
    }
    return NULL;
}

cw_writer *cw_writer_start(cw_store *store, int64_t log_end, cw_worker *worker,
                           cw_counters *counters)
{
    cw_writer *writer = cw_alloc(sizeof *writer);
    *writer = (cw_writer){.mutex = PTHREAD_MUTEX_INITIALIZER,
                          .wake = PTHREAD_COND_INITIALIZER,
                          .worker = worker,
                          .reader = cw_reader_live(store),
                          .write = cw_write_new(store),
                          .log_end = log_end};
    STAILQ_INIT(&writer->queue);
    cw_admission_init(&writer->admission, writer->reader, counters);
    writer->thread = cw_thread_start("writer", run, writer);
    return writer;
}

void cw_writer_stop(cw_writer *writer)
{
    pthread_mutex_lock(&writer->mutex);
    writer->stopping = true;
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->mutex);
    pthread_join(writer->thread, NULL);
    cw_admission_free(&writer->admission);
    cw_write_free(writer->write);
    cw_reader_free(writer->reader);
    free(writer);
}

void cw_writer_submit(cw_writer *writer, const void *request, size_t size, cw_written_fn *written,
                      void *context)
{
    submission *queued = cw_resize(NULL, 1, sizeof *queued + size);
    *queued = (submission){.written = written, .context = context, .size = size};
    if (size)
        memcpy(queued->request, request, size);
    pthread_mutex_lock(&writer->mutex);
    STAILQ_INSERT_TAIL(&writer->queue, queued, link);
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->mutex);
}
