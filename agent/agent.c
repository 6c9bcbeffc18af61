/* The agent's loop. Collectors make no system call to say that they have written, so it polls: it
 * glances at the rings often, and reads them when a round is due or one of them is filling.
 *
 * What an agent costs its aggregator goes by the number of its requests. So a job that runs
 * steadily gets one round a second, whose records and live state share a request. */
#include "agent/agent.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "agent/rings.h"
#include "agent/servers.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/thread.h"

#define ROUND_NS CW_SECOND
#define QUICK_ROUND_NS (200 * CW_MILLISECOND) /* Without live state, */
#define NEW_FOR_NS (10 * CW_SECOND)           /* while somebody may be watching a job start. */
#define SCAN_NS (100 * CW_MILLISECOND)
#define GLANCE_NS (40 * CW_MILLISECOND)
#define BUSY_GLANCE_NS (2 * CW_MILLISECOND) /* For a quick round after a ring was filling. */

/* How long an acknowledgement may take before the spool stands in for it. */
#define SPILL_AGE_NS CW_SECOND
#define CROWDED_SPILL_AGE_NS (20 * CW_MILLISECOND)
#define LAST_SPILL_NS (2 * CW_SECOND) /* How long a stopping agent may spend on the spool. */

struct cw_agent {
    cw_rings rings;
    cw_feed_context context;
    size_t turn; /* The feed to read first, so that a full outbox starves none. */
    int64_t scan_at_ns, round_at_ns, quick_round_at_ns, busy_until_ns;

    pthread_t thread;
    int64_t patience_ns, limit_ns; /* Written before `stopping`. */
    atomic_bool stopping;
};

static bool any_feed(const cw_agent *agent, bool (*test)(const cw_feed *))
{
    CW_EACH (const cw_feed, feed, &agent->rings.feeds) {
        if (test(feed))
            return true;
    }
    return false;
}

static bool is_alive(const cw_feed *feed)
{
    return feed->alive;
}

static bool is_behind(const cw_feed *feed)
{
    return feed->behind;
}

static bool is_new(const cw_feed *feed)
{
    return cw_monotonic_ns() - feed->opened_ns < NEW_FOR_NS;
}

static bool has_just_ended(const cw_feed *feed)
{
    return !feed->alive && !feed->complete;
}

static bool has_room_for(const cw_agent *agent, const cw_feed *feed)
{
    return cw_outbox_has_room(agent->context.outbox, feed->source.job);
}

static bool any_with_room(const cw_agent *agent, bool (*test)(const cw_feed *))
{
    CW_EACH (const cw_feed, feed, &agent->rings.feeds) {
        if (test(feed) && has_room_for(agent, feed))
            return true;
    }
    return false;
}

static bool can_read_on(const cw_agent *agent)
{
    return any_with_room(agent, is_behind);
}

static void read_rings(cw_agent *agent, bool only_behind)
{
    cw_array *feeds = &agent->rings.feeds;
    size_t first = agent->turn;
    bool has_passed_over = false;
    for (size_t i = 0; i < feeds->count; i++) {
        size_t index = (first + i) % feeds->count;
        cw_feed *feed = CW_AT(feeds, cw_feed, index);
        if (!has_room_for(agent, feed)) {
            agent->turn = has_passed_over ? agent->turn : index;
            has_passed_over = true;
        } else if (feed->behind || !only_behind) {
            cw_feed_read(feed, &agent->context);
        }
    }
    agent->turn = has_passed_over ? agent->turn : 0;
}

/* What has been read, and snapshots of the rings that are new, had to wait, or are due. */
static void send_records_and_state(cw_agent *agent, bool are_all_due)
{
    CW_EACH (cw_feed, feed, &agent->rings.feeds) {
        feed->announced &= !are_all_due;
        if (!feed->announced && cw_outbox_takes_live(agent->context.outbox, feed->source.job))
            cw_feed_snapshot(feed, &agent->context);
    }
    cw_outbox_send_live(agent->context.outbox);
    cw_outbox_flush(agent->context.outbox);
}

static void spill_and_settle(cw_agent *agent, int64_t age_ns)
{
    cw_outbox_spill(agent->context.outbox, age_ns);
    cw_rings_settle(&agent->rings, agent->context.outbox);
    cw_health *health = cw_outbox_health(agent->context.outbox);
    health->rings = (uint32_t)agent->rings.feeds.count;
    health->unreadable_rings = agent->rings.unreadable;
}

