#include "aggregator/analysis/slow/balance.h"

#include <math.h>
#include <string.h>

#include "aggregator/analysis/median.h"
#include "aggregator/analysis/slow/scores.h"
#include "common/memory.h"

#define ABOVE_SHAKING 4

enum {
    NOISE_STEPS = 10,
    IMBALANCE_STEPS = 4,
    LEAST_USUAL_STEPS = 4,
    NEW_NORMAL_STEPS = 2000, /* A job that stays slower for so long has changed. */
};

typedef struct {
    int64_t stage;
    double work_ns;
    double inner_ns; /* From its first message received to its last one sent. */
} stage_work;

/* Later stages idle while the pipeline fills and drains, and may do so in no recorded call. */
void cw_measure_stage_work(cw_runner *runner)
{
    double work_ns = 0, inner_ns = 0;
    size_t first = runner->count, last = 0;
    for (size_t i = 0; i < runner->count; i++) {
        if (runner->nodes[i].is_message) {
            first = first < i ? first : i;
            last = i;
        }
    }
    bool has_upstream = runner->state->stage > 0 && first < runner->count;
    for (size_t i = 0; i < runner->count; i++) {
        work_ns += i == first ? runner->nodes[i].gap_ns : runner->nodes[i].work_ns;
        inner_ns += !has_upstream || (i > first && i <= last) ? runner->nodes[i].work_ns : 0;
    }
    runner->stage_ns = work_ns;
    runner->inner_ns = inner_ns;
}

typedef struct {
    double work_ns, inner_ns;
} rank_work;

typedef struct {
    int64_t stage;
    cw_array ranks; /* rank_work */
} stage_ranks;

/* By work, and among equals by inner work. */
static stage_work median_rank(const stage_ranks *stage, cw_array *values)
{
    values->count = 0;
    CW_EACH (const rank_work, rank, &stage->ranks)
        *CW_PUSH(values, double) = rank->work_ns;
    size_t index = (values->count - 1) / 2;
    double work_ns = cw_select_value(values, index);
    values->count = 0;
    CW_EACH (const rank_work, rank, &stage->ranks) {
        if (rank->work_ns < work_ns)
            index--;
        else if (!(rank->work_ns > work_ns))
            *CW_PUSH(values, double) = rank->inner_ns;
    }
    return (stage_work){stage->stage, work_ns, cw_select_value(values, index)};
}

/* Each stage's median rank. */
static void list_stages(cw_graph *graph, cw_array *stages)
{
    cw_map all = CW_MAP(stage_ranks, 1);
    CW_EACH (const cw_runner, runner, &graph->runners) {
        /* A stage is not heavy for being mostly on a slow host. */
        double slowness = runner->score > 0 ? exp(runner->score) : 1;
        stage_ranks *stage = cw_map_insert(&all, &runner->state->stage, NULL);
        *CW_PUSH(&stage->ranks, rank_work) =
            (rank_work){runner->stage_ns / slowness, runner->inner_ns / slowness};
    }
    cw_map_sort(&all);
    CW_EACH (stage_ranks, stage, &all.items) {
        *CW_PUSH(stages, stage_work) = median_rank(stage, &graph->values);
        cw_array_free(&stage->ranks);
    }
    cw_map_free(&all);
}

static double usual_work(const cw_array *stages, bool inner, cw_array *values)
{
    values->count = 0;
    CW_EACH (const stage_work, stage, stages)
        *CW_PUSH(values, double) = inner ? stage->inner_ns : stage->work_ns;
    return cw_lower_median(values);
}

void cw_signal_stages(cw_graph *graph, cw_array *signals)
{
    bool has_stages = false;
    CW_EACH (const cw_runner, runner, &graph->runners)
        has_stages |= runner->state->stage > 0;
    if (!has_stages)
        return;
    cw_array stages = {0};
    list_stages(graph, &stages);
    double work_ns = usual_work(&stages, false, &graph->values);
    double inner_ns = usual_work(&stages, true, &graph->values);
    CW_EACH (const stage_work, stage, &stages) {
        if (stages.count > 1 && work_ns > 0 && inner_ns > 0)
            *CW_PUSH(signals, cw_signal) =
                (cw_signal){{CW_STAGE_IMBALANCE, stage->stage},
                            log(fmin(stage->work_ns / work_ns, stage->inner_ns / inner_ns)),
                            stage->work_ns,
                            (int64_t)stages.count - 1,
                            CW_NULL,
                            CW_NULL,
                            NAN};
    }
    cw_array_free(&stages);
}

/* The move that four ranks in five stay within. */
static double large_move(cw_array *moves)
{
    return moves->count ? cw_select_value(moves, moves->count * 4 / 5) : NAN;
}

static void push_known(cw_array *values, double value)
{
    if (!isnan(value))
        *CW_PUSH(values, double) = value;
}

/* What sizes explain of its time, as a score. */
static double load_of(const cw_runner *runner)
{
    return runner->excused_ns > 0 && runner->excused_ns < runner->usual_ns
               ? -log1p(-runner->excused_ns / runner->usual_ns)
               : 0;
}

/* The imbalance of data is how far ranks' work moves from one step to the next, or else the highest
 * load. A pause, such as for garbage collection, is noise and not data. */
