#include "aggregator/ingest/worker.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "aggregator/ingest/analyser.h"
#include "aggregator/ingest/inbox.h"
#include "aggregator/ingest/retention/erase.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/thread.h"

/* How often it looks for work by itself. Queries do not wait for that. */
#define ROUND_NS (500 * CW_MILLISECOND)
/* Filing costs less the more it takes at once. So it is put off for twenty times as long as it last
 * took, up to this, unless a query asks or the log presses. */
#define LONGEST_FILING_GAP_NS (3 * CW_SECOND)
/* How long it settles before it looks for more urgent work. */
#define TURN_NS (100 * CW_MILLISECOND)
#define QUERY_PATIENCE_NS (10 * CW_SECOND)
#define RETRY_NS CW_SECOND

enum {
    FILING_GAPS = 20,
    /* While the log presses, analysis gets so many times as long as filing. Otherwise an overload
     * would be taken in and never analysed. */
    ANALYSIS_SHARE = 3,
    PRESSING = CW_JOB_BUDGET / 2,
};

/* Lives on the stack of the query that waits. */
typedef struct waiter {
    TAILQ_ENTRY(waiter) link;
    uint64_t ticket;
    int64_t log_end;
    cw_symbol job;
    bool patient, incidents;
    int64_t repacked_ns; /* When its part of the log was; CW_NULL until then. */
    cw_reader *snapshot; /* One of these two is the answer. */
    cw_error *error;
} waiter;

/* Likewise for a deletion, which cannot give up. */
typedef struct {
    const cw_deletion *deletion;
    cw_deleted *deleted;
    cw_array erased;
    cw_error *error;
    bool is_done;
} errand;

struct cw_worker {
    pthread_t thread;
    cw_analyser analyser; /* The thread's own. */

    pthread_mutex_t mutex; /* Guards all below. */
    pthread_cond_t wake, answered;
    TAILQ_HEAD(, waiter) waiters;
    errand *errand;
    uint64_t next_ticket;
    int64_t log_end;
    int64_t filed;
    int64_t budget_taken; /* By what was logged since the last filing began. */
    int64_t refused_ns;
    cw_error *failure;
    bool stopping, interrupted;
};

/* One bounded piece of work for a query. */
static cw_error *work_for(cw_analyser *analyser, waiter *query, bool *finished)
{
    *finished = false;
    if (analyser->cursor.entry < query->log_end)
        return cw_analyser_repack(analyser, query->log_end);
    int64_t now_ns = cw_monotonic_ns();
    query->repacked_ns = cw_or(query->repacked_ns, now_ns);
    cw_settle_goal goal = {query->repacked_ns, query->patient, query->incidents, now_ns + TURN_NS};
    return cw_analyser_settle(analyser, query->job, &goal, finished);
}

/* Gives the first waiter one turn, and then its answer or the last place. Called with the mutex
 * held, which it lets go of meanwhile. The query may give up in that time. */
static cw_error *serve_first_waiter(cw_worker *worker)
{
    waiter query = *TAILQ_FIRST(&worker->waiters);
    pthread_mutex_unlock(&worker->mutex);
    bool finished;
    cw_error *error = work_for(&worker->analyser, &query, &finished);
    pthread_mutex_lock(&worker->mutex);
    waiter *first = TAILQ_FIRST(&worker->waiters);
    if (!first || first->ticket != query.ticket)
        return error;
    TAILQ_REMOVE(&worker->waiters, first, link);
    if (!error && !finished) {
        first->repacked_ns = query.repacked_ns;
        TAILQ_INSERT_TAIL(&worker->waiters, first, link);
        return NULL;
    }
    if (error)
        first->error = cw_error_new(CW_FAILED, "analysis has stopped: %s", error->message);
    else
        first->snapshot = cw_reader_snapshot(worker->analyser.store);
    pthread_cond_broadcast(&worker->answered);
    return error;
}

/* Likewise. */
static void run_errand(cw_worker *worker)
{
    errand *e = worker->errand;
    pthread_mutex_unlock(&worker->mutex);
    e->error = cw_analyser_delete(&worker->analyser, e->deletion, &e->erased, e->deleted);
    pthread_mutex_lock(&worker->mutex);
    e->is_done = true;
    worker->errand = NULL;
    pthread_cond_broadcast(&worker->answered);
}

typedef struct {
    int64_t round_ns, filing_ns; /* When each is next due. */
    int64_t analysing_until_ns;  /* Filing waits for this, even if the log presses. */
    bool is_behind;              /* The last filing did not get to the log's end. */
} schedule;

