/* The view `nodes`. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/fleet/agent_health.h"
#include "aggregator/views/fleet/fleet.h"
#include "aggregator/views/incidents/figures.h"
#include "aggregator/views/incidents/words.h"
#include "aggregator/views/values.h"
#include "common/plural.h"

static const cw_parameter by_parameter = {"by", "host|device", "what a row stands for"};
static const cw_parameter sort_parameter = {
    "sort", "jobs|hours|incidents",
    "what ranks them; by default the jobs that they were blamed in"};
static const cw_parameter host_parameter = {"host", "HOST",
                                            "one host, or the devices last seen in it"};
static const cw_parameter since_parameter = {
    "since", "TIME", "count incidents seen then or later: 30d (ago) or 2026-03-01T14:00Z"};
static const cw_parameter until_parameter = {"until", "TIME", "count those that began before then"};

/* clang-format off */
#define HISTORY_COLUMNS                                                                            \
    {"incidents", CW_VALUE_INT, "", "of the kinds slow_rank, slow_host, hang and dead_rank"},      \
    {"open", CW_VALUE_INT, "", "how many of them are open"},                                       \
    {"jobs_blamed", CW_VALUE_INT, "", "the jobs that they were in"},                               \
    {"jobs", CW_VALUE_INT, "", "all the jobs that it ran"},                                        \
    {"device_hours_lost", CW_VALUE_REAL, "", "its share of what they cost"},                       \
    {"kinds", CW_VALUE_LIST, "", "their kinds"},                                                   \
    {"host_side", CW_VALUE_INT, "", "how many point to the host, and not to a device", true},      \
    {"last_incident", CW_VALUE_TEXT, "", "the id of the latest", true},                            \
    {"last_incident_at", CW_VALUE_INT, "time", "when that opened", true},                          \
    {"link_incidents", CW_VALUE_INT, "", "slow links that end at it"},                             \
    {"link_device_hours_lost", CW_VALUE_REAL, "", "its share of what those cost", true},           \
    {"program_faults", CW_VALUE_INT, "", "mismatches and deadlocks, which do not count", true},    \
    {"last_used_at", CW_VALUE_INT, "time", "the start or import of its latest attempt", true}
/* clang-format on */
#define HISTORY_CELLS(asset, kinds, id)                                                            \
    cw_int((asset)->incidents), cw_int((asset)->open), cw_int((asset)->jobs_blamed),               \
        cw_int((asset)->jobs), cw_real((asset)->hours), list_kinds(asset, kinds),                  \
        cw_int((asset)->host_side), cw_text((asset)->incidents ? (id).text : NULL),                \
        cw_int((asset)->last_incident_ns), cw_int((asset)->link_incidents),                        \
        cw_real((asset)->link_hours), cw_int((asset)->program_faults),                             \
        cw_int((asset)->last_used_ns)

static const cw_column host_columns[] = {
    {"host", CW_VALUE_TEXT, "", "its name"},
    HISTORY_COLUMNS,
    {"devices", CW_VALUE_INT, "", "devices that were last seen in it", true},
    {"worst_device", CW_VALUE_TEXT, "",
     "the UUID or HOST:INDEX of the one with the worst history, wherever it earned that"},
    {"agent", CW_VALUE_TEXT, "",
     "ok, spooling, dropping, unreadable, silent or stopped; null if none has reported"},
    {"agent_version", CW_VALUE_TEXT, "", "its release", true},
    {"agent_heard_at", CW_VALUE_INT, "time", "when it reported this and the following", true},
    {"rings", CW_VALUE_INT, "", "processes that it reads", true},
    {"unreadable_rings", CW_VALUE_INT, "", "rings that it cannot open", true},
    {"spooled_bytes", CW_VALUE_INT, "B", "what waits in its spool", true},
    {"dropped", CW_VALUE_INT, "", "records lost by the rings that it has read", true},
    {"refusals", CW_VALUE_INT, "", "its requests that the aggregator refused", true},
};

static const cw_column device_columns[] = {
    {"device_uuid", CW_VALUE_TEXT, "", "null if no source gave one"},
    {"host", CW_VALUE_TEXT, "", "where it was last used"},
    {"device", CW_VALUE_INT, "", "its index there"},
    {"device_pci", CW_VALUE_TEXT, "", "its PCI address there", true},
    {"tracked_by", CW_VALUE_TEXT, "", "uuid, or slot (host and index) for want of one", true},
    HISTORY_COLUMNS,
};

typedef enum {
    BY_JOBS,
    BY_HOURS,
    BY_INCIDENTS,
} sort_order;

