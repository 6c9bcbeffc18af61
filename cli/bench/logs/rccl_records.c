/* What rccl-tests write with -Z: a record for each size and placement, as CSV, as a JSON array or
 * as one JSON object a line. No record says that a run has ended. */
#include <string.h>

#include "agent/importers/csv_table.h"
#include "agent/importers/json_stream.h"
#include "cli/bench/logs/formats.h"
#include "cli/bench/logs/reader.h"
#include "common/memory.h"

enum {
    NAME,
    NODES,
    RANKS,
    GPUS_PER_RANK,
    GPUS, /* In place of those three, without MPI. */
    SIZE,
    TYPE,
    REDOP,
    IN_PLACE,
    TIME,
    BUSBW,
    WRONG,
    FIELDS,
};

enum {
    LONGEST_LINE = 1 << 16
};

static const struct {
    const char *heading, *key;
} names[FIELDS] = {
    {"collective", "name"}, {"nodes", "nodes"}, {"ranks", "ranks"}, {"gpusperrank", "gpusPerRank"},
    {"gpus", "gpus"},       {"size", "size"},   {"type", "type"},   {"redop", "redop"},
    {"inplace", "inPlace"}, {"time", "time"},   {"busbw", "busBw"}, {"#wrong", "wrong"},
};

static const char *const needed_headings[] = {"collective", "size", "inplace", "busbw", NULL};

/* A field that is absent is "". */
typedef struct {
    cw_phrase fields[FIELDS];
} record;

typedef struct {
    cw_log_reading *reading;
    cw_run_draft draft;
    bool is_open;
} records_reader;

static void close_run(records_reader *self, const char *damage)
{
    if (!self->is_open)
        return;
    cw_array *rows = &self->draft.run.rows;
    if (damage)
        cw_draft_fail(&self->draft, damage);
    if (!isnan(CW_AT(rows, cw_bench_row, 0)->in_place.latency_s) &&
        isnan(CW_AT(rows, cw_bench_row, rows->count - 1)->in_place.latency_s)) {
        cw_draft_fail(&self->draft, "its last size lacks the in-place record");
        rows->count--;
    }
    self->draft.verdict = CW_VERDICT_OK;
    cw_draft_finish(&self->draft);
    self->is_open = false;
}

static int64_t count_of(const record *given, size_t field)
{
    int64_t count = cw_whole_value(given->fields[field].text);
    return count > 0 && count <= INT32_MAX ? count : CW_NULL;
}

static void choose_run(records_reader *self, const record *given)
{
    const char *name = given->fields[NAME].text, *known = cw_bench_collective_named(name);
    const char *collective = known ? known : cw_bench_text(self->reading->texts, name);
    int64_t ranks = count_of(given, GPUS), hosts = 1;
    if (ranks == CW_NULL) {
        ranks = count_of(given, RANKS);
        ranks *= ranks == CW_NULL ? 1 : cw_or(count_of(given, GPUS_PER_RANK), 1);
        hosts = count_of(given, NODES);
    }
    cw_bench_run *run = &self->draft.run;
    if (self->is_open && cw_bench_is(run->collective, collective) && run->ranks == ranks &&
        run->hosts == hosts)
        return;
    close_run(self, NULL);
    self->draft = cw_draft_new(self->reading, "rccl-tests");
    self->is_open = true;
    run->collective = collective;
    run->ranks = ranks;
    run->hosts = hosts;
}

static void take_record(records_reader *self, const record *given)
{
    cw_bench_row row = cw_draft_blank_row();
    row.size_bytes = cw_whole_value(given->fields[SIZE].text);
    row.dtype = given->fields[TYPE].text;
    row.redop = given->fields[REDOP].text;
    double placement = cw_real_number(given->fields[IN_PLACE].text);
    cw_bench_timing timing = {cw_real_number(given->fields[TIME].text) / 1e6,
                              cw_real_number(given->fields[BUSBW].text),
                              cw_real_number(given->fields[WRONG].text), NAN};
    if (row.size_bytes == CW_NULL || isnan(timing.latency_s + placement) ||
        !*given->fields[NAME].text) {
        cw_log_reading_warn(self->reading,
                            "a record lacks its name, size, placement or time, and is "
                            "left out");
        return;
    }
    choose_run(self, given);
    const cw_array *rows = &self->draft.run.rows;
    cw_bench_row *last = rows->count ? CW_AT(rows, cw_bench_row, rows->count - 1) : NULL;
    if (placement > 0 && last && isnan(last->in_place.latency_s) &&
        last->size_bytes == row.size_bytes && cw_bench_is(last->dtype, row.dtype)) {
        last->in_place = timing;
        return;
    }
    *(placement > 0 ? &row.in_place : &row.out_of_place) = timing;
    cw_draft_add_row(&self->draft, row);
}

