#include "agent/importers/kineto/steps.h"

static void add_step(cw_array *steps, int64_t number, int64_t start_ns, int64_t end_ns)
{
    *CW_PUSH(steps, cw_trace_step) =
        (cw_trace_step){number, start_ns, end_ns, start_ns, end_ns, CW_NULL, CW_NULL};
}

/* How many items have a number at `offset` that is no greater than `limit`. */
static size_t count_up_to(const cw_array *sorted, size_t item_size, size_t offset, int64_t limit)
{
    size_t low = 0, high = sorted->items ? sorted->count : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (*(const int64_t *)((const char *)sorted->items + middle * item_size + offset) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Optimizers that follow or wrap each other, with no new gradients between them, end one step. */
static bool ends_step(const cw_trace *trace, const cw_mark *update, const cw_mark *next)
{
    if (!trace->backwards.count)
        return next->start_ns >= update->end_ns;
    return count_up_to(&trace->backwards, sizeof(int64_t), 0, next->start_ns) >
           count_up_to(&trace->backwards, sizeof(int64_t), 0, update->start_ns);
}

static void list_updates(cw_trace *trace, cw_array *steps)
{
    cw_array_sort(&trace->updates, sizeof(cw_mark), cw_by_integer);
    cw_array_sort(&trace->backwards, sizeof(int64_t), cw_by_integer);
    int64_t start_ns = trace->envelope.first_ns, end_ns = start_ns;
    CW_EACH (const cw_mark, update, &trace->updates) {
        end_ns = cw_max(end_ns, update->end_ns);
        if (update + 1 < update_end && !ends_step(trace, update, update + 1))
            continue;
        add_step(steps, (int64_t)steps->count, start_ns, end_ns);
        start_ns = end_ns;
    }
}

void cw_list_steps(cw_trace *trace, cw_array *steps)
{
    cw_array_sort(&trace->steps, sizeof(cw_mark), cw_by_integer);
    int64_t latest = CW_NULL;
    CW_EACH (const cw_mark, mark, &trace->steps) {
        if (mark->number > latest)
            add_step(steps, mark->number, mark->start_ns, mark->end_ns);
        latest = cw_max(latest, mark->number);
    }
    if (!steps->count)
        list_updates(trace, steps);
}

cw_trace_step *cw_step_begun_by(const cw_array *steps, int64_t time_ns)
{
    size_t count =
        count_up_to(steps, sizeof(cw_trace_step), offsetof(cw_trace_step, host_start_ns), time_ns);
    return count ? CW_AT(steps, cw_trace_step, count - 1) : NULL;
}

const cw_launch *cw_launch_before(const cw_trace *trace, int64_t correlation)
{
    size_t count = count_up_to(&trace->launches, sizeof(cw_launch), 0, correlation);
    return count ? CW_AT(&trace->launches, cw_launch, count - 1) : NULL;
}

void cw_sort_launches(cw_trace *trace)
{
    cw_array_sort(&trace->launches, sizeof(cw_launch), cw_by_integer);
}

static cw_trace_step *step_at(const cw_array *steps, int64_t time_ns)
{
    cw_trace_step *step = cw_step_begun_by(steps, time_ns);
    return step && time_ns <= step->host_end_ns ? step : NULL;
}

/* Some releases leave out launches through the driver. Those on both sides then give the step. */
static cw_trace_step *step_of_kernel(const cw_trace *trace, const cw_array *steps,
                                     const cw_kernel *kernel)
{
    const cw_launch *launch = cw_launch_before(trace, kernel->correlation);
    cw_trace_step *step = launch ? step_at(steps, launch->start_ns) : NULL;
    if (!step || launch->correlation == kernel->correlation)
        return step;
    bool is_last = launch + 1 == CW_AT(&trace->launches, cw_launch, trace->launches.count);
    return !is_last && step_at(steps, launch[1].start_ns) == step ? step : NULL;
}

static int64_t add_work(cw_trace_step *step, int64_t start_ns, int64_t end_ns)
{
    if (!step)
        return CW_NULL;
    step->first_work_ns = cw_min(step->first_work_ns, start_ns);
    step->last_work_ns = cw_max(step->last_work_ns, end_ns);
    return step->number;
}

/* A step is as the host marked it while the device keeps up. Otherwise it lasts until its work is
 * done or the next step's begins. */
static void follow_device(cw_array *steps)
{
    CW_EACH (cw_trace_step, step, steps) {
        cw_trace_step *next = step + 1 < step_end ? step + 1 : NULL;
        int64_t done_ns = step->last_work_ns;
        if (next && done_ns != CW_NULL)
            done_ns = cw_min(done_ns, next->first_work_ns);
        step->end_ns = cw_max(step->start_ns, cw_max(step->host_end_ns, done_ns));
        if (next)
            next->start_ns = cw_max(next->host_start_ns, step->end_ns);
    }
}

void cw_cut_steps(const cw_trace *trace, cw_capture_body *body)
{
    CW_EACH (cw_kernel, kernel, &body->kernels)
        kernel->step =
            add_work(step_of_kernel(trace, &body->steps, kernel), kernel->start_ns, kernel->end_ns);
    CW_EACH (cw_trace_call, call, &body->calls) {
        const cw_trace_step *begun = cw_step_begun_by(&body->steps, call->issue_ns);
        call->period = begun ? begun->number : -1;
        call->step = add_work(step_at(&body->steps, call->issue_ns), call->start_ns, call->end_ns);
    }
    follow_device(&body->steps);
}
