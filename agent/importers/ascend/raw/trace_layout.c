#include "agent/importers/ascend/raw/trace_layout.h"

#include <stdlib.h>

#include "agent/importers/decimal.h"
#include "agent/importers/json_stream.h"

enum {
    MAX_KEPT = 1 << 16,
    MAX_GROUP_NAME = 256,
    /* msprof makes a pid of the host's, a layer's index and the device. */
    DEVICE_MASK = 31,
    HOST_PID_SHIFT = 10,
};

/* In the communication layer, a group's thread has the operators and the next ones their tasks. */
typedef struct {
    int64_t pid, tid;
    bool is_named, has_operators, has_tasks;
    cw_symbol group;
    int64_t plane;
    int64_t lane;
} thread;

cw_trace_layout cw_layout_new(void)
{
    return (cw_trace_layout){.processes = CW_MAP(cw_trace_process, 1),
                             .threads = CW_MAP(thread, 2)};
}

void cw_layout_free(cw_trace_layout *layout)
{
    cw_map_free(&layout->processes);
    cw_map_free(&layout->threads);
    cw_symbols_free(&layout->groups);
}

static void *find_or_add(cw_trace_layout *layout, cw_map *map, const void *blank)
{
    void *item = cw_map_find(map, blank);
    layout->is_full |= !item && map->items.count == MAX_KEPT;
    if (item || map->items.count == MAX_KEPT)
        return item;
    return memcpy(cw_map_insert(map, blank, NULL), blank, map->item_size);
}

static cw_trace_process *process_of(cw_trace_layout *layout, int64_t pid)
{
    cw_trace_process blank = {pid, CW_LAYER_UNKNOWN, CW_NULL, CW_NULL, CW_NULL, false};
    return find_or_add(layout, &layout->processes, &blank);
}

