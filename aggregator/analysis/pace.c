#include "aggregator/analysis/pace.h"

#include <math.h>

#include "aggregator/analysis/median.h"
#include "aggregator/analysis/step_map.h"
#include "common/speed.h"

typedef struct {
    int64_t step;
    double sum_ns, ranks;
} step_length;

void cw_pace_init(cw_pace *pace)
{
    *pace = (cw_pace){CW_MAP(cw_rank_pace, 1), CW_MAP(step_length, 1), CW_NULL, CW_NULL, 0};
}

void cw_pace_free(cw_pace *pace)
{
    cw_map_free(&pace->ranks);
    cw_map_free(&pace->lengths);
}

static double real(int64_t value)
{
    return value == CW_NULL ? NAN : (double)value;
}

/* One rank's, so far. */
typedef struct {
    double of[CW_PACE_FIGURES];
    unsigned known; /* A bit for each of them. */
    int64_t steps, basis;
} sums;

CW_INLINE void add_figures(sums *rank, const cw_activity *activity, const cw_overlap *overlap,
                           int64_t time_ns)
{
    /* The part of the step that its records do not span is spent like the gaps between them. */
    double rest_ns = real(time_ns) - real(overlap->not_overlapped_ns);
    double computing_ns = real(overlap->computing_ns), free_ns = real(overlap->free_ns);
    if (overlap->basis == CW_INFERRED)
        computing_ns = rest_ns > 0 ? rest_ns : 0;
    else if (overlap->basis == CW_MEASURED && !isnan(free_ns))
        free_ns = rest_ns > computing_ns ? rest_ns - computing_ns : 0;
    const double figures[CW_PACE_FIGURES] = {real(time_ns),
                                             computing_ns,
                                             real(overlap->not_overlapped_ns),
                                             free_ns,
                                             real(overlap->communication_ns),
                                             real(activity->transit_ns),
                                             real(activity->wait_ns),
                                             real(activity->ops),
                                             real(activity->bytes)};
#pragma GCC unroll 16
    for (size_t i = 0; i < CW_PACE_FIGURES; i++) {
        if (!isnan(figures[i])) {
            rank->of[i] += figures[i];
            rank->known |= 1U << i;
        }
    }
    rank->steps++;
    rank->basis |= cw_or(overlap->basis, 0);
}

static void add_means(cw_pace *pace, int64_t rank, const sums *own)
{
    if (!own->steps)
        return;
    cw_rank_pace *means = cw_map_insert(&pace->ranks, &rank, NULL);
    means->steps = own->steps;
    for (size_t i = 0; i < CW_PACE_FIGURES; i++)
        means->of[i] = own->known >> i & 1 ? own->of[i] / (double)own->steps : NAN;
    pace->basis |= own->basis;
}

void cw_pace_add_whole(cw_pace *pace, const cw_activity *activity, const cw_catalog *catalog)
{
    cw_overlap overlap = cw_overlap_of(activity, catalog, true);
    sums own = {0};
    if (overlap.span_ns > 0)
        add_figures(&own, activity, &overlap, overlap.span_ns);
    add_means(pace, activity->rank, &own);
}

/* From the last record of one step to the first of the next; CW_NULL if they are not neighbours. */
static int64_t gap_between(const cw_activity *earlier, const cw_activity *later)
{
    return earlier->rank == later->rank && cw_minus(later->step, earlier->step) == 1
               ? cw_minus(later->first_ns, earlier->last_ns)
               : CW_NULL;
}

int64_t cw_pace_step_length(const cw_array *activities, const cw_activity *activity,
                            const cw_overlap *overlap, const cw_rank *rank)
{
    if (overlap->basis == CW_REPORTED_BASIS || activity->watched_ns != CW_NULL)
        return overlap->span_ns;
    if (rank->step_origin != CW_NULL)
        return cw_minus(activity->mark_end_ns, activity->mark_start_ns);
    if (activity->first_ns == CW_NULL)
        return CW_NULL;
    const cw_activity *first = activities->items, *last = first + activities->count - 1;
    int64_t after_ns = activity < last ? gap_between(activity, activity + 1) : CW_NULL;
    int64_t before_ns = activity > first ? gap_between(activity - 1, activity) : CW_NULL;
    return cw_max(0, cw_sum(overlap->span_ns, cw_or(after_ns, before_ns)));
}

void cw_pace_add_steps(cw_pace *pace, const cw_array *activities, const cw_filter *filter,
                       const cw_catalog *catalog)
{
    if (!activities->count)
        return;
    const cw_rank *rank = cw_map_find(&catalog->ranks, &CW_AT(activities, cw_activity, 0)->rank);
    sums own = {0};
    size_t next = 0;
    CW_EACH (const cw_activity, activity, activities) {
        if (activity->step == CW_NULL || !cw_filter_takes_step(filter, activity->step))
            continue;
        cw_overlap overlap = cw_overlap_on(activity, rank, true);
        int64_t time_ns = cw_pace_step_length(activities, activity, &overlap, rank);
        if (time_ns == CW_NULL)
            continue;
        add_figures(&own, activity, &overlap, time_ns);
        step_length *length = cw_insert_step(&pace->lengths, activity->step, &next, &(bool){0});
        length->sum_ns += (double)time_ns;
        length->ranks++;
        pace->first_step = cw_min(pace->first_step, activity->step);
        pace->last_step = cw_max(pace->last_step, activity->step);
    }
    add_means(pace, rank->rank, &own);
}

double cw_pace_mean(const cw_pace *pace, cw_pace_figure figure)
{
    double sum = 0, count = 0;
    CW_EACH (const cw_rank_pace, rank, &pace->ranks.items) {
        if (!isnan(rank->of[figure])) {
            sum += rank->of[figure];
            count++;
        }
    }
    return count ? sum / count : NAN;
}

cw_step_spread cw_pace_spread(const cw_pace *pace)
{
    cw_array lengths = {0};
    double count = (double)pace->lengths.items.count, mean = 0, squares = 0;
    CW_EACH (const step_length, step, &pace->lengths.items)
        mean += (*CW_PUSH(&lengths, double) = step->sum_ns / step->ranks) / count;
    CW_EACH (const double, length, &lengths)
        squares += (*length - mean) * (*length - mean);
    cw_step_spread spread = {(int64_t)count, cw_lower_median(&lengths),
                             count > 1 ? sqrt(squares / (count - 1) / count) : 0};
    cw_array_free(&lengths);
    return spread;
}
