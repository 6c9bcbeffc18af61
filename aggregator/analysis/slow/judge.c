#include "aggregator/analysis/slow/judge.h"

#include <math.h>
#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/slow/balance.h"
#include "aggregator/analysis/slow/crews.h"
#include "aggregator/analysis/slow/gaps.h"
#include "aggregator/analysis/slow/groups.h"
#include "aggregator/analysis/slow/habits.h"
#include "aggregator/analysis/slow/meetings.h"
#include "aggregator/analysis/slow/pull.h"
#include "aggregator/analysis/slow/rise.h"
#include "aggregator/analysis/slow/scores.h"
#include "aggregator/analysis/slow/spells.h"
#include "aggregator/analysis/slow/suspects.h"
#include "aggregator/analysis/slow/untimed.h"
#include "aggregator/analysis/slow/words.h"

enum {
    KEPT_STEPS = 64, /* How long what was learnt of calls outlasts them. */
    BEHIND_STEPS = 8,
};

void cw_judge_init(cw_judge *judge, int64_t attempt_key, const cw_catalog *catalog)
{
    *judge = (cw_judge){attempt_key, catalog};
    cw_link_survey_init(&judge->links);
    cw_queues_init(&judge->queues, catalog);
    cw_slow_state_init(&judge->state, &judge->queues, catalog);
    cw_graph_init(&judge->graph);
}

void cw_judge_free(cw_judge *judge)
{
    cw_queues_free(&judge->queues);
    cw_slow_state_free(&judge->state);
    cw_incidents_free(&judge->closed);
    cw_cut_free(&judge->cut);
    cw_graph_free(&judge->graph);
    cw_link_survey_free(&judge->links);
    cw_replay_free(&judge->replay);
    cw_array_free(&judge->signals);
}

/* Only a job in which no rank numbers its steps needs one. */
static void find_rhythm(cw_judge *judge)
{
    cw_job_state *job = &judge->state.job;
    bool is_needed = job->sampled_ns == CW_NULL && judge->state.ranks.items.count;
    CW_EACH (const cw_rank_state, rank, &judge->state.ranks.items)
        is_needed &= rank->step_source == CW_STEPS_BY_OTHERS;
    if (!is_needed)
        return;
    job->sampled_ns = cw_rhythm_find(&judge->queues, judge->queues.of_rank.items.items,
                                     judge->catalog, &job->rhythm);
    job->next_beat = job->rhythm.first_seq;
    if (job->sampled_ns != CW_FOREVER)
        CW_AT(&judge->state.ranks.items, cw_rank_state, 0)->seen_ns = job->sampled_ns;
}

/* While a job is young its rhythm is found afresh each time, from all that it has. */
static bool keeps_rhythm(cw_judge *judge, cw_slow_state *earlier)
{
    if (earlier->job.sampled_ns != CW_FOREVER)
        return true;
    find_rhythm(judge);
    const cw_job_state *now = &judge->state.job;
    if (memcmp(&now->rhythm, &earlier->job.rhythm, sizeof now->rhythm) != 0)
        return false;
    cw_rank_state *first = earlier->ranks.items.items;
    earlier->job.sampled_ns = now->sampled_ns;
    if (now->sampled_ns != CW_FOREVER)
        first->seen_ns = cw_max(first->seen_ns, now->sampled_ns);
    return true;
}

bool cw_judge_resume(cw_judge *judge, cw_slow_state *earlier)
{
    if (!cw_slow_state_fits(earlier, &judge->state, judge->catalog) ||
        !keeps_rhythm(judge, earlier))
        return false;
    cw_slow_state_free(&judge->state);
    judge->state = *earlier;
    for (size_t i = 0; i < judge->queues.of_rank.items.count; i++) {
        const cw_rank_state *rank = CW_AT(&judge->state.ranks.items, cw_rank_state, i);
        cw_queue *queue = CW_AT(&judge->queues.of_rank.items, cw_queue, i);
        queue->loaded_ns = rank->is_drained ? CW_FOREVER : queue->loaded_ns;
        cw_queue_skip(queue, rank->taken_ns, rank->extras_ns);
    }
    return true;
}

