/* trace_view.json and msprof_*.json: Chrome trace events in any order, perhaps in several slices.
 * One pass keeps what is of use in sorters, and a sweep in the order of time makes the records. */
#include <ctype.h>
#include <inttypes.h>
#include <xxhash.h>

#include "agent/importers/ascend/raw/order.h"
#include "agent/importers/ascend/raw/trace_event.h"
#include "agent/importers/decimal.h"
#include "agent/importers/json_stream.h"

/* Flow events tie work on the device to its launch: by the framework, or by CANN on its behalf. */
typedef struct {
    cw_sorter *ends;
    bool has_host_ends;
} flows;

typedef struct {
    cw_ascend_reading *reading;
    const cw_ascend_file *file;
    uint64_t event_number;
    cw_trace_layout layout;
    cw_sorter *entries;
    flows framework, runtime;
    cw_device_steps steps;
    cw_order order;
} trace;

static const cw_json no_args = {.type = CW_JSON_OBJECT, .span = 1};

static bool has(cw_bytes head, const char *text)
{
    return memmem(head.data, head.size, text, strlen(text)) != NULL;
}

static bool recognise(cw_bytes head)
{
    size_t at = 0;
    while (at < head.size && (isspace((unsigned char)head.data[at]) || head.data[at] & 0x80))
        at++;
    bool is_list = at < head.size && head.data[at] == '[';
    bool is_object = at < head.size && head.data[at] == '{' && has(head, "\"traceEvents\"");
    return (is_list || is_object) && has(head, "\"ph\"") && has(head, "\"pid\"");
}

/* Ids are numbers as a rule, but the format allows any text. */
static int64_t id_of(const cw_json *value)
{
    int64_t number;
    if (!cw_json_text(value))
        return 0;
    if (cw_decimal_parse(value->text, &number) == CW_DECIMAL_OK)
        return number;
    return (int64_t)(XXH3_64bits(value->text.data, value->text.size) >> 1);
}

static int64_t time_of(const cw_json *event, const char *key)
{
    return cw_json_scaled(cw_json_field(event, key), CW_US_TO_NS);
}

static void take_flow(trace *t, const cw_json *event, bool is_start)
{
    const char *category = cw_json_text(cw_json_field(event, "cat"));
    flows *kind = !category                               ? NULL
                  : strcmp(category, "async_npu") == 0    ? &t->framework
                  : strcmp(category, "HostToDevice") == 0 ? &t->runtime
                                                          : NULL;
    int64_t time_ns = kind ? time_of(event, "ts") : CW_NULL;
    if (time_ns < 0 || time_ns >= CW_MAX_TIME_NS - 1)
        return;
    if (kind == &t->framework)
        cw_order_see(&t->order, CW_TRAIL_LAUNCHES, time_ns);
    int64_t id = id_of(cw_json_field(event, "id"));
    kind->has_host_ends |= is_start;
    if (is_start)
        cw_launches_add_host(kind->ends, id, time_ns);
    else
        cw_launches_add_device(kind->ends, id, id_of(cw_json_field(event, "pid")), time_ns,
                               CW_NULL);
}

static bool take_span(trace *t, const cw_json *event, cw_entry *entry)
{
    if (cw_entry_set_span(entry, time_of(event, "ts"), time_of(event, "dur")))
        return true;
    cw_ascend_skip(t->reading, t->file, "event %" PRIu64 " has no usable \"ts\" and \"dur\"",
                   t->event_number);
    return false;
}

static bool take_step(trace *t, const cw_json *event, const char *name)
{
    static const char prefix[] = "ProfilerStep#";
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    name += strlen(prefix);
    int64_t step = cw_decimal_scaled((cw_bytes){name, strlen(name)}, 0);
    cw_entry span;
    if (step >= 0 && take_span(t, event, &span) &&
        !cw_steps_add_marked(&t->steps, step, span.start_ns, span.end_ns))
        cw_ascend_skip(t->reading, t->file, "it has too many steps");
    return true;
}

static void take_complete(trace *t, const cw_json *event, const char *name, const cw_json *args)
{
    int64_t pid = id_of(cw_json_field(event, "pid"));
    cw_layer known = cw_layout_layer(&t->layout, pid);
    if (take_step(t, event, name) || known == CW_LAYER_HOST || cw_trace_is_marker(name))
        return;
    cw_entry entry = cw_entry_of(CW_ENTRY_CHORE);
    entry.name = name;
    entry.process = pid;
    entry.thread = id_of(cw_json_field(event, "tid"));
    cw_layer layer = cw_trace_describe(&entry, args, known);
    if (layer == CW_LAYER_UNKNOWN) {
        /* Metadata may yet show it to be an operator without arguments. A host's has a category. */
        if (!cw_json_field(event, "cat") &&
            cw_entry_set_span(&entry, time_of(event, "ts"), time_of(event, "dur")))
            cw_entry_add(t->entries, &entry);
        return;
    }
    if (layer == CW_LAYER_HOST || !take_span(t, event, &entry))
        return;
    cw_layout_see(&t->layout, layer, &entry);
    if (layer == CW_LAYER_OVERLAP && entry.kind != CW_ENTRY_COMPUTING)
        return;
    cw_order_see(&t->order, entry.kind, entry.start_ns);
    cw_entry_add(t->entries, &entry);
}

