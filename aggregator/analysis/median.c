#include "aggregator/analysis/median.h"

#include <math.h>

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double cw_lower_median(cw_array *values)
{
    cw_array_sort(values, sizeof(double), by_value);
    return values->count ? *CW_AT(values, double, (values->count - 1) / 2) : NAN;
}

double cw_median(cw_array *values)
{
    double lower = cw_lower_median(values);
    return values->count ? (lower + *CW_AT(values, double, values->count / 2)) / 2 : lower;
}
