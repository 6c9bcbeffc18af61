#include "aggregator/ingest/roster.h"

#include <stdlib.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"

/* How far apart the processes of one launch may start, by their clocks, when nothing else says that
 * they belong together. */
#define LAUNCH_SPREAD_NS (600 * CW_SECOND)

enum {
    UNBOUND = 0
};

typedef struct {
    int64_t source;
    int64_t attempt; /* UNBOUND until it is known. */
} binding;

cw_attempt *cw_roster_attempt(const cw_roster *roster, int64_t id)
{
    CW_EACH (cw_attempt, attempt, &roster->attempts.list) {
        if (attempt->id == id)
            return attempt;
    }
    return NULL;
}

cw_error *cw_roster_open(cw_roster *roster, int64_t id, cw_filing **filing)
{
    bool added;
    cw_open_attempt *open = cw_map_insert(&roster->open, &id, &added);
    if (added)
        open->filing = cw_alloc(sizeof *open->filing);
    *filing = open->filing;
    if (!added)
        return NULL;
    const cw_attempt *attempt = cw_roster_attempt(roster, id);
    if (!attempt)
        return cw_error_new(CW_FAILED, "the store refers to attempt %ld and lacks it", (long)id);
    open->job = attempt->job;
    return cw_filing_open(*filing, roster->reader, id);
}

static cw_error *open_unfinished(void *roster, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    cw_filing *filing;
    return cw_roster_open(roster, key->part[0], &filing);
}

cw_error *cw_roster_load(cw_roster *roster, cw_reader *reader)
{
    *roster = (cw_roster){.reader = reader,
                          .next_id = 1,
                          .open = CW_MAP(cw_open_attempt, 1),
                          .bindings = CW_MAP(binding, 1)};
    CW_TRY(cw_attempts_load(reader, CW_NULL, &roster->attempts));
    CW_EACH (const cw_attempt, attempt, &roster->attempts.list)
        roster->next_id = cw_max(roster->next_id, attempt->id + 1);
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_STALL_DUE, 0), 0), open_unfinished, roster));
    CW_TRY(
        cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_UNDIAGNOSED, 0), 0), open_unfinished, roster));
    return cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_DIRTY, 0), 0), open_unfinished, roster);
}

void cw_roster_free(cw_roster *roster)
{
    CW_EACH (cw_open_attempt, open, &roster->open.items) {
        cw_filing_close(open->filing);
        free(open->filing);
    }
    cw_map_free(&roster->open);
    cw_map_free(&roster->bindings);
    cw_attempts_free(&roster->attempts);
}

static int newest_first(const void *left, const void *right)
{
    const cw_attempt *a = left, *b = right;
    return a->started_ns != b->started_ns ? cw_compare(b->started_ns, a->started_ns)
                                          : cw_compare(b->id, a->id);
}

static bool has_ended(const cw_catalog *catalog)
{
    CW_EACH (const cw_claim, claim, &catalog->claims.items) {
        const cw_rank *rank = cw_map_find(&catalog->ranks, &claim->rank);
        if (!rank || rank->liveness == CW_NULL)
            return false;
    }
    return true;
}

/* Its expired windows take no records, so a new source might lose its own there. One that is still
 * being fed is joined all the same: a latecomer is likely to bring what is new. */
static bool is_closed(const cw_filing *filing, const cw_logged_batch *batch)
{
    const cw_held *held = &filing->data.holding.is;
    return held->raw_from != CW_NULL &&
           (cw_held_is_spent(held) || batch->arrived_ns - held->heard_ns >= LAUNCH_SPREAD_NS);
}

/* Of the candidates in which the process's rank is free, the one that started nearest to it. A
 * rank's own incarnations share a clock, so an earlier one rules out its attempt and all before. */
