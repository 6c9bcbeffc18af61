#include "aggregator/ingest/disk_guard.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/thread.h"
#include "storage/room.h"

#define MIB (INT64_C(1) << 20)
#define ROUND_NS (250 * CW_MILLISECOND)
/* Opening replays the write-ahead log and holds up queries, so it is not tried often. */
#define FIRST_PAUSE_NS CW_SECOND
#define LONGEST_PAUSE_NS (60 * CW_SECOND)
/* Retention and deletion give their room back sooner than this, unless they were interrupted. */
#define TIDY_AFTER_NS (10 * CW_SECOND)

/* In units of cw_room_unit(), with the reserve counted as free. */
enum {
    STOP_BELOW = 4, /* The reserve, a flush and a compaction. */
    RESUME_AT = 5,
    RESERVE_BELOW = 32,
    RELEASE_ABOVE = 64,
};

struct cw_disk_guard {
    cw_store *store;
    const char *folder;
    _Atomic int64_t reserve;
    atomic_bool is_full;
    _Atomic int64_t used; /* As of the last round. */

    pthread_t thread;
    pthread_mutex_t mutex; /* Guards all below, and is held for a round. */
    pthread_cond_t wake;
    bool is_tidying, stopping;
    int64_t tidy_at_ns;         /* INT64_MAX once it is done for this spell of a full disk. */
    cw_code reported;           /* The trouble that was last logged, or 0. */
    int64_t tried_ns, pause_ns; /* Of the latest try at opening the store again, */
    int64_t tried_free;         /* and the room that it had. */
};

static void give_up_reserve(cw_disk_guard *guard)
{
    guard->reserve = 0;
    cw_reserve_release(guard->folder);
}

/* Opening needs room for what is in the write buffers, so a small store gets a small reserve. */
static void tend_reserve(cw_disk_guard *guard)
{
    cw_room room = cw_room_of(guard->folder);
    if (room.free == CW_NULL)
        return;
    int64_t unit = cw_room_unit(room), available = room.free + guard->reserve;
    int64_t wanted = MIB + cw_min(unit, guard->used);
    if (guard->reserve && available > RELEASE_ABOVE * unit) {
        give_up_reserve(guard);
    } else if (!guard->is_full && guard->reserve < wanted && available < RESERVE_BELOW * unit) {
        cw_reserve_grow(guard->folder, wanted);
        guard->reserve = cw_reserve_size(guard->folder);
    }
}

