#pragma once

#include "aggregator/views/filters.h"

/* Narrows `filter` as the argument `name` with that value would, in the request's attempt. After an
 * error it is as it was. */
static inline cw_error *cw_narrow_filter(cw_request *request, const char *name, const char *value,
                                         cw_filter *filter)
{
    const cw_query *query = request->query;
    cw_filter own = request->filter, before = *filter;
    request->query = &(cw_query){query->view, &(cw_argument){name, value}, 1, false};
    request->filter = before;
    cw_error *error = cw_read_filters(request);
    cw_filter narrowed = request->filter;
    request->query = query;
    request->filter = own;
    *filter = error ? before : narrowed;
    return error;
}
