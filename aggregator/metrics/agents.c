/* Agents as the aggregator hears them. Only those in trouble get series of their own, so that a
 * large healthy fleet costs six. */
#include "aggregator/metrics/scrape.h"
#include "aggregator/views/fleet/agent_health.h"
#include "aggregator/views/values.h"

/* A node that was taken away for good must not raise an alert for ever. */
#define FORGOTTEN_AFTER_NS (CW_SECOND * 3600 * 24)

enum {
    MOST_AGENTS = 1000
};

static const cw_metric_family
    counted = {"commwatch_hosts", "Hosts heard of in the last day, by the state of their agent."},
    trouble = {"commwatch_host_trouble",
               "1 for a host whose agent is silent, dropping, unreadable or spooling."},
    silence = {"commwatch_host_silent_seconds", "How long a silent agent has said nothing."};

typedef struct {
    cw_symbol node;
    const cw_agent_status *status;
    cw_agent_state state;
} host;

static int by_concern(const void *left, const void *right)
{
    const host *a = left, *b = right;
    int order = cw_compare(b->state, a->state);
    return order ? order : cw_compare(a->node, b->node);
}

static void list_hosts(const cw_agents *agents, int64_t now_ns, cw_map *hosts)
{
    CW_EACH (const cw_agent_status, status, &agents->list) {
        if (now_ns - status->heard_ns > FORGOTTEN_AFTER_NS)
            continue;
        host *known = cw_map_insert(hosts, &status->node, NULL);
        if (!known->status || cw_agent_precedes(status, known->status))
            *known = (host){status->node, status, cw_agent_state_of(status, now_ns)};
    }
}

static cw_value state_label(cw_agent_state state)
{
    return cw_keyed("state", cw_text(cw_agent_state_word(state)));
}

static void expose_hosts(const cw_array *hosts, const cw_symbols *symbols, int64_t now_ns,
                         cw_exposition *exposition)
{
    int64_t counts[CW_AGENT_SILENT + 1] = {0};
    size_t troubled = 0;
    CW_EACH (const host, each, hosts) {
        counts[each->state]++;
        if (each->state <= CW_AGENT_STOPPED || ++troubled > MOST_AGENTS)
            continue;
        cw_value name = cw_keyed("host", cw_word(symbols, each->node));
        CW_EXPOSE(exposition, &trouble, cw_int(1), name, state_label(each->state));
        if (each->state == CW_AGENT_SILENT)
            CW_EXPOSE(exposition, &silence, cw_int((now_ns - each->status->heard_ns) / CW_SECOND),
                      name);
    }
    for (size_t state = 0; state < CW_COUNT(counts); state++)
        CW_EXPOSE(exposition, &counted, cw_int(counts[state]), state_label((cw_agent_state)state));
    cw_expose_omitted(exposition, "hosts", troubled > MOST_AGENTS ? troubled - MOST_AGENTS : 0);
}

cw_error *cw_expose_agents(cw_request *request, cw_exposition *exposition)
{
    cw_agents agents = {0};
    cw_map hosts = CW_MAP(host, 1);
    cw_error *error = cw_agents_load(request->reader, &agents);
    list_hosts(&agents, request->now_ns, &hosts);
    cw_array_sort(&hosts.items, sizeof(host), by_concern);
    expose_hosts(&hosts.items, &agents.symbols, request->now_ns, exposition);
    cw_map_free(&hosts);
    cw_agents_free(&agents);
    return error;
}
