#include "aggregator/analysis/tally.h"

#include "aggregator/analysis/match.h"
#include "common/speed.h"
#include "proto/op_types.h"

/* The rank's operations of one group, type and peer. */
typedef struct {
    cw_symbol group;
    cw_symbol type;
    int64_t peer;
    cw_op_type known_type;
    struct { /* Of the last operation without tasks that had a link, and that link's form. */
        int64_t flags;
        cw_symbol name, algorithm;
        int64_t form;
    } bare;
    int64_t first_seq, last_seq;
    cw_op_total total;
    cw_link_total link; /* The latest kind of link row; unused while its count is 0. */
    cw_lead leads[CW_KEPT_LEADS];
} call_kind;

void cw_tally_init(cw_tally *tally, cw_summary *summary, const cw_filter *filter,
                   const cw_symbols *symbols)
{
    *tally = (cw_tally){summary,
                        filter,
                        symbols,
                        CW_NULL,
                        CW_MAP(call_kind, 3),
                        CW_MAP(cw_activity, 1),
                        .last_activity = NULL};
    tally->takes_all = filter->first_step == CW_NULL && !cw_filter_has_times(filter) &&
                       !cw_filter_picks_calls(filter);
}

void cw_tally_free(cw_tally *tally)
{
    cw_map_free(&tally->calls);
    cw_map_free(&tally->activities);
}

static void turn_to_step(cw_tally *tally, int64_t step, int64_t start_ns)
{
    bool added;
    cw_activity *activity = tally->last_activity = cw_map_insert(&tally->activities, &step, &added);
    if (!added)
        return;
    cw_row_clear(&cw_activity_schema, activity);
    activity->step = step;
    activity->rank = tally->rank;
    cw_bounds_add(&tally->summary->bounds, step, start_ns);
}

/* The step's row, or NULL if the filter leaves this moment out. */
CW_INLINE cw_activity *activity_at(cw_tally *tally, int64_t step, int64_t start_ns)
{
    if (!tally->takes_all && !cw_filter_takes_moment(tally->filter, step, start_ns))
        return NULL;
    if (!tally->last_activity || tally->last_activity->step != step)
        turn_to_step(tally, step, start_ns);
    cw_bounds *bounds = &tally->summary->bounds;
    if (start_ns > bounds->last_ns || start_ns < bounds->first_ns || start_ns == CW_NULL)
        cw_bounds_add(bounds, step, start_ns);
    return tally->last_activity;
}

static void extend(cw_activity *activity, int64_t start_ns, int64_t end_ns)
{
    activity->first_ns = cw_min(activity->first_ns, start_ns);
    activity->last_ns = cw_max(activity->last_ns, end_ns);
}

CW_INLINE void add(int64_t *sum, int64_t value)
{
    *sum = cw_sum(*sum, value);
}

void cw_tally_mark(cw_tally *tally, const cw_step *mark)
{
    cw_activity *activity = activity_at(tally, mark->step, mark->start_ns);
    if (!activity)
        return;
    extend(activity, mark->start_ns, mark->end_ns);
    activity->mark_start_ns = cw_min(activity->mark_start_ns, mark->start_ns);
    activity->mark_end_ns = cw_max(activity->mark_end_ns, mark->end_ns);
    add(&activity->preparing_ns, mark->preparing_ns);
}

void cw_tally_communication(cw_tally *tally, const cw_op *op, const cw_lane_gain *gain)
{
    cw_activity *activity = activity_at(tally, gain->step, op->start_ns);
    if (!activity)
        return;
    extend(activity, op->start_ns, op->end_ns);
    add(&activity->communication_ns, gain->covered_ns);
    add(&activity->overlapped_ns, gain->overlapped_ns);
    add(&activity->outside_ns, gain->outside_ns);
    add(&activity->opaque, gain->outside_ns == CW_NULL);
    if (gain->sampled_ns)
        add(&activity->sampled_communication_ns, gain->sampled_ns);
}

