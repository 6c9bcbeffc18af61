#include "aggregator/ingest/backlog.h"

enum {
    MOST_BYTES = 128 << 20,
    LAP_LOAD = 1024, /* Of one rank. */
};

typedef struct {
    cw_backlog *backlog;
    cw_roster *roster;
    cw_round *round;
    int64_t most; /* 0 once a batch has to wait for the next round. */
    bool is_inside_entry;
    cw_logged_batch batch;
} loading;

static cw_error *add_batch(loading *l, size_t offset)
{
    const cw_logged_batch *batch = &l->batch;
    cw_filing *filing;
    CW_TRY(cw_roster_find(l->roster, batch, l->round->write, &filing));
    if (!filing) {
        l->most = 0;
        return NULL;
    }
    filing->has_backlog = true;
    filing->data.holding.is.heard_ns = batch->arrived_ns;
    *CW_PUSH(&l->backlog->batches, cw_waiting_batch) =
        (cw_waiting_batch){filing->data.attempt,
                           cw_batch_is_live(batch) ? batch->rank : -1,
                           offset,
                           filing,
                           batch->source,
                           batch->snapshot,
                           batch->load};
    l->backlog->load += batch->load;
    l->backlog->arrived_ns = batch->arrived_ns;
    return NULL;
}

static cw_error *add_entry(void *context, const cw_key *key, const void *value, size_t size)
{
    loading *l = context;
    cw_array *bytes = &l->backlog->bytes;
    cw_cursor entry = cw_cursor_over(value, size);
    cw_get_span(&entry, (uint64_t)l->round->cursor.offset);
    const uint8_t *first = entry.at;
    while (cw_cursor_left(&entry) && l->backlog->load < l->most) {
        size_t offset = bytes->count + (size_t)(entry.at - first);
        cw_cursor before = entry;
        if (!cw_log_read(&entry, &l->batch))
            return cw_error_new(CW_FAILED, "log entry %ld is damaged", (long)key->part[0]);
        CW_TRY(add_batch(l, offset));
        if (!l->most)
            entry = before;
    }
    cw_array_append(bytes, first, (size_t)(entry.at - first));
    l->is_inside_entry = cw_cursor_left(&entry) > 0;
    l->round->cursor.offset = l->is_inside_entry ? (int64_t)(size - cw_cursor_left(&entry)) : 0;
    return NULL;
}

static int by_turn(const void *left, const void *right)
{
    const cw_waiting_batch *a = left, *b = right;
    if (a->attempt != b->attempt)
        return cw_compare(a->attempt, b->attempt);
    if (a->lap != b->lap)
        return cw_compare(a->lap, b->lap);
    return a->rank != b->rank ? cw_compare(a->rank, b->rank)
                              : cw_compare((int64_t)a->offset, (int64_t)b->offset);
}

static void mark_superseded(cw_array *batches)
{
    cw_waiting_batch *last = NULL;
    CW_EACH (cw_waiting_batch, each, batches) {
        if (!each->snapshot)
            continue;
        if (last)
            last->is_superseded = last->source == each->source && last->snapshot < each->snapshot;
        last = each;
    }
}

/* For batches that are in the order of their ranks. False if all are in the first lap. */
static bool count_laps(cw_array *batches)
{
    bool has_laps = false;
    int64_t load = 0;
    CW_EACH (cw_waiting_batch, each, batches) {
        if (each != batches->items &&
            (each->rank != each[-1].rank || each->attempt != each[-1].attempt))
            load = 0;
        each->lap = load / LAP_LOAD;
        has_laps |= each->lap;
        load += each->load;
    }
    return has_laps;
}

void cw_backlog_order(cw_backlog *backlog)
{
    cw_array_sort(&backlog->batches, sizeof(cw_waiting_batch), by_turn);
    mark_superseded(&backlog->batches);
    if (count_laps(&backlog->batches))
        cw_array_sort(&backlog->batches, sizeof(cw_waiting_batch), by_turn);
}

cw_error *cw_backlog_load(cw_backlog *backlog, cw_roster *roster, cw_round *round, int64_t log_end,
                          int64_t most)
{
    loading l = {backlog, roster, round, most};
    cw_log_cursor *cursor = &round->cursor;
    cw_error *error = NULL;
    while (cursor->entry < log_end && backlog->load < l.most && backlog->bytes.count < MOST_BYTES &&
           !error) {
        error = cw_read(roster->reader, CW_KEY(CW_KEY_LOG, cursor->entry), add_entry, &l);
        cursor->entry += !l.is_inside_entry;
    }
    cw_array_free(&l.batch.fresh);
    cw_backlog_order(backlog);
    return error;
}

void cw_backlog_read(const cw_backlog *backlog, const cw_waiting_batch *waiting,
                     cw_logged_batch *batch)
{
    cw_cursor bytes = cw_cursor_over(CW_AT(&backlog->bytes, char, waiting->offset),
                                     backlog->bytes.count - waiting->offset);
    cw_log_read(&bytes, batch); /* It has been read before. */
}

void cw_backlog_clear(cw_backlog *backlog)
{
    if (backlog->bytes.count < backlog->bytes.capacity / 4)
        cw_backlog_free(backlog);
    backlog->bytes.count = backlog->batches.count = 0;
    backlog->load = backlog->arrived_ns = 0;
}

void cw_backlog_free(cw_backlog *backlog)
{
    cw_array_free(&backlog->bytes);
    cw_array_free(&backlog->batches);
}
