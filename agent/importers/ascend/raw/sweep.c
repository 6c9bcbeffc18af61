#include "agent/importers/ascend/raw/sweep.h"

#include "agent/importers/ascend/raw/operators.h"
#include "agent/importers/ascend/raw/windows.h"

enum {
    /* The vendor rounds a kernel and the union that it lies in each in its own way. */
    ROUNDING_NS = 1000,
    MAX_KEPT_NAMES = 1 << 14,
};

typedef struct {
    const cw_capture *capture;
    cw_operators operators;
    cw_windows windows;
    cw_symbols names;
    int64_t computing_until_ns; /* The end of the vendor's latest stretch of compute, */
    int64_t covered_ns;         /* and how far the kernels so far reach. */
} sweeper;

static void add_compute(sweeper *sweep, int64_t start_ns, int64_t end_ns, const cw_entry *kernel)
{
    if (sweep->names.texts.items.count > MAX_KEPT_NAMES)
        cw_symbols_free(&sweep->names);
    cw_compute compute;
    cw_row_clear(cw_kind_schema(CW_COMPUTE), &compute);
    compute.start_ns = start_ns;
    compute.end_ns = end_ns;
    compute.step = sweep->windows.compute_step;
    if (kernel) {
        compute.stream = kernel->stream;
        compute.name = cw_symbols_add(&sweep->names, kernel->name);
    }
    cw_ascend_add_from(sweep->capture->reading, CW_COMPUTE, &compute, &sweep->names);
    sweep->covered_ns = cw_max(sweep->covered_ns, end_ns);
}

/* What the vendor counts as compute and no kernel accounts for gets a record without a name. */
static void fill_up_to(sweeper *sweep, int64_t time_ns)
{
    time_ns = cw_min(time_ns, sweep->computing_until_ns);
    if (sweep->covered_ns < time_ns)
        add_compute(sweep, sweep->covered_ns, time_ns, NULL);
}

static void add_computing(sweeper *sweep, const cw_entry *entry)
{
    fill_up_to(sweep, entry->start_ns);
    sweep->covered_ns = cw_max(sweep->covered_ns, entry->start_ns);
    sweep->computing_until_ns = cw_max(sweep->computing_until_ns, entry->end_ns);
    cw_windows_add_compute(&sweep->windows, entry->start_ns, entry->end_ns);
}

static void add_kernel(sweeper *sweep, const cw_entry *kernel)
{
    int64_t beyond_ns = kernel->end_ns - sweep->computing_until_ns;
    if (kernel->start_ns < sweep->computing_until_ns && beyond_ns <= ROUNDING_NS) {
        fill_up_to(sweep, kernel->start_ns);
        bool ends_it = beyond_ns >= -1;
        add_compute(sweep, kernel->start_ns, ends_it ? sweep->computing_until_ns : kernel->end_ns,
                    kernel);
    } else if (kernel->start_ns >= sweep->capture->computing_until_ns) {
        fill_up_to(sweep, kernel->start_ns);
        cw_windows_add_compute(&sweep->windows, kernel->start_ns, kernel->end_ns);
        add_compute(sweep, kernel->start_ns, kernel->end_ns, kernel);
    }
}

static void add_entry(sweeper *sweep, const cw_entry *entry)
{
    cw_steps_see(sweep->capture->steps, entry);
    switch (entry->kind) {
    case CW_ENTRY_COMPUTING:
        add_computing(sweep, entry);
        break;
    case CW_ENTRY_KERNEL:
        add_kernel(sweep, entry);
        break;
    case CW_ENTRY_OPERATOR:
        cw_operators_open(&sweep->operators, entry,
                          cw_windows_add_operator(&sweep->windows, entry->start_ns, entry->end_ns));
        break;
    case CW_ENTRY_TASK:
        cw_operators_add_task(&sweep->operators, entry);
        break;
    default:
        break;
    }
}

void cw_sweep(const cw_capture *capture, cw_sorter *entries, cw_entry_filter *filter,
              const void *context)
{
    sweeper sweep = {
        .capture = capture, .operators = {.capture = capture}, .windows = cw_windows_of(capture)};
    for (cw_entry entry; cw_entry_next(entries, &entry);) {
        if (!filter || filter(context, &entry))
            add_entry(&sweep, &entry);
    }
    fill_up_to(&sweep, INT64_MAX);
    cw_operators_finish(&sweep.operators);
    cw_windows_finish(&sweep.windows);
    cw_symbols_free(&sweep.names);
}
