#include "aggregator/data/status.h"

#include "common/clock.h"
#include "proto/varint.h"

/* Agents send a snapshot each second. */
#define SILENT_AFTER_NS (15 * CW_SECOND)

void cw_status_put(int64_t attempt, int64_t source, const cw_snapshot *snapshot, cw_write *write)
{
    cw_array value = {0};
    cw_put_varint(&value, snapshot->snapshot);
    cw_put_signed(&value, snapshot->arrived_ns);
    cw_records_encode(&snapshot->records, &value);
    cw_write_put(write, CW_KEY(CW_KEY_STATUS, attempt, source), &value);
    cw_array_free(&value);
}

static cw_error *read_number(void *number, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_cursor cursor = cw_cursor_over(value, size);
    *(uint64_t *)number = cw_get_varint(&cursor);
    return NULL;
}

cw_error *cw_status_read_number(const cw_dataset *dataset, int64_t source, uint64_t *number)
{
    return cw_read(dataset->reader, CW_KEY(CW_KEY_STATUS, dataset->attempt, source), read_number,
                   number);
}

typedef struct {
    cw_snapshot snapshot;
    cw_snapshot_fn *visit;
    void *context;
} scanner;

static cw_error *decode_snapshot(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    scanner *s = context;
    cw_cursor cursor = cw_cursor_over(value, size);
    s->snapshot.snapshot = cw_get_varint(&cursor);
    s->snapshot.arrived_ns = cw_get_signed(&cursor);
    cw_records_clear(&s->snapshot.records);
    CW_TRY(cw_records_decode(cursor.at, cw_cursor_left(&cursor), CW_TRUSTED, &s->snapshot.records));
    return s->visit(s->context, &s->snapshot);
}

cw_error *cw_status_scan(const cw_dataset *dataset, cw_snapshot_fn *visit, void *context)
{
    scanner s = {.visit = visit, .context = context};
    cw_error *error =
        cw_scan(dataset->reader, cw_keys_under(CW_KEY(CW_KEY_STATUS, dataset->attempt), 1),
                decode_snapshot, &s);
    cw_records_free(&s.snapshot.records);
    return error;
}

typedef struct {
    int64_t now_ns;
    cw_map *ranks;
} gatherer;

static cw_error *gather(void *context, const cw_snapshot *snapshot)
{
    gatherer *g = context;
    bool recent = g->now_ns - snapshot->arrived_ns < SILENT_AFTER_NS;
    CW_EACH (const cw_progress, beat, &snapshot->records.of[CW_PROGRESS]) {
        if (beat->group != CW_NULL)
            continue;
        cw_state state = beat->liveness == CW_EXITED ? CW_STATE_EXITED
                         : beat->liveness == CW_DIED ? CW_STATE_DIED
                         : recent                    ? CW_STATE_RUNNING
                                                     : CW_STATE_SILENT;
        bool added;
        cw_rank_status *status = cw_map_insert(g->ranks, &beat->rank, &added);
        status->heard_ns = cw_max(added ? CW_NULL : status->heard_ns, beat->start_ns);
        status->state = state > status->state ? state : status->state;
        status->is_recent |= recent;
    }
    CW_EACH (const cw_op, op, &snapshot->records.of[CW_OP]) {
        cw_rank_status *status = cw_map_find(g->ranks, &op->rank);
        if (status)
            status->pending++;
    }
    return NULL;
}

cw_error *cw_status_of_ranks(const cw_dataset *dataset, int64_t now_ns, cw_map *ranks)
{
    *ranks = CW_MAP(cw_rank_status, 1);
    CW_TRY(cw_status_scan(dataset, gather, &(gatherer){now_ns, ranks}));
    /* An imported rank has no snapshots, and may still say how it ended. */
    CW_EACH (const cw_rank, rank, &dataset->catalog.ranks.items) {
        if (rank->liveness != CW_NULL && !cw_map_find(ranks, &rank->rank))
            *(cw_rank_status *)cw_map_insert(ranks, &rank->rank, NULL) = (cw_rank_status){
                rank->rank, rank->liveness == CW_DIED ? CW_STATE_DIED : CW_STATE_EXITED,
                .heard_ns = CW_NULL};
    }
    return NULL;
}

static void sum_up(const cw_map *ranks, size_t reported, const cw_attempt *attempt,
                   cw_attempt_status *status)
{
    static const char *const words[] = {[CW_STATE_EXITED] = "finished",
                                        [CW_STATE_SILENT] = "silent",
                                        [CW_STATE_DIED] = "failed",
                                        [CW_STATE_RUNNING] = "running"};
    status->has_ended = reported && ranks->items.count >= reported;
    cw_state state = status->has_ended ? CW_STATE_EXITED : CW_STATE_SILENT;
    int64_t last_ns = CW_NULL;
    bool is_recent = false;
    CW_EACH (const cw_rank_status, rank, &ranks->items) {
        state = rank->state > state ? rank->state : state;
        status->has_ended &= rank->state == CW_STATE_EXITED || rank->state == CW_STATE_DIED;
        last_ns = cw_max(last_ns, rank->heard_ns);
        is_recent |= rank->is_recent;
    }
    status->ended_ns = status->has_ended ? last_ns : CW_NULL;
    bool is_import = state == CW_STATE_SILENT && !attempt->is_live;
    if (state != CW_STATE_RUNNING && !is_import)
        status->stalled_ns = CW_NULL;
    /* A short job can end on one node before another node's agent has sent anything. */
    if (state == CW_STATE_EXITED && attempt->is_live && is_recent &&
        (int64_t)ranks->items.count < attempt->world_size)
        state = CW_STATE_RUNNING;
    status->state = is_import                       ? "imported"
                    : status->stalled_ns != CW_NULL ? "stalled"
                                                    : words[state];
}

cw_error *cw_status_of_attempt(const cw_dataset *dataset, const cw_attempt *attempt, int64_t now_ns,
                               cw_attempt_status *status)
{
    cw_stall_note note;
    cw_error *error = cw_status_read_stall(dataset->reader, dataset->attempt, &note);
    *status = (cw_attempt_status){.stalled_ns = note.stalled_ns};
    CW_TRY(error);
    cw_map ranks;
    error = cw_status_of_ranks(dataset, now_ns, &ranks);
    sum_up(&ranks, dataset->catalog.ranks.items.count, attempt, status);
    cw_map_free(&ranks);
    return error;
}

void cw_status_put_stall(int64_t attempt, int64_t stalled_ns, int64_t witness, cw_write *write)
{
    cw_array value = {0};
    cw_put_signed(&value, stalled_ns);
    cw_put_signed(&value, witness);
    cw_write_put(write, CW_KEY(CW_KEY_STALL, attempt), &value);
    cw_array_free(&value);
}

static cw_error *decode_stall(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_stall_note *note = context;
    cw_cursor cursor = cw_cursor_over(value, size);
    note->exists = true;
    note->stalled_ns = cw_get_signed(&cursor);
    note->witness = cw_get_signed(&cursor);
    return NULL;
}

cw_error *cw_status_read_stall(cw_reader *reader, int64_t attempt, cw_stall_note *note)
{
    *note = (cw_stall_note){false, CW_NULL, CW_NULL};
    return cw_read(reader, CW_KEY(CW_KEY_STALL, attempt), decode_stall, note);
}
