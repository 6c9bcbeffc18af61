/* Where steps lie on the device. The host marks them, but it runs ahead: so a step reaches from the
 * first work that the host launched in it to the last, and at least to the host's end of it. Where
 * two steps overlap, the earlier has the time. This is how torch_npu cuts them. */
#pragma once

#include "agent/importers/ascend/raw/entry.h"
#include "common/array.h"

typedef struct {
    int64_t step;
    int64_t host_start_ns, host_end_ns;
    int64_t start_ns, end_ns;
    int64_t first_launch_ns, last_launch_ns; /* On the host. */
    int64_t last_start_ns;                   /* Of the work that was launched last. */
    int64_t first_work_ns;                   /* For the sweep to fill in. */
} cw_device_step;

/* Zeroed, there are none. Add them all, and then settle them. */
typedef struct {
    cw_array all; /* cw_device_step */
} cw_device_steps;

/* A step that the host marked. False if there are too many. */
bool cw_steps_add_marked(cw_device_steps *steps, int64_t step, int64_t start_ns, int64_t end_ns);

/* The same for a list that gives each piece of work its step, and has no launches to tell. */
bool cw_steps_add_listed(cw_device_steps *steps, int64_t step, int64_t start_ns, int64_t end_ns);

/* The two ends of launches, which an id joins. They may come in any order. */
cw_sorter *cw_launches_new(void);
void cw_launches_add_host(cw_sorter *launches, int64_t id, int64_t time_ns);

/* `end_ns` is CW_NULL in a trace. The first and the last launch of a step then bound it, and not
 * its earliest and latest work. */
void cw_launches_add_device(cw_sorter *launches, int64_t id, int64_t process, int64_t start_ns,
                            int64_t end_ns);

typedef bool cw_process_test(const void *context, int64_t process);

/* Uses up `launches`, which may be NULL, and takes those of the processes that pass `wanted`, or
 * all if that is NULL. A step without any launch keeps the host's times. */
void cw_steps_settle(cw_device_steps *steps, cw_sorter *launches, cw_process_test *wanted,
                     const void *context);

/* Tell it every entry, in the order of time, before asking about that time or a later one. */
void cw_steps_see(cw_device_steps *steps, const cw_entry *entry);

/* NULL outside all steps. */
cw_device_step *cw_step_at(const cw_device_steps *steps, int64_t time_ns);
