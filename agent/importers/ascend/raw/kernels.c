/* kernel_details.csv and msprof's op_summary_*.csv: kernels and operators, without tasks. */
#include <inttypes.h>
#include <string.h>

#include "agent/importers/ascend/raw/order.h"
#include "agent/importers/ascend/vocabulary.h"
#include "agent/importers/csv_table.h"
#include "agent/importers/decimal.h"
#include "common/memory.h"

enum {
    NAME,
    START,
    DURATION,
    UNIT,
    END_OF_HEADER,
    HEADER_SIZE
};

static const char *const headers[][HEADER_SIZE] = {
    {"Name", "Start Time(us)", "Duration(us)", "Accelerator Core", NULL},
    {"Op Name", "Task Start Time(us)", "Task Duration(us)", "Task Type", NULL},
};

typedef struct {
    int64_t step;
    int64_t start_ns, end_ns;
} step_extent;

typedef struct {
    cw_ascend_reading *reading;
    cw_csv *csv;
    int columns[END_OF_HEADER], step, device, stream, model;
    cw_sorter *entries;
    cw_map steps;
    cw_order order;
} kernel_list;

static const char *const *header_of(cw_bytes head)
{
    for (size_t i = 0; i < CW_COUNT(headers); i++) {
        if (cw_csv_has_header(head, headers[i]))
            return headers[i];
    }
    return NULL;
}

static bool recognise(cw_bytes head)
{
    return header_of(head) != NULL;
}

static int64_t id_in(kernel_list *list, int column)
{
    return cw_ascend_id(cw_decimal_scaled(cw_csv_number(list->csv, column), 0));
}

/* The kernels that carry an operator are listed beside it, under the same unit. */
static cw_entry_kind kind_of(const char *name, const char *unit)
{
    bool communicates = strcmp(unit, "HCCL") == 0 || strcmp(unit, "COMMUNICATION") == 0;
    bool is_carrier = cw_ascend_kernel_communicates(name);
    if (is_carrier && strstr(name, "Kernel") && cw_ascend_parse_name(name).index == CW_NULL)
        return CW_ENTRY_CHORE;
    return communicates || is_carrier ? CW_ENTRY_OPERATOR : CW_ENTRY_KERNEL;
}

static void note_step(kernel_list *list, const cw_entry *entry)
{
    int64_t number = id_in(list, list->step);
    if (number == CW_NULL)
        return;
    bool added;
    step_extent *step = cw_map_insert(&list->steps, &number, &added);
    step->start_ns = added ? entry->start_ns : cw_min(step->start_ns, entry->start_ns);
    step->end_ns = cw_max(step->end_ns, cw_max(entry->end_ns, entry->start_ns + 1));
}

static void take_row(kernel_list *list)
{
    cw_csv *csv = list->csv;
    if (!cw_ascend_reads_device(list->reading, id_in(list, list->device)))
        return;
    const char *name = cw_csv_text(csv, list->columns[NAME]);
    cw_entry entry = cw_entry_of(kind_of(name, cw_csv_text(csv, list->columns[UNIT])));
    int64_t start_ns = cw_decimal_scaled(cw_csv_timestamp(csv, list->columns[START]), CW_US_TO_NS);
    int64_t duration_ns =
        cw_decimal_scaled(cw_csv_number(csv, list->columns[DURATION]), CW_US_TO_NS);
    if (!cw_entry_set_span(&entry, start_ns, duration_ns)) {
        cw_ascend_skip(list->reading, list->reading->files,
                       "line %" PRIu64 " has no usable start time and duration", cw_csv_line(csv));
        return;
    }
    entry.name = name;
    entry.stream = id_in(list, list->stream);
    entry.model = id_in(list, list->model);
    note_step(list, &entry);
    cw_order_see(&list->order, CW_ENTRY_KERNEL, entry.start_ns);
    cw_entry_add(list->entries, &entry);
}

static void make_records(kernel_list *list)
{
    cw_device_steps steps = {0};
    CW_EACH (const step_extent, step, &list->steps.items) {
        if (!cw_steps_add_listed(&steps, step->step, step->start_ns, step->end_ns))
            cw_ascend_skip(list->reading, list->reading->files, "it has too many steps");
    }
    cw_steps_settle(&steps, NULL, NULL, NULL);
    cw_capture capture = {.reading = list->reading,
                          .steps = &steps,
                          .work_in_doubt = cw_order_doubt(&list->order, CW_ENTRY_KERNEL)};
    cw_sweep(&capture, list->entries, NULL, NULL);
    cw_array_free(&steps.all);
}

static cw_error *read_rows(cw_ascend_reading *reading, cw_csv *csv, const char *const *header)
{
    kernel_list list = {.reading = reading,
                        .csv = csv,
                        .step = cw_csv_column(csv, "Step Id"),
                        .device = cw_csv_column(csv, "Device_id"),
                        .stream = cw_csv_column(csv, "Stream ID"),
                        .model = cw_csv_column(csv, "Model ID"),
                        .entries = cw_entry_sorter(),
                        .steps = CW_MAP(step_extent, 1)};
    for (size_t i = 0; i < END_OF_HEADER; i++)
        list.columns[i] = cw_csv_column(csv, header[i]);
    while (cw_csv_next(csv))
        take_row(&list);
    if (cw_csv_damage(csv)) {
        cw_ascend_damage(reading, reading->files, "%s", cw_csv_damage(csv));
        cw_order_see_damage(&list.order);
    }
    cw_error *error = cw_csv_rounded_times(csv);
    if (!error)
        make_records(&list);
    cw_map_free(&list.steps);
    return cw_sorter_close(list.entries, error);
}

static cw_error *read_kernels(cw_ascend_reading *reading)
{
    cw_input *input;
    CW_TRY(cw_input_open(reading->files->path, 0, &input));
    const char *const *header = header_of(cw_input_peek(input, 64 << 10));
    cw_csv *csv = header ? cw_csv_open(input, header) : NULL;
    cw_error *error =
        csv ? read_rows(reading, csv, header)
            : cw_error_new(CW_CORRUPT, "no row has the headers Name, Accelerator Core, "
                                       "Start Time(us) and Duration(us)");
    cw_csv_close(csv);
    cw_input_close(input);
    return error;
}

const cw_ascend_format cw_ascend_kernels_format = {
    .origin = CW_ORIGIN_KERNEL_LIST,
    .recognise = recognise,
    .read = read_kernels,
};
