#include "aggregator/ingest/stall_watch.h"

#include "aggregator/analysis/stall/stall.h"

/* A snapshot speaks for the present if it is this near the newest: by arrival, and on its own
 * clock, which may be a minute off. */
#define ARRIVAL_SPREAD_NS (3 * CW_SECOND)
#define CLOCK_SPREAD_NS (65 * CW_SECOND)

typedef struct {
    int64_t source;
    int64_t arrived_ns, heard_ns;
    int64_t quiet_ns;
    bool has_pending;
} source_state;

static cw_error *note_key(void *exists, const cw_key *key, const void *value, size_t size)
{
    (void)key, (void)value, (void)size;
    *(bool *)exists = true;
    return NULL;
}

cw_error *cw_stall_watch_load(cw_stall_watch *watch, cw_reader *reader, int64_t attempt)
{
    *watch = (cw_stall_watch){.attempt = attempt, .sources = CW_MAP(source_state, 1)};
    cw_stall_note note;
    CW_TRY(cw_status_read_stall(reader, attempt, &note));
    watch->is_watched = note.exists;
    watch->witness = note.witness;
    return cw_read(reader, CW_KEY(CW_KEY_STALL_DUE, attempt), note_key, &watch->is_due);
}

void cw_stall_watch_free(cw_stall_watch *watch)
{
    cw_map_free(&watch->sources);
}

static bool tells_of_trouble(const cw_progress *progress)
{
    return progress->liveness == CW_DIED || cw_has_flag(progress->flags, CW_DUMPED);
}

void cw_stall_watch_note_records(cw_stall_watch *watch, const cw_records *records)
{
    watch->has_new_records = true;
    CW_EACH (const cw_op, op, &records->of[CW_OP])
        watch->saw_trouble |= op->end_ns == CW_NULL;
    CW_EACH (const cw_progress, progress, &records->of[CW_PROGRESS])
        watch->saw_trouble |= tells_of_trouble(progress);
}

void cw_stall_watch_note_snapshot(cw_stall_watch *watch, int64_t source,
                                  const cw_snapshot *snapshot)
{
    int64_t heard_ns = CW_NULL, moved_ns = CW_NULL;
    CW_EACH (const cw_progress, progress, &snapshot->records.of[CW_PROGRESS]) {
        heard_ns = cw_max(heard_ns, progress->start_ns);
        moved_ns = cw_max(moved_ns, progress->moved_ns);
        watch->saw_trouble |= tells_of_trouble(progress);
        watch->has_new_records |= progress->liveness == CW_DIED;
    }
    CW_EACH (const cw_op, op, &snapshot->records.of[CW_OP])
        moved_ns = cw_max(moved_ns, op->start_ns);
    watch->heard_ns = cw_max(watch->heard_ns, heard_ns);
    *(source_state *)cw_map_insert(&watch->sources, &source, NULL) =
        (source_state){source, snapshot->arrived_ns, heard_ns, cw_minus(heard_ns, moved_ns),
                       snapshot->records.of[CW_OP].count > 0};
}

static bool may_stand_still(const cw_stall_watch *watch, int64_t shortest_ns)
{
    int64_t arrived_ns = CW_NULL;
    bool waits = false;
    CW_EACH (const source_state, state, &watch->sources.items) {
        arrived_ns = cw_max(arrived_ns, state->arrived_ns);
        waits |= state->has_pending && state->quiet_ns >= shortest_ns;
    }
    CW_EACH (const source_state, state, &watch->sources.items) {
        bool moves = state->quiet_ns != CW_NULL && state->quiet_ns < shortest_ns;
        if (moves && cw_minus(arrived_ns, state->arrived_ns) < ARRIVAL_SPREAD_NS &&
            cw_minus(watch->heard_ns, state->heard_ns) < CLOCK_SPREAD_NS)
            return false;
    }
    return waits;
}

void cw_stall_watch_put(cw_stall_watch *watch, int64_t hang_after_ns, cw_write *write)
{
    if (!watch->is_watched &&
        (watch->saw_trouble || may_stand_still(watch, cw_shortest_stall(hang_after_ns)))) {
        watch->is_watched = true;
        cw_status_put_stall(watch->attempt, CW_NULL, CW_NULL, write);
    }
    if (watch->is_watched && !watch->is_due) {
        watch->is_due = true;
        cw_write_put(write, CW_KEY(CW_KEY_STALL_DUE, watch->attempt), NULL);
    }
    watch->saw_trouble = false;
}

void cw_stall_watch_clear(cw_stall_watch *watch, bool keep_watching, int64_t stalled_ns,
                          cw_write *write)
{
    watch->examined_heard_ns = watch->heard_ns;
    watch->is_watched = keep_watching;
    watch->is_due = watch->has_new_records = false;
    cw_write_delete(write, CW_KEY(CW_KEY_STALL_DUE, watch->attempt));
    if (keep_watching)
        cw_status_put_stall(watch->attempt, stalled_ns, watch->witness, write);
    else
        cw_write_delete(write, CW_KEY(CW_KEY_STALL, watch->attempt));
}
