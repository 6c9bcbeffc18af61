#include "aggregator/ingest/follower.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "aggregator/data/attempts.h"
#include "aggregator/data/dataset.h"
#include "aggregator/ingest/following.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"

#define LEAST_AGE_NS (20 * CW_SECOND)
#define LONGEST_SILENCE_NS (3 * CW_SECOND)
/* After a wait this short, it is not worth finding out whether the job could be followed. */
#define SHORT_WAIT_NS (5 * CW_MILLISECOND)

enum {
    FEWEST_RANKS = 256
};

/* The detectors have one of their own, so that they do not hold up the summaries. */
typedef struct {
    cw_follower *follower;
    bool incidents;
    pthread_t thread;
} renewer;

struct cw_follower {
    cw_store *store;
    cw_worker *worker;
    atomic_bool stopping;

    pthread_mutex_t mutex; /* Guards all below. */
    pthread_cond_t changed;
    cw_following following;
    bool has_started;
    renewer renewers[2];
};

static cw_error *ask_if_large_and_running(cw_reader *reader, int64_t attempt, bool *answer)
{
    cw_holding holding;
    cw_holding_init(&holding);
    cw_error *error = cw_holding_load(reader, attempt, &holding);
    cw_held held = holding.is;
    cw_holding_free(&holding);
    if (error || cw_minus(held.heard_ns, held.since_ns[CW_CLASS_ROLLUPS]) < LEAST_AGE_NS ||
        cw_wall_ns() - held.heard_ns > LONGEST_SILENCE_NS)
        return error;
    cw_dataset data;
    error = cw_dataset_open_ranks(&data, reader, attempt, NULL);
    *answer = data.catalog.ranks.items.count >= FEWEST_RANKS;
    cw_dataset_close(&data);
    return error;
}

/* An error is left for the view to meet. */
static bool is_worth_following(cw_reader *reader, cw_symbol job)
{
    cw_attempts attempts = {0};
    bool answer = false;
    cw_error *error = cw_attempts_load(reader, job == cw_symbol_of("") ? CW_NULL : job, &attempts);
    CW_EACH (const cw_attempt, attempt, &attempts.list) {
        if (!error && !answer && attempt->is_live)
            error = ask_if_large_and_running(reader, attempt->id, &answer);
    }
    cw_attempts_free(&attempts);
    answer &= !error;
    cw_error_free(error);
    return answer;
}

static void *renew(void *argument);

/* Called with the mutex held. */
static void start_renewers(cw_follower *follower)
{
    for (size_t i = 0; i < 2 && !follower->has_started; i++) {
        renewer *r = &follower->renewers[i];
        *r = (renewer){follower, i > 0};
        r->thread = cw_thread_start("following", renew, r);
    }
    follower->has_started = true;
}

/* `snapshot` is NULL if the catch-up did not succeed. */
static void note_end(cw_follower *follower, cw_topic topic, int64_t began_ns, cw_reader *snapshot)
{
    int64_t took_ns = cw_monotonic_ns() - began_ns;
    bool follows = snapshot && is_worth_following(snapshot, topic.job);
    pthread_mutex_lock(&follower->mutex);
    if (follows) {
        cw_following_note(&follower->following, topic, began_ns, took_ns);
        start_renewers(follower);
        pthread_cond_broadcast(&follower->changed);
    } else {
        cw_following_forget(&follower->following, topic);
    }
    pthread_mutex_unlock(&follower->mutex);
}

static cw_error *check_stopping(void *follower)
{
    return ((cw_follower *)follower)->stopping
               ? cw_error_new(CW_UNAVAILABLE, "the aggregator is stopping")
               : NULL;
}

static void renew_topic(cw_follower *follower, cw_topic topic)
{
    int64_t began_ns = cw_monotonic_ns();
    cw_catching_up wish = {topic.job, topic.incidents, false, INT64_MAX, check_stopping, follower};
    cw_reader *snapshot = NULL;
    bool behind = true;
    cw_error_free(cw_worker_catch_up(follower->worker, &wish, &snapshot, &behind));
    note_end(follower, topic, began_ns, behind ? NULL : snapshot);
    cw_reader_free(snapshot);
}

static void *renew(void *argument)
{
    const renewer *r = argument;
    cw_follower *follower = r->follower;
    pthread_mutex_lock(&follower->mutex);
    while (!follower->stopping) {
        cw_topic topic = {.incidents = r->incidents};
        int64_t due_ns = CW_NULL;
        if (cw_following_next(&follower->following, cw_monotonic_ns(), &topic, &due_ns)) {
            pthread_mutex_unlock(&follower->mutex);
            renew_topic(follower, topic);
            pthread_mutex_lock(&follower->mutex);
        } else if (due_ns == CW_NULL) {
            pthread_cond_wait(&follower->changed, &follower->mutex);
        } else {
            cw_cond_wait_until(&follower->changed, &follower->mutex, due_ns);
        }
    }
    pthread_mutex_unlock(&follower->mutex);
    return NULL;
}

cw_follower *cw_follower_new(cw_store *store, cw_worker *worker)
{
    cw_follower *follower = cw_alloc(sizeof *follower);
    *follower = (cw_follower){.store = store,
                              .worker = worker,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    cw_following_init(&follower->following);
    return follower;
}

void cw_follower_free(cw_follower *follower)
{
    pthread_mutex_lock(&follower->mutex);
    follower->stopping = true;
    bool has_started = follower->has_started;
    pthread_cond_broadcast(&follower->changed);
    pthread_mutex_unlock(&follower->mutex);
    for (size_t i = 0; i < 2 && has_started; i++)
        pthread_join(follower->renewers[i].thread, NULL);
    cw_following_free(&follower->following);
    free(follower);
}

cw_error *cw_follower_catch_up(cw_follower *follower, const cw_catching_up *wish,
                               cw_reader **snapshot, bool *behind)
{
    if (wish->patient)
        return cw_worker_catch_up(follower->worker, wish, snapshot, behind);
    cw_topic topic = {wish->job, wish->incidents};
    int64_t began_ns = cw_monotonic_ns();
    pthread_mutex_lock(&follower->mutex);
    bool is_recent = cw_following_ask(&follower->following, topic, began_ns);
    pthread_mutex_unlock(&follower->mutex);
    if (is_recent) {
        *snapshot = cw_reader_snapshot(follower->store);
        *behind = false;
        return NULL;
    }
    CW_TRY(cw_worker_catch_up(follower->worker, wish, snapshot, behind));
    if (!*behind && cw_monotonic_ns() - began_ns > SHORT_WAIT_NS)
        note_end(follower, topic, began_ns, *snapshot);
    return NULL;
}
