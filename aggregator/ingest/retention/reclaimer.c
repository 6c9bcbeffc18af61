#include "aggregator/ingest/retention/reclaimer.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/thread.h"

/* Each round flushes every family, which makes small files. */
#define REST_NS (2 * CW_SECOND)

enum {
    WASTE_SHARE = 10,
};

struct cw_reclaimer {
    cw_store *store;
    pthread_t thread;
    pthread_mutex_t mutex; /* Guards all below. */
    pthread_cond_t wake;
    int64_t waste[CW_FAMILY_COUNT];
    bool has_news, is_compacting, stopping;
};

/* Takes the waste of the families that are worth it, and returns a bit for each. */
static unsigned take_wasteful(cw_reclaimer *r)
{
    unsigned families = 0;
    for (int family = 0; family < CW_FAMILY_COUNT; family++) {
        if (r->waste[family] > 0 &&
            (uint64_t)r->waste[family] * WASTE_SHARE >= cw_store_file_size(r->store, family)) {
            families |= 1U << family;
            r->waste[family] = 0;
        }
    }
    return families;
}

/* The write-ahead log holds copies until every family is flushed, and a flush of the log of
 * arrivals may catch entries that are about to go. */
static cw_error *reclaim(cw_store *store, unsigned families)
{
    CW_TRY(cw_store_flush(store));
    families |= 1U << CW_FAMILY_LOG;
    for (int family = 0; family < CW_FAMILY_COUNT; family++) {
        if (families >> family & 1)
            CW_TRY(cw_store_compact(store, family, NULL));
    }
    return NULL;
}

static void *run(void *argument)
{
    cw_reclaimer *r = argument;
    pthread_mutex_lock(&r->mutex);
    for (int64_t due_ns = 0; !r->stopping;) {
        if (!r->has_news || cw_monotonic_ns() < due_ns) {
            cw_cond_wait_until(&r->wake, &r->mutex, r->has_news ? due_ns : INT64_MAX);
            continue;
        }
        r->has_news = false;
        unsigned families = take_wasteful(r);
        if (!families)
            continue;
        r->is_compacting = true;
        pthread_mutex_unlock(&r->mutex);
        cw_error *error = reclaim(r->store, families);
        pthread_mutex_lock(&r->mutex);
        r->is_compacting = false;
        if (error && !r->stopping)
            cw_log(CW_LOG_WARNING, "expired data stays on the disk for now: %s", error->message);
        for (int family = 0; error && family < CW_FAMILY_COUNT; family++)
            r->waste[family] +=
                families >> family & 1 ? (int64_t)cw_store_file_size(r->store, family) : 0;
        cw_error_free(error);
        due_ns = cw_monotonic_ns() + REST_NS;
    }
    pthread_mutex_unlock(&r->mutex);
    return NULL;
}

cw_reclaimer *cw_reclaimer_start(cw_store *store)
{
    cw_reclaimer *reclaimer = cw_alloc(sizeof *reclaimer);
    *reclaimer = (cw_reclaimer){
        .store = store, .mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    reclaimer->thread = cw_thread_start("reclaimer", run, reclaimer);
    return reclaimer;
}

void cw_reclaimer_stop(cw_reclaimer *reclaimer)
{
    if (!reclaimer)
        return;
    pthread_mutex_lock(&reclaimer->mutex);
    reclaimer->stopping = true;
    if (reclaimer->is_compacting)
        cw_store_cancel_compactions(reclaimer->store);
    pthread_cond_signal(&reclaimer->wake);
    pthread_mutex_unlock(&reclaimer->mutex);
    pthread_join(reclaimer->thread, NULL);
    free(reclaimer);
}

void cw_reclaimer_add(cw_reclaimer *reclaimer, int64_t freed[CW_FAMILY_COUNT])
{
    pthread_mutex_lock(&reclaimer->mutex);
    for (int family = 0; family < CW_FAMILY_COUNT; family++) {
        reclaimer->waste[family] += freed[family];
        reclaimer->has_news |= freed[family] > 0;
        freed[family] = 0;
    }
    pthread_cond_signal(&reclaimer->wake);
    pthread_mutex_unlock(&reclaimer->mutex);
}