static cw_error *file_log(cw_analyser *analyser, int64_t log_end, schedule *next)
{
    int64_t began_ns = cw_monotonic_ns(), used_ns = cw_thread_time_ns();
    cw_error *error = cw_analyser_repack(analyser, log_end);
    used_ns = cw_thread_time_ns() - used_ns;
    next->is_behind = analyser->cursor.entry < log_end;
    next->filing_ns = began_ns + cw_min(FILING_GAPS * used_ns, LONGEST_FILING_GAP_NS);
    next->analysing_until_ns = cw_monotonic_ns() + ANALYSIS_SHARE * used_ns;
    return error;
}

/* Likewise. */
static cw_error *run_round(cw_worker *worker, schedule *next)
{
    cw_analyser *analyser = &worker->analyser;
    int64_t log_end = worker->log_end, now_ns = cw_monotonic_ns();
    bool presses = next->is_behind || worker->budget_taken >= PRESSING;
    bool files = now_ns >= (presses ? next->analysing_until_ns : next->filing_ns);
    if (files)
        worker->budget_taken = 0;
    analyser->retention.refused_ns = worker->refused_ns;
    pthread_mutex_unlock(&worker->mutex);
    bool finished = false;
    cw_error *error = files ? file_log(analyser, log_end, next) : NULL;
    cw_settle_goal goal = {CW_NULL, false, true, cw_monotonic_ns() + TURN_NS, analyser->filed_ns};
    if (!error)
        error = cw_analyser_settle(analyser, CW_NULL, &goal, &finished);
    if (!error)
        error = cw_analyser_retain(analyser, analyser->cursor.entry == log_end,
                                   cw_monotonic_ns() + TURN_NS, &finished);
    if (finished)
        next->analysing_until_ns = 0;
    next->round_ns = cw_monotonic_ns() + (finished && !next->is_behind ? ROUND_NS : 0);
    pthread_mutex_lock(&worker->mutex);
    if (error && !worker->failure)
        cw_log(CW_LOG_ERROR, "analysis has stopped, and will try again: %s", error->message);
    else if (!error && worker->failure)
        cw_log(CW_LOG_INFO, "analysis goes on");
    cw_error_free(worker->failure);
    worker->failure = cw_error_copy(error);
    return error;
}

static void *run(void *argument)
{
    cw_worker *worker = argument;
    schedule next = {0};
    int64_t round_ended_ns = cw_monotonic_ns();
    pthread_mutex_lock(&worker->mutex);
    while (!worker->stopping) {
        if (worker->errand)
            run_errand(worker);
        cw_error *error;
        int64_t now_ns = cw_monotonic_ns();
        /* Queries come first, but a long one must not stop the analysis of other jobs. */
        if (!TAILQ_EMPTY(&worker->waiters) && now_ns < round_ended_ns + ROUND_NS) {
            error = serve_first_waiter(worker);
        } else if (now_ns >= next.round_ns || !TAILQ_EMPTY(&worker->waiters) ||
                   (worker->budget_taken >= PRESSING && !worker->failure)) {
            error = run_round(worker, &next);
            round_ended_ns = cw_monotonic_ns();
        } else {
            cw_cond_wait_until(&worker->wake, &worker->mutex, next.round_ns);
            continue;
        }
        worker->filed = worker->analyser.cursor.entry;
        worker->analyser.counters->log_entries_waiting = worker->log_end - worker->filed;
        if (error)
            next = (schedule){.round_ns = cw_monotonic_ns() + RETRY_NS};
        cw_error_free(error);
    }
    pthread_mutex_unlock(&worker->mutex);
    return NULL;
}

cw_worker *cw_worker_start(cw_store *store, cw_log_cursor cursor, int64_t log_end,
                           int64_t hang_after_ns, const cw_policy *policy, cw_counters *counters)
{
    cw_worker *worker = cw_alloc(sizeof *worker);
    *worker = (cw_worker){.analyser = {store, counters, cursor, hang_after_ns},
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .wake = PTHREAD_COND_INITIALIZER,
                          .answered = PTHREAD_COND_INITIALIZER,
                          .log_end = log_end,
                          .filed = cursor.entry};
    cw_undefined_init(&worker->analyser.undefined);
    TAILQ_INIT(&worker->waiters);
    cw_retention_init(&worker->analyser.retention, store, policy, counters);
    worker->thread = cw_thread_start("analysis", run, worker);
    return worker;
}

void cw_worker_stop(cw_worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    worker->stopping = true;
    pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->mutex);
    pthread_join(worker->thread, NULL);
    cw_analyser_drop_state(&worker->analyser);
    cw_undefined_free(&worker->analyser.undefined);
    cw_error_free(worker->failure);
    cw_retention_free(&worker->analyser.retention);
    free(worker);
}

