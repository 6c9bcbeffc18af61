#include "aggregator/ingest/analyser.h"

#include "aggregator/ingest/stalls.h"
#include "common/clock.h"

enum {
    ROUND_RECORDS = 1 << 17,
    CROWD = 256, /* Of open attempts. */
};

#define IDLE_AFTER_NS (60 * CW_SECOND)
#define CROWDED_IDLE_AFTER_NS (2 * CW_SECOND) /* A running job is heard from every second. */

void cw_analyser_drop_state(cw_analyser *analyser)
{
    cw_retention_reset(&analyser->retention);
    cw_roster_free(&analyser->roster);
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

typedef struct {
    cw_analyser *analyser;
    cw_round round;
} repacking;

static cw_error *file_batch(repacking *r, const cw_logged_batch *batch)
{
    cw_filing *filing;
    CW_TRY(cw_roster_find(&r->analyser->roster, batch, r->round.write, &filing));
    CW_TRY(cw_filing_add(filing, batch, &r->round));
    r->analyser->retention.filed_ns = batch->arrived_ns;
    int64_t process[] = {CW_NULL, batch->origin, batch->rank};
    if (cw_batch_is_live(batch))
        cw_undefined_set(&r->analyser->undefined, batch->source,
                         !cw_map_find(&filing->data.catalog.processes, process));
    return NULL;
}

static cw_error *file_entry(void *context, const cw_key *key, const void *value, size_t size)
{
    repacking *r = context;
    cw_log_cursor *cursor = &r->round.cursor;
    cw_cursor entry = cw_cursor_over(value, size);
    cw_get_span(&entry, (uint64_t)cursor->offset);
    cw_logged_batch batch = {0};
    cw_error *error = NULL;
    while (cw_cursor_left(&entry) && r->round.records < ROUND_RECORDS && !error) {
        error = cw_log_read(&entry, &batch)
                    ? file_batch(r, &batch)
                    : cw_error_new(CW_FAILED, "log entry %ld is damaged", (long)key->part[0]);
    }
    cw_array_free(&batch.fresh);
    cursor->offset = cw_cursor_left(&entry) ? (int64_t)(size - cw_cursor_left(&entry)) : 0;
    return error;
}

static cw_error *repack(cw_analyser *analyser, int64_t log_end)
{
    CW_TRY(load_state(analyser));
    repacking r = {analyser,
                   {analyser->write, cw_monotonic_ns(), analyser->cursor,
                    .hang_after_ns = analyser->hang_after_ns}};
    cw_log_cursor *cursor = &r.round.cursor;
    while (cursor->entry < log_end && r.round.records < ROUND_RECORDS) {
        CW_TRY(cw_read(analyser->reader, CW_KEY(CW_KEY_LOG, cursor->entry), file_entry, &r));
        cursor->entry += cursor->offset == 0;
    }
    CW_EACH (cw_open_attempt, open, &analyser->roster.open.items)
        CW_TRY(cw_filing_put(open->filing));
    cw_log_retire(&analyser->cursor, cursor, analyser->write);
    /* No sync: if this commit is lost, so is its removal of the entries. */
    CW_TRY(cw_write_commit(analyser->write, false));
    analyser->cursor = *cursor;
    analyser->counters->records_filed += (int64_t)r.round.records;
    return NULL;
}

cw_error *cw_analyser_repack(cw_analyser *analyser, int64_t log_end)
{
    return analyser->cursor.entry < log_end ? recovering(analyser, repack(analyser, log_end))
                                            : NULL;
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
    cw_roster_close_idle(&analyser->roster, cw_monotonic_ns() - idle_ns);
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