void cw_tally_compute(cw_tally *tally, const cw_compute *compute, const cw_lane_gain *gain)
{
    cw_activity *activity = activity_at(tally, gain->step, compute->start_ns);
    if (activity) {
        extend(activity, compute->start_ns, compute->end_ns);
        add(&activity->computing_ns, gain->covered_ns);
    }
    activity =
        gain->overlapped_ns ? activity_at(tally, gain->overlapped_step, compute->start_ns) : NULL;
    if (activity)
        add(&activity->overlapped_ns, gain->overlapped_ns);
}

void cw_tally_sample(cw_tally *tally, const cw_compute *sample, const cw_lane_gain *gain)
{
    cw_activity *activity = activity_at(tally, gain->step, sample->start_ns);
    if (activity)
        add(&activity->sampled_ns, gain->covered_ns);
    activity =
        gain->sampled_ns ? activity_at(tally, gain->overlapped_step, sample->start_ns) : NULL;
    if (activity)
        add(&activity->sampled_communication_ns, gain->sampled_ns);
}

void cw_tally_watched(cw_tally *tally, const cw_compute *window)
{
    cw_activity *activity = activity_at(tally, window->step, window->start_ns);
    if (activity && window->form == CW_COMPUTE_UNSEEN) {
        add(&activity->unseen, 1);
    } else if (activity) {
        add(&activity->watched_ns, window->end_ns - window->start_ns);
        add(&activity->computing_ns, 0);
    }
}

static void store_link(cw_tally *tally, const cw_link_total *total)
{
    cw_symbols_copy_row(&tally->summary->symbols, tally->symbols, &cw_link_total_schema, total);
    cw_summary_add_link(tally->summary, total);
}

void cw_tally_stray_transfer(cw_tally *tally, const cw_task *task, int64_t step)
{
    if (!cw_filter_takes_moment(tally->filter, step, task->start_ns))
        return;
    cw_bounds_add(&tally->summary->bounds, step, task->start_ns);
    cw_link_total total = cw_transfer_link(task, task->type);
    store_link(tally, &total);
    cw_summary_add_numbers(tally->summary,
                           &(cw_numbers){total.group, total.type, task->seq, task->seq});
}

static void store_op_stats(cw_tally *tally, const cw_reported *figure)
{
    cw_op_total total;
    cw_row_clear(&cw_op_total_schema, &total);
    total.rank = figure->rank;
    total.type = figure->type;
    total.count = figure->count;
    total.basis = CW_REPORTED_BASIS;
    total.elapsed_ns = figure->total_ns;
    total.shortest_ns = figure->shortest_ns;
    total.longest_ns = figure->longest_ns;
    cw_symbols_copy(&tally->summary->symbols, tally->symbols, total.type);
    cw_summary_add_stats(tally->summary, &total);
}

void cw_tally_figure(cw_tally *tally, const cw_reported *figure)
{
    if (!cw_filter_takes_figure(tally->filter, figure) ||
        !cw_filter_takes_moment(tally->filter, figure->step, figure->start_ns))
        return;
    cw_bounds_add(&tally->summary->bounds, figure->step, figure->start_ns);
    if (figure->metric == CW_METRIC_CELL) {
        cw_link_total total = cw_reported_link(figure);
        store_link(tally, &total);
    } else if (figure->metric == CW_METRIC_OP_STATS) {
        store_op_stats(tally, figure);
    } else if (figure->metric != CW_METRIC_PICK) {
        cw_activity *activity = activity_at(tally, figure->step, figure->start_ns);
        add(&activity->reported_ns[figure->metric], figure->total_ns);
    }
}

typedef struct {
    cw_tally *tally;
    cw_link_total *gathered;
} link_gatherer;

