#include "aggregator/ingest/stalls.h"

#include "aggregator/analysis/stall/stall.h"
#include "aggregator/data/incidents.h"
#include "aggregator/data/tails.h"

#define SNAPSHOT_SPREAD_NS (2 * CW_SECOND) /* Between the latest ones of two ranks. */
/* An examination that is quicker than this is not worth putting off. */
#define CHEAP_NS (20 * CW_MILLISECOND)
#define OLDEST_ANSWER_NS (4 * CW_SECOND)

/* While a large job stays as it is, it gets this small a share of the worker's time. */
enum {
    REST_FACTOR = 10
};

typedef struct {
    cw_filing *filing;
    const cw_attempt *attempt;
    cw_write *write;
    cw_stall stall;
    cw_incident *found;   /* NULL if the stall is no incident. */
    cw_incident *current; /* The stored one that is open, or NULL. */
    int64_t closed;       /* How many stored ones are not. */
    bool is_cut;          /* Some rank's last operations have expired. */
} examination;

/* The id stays as a verdict sharpens or changes its kind. */
static void put_found(const examination *e)
{
    e->found->facts.id =
        e->current ? e->current->facts.id
                   : cw_incident_id(e->attempt->key, CW_HANG, &e->closed, sizeof e->closed);
    cw_incident_put(e->attempt->id, e->found, e->write);
    e->filing->stalls.witness = cw_stall_witness(&e->stall);
}

static void close_current(examination *e)
{
    cw_incident_facts *facts = &e->current->facts;
    facts->closed_ns = facts->seen_ns;
    facts->closed_step = facts->seen_step;
    cw_incident_put(e->attempt->id, e->current, e->write);
    e->current = NULL;
    e->closed++;
}

/* Late news can make a stall look shorter than it did, so only a movement after it was last seen
 * ends it. One that opened at once may still have been draining, and a death does not end. */
static bool has_moved_on(const examination *e)
{
    const cw_incident_facts *facts = &e->current->facts;
    int64_t after_ns = cw_max(cw_minus(facts->seen_ns, SNAPSHOT_SPREAD_NS), facts->opened_ns);
    if (facts->opened_ns == facts->onset_ns)
        after_ns = cw_max(after_ns, cw_sum(facts->onset_ns, CW_STALL_AFTER_NS));
    bool is_same = e->found && e->found->facts.group == facts->group &&
                   e->found->facts.operation == facts->operation;
    return facts->kind != CW_DEAD_RANK && !is_same &&
           cw_stall_moved_after(&e->stall, e->filing->stalls.witness, after_ns);
}

/* Hosts tell of the end of a stall one after another. What still waits by the snapshots of the last
 * is no new stall, unless it is seen to go on. */
static bool is_last_of_current(const examination *e)
{
    if (!e->found || e->found->facts.kind == CW_DEAD_RANK)
        return false;
    const cw_incident_facts *found = &e->found->facts, *current = &e->current->facts;
    return found->onset_ns < current->opened_ns &&
           found->onset_ns > cw_minus(current->onset_ns, SNAPSHOT_SPREAD_NS) &&
           found->affected_ns < cw_sum(current->affected_ns, SNAPSHOT_SPREAD_NS);
}

static bool has_dead_culprit(const examination *e)
{
    CW_EACH (const cw_culprit, culprit, &e->current->culprits) {
        const cw_party *party = cw_party_of(&e->stall.scene, culprit->rank);
        if (party && party->presence == CW_DEAD)
            return true;
    }
    return false;
}

/* What was seen stays true when an agent falls silent, or the job is killed: a dead process no
 * longer shows that it had been stopped. */
static bool knows_less(const examination *e)
{
    const cw_incident *found = e->found, *current = e->current;
    if (current->facts.kind == CW_DEAD_RANK || !current->culprits.count)
        return false;
    /* Those that it left in the middle of a collective then look stuck with it. */
    bool adds_none = found->culprits.count == current->culprits.count ||
                     (found->facts.side == CW_SIDE_DEVICE && current->facts.side == CW_SIDE_HOST);
    return !found->culprits.count ||
           (found->facts.kind == CW_HANG && has_dead_culprit(e) && adds_none);
}

static void update_live(examination *e)
{
    if (e->current && has_moved_on(e)) {
        if (is_last_of_current(e))
            return;
        close_current(e);
    }
    if (e->found && e->current && knows_less(e)) {
        cw_incident_facts *facts = &e->current->facts;
        facts->affected_ns = cw_max(facts->affected_ns, e->found->facts.affected_ns);
        facts->recoverable_ns = facts->affected_ns;
        facts->seen_ns = cw_max(facts->seen_ns, cw_sum(facts->onset_ns, facts->affected_ns));
        cw_incident_put(e->attempt->id, e->current, e->write);
    } else if (e->found) {
        put_found(e);
    } else if (e->current && e->current->facts.kind == CW_DEAD_RANK && !e->is_cut) {
        /* Later news has shown that it was not the first, or that nobody needs it. */
        cw_incident_delete(e->attempt->id, e->current->facts.id, e->write);
    }
}

