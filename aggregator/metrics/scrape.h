/* One scrape of the aggregator's metrics. docs/prometheus.md lists them, and their bounds.
 *
 * A scrape waits for nothing and reads no events, so it is answered when the worker is behind or
 * the disk is full. A job is read only while it is in cw_lately. */
#pragma once

#include "aggregator/views/request.h"
#include "common/exposition.h"

/* `request` has neither a query nor a sink. What cannot be read is left out, counted and logged, so
 * that one damaged job does not silence the alerts of all. */
void cw_scrape(cw_request *request, cw_exposition *exposition);

/* Its parts. */

/* "job" is Prometheus's own label, for what it scrapes. */
static inline cw_value cw_job_label(const char *job)
{
    return cw_keyed("training_job", cw_text(job));
}

/* Says how many of `what` a bound has left out. */
void cw_expose_omitted(cw_exposition *exposition, const char *what, size_t count);

/* `attempt` is one of request->attempts. */
CW_MUST_USE cw_error *cw_expose_job(cw_request *request, const cw_attempt *attempt,
                                    size_t open_incidents, cw_exposition *exposition);

/* `open` holds cw_listed_incident, and is reordered. */
void cw_expose_incidents(cw_array *open, int64_t now_ns, cw_exposition *exposition);

void cw_expose_aggregator(const cw_request *request, cw_exposition *exposition);

CW_MUST_USE cw_error *cw_expose_agents(cw_request *request, cw_exposition *exposition);
