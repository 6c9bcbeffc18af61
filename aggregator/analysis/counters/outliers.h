/* Which ranks have far more of something than their peers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

typedef struct {
    int64_t rank;
    double amount;
    double per_s;  /* NaN if it is not known. */
    double span_s; /* The time that the rate is over, if there is one. */
} cw_share;

typedef struct {
    double times;        /* Its amount over the peers' median is at least this, */
    double least_excess; /* and less that median at least this. */
    bool minds_scatter;  /* It must also lie far outside the scatter of the peers, */
    bool counts_events;  /* and outside what chance does to a count of rare events. */
} cw_outlier_test;

typedef struct {
    int64_t rank;
    double amount;
    double median; /* Of all the others. */
} cw_outlier;

/* Appends the outliers (cw_outlier) among some cw_share, the largest first. It sorts the shares. */
void cw_find_outliers(cw_array *shares, const cw_outlier_test *test, cw_array *outliers);

/* From the smallest amount up. */
void cw_shares_sort(cw_array *shares);

/* The median amount of sorted shares; NaN if there are none. */
double cw_shares_median(const cw_array *shares);
