#pragma once

#include "common/array.h"

/* The middle one of some doubles, or the lower of two; NaN if there are none. It sorts them. */
double cw_lower_median(cw_array *values);

/* The same, but the mean of the middle two. */
double cw_median(cw_array *values);

/* The value that sorting would put at `index`, in linear time. It leaves them in no order. */
double cw_select_value(cw_array *values, size_t index);

/* The lower median by that means. */
double cw_select_median(cw_array *values);
