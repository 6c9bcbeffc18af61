#include "aggregator/analysis/lateness.h"

#include <math.h>

#include "aggregator/analysis/median.h"
#include "aggregator/analysis/pace.h"

typedef struct {
    cw_lateness sums;
    double steps;
} rank_sum;

typedef struct {
    int64_t rank;
    cw_array values; /* double */
    double median;
} rank_habit;

static double real(int64_t value)
{
    return value == CW_NULL ? NAN : (double)value;
}

void cw_step_figures_add(cw_map *steps, const cw_array *activities, const cw_catalog *catalog)
{
    const cw_rank *rank = cw_rank_of(activities, catalog);
    CW_EACH (const cw_activity, activity, activities) {
        cw_overlap overlap = cw_overlap_on(activity, rank, true);
        int64_t length_ns = cw_pace_step_length(activities, activity, &overlap, rank);
        if (length_ns == CW_NULL)
            continue;
        /* Communication that was not seen would pass for work. */
        bool is_whole = activity->unseen <= 0;
        cw_step_figures *step = cw_map_insert(steps, &activity->step, NULL);
        *CW_PUSH(&step->ranks, cw_rank_step) = (cw_rank_step){
            activity->rank, real(length_ns), is_whole ? real(overlap.communication_ns) : NAN,
            is_whole ? real(overlap.not_overlapped_ns) : NAN, real(activity->wait_ns)};
    }
}

void cw_step_figures_free(cw_map *steps)
{
    CW_EACH (cw_step_figures, step, &steps->items)
        cw_array_free(&step->ranks);
    cw_map_free(steps);
}

double cw_step_mean(const cw_step_figures *step, size_t offset)
{
    double sum = 0, count = 0;
    CW_EACH (const cw_rank_step, rank, &step->ranks) {
        double value = *(const double *)((const char *)rank + offset);
        sum += isnan(value) ? 0 : value;
        count += !isnan(value);
    }
    return count ? sum / count : NAN;
}

/* Ranks must be measured alike, so one that does not know its overlap decides for all. */
static bool knows_overlap(const cw_step_figures *step)
{
    CW_EACH (const cw_rank_step, rank, &step->ranks) {
        if (isnan(rank->exposed_ns) && !isnan(rank->communication_ns))
            return false;
    }
    return true;
}

static double work_of(const cw_rank_step *rank, bool with_overlap)
{
    return rank->length_ns - (with_overlap ? rank->exposed_ns : rank->communication_ns);
}

static void add_step(const cw_step_figures *step, cw_map *sums, cw_array *scratch)
{
    bool with_overlap = knows_overlap(step);
    scratch->count = 0;
    CW_EACH (const cw_rank_step, rank, &step->ranks) {
        if (!isnan(work_of(rank, with_overlap)))
            *CW_PUSH(scratch, double) = work_of(rank, with_overlap);
    }
    if (scratch->count < 2)
        return;
    double median_ns = cw_select_median(scratch);
    CW_EACH (const cw_rank_step, rank, &step->ranks) {
        if (isnan(work_of(rank, with_overlap)))
            continue;
        rank_sum *sum = cw_map_insert(sums, &rank->rank, NULL);
        sum->sums.late_ns += work_of(rank, with_overlap) - median_ns;
        sum->sums.length_ns += rank->length_ns;
        sum->steps++;
    }
}

void cw_lateness_of(cw_step_bin bin, cw_array *ranks)
{
    cw_map sums = CW_MAP(rank_sum, 1);
    cw_array scratch = {0};
    for (size_t i = 0; i < bin.count; i++)
        add_step(&bin.steps[i], &sums, &scratch);
    cw_map_sort(&sums);
    CW_EACH (const rank_sum, sum, &sums.items) {
        *CW_PUSH(ranks, cw_lateness) = (cw_lateness){sum->sums.rank, sum->sums.late_ns / sum->steps,
                                                     sum->sums.length_ns / sum->steps};
    }
    cw_array_free(&scratch);
    cw_map_free(&sums);
}

void cw_lateness_less_usual(cw_array *bins)
{
    cw_map habits = CW_MAP(rank_habit, 1);
    CW_EACH (const cw_array, bin, bins) {
        CW_EACH (const cw_lateness, cell, bin) {
            rank_habit *habit = cw_map_insert(&habits, &cell->rank, NULL);
            *CW_PUSH(&habit->values, double) = cell->late_ns;
        }
    }
    CW_EACH (rank_habit, habit, &habits.items) {
        habit->median = cw_lower_median(&habit->values);
        cw_array_free(&habit->values);
    }
    CW_EACH (cw_array, bin, bins) {
        CW_EACH (cw_lateness, cell, bin)
            cell->late_ns -= ((const rank_habit *)cw_map_find(&habits, &cell->rank))->median;
    }
    cw_map_free(&habits);
}
