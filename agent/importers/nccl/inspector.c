#include "agent/importers/nccl/inspector.h"

#include "agent/importers/events_layout.h"
#include "agent/importers/reading.h"

#define WORLD_NAME "default_pg" /* PyTorch's. */

typedef struct {
    int64_t process, source;
    int64_t next_line;
} mark;

/* The numbers met of one function, of all messages, or of those of one pair. */
typedef struct {
    int64_t process, key;
    int64_t seen, lowest, highest;
    int64_t source, written_ns; /* Of the latest. */
    int64_t gaps, dropped;      /* In the count for all collectives, or for all messages. */
} count;

typedef struct {
    int64_t source;
    int64_t rank, lost;
} shortfall;

typedef struct {
    cw_inspector *inspector;
    cw_inspector_file *file;
    cw_json_line *parser;
    cw_symbols symbols;
    cw_reading reading; /* Of one process's run of lines. */
    cw_records facts;   /* These three are of the same. */
    cw_map announced, shortfalls;
    int64_t process; /* 0 before the first. */
    int64_t mark;    /* Its lines before this one have been read, perhaps under another name. */
    /* Of the latest header. */
    int64_t communicator, seat, rank;
    cw_symbol group;
} reader;

void cw_inspector_init(cw_inspector *inspector, cw_nccl_census *census)
{
    *inspector = (cw_inspector){census, .marks = CW_MAP(mark, 2), .counts = CW_MAP(count, 2)};
}

void cw_inspector_free(cw_inspector *inspector)
{
    cw_map_free(&inspector->marks);
    cw_map_free(&inspector->counts);
}

void cw_inspector_survey(cw_inspector *inspector, cw_inspector_file *file, cw_input *input,
                         const cw_import_options *options)
{
    cw_json_line *parser = cw_json_line_new();
    cw_inspector_line line;
    const cw_inspector_header *header = &line.header;
    for (cw_bytes text; cw_input_line(input, CW_EVENTS_MAX_LINE_SIZE, &text);) {
        if (!text.data || cw_inspector_parse(parser, text, &line) || !line.has_header)
            continue;
        int64_t process = cw_census_note(inspector->census, options, header->host, header->pid,
                                         header->written_ns);
        int64_t communicator = cw_nccl_communicator_key(options, header->id);
        cw_census_seat(inspector->census,
                       &(cw_nccl_seat){process, communicator, header->local_rank, header->size,
                                       header->nodes, CW_NULL, header->written_ns,
                                       .is_default = strcmp(header->name, WORLD_NAME) == 0});
        if (!file->opening)
            *file = (cw_inspector_file){CW_NCCL_HASH(process, communicator, header->written_ns),
                                        .process = process, .first_ns = header->written_ns};
        file->has_others |= process != file->process;
    }
    cw_json_line_free(parser);
}

static void add_loss(reader *self, int64_t rank, int64_t source, const char *reason, int64_t lost)
{
    if (lost > 0)
        *(cw_loss *)cw_records_add(&self->facts, CW_LOSS) = (cw_loss){
            CW_NULL, CW_NULL, rank, CW_NULL, source, cw_symbols_add(&self->facts.symbols, reason),
            lost};
}

static cw_error *finish_process(reader *self)
{
    cw_reading *reading = &self->reading;
    if (!reading->source)
        return NULL;
    CW_EACH (const shortfall, each, &self->shortfalls.items)
        add_loss(self, each->rank, each->source, "skipped by Inspector", each->lost);
    if (self->process == self->file->process)
        add_loss(self, reading->process.rank, self->file->opening, "bad line",
                 self->file->read.skipped);
    CW_TRY(cw_reading_send_facts(reading, &self->facts));
    CW_TRY(cw_reading_flush(reading));
    ((mark *)cw_map_insert(&self->inspector->marks,
                           (int64_t[]){self->process, (int64_t)reading->source}, NULL))
        ->next_line = (int64_t)reading->end;
    cw_records_clear(&self->facts);
    cw_map_clear(&self->announced);
    cw_map_clear(&self->shortfalls);
    reading->source = 0;
    return NULL;
}

static void begin_process(reader *self, int64_t key)
{
    const cw_nccl_process *process = cw_census_ranked(self->inspector->census, key);
    self->process = key;
    if (!process)
        return;
    int64_t source = CW_NCCL_HASH(key, self->file->opening, process->world_size, process->rank);
    const mark *known = cw_map_find(&self->inspector->marks, (int64_t[]){key, source});
    self->mark = known ? known->next_line : 0;
    self->reading.source = (uint64_t)source;
    self->reading.first = self->reading.end = (uint64_t)self->mark;
    self->reading.process =
        (cw_import_process){(uint64_t)key, (uint32_t)process->rank, process->started_ns,
                            process->is_sized ? (uint32_t)process->world_size : 0};
}

