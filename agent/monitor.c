#include "agent/monitor.h"

#include <inttypes.h>
#include <string.h>

#include "agent/health.h"
#include "common/clock.h"
#include "common/http/metrics.h"
#include "common/http/runbook.h"
#include "common/log.h"

#define DEFAULT_ADDRESS "127.0.0.1:7462"

/* The loop turns ten times a second. A slow disk must not get it restarted, though. */
#define STUCK_AFTER_NS (120 * CW_SECOND)

static const cw_option rows[] = {
    {"http", "HOST:PORT", NULL,
     "Serves /metrics, /healthz and /readyz, unless it is 'off'. Default: " DEFAULT_ADDRESS
     ", if that is free.",
     CW_TEXT(cw_monitor_settings, address)},
    {0},
};

const cw_option_group cw_monitor_group = {.title = "Metrics and health", .rows = rows};

static const cw_metric_family
    connected = {"commwatch_agent_connected", "1 while the aggregator takes what it is sent."},
    rings = {"commwatch_agent_rings", "Rings that it is reading."},
    unreadable = {"commwatch_agent_unreadable_rings", "Rings that it may not or cannot read."},
    refused = {"commwatch_agent_refused_requests_total", "Requests that the aggregator refused."},
    dropped = {"commwatch_agent_dropped_records_total", "Records that full rings have lost."},
    spooled = {"commwatch_agent_spool_bytes", "What waits in the spool."},
    spool_size = {"commwatch_agent_spool_limit_bytes", "The most that the spool holds."},
    backlog = {"commwatch_agent_backlog_seconds", "How long the spool has not been empty."};

static int64_t age_of(int64_t time_ns)
{
    return time_ns ? cw_monotonic_ns() - time_ns : 0;
}

static void expose_input(const cw_gauges *gauges, const char *input, cw_exposition *exposition)
{
    cw_value label = cw_keyed("input", cw_text(input));
    CW_EXPOSE(exposition, &connected, cw_int(gauges->is_delivering), label);
    CW_EXPOSE(exposition, &refused, cw_int(gauges->refusals), label);
}

static void expose_rings(const cw_gauges *gauges, cw_exposition *exposition)
{
    expose_input(gauges, "rings", exposition);
    cw_expose(exposition, &rings, cw_int(gauges->rings));
    cw_expose(exposition, &unreadable, cw_int(gauges->unreadable_rings));
    cw_expose(exposition, &dropped, cw_int(gauges->dropped));
    cw_expose(exposition, &spooled, cw_int(gauges->spooled_bytes));
    cw_expose(exposition, &backlog, cw_int(age_of(gauges->spooling_since_ns) / CW_SECOND));
}

static cw_error *serve_metrics(void *context, cw_http_request *request)
{
    const cw_monitor *monitor = context;
    cw_exposition exposition = {0};
    cw_expose_process(&exposition, "commwatch-agent");
    const cw_gauges *of_folders = cw_health_gauges(CW_AGENT_OF_FOLDERS);
    const cw_gauges *of_rings = cw_health_gauges(monitor->settings->rings_role);
    if (of_folders->updated_ns)
        expose_input(of_folders, "folders", &exposition);
    if (of_rings->updated_ns) {
        expose_rings(of_rings, &exposition);
        cw_expose(&exposition, &spool_size, cw_int(monitor->settings->spool_size));
    }
    return cw_http_write_metrics(request, &exposition);
}

/* The watcher is not asked, since one large trace may rightly keep it for minutes. */
static cw_error *serve_health(void *context, cw_http_request *request)
{
    const cw_monitor *monitor = context;
    int64_t still_ns = age_of(cw_health_gauges(monitor->settings->rings_role)->updated_ns);
    if (still_ns > STUCK_AFTER_NS)
        return cw_error_new(CW_UNAVAILABLE, "the rings have not been read for %" PRId64 " s",
                            still_ns / CW_SECOND);
    return cw_http_serve_ok(context, request);
}

/* Whatever the aggregator does: the agent spools meanwhile, and as a sidecar that is not ready it
 * would take its training pod out of service. */
static cw_error *serve_readiness(void *context, cw_http_request *request)
{
    cw_monitor *monitor = context;
    if (!monitor->is_ready)
        return cw_error_new(CW_UNAVAILABLE, "the agent is starting or stopping");
    return serve_health(monitor, request);
}

static const cw_http_route routes[] = {
    {.path = "/metrics", .needs = CW_RIGHT_READ, .serve = serve_metrics},
    {.path = "/healthz", .needs = CW_RIGHT_ANYONE, .serve = serve_health},
    {.path = "/readyz", .needs = CW_RIGHT_ANYONE, .serve = serve_readiness},
    CW_RUNBOOK_ROUTE,
    {0},
};

cw_error *cw_monitor_start(cw_monitor *monitor, const cw_monitor_settings *settings)
{
    monitor->settings = settings;
    if (settings->address && strcmp(settings->address, "off") == 0)
        return NULL;
    CW_TRY(cw_gate_open(&settings->gate, &monitor->gate));
    cw_http_options options = {.address = settings->address ? settings->address : DEFAULT_ADDRESS,
                               .routes = routes,
                               .context = monitor,
                               .gate = monitor->gate,
                               .example_path = "/metrics"};
    cw_error *error = cw_http_open(&options, &monitor->http);
    if (!error)
        cw_log(CW_LOG_INFO, "http on %s", cw_http_address(monitor->http));
    if (!error || settings->address)
        return error;
    /* No warning, for a node may well have a second agent that watches folders. */
    cw_log(CW_LOG_INFO, "%s; going on without HTTP", error->message);
    cw_error_free(error);
    return NULL;
}

void cw_monitor_stop(cw_monitor *monitor)
{
    cw_http_free(monitor->http);
    cw_gate_close(monitor->gate);
}
