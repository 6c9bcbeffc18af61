#include "aggregator/analysis/counters/outliers.h"

#include <math.h>

#include "aggregator/analysis/median.h"
#include "common/number.h"

/* In median absolute deviations: eight standard deviations of a normal scatter. */
#define SCATTERS 12
/* In standard deviations of a Poisson count. */
#define CHANCES 7

static int by_amount(const void *left, const void *right)
{
    const cw_share *a = left, *b = right;
    return a->amount != b->amount ? (a->amount < b->amount ? -1 : 1) : cw_compare(b->rank, a->rank);
}

void cw_shares_sort(cw_array *shares)
{
    cw_array_sort(shares, sizeof(cw_share), by_amount);
}

/* Of the first `count`. */
static double median_of(const cw_share *sorted, size_t count)
{
    return count ? (sorted[(count - 1) / 2].amount + sorted[count / 2].amount) / 2 : NAN;
}

double cw_shares_median(const cw_array *shares)
{
    return median_of(shares->items, shares->count);
}

typedef struct {
    double median, scatter, median_per_s, median_span_s;
} norm;

/* Leaving out any one of the upper half leaves the same median, so the largest stands for each. */
static norm norm_of(const cw_share *sorted, size_t count)
{
    norm found = {median_of(sorted, count)};
    cw_array deviations = {0}, rates = {0}, spans = {0};
    for (size_t i = 0; i < count; i++) {
        *CW_PUSH(&deviations, double) = fabs(sorted[i].amount - found.median);
        if (!isnan(sorted[i].per_s))
            *CW_PUSH(&rates, double) = sorted[i].per_s;
        if (sorted[i].span_s > 0)
            *CW_PUSH(&spans, double) = sorted[i].span_s;
    }
    found.scatter = cw_lower_median(&deviations);
    found.median_per_s = cw_lower_median(&rates);
    found.median_span_s = cw_lower_median(&spans);
    cw_array_free(&spans);
    cw_array_free(&deviations);
    cw_array_free(&rates);
    return found;
}

/* A rank that has only been heard from for longer has more of everything. Its rate alone does not
 * show that, for the excess may be from before its first snapshot. */
static bool keeps_pace(const cw_share *share, norm peers, double times)
{
    return share->per_s > 0 && share->per_s < peers.median_per_s * times &&
           share->amount / share->span_s < peers.median / peers.median_span_s * times;
}

static bool stands_out(const cw_share *share, norm peers, const cw_outlier_test *test)
{
    double excess = share->amount - peers.median;
    return excess > 0 && excess >= test->least_excess && peers.median >= 0 &&
           share->amount >= test->times * peers.median &&
           !keeps_pace(share, peers, sqrt(test->times)) &&
           (!test->minds_scatter || excess >= SCATTERS * peers.scatter) &&
           (!test->counts_events || excess >= CHANCES * sqrt(peers.median + 1));
}

void cw_find_outliers(cw_array *shares, const cw_outlier_test *test, cw_array *outliers)
{
    cw_shares_sort(shares);
    if (shares->count < 2)
        return;
    const cw_share *sorted = shares->items;
    size_t peers = shares->count - 1;
    norm usual = norm_of(sorted, peers);
    for (size_t i = peers; i > peers / 2; i--) {
        if (stands_out(&sorted[i], usual, test))
            *CW_PUSH(outliers, cw_outlier) =
                (cw_outlier){sorted[i].rank, sorted[i].amount, usual.median};
    }
}
