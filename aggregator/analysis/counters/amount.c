#include "aggregator/analysis/counters/amount.h"

const cw_amount cw_no_amount = {CW_NULL, NAN, NAN, NAN, 0, CW_NULL, CW_NULL};

static double real_of(int64_t bits)
{
    return bits == CW_NULL ? NAN : cw_real_from_bits(bits);
}

static int64_t bits_of(double real)
{
    return isfinite(real) ? cw_real_bits(real) : CW_NULL;
}

cw_amount cw_amount_of(const cw_counter *counter)
{
    double sum = real_of(counter->sum_bits), mean = real_of(counter->mean_bits);
    double implied_count = sum / mean;
    return (cw_amount){
        .count = counter->count,
        .sum = sum,
        .max = real_of(counter->max_bits),
        .stated_mean = mean,
        .weight = counter->count != CW_NULL                      ? (double)counter->count
                  : isfinite(implied_count) && implied_count > 0 ? implied_count
                                                                 : 1,
        .peak_bytes = counter->peak_bytes,
        .global_peak_bytes = counter->global_peak_bytes,
    };
}

void cw_amount_to_counter(const cw_amount *amount, cw_counter *counter)
{
    counter->count = amount->count;
    counter->sum_bits = bits_of(amount->sum);
    counter->max_bits = bits_of(amount->max);
    counter->mean_bits = bits_of(amount->stated_mean);
    counter->peak_bytes = amount->peak_bytes;
    counter->global_peak_bytes = amount->global_peak_bytes;
}

bool cw_amount_is_empty(const cw_amount *amount)
{
    return amount->count == CW_NULL && isnan(amount->sum) && isnan(amount->max) &&
           isnan(amount->stated_mean) && amount->peak_bytes == CW_NULL;
}

static double weighted_mean(const cw_amount *amount)
{
    return amount->weight ? cw_amount_mean(amount) * amount->weight : 0;
}

cw_amount cw_amount_plus(cw_amount a, cw_amount b)
{
    if (cw_amount_is_empty(&a) || cw_amount_is_empty(&b))
        return cw_amount_is_empty(&a) ? b : a;
    bool states_mean = !isnan(a.stated_mean) || !isnan(b.stated_mean);
    double weight = a.weight + b.weight;
    return (cw_amount){
        .count = a.count == CW_NULL || b.count == CW_NULL ? CW_NULL : cw_sum(a.count, b.count),
        .sum = a.sum + b.sum,
        .max = fmax(a.max, b.max),
        .stated_mean = states_mean ? (weighted_mean(&a) + weighted_mean(&b)) / weight : NAN,
        .weight = weight,
        .peak_bytes = cw_max(a.peak_bytes, b.peak_bytes),
        .global_peak_bytes = cw_max(a.global_peak_bytes, b.global_peak_bytes),
    };
}

cw_amount cw_amount_since(cw_amount later, cw_amount earlier)
{
    if (cw_amount_is_empty(&earlier))
        return later;
    int64_t count = cw_minus(later.count, earlier.count);
    later.count = count == CW_NULL ? CW_NULL : cw_max(count, 0); /* A rounded one may wobble. */
    later.sum -= earlier.sum;
    later.stated_mean = NAN;
    later.weight = (double)cw_or(later.count, 1);
    return later;
}

double cw_amount_mean(const cw_amount *amount)
{
    if (!isnan(amount->stated_mean))
        return amount->stated_mean;
    return amount->count > 0 ? amount->sum / (double)amount->count : NAN;
}

double cw_amount_size(const cw_amount *amount)
{
    return isnan(amount->sum) && amount->count != CW_NULL ? (double)amount->count : amount->sum;
}