/* Returns whether anything was delivered. */
static bool wait_for_aggregator(cw_agent *agent, int64_t until_ns)
{
    cw_outbox *outbox = agent->context.outbox;
    bool delivered = cw_outbox_run(outbox, can_read_on(agent) ? 0 : until_ns);
    for (bool more = delivered; more;)
        more = cw_outbox_run(outbox, 0);
    bool urgent = !cw_outbox_is_empty(outbox) && any_feed(agent, cw_feed_is_crowded);
    spill_and_settle(agent, urgent ? CROWDED_SPILL_AGE_NS : SPILL_AGE_NS);
    return delivered;
}

static void take_turn(cw_agent *agent)
{
    /* On every turn, since the order of deaths tells a failure from what it brought down. */
    CW_EACH (cw_feed, feed, &agent->rings.feeds)
        feed->alive = cw_ring_reader_alive(feed->reader);
    int64_t now_ns = cw_monotonic_ns();
    if (now_ns >= agent->scan_at_ns) {
        cw_rings_answer(&agent->rings, agent->context.outbox);
        cw_rings_scan(&agent->rings, now_ns);
        agent->scan_at_ns = now_ns + SCAN_NS;
    }
    bool filling = any_with_room(agent, cw_feed_is_filling);
    if (filling)
        agent->busy_until_ns = now_ns + QUICK_ROUND_NS;
    bool is_due = now_ns >= agent->round_at_ns;
    if (is_due)
        agent->round_at_ns = now_ns + ROUND_NS;
    if (is_due || filling || any_with_room(agent, has_just_ended) ||
        (now_ns >= agent->quick_round_at_ns && any_feed(agent, is_new))) {
        read_rings(agent, false);
        agent->quick_round_at_ns = now_ns + QUICK_ROUND_NS;
    }
    send_records_and_state(agent, is_due);

    int64_t glance_ns = now_ns < agent->busy_until_ns ? BUSY_GLANCE_NS : GLANCE_NS;
    int64_t next_ns = cw_min(now_ns + glance_ns, agent->round_at_ns);
    wait_for_aggregator(agent, any_feed(agent, is_alive) ? next_ns : agent->scan_at_ns);
}

/* Reads each ring to its present end once. A process that goes on writing is the next agent's. */
static void drain(cw_agent *agent)
{
    cw_outbox *outbox = agent->context.outbox;
    int64_t now_ns = cw_monotonic_ns(), start_ns = now_ns, progress_ns = now_ns;
    cw_outbox_hurry(outbox);
    cw_rings_scan(&agent->rings, now_ns);
    CW_EACH (cw_feed, feed, &agent->rings.feeds) {
        feed->behind = !feed->complete;
        feed->announced = false;
    }
    while (now_ns - start_ns < agent->limit_ns && now_ns - progress_ns < agent->patience_ns) {
        read_rings(agent, true);
        send_records_and_state(agent, false);
        if (!any_feed(agent, is_behind) && cw_outbox_is_empty(outbox))
            break;
        bool delivered = wait_for_aggregator(agent, now_ns + GLANCE_NS);
        now_ns = cw_monotonic_ns();
        progress_ns = delivered ? now_ns : progress_ns;
    }
    do {
        read_rings(agent, true);
        cw_outbox_flush(outbox);
        spill_and_settle(agent, 0);
    } while (can_read_on(agent) && cw_monotonic_ns() - now_ns < LAST_SPILL_NS);
}

static void *run(void *argument)
{
    cw_agent *agent = argument;
    while (!agent->stopping)
        take_turn(agent);
    drain(agent);
    return NULL;
}

static void free_agent(cw_agent *agent)
{
    cw_rings_close(&agent->rings);
    cw_outbox_close(agent->context.outbox);
    cw_records_free(&agent->context.records);
    cw_records_free(&agent->context.definitions);
    free(agent->context.node);
    free(agent);
}

cw_error *cw_agent_start(const cw_agent_options *options, cw_agent **agent)
{
    CW_TRY(cw_servers_check(options->server));
    cw_agent *started = cw_alloc(sizeof *started);
    cw_error *error = cw_rings_open(options->rings, &started->rings);
    if (!error)
        error = cw_outbox_open(options, &started->context.outbox);
    if (error) {
        free_agent(started);
        return error;
    }
    started->context.node = options->node ? cw_strdup(options->node) : NULL;
    started->thread = cw_thread_start("agent", run, started);
    *agent = started;
    return NULL;
}

cw_agent_leftovers cw_agent_stop(cw_agent *agent, int64_t patience_ns, int64_t limit_ns)
{
    agent->patience_ns = patience_ns;
    agent->limit_ns = limit_ns;
    agent->stopping = true;
    pthread_join(agent->thread, NULL);

    cw_agent_leftovers left = {.spooled_bytes = cw_outbox_spooled_bytes(agent->context.outbox)};
    CW_EACH (const cw_feed, feed, &agent->rings.feeds)
        left.rings += feed->behind || feed->checkpoints.count;
    free_agent(agent);
    return left;
}
