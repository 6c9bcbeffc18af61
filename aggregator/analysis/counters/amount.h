/* A counter's figures as numbers that can be added and subtracted. */
#pragma once

#include <math.h>

#include "proto/model.h"

/* What is not known is CW_NULL or NaN. */
typedef struct {
    int64_t count;
    double sum, max;
    double stated_mean; /* The source's own, which stands in for sum over count. */
    double weight;      /* What that mean counts for beside another. */
    int64_t peak_bytes, global_peak_bytes;
} cw_amount;

extern const cw_amount cw_no_amount;

cw_amount cw_amount_of(const cw_counter *counter);

/* Replaces the counter's figures. */
void cw_amount_to_counter(const cw_amount *amount, cw_counter *counter);

bool cw_amount_is_empty(const cw_amount *amount);

/* A count or a sum that either lacks is unknown, unless that one is empty. */
cw_amount cw_amount_plus(cw_amount a, cw_amount b);

/* The growth since `earlier`. Largest values cannot be taken apart, and stay those of `later`. */
cw_amount cw_amount_since(cw_amount later, cw_amount earlier);

double cw_amount_mean(const cw_amount *amount);

/* The sum, or for a counter of events alone their count. */
double cw_amount_size(const cw_amount *amount);
