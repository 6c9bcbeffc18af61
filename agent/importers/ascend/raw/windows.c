#include "agent/importers/ascend/raw/windows.h"

enum {
    ROUNDING_NS = 2 /* A step's last kernel may seem to end this much before the step does. */
};

cw_windows cw_windows_of(const cw_capture *capture)
{
    bool watched = capture->watched.until_ns > capture->watched.from_ns;
    cw_windows windows = {.capture = capture,
                          .compute_step = CW_NULL,
                          .compute_until_ns = CW_NULL,
                          .communication_step = CW_NULL,
                          .communication_until_ns = CW_NULL,
                          .given_ns = watched ? capture->watched.from_ns : CW_NULL};
    cw_row_clear(cw_kind_schema(CW_COMPUTE), &windows.window);
    return windows;
}

static void add_unseen(const cw_capture *capture, int64_t step, int64_t start_ns, int64_t end_ns)
{
    cw_compute unseen;
    cw_row_clear(cw_kind_schema(CW_COMPUTE), &unseen);
    unseen.form = CW_COMPUTE_UNSEEN;
    unseen.step = step;
    unseen.start_ns = start_ns;
    unseen.end_ns = end_ns;
    cw_ascend_add(capture->reading, CW_COMPUTE, &unseen);
}

static void close_window(cw_windows *windows)
{
    cw_compute *window = &windows->window;
    if (window->start_ns == CW_NULL)
        return;
    window->form = CW_COMPUTE_WINDOW;
    cw_ascend_add(windows->capture->reading, CW_COMPUTE, window);
    /* Outside all steps, more may have followed at once. */
    int64_t reach_ns = window->end_ns + (window->step == CW_NULL);
    if (cw_stretch_meets(windows->capture->work_in_doubt, window->start_ns, reach_ns))
        add_unseen(windows->capture, window->step, window->start_ns, window->end_ns);
}

static void give(cw_windows *windows, int64_t until_ns, int64_t step)
{
    cw_compute *window = &windows->window;
    if (until_ns <= windows->given_ns)
        return;
    if (window->end_ns != windows->given_ns || window->step != step) {
        close_window(windows);
        window->start_ns = windows->given_ns;
        window->step = step;
    }
    window->end_ns = windows->given_ns = until_ns;
}

static void give_work(cw_windows *windows, int64_t until_ns)
{
    give(windows, cw_min(until_ns, cw_or(windows->compute_until_ns, 0)), windows->compute_step);
    give(windows, cw_min(until_ns, cw_or(windows->communication_until_ns, 0)),
         windows->communication_step);
}

/* Free time that no step has is left out, unless the work on both sides has no step either. */
static void give_free(cw_windows *windows, int64_t until_ns, int64_t next_step)
{
    const cw_capture *capture = windows->capture;
    if (until_ns <= windows->given_ns)
        return;
    const cw_device_step *step = cw_step_at(capture->steps, windows->given_ns + ROUNDING_NS);
    bool between_own_work =
        windows->window.start_ns != CW_NULL && windows->window.step == next_step;
    if (step && capture->free_outlasts_steps)
        give(windows, until_ns, step->step);
    else if (between_own_work || !capture->steps->all.count)
        give(windows, until_ns, next_step);
    windows->given_ns = until_ns;
}

/* Returns the step in which work that starts at `start_ns` lies. */
static int64_t advance(cw_windows *windows, int64_t start_ns)
{
    cw_device_step *step = cw_step_at(windows->capture->steps, start_ns);
    if (step)
        step->first_work_ns = cw_or(step->first_work_ns, start_ns);
    /* The first work may start before what was watched, which need not cover the operators. */
    if (windows->compute_until_ns == CW_NULL && windows->communication_until_ns == CW_NULL)
        windows->given_ns = cw_min(windows->given_ns, start_ns);
    give_work(windows, start_ns);
    give_free(windows, start_ns, step ? step->step : CW_NULL);
    return step ? step->step : CW_NULL;
}

void cw_windows_add_compute(cw_windows *windows, int64_t start_ns, int64_t end_ns)
{
    int64_t step = advance(windows, start_ns);
    /* Only the vendor's text files take kernels that touch as one run. */
    if (start_ns > windows->compute_until_ns ||
        (start_ns == windows->compute_until_ns && !windows->capture->free_outlasts_steps))
        windows->compute_step = step;
    windows->compute_until_ns = cw_max(windows->compute_until_ns, end_ns);
}

int64_t cw_windows_add_operator(cw_windows *windows, int64_t start_ns, int64_t end_ns)
{
    int64_t step = advance(windows, start_ns);
    if (start_ns >= windows->communication_until_ns)
        windows->communication_step = step;
    windows->communication_until_ns = cw_max(windows->communication_until_ns, end_ns);
    return step;
}

static void add_marks(const cw_capture *capture)
{
    CW_EACH (const cw_device_step, step, &capture->steps->all) {
        if (step->first_work_ns == CW_NULL)
            continue;
        cw_step mark;
        cw_row_clear(cw_kind_schema(CW_STEP), &mark);
        mark.step = step->step;
        mark.start_ns = step->start_ns;
        mark.end_ns = step->end_ns;
        mark.preparing_ns = cw_minus(step->first_work_ns, step->host_start_ns);
        cw_ascend_add(capture->reading, CW_STEP, &mark);
        /* From the host's start, for damage there may have taken launches. */
        if (cw_stretch_meets(capture->work_in_doubt, cw_min(step->host_start_ns, step->start_ns),
                             step->end_ns))
            add_unseen(capture, step->step, step->start_ns, step->end_ns);
    }
}

void cw_windows_finish(cw_windows *windows)
{
    if (windows->given_ns == CW_NULL)
        return;
    give_work(windows, INT64_MAX);
    give_free(windows, windows->capture->watched.until_ns, CW_NULL);
    close_window(windows);
    add_marks(windows->capture);
}