static void gather_link(void *context, const cw_link_total *total)
{
    link_gatherer *gatherer = context;
    cw_link_total *gathered = gatherer->gathered;
    if (gathered->count && gathered->form == total->form && gathered->peer == total->peer &&
        gathered->link == total->link) {
        add(&gathered->count, total->count);
        add(&gathered->bytes, total->bytes);
        add(&gathered->timed_bytes, total->timed_bytes);
        add(&gathered->time_ns, total->time_ns);
        add(&gathered->large, total->large);
        return;
    }
    if (gathered->count)
        store_link(gatherer->tally, gathered);
    *gathered = *total;
}

/* Most operations have no tasks, and their link is like the last one's. */
static void add_links(cw_tally *tally, call_kind *kind, const cw_resolved_op *resolved)
{
    const cw_op *op = resolved->op;
    cw_link_total *gathered = &kind->link;
    if (!resolved->task_count && !cw_op_implies_link(op, kind->known_type))
        return;
    if (!resolved->task_count && gathered->count && gathered->form == kind->bare.form &&
        gathered->peer == op->peer && gathered->link == CW_NULL && kind->bare.flags == op->flags &&
        kind->bare.name == op->name && kind->bare.algorithm == op->algorithm) {
        add(&gathered->count, 1);
        add(&gathered->bytes, op->bytes);
        if (op->bytes != CW_NULL && resolved->split.transit_ns != CW_NULL) {
            add(&gathered->timed_bytes, op->bytes);
            add(&gathered->time_ns, resolved->split.transit_ns);
        }
        return;
    }
    cw_op_links(resolved, gather_link, &(link_gatherer){tally, gathered});
    kind->bare.flags = op->flags;
    kind->bare.name = op->name;
    kind->bare.algorithm = op->algorithm;
    kind->bare.form = resolved->task_count ? CW_NULL : gathered->form;
}

static size_t find_kind(cw_tally *tally, const cw_op *op)
{
    bool added;
    call_kind *kind =
        cw_map_insert(&tally->calls, (int64_t[]){op->group, op->type, op->peer}, &added);
    if (added) {
        cw_row_clear(&cw_op_total_schema, &kind->total);
        kind->total.rank = op->rank;
        kind->total.group = op->group;
        kind->total.type = op->type;
        kind->first_seq = kind->last_seq = CW_NULL;
        kind->known_type = cw_op_type_of(op->type);
        for (int place = 0; place < CW_KEPT_LEADS; place++)
            kind->leads[place].lead_ns = CW_NULL;
    }
    return (size_t)(kind - CW_AT(&tally->calls.items, call_kind, 0));
}

static void add_comparison(call_kind *kind, const cw_resolved_op *resolved, int64_t elapsed_ns)
{
    const cw_op *op = resolved->op;
    if (!cw_match_is_comparable(resolved->match, resolved->group) || cw_op_is_paired(op))
        return;
    add(&kind->total.comparable, 1);
    add(&kind->total.comparable_ns, elapsed_ns);
    add(&kind->total.comparable_blocked_ns, cw_min(elapsed_ns, op->blocked_ns));
    add(&kind->total.came_last, resolved->match->last_rank == op->rank);
    int64_t lead_ns = elapsed_ns - resolved->match->shortest_ns;
    if (lead_ns > 0 && lead_ns >= kind->leads[CW_KEPT_LEADS - 1].lead_ns) {
        cw_leads_offer(kind->leads, &(cw_lead){op->rank, op->group, 0, lead_ns, elapsed_ns,
                                               resolved->match->last_rank, op->seq, op->step,
                                               op->type, op->name});
    }
}

static void add_wait(cw_tally *tally, const cw_op *op, const cw_split *split)
{
    if (!split->has_wait_task || cw_op_is_paired(op))
        return;
    int64_t flags = cw_or(split->waited_for_flags, 0) & CW_PEER_IS_LOCAL;
    cw_summary_add_wait(tally->summary,
                        &(cw_wait_total){op->rank, op->group, op->type, flags, split->waited_for, 1,
                                         split->waited_for_ns});
}

