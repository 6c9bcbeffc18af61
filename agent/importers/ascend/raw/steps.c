#include "agent/importers/ascend/raw/steps.h"

#include <string.h>

enum {
    MAX_STEPS = 1 << 18,
    BUDGET_SIZE = 8 << 20,
};

enum {
    HOST_END,
    DEVICE_END
};

typedef struct {
    int64_t start_ns, end_ns, process;
} launch;

static cw_device_step *add_step(cw_device_steps *steps, int64_t step)
{
    if (steps->all.count == MAX_STEPS)
        return NULL;
    cw_device_step *added = CW_PUSH(&steps->all, cw_device_step);
    *added = (cw_device_step){step,    CW_NULL, CW_NULL, CW_NULL, CW_NULL,
                              CW_NULL, CW_NULL, CW_NULL, CW_NULL};
    return added;
}

bool cw_steps_add_marked(cw_device_steps *steps, int64_t step, int64_t start_ns, int64_t end_ns)
{
    cw_device_step *added = add_step(steps, step);
    if (added) {
        added->host_start_ns = start_ns;
        added->host_end_ns = end_ns;
    }
    return added != NULL;
}

bool cw_steps_add_listed(cw_device_steps *steps, int64_t step, int64_t start_ns, int64_t end_ns)
{
    cw_device_step *added = add_step(steps, step);
    if (added) {
        added->start_ns = start_ns;
        added->end_ns = end_ns;
    }
    return added != NULL;
}

cw_sorter *cw_launches_new(void)
{
    return cw_sorter_new(BUDGET_SIZE);
}

void cw_launches_add_host(cw_sorter *launches, int64_t id, int64_t time_ns)
{
    cw_sorter_add(launches, (cw_sort_key){id, HOST_END}, &time_ns, sizeof time_ns);
}

void cw_launches_add_device(cw_sorter *launches, int64_t id, int64_t process, int64_t start_ns,
                            int64_t end_ns)
{
    launch work = {start_ns, end_ns, process};
    cw_sorter_add(launches, (cw_sort_key){id, DEVICE_END}, &work, sizeof work);
}

static int64_t marked_start(const cw_device_step *step)
{
    return cw_or(step->host_start_ns, step->start_ns);
}

static int64_t device_start(const cw_device_step *step)
{
    return step->start_ns;
}

/* The last step of those that begin by `time_ns`. */
static cw_device_step *begun_by(const cw_device_steps *steps,
                                int64_t (*start_of)(const cw_device_step *), int64_t time_ns)
{
    cw_device_step *all = steps->all.items;
    size_t low = 0, high = steps->all.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (start_of(&all[middle]) <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &all[low - 1] : NULL;
}

static void note_launch(cw_device_steps *steps, int64_t host_ns, launch work)
{
    cw_device_step *step = begun_by(steps, marked_start, host_ns);
    if (!step || host_ns > step->host_end_ns)
        return;
    if (work.end_ns == CW_NULL) {
        if (host_ns < step->first_launch_ns)
            step->start_ns = CW_NULL;
        if (host_ns > step->last_launch_ns)
            step->last_start_ns = CW_NULL;
    }
    step->first_launch_ns = cw_min(step->first_launch_ns, host_ns);
    step->last_launch_ns = cw_max(step->last_launch_ns, host_ns);
    if (work.end_ns != CW_NULL || host_ns == step->first_launch_ns)
        step->start_ns = cw_min(step->start_ns, work.start_ns);
    if (host_ns == step->last_launch_ns)
        step->last_start_ns = cw_max(step->last_start_ns, work.start_ns);
    step->end_ns = cw_max(step->end_ns, work.end_ns);
}

static void join_launches(cw_device_steps *steps, cw_sorter *launches, cw_process_test *wanted,
                          const void *context)
{
    int64_t id = CW_NULL, host_ns = CW_NULL;
    cw_sort_key key;
    for (cw_bytes row; cw_sorter_next(launches, &key, &row);) {
        if (key.minor == HOST_END) {
            id = key.major;
            memcpy(&host_ns, row.data, sizeof host_ns);
            continue;
        }
        launch work;
        memcpy(&work, row.data, sizeof work);
        if (key.major == id && (!wanted || wanted(context, work.process)))
            note_launch(steps, host_ns, work);
    }
}

static int by_marked_start(const void *left, const void *right)
{
    const cw_device_step *a = left, *b = right;
    return marked_start(a) != marked_start(b) ? cw_compare(marked_start(a), marked_start(b))
                                              : cw_compare(a->step, b->step);
}

void cw_steps_settle(cw_device_steps *steps, cw_sorter *launches, cw_process_test *wanted,
                     const void *context)
{
    cw_array_sort(&steps->all, sizeof(cw_device_step), by_marked_start);
    if (launches && steps->all.count)
        join_launches(steps, launches, wanted, context);
    cw_device_step *before = NULL;
    CW_EACH (cw_device_step, step, &steps->all) {
        step->start_ns = cw_or(step->start_ns, step->host_start_ns);
        step->end_ns = cw_max(step->end_ns, step->host_end_ns);
        if (step->last_start_ns != CW_NULL)
            step->end_ns = cw_max(step->end_ns, step->last_start_ns + 1);
        /* A list has settled the overlaps already, by what starts where. */
        if (before && before->host_start_ns == CW_NULL)
            before->end_ns = cw_min(before->end_ns, step->start_ns);
        if (before)
            step->start_ns = cw_max(step->start_ns, before->end_ns);
        step->end_ns = cw_max(step->end_ns, step->start_ns);
        before = step;
    }
}

void cw_steps_see(cw_device_steps *steps, const cw_entry *entry)
{
    cw_device_step *step = cw_step_at(steps, entry->start_ns);
    if (!step || entry->start_ns != step->last_start_ns || entry->kind == CW_ENTRY_COMPUTING)
        return;
    step->end_ns = cw_max(step->end_ns, entry->end_ns);
    const cw_device_step *end = CW_AT(&steps->all, cw_device_step, steps->all.count);
    for (; step + 1 < end && step[1].start_ns < step->end_ns; step++) {
        step[1].start_ns = step->end_ns;
        step[1].end_ns = cw_max(step[1].end_ns, step->end_ns);
    }
}

cw_device_step *cw_step_at(const cw_device_steps *steps, int64_t time_ns)
{
    cw_device_step *step = begun_by(steps, device_start, time_ns);
    return step && time_ns < step->end_ns ? step : NULL;
}
