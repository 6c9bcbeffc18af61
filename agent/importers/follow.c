#include "agent/importers/follow.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

#include "agent/importers/events_layout.h"
#include "agent/importers/format.h"
#include "agent/importers/nccl/log_line.h"
#include "agent/importers/unzip.h"
#include "common/memory.h"

enum {
    HEAD_SIZE = 64 << 10,
    LOG_HEAD_SIZE = 1 << 20, /* A job may print much before NCCL does. */
    DIGESTED_SIZE = 4096,
    PIECE_SIZE = 2 * CW_EVENTS_MAX_LINE_SIZE,
};

typedef cw_error *piece_fn(const cw_followed *file, cw_bytes piece);

static cw_error *open_file(const char *path, gzFile *stream)
{
    *stream = gzopen(path, "rbe");
    if (!*stream)
        return cw_error_errno(errno, "cannot open it");
    gzdirect(*stream); /* Only once zlib knows that a file is plain does it seek there. */
    return NULL;
}

/* Appends up to `size` bytes. Packed data that is cut short or damaged just ends. */
static cw_error *read_more(gzFile stream, size_t size, cw_array *bytes)
{
    int got = gzread(stream, cw_array_grow(bytes, 1, size), (unsigned)size), errnum = errno, code;
    bytes->count -= size - (size_t)cw_max(got, 0);
    gzerror(stream, &code);
    return code == Z_ERRNO ? cw_error_errno(errnum, "cannot read it")
                           : cw_unzip_check_size((uint64_t)gzoffset(stream),
                                                 gzdirect(stream) ? 0 : (uint64_t)gztell(stream));
}

static cw_error *read_at(gzFile stream, int64_t offset, size_t size, cw_array *bytes)
{
    gzclearerr(stream);
    gzseek(stream, offset, SEEK_SET);
    return read_more(stream, size, bytes);
}

static cw_error *digest_before(gzFile stream, int64_t offset, uint64_t *digest)
{
    int64_t size = cw_min(offset, DIGESTED_SIZE);
    cw_array bytes = {0};
    cw_error *error = read_at(stream, 0, (size_t)size, &bytes);
    if (!error)
        error = read_at(stream, offset - size, (size_t)size, &bytes);
    *digest = XXH3_64bits(bytes.items, bytes.count);
    cw_array_free(&bytes);
    return error;
}

static cw_error *check_replaced(gzFile stream, const cw_place *place, bool *replaced)
{
    uint64_t digest = place->digest;
    if (place->surveyed)
        CW_TRY(digest_before(stream, place->surveyed, &digest));
    *replaced = digest != place->digest;
    return NULL;
}

static cw_line_format format_of(cw_bytes head)
{
    const char *hint;
    return cw_events_importer.recognise(head, &hint) ? CW_LINES_EVENTS
           : cw_msmonitor_recognise(head, &hint)     ? CW_LINES_MSMONITOR
           : cw_inspector_recognise(head, &hint)     ? CW_LINES_INSPECTOR
           : cw_log_recognise(head)                  ? CW_LINES_NCCL_LOG
                                                     : CW_LINES_UNKNOWN;
}

static cw_error *recognise(const cw_followed *file, gzFile stream)
{
    cw_array bytes = {0};
    bool is_output = fnmatch("*.@(log|out|err|txt)", file->path, FNM_EXTMATCH) == 0;
    cw_error *error = read_at(stream, 0, is_output ? LOG_HEAD_SIZE : HEAD_SIZE, &bytes);
    file->place->format = format_of((cw_bytes){bytes.items, bytes.count});
    if (file->place->format == CW_LINES_NCCL_LOG)
        cw_nccl_files_reset_log(file->nccl, file->path);
    file->place->msmonitor = cw_msmonitor_file_at(file->path, file->options);
    cw_array_free(&bytes);
    return error;
}

/* An LF may yet follow a last CR, and would then count as a line of its own. */
static cw_bytes without_last_returns(const cw_array *text)
{
    cw_bytes rest = {text->items, text->count};
    for (int i = 0; i < 2 && rest.size && rest.data[rest.size - 1] == '\r'; i++)
        rest.size--;
    return rest;
}