static void measure_moves(cw_graph *graph, cw_step_note *note)
{
    cw_array *noise = &graph->values, data = {0};
    double highest_load = NAN;
    noise->count = 0;
    CW_EACH (cw_runner, runner, &graph->runners) {
        cw_rank_state *rank = runner->state;
        bool pauses = runner->score > CW_RANK_FLOOR && cw_excess_is_concentrated(runner);
        double loaded = pauses ? NAN : runner->score + load_of(runner);
        push_known(noise, fabs(runner->score - rank->score));
        push_known(&data, fabs(loaded - rank->loaded_score));
        rank->score = runner->score;
        rank->loaded_score = loaded;
        highest_load = isnan(loaded) ? highest_load : fmax(highest_load, load_of(runner));
    }
    note->noise = large_move(noise);
    note->imbalance = data.count ? fmax(large_move(&data), highest_load) : NAN;
    cw_array_free(&data);
}

/* Of transfers, only those count that data does not change. */
static void measure_transfers(const cw_graph *graph, cw_step_note *note)
{
    note->transfers_ns = note->work_ns = 0;
    CW_EACH (const cw_meeting, meeting, &graph->meetings) {
        if (!meeting->channel->is_message && meeting->channel->has_steady_sizes &&
            meeting->is_whole)
            note->transfers_ns += meeting->members * meeting->transfer_ns;
    }
    CW_EACH (const cw_runner, runner, &graph->runners)
        note->work_ns += runner->work_ns;
}

/* A crowded host shakes its ranks' transfers as it does their work. Data does not. */
static double shaking_of(const cw_job_state *job, cw_array *values)
{
    values->count = 0;
    for (int64_t count = job->judged; count > 0 && count > job->judged - NOISE_STEPS; count--) {
        const cw_step_note *step = &job->steps[count % CW_TRACK_STEPS];
        const cw_step_note *before = &job->steps[(count - 1) % CW_TRACK_STEPS];
        if (!step->lacks_records && !before->lacks_records)
            push_known(values, fabs(step->transfers_ns - before->transfers_ns) / step->work_ns);
    }
    return values->count ? cw_lower_median(values) : 0;
}

void cw_signal_data(cw_graph *graph, cw_job_state *job, cw_array *signals)
{
    cw_step_note *note = &job->steps[job->judged % CW_TRACK_STEPS];
    measure_moves(graph, note);
    measure_transfers(graph, note);
    cw_array recent = {0};
    double sum = 0;
    graph->values.count = 0;
    for (int64_t age = 0; age < NOISE_STEPS && age <= job->judged; age++) {
        const cw_step_note *past = &job->steps[(job->judged - age) % CW_TRACK_STEPS];
        push_known(&graph->values, past->noise);
        if (age < IMBALANCE_STEPS && !isnan(past->imbalance)) {
            sum += past->imbalance;
            *CW_PUSH(&recent, double) = past->imbalance;
        }
    }
    job->noise = graph->values.count ? cw_median(&graph->values) : 0;
    /* One rank's pause makes two large moves, which the median leaves out. */
    double score = fmin(sum / (double)recent.count, 2 * cw_lower_median(&recent));
    cw_array_free(&recent);
    if (score < ABOVE_SHAKING * shaking_of(job, &graph->values))
        score = 0;
    if (!isnan(note->imbalance))
        *CW_PUSH(signals, cw_signal) = (cw_signal){{CW_DATA_IMBALANCE},
                                                   score,
                                                   graph->length_ns,
                                                   (int64_t)graph->runners.count - 1,
                                                   CW_NULL,
                                                   CW_NULL,
                                                   NAN};
}

/* Where most steps hold some rank's pause, a few without must not become the norm. So it is above
 * the median, once the slow steps of warming up are outnumbered. */
static double usual_of(const double *past, int64_t count, cw_array *values)
{
    size_t kept = (size_t)cw_min(count, CW_USUAL_STEPS);
    if (count < LEAST_USUAL_STEPS)
        return NAN;
    values->count = 0;
    memcpy(cw_array_grow(values, sizeof(double), kept), past, kept * sizeof(double));
    return cw_select_value(values, kept < CW_USUAL_STEPS ? (kept - 1) / 2 : (kept - 1) * 2 / 3);
}

/* The usual change of length from one step to the next. */
static double step_scatter(const cw_job_state *job, cw_array *values)
{
    values->count = 0;
    for (int64_t count = job->judged; count > 0 && count > job->judged - CW_TRACK_STEPS + 1;
         count--)
        *CW_PUSH(values, double) = fabs(log(job->steps[count % CW_TRACK_STEPS].length_ns /
                                            job->steps[(count - 1) % CW_TRACK_STEPS].length_ns));
    return cw_median(values);
}

double cw_signal_job(cw_graph *graph, cw_job_state *job, cw_array *signals)
{
    cw_array *values = &graph->values;
    values->count = 0;
    CW_EACH (const cw_runner, runner, &graph->runners)
        *CW_PUSH(values, double) = runner->work_ns;
    double work_ns = cw_select_median(values);
    double work_rise = log(work_ns / usual_of(job->usual_work_ns, job->usual_count, values));
    double score = log(graph->length_ns / usual_of(job->usual_ns, job->usual_count, values));
    *CW_PUSH(signals, cw_signal) =
        (cw_signal){{CW_JOB_SLOWDOWN}, score, graph->length_ns, 0, CW_NULL, CW_NULL, NAN};
    job->slower_from = fmax(CW_JOB_FLOOR, 2 * step_scatter(job, values));
    job->slower_steps = score >= job->slower_from ? job->slower_steps + 1 : 0;
    if (!job->slower_steps || job->slower_steps > NEW_NORMAL_STEPS) {
        size_t place = (size_t)(job->usual_count++ % CW_USUAL_STEPS);
        job->usual_ns[place] = graph->length_ns;
        job->usual_work_ns[place] = work_ns;
        job->usual_until = job->judged;
    }
    return work_rise;
}
