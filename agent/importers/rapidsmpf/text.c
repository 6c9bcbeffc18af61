/* Finds the text reports in a log.
 *
 * Lines are sorted into streams by their prefix. A report's own lines carry no rank, so within a
 * stream each must end before the next begins. Where that is seen not to hold, no line can be
 * trusted to be of the rank whose header is above it, and the whole file is refused. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/rapidsmpf/entry.h"
#include "agent/importers/rapidsmpf/forms.h"
#include "agent/importers/rapidsmpf/prefix.h"
#include "common/memory.h"

#define REMEDY                                                                                     \
    "have each rank call write_json() with its rank in the file's name, or have the launcher "     \
    "label every line (mpirun --tag-output, srun --label)"

enum {
    MAX_REPORT_LINE_SIZE = 4096,
    MAX_ORDERED_SIZE = 64,
};

typedef enum {
    BETWEEN,
    IN_ENTRIES,
    IN_MEMORY,
    IN_TABLE,
} report_part;

typedef struct {
    int64_t key;
    report_part part;
    size_t snapshot; /* The latest. */
    size_t header_count, entry_count;
    bool has_header; /* The latest has one that we know. */
    bool is_genuine; /* It is a report, and not some other list. */
    bool has_trailers;
    uint64_t intruder_line; /* Of the first header that came before the end of a report. */
    char last_name[MAX_ORDERED_SIZE];
} stream;

typedef struct {
    cw_statistics *statistics;
    cw_map streams;
    cw_map names; /* A snapshot and the hash of an entry's name. */
    uint64_t line;
    bool is_unfinished; /* The line has no end yet. */
    /* The line before, if it could be a header of the caller's own. */
    char previous[MAX_REPORT_LINE_SIZE];
    uint64_t previous_line;
} text_reader;

static bool ends_with(const char *line, const char *end)
{
    size_t size = strlen(line), end_size = strlen(end);
    return size >= end_size && strcmp(line + size - end_size, end) == 0;
}

/* Such as "Statistics:" and "Statistics (of the last run):". */
static bool is_header(const char *line)
{
    return ends_with(line, ":") && strstr(line, "Statistics");
}

/* A line that is too long to be a report's comes out empty. */
static void copy_line(cw_bytes bytes, char line[static MAX_REPORT_LINE_SIZE])
{
    static const char mark[] = "\xef\xbb\xbf";
    if (!bytes.data || bytes.size >= MAX_REPORT_LINE_SIZE)
        bytes = (cw_bytes){"", 0};
    size_t first = bytes.size >= strlen(mark) && memcmp(bytes.data, mark, strlen(mark)) == 0
                       ? strlen(mark)
                       : 0;
    memcpy(line, bytes.data + first, bytes.size - first);
    line[bytes.size - first] = '\0';
    cw_plain_line(line);
}

static bool shows_report(const char *line, bool *has_header)
{
    cw_report_entry entry;
    if (cw_report_entry_parse(line, &entry) && entry.is_readable)
        return entry.is_distinctive || (*has_header && entry.is_padded);
    *has_header |= is_header(line);
    return ends_with(line, "Statistics: disabled.") ||
           (*has_header && ends_with(line, "Memory Profiling"));
}

bool cw_statistics_text_recognise(cw_bytes head)
{
    static const char *const marks[] = {"Statistics", "| avg", "(hits/lookups)"};
    bool has_mark = false;
    for (size_t i = 0; i < CW_COUNT(marks) && !has_mark; i++)
        has_mark = memmem(head.data, head.size, marks[i], strlen(marks[i]));
    char line[MAX_REPORT_LINE_SIZE];
    bool has_header = false;
    for (size_t at = 0, size; has_mark && at < head.size; at += size) {
        size = cw_line_size((cw_bytes){head.data + at, head.size - at});
        copy_line((cw_bytes){head.data + at, size}, line);
        if (shows_report(line, &has_header))
            return true;
    }
    return false;
}

static cw_stats_snapshot *snapshot_of(const text_reader *reader, const stream *self)
{
    return CW_AT(&reader->statistics->snapshots, cw_stats_snapshot, self->snapshot);
}

/* Takes over `why`. */
static void refuse(text_reader *reader, cw_error *why)
{
    if (reader->statistics->damage)
        cw_error_free(why);
    else
        reader->statistics->damage = why;
    cw_statistics_drop(reader->statistics, 0);
}

static bool refuse_interleaved(text_reader *reader, const stream *self)
{
    refuse(reader, cw_error_new(CW_CORRUPT,
                                "the reports of several ranks are interleaved from line %" PRIu64
                                " on, and their lines carry no rank, so they cannot be assigned "
                                "to ranks; " REMEDY,
                                self->intruder_line ? self->intruder_line : reader->line));
    return false;
}

