/* Turns one device's entries, in the order of time, into records. It holds only the operators that
 * are in flight, so that a capture of any length takes the same memory. */
#pragma once

#include "agent/importers/ascend/raw/entry.h"
#include "agent/importers/ascend/raw/steps.h"
#include "agent/importers/ascend/reader.h"

/* From `from_ns` up to `until_ns`. It is empty if zeroed. */
typedef struct {
    int64_t from_ns, until_ns;
} cw_stretch;

#define CW_ALL_TIME ((cw_stretch){0, INT64_MAX})

static inline bool cw_stretch_meets(cw_stretch stretch, int64_t start_ns, int64_t end_ns)
{
    return end_ns > stretch.from_ns && start_ns < stretch.until_ns;
}

/* What the reader knows before the sweep. */
typedef struct {
    cw_ascend_reading *reading;
    cw_device_steps *steps; /* Settled. */

    /* The vendor's text files give a stretch of free time to the step in which it starts, though it
     * may last into the next. Its databases count only what lies between a step's own work. */
    bool free_outlasts_steps;
    /* What the profiler watched besides the time from the first work to the last. */
    cw_stretch watched;
    /* Before this time, CW_ENTRY_COMPUTING alone says what is compute. */
    int64_t computing_until_ns;

    /* Where damage may have taken kernels or operators, and where tasks. */
    cw_stretch work_in_doubt, tasks_in_doubt;
    bool may_lack_planes; /* Anywhere. */
} cw_capture;

/* Completes an entry as it leaves the sorter, or returns false to leave it out. */
typedef bool cw_entry_filter(const void *context, cw_entry *entry);

/* Uses up `entries`. `filter` may be NULL. */
void cw_sweep(const cw_capture *capture, cw_sorter *entries, cw_entry_filter *filter,
              const void *context);
