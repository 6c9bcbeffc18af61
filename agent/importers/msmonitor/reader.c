#include <stdlib.h>

#include "agent/importers/ascend/vocabulary.h"
#include "agent/importers/events_layout.h"
#include "agent/importers/msmonitor/known.h"
#include "agent/importers/reading.h"
#include "common/memory.h"

enum {
    /* How many records are put in order at a time. msMonitor's own files have 10,000 lines. */
    MAX_PENDING = 1 << 17,
    QUOTED_SIZE = 40,
};

typedef struct {
    cw_msmonitor *monitor;
    cw_msmonitor_file *file;
    cw_reading reading;
    cw_json_line *parser;
    int64_t mark;       /* Positions before it have been read, perhaps under another name. */
    cw_records pending; /* Operations and compute, each by position. */
    cw_records facts;   /* What has no position. */
} reader;

static int by_group_and_time(const void *left, const void *right)
{
    const cw_op *a = *(cw_op *const *)left, *b = *(cw_op *const *)right;
    if (a->group != b->group)
        return cw_compare(a->group, b->group);
    return a->start_ns != b->start_ns ? cw_compare(a->start_ns, b->start_ns)
                                      : cw_compare(a->end_ns, b->end_ns);
}

static bool repeats(cw_op *const *ops, size_t index)
{
    return index && by_group_and_time(&ops[index - 1], &ops[index]) == 0;
}

static void number_group(reader *self, cw_op *const *ops, size_t count)
{
    cw_counted_call *calls = cw_resize(NULL, count, sizeof *calls);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (!repeats(ops, i))
            calls[distinct++] =
                (cw_counted_call){ops[i]->start_ns, ops[i]->end_ns, ops[i]->epoch, CW_NULL};
    }
    cw_number_calls(&self->monitor->numbering,
                    cw_msmonitor_key(self->reading.options, ops[0]->group, 0), self->file->rank,
                    calls, distinct);
    for (size_t i = 0, call = 0; i < count; i++) {
        call += i && !repeats(ops, i);
        int64_t seq = calls[call].seq;
        ops[i]->seq = cw_or(seq, cw_or(ops[i]->connection, 0));
        ops[i]->flags = seq == CW_NULL ? CW_UNNUMBERED : CW_NULL;
    }
    free(calls);
}

static void number_pending(reader *self)
{
    cw_array list = {0};
    CW_EACH (cw_op, op, &self->pending.of[CW_OP]) {
        if (op->seq == CW_NULL)
            *CW_PUSH(&list, cw_op *) = op;
    }
    cw_array_sort(&list, sizeof(cw_op *), by_group_and_time);
    cw_op **ops = list.items;
    for (size_t first = 0, end; first < list.count; first = end) {
        for (end = first; end < list.count && ops[end]->group == ops[first]->group; end++)
            continue;
        number_group(self, ops + first, end - first);
    }
    cw_array_free(&list);
}

static int64_t position_at(const cw_records *records, cw_kind kind, size_t index)
{
    return index < records->of[kind].count ? cw_records_at(records, kind, index)->position
                                           : INT64_MAX;
}

static cw_error *send_pending(reader *self)
{
    number_pending(self);
    cw_records *pending = &self->pending;
    size_t sent[CW_KIND_COUNT] = {0};
    for (size_t left = cw_records_count(pending); left; left--) {
        cw_kind kind = position_at(pending, CW_OP, sent[CW_OP]) <
                               position_at(pending, CW_COMPUTE, sent[CW_COMPUTE])
                           ? CW_OP
                           : CW_COMPUTE;
        const cw_record *record = cw_records_at(pending, kind, sent[kind]++);
        CW_TRY(cw_reading_add(&self->reading, (uint64_t)record->position, kind, record,
                              &pending->symbols));
    }
    cw_records_clear(pending);
    return NULL;
}

static void skip(reader *self, const char *cause)
{
    self->file->skipped++;
    self->reading.totals->skipped++;
    cw_reading_warn(&self->reading, (uint64_t)self->file->lines, "%s", cause);
}

static void keep(reader *self, cw_kind kind, void *record)
{
    cw_record *head = record;
    head->rank = self->file->rank;
    head->position = self->file->position++;
    if (head->position >= self->mark)
        cw_records_copy(&self->pending, kind, record, NULL);
}

static const char *read_op(reader *self, const cw_json *object)
{
    cw_symbols *symbols = &self->pending.symbols;
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    const char *fault = cw_msmonitor_read_op(object, &op, symbols);
    if (fault)
        return fault;
    int64_t size =
        cw_known_value(&self->monitor->sizes, cw_msmonitor_key(self->reading.options, op.group, 0));
    op.bytes = cw_ascend_bytes(op.type, op.count, cw_symbols_text(symbols, op.dtype), size);
    keep(self, CW_OP, &op);
    return NULL;
}

