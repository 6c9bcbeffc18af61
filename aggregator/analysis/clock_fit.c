#include "aggregator/analysis/clock_fit.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/median.h"

enum {
    FEWEST_STRETCHES = 8,
    MOST_STRETCHES = 32,
    STRETCH_PAIRS = 4,
    FEWEST_FOR_DRIFT = 6,
};

#define STEEPEST_DRIFT 2e-3 /* NTP slews a clock by 500 ppm at most, and two can go apart. */
#define WANDER_NS 1e6       /* How far a real clock may leave its line, */
#define WANDER_RATE 1e-5    /* and how much further as time passes. */

int64_t cw_clock_line_at(const cw_clock_line *line, int64_t time_ns)
{
    if (time_ns == CW_NULL)
        return CW_NULL;
    int64_t since_ns = cw_minus(time_ns, line->from_ns);
    return cw_sum(line->to_ns, cw_sum(since_ns, llround((double)since_ns * line->drift)));
}

cw_clock_line cw_clock_line_then(const cw_clock_line *first, const cw_clock_line *second)
{
    return (cw_clock_line){first->from_ns, cw_clock_line_at(second, first->to_ns),
                           first->drift + second->drift + first->drift * second->drift};
}

cw_clock_line cw_clock_line_inverse(const cw_clock_line *line)
{
    return (cw_clock_line){line->to_ns, line->from_ns, -line->drift / (1 + line->drift)};
}

static int64_t gap_of(const cw_clock_pair *pair)
{
    return cw_minus(pair->to_end_ns, pair->from_end_ns);
}

static double miss_of(const cw_clock_pair *pair, const cw_clock_line *line)
{
    return (double)cw_minus(pair->to_end_ns, cw_clock_line_at(line, pair->from_end_ns));
}

/* The shorter duration is about the transfer's, and a long transfer ends unevenly. */
static int64_t transfer_of(const cw_clock_pair *pair)
{
    return cw_min(pair->from_elapsed_ns, pair->to_elapsed_ns);
}

static int by_time(const void *a, const void *b)
{
    return cw_compare(((const cw_clock_pair *)a)->from_end_ns,
                      ((const cw_clock_pair *)b)->from_end_ns);
}

static int by_transfer(const void *a, const void *b)
{
    int order = cw_compare(transfer_of(a), transfer_of(b));
    return order ? order : by_time(a, b);
}

static int by_gap(const void *a, const void *b)
{
    int order = cw_compare(gap_of(a), gap_of(b));
    return order ? order : by_time(a, b);
}

/* Frees the values. 0 if there are none. */
static double take_median(cw_array *values)
{
    double median = values->count ? cw_lower_median(values) : 0;
    cw_array_free(values);
    return median;
}

typedef cw_clock_pair pick_fn(cw_clock_pair *pairs, size_t count);

static cw_clock_pair pick_collective(cw_clock_pair *pairs, size_t count)
{
    size_t shorter_half = (count + 1) / 2;
    qsort(pairs, count, sizeof *pairs, by_transfer);
    qsort(pairs, shorter_half, sizeof *pairs, by_gap);
    return pairs[shorter_half / 2];
}

/* A receiver may come late and cannot end early, so the promptest receive is nearest the truth. */
static cw_clock_pair pick_message(cw_clock_pair *pairs, size_t count)
{
    qsort(pairs, count, sizeof *pairs, by_gap);
    return pairs[count - 1];
}

/* The best pair of each stretch of time, so that the best ones cannot all lie at one end. */
static cw_array pick_points(cw_array *pairs, pick_fn *pick)
{
    int64_t count = (int64_t)pairs->count;
    int64_t stretches =
        cw_min(count, cw_min(cw_max(count / STRETCH_PAIRS, FEWEST_STRETCHES), MOST_STRETCHES));
    cw_array_sort(pairs, sizeof(cw_clock_pair), by_time);
    cw_array points = {0};
    for (int64_t i = 0; i < stretches; i++) {
        int64_t first = count * i / stretches, end = count * (i + 1) / stretches;
        *CW_PUSH(&points, cw_clock_pair) =
            pick(CW_AT(pairs, cw_clock_pair, first), (size_t)(end - first));
    }
    return points;
}

