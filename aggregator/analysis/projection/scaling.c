#include "aggregator/analysis/projection/scaling.h"

#include <math.h>

#include "aggregator/analysis/median.h"
#include "common/number.h"

/* Each scale counts this much less than the next nearer one: so little less that, of three or more,
 * none has the majority. */
static const double weight_step = 1.5;
/* Beyond the data, a rising correction is carried on at this share of its slope: midway between
 * "it stops" and "it goes on". */
static const double damping = 0.5;
/* What no smaller run can show, such as another tier of switches, as a random walk: the standard
 * deviation of the time's logarithm after one doubling. */
static const double drift = 0.1;
static const double deviations = 2; /* To either end of the range. */

typedef struct {
    double bytes;
    double ratio; /* Measured over predicted. */
} backtest_miss;

/* What one scale says of the target. */
typedef struct {
    double doublings; /* From the target; negative below it. */
    double ratio;     /* Its time over the cost. */
    double weight;
    double value; /* Scratch, for weighted_median(). */
} vote;

static int compare_reals(double left, double right)
{
    return (left > right) - (left < right);
}

static int by_scale_and_size(const void *left, const void *right)
{
    const cw_timing *l = left, *r = right;
    if (l->reach.nodes != r->reach.nodes)
        return cw_compare(l->reach.nodes, r->reach.nodes);
    if (l->reach.ranks != r->reach.ranks)
        return cw_compare(l->reach.ranks, r->reach.ranks);
    return compare_reals(l->bytes, r->bytes);
}

static int by_distance(const void *left, const void *right)
{
    return compare_reals(fabs(((const vote *)left)->doublings),
                         fabs(((const vote *)right)->doublings));
}

static int by_value(const void *left, const void *right)
{
    return compare_reals(((const vote *)left)->value, ((const vote *)right)->value);
}

static double weighted_median(cw_array *votes)
{
    double left = 0;
    CW_EACH (const vote, v, votes)
        left += v->weight / 2;
    cw_array_sort(votes, sizeof(vote), by_value);
    const vote *v = votes->items;
    for (size_t i = 1; i < votes->count && left > v->weight; i++)
        left -= v++->weight;
    return v->value;
}

/* The timings of one scale, borrowed. */
static cw_array timings_of(const cw_scaling *scaling, cw_reach scale)
{
    cw_array part = {0};
    CW_EACH (cw_timing, timing, &scaling->timings) {
        if (cw_reach_equals(timing->reach, scale) && !part.count++)
            part.items = timing;
    }
    return part;
}

/* Sets the two timings about `bytes`, which are the same outside their range, and returns how far
 * it lies from the first to the second on a logarithmic axis. */
static double bracket(const cw_array *timings, double bytes, const cw_timing **below,
                      const cw_timing **above)
{
    *below = *above = timings->items;
    for (size_t i = 1; i < timings->count && (*above)->bytes < bytes; i++)
        *below = (*above)++;
    if ((*above)->bytes <= bytes)
        *below = *above;
    if (*below == *above)
        return 0;
    return log(bytes / (*below)->bytes) / log((*above)->bytes / (*below)->bytes);
}

static double ratio_at_grain(const cw_scaling *scaling, cw_reach scale, double grain)
{
    const cw_cost *cost = &scaling->cost;
    cw_array part = timings_of(scaling, scale);
    const cw_timing *below, *above;
    double bytes = grain / cw_cost_terms_of(cost->pattern, scale, 1).grain;
    double share = bracket(&part, bytes, &below, &above);
    return (1 - share) * below->seconds / cw_cost_seconds(cost, scale, below->bytes) +
           share * above->seconds / cw_cost_seconds(cost, scale, above->bytes);
}

/* Theil and Sen's: the median over all pairs of scales. Two scales make no trend, and more nodes
 * are never taken to make things better. */
static double slope_of(const cw_array *votes)
{
    cw_array slopes = {0};
    CW_EACH (const vote, from, votes) {
        CW_EACH (const vote, to, votes) {
            if (to->doublings > from->doublings)
                *CW_PUSH(&slopes, double) =
                    (to->ratio - from->ratio) / (to->doublings - from->doublings);
        }
    }
    double slope = slopes.count > 1 ? fmax(0, cw_lower_median(&slopes)) : 0;
    cw_array_free(&slopes);
    return slope;
}

typedef struct {
    double ratio;
    double scatter;   /* Of the scales about their line, as a deviation of the logarithm. */
    double doublings; /* From the nearest scale. */
} correction;

static correction correct(const cw_scaling *scaling, cw_reach target, double bytes)
{
    double grain = cw_cost_terms_of(scaling->cost.pattern, target, bytes).grain;
    double least = INFINITY, largest_scale = -INFINITY, weight = 1;
    cw_array votes = {0};
    CW_EACH (const cw_reach, scale, &scaling->scales) {
        vote v = {log2((double)scale->nodes / (double)target.nodes),
                  ratio_at_grain(scaling, *scale, grain)};
        *CW_PUSH(&votes, vote) = v;
        least = fmin(least, v.ratio);
        largest_scale = fmax(largest_scale, v.doublings);
    }
    cw_array_sort(&votes, sizeof(vote), by_distance);
    vote nearest = *CW_AT(&votes, vote, 0);
    double slope = slope_of(&votes), anchor = fmin(largest_scale, 0);
    CW_EACH (vote, v, &votes) {
        v->weight = weight /= weight_step;
        v->value = v->ratio + slope * (anchor - v->doublings);
    }
    double level = fmax(least, weighted_median(&votes));
    CW_EACH (vote, v, &votes)
        v->value = fabs(log(fmax(least, v->value) / level));
    correction found = {
        .ratio = nearest.doublings == 0 ? nearest.ratio : level - damping * slope * anchor,
        .scatter = 1.4826 * weighted_median(&votes), /* From a median deviation to a standard. */
        .doublings = fabs(nearest.doublings),
    };
    cw_array_free(&votes);
    return found;
}

