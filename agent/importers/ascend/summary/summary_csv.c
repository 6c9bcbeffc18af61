/* step_trace_time.csv, its merged form, and communication_statistic_*.csv. */
#include <inttypes.h>
#include <strings.h>

#include "agent/importers/ascend/formats.h"
#include "agent/importers/ascend/summary/summary.h"
#include "agent/importers/ascend/vocabulary.h"
#include "agent/importers/csv_table.h"
#include "agent/importers/decimal.h"

static const char *const step_header[] = {"Computing", "Communication", "Free", NULL};
static const char *const merged_header[] = {"Index", "Computing", "Free", NULL};
static const char *const statistics_header[] = {"OP Type", "Count", "Total Time(us)", NULL};

typedef struct {
    cw_ascend_reading *reading;
    cw_csv *csv;
    bool is_bad; /* The row has a cell that is no number. */
} table;

static void reject(table *self, const char *name)
{
    if (!self->is_bad)
        cw_ascend_skip(self->reading, self->reading->files,
                       "line %" PRIu64 ": %s is \"%.40s\", which is not a number",
                       cw_csv_line(self->csv), name,
                       cw_csv_text(self->csv, cw_csv_column(self->csv, name)));
    self->is_bad = true;
}

/* CW_NULL for an empty cell. */
static int64_t number_in(table *self, const char *name, int power)
{
    int column = cw_csv_column(self->csv, name);
    cw_bytes text = cw_csv_number(self->csv, column);
    int64_t value = text.size ? cw_decimal_scaled(text, power) : CW_NULL;
    if (text.size && value == CW_NULL)
        reject(self, name);
    return value;
}

static int64_t needed_number_in(table *self, const char *name, int power)
{
    int64_t value = number_in(self, name, power);
    if (value == CW_NULL)
        reject(self, name);
    return value;
}

static const char *text_in(const table *self, const char *name)
{
    return cw_csv_text(self->csv, cw_csv_column(self->csv, name));
}

static bool is_of_our_device(table *self)
{
    return cw_ascend_reads_device(self->reading, number_in(self, "Device_id", 0));
}

static void take_times(table *self, int64_t rank)
{
    static const char *const names[CW_SUMMARY_STEP_TIMES] = {
        "Computing", "Communication", "Overlapped", "Free", "Stage", "Bubble", "Preparing"};
    int64_t step = number_in(self, "Step", 0), times_ns[CW_SUMMARY_STEP_TIMES];
    for (size_t i = 0; i < CW_SUMMARY_STEP_TIMES; i++)
        times_ns[i] =
            (i <= CW_METRIC_FREE ? needed_number_in : number_in)(self, names[i], CW_US_TO_NS);
    if (!self->is_bad)
        cw_summary_add_step(self->reading, rank, step, times_ns);
}

static void take_step(table *self)
{
    if (is_of_our_device(self))
        take_times(self, CW_NULL);
}

/* The row of a pipeline stage holds the maxima of its ranks. */
static void take_merged_step(table *self)
{
    if (strcasecmp(text_in(self, "Type"), "stage") != 0)
        take_times(self, needed_number_in(self, "Index", 0));
}

static void take_statistics(table *self)
{
    cw_reported figure;
    cw_row_clear(cw_kind_schema(CW_REPORTED), &figure);
    cw_ascend_name name = cw_ascend_parse_name(text_in(self, "OP Type"));
    /* Such a row is a sum or a remark that somebody has added. */
    if (!*text_in(self, "OP Type") || strcasecmp(name.type, "total") == 0)
        return;
    figure.metric = CW_METRIC_OP_STATS;
    figure.type = cw_symbols_add(self->reading->symbols, name.type);
    figure.count = needed_number_in(self, "Count", 0);
    figure.total_ns = needed_number_in(self, "Total Time(us)", CW_US_TO_NS);
    figure.shortest_ns = number_in(self, "Min Time(us)", CW_US_TO_NS);
    figure.longest_ns = number_in(self, "Max Time(us)", CW_US_TO_NS);
    if (is_of_our_device(self) && !self->is_bad)
        cw_ascend_add(self->reading, CW_REPORTED, &figure);
}

static cw_error *read_rows(cw_ascend_reading *reading, const char *const *header,
                           void (*take)(table *self))
{
    cw_input *input;
    CW_TRY(cw_input_open(reading->files->path, 0, &input));
    cw_csv *csv = cw_csv_open(input, header);
    size_t rows = 0;
    for (; csv && cw_csv_next(csv); rows++)
        take(&(table){reading, csv, false});
    if (!csv)
        cw_ascend_damage(reading, reading->files, "it has no header with the columns %s, %s and %s",
                         header[0], header[1], header[2]);
    else if (cw_csv_damage(csv))
        cw_ascend_damage(reading, reading->files, "%s", cw_csv_damage(csv));
    else if (!rows)
        cw_ascend_warn(reading, reading->files, "it has a header and no rows");
    cw_csv_close(csv);
    cw_input_close(input);
    return NULL;
}

static cw_error *read_steps(cw_ascend_reading *reading)
{
    return read_rows(reading, step_header, take_step);
}

static cw_error *read_merged_steps(cw_ascend_reading *reading)
{
    return read_rows(reading, merged_header, take_merged_step);
}

static cw_error *read_statistics(cw_ascend_reading *reading)
{
    return read_rows(reading, statistics_header, take_statistics);
}

static bool recognise_merged_steps(cw_bytes head)
{
    return cw_csv_has_header(head, merged_header);
}

static bool recognise_steps(cw_bytes head)
{
    return cw_csv_has_header(head, step_header) && !recognise_merged_steps(head);
}

/* The statistics of compute kernels have the same columns, and one more. */
static bool recognise_statistics(cw_bytes head)
{
    return cw_csv_has_header(head, statistics_header) &&
           !cw_csv_has_header(head, (const char *const[]){"OP Type", "Core Type", NULL});
}

const cw_ascend_format cw_ascend_step_times_format = {CW_ORIGIN_SUMMARY, recognise_steps, NULL,
                                                      read_steps};
const cw_ascend_format cw_ascend_merged_step_times_format = {
    CW_ORIGIN_MERGED, recognise_merged_steps, NULL, read_merged_steps};
const cw_ascend_format cw_ascend_statistics_format = {CW_ORIGIN_SUMMARY, recognise_statistics, NULL,
                                                      read_statistics};