/* Theil and Sen's slope: the median of those between any two points. */
static double median_slope(const cw_array *points)
{
    cw_array slopes = {0};
    CW_EACH (const cw_clock_pair, a, points) {
        CW_EACH (const cw_clock_pair, b, points) {
            if (a->from_end_ns < b->from_end_ns)
                *CW_PUSH(&slopes, double) = (double)cw_minus(gap_of(b), gap_of(a)) /
                                            (double)cw_minus(b->from_end_ns, a->from_end_ns);
        }
    }
    return take_median(&slopes);
}

static cw_clock_fit fit_with_drift(const cw_array *points, double drift)
{
    const cw_clock_pair *middle = CW_AT(points, cw_clock_pair, points->count / 2);
    cw_clock_fit fit = {{middle->from_end_ns, middle->to_end_ns, drift}, 0, 0};
    cw_array misses = {0};
    CW_EACH (const cw_clock_pair, point, points)
        *CW_PUSH(&misses, double) = miss_of(point, &fit.line);
    fit.line.to_ns = cw_sum(fit.line.to_ns, llround(take_median(&misses)));
    CW_EACH (const cw_clock_pair, point, points)
        *CW_PUSH(&misses, double) = fabs(miss_of(point, &fit.line));
    fit.residual_ns = take_median(&misses);
    return fit;
}

/* Noise always has some slope, so drift is believed only if it explains most of the scatter. */
static cw_clock_fit fit_points(cw_array *pairs, pick_fn *pick)
{
    cw_array points = pick_points(pairs, pick);
    cw_clock_fit fit = fit_with_drift(&points, 0);
    double drift = points.count >= FEWEST_FOR_DRIFT ? median_slope(&points) : 0;
    if (fabs(drift) <= STEEPEST_DRIFT) {
        cw_clock_fit sloped = fit_with_drift(&points, drift);
        if (sloped.residual_ns < fit.residual_ns / 2)
            fit = sloped;
    }
    cw_array_free(&points);
    return fit;
}

/* No member of a collective can end before another has begun. */
static bool is_possible(const cw_clock_pair *pair, const cw_clock_line *line)
{
    double miss = miss_of(pair, line);
    double slack =
        WANDER_NS + WANDER_RATE * fabs((double)cw_minus(pair->from_end_ns, line->from_ns));
    return miss <= (double)pair->to_elapsed_ns + slack &&
           -miss <= (double)pair->from_elapsed_ns + slack;
}

bool cw_fit_collectives(cw_array *pairs, cw_clock_fit *fit)
{
    *fit = fit_points(pairs, pick_collective);
    size_t possible = 0;
    int64_t shortest_ns = CW_NULL;
    CW_EACH (const cw_clock_pair, pair, pairs) {
        possible += is_possible(pair, &fit->line);
        shortest_ns = cw_min(shortest_ns, transfer_of(pair));
    }
    /* One pair has no residual, but its ends can still differ by as much as its transfer took. */
    fit->doubt = fit->residual_ns + (double)shortest_ns / (double)pairs->count;
    return 2 * possible >= pairs->count;
}

void cw_fit_messages(cw_array *pairs, cw_clock_fit *fit)
{
    *fit = fit_points(pairs, pick_message);
    const cw_clock_pair *promptest = pairs->items;
    CW_EACH (const cw_clock_pair, pair, pairs) {
        if (miss_of(pair, &fit->line) > miss_of(promptest, &fit->line))
            promptest = pair;
    }
    fit->line = (cw_clock_line){promptest->from_end_ns, promptest->to_end_ns, fit->line.drift};
    /* A receive that took longer than its send was waiting for it, and so ended with it. */
    fit->doubt = (double)cw_minus(promptest->to_elapsed_ns, promptest->from_elapsed_ns);
}