/* A last line needs no end if its object is closed. */
static size_t size_of_whole_lines(const cw_array *all)
{
    cw_bytes text = without_last_returns(all);
    size_t ended = cw_last_line_start(text);
    cw_bytes rest = {text.data + ended, text.size - ended};
    if (all->count - ended >= PIECE_SIZE)
        return text.size;
    cw_json_line *parser = cw_json_line_new();
    const cw_json *values;
    bool is_whole = !cw_msmonitor_parse(parser, rest, &values) && values->span > 1 &&
                    values[1].type == CW_JSON_OBJECT;
    cw_json_line_free(parser);
    return is_whole ? text.size : ended;
}

/* Visits the whole lines from `*offset` up to `end`, and moves the offset past them. */
static cw_error *each_piece(const cw_followed *file, gzFile stream, int64_t *offset, int64_t end,
                            piece_fn *visit)
{
    cw_array text = {0};
    cw_error *error = read_at(stream, *offset, 0, &text);
    for (size_t whole = 1; !error && whole && *offset < end;) {
        error = read_more(stream, (size_t)cw_min(end - *offset, PIECE_SIZE) - text.count, &text);
        /* What was surveyed is known to be whole, even if it ends in a CR. */
        whole = *offset + (int64_t)text.count == end ? text.count : size_of_whole_lines(&text);
        if (!error && whole)
            error = visit(file, (cw_bytes){text.items, whole});
        *offset += error ? 0 : (int64_t)whole;
        text.count -= whole;
        memmove(text.items, CW_AT(&text, char, whole), text.count);
    }
    if (end == INT64_MAX)
        file->place->has_tail =
            without_last_returns(&text).size > 0 && file->place->format != CW_LINES_NCCL_LOG;
    cw_array_free(&text);
    return error;
}

static cw_error *survey_piece(const cw_followed *file, cw_bytes piece)
{
    cw_place *place = file->place;
    if (place->format == CW_LINES_EVENTS)
        return NULL;
    cw_input *input = cw_input_over(piece);
    if (place->format == CW_LINES_MSMONITOR)
        cw_msmonitor_survey(file->monitor, &place->msmonitor, input, file->options);
    else if (place->format == CW_LINES_INSPECTOR)
        cw_inspector_survey(&file->nccl->inspector, &place->inspector, input, file->options);
    else
        cw_nccl_log_read(cw_nccl_files_log(file->nccl, file->path), file->path, input,
                         file->options);
    cw_input_close(input);
    return NULL;
}

static cw_error *survey(const cw_followed *file, gzFile stream, bool *replaced)
{
    cw_place *place = file->place;
    if (place->format == CW_LINES_NCCL_LOG && !cw_nccl_files_log(file->nccl, file->path))
        *place = (cw_place){0};
    CW_TRY(check_replaced(stream, place, replaced));
    if (*replaced) {
        *place = (cw_place){0};
        return NULL;
    }
    if (!place->surveyed)
        CW_TRY(recognise(file, stream));
    if (place->format == CW_LINES_UNKNOWN)
        return NULL;
    CW_TRY(each_piece(file, stream, &place->surveyed, INT64_MAX, survey_piece));
    return digest_before(stream, place->surveyed, &place->digest);
}

cw_error *cw_follow_survey(const cw_followed *file, bool *replaced)
{
    gzFile stream;
    CW_TRY(open_file(file->path, &stream));
    cw_error *error = survey(file, stream, replaced);
    gzclose(stream);
    return error;
}

const char *cw_follow_waits_for(const cw_followed *file)
{
    static const char world[] = "a communicator of all ranks, or for the files of the other hosts";
    cw_place *place = file->place;
    if (place->format == CW_LINES_MSMONITOR)
        return cw_msmonitor_find_rank(file->monitor, &place->msmonitor)
                   ? NULL
                   : "the rank_device_map line that msMonitor writes when it stops";
    if (place->format == CW_LINES_NCCL_LOG)
        return cw_nccl_log_is_ready(file->nccl, file->path) ? NULL : world;
    bool is_misread = false;
    if (place->format == CW_LINES_INSPECTOR &&
        !cw_inspector_is_ready(file->nccl, &place->inspector, &is_misread))
        return world;
    place->offset = is_misread ? 0 : place->offset;
    return NULL;
}