static void add_split(cw_op_total *total, cw_activity *activity, const cw_split *split,
                      int64_t elapsed_ns)
{
    if (split->wait_ns == CW_NULL)
        add(&total->unsplit_ns, cw_minus(elapsed_ns, cw_or(split->transit_ns, 0)));
    if (split->basis == CW_NULL)
        return;
    total->basis = cw_or(total->basis, 0) | split->basis;
    add(&total->transit_ns, split->transit_ns);
    add(&total->wait_ns, split->wait_ns);
    add(&total->sync_ns, split->sync_ns);
    add(&activity->transit_ns, split->transit_ns);
    add(&activity->wait_ns, split->wait_ns);
}

void cw_tally_op(cw_tally *tally, const cw_resolved_op *resolved, size_t *place)
{
    const cw_op *op = resolved->op;
    const cw_split *split = &resolved->split;
    cw_activity *activity = activity_at(tally, op->step, op->start_ns);
    if (!activity)
        return;
    if (*place == SIZE_MAX)
        *place = find_kind(tally, op);
    call_kind *kind = CW_AT(&tally->calls.items, call_kind, *place);
    kind->first_seq = cw_min(kind->first_seq, op->seq);
    kind->last_seq = cw_max(kind->last_seq, op->seq);
    cw_op_total *total = &kind->total;
    /* Each all-to-all of NCCL's has a copy to self, which runs within the other messages' time. */
    bool is_copy =
        op->peer == op->rank && cw_op_is_paired(op) && !cw_has_flag(op->flags, CW_PEER_IS_LOCAL);
    if (!cw_op_is_placed(op) && !is_copy)
        add(&activity->unplaced, op->end_ns != CW_NULL);
    if (op->end_ns == CW_NULL) {
        add(&total->pending, 1);
        return;
    }
    int64_t elapsed_ns = cw_op_elapsed_ns(op);
    /* It is near enough to its place to tell how long a time the records cover. */
    if (!cw_op_is_placed(op) && elapsed_ns != CW_NULL)
        extend(activity, op->start_ns, op->end_ns);
    add(&total->count, 1);
    if (elapsed_ns == CW_NULL)
        add(&total->untimed, 1);
    add(&total->bytes, op->bytes);
    add(&total->elapsed_ns, elapsed_ns);
    total->shortest_ns = cw_min(total->shortest_ns, elapsed_ns);
    total->longest_ns = cw_max(total->longest_ns, elapsed_ns);
    add(&activity->ops, 1);
    add(&activity->bytes, op->bytes);
    add(&activity->elapsed_ns, elapsed_ns);
    add_split(total, activity, split, elapsed_ns);
    if (kind->known_type == CW_RECV)
        add(&activity->receive_ns, elapsed_ns);

    add_comparison(kind, resolved, elapsed_ns);
    add_wait(tally, op, split);
    add_links(tally, kind, resolved);
}

void cw_tally_flush(cw_tally *tally)
{
    cw_summary *summary = tally->summary;
    cw_map_sort(&tally->calls); /* Which spares sorting all ranks' rows, where they are stored. */
    CW_EACH (const call_kind, kind, &tally->calls.items) {
        cw_symbols_copy(&summary->symbols, tally->symbols, kind->group);
        cw_symbols_copy(&summary->symbols, tally->symbols, kind->type);
        cw_summary_add_ops(summary, &kind->total);
        cw_summary_add_numbers(
            summary, &(cw_numbers){kind->group, kind->type, kind->first_seq, kind->last_seq});
        if (kind->link.count)
            store_link(tally, &kind->link);
        for (int i = 0; i < CW_KEPT_LEADS && kind->leads[i].lead_ns != CW_NULL; i++) {
            cw_symbols_copy(&summary->symbols, tally->symbols, kind->leads[i].name);
            cw_summary_add_lead(summary, &kind->leads[i]);
        }
    }
    CW_EACH (const cw_activity, activity, &tally->activities.items)
        cw_summary_add_activity(summary, activity);
    cw_map_clear(&tally->calls);
    cw_map_clear(&tally->activities);
    tally->last_activity = NULL;
}
