/* Which part of an attempt a question is about. */
#pragma once

#include "proto/model.h"

/* A field that is CW_NULL lets everything through. */
typedef struct {
    int64_t first_step, last_step; /* Both included. Set together. */
    int64_t since_ns, until_ns;    /* On a record's start; the second is excluded. */
    int64_t rank;
    cw_symbol group;
    cw_symbol type;
    cw_symbol name; /* No summary is broken down by these two, so they need raw events. */
    int64_t seq;
} cw_filter;

extern const cw_filter cw_everything;

/* The steps and times of everything that a summary counts. */
typedef struct {
    int64_t first_step, last_step;
    int64_t first_ns, last_ns; /* CW_NULL if nothing that it counts has a time. */
    int64_t has_stepless;      /* 1 if some of it belongs to no step. */
    int64_t has_timeless;      /* 1 if some of it has no time, as a vendor's figures have not. */
} cw_bounds;

extern const cw_bounds cw_no_bounds;

typedef enum {
    CW_OUTSIDE, /* The filter takes none of it. */
    CW_INSIDE,  /* All, as far as steps and times go. */
    CW_ACROSS,  /* Perhaps a part. */
} cw_relation;

static inline bool cw_passes(int64_t wanted, int64_t value)
{
    return wanted == CW_NULL || wanted == value;
}

static inline bool cw_filter_takes_step(const cw_filter *filter, int64_t step)
{
    return filter->first_step == CW_NULL ||
           (step >= filter->first_step && step <= filter->last_step);
}

static inline bool cw_filter_takes_moment(const cw_filter *filter, int64_t step, int64_t start_ns)
{
    return cw_filter_takes_step(filter, step) && start_ns >= filter->since_ns &&
           (filter->until_ns == CW_NULL || (start_ns < filter->until_ns && start_ns != CW_NULL));
}

static inline bool cw_filter_has_times(const cw_filter *filter)
{
    return filter->since_ns != CW_NULL || filter->until_ns != CW_NULL;
}

/* By group, type, name and number alone. */
static inline bool cw_filter_takes_call(const cw_filter *filter, const cw_op *op)
{
    return cw_passes(filter->group, op->group) && cw_passes(filter->type, op->type) &&
           cw_passes(filter->name, op->name) && cw_passes(filter->seq, op->seq);
}

/* Likewise, for a vendor's figure. One that is not broken down by something fails a filter on it.
 */
static inline bool cw_filter_takes_figure(const cw_filter *filter, const cw_reported *figure)
{
    return cw_passes(filter->group, figure->group) && cw_passes(filter->type, figure->type) &&
           cw_passes(filter->name, figure->name) && filter->seq == CW_NULL;
}

/* Whether it leaves out any operation by group, type, name or number. */
bool cw_filter_picks_calls(const cw_filter *filter);

cw_relation cw_filter_relate(const cw_filter *filter, const cw_bounds *bounds);

static inline void cw_bounds_add(cw_bounds *bounds, int64_t step, int64_t start_ns)
{
    bounds->first_step = cw_min(bounds->first_step, step);
    bounds->last_step = cw_max(bounds->last_step, step);
    bounds->first_ns = cw_min(bounds->first_ns, start_ns);
    bounds->last_ns = cw_max(bounds->last_ns, start_ns);
    bounds->has_stepless |= step == CW_NULL;
    bounds->has_timeless |= start_ns == CW_NULL;
}

void cw_bounds_merge(cw_bounds *into, const cw_bounds *from);
