#include "aggregator/analysis/filter.h"

const cw_filter cw_everything = {CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL,
                                 CW_NULL, CW_NULL, CW_NULL, CW_NULL};

const cw_bounds cw_no_bounds = {CW_NULL, CW_NULL, CW_NULL, CW_NULL, 0, 0};

bool cw_filter_picks_calls(const cw_filter *filter)
{
    return filter->group != CW_NULL || filter->type != CW_NULL || filter->name != CW_NULL ||
           filter->seq != CW_NULL;
}

cw_relation cw_filter_relate(const cw_filter *filter, const cw_bounds *bounds)
{
    bool by_step = filter->first_step != CW_NULL;
    bool by_time = cw_filter_has_times(filter);
    if ((bounds->first_ns == CW_NULL && (by_time || !bounds->has_timeless)) ||
        bounds->last_ns < filter->since_ns ||
        (filter->until_ns != CW_NULL && bounds->first_ns >= filter->until_ns) ||
        (by_step &&
         (bounds->last_step < filter->first_step || bounds->first_step > filter->last_step)))
        return CW_OUTSIDE;
    bool inside = !(by_step && bounds->has_stepless) && !(by_time && bounds->has_timeless) &&
                  cw_filter_takes_moment(filter, bounds->first_step, bounds->first_ns) &&
                  cw_filter_takes_moment(filter, bounds->last_step, bounds->last_ns);
    return inside ? CW_INSIDE : CW_ACROSS;
}

void cw_bounds_merge(cw_bounds *into, const cw_bounds *from)
{
    into->first_step = cw_min(into->first_step, from->first_step);
    into->last_step = cw_max(into->last_step, from->last_step);
    into->first_ns = cw_min(into->first_ns, from->first_ns);
    into->last_ns = cw_max(into->last_ns, from->last_ns);
    into->has_stepless |= from->has_stepless;
    into->has_timeless |= from->has_timeless;
}
