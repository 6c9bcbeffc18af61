#include "aggregator/ingest/retention/retention.h"

#include "aggregator/ingest/retention/budget.h"
#include "aggregator/ingest/retention/cases.h"
#include "aggregator/ingest/retention/erase.h"
#include "aggregator/ingest/settle.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

#define PASS_GAP_NS CW_SECOND
#define LONGEST_REST_NS (10 * CW_SECOND)
#define YOUNGEST_NS (3 * CW_SECOND) /* No size limit takes what is younger. */
#define LONGEST_SLACK_NS (3600 * CW_SECOND)
#define FORGET_SILENT_NS (30 * 86400 * CW_SECOND)
#define ERASING_GAP_NS (60 * CW_SECOND)
#define ANY_BYTES (INT64_MAX / 2)

enum {
    REST_FACTOR = 20,
    /* Work is done in batches: a class is cut to nine tenths of its size, and data may outstay its
     * age by a 32nd. Data whose ages differ by less than that counts as equally old. */
    SPARE_SHARE = 10,
    SLACK_SHARE = 32,
};

typedef struct {
    int64_t attempt;
    int64_t next_ns; /* When the next thing arrived that this stage may take; CW_NULL for none. */
    int64_t since_ns[CW_CLASSES], bytes[CW_CLASSES];
    bool needs_review, needs_sweep;
    bool has_details[CW_CLASSES];
    double matches_per_chunk; /* In bytes: now, */
    double match_share;       /* and when the stage began. */
} tenant;

typedef enum {
    REVIEW,
    BY_AGE,
    BY_SIZE,
    STRIP, /* By size, of the details alone: raw events round incidents, or the finest rollups. */
    SWEEP,
} task;

/* A sweep follows whatever leaves matches behind, so that the next stage sees true sizes. */
static const struct {
    task task;
    cw_class which;
} stages[] = {
    {REVIEW},
    {BY_AGE, CW_CLASS_INCIDENTS},
    {BY_AGE, CW_CLASS_ROLLUPS},
    {BY_AGE, CW_CLASS_RAW},
    {STRIP, CW_CLASS_ROLLUPS},
    {BY_SIZE, CW_CLASS_ROLLUPS},
    {STRIP, CW_CLASS_INCIDENTS},
    {BY_SIZE, CW_CLASS_INCIDENTS},
    {SWEEP},
    {BY_SIZE, CW_CLASS_RAW},
    {SWEEP},
};

static int64_t unkept_chunk_bytes(const cw_held *held)
{
    return held->chunk_bytes - held->kept_chunk_bytes;
}

static void describe(tenant *t, const cw_holding *holding)
{
    for (int which = 0; which < CW_CLASSES; which++) {
        t->since_ns[which] = holding->is.since_ns[which];
        t->bytes[which] = cw_held_bytes(&holding->is, which);
    }
    t->needs_review = holding->is.needs_review;
    t->needs_sweep = holding->is.needs_sweep;
    t->has_details[CW_CLASS_ROLLUPS] = cw_can_thin_rollups(&holding->is);
    t->has_details[CW_CLASS_INCIDENTS] = holding->kept.count;
    t->matches_per_chunk =
        (double)cw_max(0, holding->is.match_bytes - holding->is.kept_match_bytes) /
        (double)cw_max(1, unkept_chunk_bytes(&holding->is));
}

static cw_error *add_tenant(void *tenants, const cw_key *key, const void *value, size_t size)
{
    cw_holding holding;
    cw_holding_init(&holding);
    cw_error *error = cw_holding_decode(value, size, &holding);
    tenant *t = CW_PUSH(tenants, tenant);
    *t = (tenant){key->part[0]};
    describe(t, &holding);
    cw_holding_free(&holding);
    return error;
}

static int64_t total_of(const cw_retention *r, cw_class which)
{
    int64_t total = 0;
    CW_EACH (const tenant, t, &r->tenants)
        total += t->bytes[which];
    return total;
}