static void reopen(cw_disk_guard *guard, int64_t free_now, bool evicts)
{
    cw_error *error = cw_store_reopen(guard->store, evicts);
    guard->tried_ns = cw_monotonic_ns();
    if (!error || error->code != CW_UNAVAILABLE) /* Else its readers have kept it from trying. */
        guard->tried_free = error ? free_now : 0;
    guard->pause_ns = cw_min(cw_max(2 * guard->pause_ns, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
    cw_error_free(error);
}

static void mend(cw_disk_guard *guard, const cw_error *failure)
{
    if (failure->code == CW_FULL)
        give_up_reserve(guard);
    int64_t free_now = cw_or(cw_room_of(guard->folder).free, 0);
    int64_t waited_ns = cw_monotonic_ns() - guard->tried_ns;
    bool has_more_room = failure->code == CW_FULL && free_now > guard->tried_free + MIB;
    /* With no more room it will hardly open, which is not worth breaking off a backup or a query.
     */
    if (waited_ns >= (has_more_room ? FIRST_PAUSE_NS : guard->pause_ns))
        reopen(guard, free_now, has_more_room || failure->code != CW_FULL);
}

static void report(cw_disk_guard *guard)
{
    cw_error *trouble = cw_disk_guard_check(guard);
    cw_code code = trouble ? trouble->code : 0;
    cw_log_subject store = {.path = guard->folder};
    if (code != guard->reported && trouble)
        cw_log_about(CW_LOG_ERROR, &store, "%s; agents keep their data until this is mended",
                     trouble->message);
    else if (code != guard->reported)
        cw_log_about(CW_LOG_INFO, &store, "the store in %s takes data again", guard->folder);
    guard->reported = code;
    cw_error_free(trouble);
}

static void measure_store(cw_disk_guard *guard)
{
    int64_t used = 0;
    for (cw_family family = 0; family < CW_FAMILY_COUNT; family++)
        used += (int64_t)cw_store_size(guard->store, family);
    guard->used = used;
}

static void run_round(cw_disk_guard *guard)
{
    report(guard);
    measure_store(guard);
    cw_error *failure = cw_store_failure(guard->store);
    /* Not again after a failure: the tidying itself may have been what found no room. */
    if (!guard->is_full || (failure && guard->tidy_at_ns != INT64_MAX))
        guard->tidy_at_ns = cw_monotonic_ns() + TIDY_AFTER_NS;
    if (failure) {
        mend(guard, failure);
    } else {
        tend_reserve(guard);
        if (cw_monotonic_ns() - guard->tried_ns > LONGEST_PAUSE_NS)
            guard->pause_ns = 0;
    }
    cw_error_free(failure);
}

/* RocksDB drops dead data only as it is written to, which a full disk has put an end to. */
static void tidy(cw_store *store)
{
    cw_error *error = cw_store_flush(store);
    for (cw_family family = 0; family < CW_FAMILY_COUNT && !error; family++)
        error = cw_store_compact(store, family, NULL);
    cw_error_free(error);
}

static void *run(void *argument)
{
    cw_disk_guard *guard = argument;
    pthread_mutex_lock(&guard->mutex);
    while (!guard->stopping) {
        if (cw_cond_wait_until(&guard->wake, &guard->mutex, cw_monotonic_ns() + ROUND_NS))
            continue;
        run_round(guard);
        if (guard->stopping || cw_monotonic_ns() < guard->tidy_at_ns)
            continue;
        guard->tidy_at_ns = INT64_MAX;
        guard->is_tidying = true;
        pthread_mutex_unlock(&guard->mutex);
        tidy(guard->store);
        pthread_mutex_lock(&guard->mutex);
        guard->is_tidying = false;
    }
    pthread_mutex_unlock(&guard->mutex);
    return NULL;
}

cw_disk_guard *cw_disk_guard_start(cw_store *store)
{
    cw_disk_guard *guard = cw_alloc(sizeof *guard);
    const char *folder = cw_store_folder(store);
    *guard = (cw_disk_guard){.store = store,
                             .folder = folder,
                             .reserve = cw_reserve_size(folder),
                             .tidy_at_ns = cw_monotonic_ns() + TIDY_AFTER_NS,
                             .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .wake = PTHREAD_COND_INITIALIZER};
    run_round(guard);
    guard->thread = cw_thread_start("disk-guard", run, guard);
    return guard;
}

void cw_disk_guard_stop(cw_disk_guard *guard)
{
    pthread_mutex_lock(&guard->mutex);
    guard->stopping = true;
    if (guard->is_tidying)
        cw_store_cancel_compactions(guard->store);
    pthread_cond_signal(&guard->wake);
    pthread_mutex_unlock(&guard->mutex);
    pthread_join(guard->thread, NULL);
    free(guard);
}

cw_error *cw_disk_guard_check(cw_disk_guard *guard)
{
    cw_room room = cw_room_of(guard->folder);
    int64_t unit = cw_room_unit(room), available = cw_or(room.free, 0) + guard->reserve;
    bool is_full =
        room.free != CW_NULL && available < (guard->is_full ? RESUME_AT : STOP_BELOW) * unit;
    guard->is_full = is_full;
    if (!is_full)
        return cw_store_failure(guard->store);
    return cw_error_new(CW_FULL,
                        "the disk of the store in %s is full: %.1f MB are free, and it takes data "
                        "again at %.1f MB",
                        guard->folder, (double)available / 1e6, (double)(RESUME_AT * unit) / 1e6);
}

void cw_disk_guard_make_room(cw_disk_guard *guard)
{
    pthread_mutex_lock(&guard->mutex);
    cw_error *trouble = cw_disk_guard_check(guard), *failure = cw_store_failure(guard->store);
    if (trouble && trouble->code == CW_FULL)
        give_up_reserve(guard);
    if (failure)
        reopen(guard, 0, true);
    cw_error_free(trouble);
    cw_error_free(failure);
    pthread_mutex_unlock(&guard->mutex);
}

void cw_disk_guard_measure(cw_disk_guard *guard, cw_vitals *vitals)
{
    cw_room room = cw_room_of(guard->folder);
    vitals->disk_bytes = room.size;
    vitals->free_bytes = room.free == CW_NULL ? CW_NULL : room.free + guard->reserve;
    vitals->used_bytes = guard->used;
}
