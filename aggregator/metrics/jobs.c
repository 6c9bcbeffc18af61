#include "aggregator/data/recent.h"
#include "aggregator/data/status.h"
#include "aggregator/metrics/scrape.h"
#include "aggregator/views/incidents/listing.h"
#include "aggregator/views/values.h"
#include "common/clock.h"

static const cw_metric_family
    state = {"commwatch_job_state",
             "1 for the job's state: running, stalled, finished, failed, silent or imported."},
    ranks = {"commwatch_job_ranks", "Ranks that have reported."},
    attempts = {"commwatch_job_attempts", "How often the job was started."},
    incidents = {"commwatch_job_open_incidents", "Incidents that are open."},
    dropped = {"commwatch_job_dropped_records",
               "Records that the attempt has lost. It falls when a gap is filled."},
    stalled = {"commwatch_job_stalled_seconds", "How long ranks have waited with nothing moving."},
    step = {"commwatch_job_step", "The latest step."},
    step_time = {"commwatch_job_step_duration_seconds", "The median of the last ten steps."},
    communication = {"commwatch_job_communication_ratio",
                     "The share of recent time in which a rank had an operation in flight."},
    exposed = {"commwatch_job_exposed_communication_ratio",
               "The share of recent time in which a rank communicated and did not compute."},
    waiting = {"commwatch_job_waiting_ratio",
               "The share of recent time in which a rank waited for others."},
    op_bandwidth = {"commwatch_job_operation_bandwidth_bytes_per_second",
                    "Operations' bytes over their transit time, in the last minute."},
    link_bandwidth = {"commwatch_job_link_bandwidth_bytes_per_second",
                      "Timed transfers' bytes over their time, in the last minute."};

static cw_value bandwidth_of(const cw_flow *flow)
{
    return cw_real(flow->bytes / flow->time_ns * CW_SECOND);
}

/* A job may name any number of types and links, so only the well-known ones become labels. */
static cw_error *expose_bandwidth(cw_dataset *data, cw_value job, cw_exposition *exposition)
{
    static const char *const link_names[] = {"nvlink", "hccs", "sio",  "pcie", "shm",
                                             "p2p",    "sdma", "rdma", "tcp"};
    cw_map types = CW_MAP(cw_flow, 1), links = CW_MAP(cw_flow, 1);
    cw_error *error = cw_recent_flows(data, &types, &links);
    CW_EACH (const cw_flow, flow, &types.items) {
        cw_op_type type = cw_op_type_of(flow->kind);
        if (type != CW_OTHER_TYPE)
            CW_EXPOSE(exposition, &op_bandwidth, bandwidth_of(flow), job,
                      cw_keyed("op", cw_text(cw_op_type_name(type))));
    }
    for (size_t i = 0; i < CW_COUNT(link_names); i++) {
        const cw_flow *flow = cw_map_find(&links, (cw_symbol[]){cw_symbol_of(link_names[i])});
        if (flow)
            CW_EXPOSE(exposition, &link_bandwidth, bandwidth_of(flow), job,
                      cw_keyed("link", cw_text(link_names[i])));
    }
    cw_map_free(&links);
    cw_map_free(&types);
    return error;
}

static cw_error *expose_pace(cw_dataset *data, cw_value job, cw_exposition *exposition)
{
    cw_recent recent;
    CW_TRY(cw_recent_read(data, false, &recent));
    CW_EXPOSE(exposition, &step, cw_int(recent.step), job);
    CW_EXPOSE(exposition, &step_time, cw_real(recent.step_ns / CW_SECOND), job);
    CW_EXPOSE(exposition, &communication, cw_real(recent.communication_share), job);
    CW_EXPOSE(exposition, &exposed, cw_real(recent.exposed_share), job);
    CW_EXPOSE(exposition, &waiting, cw_real(recent.waiting_share), job);
    return NULL;
}

static cw_error *expose_opened(cw_dataset *data, const cw_attempt *attempt, int64_t now_ns,
                               cw_value job, cw_exposition *exposition)
{
    cw_attempt_status status;
    CW_TRY(cw_status_of_attempt(data, attempt, now_ns, &status));
    CW_EXPOSE(exposition, &state, cw_int(1), job, cw_keyed("state", cw_text(status.state)));
    CW_EXPOSE(exposition, &stalled, cw_real(cw_double(status.stalled_ns) / CW_SECOND), job);
    CW_EXPOSE(exposition, &ranks, cw_int((int64_t)data->catalog.ranks.items.count), job);
    CW_EXPOSE(exposition, &dropped, cw_int(cw_catalog_dropped(&data->catalog, CW_NULL)), job);
    CW_TRY(expose_pace(data, job, exposition));
    return expose_bandwidth(data, job, exposition);
}

cw_error *cw_expose_job(cw_request *request, const cw_attempt *attempt, size_t open_incidents,
                        cw_exposition *exposition)
{
    cw_value job = cw_job_label(cw_symbols_text(&request->attempts.symbols, attempt->job));
    CW_EXPOSE(exposition, &attempts, cw_int(cw_attempt_number(&request->attempts, attempt)), job);
    CW_EXPOSE(exposition, &incidents, cw_int((int64_t)open_incidents), job);
    cw_dataset data;
    cw_error *error = cw_dataset_open_ranks(&data, request->reader, attempt->id, request->counters);
    if (!error)
        error = expose_opened(&data, attempt, request->now_ns, job, exposition);
    cw_dataset_close(&data);
    return error;
}