static void end_report(text_reader *reader, stream *self, bool is_open)
{
    if (self->part == BETWEEN)
        return;
    cw_stats_snapshot *snapshot = snapshot_of(reader, self);
    snapshot->is_open = is_open;
    if (!self->is_genuine)
        snapshot->counters.count = 0;
    self->part = BETWEEN;
}

static void begin_report(text_reader *reader, stream *self, cw_prefix prefix, bool has_header)
{
    end_report(reader, self, false);
    self->snapshot = cw_statistics_begin(reader->statistics);
    self->part = IN_ENTRIES;
    self->has_header = has_header;
    self->header_count += has_header;
    self->is_genuine = false;
    self->entry_count = 0;
    self->last_name[0] = '\0';
    snapshot_of(reader, self)->rank = prefix.rank;
    snapshot_of(reader, self)->time_ns = prefix.time_ns;
}

static void add_entry(text_reader *reader, const stream *self, const cw_report_entry *entry)
{
    cw_statistics *statistics = reader->statistics;
    for (size_t i = 0; i < entry->part_count; i++) {
        const cw_entry_part *part = &entry->parts[i];
        cw_counter counter = part->counter;
        counter.unit = cw_symbols_add(&statistics->symbols, part->unit);
        char *name = cw_format("%.*s%s", (int)entry->name.size, entry->name.data, part->suffix);
        const char *fault =
            cw_statistics_add(statistics, self->snapshot, (cw_bytes){name, strlen(name)}, &counter);
        if (fault)
            cw_statistics_skip(statistics, reader->line, entry->name, fault);
        else
            snapshot_of(reader, self)->ends_in_doubt = reader->is_unfinished && entry->may_be_cut;
        free(name);
    }
}

static bool is_repeated(text_reader *reader, const stream *self, cw_bytes name)
{
    char *text = cw_clean_text(name.data, name.size);
    bool is_new;
    cw_map_insert(&reader->names, (int64_t[]){(int64_t)self->snapshot, cw_symbol_of(text)},
                  &is_new);
    free(text);
    return !is_new;
}

/* A report's entries are sorted. */
static bool goes_back(stream *self, cw_bytes name)
{
    char next[MAX_ORDERED_SIZE] = "";
    memcpy(next, name.data, name.size < sizeof next ? name.size : sizeof next - 1);
    bool is_before = strcmp(next, self->last_name) < 0;
    memcpy(self->last_name, next, sizeof next);
    return is_before;
}

/* Under a header that the caller chose, or under none. */
static void begin_at_entry(text_reader *reader, stream *self, cw_prefix own)
{
    cw_prefix above = cw_prefix_of(reader->previous);
    if (reader->previous_line + 1 == reader->line && above.stream == own.stream)
        own =
            (cw_prefix){own.stream, cw_or(above.rank, own.rank), cw_or(above.time_ns, own.time_ns)};
    begin_report(reader, self, own, false);
}

static bool take_entry(text_reader *reader, stream *self, const cw_report_entry *entry,
                       cw_prefix prefix)
{
    bool follows_text = reader->previous_line + 1 == reader->line;
    if (self->part != IN_ENTRIES) {
        if (self->header_count > 1 && entry->is_distinctive && !follows_text)
            return refuse_interleaved(reader, self);
        begin_at_entry(reader, self, prefix);
    }
    if (is_repeated(reader, self, entry->name)) {
        if (self->is_genuine && (self->has_header || !follows_text))
            return refuse_interleaved(reader, self);
        begin_at_entry(reader, self, prefix);
        is_repeated(reader, self, entry->name);
    }
    if (goes_back(self, entry->name) && self->intruder_line && self->is_genuine)
        return refuse_interleaved(reader, self);
    self->is_genuine |= entry->is_distinctive || (self->has_header && entry->is_padded);
    self->entry_count++;
    add_entry(reader, self, entry);
    return true;
}

static bool take_header(text_reader *reader, stream *self, cw_prefix prefix)
{
    const cw_stats_snapshot *open = self->part == IN_ENTRIES ? snapshot_of(reader, self) : NULL;
    bool intrudes = open && (self->is_genuine || open->rank != prefix.rank);
    if (intrudes && !self->intruder_line)
        self->intruder_line = reader->line;
    /* Older reports have no trailer, so the next header is the first sign of their end. */
    if (intrudes && (self->has_trailers || (!self->entry_count && open->rank != CW_NULL)))
        return refuse_interleaved(reader, self);
    begin_report(reader, self, prefix, true);
    return true;
}