static cw_error *choose_for_process(cw_roster *roster, const cw_array *candidates,
                                    const cw_logged_batch *batch, int64_t *chosen)
{
    int64_t nearest_ns = *batch->token ? INT64_MAX : LAUNCH_SPREAD_NS;
    CW_EACH (const cw_attempt, candidate, candidates) {
        int64_t distance_ns = llabs(candidate->started_ns - batch->started_ns);
        if (distance_ns >= nearest_ns)
            continue;
        cw_filing *filing;
        CW_TRY(cw_roster_open(roster, candidate->id, &filing));
        if (is_closed(filing, batch))
            continue;
        /* A token may be used again, so only a launch that still goes on takes in a latecomer. */
        bool is_latecomer = distance_ns >= LAUNCH_SPREAD_NS && candidate->is_live;
        if (is_latecomer && has_ended(&filing->data.catalog))
            continue;
        if (is_latecomer && filing->has_backlog) {
            *chosen = UNBOUND;
            break;
        }
        const cw_claim *claim =
            cw_map_find(&filing->data.catalog.claims, (int64_t[]){batch->rank, batch->origin});
        if (!claim || claim->incarnation == batch->incarnation) {
            *chosen = candidate->id;
            nearest_ns = distance_ns;
        } else if (claim->started_ns < batch->started_ns) {
            break;
        }
    }
    return NULL;
}

/* A library's log or statistics describe a launch that something else records, so unless the user
 * has said which, they go with a live one as well as with files, whichever comes first. */
static bool goes_with(const cw_attempt *attempt, const cw_attempt *wanted)
{
    bool is_log = wanted->kind == CW_ATTEMPT_LOG_ONLY,
         has_log_only = attempt->kind == CW_ATTEMPT_LOG_ONLY;
    cw_symbol any = cw_symbol_of(CW_IMPORT_TOKEN);
    if (attempt->job != wanted->job ||
        (attempt->world_size && wanted->world_size && attempt->world_size != wanted->world_size))
        return false;
    if (is_log && wanted->token == any && attempt->is_live)
        return true;
    if (has_log_only && attempt->token == any && wanted->is_live)
        return llabs(attempt->started_ns - wanted->started_ns) < LAUNCH_SPREAD_NS;
    return attempt->token == wanted->token && attempt->is_live == wanted->is_live &&
           (attempt->kind == wanted->kind || is_log || has_log_only);
}

/* Leaves `*chosen` alone if the source starts an attempt. */
static cw_error *choose_attempt(cw_roster *roster, const cw_attempt *wanted,
                                const cw_logged_batch *batch, int64_t *chosen)
{
    cw_array candidates = {0};
    CW_EACH (const cw_attempt, attempt, &roster->attempts.list) {
        if (goes_with(attempt, wanted))
            *CW_PUSH(&candidates, cw_attempt) = *attempt;
    }
    cw_array_sort(&candidates, sizeof(cw_attempt), newest_first);
    cw_error *error = NULL;
    if (batch->incarnation) {
        error = choose_for_process(roster, &candidates, batch, chosen);
    } else if (candidates.count) {
        cw_filing *newest;
        error = cw_roster_open(roster, CW_AT(&candidates, cw_attempt, 0)->id, &newest);
        if (!error && !is_closed(newest, batch))
            *chosen = newest->data.attempt;
    }
    cw_array_free(&candidates);
    return error;
}

static bool is_key_taken(const cw_roster *roster, const cw_attempt *attempt, int64_t key)
{
    CW_EACH (const cw_attempt, other, &roster->attempts.list) {
        if (other->key == key && other->id != attempt->id)
            return true;
    }
    return false;
}

static int64_t key_for(const cw_roster *roster, const cw_attempt *attempt)
{
    int64_t facts[] = {attempt->job, attempt->token, 0};
    CW_EACH (const cw_attempt, other, &roster->attempts.list)
        facts[2] += other->job == attempt->job && other->token == attempt->token &&
                    other->id != attempt->id;
    for (;; facts[2]++) { /* The count falls when earlier attempts go. */
        int64_t key = (int64_t)(XXH3_64bits(facts, sizeof facts) >> 1);
        if (!is_key_taken(roster, attempt, key))
            return key;
    }
}

static cw_attempt_kind kind_for(int64_t origin)
{
    bool is_aside = origin == CW_ORIGIN_DEBUG_LOG || origin == CW_ORIGIN_STATISTICS;
    return is_aside                        ? CW_ATTEMPT_LOG_ONLY
           : origin == CW_ORIGIN_INSPECTOR ? CW_ATTEMPT_INSPECTED
                                           : CW_ATTEMPT_ORDINARY;
}

static void put_number(cw_key key, int64_t number, cw_write *write)
{
    cw_array value = {0};
    cw_put_signed(&value, number);
    cw_write_put(write, key, &value);
    cw_array_free(&value);
}