static cw_phrase phrase_of(cw_bytes text)
{
    int size = text.size < sizeof(cw_phrase) ? (int)text.size : (int)sizeof(cw_phrase);
    return cw_phrase_of("%.*s", size, size ? text.data : "");
}

static void take_object(records_reader *self, const cw_json *object)
{
    if (object->type != CW_JSON_OBJECT || cw_log_reading_is_full(self->reading))
        return;
    record given = {0};
    for (size_t i = 0; i < FIELDS; i++) {
        const cw_json *value = cw_json_field(object, names[i].key);
        value = value ? value : cw_json_field(object, names[i].heading);
        if (value && (value->type == CW_JSON_NUMBER || value->type == CW_JSON_STRING))
            given.fields[i] = phrase_of(value->text);
        else if (value && value->type <= CW_JSON_TRUE)
            given.fields[i] = cw_phrase_of("%d", value->type == CW_JSON_TRUE);
    }
    take_record(self, &given);
}

static cw_json_choice choose(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context, (void)type;
    return path->depth ? CW_JSON_TAKE : CW_JSON_ENTER;
}

static cw_error *take(void *self, const cw_json_path *path, const cw_json *value)
{
    (void)path;
    take_object(self, value);
    return NULL;
}

static void read_array(cw_input *input, cw_log_reading *reading)
{
    records_reader self = {reading};
    cw_error *damage;
    cw_error_free(cw_json_stream(input, &(cw_json_reader){&self, choose, take}, &damage));
    close_run(&self, damage ? damage->message : NULL);
    cw_error_free(damage);
}

static void read_lines(cw_input *input, cw_log_reading *reading)
{
    records_reader self = {reading};
    cw_json_line *parser = cw_json_line_new();
    bool is_damaged = false;
    cw_bytes line;
    while (cw_input_line(input, LONGEST_LINE, &line)) {
        const cw_json *values;
        if (!line.data || cw_json_line_parse(parser, line, &values)) {
            is_damaged = true;
            continue;
        }
        CW_JSON_EACH (value, values)
            take_object(&self, value);
    }
    is_damaged |= cw_input_trouble(input) != NULL;
    close_run(&self, is_damaged ? "a line is cut short or damaged" : NULL);
    cw_json_line_free(parser);
}

static void take_row(records_reader *self, cw_csv *csv, const int columns[FIELDS])
{
    /* Until May 2026 the heading lacked `nodes`, so a row has one more cell after the name. */
    bool is_shifted =
        columns[NODES] < 0 && columns[RANKS] >= 0 && *cw_csv_text(csv, columns[WRONG] + 1);
    record given = {0};
    for (size_t i = 0; i < FIELDS; i++) {
        int column = is_shifted && i == NODES
                         ? columns[NAME] + 1
                         : columns[i] + (is_shifted && columns[i] > columns[NAME]);
        given.fields[i] = i == NAME || i == TYPE || i == REDOP
                              ? cw_phrase_of("%s", cw_csv_text(csv, column))
                              : phrase_of(cw_csv_number(csv, column));
    }
    take_record(self, &given);
}

static void read_csv(cw_input *input, cw_log_reading *reading)
{
    cw_csv *csv = cw_csv_open(input, needed_headings);
    if (!csv)
        return;
    int columns[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        columns[i] = cw_csv_column(csv, names[i].heading);
    records_reader self = {reading};
    while (!cw_log_reading_is_full(reading) && cw_csv_next(csv))
        take_row(&self, csv, columns);
    close_run(&self, cw_csv_damage(csv));
    cw_csv_close(csv);
}

cw_format_reader *cw_rccl_records_reader(cw_bytes head)
{
    char sign = cw_first_sign(head);
    if ((sign == '[' || sign == '{') && cw_head_has(head, "\"busBw\""))
        return sign == '[' ? read_array : read_lines;
    return cw_csv_has_header(head, needed_headings) ? read_csv : NULL;
}