typedef struct {
    const cw_asset *asset;
    const char *host, *uuid; /* "" if unknown. */
    /* For a host. The pointers may be NULL. */
    int64_t devices;
    const cw_asset *worst_device;
    const cw_agent_status *agent;
    cw_agent_state agent_state;
} node_row;

typedef struct {
    cw_request *request;
    sort_order order;
    cw_fleet fleet;
    cw_agents agents;
    cw_array rows; /* node_row */
} node_table;

static cw_error *read_choice(const cw_request *request, const cw_parameter *parameter, int *place)
{
    const char *value = cw_query_argument(request->query, parameter->name);
    char *choices = cw_strdup(parameter->argument), *rest = choices;
    bool found = !value;
    for (*place = 0; !found && rest; *place += !found)
        found = strcmp(strsep(&rest, "|"), value) == 0;
    free(choices);
    return found ? NULL
                 : cw_error_new(CW_USAGE, "%s takes %s, not '%s'", parameter->name,
                                parameter->argument, value);
}

static cw_error *load_fleet(node_table *table)
{
    cw_request *request = table->request;
    cw_selection selection;
    int place;
    CW_TRY(read_choice(request, &by_parameter, &place));
    CW_TRY(read_choice(request, &sort_parameter, &place));
    table->order = (sort_order)place;
    CW_TRY(cw_read_period_and_rank(request));
    CW_TRY(cw_read_selection(request, &selection));
    selection.host = CW_NULL; /* It picks rows: a device brings its history from other hosts. */
    return cw_fleet_load(request, &selection, &table->fleet);
}

static node_row new_row(const cw_fleet *fleet, const cw_asset *asset)
{
    const char *host = cw_symbols_text(&fleet->symbols, asset->place.host);
    const char *uuid = cw_symbols_text(&fleet->symbols, asset->place.device_uuid);
    return (node_row){asset, host ? host : "", asset->key.uuid == CW_NULL ? "" : uuid};
}

