/* communication.json, communication_matrix.json, their merged forms, and communication_group.json.
 * The levels above an entry vary with the tool and the year, so each is known by its key. */
#include <string.h>

#include "agent/importers/ascend/formats.h"
#include "agent/importers/ascend/groups.h"
#include "agent/importers/ascend/summary/summary.h"
#include "agent/importers/decimal.h"
#include "agent/importers/json_stream.h"

#define TIMES_KEY "Communication Time Info"
#define CELL_KEY "Transport Type"
#define GROUPS_KEY "comm_group_parallel_info"

enum {
    OPENING_SIZE = 256 /* The outermost keys lie within this. */
};

typedef struct {
    cw_ascend_reading *reading;
    size_t levels_below; /* From an entry's key to the values that are taken. */
    size_t entry_depth;  /* Of the latest entry. */
    cw_summary_matrix matrix;
} reader;

static bool is_step(const char *key)
{
    return strncmp(key, "step", strlen("step")) == 0;
}

static bool is_level(const char *key)
{
    return *key == '(' || is_step(key) || !strcmp(key, "p2p") || !strcmp(key, "collective");
}

static cw_json_choice choose(void *context, const cw_json_path *path, cw_json_type type)
{
    reader *self = context;
    if (type != CW_JSON_OBJECT)
        return CW_JSON_SKIP;
    if (self->entry_depth && path->depth > self->entry_depth)
        return CW_JSON_TAKE;
    self->entry_depth = 0;
    if (!path->depth || is_level(path->keys[path->depth - 1]))
        return CW_JSON_ENTER;
    if (cw_summary_is_total(path->keys[path->depth - 1]))
        return CW_JSON_SKIP;
    self->entry_depth = path->depth;
    return self->levels_below ? CW_JSON_ENTER : CW_JSON_TAKE;
}

static cw_summary_key key_at(const reader *self, const cw_json_path *path)
{
    cw_summary_key key = {CW_NULL, CW_NULL, path->keys[self->entry_depth - 1], NULL};
    for (size_t i = 0; i + 1 < self->entry_depth; i++)
        key.step = is_step(path->keys[i]) ? cw_summary_step(path->keys[i]) : key.step;
    return key;
}

static int64_t ns_of(const cw_json *object, const char *key)
{
    return cw_json_scaled(cw_json_field(object, key), CW_MS_TO_NS);
}

static cw_summary_amount amount_of(const cw_json *object)
{
    return (cw_summary_amount){
        cw_json_scaled(cw_json_field(object, "Transit Size(MB)"), CW_MB_TO_BYTES),
        ns_of(object, "Transit Time(ms)")};
}

static void take_link(cw_ascend_reading *reading, cw_summary_op *op, const cw_json *link)
{
    cw_summary_amount total = amount_of(link);
    const cw_json *sizes = cw_json_field(link, "Size Distribution");
    if (!sizes || sizes->span == 1) {
        cw_summary_add_traffic(reading, op, link->key.data, total, CW_NULL, CW_NULL, CW_NULL);
        return;
    }
    CW_JSON_EACH (packets, sizes) {
        const cw_json *count = packets->span > 1 ? packets + 1 : packets;
        const cw_json *time = packets->span > 2 ? packets + 2 : NULL;
        if (cw_json_scaled(count, 0) > 0)
            cw_summary_add_traffic(reading, op, link->key.data, total,
                                   cw_decimal_scaled(packets->key, CW_MB_TO_BYTES),
                                   cw_json_scaled(count, 0), cw_json_scaled(time, CW_MS_TO_NS));
    }
}

static int64_t integer_of(const char *text, size_t size)
{
    return cw_decimal_scaled((cw_bytes){text, size}, 0);
}

static cw_error *take_operator(void *context, const cw_json_path *path, const cw_json *entry)
{
    reader *self = context;
    cw_summary_key key = key_at(self, path);
    const char *last = path->keys[path->depth - 1];
    key.rank = self->levels_below ? integer_of(last, strlen(last)) : CW_NULL;
    const cw_json *info = cw_json_field(entry, TIMES_KEY);
    info = info ? info : entry;
    cw_summary_times times = {
        .start_ns = cw_json_scaled(cw_json_field(info, "Start Timestamp(us)"), CW_US_TO_NS),
        .elapsed_ns = ns_of(info, "Elapse Time(ms)"),
        .transit_ns = ns_of(info, "Transit Time(ms)"),
        .wait_ns = ns_of(info, "Wait Time(ms)"),
        .sync_ns = ns_of(info, "Synchronization Time(ms)"),
    };
    cw_summary_op op;
    const cw_json *links = cw_json_field(entry, "Communication Bandwidth Info");
    if (!cw_summary_add_op(self->reading, &key, &times, &op) || !links)
        return NULL;
    CW_JSON_EACH (link, links)
        take_link(self->reading, &op, link);
    cw_summary_end_op(self->reading, &op);
    return NULL;
}

