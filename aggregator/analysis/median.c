#include "aggregator/analysis/median.h"

#include <math.h>

enum {
    FEW = 96
};

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The detectors take several medians for each rank and step, most of a few values, where calls of
 * the comparison would cost more than the sorting. */
static void sort_few(double *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        double value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--)
            values[at] = values[at - 1];
        values[at] = value;
    }
}

double cw_lower_median(cw_array *values)
{
    if (values->count <= FEW)
        sort_few(values->items, values->count);
    else
        cw_array_sort(values, sizeof(double), by_value);
    return values->count ? *CW_AT(values, double, (values->count - 1) / 2) : NAN;
}

double cw_median(cw_array *values)
{
    double lower = cw_lower_median(values);
    return values->count ? (lower + *CW_AT(values, double, values->count / 2)) / 2 : lower;
}