static void publish(cw_retention *r)
{
    int64_t stored = cw_store_disk_size(r->store);
    cw_room room = cw_room_of(cw_store_folder(r->store));
    for (int which = 0; which < CW_CLASSES; which++) {
        r->counters->retention[which].bytes = total_of(r, which);
        r->counters->retention[which].limit_bytes = cw_budget_of(&r->policy, which, room, stored);
        r->counters->retention[which].limit_age_ns = r->policy.of[which].age_ns;
    }
}

static bool has_limits(const cw_policy *policy)
{
    bool has = false;
    for (int which = 0; which < CW_CLASSES; which++)
        has |= policy->of[which].age_ns || policy->of[which].bytes;
    return has;
}

/* What an earlier process deleted and had no time to reclaim. */
static void find_waste(cw_retention *r)
{
    int64_t raw = total_of(r, CW_CLASS_RAW) + total_of(r, CW_CLASS_INCIDENTS);
    r->freed[CW_FAMILY_RAW] +=
        cw_max(0, (int64_t)cw_store_file_size(r->store, CW_FAMILY_RAW) - raw);
    r->freed[CW_FAMILY_ROLLUPS] +=
        cw_max(0, (int64_t)cw_store_file_size(r->store, CW_FAMILY_ROLLUPS) -
                      total_of(r, CW_CLASS_ROLLUPS));
}

void cw_retention_init(cw_retention *retention, cw_store *store, const cw_policy *policy,
                       cw_counters *counters)
{
    *retention = (cw_retention){store, counters, *policy};
    publish(retention);
}

/* A pass has a fixed cost for each attempt, so those of a large store come less often. */
static void rest_after(cw_retention *r, int64_t began_ns)
{
    int64_t now_ns = cw_monotonic_ns();
    r->due_ns = cw_min(r->due_ns + REST_FACTOR * (now_ns - began_ns), now_ns + LONGEST_REST_NS);
}

static cw_error *begin_pass(cw_retention *r, cw_reader *reader)
{
    int64_t began_ns = cw_monotonic_ns();
    r->due_ns = began_ns + PASS_GAP_NS;
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_HOLDING, 0), 0), add_tenant, &r->tenants));
    publish(r);
    if (!r->started_ns) {
        r->started_ns = cw_wall_ns();
        find_waste(r);
    }
    r->is_passing = true;
    rest_after(r, began_ns);
    return NULL;
}

/* Nobody could be heard while no aggregator ran, nor while it took no data. */
static int64_t listening_since(const cw_retention *r)
{
    return cw_max(r->started_ns, r->refused_ns);
}

/* Files that never stop coming are otherwise analysed only when a query asks. */
static cw_error *hurry(const cw_retention *r, cw_trimming *t, int64_t deadline_ns)
{
    bool finished = true;
    cw_settle_goal goal = {cw_monotonic_ns(), false, true, deadline_ns};
    return t->attempt->is_live
               ? NULL
               : cw_settle(t->filing, t->attempt->key, &goal, t->write, r->counters, &finished);
}

static cw_error *expire(cw_retention *r, cw_trimming *t, tenant *of, int64_t deadline_ns)
{
    cw_class which = stages[r->stage].which;
    const cw_held *held = &t->filing->data.holding.is;
    CW_TRY(cw_trimming_ask_if_over(t, &r->policy, r->filed_ns, listening_since(r)));
    if (which == CW_CLASS_INCIDENTS)
        return cw_cases_expire(t, r->cut_off, stages[r->stage].task == STRIP, &of->next_ns);
    if (stages[r->stage].task == STRIP)
        return cw_thin_rollups(t, r->cut_off, &of->next_ns);
    bool is_held_up;
    if (which == CW_CLASS_ROLLUPS) {
        CW_TRY(cw_expire_rollups(t, r->cut_off, &is_held_up));
    } else {
        /* Matches go only with the next sweep, and are counted as gone in proportion. */
        int64_t before = unkept_chunk_bytes(held);
        cw_cut_off of_chunks = r->cut_off;
        of_chunks.bytes -=
            (int64_t)((double)of_chunks.bytes * of->match_share / (1 + of->match_share));
        CW_TRY(cw_expire_raw(t, of_chunks, &is_held_up));
        r->cut_off.bytes -=
            (int64_t)((double)(before - unkept_chunk_bytes(held)) * of->match_share);
    }
    of->next_ns = is_held_up ? CW_NULL : held->since_ns[which];
    return is_held_up ? hurry(r, t, deadline_ns) : NULL;
}

