#include "aggregator/ingest/retention/erase.h"

#include "aggregator/data/agents.h"
#include "aggregator/data/status.h"
#include "common/clock.h"
#include "common/memory.h"

/* Few keys are deleted one by one, since every reader pays for each deleted range. */
enum {
    MOST_SINGLE_KEYS = 64
};

/* All tables whose keys begin with the attempt. */
static const cw_key_table tables[] = {
    CW_KEY_CATALOG,    CW_KEY_STATUS,      CW_KEY_DIRTY,  CW_KEY_CHUNK,         CW_KEY_MATCH,
    CW_KEY_MATCH_LEAF, CW_KEY_ROLLUP,      CW_KEY_STEPS,  CW_KEY_CARRY,         CW_KEY_INCIDENT,
    CW_KEY_CHECKPOINT, CW_KEY_UNDIAGNOSED, CW_KEY_JUDGED, CW_KEY_STALL,         CW_KEY_STALL_DUE,
    CW_KEY_HOLDING,    CW_KEY_ARRIVAL,     CW_KEY_SOURCE, CW_KEY_INCIDENT_NOTE, CW_KEY_COUNTERS,
};

typedef struct {
    cw_write *write;
    int count;
} eraser;

static cw_error *delete_key(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    eraser *e = context;
    cw_write_delete(e->write, *key);
    return ++e->count < MOST_SINGLE_KEYS ? NULL : cw_error_new(CW_FAILED, "that is enough");
}

static cw_error *erase_range(cw_reader *reader, cw_key_range range, cw_write *write)
{
    eraser e = {write, 0};
    cw_error *error = cw_scan(reader, range, delete_key, &e);
    if (e.count < MOST_SINGLE_KEYS)
        return error;
    cw_error_free(error);
    cw_write_delete_range(write, range);
    return NULL;
}

static void forget_source(int64_t source, cw_write *write)
{
    cw_write_delete(write, CW_KEY(CW_KEY_BINDING, source));
    cw_write_delete(write, CW_KEY(CW_KEY_MARKS, source));
    cw_write_put(write, CW_KEY(CW_KEY_FORGOTTEN, source), NULL);
}

typedef struct {
    cw_write *write;
    bool has_ended;
    int64_t attempt;
    size_t count;
} farewell;

static cw_error *part_from_source(void *context, const cw_key *key, const void *value, size_t size)
{
    farewell *f = context;
    cw_cursor cursor = cw_cursor_over(value, size);
    bool is_process = cw_get_signed(&cursor);
    f->count++;
    if (!is_process || f->has_ended) {
        forget_source(key->part[1], f->write);
        return NULL;
    }
    cw_array now = {0};
    cw_put_signed(&now, cw_wall_ns());
    cw_write_put(f->write, CW_KEY(CW_KEY_SOURCE, CW_NO_ATTEMPT, key->part[1]), &now);
    cw_write_delete(f->write, CW_KEY(CW_KEY_BINDING, key->part[1]));
    cw_array_free(&now);
    return NULL;
}

static cw_error *forget_if_bound(void *context, const cw_key *key, const void *value, size_t size)
{
    const farewell *f = context;
    cw_cursor cursor = cw_cursor_over(value, size);
    if (cw_get_signed(&cursor) == f->attempt)
        forget_source(key->part[0], f->write);
    return NULL;
}

static void add_freed(const cw_held *held, int64_t *freed)
{
    freed[CW_FAMILY_RAW] += held->chunk_bytes;
    freed[CW_FAMILY_MATCHES] += held->match_bytes;
    freed[CW_FAMILY_CHECKPOINTS] += held->checkpoint_bytes;
    freed[CW_FAMILY_ROLLUPS] += held->summary_bytes;
    freed[CW_FAMILY_METADATA] += held->catalog_bytes;
    freed[CW_FAMILY_INCIDENTS] += held->incident_bytes;
}

cw_error *cw_erase_attempt(cw_roster *roster, int64_t attempt, cw_write *write, int64_t *freed)
{
    cw_reader *reader = roster->reader;
    cw_dataset data;
    cw_attempt_status status = {0};
    cw_error *error = cw_dataset_open_ranks(&data, reader, attempt, NULL);
    if (!error)
        error =
            cw_status_of_attempt(&data, cw_roster_attempt(roster, attempt), cw_wall_ns(), &status);
    add_freed(&data.holding.is, freed);
    cw_dataset_close(&data);
    CW_TRY(error);

    farewell f = {write, status.has_ended, attempt};
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_SOURCE, attempt), 1), part_from_source, &f));
    if (!f.count) /* It was stored without that index. */
        CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_BINDING, 0), 0), forget_if_bound, &f));
    for (size_t i = 0; i < CW_COUNT(tables); i++)
        CW_TRY(erase_range(reader, cw_keys_under(CW_KEY(tables[i], attempt), 1), write));
    cw_write_delete(write,
                    CW_KEY(CW_KEY_ATTEMPT, cw_roster_attempt(roster, attempt)->job, attempt));
    cw_roster_remove(roster, attempt);
    return NULL;
}

typedef struct {
    int64_t heard_by_ns;
    cw_write *write;
    bool forgets;
} silence;

static cw_error *forget_if_silent(void *context, const cw_key *key, const void *value, size_t size)
{
    silence *s = context;
    cw_cursor cursor = cw_cursor_over(value, size);
    if (cw_get_signed(&cursor) <= s->heard_by_ns) {
        forget_source(key->part[1], s->write);
        cw_write_delete(s->write, *key);
        s->forgets = true;
    }
    return NULL;
}

cw_error *cw_erase_silent(cw_reader *reader, int64_t heard_by_ns, cw_write *write, bool *forgets)
{
    silence s = {heard_by_ns, write, false};
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_SOURCE, CW_NO_ATTEMPT), 1), forget_if_silent,
                   &s));
    *forgets = s.forgets;
    cw_agents agents = {0};
    cw_error *error = cw_agents_load(reader, &agents);
    CW_EACH (const cw_agent_status, agent, &agents.list) {
        if (agent->heard_ns <= heard_by_ns)
            cw_write_delete(write, CW_KEY(CW_KEY_AGENT, agent->node, agent->role));
    }
    cw_agents_free(&agents);
    return error;
}

cw_error *cw_erase_commit(cw_write *write, bool sync, cw_counters *counters)
{
    cw_error *error = cw_write_commit(write, sync);
    counters->forgettings++;
    return error;
}

cw_error *cw_erase_reclaim(cw_store *store, const cw_array *attempts)
{
    CW_TRY(cw_store_flush(store));
    int64_t first = CW_NULL, last = CW_NULL;
    CW_EACH (const int64_t, attempt, attempts) {
        first = cw_min(first, *attempt);
        last = cw_max(last, *attempt);
    }
    /* Of the files in between, only those that have deleted keys are rewritten. */
    for (size_t i = 0; i < CW_COUNT(tables); i++) {
        cw_key_range range = cw_keys_between(CW_KEY(tables[i], 0), 0, first, last);
        CW_TRY(cw_store_compact(store, cw_key_family(tables[i]), &range));
    }
    return cw_store_compact(store, CW_FAMILY_LOG, NULL);
}