void cw_judge_unbind(cw_slow_state *earlier)
{
    CW_EACH (cw_rank_state, rank, &earlier->ranks.items) {
        rank->is_drained = false;
        if (rank->seen_ns == CW_FOREVER)
            rank->seen_ns = cw_max(rank->taken_ns, rank->extras_ns);
    }
    if (earlier->job.sampled_ns == CW_FOREVER && earlier->job.rhythm.group != CW_NULL)
        earlier->job.sampled_ns = CW_AT(&earlier->ranks.items, cw_rank_state, 0)->seen_ns;
}

int64_t cw_judge_first_slice(const cw_slow_state *earlier, const cw_catalog *catalog)
{
    int64_t last_step = CW_NULL, first = CW_NULL;
    CW_EACH (const cw_rank_state, rank, &earlier->ranks.items)
        last_step = cw_max(last_step, rank->step);
    CW_EACH (const cw_rank_state, rank, &earlier->ranks.items) {
        const cw_rank *known = cw_map_find(&catalog->ranks, &rank->rank);
        if (known && rank->taken_ns != CW_NULL && rank->taken_ns != CW_FOREVER &&
            cw_minus(last_step, rank->step) < BEHIND_STEPS)
            first = cw_min(first, cw_slice_of(catalog, rank->taken_ns, known->base_ns));
    }
    return first;
}

void cw_judge_note_catalog(cw_judge *judge)
{
    judge->graph.has_shape = false;
    cw_market_clear(&judge->cut.market);
}

bool cw_judge_find_step(cw_judge *judge)
{
    find_rhythm(judge);
    return cw_cut_next(&judge->cut, &judge->state, &judge->queues, judge->catalog);
}

bool cw_judge_is_near_end(const cw_judge *judge, int64_t margin_ns)
{
    const cw_queue *queue = judge->queues.of_rank.items.items;
    CW_EACH (const cw_cut_rank, part, &judge->cut.ranks) {
        if (queue->loaded_ns == CW_FOREVER && part->calls && part->seen_ns != CW_FOREVER &&
            queue->newest_ns < cw_sum(part->seen_ns, margin_ns))
            return true;
        queue++;
    }
    return false;
}

/* Its times are on the lowest rank's clock. Without that rank they go on from the step before, as
 * another clock may be far off. */
static cw_step_note note_of(const cw_judge *judge)
{
    const cw_graph *graph = &judge->graph;
    const cw_job_state *job = &judge->state.job;
    const cw_rank_state *lowest = CW_AT(&graph->runners, cw_runner, 0)->state;
    int64_t end_ns = lowest->resumed_ns;
    if (lowest != judge->state.ranks.items.items && job->judged > 0)
        end_ns = cw_sum(job->steps[(job->judged - 1) % CW_TRACK_STEPS].end_ns,
                        (int64_t)graph->length_ns);
    cw_step_note note = {graph->number, cw_minus(end_ns, (int64_t)graph->length_ns), end_ns,
                         graph->length_ns, NAN};
    note.lacks_records = graph->runners.count < judge->state.ranks.items.count;
    CW_EACH (const cw_runner, runner, &graph->runners)
        note.lacks_records |= !runner->is_intact;
    CW_EACH (const cw_channel, channel, &graph->channels.items)
        note.lacks_records |=
            !channel->is_message && channel->known->reporting < channel->known->size;
    return note;
}

static void list_signals(cw_judge *judge)
{
    cw_graph *graph = &judge->graph;
    cw_slow_state *state = &judge->state;
    judge->signals.count = 0;
    cw_score_ranks(graph, state);
    cw_follow_spells(graph, state);
    cw_time_meetings(graph);
    CW_EACH (const cw_runner, runner, &graph->runners) {
        if (!isnan(runner->score))
            *CW_PUSH(&judge->signals, cw_signal) = cw_rank_signal(runner);
    }
    size_t of_ranks = judge->signals.count;
    cw_signal_links(graph, state, &judge->links, &judge->signals);
    double work_rise = cw_signal_job(graph, &state->job, &judge->signals);
    cw_signal_groups(graph, work_rise, &judge->signals);
    cw_signal_stages(graph, &judge->signals);
    cw_signal_data(graph, &state->job, &judge->signals);
    /* Without durations, transfers pass for work. */
    if (cw_graph_is_untimed(graph))
        judge->signals.count = of_ranks;
}