static bool take_trailer(text_reader *reader, stream *self)
{
    if (self->intruder_line)
        return refuse_interleaved(reader, self);
    if (self->part == IN_ENTRIES) {
        self->part = IN_MEMORY;
        self->has_trailers = self->is_genuine = true;
    }
    return true;
}

/* Returns whether the line is one of the memory section's. */
static bool take_memory_line(text_reader *reader, stream *self, const char *line)
{
    cw_report_entry row;
    if (self->part == IN_TABLE && cw_memory_row_parse(line, &row))
        add_entry(reader, self, &row);
    else if (strstr(line, " ncalls ") && strstr(line, " g-peak "))
        self->part = IN_TABLE;
    else if (self->part == IN_MEMORY ? ends_with(line, "Disabled")
                                     : ends_with(line, "Limitation:") || ends_with(line, "Note:"))
        end_report(reader, self, false);
    else
        return ends_with(line, "--------");
    return true;
}

static void take_unreadable(text_reader *reader, const stream *self, const cw_report_entry *entry)
{
    if (self->part == IN_ENTRIES && entry->is_padded && (self->is_genuine || self->has_header))
        cw_statistics_skip(reader->statistics, reader->line, entry->name,
                           reader->is_unfinished ? "the line is cut short"
                                                 : "no known formatter prints such a value");
}

/* Returns whether to go on. */
static bool take_line(text_reader *reader, const char *line)
{
    cw_report_entry entry;
    bool has_entry = cw_report_entry_parse(line, &entry);
    bool is_entry = has_entry && entry.is_readable, begins = !is_entry && is_header(line);
    cw_prefix prefix = {0};
    if (is_entry || begins)
        prefix = cw_prefix_of(line);
    else if (reader->streams.items.count)
        prefix.stream = cw_stream_of(line);
    stream *self = is_entry || begins ? cw_map_insert(&reader->streams, &prefix.stream, NULL)
                                      : cw_map_find(&reader->streams, &prefix.stream);
    if (cw_statistics_is_full(reader->statistics))
        return false;
    if (is_entry)
        return take_entry(reader, self, &entry, prefix);
    if (begins)
        return take_header(reader, self, prefix);
    if (self && has_entry && strstr(line, "x across cluster]")) {
        refuse(reader, cw_error_new(CW_CORRUPT,
                                    "Ray has merged the lines of several workers, as in line "
                                    "%" PRIu64 ", so they cannot be assigned to ranks; set "
                                    "RAY_DEDUP_LOGS=0",
                                    reader->line));
        return false;
    }
    if (self && ends_with(line, "Memory Profiling"))
        return take_trailer(reader, self);
    if (self && self->part >= IN_MEMORY && take_memory_line(reader, self, line))
        return true;
    if (self && has_entry)
        take_unreadable(reader, self, &entry);
    if (*line) {
        memcpy(reader->previous, line, strlen(line) + 1);
        reader->previous_line = reader->line;
    }
    return true;
}

static void drop_empty(cw_statistics *statistics)
{
    size_t kept = 0;
    CW_EACH (cw_stats_snapshot, snapshot, &statistics->snapshots) {
        if (snapshot->counters.count)
            *CW_AT(&statistics->snapshots, cw_stats_snapshot, kept++) = *snapshot;
        else
            cw_array_free(&snapshot->counters);
    }
    statistics->snapshots.count = kept;
}

static void finish(text_reader *reader)
{
    size_t processes = 0, unranked = 0;
    CW_EACH (stream, each, &reader->streams.items) {
        end_report(reader, each, true);
        const cw_stats_snapshot *latest = snapshot_of(reader, each);
        processes += latest->counters.count > 0;
        unranked += latest->counters.count && latest->rank == CW_NULL;
    }
    drop_empty(reader->statistics);
    if (unranked && processes > 1)
        refuse(reader, cw_error_new(CW_CORRUPT,
                                    "it has the reports of %zu processes, and their prefixes name "
                                    "no rank, so they cannot be assigned to ranks; " REMEDY,
                                    processes));
}

void cw_statistics_text_read(cw_input *input, cw_statistics *statistics)
{
    text_reader reader = {statistics, CW_MAP(stream, 1), .names = CW_MAP(int64_t[2], 2)};
    char line[MAX_REPORT_LINE_SIZE];
    for (cw_bytes bytes; cw_input_line(input, MAX_REPORT_LINE_SIZE, &bytes);) {
        reader.line++;
        reader.is_unfinished = bytes.data && !cw_ends_line(bytes.data[bytes.size - 1]);
        copy_line(bytes, line);
        if (!take_line(&reader, line))
            break;
    }
    if (statistics->snapshots.count)
        finish(&reader);
    cw_map_free(&reader.streams);
    cw_map_free(&reader.names);
}