static cw_error *take_cell(void *context, const cw_json_path *path, const cw_json *entry)
{
    reader *self = context;
    const char *ends = path->keys[path->depth - 1], *dash = strchr(ends, '-');
    cw_summary_key key = key_at(self, path);
    cw_summary_cell cell = {
        .src = dash ? integer_of(ends, (size_t)(dash - ends)) : CW_NULL,
        .dst = dash ? integer_of(dash + 1, strlen(dash + 1)) : CW_NULL,
        .link = cw_json_text(cw_json_field(entry, CELL_KEY)),
        .op_name = cw_json_text(cw_json_field(entry, "Op Name")),
        .amount = amount_of(entry),
    };
    cw_summary_add_cell(&self->matrix, &key, &cell);
    return NULL;
}

static cw_error *stream_file(cw_ascend_reading *reading, const cw_json_reader *json)
{
    cw_input *input;
    CW_TRY(cw_input_open(reading->files->path, 0, &input));
    cw_error *damage, *error = cw_json_stream(input, json, &damage);
    const cw_error *cause = cw_input_trouble(input) ? cw_input_trouble(input) : damage;
    if (cause)
        cw_ascend_damage(reading, reading->files, "%s", cause->message);
    cw_error_free(damage);
    cw_input_close(input);
    return error;
}

static cw_error *read_operators(cw_ascend_reading *reading)
{
    return stream_file(reading,
                       &(cw_json_reader){&(reader){.reading = reading}, choose, take_operator});
}

static cw_error *read_merged_operators(cw_ascend_reading *reading)
{
    reader self = {reading, .levels_below = 1};
    return stream_file(reading, &(cw_json_reader){&self, choose, take_operator});
}

static cw_error *read_cells(cw_ascend_reading *reading, bool is_merged)
{
    reader self = {reading, 1, .matrix = cw_summary_begin_matrix(reading, is_merged)};
    cw_error *error = stream_file(reading, &(cw_json_reader){&self, choose, take_cell});
    cw_summary_end_matrix(&self.matrix);
    return error;
}

static cw_error *read_matrix(cw_ascend_reading *reading)
{
    return read_cells(reading, false);
}

static cw_error *read_merged_matrix(cw_ascend_reading *reading)
{
    return read_cells(reading, true);
}

static cw_json_choice choose_group(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context, (void)type;
    if (path->depth && strcmp(path->keys[0], GROUPS_KEY) != 0)
        return CW_JSON_SKIP;
    return path->depth < 2 ? CW_JSON_ENTER : CW_JSON_TAKE;
}

static cw_error *take_group(void *reading, const cw_json_path *path, const cw_json *entry)
{
    (void)path;
    const cw_json *members = cw_json_field(entry, "rank_set");
    if (!members)
        return NULL;
    cw_array ranks = {0};
    CW_JSON_EACH (member, members)
        *CW_PUSH(&ranks, int64_t) = cw_json_scaled(member, 0);
    cw_ascend_list_group(reading, cw_json_text(cw_json_field(entry, "group_name")),
                         cw_json_text(cw_json_field(entry, "group_id")),
                         cw_json_text(cw_json_field(entry, "pg_name")), &ranks);
    return NULL;
}

static cw_error *read_group_list(cw_ascend_reading *reading)
{
    return stream_file(reading, &(cw_json_reader){reading, choose_group, take_group});
}

static const char *find(cw_bytes text, const char *word)
{
    return memmem(text.data, text.size < OPENING_SIZE ? text.size : OPENING_SIZE, word,
                  strlen(word));
}

/* A merged file has a set of ranks, or in older ones "p2p", above its steps. */
static bool is_merged(cw_bytes head)
{
    const char *p2p = find(head, "\"p2p\""), *step = find(head, "\"step");
    return find(head, "\"(") || (p2p && step && p2p < step);
}

static bool has_operators(cw_bytes head)
{
    return cw_ascend_object_mentions(head, "\"" TIMES_KEY "\"");
}

static bool has_cells(cw_bytes head)
{
    return cw_ascend_object_mentions(head, "\"" CELL_KEY "\"") &&
           cw_ascend_object_mentions(head, "\"Transit Size(MB)\"");
}

static bool recognise_operators(cw_bytes head)
{
    return has_operators(head) && !is_merged(head);
}

static bool recognise_merged_operators(cw_bytes head)
{
    return has_operators(head) && is_merged(head);
}

static bool recognise_matrix(cw_bytes head)
{
    return has_cells(head) && !is_merged(head);
}

static bool recognise_merged_matrix(cw_bytes head)
{
    return has_cells(head) && is_merged(head);
}

static bool recognise_group_list(cw_bytes head)
{
    return cw_ascend_object_mentions(head, "\"" GROUPS_KEY "\"") ||
           (cw_ascend_object_mentions(head, "\"collective\": [") && find(head, "\"collective\""));
}

const cw_ascend_format cw_ascend_operations_format = {CW_ORIGIN_SUMMARY, recognise_operators, NULL,
                                                      read_operators};
const cw_ascend_format cw_ascend_merged_operations_format = {
    CW_ORIGIN_MERGED, recognise_merged_operators, NULL, read_merged_operators};
const cw_ascend_format cw_ascend_matrix_format = {CW_ORIGIN_SUMMARY, recognise_matrix, NULL,
                                                  read_matrix};
const cw_ascend_format cw_ascend_merged_matrix_format = {CW_ORIGIN_MERGED, recognise_merged_matrix,
                                                         NULL, read_merged_matrix};
const cw_ascend_format cw_ascend_group_list_format = {CW_ORIGIN_MERGED, recognise_group_list, NULL,
                                                      read_group_list};