static cw_error *erase_if_empty(cw_retention *r, cw_roster *roster, cw_trimming *t, tenant *of)
{
    const cw_held *held = &t->filing->data.holding.is;
    if (held->since_ns[CW_CLASS_ROLLUPS] != CW_NULL ||
        held->since_ns[CW_CLASS_INCIDENTS] != CW_NULL || held->needs_review)
        return NULL;
    CW_TRY(cw_erase_attempt(roster, of->attempt, t->write, r->freed));
    *of = (tenant){of->attempt, CW_NULL, {CW_NULL, CW_NULL, CW_NULL}};
    r->sweep = (cw_sweep){0};
    r->counters->attempts_expired++;
    return cw_erase_commit(t->write, false, r->counters);
}

static cw_error *work_on(cw_retention *r, cw_roster *roster, cw_write *write, tenant *of,
                         int64_t deadline_ns)
{
    cw_trimming t = {NULL, cw_roster_attempt(roster, of->attempt), write, r->freed};
    CW_TRY(cw_roster_open(roster, of->attempt, &t.filing));
    const cw_held *held = &t.filing->data.holding.is, before = *held;
    task doing = stages[r->stage].task;
    if (doing == REVIEW) {
        CW_TRY(cw_trimming_weigh(&t));
        CW_TRY(cw_cases_review(&t));
        of->next_ns = CW_NULL;
    } else if (doing == SWEEP) {
        CW_TRY(cw_sweep_matches(&t, &r->sweep, deadline_ns));
        of->next_ns = held->needs_sweep ? of->next_ns : CW_NULL;
    } else {
        CW_TRY(expire(r, &t, of, deadline_ns));
    }
    describe(of, &t.filing->data.holding);
    r->freed[CW_FAMILY_CHECKPOINTS] += cw_max(0, before.checkpoint_bytes - held->checkpoint_bytes);
    CW_TRY(erase_if_empty(r, roster, &t, of));
    cw_class which = stages[r->stage].which;
    r->cut_off.bytes -= cw_max(0, cw_held_bytes(&before, which) - of->bytes[which]);
    return NULL;
}

/* How much a class must lose; 0 unless it is over its limit. */
static int64_t excess_of(cw_retention *r, cw_class which)
{
    int64_t limit = r->counters->retention[which].limit_bytes, total = total_of(r, which);
    if (!limit || total <= limit)
        return 0;
    if (!r->was_full[which])
        cw_log(CW_LOG_INFO,
               "the class %s has reached its limit of %.4g MB, so its oldest data expires from now "
               "on; 'commwatch storage' says how far back each job reaches",
               cw_class_name(which), (double)limit / 1e6);
    r->was_full[which] = true;
    return total - (limit - limit / SPARE_SHARE);
}

/* Sets the cut-off, and each attempt's place in the queue. */
static void enter_stage(cw_retention *r)
{
    task doing = stages[r->stage].task;
    cw_class which = stages[r->stage].which;
    int64_t age_ns = r->policy.of[which].age_ns, overdue_ns = CW_NULL;
    r->cut_off = (cw_cut_off){0, ANY_BYTES};
    if (doing == BY_AGE && age_ns) {
        r->cut_off.arrived_by_ns = cw_wall_ns() - age_ns;
        overdue_ns = r->cut_off.arrived_by_ns - cw_min(age_ns / SLACK_SHARE, LONGEST_SLACK_NS);
    } else if (doing == BY_SIZE || doing == STRIP) {
        r->cut_off = (cw_cut_off){CW_NULL, excess_of(r, which)};
        overdue_ns = INT64_MAX;
    }
    CW_EACH (tenant, t, &r->tenants) {
        t->match_share = t->matches_per_chunk;
        if (doing == REVIEW || doing == SWEEP)
            t->next_ns = (doing == REVIEW ? t->needs_review : t->needs_sweep) ? 0 : CW_NULL;
        else if (t->since_ns[which] <= overdue_ns && (doing != STRIP || t->has_details[which]))
            t->next_ns = t->since_ns[which];
        else
            t->next_ns = CW_NULL;
    }
    r->next = 0;
    r->is_in_stage = true;
}