static thread *thread_of(cw_trace_layout *layout, int64_t pid, int64_t tid)
{
    thread blank = {.pid = pid, .tid = tid, .group = CW_NULL, .plane = CW_NULL, .lane = CW_NULL};
    return find_or_add(layout, &layout->threads, &blank);
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static int64_t number_after(const char *text, const char *prefix)
{
    const char *digits = after(text, prefix);
    int64_t number = digits ? cw_decimal_scaled((cw_bytes){digits, strlen(digits)}, 0) : CW_NULL;
    return number < 0 ? CW_NULL : number;
}

static cw_layer layer_named(const char *name)
{
    if (strcmp(name, "HCCL") == 0 || strcmp(name, "Communication") == 0)
        return CW_LAYER_COMMUNICATION;
    if (strcmp(name, "Ascend Hardware") == 0)
        return CW_LAYER_HARDWARE;
    return strcmp(name, "Overlap Analysis") == 0 ? CW_LAYER_OVERLAP : CW_LAYER_HOST;
}

static void name_thread(cw_trace_layout *layout, int64_t pid, int64_t tid, const char *name)
{
    int64_t plane = number_after(name, "Plane ");
    const char *group = after(name, "Group "), *ending = strstr(name, "Communication");
    thread *named = plane != CW_NULL || ending ? thread_of(layout, pid, tid) : NULL;
    if (!named)
        return;
    named->is_named = true;
    named->plane = plane;
    named->has_operators = ending != NULL;
    ending = group ? strrchr(group, ' ') : NULL;
    if (ending && ending - group < MAX_GROUP_NAME && named->group == CW_NULL)
        named->group = cw_symbols_add_bytes(&layout->groups, group, (size_t)(ending - group));
}

void cw_layout_add_metadata(cw_trace_layout *layout, int64_t pid, int64_t tid, const char *name,
                            const cw_json *args)
{
    const char *value = cw_json_text(cw_json_field(args, "name"));
    const char *label = cw_json_text(cw_json_field(args, "labels"));
    if (value && strcmp(name, "thread_name") == 0)
        name_thread(layout, pid, tid, value);
    cw_trace_process *process = after(name, "process_") ? process_of(layout, pid) : NULL;
    if (process && value && strcmp(name, "process_name") == 0)
        process->layer = layer_named(value);
    if (process && label)
        process->device = number_after(label, "NPU ");
}

cw_layer cw_layout_layer(const cw_trace_layout *layout, int64_t pid)
{
    const cw_trace_process *process = cw_map_find(&layout->processes, &pid);
    return process ? process->layer : CW_LAYER_UNKNOWN;
}

void cw_layout_see(cw_trace_layout *layout, cw_layer layer, const cw_entry *entry)
{
    cw_trace_process *process = process_of(layout, entry->process);
    if (!process)
        return;
    process->layer = process->layer == CW_LAYER_UNKNOWN ? layer : process->layer;
    process->first_ns = cw_min(process->first_ns, entry->start_ns);
    process->last_ns = cw_max(process->last_ns, entry->end_ns);
    thread *seen =
        layer == CW_LAYER_COMMUNICATION ? thread_of(layout, entry->process, entry->thread) : NULL;
    if (seen) {
        seen->has_operators |= entry->kind == CW_ENTRY_OPERATOR && seen->plane == CW_NULL;
        seen->has_tasks |= entry->kind == CW_ENTRY_TASK;
    }
}

static bool is_on_device(const cw_trace_process *process)
{
    return process->layer > CW_LAYER_HOST;
}

/* Older labels say just "NPU". The pids then give the devices, if they are made as msprof's are. */
static bool pids_give_devices(const cw_trace_layout *layout)
{
    int64_t host_pid = CW_NULL;
    uint32_t with_hardware = 0, with_others = 0;
    CW_EACH (const cw_trace_process, process, &layout->processes.items) {
        if (!is_on_device(process))
            continue;
        host_pid = cw_or(host_pid, process->pid >> HOST_PID_SHIFT);
        if (process->device != CW_NULL || process->pid >> HOST_PID_SHIFT != host_pid)
            return false;
        uint32_t device = 1U << (process->pid & DEVICE_MASK);
        *(process->layer == CW_LAYER_HARDWARE ? &with_hardware : &with_others) |= device;
    }
    return host_pid > 0 && with_others && !(with_others & ~with_hardware);
}

static void link_threads(cw_trace_layout *layout)
{
    cw_map_sort(&layout->threads);
    const thread *group = NULL;
    int64_t lane = 0;
    CW_EACH (thread, each, &layout->threads.items) {
        if (each->has_operators) {
            group = each;
            lane++;
        }
        if (!group || group->pid != each->pid)
            continue;
        each->lane = lane;
        if (each != group)
            each->plane = cw_or(each->plane, cw_minus(cw_minus(each->tid, group->tid), 1));
    }
}

bool cw_layout_settle(cw_trace_layout *layout, cw_ascend_reading *reading)
{
    link_threads(layout);
    cw_map_sort(&layout->processes);
    bool from_pids = pids_give_devices(layout), any = false;
    CW_EACH (cw_trace_process, process, &layout->processes.items) {
        if (!is_on_device(process))
            continue;
        any = true;
        process->device = from_pids ? process->pid & DEVICE_MASK : process->device;
        process->is_wanted = cw_ascend_reads_device(reading, process->device);
    }
    return any;
}

bool cw_layout_wants(const void *context, int64_t pid)
{
    const cw_trace_layout *layout = context;
    const cw_trace_process *process = cw_map_find(&layout->processes, &pid);
    return process && process->is_wanted;
}

cw_trace_process cw_layout_extent(const cw_trace_layout *layout, cw_layer layer)
{
    cw_trace_process extent = {.first_ns = CW_NULL, .last_ns = CW_NULL};
    CW_EACH (const cw_trace_process, process, &layout->processes.items) {
        if (process->is_wanted && process->layer == layer) {
            extent.first_ns = cw_min(extent.first_ns, process->first_ns);
            extent.last_ns = cw_max(extent.last_ns, process->last_ns);
        }
    }
    return extent;
}

/* Only in groups that have some task: the others' turn may simply not have come. */
bool cw_layout_lacks_a_plane(const cw_trace_layout *layout)
{
    const thread *before = NULL;
    CW_EACH (const thread, each, &layout->threads.items) {
        if (each->has_operators || !cw_layout_wants(layout, each->pid))
            continue;
        if (!each->is_named ||
            (before && before->lane == each->lane && before->has_tasks != each->has_tasks))
            return true;
        before = each;
    }
    return false;
}

bool cw_layout_place(const cw_trace_layout *layout, cw_entry *entry)
{
    if (!cw_layout_wants(layout, entry->process))
        return false;
    cw_layer layer = cw_layout_layer(layout, entry->process);
    if (entry->kind == CW_ENTRY_COMPUTING)
        return layer == CW_LAYER_OVERLAP;
    if (entry->kind == CW_ENTRY_KERNEL || entry->kind == CW_ENTRY_CHORE)
        return layer == CW_LAYER_HARDWARE;
    const thread *on = cw_map_find(&layout->threads, (int64_t[]){entry->process, entry->thread});
    if (layer != CW_LAYER_COMMUNICATION || !on)
        return false;
    if (!on->has_operators)
        entry->kind = CW_ENTRY_TASK;
    entry->lane = on->lane;
    entry->plane = on->plane;
    entry->group = cw_symbols_text(&layout->groups, on->group);
    return true;
}
