#include "aggregator/ingest/analyser.h"

#include "aggregator/ingest/staging.h"
#include "aggregator/ingest/stalls.h"
#include "common/clock.h"

enum {
    /* In records. A job's usual ones take a few bytes each, but one may take a kilobyte. */
    SMALL_ROUND = 1 << 17,
    LARGE_ROUND = 1 << 23,
    ROUND_BYTES = 256 << 20,
    CROWD = 256, /* Of open attempts. */
};

#define WARY_NS (600 * CW_SECOND) /* Rounds stay small, after a large one did not fit. */
#define IDLE_AFTER_NS (60 * CW_SECOND)
#define CROWDED_IDLE_AFTER_NS (2 * CW_SECOND) /* A running job is heard from every second. */

void cw_analyser_drop_state(cw_analyser *analyser)
{
    cw_retention_reset(&analyser->retention);
    cw_roster_free(&analyser->roster);
    cw_backlog_free(&analyser->backlog);
    cw_write_free(analyser->write);
    cw_reader_free(analyser->reader);
    analyser->write = NULL;
    analyser->reader = NULL;
}

static cw_error *load_state(cw_analyser *analyser)
{
    if (analyser->reader && !cw_write_is_stale(analyser->write))
        return NULL;
    cw_analyser_drop_state(analyser);
    analyser->reader = cw_reader_live(analyser->store);
    analyser->write = cw_write_new(analyser->store);
    cw_log_cursor cursor;
    CW_TRY(cw_log_extent(analyser->reader, &cursor, &(int64_t){0}));
    analyser->cursor = cursor;
    return cw_roster_load(&analyser->roster, analyser->reader);
}

static cw_error *recovering(cw_analyser *analyser, cw_error *error)
{
    if (error)
        cw_analyser_drop_state(analyser);
    return error;
}

static cw_error *file_batch(cw_analyser *analyser, const cw_waiting_batch *waiting,
                            const cw_logged_batch *batch, cw_round *round)
{
    cw_filing *filing = waiting->filing;
    CW_TRY(cw_filing_add(filing, batch, waiting->is_superseded, round));
    int64_t process[] = {CW_NULL, batch->origin, batch->rank};
    if (cw_batch_is_live(batch) && !waiting->is_superseded)
        cw_undefined_set(&analyser->undefined, batch->source,
                         !cw_map_find(&filing->data.catalog.processes, process));
    return NULL;
}

/* Stops half-way, with `*fits` false, if a large round turns out to take too much memory. */
static cw_error *file_backlog(cw_analyser *analyser, const cw_backlog *backlog, cw_round *round,
                              bool *fits)
{
    cw_logged_batch batch = {0};
    cw_error *error = NULL;
    size_t count = backlog->batches.count;
    for (size_t i = 0; i < count && !error && *fits; i++) {
        const cw_waiting_batch *each = CW_AT(&backlog->batches, cw_waiting_batch, i);
        cw_backlog_read(backlog, each, &batch);
        error = file_batch(analyser, each, &batch, round);
        if (!error && (i + 1 == count || each[1].filing != each->filing))
            error = cw_filing_put(each->filing);
        *fits = backlog->load < 2 * (int64_t)SMALL_ROUND ||
                cw_staging_size(each->filing) + cw_write_size(round->write) < ROUND_BYTES;
    }
    cw_array_free(&batch.fresh);
    return error;
}

static cw_error *repack(cw_analyser *analyser, int64_t log_end, bool *fits)
{
    CW_TRY(load_state(analyser));
    cw_round round = {analyser->write, cw_monotonic_ns(), analyser->cursor,
                      .hang_after_ns = analyser->hang_after_ns};
    cw_backlog *backlog = &analyser->backlog;
    cw_error *error =
        cw_backlog_load(backlog, &analyser->roster, &round, log_end,
                        round.now_ns < analyser->wary_until_ns ? SMALL_ROUND : LARGE_ROUND);
    if (!error)
        error = file_backlog(analyser, backlog, &round, fits);
    int64_t arrived_ns = backlog->load ? backlog->arrived_ns : analyser->retention.filed_ns;
    cw_backlog_clear(backlog);
    if (error || !*fits)
        return error;
    cw_log_retire(&analyser->cursor, &round.cursor, analyser->write);
    /* No sync: if this commit is lost, so is its removal of the entries. */
    CW_TRY(cw_write_commit(analyser->write, false));
    analyser->cursor = round.cursor;
    analyser->counters->records_filed += (int64_t)round.records;
    analyser->retention.filed_ns = arrived_ns;
    return NULL;
}

cw_error *cw_analyser_repack(cw_analyser *analyser, int64_t log_end)
{
    analyser->filed_ns = cw_monotonic_ns();
    bool fits = true;
    if (analyser->cursor.entry < log_end)
        CW_TRY(recovering(analyser, repack(analyser, log_end, &fits)));
    else
        cw_backlog_free(&analyser->backlog);
    if (!fits) {
        cw_analyser_drop_state(analyser);
        analyser->wary_until_ns = cw_monotonic_ns() + WARY_NS;
    }
    return NULL;
}

static cw_error *settle(cw_analyser *analyser, cw_symbol job, const cw_settle_goal *goal,
                        bool *finished)
{
    CW_TRY(load_state(analyser));
    const cw_array *attempts = &analyser->roster.open.items;
    *finished = true;
    for (size_t i = 0; i < attempts->count && *finished; i++) {
        const cw_open_attempt *open =
            CW_AT(attempts, cw_open_attempt, analyser->next_attempt++ % attempts->count);
        if (job != CW_NULL && job != open->job)
            continue;
        const cw_attempt *attempt = cw_roster_attempt(&analyser->roster, open->attempt);
        CW_TRY(cw_settle(open->filing, attempt->key, goal, analyser->write, analyser->counters,
                         finished));
        CW_TRY(cw_stalls_examine(open->filing, attempt, goal, *finished, analyser->hang_after_ns,
                                 analyser->write));
    }
    int64_t idle_ns = attempts->count > CROWD ? CROWDED_IDLE_AFTER_NS : IDLE_AFTER_NS;
    cw_roster_close_idle(&analyser->roster, analyser->filed_ns - idle_ns);
    return NULL;
}

cw_error *cw_analyser_settle(cw_analyser *analyser, cw_symbol job, const cw_settle_goal *goal,
                             bool *finished)
{
    return recovering(analyser, settle(analyser, job, goal, finished));
}

cw_error *cw_analyser_retain(cw_analyser *analyser, bool is_caught_up, int64_t deadline_ns,
                             bool *finished)
{
    if (is_caught_up)
        analyser->retention.filed_ns = cw_wall_ns();
    cw_error *error = load_state(analyser);
    if (!error)
        error = cw_retain(&analyser->retention, &analyser->roster, analyser->write, deadline_ns,
                          finished);
    if (error) /* Or a round in which no pass is due would be taken for a recovery. */
        analyser->retention.due_ns = 0;
    return recovering(analyser, error);
}

cw_error *cw_analyser_delete(cw_analyser *analyser, const cw_deletion *deletion, cw_array *erased,
                             cw_deleted *deleted)
{
    cw_retention_reset(&analyser->retention);
    cw_error *error = load_state(analyser);
    if (!error)
        error = cw_delete_attempts(&analyser->roster, deletion, analyser->write, analyser->counters,
                                   erased, deleted);
    return recovering(analyser, error);
}