static const char *read_kernel(reader *self, const cw_json *object)
{
    cw_compute kernel;
    cw_row_clear(cw_kind_schema(CW_COMPUTE), &kernel);
    const char *fault = cw_msmonitor_read_kernel(object, &kernel, &self->pending.symbols);
    if (!fault && kernel.name != CW_NULL)
        keep(self, CW_COMPUTE, &kernel);
    return fault;
}

/* A kind of some later version is not lost data, and would be in every rotated file. */
static const char *pass_over(reader *self, const cw_json *kind)
{
    if (!kind || kind->type != CW_JSON_STRING)
        return "kind is missing or is not text";
    if (!self->monitor->has_met_unknown_kind)
        cw_reading_warn(&self->reading, (uint64_t)self->file->lines,
                        "unknown kind '%.*s'; lines of unknown kinds are skipped",
                        (int)cw_min((int64_t)kind->text.size, QUOTED_SIZE), kind->text.data);
    self->monitor->has_met_unknown_kind = true;
    return NULL;
}

static const char *read_line(reader *self, cw_bytes line)
{
    if (!line.data)
        return "the line is longer than 8 MiB";
    const cw_json *values;
    const char *fault = cw_msmonitor_parse(self->parser, line, &values);
    CW_JSON_EACH (object, values) {
        if (fault || object->type != CW_JSON_OBJECT)
            return fault ? fault : "not a JSON object";
        cw_msmonitor_kind kind = cw_msmonitor_kind_of(object);
        if (kind == CW_MSMONITOR_COMMUNICATION)
            fault = read_op(self, object);
        else if (kind == CW_MSMONITOR_KERNEL)
            fault = read_kernel(self, object);
        else if (kind == CW_MSMONITOR_GROUPS)
            cw_msmonitor_read_groups(object, line, &self->facts);
        else if (kind == CW_MSMONITOR_UNKNOWN)
            fault = pass_over(self, cw_json_field(object, "kind"));
    }
    return fault;
}

static cw_error *read_lines(reader *self, cw_input *input)
{
    for (cw_bytes line; cw_input_line(input, CW_EVENTS_MAX_LINE_SIZE, &line);) {
        bool is_ended = !line.data || cw_ends_line(line.data[line.size - 1]);
        const char *fault = read_line(self, line);
        /* The rest of a last line may yet come, so it is not counted as lost. */
        if (fault && !is_ended)
            cw_reading_warn(&self->reading, (uint64_t)self->file->lines,
                            "the last line is cut short; what came before is kept");
        else if (fault)
            skip(self, fault);
        self->file->lines += is_ended;
        if (cw_records_count(&self->pending) >= MAX_PENDING)
            CW_TRY(send_pending(self));
    }
    return send_pending(self);
}

static void add_own_facts(reader *self)
{
    const cw_msmonitor_file *file = self->file;
    cw_process *process = cw_records_add(&self->facts, CW_PROCESS);
    process->rank = file->rank;
    process->pid = file->name.pid;
    process->device = file->device;
    process->covers = CW_COVERS_COLLECTIVES | CW_COVERS_P2P;
    process->collector = cw_symbols_add(&self->facts.symbols, "msmonitor");
    if (!file->skipped || !file->opening)
        return;
    cw_loss *loss = cw_records_add(&self->facts, CW_LOSS);
    loss->rank = file->rank;
    loss->source = (int64_t)self->reading.source;
    loss->reason = cw_symbols_add(&self->facts.symbols, "bad line");
    loss->count = file->skipped;
}

cw_error *cw_msmonitor_read(cw_msmonitor *monitor, cw_msmonitor_file *file, const char *name,
                            cw_input *input, const cw_import_options *options,
                            cw_import_totals *totals)
{
    int64_t source = cw_msmonitor_key(options, file->opening, file->rank);
    int64_t mark = cw_max(cw_known_value(&monitor->marks, source), file->position);
    reader self = {monitor, file, .parser = cw_json_line_new(), .mark = mark};
    self.reading = (cw_reading){.options = options,
                                .totals = totals,
                                .name = name,
                                .input = input,
                                .source = (uint64_t)source,
                                .origin = CW_ORIGIN_LIBRARY,
                                .first = (uint64_t)mark,
                                .end = (uint64_t)mark,
                                .warnings = (uint64_t)file->warnings};
    cw_error *error = read_lines(&self, input);
    bool has_warned = self.reading.warnings > (uint64_t)file->warnings;
    file->warnings = (int64_t)self.reading.warnings;
    self.reading.warnings = has_warned ? self.reading.warnings : 0;
    add_own_facts(&self);
    if (!error)
        error = cw_reading_finish(&self.reading);
    if (!error)
        error = cw_reading_send_facts(&self.reading, &self.facts);
    cw_known_set(&monitor->marks, source, cw_max(mark, file->position));
    cw_reading_free(&self.reading);
    cw_records_free(&self.pending);
    cw_records_free(&self.facts);
    cw_json_line_free(self.parser);
    return error;
}