int cw_follow_compare(const cw_place *a, const cw_place *b)
{
    int orders[] = {cw_compare(a->format == CW_LINES_NCCL_LOG, b->format == CW_LINES_NCCL_LOG),
                    cw_msmonitor_compare(&a->msmonitor, &b->msmonitor),
                    cw_compare(a->inspector.first_ns, b->inspector.first_ns)};
    return cw_first_order(orders, CW_COUNT(orders));
}

/* An events file has no name that lasts while it grows, and its records need none to count once.
 * So they travel without positions. */
static cw_error *pass_on_without_range(void *context, const cw_import_batch *batch)
{
    const cw_import_options *options = context;
    cw_import_batch plain = *batch;
    plain.first = plain.end;
    return options->batch(options->context, &plain);
}

static void pass_on_warning(void *context, const char *text)
{
    cw_import_warn(context, "%s", text);
}

static uint64_t source_of(const cw_import_options *options)
{
    return ((uint64_t)cw_symbol_of(options->job) * 31 +
            (uint64_t)cw_symbol_of(options->attempt_token)) |
           1;
}

static cw_error *read_events(const cw_followed *file, cw_input *input)
{
    __auto_type before = &file->place->events;
    cw_import_options options = {.context = (void *)file->options,
                                 .batch = pass_on_without_range,
                                 .warning = pass_on_warning};
    cw_reading reading = {
        .options = &options,
        .totals = &(cw_import_totals){0},
        .name = file->path,
        .input = input,
        .source = source_of(file->options),
        .origin = cw_events_importer.origin,
        .first = before->lines,
        .end = before->lines,
        .lowest_rank = before->lowest_rank,
        .added = before->added,
        .skipped = before->skipped,
        .warnings = before->warnings,
        .beginning = before->beginning,
        .has_time = before->has_time,
    };
    cw_error *error = cw_events_importer.read(input, &reading);
    uint64_t warnings = reading.warnings;
    reading.warnings = 0; /* No summary, for there is no end. */
    if (!error)
        error = cw_reading_finish(&reading);
    *before =
        (__typeof__(*before)){before->lines,     reading.added,       reading.skipped, warnings,
                              reading.beginning, reading.lowest_rank, reading.has_time};
    cw_reading_free(&reading);
    return error;
}

static cw_error *read_piece(const cw_followed *file, cw_bytes piece)
{
    cw_input *input = cw_input_over(piece);
    cw_error *error =
        file->place->format == CW_LINES_EVENTS ? read_events(file, input)
        : file->place->format == CW_LINES_INSPECTOR
            ? cw_inspector_read(&file->nccl->inspector, &file->place->inspector, file->path, input,
                                file->options, &(cw_import_totals){0})
            : cw_msmonitor_read(file->monitor, &file->place->msmonitor, file->path, input,
                                file->options, &(cw_import_totals){0});
    cw_input_close(input);
    for (size_t at = 0; at < piece.size;) {
        at += cw_line_size((cw_bytes){piece.data + at, piece.size - at});
        file->place->events.lines += cw_ends_line(piece.data[at - 1]);
    }
    return error;
}

/* The survey has read it already. */
static cw_error *send_log(const cw_followed *file)
{
    cw_nccl_log *log = cw_nccl_files_log(file->nccl, file->path);
    if (log)
        CW_TRY(cw_nccl_log_send(log, file->options, &(cw_import_totals){0}));
    file->place->offset = file->place->surveyed;
    return NULL;
}

cw_error *cw_follow_read(const cw_followed *file)
{
    cw_place *place = file->place;
    if (place->format == CW_LINES_NCCL_LOG)
        return send_log(file);
    gzFile stream;
    CW_TRY(open_file(file->path, &stream));
    bool replaced;
    cw_error *error = check_replaced(stream, place, &replaced);
    if (!error && !replaced)
        error = each_piece(file, stream, &place->offset, place->surveyed, read_piece);
    gzclose(stream);
    return error;
}
