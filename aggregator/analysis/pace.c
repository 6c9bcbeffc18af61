#include "aggregator/analysis/pace.h"

#include <math.h>

#include "aggregator/analysis/median.h"
#include "aggregator/analysis/step_map.h"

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

static cw_rank_pace *sums_of(cw_pace *pace, int64_t rank)
{
    const cw_array *all = &pace->ranks.items;
    cw_rank_pace *last = all->count ? CW_AT(all, cw_rank_pace, all->count - 1) : NULL;
    return last && last->rank == rank ? last : cw_map_insert(&pace->ranks, &rank, NULL);
}

/* `of` holds sums until the rank is done. */
static void add_figures(cw_pace *pace, const cw_activity *activity, const cw_overlap *overlap,
                        int64_t time_ns)
{
    /* The part of the step that its records do not span is spent like the gaps between them. */
    double rest_ns = real(time_ns) - real(overlap->not_overlapped_ns);
    double computing_ns = real(overlap->computing_ns), free_ns = real(overlap->free_ns);
    if (overlap->basis == CW_INFERRED)
        computing_ns = fmax(0, rest_ns);
    else if (overlap->basis == CW_MEASURED && !isnan(free_ns))
        free_ns = fmax(0, rest_ns - computing_ns);
    const double figures[CW_PACE_FIGURES] = {real(time_ns),
                                             computing_ns,
                                             real(overlap->not_overlapped_ns),
                                             free_ns,
                                             real(overlap->communication_ns),
                                             real(activity->transit_ns),
                                             real(activity->wait_ns),
                                             real(activity->ops),
                                             real(activity->bytes)};
    cw_rank_pace *rank = sums_of(pace, activity->rank);
    for (size_t i = 0; !rank->steps && i < CW_PACE_FIGURES; i++)
        rank->of[i] = NAN;
#pragma GCC unroll 16
    for (size_t i = 0; i < CW_PACE_FIGURES; i++) {
        if (!isnan(figures[i]))
            rank->of[i] = isnan(rank->of[i]) ? figures[i] : rank->of[i] + figures[i];
    }
    rank->steps++;
    pace->basis |= cw_or(overlap->basis, 0);
}

void cw_pace_add_whole(cw_pace *pace, const cw_activity *activity, const cw_catalog *catalog)
{
    cw_overlap overlap = cw_overlap_of(activity, catalog, true);
    if (overlap.span_ns > 0)
        add_figures(pace, activity, &overlap, overlap.span_ns);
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

void cw_pace_add_steps(cw_pace *pace, cw_array *activities, const cw_filter *filter,
                       const cw_catalog *catalog)
{
    size_t known = pace->ranks.items.count, next = 0;
    const cw_rank *rank = NULL;
    cw_sort_activities(activities);
    CW_EACH (const cw_activity, activity, activities) {
        if (activity->step == CW_NULL || !cw_filter_takes_step(filter, activity->step))
            continue;
        cw_overlap overlap = cw_overlap_on(activity, cw_rank_of(activity, catalog, &rank), true);
        int64_t time_ns = cw_pace_step_length(activities, activity, &overlap, rank);
        if (time_ns == CW_NULL)
            continue;
        add_figures(pace, activity, &overlap, time_ns);
        step_length *length = cw_insert_step(&pace->lengths, activity->step, &next, &(bool){0});
        length->sum_ns += (double)time_ns;
        length->ranks++;
        pace->first_step = cw_min(pace->first_step, activity->step);
        pace->last_step = cw_max(pace->last_step, activity->step);
    }
    for (; known < pace->ranks.items.count; known++) {
        cw_rank_pace *sums = CW_AT(&pace->ranks.items, cw_rank_pace, known);
        for (size_t i = 0; i < CW_PACE_FIGURES; i++)
            sums->of[i] /= (double)sums->steps;
    }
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