static cw_error *take_event(void *context, const cw_json_path *path, const cw_json *event)
{
    (void)path;
    trace *t = context;
    const char *phase = cw_json_text(cw_json_field(event, "ph"));
    const char *name = cw_json_text(cw_json_field(event, "name"));
    const cw_json *args = cw_json_field(event, "args");
    args = args && args->type == CW_JSON_OBJECT ? args : &no_args;
    t->event_number++;
    if (!phase)
        return NULL;
    if (*phase == 's' || *phase == 'f')
        take_flow(t, event, *phase == 's');
    else if (*phase == 'X' && name)
        take_complete(t, event, name, args);
    else if (*phase == 'X')
        cw_ascend_skip(t->reading, t->file, "event %" PRIu64 " has no name", t->event_number);
    else if (*phase == 'M' && name)
        cw_layout_add_metadata(&t->layout, id_of(cw_json_field(event, "pid")),
                               id_of(cw_json_field(event, "tid")), name, args);
    return NULL;
}

static cw_json_choice choose(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context;
    if (!path->depth)
        return CW_JSON_ENTER;
    if (!*path->keys[path->depth - 1])
        return type == CW_JSON_OBJECT ? CW_JSON_TAKE : CW_JSON_SKIP;
    bool has_events = path->depth == 1 && strcmp(path->keys[0], "traceEvents") == 0;
    return has_events && type == CW_JSON_ARRAY ? CW_JSON_ENTER : CW_JSON_SKIP;
}

static void read_slice(trace *t, const cw_ascend_file *file)
{
    t->file = file;
    t->event_number = 0;
    cw_input *input = NULL;
    cw_error *damage = cw_input_open(file->path, 0, &input);
    if (!damage)
        cw_error_free(cw_json_stream(input, &(cw_json_reader){t, choose, take_event}, &damage));
    const cw_error *cause = input && cw_input_trouble(input) ? cw_input_trouble(input) : damage;
    if (cause)
        cw_ascend_damage(t->reading, file, "%s", cause->message);
    if (damage)
        cw_order_see_damage(&t->order);
    cw_error_free(damage);
    cw_input_close(input);
}

/* The framework's flows are the ones that torch_npu uses, but a cut takes them first. */
static void settle_steps(trace *t)
{
    bool by_runtime =
        t->runtime.has_host_ends && (t->order.is_damaged || !t->framework.has_host_ends);
    cw_steps_settle(&t->steps, by_runtime ? t->runtime.ends : t->framework.ends, cw_layout_wants,
                    &t->layout);
}

static cw_capture describe_capture(trace *t)
{
    cw_capture capture = {.reading = t->reading,
                          .steps = &t->steps,
                          .free_outlasts_steps = true,
                          .work_in_doubt = cw_order_work_doubt(&t->order),
                          .tasks_in_doubt = cw_order_doubt(&t->order, CW_ENTRY_TASK),
                          .may_lack_planes = cw_order_may_hide_planes(&t->order)};
    if (capture.may_lack_planes && cw_layout_lacks_a_plane(&t->layout))
        capture.tasks_in_doubt = CW_ALL_TIME;
    /* With the launches lost, the host's times stand in for the steps' and may be far off. */
    if (t->order.is_damaged && !t->runtime.has_host_ends && t->steps.all.count > 1)
        capture.work_in_doubt = CW_ALL_TIME;

    /* Whether copies and events at the two ends count as free time depends on msprof's version, and
     * its own analysis shows which. */
    cw_trace_process extent = cw_layout_extent(&t->layout, CW_LAYER_OVERLAP);
    if (extent.first_ns == CW_NULL)
        extent = cw_layout_extent(&t->layout, CW_LAYER_HARDWARE);
    else if (t->order.is_damaged)
        capture.computing_until_ns = cw_order_doubt(&t->order, CW_ENTRY_COMPUTING).from_ns;
    else
        capture.computing_until_ns = INT64_MAX;
    if (extent.first_ns != CW_NULL)
        capture.watched = (cw_stretch){extent.first_ns, extent.last_ns};
    return capture;
}

static bool place_entry(const void *layout, cw_entry *entry)
{
    /* It had no arguments, and came before the metadata that shows its layer. */
    if (entry->kind == CW_ENTRY_OPERATOR &&
        cw_layout_layer(layout, entry->process) == CW_LAYER_HARDWARE)
        cw_trace_describe(entry, &no_args, CW_LAYER_HARDWARE);
    return cw_layout_place(layout, entry);
}

static cw_error *make_records(trace *t)
{
    if (!cw_layout_settle(&t->layout, t->reading) && !t->order.is_damaged)
        return cw_error_new(CW_FAILED, "it is a Chrome trace without an Ascend device's layers "
                                       "(Ascend Hardware, Communication or HCCL)");
    if (t->layout.is_full)
        cw_ascend_warn(t->reading, t->reading->files, "it has too many processes or threads");
    settle_steps(t);
    cw_capture capture = describe_capture(t);
    cw_sweep(&capture, t->entries, place_entry, &t->layout);
    return NULL;
}

static cw_error *read_trace(cw_ascend_reading *reading)
{
    trace t = {.reading = reading,
               .layout = cw_layout_new(),
               .entries = cw_entry_sorter(),
               .framework = {.ends = cw_launches_new()},
               .runtime = {.ends = cw_launches_new()}};
    for (size_t i = 0; i < reading->file_count; i++)
        read_slice(&t, &reading->files[i]);
    cw_error *error = make_records(&t);
    error = cw_sorter_close(t.entries, error);
    error = cw_sorter_close(t.framework.ends, error);
    error = cw_sorter_close(t.runtime.ends, error);
    cw_array_free(&t.steps.all);
    cw_layout_free(&t.layout);
    return error;
}

const cw_ascend_format cw_ascend_trace_format = {
    .origin = CW_ORIGIN_TRACE,
    .recognise = recognise,
    .read = read_trace,
};