static void announce(reader *self, const cw_inspector_header *header)
{
    cw_symbols *symbols = &self->facts.symbols;
    cw_process *process = cw_records_add(&self->facts, CW_PROCESS);
    process->rank = self->rank;
    process->pid = header->pid;
    process->world_size = self->reading.process.world_size > self->rank
                              ? (int64_t)self->reading.process.world_size
                              : CW_NULL;
    process->covers = CW_COVERS_COLLECTIVES;
    process->host = cw_symbols_add(symbols, header->host[0] ? header->host : NULL);
    process->collector = cw_symbols_add(symbols, "nccl-inspector");
    cw_member *member = cw_records_add(&self->facts, CW_MEMBER);
    member->rank = self->rank;
    member->group = cw_symbols_add(symbols, header->id);
    member->local_rank = header->local_rank;
    member->size = header->size;
    member->name = cw_symbols_add(symbols, header->name[0] ? header->name : NULL);
    member->role = cw_symbols_add(symbols, strcmp(header->name, WORLD_NAME) == 0 ? "world" : NULL);
}

static cw_error *turn_to(reader *self, const cw_inspector_header *header)
{
    const cw_import_options *options = self->reading.options;
    int64_t process = cw_nccl_process_key(options, header->host, header->pid);
    if (process != self->process) {
        CW_TRY(finish_process(self));
        begin_process(self, process);
    }
    self->communicator = cw_nccl_communicator_key(options, header->id);
    self->rank =
        cw_census_rank_of(self->inspector->census, process, self->communicator, header->local_rank);
    if (self->rank == CW_NULL)
        return NULL;
    self->group = cw_symbols_add(&self->symbols, header->id);
    self->seat = CW_NCCL_HASH(self->communicator, header->local_rank, self->rank,
                              self->reading.process.world_size);
    bool is_new;
    cw_map_insert(&self->announced, &self->seat, &is_new);
    if (is_new)
        announce(self, header);
    return NULL;
}

/* It moves when the next is added. */
static count *count_of(reader *self, int64_t what, int64_t which)
{
    int64_t key[] = {self->process, CW_NCCL_HASH(self->seat, what, which)};
    return cw_map_insert(&self->inspector->counts, key, NULL);
}

static int64_t gaps_in(const count *numbers)
{
    return numbers->seen ? cw_max(0, numbers->highest - numbers->lowest + 1 - numbers->seen) : 0;
}

/* What Inspector says that it has dropped is among the gaps, or will be. */
static void note_lost(reader *self, bool of_messages, int64_t more_gaps, int64_t dropped)
{
    count *all = count_of(self, of_messages, CW_NULL);
    all->gaps = cw_sum(all->gaps, more_gaps);
    all->dropped = cw_max(all->dropped, dropped);
    /* Messages end in any order, and one to and from each member may be under way. */
    int64_t late =
        of_messages && self->inspector->is_growing ? 2 * self->file->read.header.size : 0;
    int64_t source = CW_NCCL_HASH(self->process, self->seat, of_messages);
    *(shortfall *)cw_map_insert(&self->shortfalls, &source, NULL) =
        (shortfall){source, self->rank, cw_max(all->gaps - late, all->dropped)};
}

/* Returns false if another file has given the same call. */
static bool count_in(reader *self, const cw_op *op, bool is_message, bool *has_all_before)
{
    count *numbers = count_of(self, is_message ? 0 : op->type, 0), before = *numbers;
    int64_t source = (int64_t)self->reading.source, written_ns = self->file->read.header.written_ns;
    if (before.seen && before.source != source && written_ns <= before.written_ns &&
        op->seq >= before.lowest && op->seq <= before.highest)
        return false;
    numbers->lowest = before.seen ? cw_min(before.lowest, op->seq) : op->seq;
    numbers->highest = cw_max(before.highest, op->seq);
    numbers->seen++;
    numbers->source = source;
    numbers->written_ns = cw_max(before.written_ns, written_ns);
    *has_all_before = !gaps_in(numbers) && numbers->lowest <= 1;
    note_lost(self, is_message, gaps_in(numbers) - gaps_in(&before), 0);
    return true;
}

/* Inspector numbers all of a rank's messages in a communicator together. Counting them for each
 * pair is right only while none is missing. */
