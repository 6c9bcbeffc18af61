#include "aggregator/analysis/median.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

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

/* Moves those below the pivot to the front, and equal ones too if it `takes_equal`. Returns their
 * count. It has no branch on the values, which would go wrong half of the time. */
static inline size_t partition(double *values, size_t count, double pivot, bool takes_equal)
{
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[front];
        values[front] = value;
        front += takes_equal ? !(value > pivot) : value < pivot;
    }
    return front;
}

double cw_select_value(cw_array *values, size_t index)
{
    double *part = values->items;
    uint32_t luck = 0; /* Ranks come in patterns, which a fixed place for the pivot could follow. */
    for (size_t count = values->count; count > 1;) {
        luck = luck * 1664525 + 0x9e3779b9;
        double pivot = part[(uint64_t)luck * count >> 32];
        size_t front = partition(part, count, pivot, false);
        if (index < front) {
            count = front;
            continue;
        }
        if (!front && index < (front = partition(part, count, pivot, true)))
            return pivot;
        part += front;
        count -= front;
        index -= front;
    }
    return part[0];
}

double cw_select_median(cw_array *values)
{
    return values->count ? cw_select_value(values, (values->count - 1) / 2) : NAN;
}
