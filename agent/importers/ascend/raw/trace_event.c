#include "agent/importers/ascend/raw/trace_event.h"

#include <strings.h>

#include "agent/importers/ascend/vocabulary.h"
#include "agent/importers/decimal.h"
#include "agent/importers/json_stream.h"
#include "common/memory.h"

/* How the types of tasks that compute begin, as in AI_CORE and AIV_SQE. */
static const char *const compute_units[] = {
    "AI", "MIX_AI", "DSA", "DVPP", "KERNEL_",
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *text_of(const cw_json *args, const char *key)
{
    return cw_json_text(cw_json_field(args, key));
}

static int64_t number_of(const cw_json *args, const char *key)
{
    return cw_json_scaled(cw_json_field(args, key), 0);
}

/* Some chips give no task a type. The runtime's own tasks are then those named in capitals. */
static bool is_kernel(const char *name, const char *type)
{
    if (cw_ascend_kernel_communicates(name))
        return false;
    for (size_t i = 0; type && i < CW_COUNT(compute_units); i++) {
        if (starts_with(type, compute_units[i]))
            return true;
    }
    bool has_type = type && cw_ascend_is_stated(type) && strcmp(type, "Other") != 0;
    return !has_type && strpbrk(name, "abcdefghijklmnopqrstuvwxyz") && strcmp(name, "Other") != 0;
}

static void describe_hardware(cw_entry *entry, const cw_json *args)
{
    entry->kind = CW_ENTRY_CHORE;
    if (is_kernel(entry->name, text_of(args, "Task Type"))) {
        entry->kind = CW_ENTRY_KERNEL;
        entry->stream = cw_ascend_id(entry->thread);
    } else {
        entry->name = NULL;
    }
}

static int64_t flag_if_yes(const cw_json *value, int64_t flag)
{
    const char *text = cw_json_text(value);
    if (!cw_ascend_is_stated(text))
        return value && !text ? CW_STATES_RETRIES | (value->type == CW_JSON_TRUE ? flag : 0) : 0;
    return CW_STATES_RETRIES | (strcasecmp(text, "yes") == 0 || strcmp(text, "1") == 0 ? flag : 0);
}

static void describe_operator(cw_entry *entry, const cw_json *args)
{
    entry->kind = CW_ENTRY_OPERATOR;
    entry->connection = number_of(args, "connection_id");
    entry->model = number_of(args, "model id");
    entry->count = number_of(args, "count");
    entry->group_size = number_of(args, "rank_size");
    entry->dtype = text_of(args, "data_type");
    entry->algorithm = text_of(args, "alg_type");
    int64_t flags = flag_if_yes(cw_json_field(args, "relay"), CW_RELAYED) |
                    flag_if_yes(cw_json_field(args, "retry"), CW_RETRIED);
    entry->flags = flags ? flags : CW_NULL;
}

static void describe_task(cw_entry *entry, const cw_json *args)
{
    entry->kind = CW_ENTRY_TASK;
    entry->stream = number_of(args, "stream id");
    entry->task_id = number_of(args, "task id");
    entry->context = number_of(args, "context id");
    entry->model = number_of(args, "model id");
    entry->source = number_of(args, "src rank");
    entry->destination = number_of(args, "dst rank");
    entry->bytes = number_of(args, "size(Byte)");
    entry->estimated_ns =
        cw_json_scaled(cw_json_field(args, "duration estimated(us)"), CW_US_TO_NS);
    entry->notify_id = text_of(args, "notify_id");
    entry->notify_id = entry->notify_id ? entry->notify_id : text_of(args, "notify id");
    entry->transport = text_of(args, "transport type");
    entry->link_type = text_of(args, "link type");
    entry->dtype = text_of(args, "data type");
}

static bool is_overlap_figure(const char *name)
{
    return strcmp(name, "Computing") == 0 || strcmp(name, "Free") == 0 ||
           strcmp(name, "Communication") == 0 || strcmp(name, "Communication(Not Overlapped)") == 0;
}

static cw_layer layer_by_content(const char *name, const cw_json *args)
{
    if (cw_json_field(args, "Task Type"))
        return CW_LAYER_HARDWARE;
    if (cw_json_field(args, "src rank") || cw_json_field(args, "alg_type"))
        return CW_LAYER_COMMUNICATION;
    if (cw_json_field(args, "Thread Id")) /* A call into CANN. */
        return CW_LAYER_HOST;
    return is_overlap_figure(name) ? CW_LAYER_OVERLAP : CW_LAYER_UNKNOWN;
}

cw_layer cw_trace_describe(cw_entry *entry, const cw_json *args, cw_layer known)
{
    cw_layer layer = known == CW_LAYER_UNKNOWN ? layer_by_content(entry->name, args) : known;
    switch (layer) {
    case CW_LAYER_HARDWARE:
        describe_hardware(entry, args);
        break;
    case CW_LAYER_OVERLAP:
        entry->kind = strcmp(entry->name, "Computing") == 0 ? CW_ENTRY_COMPUTING : CW_ENTRY_CHORE;
        entry->name = NULL;
        break;
    case CW_LAYER_HOST:
        break;
    default:
        if (cw_json_field(args, "src rank"))
            describe_task(entry, args);
        else
            describe_operator(entry, args);
    }
    return layer;
}

bool cw_trace_is_marker(const char *name)
{
    return strcmp(name, "PROFILING_ENABLE") == 0 || strcmp(name, "PROFILING_DISABLE") == 0;
}