/* For a size: takes in the oldest data that is left, unless that is too young. What is kept round
 * an incident never is, although an open one is as young as its job's latest batch. */
static bool raise_cut_off(cw_retention *r)
{
    int64_t oldest_ns = CW_NULL, youngest_ns = cw_wall_ns() - YOUNGEST_NS;
    CW_EACH (const tenant, t, &r->tenants)
        oldest_ns = cw_min(oldest_ns, t->next_ns);
    if (stages[r->stage].task == STRIP && stages[r->stage].which == CW_CLASS_INCIDENTS)
        youngest_ns = cw_max(youngest_ns, oldest_ns);
    if (oldest_ns == CW_NULL || oldest_ns > youngest_ns)
        return false;
    r->cut_off.arrived_by_ns = oldest_ns + (youngest_ns - oldest_ns) / SLACK_SHARE;
    r->next = 0;
    return true;
}

/* NULL if the stage is over. */
static tenant *next_tenant(cw_retention *r)
{
    task doing = stages[r->stage].task;
    if (r->cut_off.bytes <= 0)
        return NULL;
    do {
        for (; r->next < r->tenants.count; r->next++) {
            tenant *t = CW_AT(&r->tenants, tenant, r->next);
            if (t->next_ns != CW_NULL && t->next_ns <= r->cut_off.arrived_by_ns)
                return t;
        }
    } while ((doing == BY_SIZE || doing == STRIP) && raise_cut_off(r));
    return NULL;
}

static cw_error *erase_silent(cw_retention *r, cw_reader *reader, cw_write *write)
{
    int64_t age_ns = r->policy.of[CW_CLASS_ROLLUPS].age_ns;
    age_ns = age_ns ? cw_min(age_ns, FORGET_SILENT_NS) : FORGET_SILENT_NS;
    if (cw_wall_ns() < r->erasing_ns ||
        cw_wall_ns() - listening_since(r) < cw_min(age_ns, ERASING_GAP_NS))
        return NULL;
    r->erasing_ns = cw_wall_ns() + cw_min(age_ns, ERASING_GAP_NS);
    bool forgets;
    CW_TRY(cw_erase_silent(reader, cw_wall_ns() - age_ns, write, &forgets));
    return forgets ? cw_erase_commit(write, false, r->counters) : cw_write_commit(write, false);
}

static cw_error *end_pass(cw_retention *r, cw_reader *reader, cw_write *write)
{
    publish(r);
    cw_retention_reset(r);
    if (!r->reclaimer)
        r->reclaimer = cw_reclaimer_start(r->store);
    cw_reclaimer_add(r->reclaimer, r->freed);
    CW_TRY(erase_silent(r, reader, write));
    r->counters->retention_passes++;
    return NULL;
}

cw_error *cw_retain(cw_retention *retention, cw_roster *roster, cw_write *write,
                    int64_t deadline_ns, bool *finished)
{
    cw_retention *r = retention;
    if (!r->is_passing && (!has_limits(&r->policy) || cw_monotonic_ns() < r->due_ns))
        return NULL;
    if (!r->is_passing)
        CW_TRY(begin_pass(r, roster->reader));
    while (r->stage < CW_COUNT(stages)) {
        if (!r->is_in_stage)
            enter_stage(r);
        tenant *next = next_tenant(r);
        if (!next) {
            r->stage++;
            r->is_in_stage = false;
        } else if (cw_monotonic_ns() < deadline_ns) {
            int64_t began_ns = cw_monotonic_ns();
            CW_TRY(work_on(r, roster, write, next, deadline_ns));
            rest_after(r, began_ns);
        } else {
            *finished = false;
            return NULL;
        }
    }
    return end_pass(r, roster->reader, write);
}

void cw_retention_reset(cw_retention *retention)
{
    cw_array_free(&retention->tenants);
    retention->is_passing = retention->is_in_stage = false;
    retention->stage = 0;
    retention->sweep = (cw_sweep){0};
}

void cw_retention_free(cw_retention *retention)
{
    cw_retention_reset(retention);
    cw_reclaimer_stop(retention->reclaimer);
    retention->reclaimer = NULL;
}