/* Files come in any order, so an import has only the verdict on all that it has so far. */
static void update_imported(const examination *e)
{
    if (e->found)
        put_found(e);
    else if (e->current)
        cw_incident_delete(e->attempt->id, e->current->facts.id, e->write);
}

static bool has_lost_a_rank(const cw_catalog *catalog)
{
    CW_EACH (const cw_rank, rank, &catalog->ranks.items) {
        if (rank->liveness == CW_DIED)
            return true;
    }
    return false;
}

static cw_error *update_incidents(examination *e, int64_t shortest_ns)
{
    cw_array stored = {0};
    cw_error *error = cw_incidents_load(e->filing->data.reader, e->attempt->id, &stored);
    if (!error) {
        CW_EACH (cw_incident, incident, &stored) {
            if (!cw_incident_kind_stops(incident->facts.kind))
                continue;
            e->closed += incident->facts.closed_ns != CW_NULL;
            e->current = incident->facts.closed_ns == CW_NULL ? incident : e->current;
        }
        e->closed += e->filing->data.holding.is.expired_stops;
        if (e->attempt->is_live)
            update_live(e);
        else
            update_imported(e);
        int64_t stalled_ns = e->stall.scene.stalled_ns;
        bool is_stalled = stalled_ns >= shortest_ns;
        bool keep_watching = !e->attempt->is_live || is_stalled || e->found || e->current ||
                             has_lost_a_rank(&e->filing->data.catalog);
        cw_stall_watch_clear(&e->filing->stalls, keep_watching, is_stalled ? stalled_ns : CW_NULL,
                             e->write);
    }
    cw_incidents_free(&stored);
    return error;
}

static cw_error *judge(examination *e, const cw_tail *tail, int64_t hang_after_ns)
{
    cw_patience patience = {hang_after_ns, CW_NULL};
    int64_t shortest_ns = cw_shortest_stall(hang_after_ns);
    cw_stall_find(&e->stall, tail, shortest_ns);
    int64_t witness = cw_stall_witness(&e->stall);
    cw_error *error = witness == CW_NULL
                          ? NULL
                          : cw_tails_read_pause(&e->filing->data, witness, &patience.pause_ns);
    cw_incident incident = {0};
    if (!error) {
        e->found = cw_stall_incident(&e->stall, patience, &incident) ? &incident : NULL;
        error = update_incidents(e, shortest_ns);
        e->found = NULL;
    }
    cw_incident_free(&incident);
    cw_stall_free(&e->stall);
    return error;
}

static bool is_time_for(const cw_filing *filing, const cw_attempt *attempt,
                        const cw_settle_goal *goal, bool is_settled)
{
    const cw_stall_watch *watch = &filing->stalls;
    bool for_query = goal->windows_by_ns != CW_NULL;
    if (!watch->is_due || (for_query && !is_settled))
        return false;
    if (!attempt->is_live)
        return for_query || !filing->dirty.nodes.items.count;
    int64_t rest_ns = REST_FACTOR * watch->cost_ns;
    if (cw_monotonic_ns() - watch->examined_ns >= rest_ns)
        return true;
    /* Snapshots that come in a burst, after an outage, can tell of more than the time that passed.
     */
    bool has_news = watch->has_new_records || cw_minus(watch->heard_ns, watch->examined_heard_ns) >=
                                                  cw_min(rest_ns, OLDEST_ANSWER_NS);
    return for_query && (has_news || watch->cost_ns < CHEAP_NS || goal->imported_rollups);
}

cw_error *cw_stalls_examine(cw_filing *filing, const cw_attempt *attempt,
                            const cw_settle_goal *goal, bool is_settled, int64_t hang_after_ns,
                            cw_write *write)
{
    if (!is_time_for(filing, attempt, goal, is_settled))
        return NULL;
    int64_t start_ns = cw_monotonic_ns();
    cw_tail tail;
    cw_tail_init(&tail, &filing->data.catalog);
    examination e = {filing, attempt, write};
    cw_error *error = cw_tails_read(&filing->data, attempt->is_live, &tail, &e.is_cut);
    /* A rank would be blamed for what has expired of it, unless its snapshot speaks for it. */
    if (!error && e.is_cut && (!attempt->is_live || cw_held_is_spent(&filing->data.holding.is)))
        cw_stall_watch_clear(&filing->stalls, true, CW_NULL, write);
    else if (!error)
        error = judge(&e, &tail, hang_after_ns);
    cw_tail_free(&tail);
    filing->stalls.examined_ns = cw_monotonic_ns();
    filing->stalls.cost_ns = filing->stalls.examined_ns - start_ns;
    return error ? error : cw_write_commit(write, false);
}