static void judge_graph(cw_judge *judge)
{
    cw_slow_state *state = &judge->state;
    cw_step_note *note = &state->job.steps[state->job.judged % CW_TRACK_STEPS];
    *note = note_of(judge);
    list_signals(judge);
    cw_trial trial = {&judge->graph, &judge->replay, &judge->links.uses};
    cw_find_suspects(state, &judge->graph, &judge->signals, &trial.suspects);
    cw_try_suspects(&trial, state->job.judged);
    cw_check_replays(state, &trial.suspects);
    cw_discount_slowdown(state, &trial.suspects);
    note->replayed_ns = trial.as_is_ns;
    cw_hear_cases(&(cw_court){judge->attempt_key, judge->catalog, &judge->queues.links, state,
                              &trial, &judge->closed});
    cw_array_free(&trial.suspects);
    state->job.judged++;
}

/* `used_at` is the offset of the count of the step that last used an item. Returns whether
 * any has gone. */
static bool forget_unused(cw_map *map, size_t used_at, int64_t now)
{
    char *items = map->items.items;
    size_t kept = 0;
    for (size_t i = 0; i < map->items.count; i++) {
        int64_t used;
        memcpy(&used, items + i * map->item_size + used_at, sizeof used);
        if (now - used < KEPT_STEPS)
            memmove(items + kept++ * map->item_size, items + i * map->item_size, map->item_size);
    }
    if (kept == map->items.count)
        return false;
    map->items.count = kept;
    cw_map_reindex(map);
    return true;
}

static void measure_step(cw_graph *graph)
{
    cw_begin_gaps(graph);
    CW_EACH (cw_runner, runner, &graph->runners) {
        cw_measure_gaps(graph, runner);
        cw_time_calls(graph, runner);
    }
    cw_find_usual_gaps(graph);
    cw_measure_compute(graph);
    CW_EACH (cw_runner, runner, &graph->runners) {
        cw_find_work(graph, runner);
        cw_measure_work(graph, runner);
        cw_measure_stage_work(runner);
    }
}

void cw_judge_step(cw_judge *judge)
{
    cw_slow_state *state = &judge->state;
    cw_graph *graph = &judge->graph;
    cw_graph_build(graph, &judge->cut, state, &judge->queues, judge->catalog);
    cw_find_crews(graph, state);
    if (cw_graph_is_untimed(graph))
        cw_infer_waits(graph);
    else
        cw_learn_habits(graph);
    measure_step(graph);
    if (!isnan(graph->length_ns))
        judge_graph(judge);
    cw_cut_finish(&judge->cut, state, &judge->queues);
    if (state->job.cut % KEPT_STEPS == 0) {
        int64_t now = state->job.cut;
        graph->has_shape &= !forget_unused(&state->habits, offsetof(cw_habit, used), now);
        graph->has_shape &= !forget_unused(&state->channels, offsetof(cw_channel_state, used), now);
    }
}

const cw_array *cw_judge_open_incidents(cw_judge *judge)
{
    cw_slow_state *state = &judge->state;
    for (size_t i = 0; i < state->open.count; i++)
        cw_word_case(state, CW_AT(&state->cases.items, cw_open_case, i),
                     CW_AT(&state->open, cw_incident, i));
    return &state->open;
}

void cw_judge_list_ids(const cw_judge *judge, cw_map *ids)
{
    CW_EACH (const cw_offences, offences, &judge->state.offences.items) {
        for (cw_offences each = *offences; each.count > 0; each.count--)
            cw_map_insert(ids, &(int64_t){cw_case_id(judge->attempt_key, &each)}, NULL);
    }
}