/* Takes over `timings`, which are merged. */
static void fit(cw_scaling *scaling, cw_cost_pattern pattern, cw_array timings)
{
    *scaling = (cw_scaling){cw_cost_fit(pattern, &timings), timings, .backtest_error = NAN};
    CW_EACH (const cw_timing, timing, &timings) {
        if (timing == timings.items || !cw_reach_equals(timing->reach, timing[-1].reach))
            *CW_PUSH(&scaling->scales, cw_reach) = timing->reach;
    }
}

static cw_array copy_timings(const cw_array *timings, size_t count)
{
    cw_array copy = {0};
    for (size_t i = 0; i < count; i++)
        *CW_PUSH(&copy, cw_timing) = *CW_AT(timings, cw_timing, i);
    return copy;
}

static void back_test(cw_scaling *scaling)
{
    cw_reach largest = *CW_AT(&scaling->scales, cw_reach, scaling->scales.count - 1);
    cw_array held_out = timings_of(scaling, largest), errors = {0};
    cw_scaling rest;
    fit(&rest, scaling->cost.pattern,
        copy_timings(&scaling->timings, scaling->timings.count - held_out.count));
    CW_EACH (const cw_timing, truth, &held_out) {
        double predicted = cw_cost_seconds(&rest.cost, largest, truth->bytes) *
                           correct(&rest, largest, truth->bytes).ratio;
        *CW_PUSH(&scaling->misses, backtest_miss) =
            (backtest_miss){truth->bytes, truth->seconds / predicted};
        *CW_PUSH(&errors, double) = fabs(predicted / truth->seconds - 1);
    }
    scaling->backtest_error = cw_median(&errors);
    cw_array_free(&errors);
    cw_scaling_free(&rest);
}

void cw_scaling_fit(cw_scaling *scaling, cw_cost_pattern pattern, const cw_array *timings)
{
    cw_array merged = copy_timings(timings, timings->count);
    cw_timings_merge(&merged);
    fit(scaling, pattern, merged);
    if (scaling->scales.count > 1)
        back_test(scaling);
}

void cw_scaling_free(cw_scaling *scaling)
{
    cw_array_free(&scaling->timings);
    cw_array_free(&scaling->scales);
    cw_array_free(&scaling->misses);
}

/* Returns the back-test's ratio at the nearest size. `typical` is the median size of its logarithm
 * there and at the sizes on either side. */
static double miss_near(const cw_scaling *scaling, double bytes, double *typical)
{
    const backtest_miss *misses = scaling->misses.items;
    size_t count = scaling->misses.count, nearest = 0;
    cw_array around = {0};
    for (size_t i = 1; i < count; i++) {
        if (fabs(log(misses[i].bytes / bytes)) < fabs(log(misses[nearest].bytes / bytes)))
            nearest = i;
    }
    for (size_t i = nearest ? nearest - 1 : 0; i < count && i <= nearest + 1; i++)
        *CW_PUSH(&around, double) = fabs(log(misses[i].ratio));
    *typical = count ? cw_median(&around) : 0;
    cw_array_free(&around);
    return count ? misses[nearest].ratio : NAN;
}

cw_estimate cw_scaling_estimate(const cw_scaling *scaling, cw_reach target, double bytes,
                                double speedup)
{
    /* Links that are twice as fast take as long as the old ones do for half the bytes. */
    bytes /= speedup;
    correction found = correct(scaling, target, bytes);
    double seconds = cw_cost_seconds(&scaling->cost, target, bytes) * found.ratio;
    double missed, ratio = miss_near(scaling, bytes, &missed);

    const cw_reach *measured = CW_AT(&scaling->scales, cw_reach, scaling->scales.count - 1);
    double crowding = (double)target.ranks / (double)target.nodes /
                      ((double)measured->ranks / (double)measured->nodes);
    /* Other hardware is less like the measured than more of the same is. */
    double changed = 2 * drift * (fabs(log2(speedup)) + fabs(log2(crowding)));
    double known = hypot(hypot(found.scatter, changed), drift * sqrt(found.doublings));
    /* A scale that was slower than predicted is no reason to expect a faster one. */
    double below = ratio > 1 ? known : hypot(known, missed), above = hypot(known, missed);
    return (cw_estimate){seconds, seconds * exp(-deviations * below),
                         seconds * exp(deviations * above), 1 / ratio - 1};
}

void cw_timings_merge(cw_array *timings)
{
    cw_array_sort(timings, sizeof(cw_timing), by_scale_and_size);
    cw_timing *items = timings->items;
    cw_array repeats = {0};
    size_t kept = 0;
    for (size_t i = 0; i < timings->count; i++) {
        *CW_PUSH(&repeats, double) = items[i].seconds;
        if (i + 1 < timings->count && !by_scale_and_size(&items[i], &items[i + 1]))
            continue;
        items[kept] = items[i];
        items[kept++].seconds = cw_median(&repeats);
        repeats.count = 0;
    }
    timings->count = kept;
    cw_array_free(&repeats);
}

double cw_timings_at(const cw_array *timings, double bytes)
{
    const cw_timing *below, *above;
    double share = bracket(timings, bytes, &below, &above);
    return below->seconds * pow(above->seconds / below->seconds, share) *
           fmax(1, bytes / above->bytes);
}