static cw_error *bind_source(cw_roster *roster, const cw_logged_batch *batch, cw_write *write,
                             int64_t *id)
{
    cw_attempt wanted = {roster->next_id,
                         cw_symbols_add(&roster->attempts.symbols, batch->job),
                         cw_symbols_add(&roster->attempts.symbols, batch->token),
                         batch->incarnation ? batch->started_ns : batch->arrived_ns,
                         cw_batch_is_live(batch),
                         batch->world_size,
                         .kind = kind_for(batch->origin)};
    *id = wanted.id;
    CW_TRY(choose_attempt(roster, &wanted, batch, id));
    if (*id == UNBOUND)
        return NULL;
    if (*id == wanted.id) {
        wanted.key = key_for(roster, &wanted);
        *CW_PUSH(&roster->attempts.list, cw_attempt) = wanted;
        roster->next_id++;
    }
    cw_filing *filing;
    CW_TRY(cw_roster_open(roster, *id, &filing));
    cw_attempt *attempt = cw_roster_attempt(roster, *id);
    if (attempt->kind == CW_ATTEMPT_LOG_ONLY && wanted.kind != CW_ATTEMPT_LOG_ONLY) {
        wanted.id = *id;
        wanted.key = key_for(roster, &wanted);
        *attempt = wanted;
    }
    if (batch->incarnation) {
        cw_claim claim = {batch->rank, batch->origin, batch->incarnation, batch->started_ns};
        cw_claim *stored = cw_map_insert(&filing->data.catalog.claims, &claim, NULL);
        *stored = claim;
        cw_catalog_touch(&filing->data.catalog, stored);
        attempt->started_ns = cw_min(attempt->started_ns, batch->started_ns);
        attempt->world_size = cw_max(attempt->world_size, batch->world_size);
    }
    cw_attempts_put(&roster->attempts, attempt, write);
    put_number(CW_KEY(CW_KEY_BINDING, batch->source), *id, write);
    put_number(CW_KEY(CW_KEY_SOURCE, *id, batch->source), cw_batch_is_live(batch), write);
    if (cw_batch_is_live(batch))
        cw_write_delete(write, CW_KEY(CW_KEY_SOURCE, CW_NO_ATTEMPT, batch->source));
    return NULL;
}

static cw_error *read_binding(void *id, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_cursor cursor = cw_cursor_over(value, size);
    *(int64_t *)id = cw_get_signed(&cursor);
    return NULL;
}

cw_error *cw_roster_find(cw_roster *roster, const cw_logged_batch *batch, cw_write *write,
                         cw_filing **filing)
{
    binding *bound = cw_map_insert(&roster->bindings, &batch->source, NULL);
    if (!bound->attempt)
        CW_TRY(cw_read(roster->reader, CW_KEY(CW_KEY_BINDING, batch->source), read_binding,
                       &bound->attempt));
    if (!bound->attempt)
        CW_TRY(bind_source(roster, batch, write, &bound->attempt));
    *filing = NULL;
    return bound->attempt ? cw_roster_open(roster, bound->attempt, filing) : NULL;
}

void cw_roster_remove(cw_roster *roster, int64_t id)
{
    cw_open_attempt *open = cw_map_find(&roster->open, &id);
    if (open) {
        cw_filing_close(open->filing);
        free(open->filing);
        *open = *CW_AT(&roster->open.items, cw_open_attempt, --roster->open.items.count);
        cw_map_reindex(&roster->open);
    }
    cw_map_free(&roster->bindings);
    cw_attempts_remove(&roster->attempts, cw_roster_attempt(roster, id));
}

void cw_roster_close_idle(cw_roster *roster, int64_t unused_since_ns)
{
    size_t kept = 0;
    CW_EACH (cw_open_attempt, open, &roster->open.items) {
        if (open->filing->used_ns >= unused_since_ns || open->filing->dirty.nodes.items.count ||
            open->filing->stalls.is_due || !cw_diagnosis_is_idle(&open->filing->diagnosis)) {
            *CW_AT(&roster->open.items, cw_open_attempt, kept++) = *open;
        } else {
            cw_filing_close(open->filing);
            free(open->filing);
        }
    }
    if (kept == roster->open.items.count)
        return;
    roster->open.items.count = kept;
    cw_map_reindex(&roster->open);
    cw_map_free(&roster->bindings);
}