static int by_history(const void *left, const void *right, void *order)
{
    const node_row *a = left, *b = right;
    const cw_asset *x = a->asset, *y = b->asset;
    double more_hours = cw_known_hours(y) - cw_known_hours(x);
    const int orders[] = {
        *(sort_order *)order == BY_HOURS ? (more_hours > 0) - (more_hours < 0) : 0,
        *(sort_order *)order == BY_INCIDENTS ? cw_compare(y->incidents, x->incidents) : 0,
        cw_asset_compare(x, y),
        (a->worst_device == NULL) - (b->worst_device == NULL),
        cw_compare(b->agent_state, a->agent_state),
        strverscmp(a->host, b->host),
        cw_compare(x->place.device, y->place.device),
        strcmp(a->uuid, b->uuid),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

static cw_error *write_rows(node_table *table, cw_error *(*write)(node_table *, const node_row *))
{
    const char *host = cw_query_argument(table->request->query, "host");
    if (table->rows.count)
        qsort_r(table->rows.items, table->rows.count, sizeof(node_row), by_history, &table->order);
    CW_EACH (const node_row, row, &table->rows) {
        if (!host || strcmp(host, row->host) == 0)
            CW_TRY(write(table, row));
    }
    size_t unplaced = (size_t)table->fleet.unplaced;
    return unplaced ? cw_request_note(table->request,
                                      "left out: %zu incident%s on ranks whose source names no "
                                      "host; the view 'incidents' lists all",
                                      unplaced, cw_plural(unplaced))
                    : NULL;
}

static cw_value list_kinds(const cw_asset *asset, cw_value words[CW_INCIDENT_KINDS])
{
    size_t count = 0;
    for (int kind = 0; kind < CW_INCIDENT_KINDS; kind++) {
        if (asset->kinds >> kind & 1)
            words[count++] = cw_text(cw_incident_kind_name(kind));
    }
    return cw_list(words, count);
}

static cw_error *write_host(node_table *table, const node_row *row)
{
    static const cw_agent_status none = {CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL,
                                         CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
    const cw_agent_status *agent = row->agent ? row->agent : &none;
    cw_value kinds[CW_INCIDENT_KINDS];
    cw_phrase id = cw_incident_id_phrase(row->asset->last_incident), worst = {""};
    if (row->worst_device)
        worst = cw_device_name(&row->worst_device->place, &table->fleet.symbols);
    return CW_ROW(table->request, host_columns, cw_text(row->host),
                  HISTORY_CELLS(row->asset, kinds, id), cw_int(row->devices),
                  cw_text(*worst.text ? worst.text : NULL),
                  cw_text(row->agent ? cw_agent_state_word(row->agent_state) : NULL),
                  cw_word(&table->agents.symbols, agent->version), cw_int(agent->heard_ns),
                  cw_int(agent->rings), cw_int(agent->unreadable_rings),
                  cw_int(agent->spooled_bytes), cw_int(agent->dropped), cw_int(agent->refusals));
}

/* Until they are sorted, the rows are in the order of the fleet's hosts. */
static node_row *row_of_host(const node_table *table, cw_symbol host)
{
    const cw_map *hosts = &table->fleet.hosts;
    const cw_asset *asset = cw_map_find(hosts, &(cw_asset_key){CW_NULL, host, CW_NULL});
    return asset ? CW_AT(&table->rows, node_row, asset - CW_AT(&hosts->items, cw_asset, 0)) : NULL;
}

static void add_devices_to_hosts(node_table *table)
{
    CW_EACH (const cw_asset, device, &table->fleet.devices.items) {
        node_row *row = row_of_host(table, device->place.host);
        if (!row || !cw_asset_is_device(device))
            continue;
        row->devices++;
        if (device->incidents > device->host_side &&
            (!row->worst_device || cw_asset_compare(device, row->worst_device) < 0))
            row->worst_device = device;
    }
}

static cw_error *write_hosts(node_table *table)
{
    cw_fleet *fleet = &table->fleet;
    CW_TRY(cw_agents_load(table->request->reader, &table->agents));
    CW_EACH (const cw_agent_status, agent, &table->agents.list) {
        cw_symbols_copy(&fleet->symbols, &table->agents.symbols, agent->node);
        cw_fleet_asset(&fleet->hosts, &(cw_asset_key){CW_NULL, agent->node, CW_NULL});
    }
    CW_EACH (const cw_asset, host, &fleet->hosts.items)
        *CW_PUSH(&table->rows, node_row) = new_row(fleet, host);
    CW_EACH (const cw_agent_status, agent, &table->agents.list) {
        node_row *row = row_of_host(table, agent->node);
        if (!row->agent || cw_agent_precedes(agent, row->agent))
            row->agent = agent;
        row->agent_state = cw_agent_state_of(row->agent, table->request->now_ns);
    }
    add_devices_to_hosts(table);
    return write_rows(table, write_host);
}

static cw_error *write_device(node_table *table, const node_row *row)
{
    const cw_culprit *place = &row->asset->place;
    cw_value kinds[CW_INCIDENT_KINDS];
    cw_phrase id = cw_incident_id_phrase(row->asset->last_incident);
    return CW_ROW(table->request, device_columns, cw_text(*row->uuid ? row->uuid : NULL),
                  cw_word(&table->fleet.symbols, place->host), cw_int(place->device),
                  cw_word(&table->fleet.symbols, place->device_pci),
                  cw_text(*row->uuid ? "uuid" : "slot"), HISTORY_CELLS(row->asset, kinds, id));
}

static cw_error *write_devices(node_table *table)
{
    bool blames_a_slot = false;
    CW_EACH (const cw_asset, device, &table->fleet.devices.items) {
        bool is_blamed = device->incidents || device->link_incidents;
        if (is_blamed || cw_asset_is_device(device))
            *CW_PUSH(&table->rows, node_row) = new_row(&table->fleet, device);
        blames_a_slot |= is_blamed && device->key.uuid == CW_NULL;
    }
    CW_TRY(write_rows(table, write_device));
    return blames_a_slot ? cw_request_note(table->request,
                                           "devices without a UUID are told apart by host and "
                                           "index, so a replacement inherits its slot's history")
                         : NULL;
}

static cw_error *list_nodes(cw_request *request, cw_error *(*write)(node_table *))
{
    node_table table = {request};
    cw_error *error = load_fleet(&table);
    if (!error)
        error = write(&table);
    cw_array_free(&table.rows);
    cw_agents_free(&table.agents);
    cw_fleet_free(&table.fleet);
    return error;
}

static cw_error *list_hosts(cw_request *request)
{
    return list_nodes(request, write_hosts);
}

static cw_error *list_devices(cw_request *request)
{
    return list_nodes(request, write_devices);
}

static const cw_view devices_view = {
    .summary = "devices, by the incidents that blame them in all jobs",
    CW_COLUMNS(device_columns),
    .run = list_devices,
};

const cw_view cw_nodes_view = {
    .name = "nodes",
    .summary = "hosts or devices, by their incidents in all jobs, and each agent's health",
    .example = "commwatch nodes --by device --since 30d",
    .awaits_detectors = true,
    CW_PARAMETERS(&by_parameter, &sort_parameter, &host_parameter, &cw_kind_parameter,
                  &since_parameter, &until_parameter),
    CW_COLUMNS(host_columns),
    .run = list_hosts,
    CW_VARIANTS({&by_parameter, "device", &devices_view}),
};
