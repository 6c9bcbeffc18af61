/* Steps, and the compute in them. */
#include "agent/collectors/queue.h"

int64_t commwatch_now(void)
{
    return time_or_now(COMMWATCH_NOW);
}

static void change_step(cw_held_rank *rank, int64_t step)
{
    cw_ring_record record = {.kind = CW_RING_STEP, .rank = rank->index};
    record.end_ns = time_or_now(COMMWATCH_NOW);
    record.start_ns = atomic_exchange(&rank->step_start_ns, record.end_ns);
    record.step = atomic_exchange(&rank->shared->step, step);
    if (record.step != CW_RING_NULL)
        append(rank, &record);
}

void commwatch_step_begin(commwatch_rank *rank, int64_t step)
{
    if (!rank)
        return;
    if (step < 0)
        step = atomic_fetch_add(&rank->held->next_step, 1);
    else
        atomic_store(&rank->held->next_step, step < INT64_MAX ? step + 1 : step);
    cw_cover(rank->held, CW_RING_COVERS_STEPS);
    change_step(rank->held, step);
}

void commwatch_step_end(commwatch_rank *rank)
{
    if (rank)
        change_step(rank->held, CW_RING_NULL);
}

void commwatch_step_cancel(commwatch_rank *rank)
{
    if (rank)
        atomic_store(&rank->held->shared->step, CW_RING_NULL);
}

void commwatch_compute_window(commwatch_rank *rank, int64_t step, int64_t start_ns, int64_t end_ns)
{
    if (!rank)
        return;
    cw_held_rank *held = rank->held;
    cw_cover(held, CW_RING_COVERS_COMPUTE);
    cw_ring_record record = {.kind = CW_RING_WINDOW, .rank = held->index, .stream = CW_RING_NULL};
    record.start_ns = time_or_now(start_ns);
    record.end_ns = time_or_now(end_ns);
    record.step = unless_negative(step);
    atomic_store(&held->window_step, record.step);
    atomic_store(&held->window_start_ns, record.start_ns);
    atomic_store(&held->window_end_ns, record.end_ns);
    append(held, &record);
}

/* A device runs behind its host, so the open step says less than the window does. */
static int64_t step_of_compute(cw_held_rank *rank, int64_t start_ns)
{
    bool in_window = start_ns < atomic_load(&rank->window_end_ns) &&
                     start_ns >= atomic_load(&rank->window_start_ns);
    return in_window ? atomic_load(&rank->window_step) : step_at(rank, start_ns);
}

void commwatch_compute(commwatch_rank *rank, commwatch_name name, int64_t stream, int64_t start_ns,
                       int64_t end_ns)
{
    if (!rank)
        return;
    cw_held_rank *held = rank->held;
    cw_cover(held, CW_RING_COVERS_COMPUTE);
    cw_ring_record record = {.kind = CW_RING_COMPUTE, .rank = held->index, .name = (uint16_t)name};
    record.start_ns = time_or_now(start_ns);
    record.end_ns = time_or_now(end_ns);
    record.step = step_of_compute(held, record.start_ns);
    record.stream = unless_zero(stream);
    append(held, &record);
}