void cw_worker_note_entry(cw_worker *worker, int64_t log_end, int64_t budget_taken)
{
    pthread_mutex_lock(&worker->mutex);
    worker->log_end = log_end;
    worker->budget_taken += budget_taken;
    worker->analyser.counters->log_entries_waiting = log_end - worker->filed;
    if (worker->budget_taken >= PRESSING)
        pthread_cond_signal(&worker->wake);
    pthread_mutex_unlock(&worker->mutex);
}

void cw_worker_note_refusal(cw_worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    worker->refused_ns = cw_wall_ns();
    pthread_mutex_unlock(&worker->mutex);
}

int64_t cw_worker_filed(cw_worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    int64_t filed = worker->filed;
    pthread_mutex_unlock(&worker->mutex);
    return filed;
}

cw_error *cw_worker_failure(cw_worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    cw_error *error = cw_error_copy(worker->failure);
    pthread_mutex_unlock(&worker->mutex);
    return cw_error_wrap(error, "analysis has stopped");
}

cw_undefined *cw_worker_undefined(cw_worker *worker)
{
    return &worker->analyser.undefined;
}

/* Called with the mutex held. An error is the check's. */
static cw_error *wait_for_answer(cw_worker *worker, const cw_catching_up *wish, const waiter *query)
{
    int64_t until_ns =
        wish->patient ? INT64_MAX : cw_min(wish->until_ns, cw_monotonic_ns() + QUERY_PATIENCE_NS);
    while (!query->snapshot && !query->error && !worker->interrupted) {
        int64_t now_ns = cw_monotonic_ns();
        if (now_ns >= until_ns)
            break;
        cw_cond_wait_until(&worker->answered, &worker->mutex, cw_min(until_ns, now_ns + TURN_NS));
        pthread_mutex_unlock(&worker->mutex);
        cw_error *error = wish->check ? wish->check(wish->context) : NULL;
        pthread_mutex_lock(&worker->mutex);
        CW_TRY(error);
    }
    return NULL;
}

cw_error *cw_worker_catch_up(cw_worker *worker, const cw_catching_up *wish, cw_reader **snapshot,
                             bool *behind)
{
    pthread_mutex_lock(&worker->mutex);
    waiter query = {.ticket = worker->next_ticket++,
                    .log_end = worker->log_end,
                    .job = wish->job,
                    .patient = wish->patient,
                    .incidents = wish->incidents,
                    .repacked_ns = CW_NULL};
    TAILQ_INSERT_TAIL(&worker->waiters, &query, link);
    pthread_cond_signal(&worker->wake);
    cw_error *stop = wait_for_answer(worker, wish, &query);
    if (!query.snapshot && !query.error)
        TAILQ_REMOVE(&worker->waiters, &query, link);
    bool interrupted = worker->interrupted;
    pthread_mutex_unlock(&worker->mutex);

    *snapshot = NULL;
    if (stop) {
        cw_reader_free(query.snapshot);
        cw_error_free(query.error);
        return stop;
    }
    *snapshot = query.snapshot;
    *behind = !query.snapshot;
    if (query.snapshot || (query.error && wish->patient))
        return query.error;
    cw_error_free(query.error);
    if (interrupted)
        return cw_error_new(CW_UNAVAILABLE, "the aggregator is stopping");
    *snapshot = cw_reader_snapshot(worker->analyser.store);
    return NULL;
}

cw_error *cw_worker_delete(cw_worker *worker, const cw_deletion *deletion, cw_deleted *deleted)
{
    /* No job has an empty name, so the log is repacked and nothing is analysed. */
    cw_reader *snapshot;
    bool behind;
    cw_catching_up wish = {.job = cw_symbol_of(""), .patient = true};
    CW_TRY(cw_worker_catch_up(worker, &wish, &snapshot, &behind));
    cw_reader_free(snapshot);

    errand e = {deletion, deleted};
    pthread_mutex_lock(&worker->mutex);
    while (worker->errand)
        pthread_cond_wait(&worker->answered, &worker->mutex);
    worker->errand = &e;
    pthread_cond_signal(&worker->wake);
    while (!e.is_done)
        pthread_cond_wait(&worker->answered, &worker->mutex);
    pthread_mutex_unlock(&worker->mutex);

    cw_error *error = e.error ? NULL : cw_erase_reclaim(worker->analyser.store, &e.erased);
    if (error)
        cw_log(CW_LOG_WARNING, "deleted data stays on the disk for now: %s", error->message);
    cw_error_free(error);
    cw_array_free(&e.erased);
    return e.error;
}

void cw_worker_interrupt(cw_worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    worker->interrupted = true;
    pthread_cond_broadcast(&worker->answered);
    pthread_mutex_unlock(&worker->mutex);
}