static void pair_up(reader *self, cw_op *op, bool has_all_before)
{
    const cw_inspector_header *header = &self->file->read.header;
    int64_t number = count_of(self, op->type, op->peer + 1)->seen++;
    bool is_world =
        header->size == self->reading.process.world_size && header->local_rank == self->rank;
    int64_t peer = cw_census_rank_at(self->inspector->census, self->communicator, op->peer);
    int64_t flags = (peer == CW_NULL && !is_world ? CW_PEER_IS_LOCAL : 0) |
                    (has_all_before ? 0 : CW_UNNUMBERED);
    op->seq = has_all_before ? number : op->seq;
    op->peer = cw_or(peer, op->peer);
    op->flags = flags ? cw_or(op->flags, 0) | flags : op->flags;
}

static cw_error *read_call(reader *self, const cw_inspector_line *line, cw_bytes text,
                           const char **fault)
{
    const cw_inspector_header *header = &self->file->read.header;
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    op.rank = self->rank;
    op.group = self->group;
    *fault = !header->id[0] ? "no header says whose it is"
             : self->rank == CW_NULL
                 ? "nothing tells the global rank of this member"
                 : cw_inspector_read_op(line, text, header, &op, &self->symbols);
    if (!*fault)
        *fault = cw_record_fault(CW_OP, &op);
    bool has_all_before;
    if (*fault || self->file->read.lines < self->mark ||
        !count_in(self, &op, line->is_message, &has_all_before))
        return NULL;
    if (line->is_message)
        pair_up(self, &op, has_all_before);
    return cw_reading_add(&self->reading, (uint64_t)self->file->read.lines, CW_OP, &op,
                          &self->symbols);
}

static cw_error *read_line(reader *self, cw_bytes text, const char **fault)
{
    cw_inspector_header *header = &self->file->read.header;
    cw_inspector_line line;
    *fault =
        text.data ? cw_inspector_parse(self->parser, text, &line) : "the line is longer than 8 MiB";
    if (*fault) {
        /* If it may have held a header, the lines that follow are not of the one before. */
        if (!text.data || !memmem(text.data, text.size, "_perf\"", strlen("_perf\"")) ||
            memmem(text.data, text.size, "\"header\"", strlen("\"header\"")))
            header->id[0] = '\0';
        return NULL;
    }
    if (line.has_header) {
        *header = line.header;
        CW_TRY(turn_to(self, header));
    }
    for (int kind = 0; kind < 2 && header->id[0] && self->rank != CW_NULL; kind++) {
        if (line.dropped[kind] > 0)
            note_lost(self, kind, 0, line.dropped[kind]);
    }
    return line.call ? read_call(self, &line, text, fault) : NULL;
}

static cw_error *read_lines(reader *self, cw_input *input)
{
    __auto_type read = &self->file->read;
    if (read->header.id[0])
        CW_TRY(turn_to(self, &read->header));
    for (cw_bytes text; cw_input_line(input, CW_EVENTS_MAX_LINE_SIZE, &text);) {
        bool is_ended = !text.data || cw_ends_line(text.data[text.size - 1]);
        const char *fault;
        CW_TRY(read_line(self, text, &fault));
        /* The rest of a last line may yet come, so it is not counted as lost. */
        if (fault)
            cw_reading_warn(&self->reading, (uint64_t)read->lines, "%s",
                            is_ended ? fault
                                     : "the last line is cut short; what came before is kept");
        read->skipped += fault && is_ended;
        self->reading.totals->skipped += fault && is_ended;
        read->lines += is_ended;
    }
    return finish_process(self);
}

cw_error *cw_inspector_read(cw_inspector *inspector, cw_inspector_file *file, const char *name,
                            cw_input *input, const cw_import_options *options,
                            cw_import_totals *totals)
{
    reader self = {inspector,
                   file,
                   cw_json_line_new(),
                   .reading = {options, totals, name, .origin = CW_ORIGIN_INSPECTOR,
                               .warnings = (uint64_t)file->read.warnings},
                   .announced = CW_MAP(int64_t, 1),
                   .shortfalls = CW_MAP(shortfall, 1),
                   .rank = CW_NULL};
    cw_error *error = read_lines(&self, input);
    file->read.warnings = (int64_t)self.reading.warnings;
    if (!inspector->is_growing)
        cw_reading_sum_up(&self.reading, (uint64_t)file->read.skipped);
    cw_reading_free(&self.reading);
    cw_records_free(&self.facts);
    cw_symbols_free(&self.symbols);
    cw_map_free(&self.announced);
    cw_map_free(&self.shortfalls);
    cw_json_line_free(self.parser);
    return error;
}
