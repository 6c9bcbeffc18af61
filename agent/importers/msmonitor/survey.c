/* Who wrote a file, and in what order files belong. */
#include <xxhash.h>

#include "agent/importers/events_layout.h"
#include "agent/importers/msmonitor/known.h"

enum {
    MAX_KNOWN = 1 << 17
};

void cw_msmonitor_init(cw_msmonitor *monitor)
{
    *monitor = (cw_msmonitor){0};
    cw_numbering_init(&monitor->numbering);
    monitor->marks = monitor->ranks = monitor->sizes = CW_MAP(cw_known, 1);
}

void cw_msmonitor_free(cw_msmonitor *monitor)
{
    cw_numbering_free(&monitor->numbering);
    cw_map_free(&monitor->marks);
    cw_map_free(&monitor->ranks);
    cw_map_free(&monitor->sizes);
}

int64_t cw_msmonitor_key(const cw_import_options *options, int64_t value, int64_t more)
{
    int64_t words[] = {cw_symbol_of(options->job), cw_symbol_of(options->attempt_token), value,
                       more};
    return (int64_t)(XXH3_64bits(words, sizeof words) | 1);
}

cw_msmonitor_file cw_msmonitor_file_at(const char *path, const cw_import_options *options)
{
    cw_msmonitor_name name = cw_msmonitor_parse_name(path);
    const char *slash = strrchr(path, '/');
    size_t size = name.pid == CW_NULL ? strlen(path) : slash ? (size_t)(slash - path) : 0;
    return (cw_msmonitor_file){
        .name = name,
        .process = cw_msmonitor_key(options, (int64_t)XXH3_64bits(path, size), name.pid),
        .start_ns = CW_NULL,
        .device = CW_NULL,
        .rank = options->has_rank ? options->rank : CW_NULL,
    };
}

/* An agent may follow rotating files for months. */
static void forget_oldest(cw_map *map)
{
    if (map->items.count < MAX_KNOWN)
        return;
    map->items.count /= 2;
    memcpy(map->items.items, CW_AT(&map->items, cw_known, map->items.count),
           map->items.count * sizeof(cw_known));
    cw_map_reindex(map);
}

static void note_opening(cw_msmonitor_file *file, const cw_json *object,
                         const cw_import_options *options)
{
    file->start_ns = cw_msmonitor_number(object, "startNs");
    file->device = cw_msmonitor_number(object, "deviceId");
    int64_t words[] = {cw_msmonitor_number(object, "endNs"), file->device,
                       cw_msmonitor_number(object, "correlationId")};
    file->opening =
        cw_msmonitor_key(options, file->start_ns, (int64_t)XXH3_64bits(words, sizeof words));
}

/* A process that was not started as a rank says -1, and its device is all that tells it apart. */
static void note_rank(cw_msmonitor_file *file, const cw_json *object)
{
    int64_t rank = cw_or(cw_msmonitor_number(object, "rank"), file->name.rank);
    rank = cw_or(rank, cw_msmonitor_number(object, "device"));
    if (file->rank == CW_NULL && rank < CW_MAX_RANKS)
        file->rank = rank;
}

static void note_sizes(cw_msmonitor *monitor, const cw_json *object, cw_bytes line,
                       const cw_import_options *options)
{
    cw_records records = {0};
    cw_msmonitor_read_groups(object, line, &records);
    CW_EACH (const cw_member, member, &records.of[CW_MEMBER])
        cw_known_set(&monitor->sizes, cw_msmonitor_key(options, member->group, 0), member->size);
    cw_records_free(&records);
}

static bool describes(cw_bytes line)
{
    return memmem(line.data, line.size, "rank_device_map", strlen("rank_device_map")) ||
           memmem(line.data, line.size, "parallel_group_info", strlen("parallel_group_info"));
}

void cw_msmonitor_survey(cw_msmonitor *monitor, cw_msmonitor_file *file, cw_input *input,
                         const cw_import_options *options)
{
    cw_json_line *parser = cw_json_line_new();
    for (cw_bytes line; cw_input_line(input, CW_EVENTS_MAX_LINE_SIZE, &line);) {
        const cw_json *values;
        if (!line.data || (file->opening && !describes(line)) ||
            cw_msmonitor_parse(parser, line, &values))
            continue;
        CW_JSON_EACH (object, values) {
            cw_msmonitor_kind kind = cw_msmonitor_kind_of(object);
            if (kind == CW_MSMONITOR_RANK)
                note_rank(file, object);
            else if (kind == CW_MSMONITOR_GROUPS)
                note_sizes(monitor, object, line, options);
            else if (kind <= CW_MSMONITOR_KERNEL && !file->opening)
                note_opening(file, object, options);
        }
    }
    cw_json_line_free(parser);
    forget_oldest(&monitor->marks);
    forget_oldest(&monitor->ranks);
    int64_t rank = cw_or(file->rank, file->name.rank);
    if (rank != CW_NULL)
        cw_known_set(&monitor->ranks, file->process, rank);
}

bool cw_msmonitor_find_rank(cw_msmonitor *monitor, cw_msmonitor_file *file)
{
    file->rank = cw_or(file->rank, file->name.rank);
    int64_t key = file->name.pid == CW_NULL ? file->opening : file->process;
    file->rank = cw_or(file->rank, cw_known_value(&monitor->ranks, key));
    if (file->rank != CW_NULL && file->opening)
        cw_known_set(&monitor->ranks, file->opening, file->rank);
    return file->rank != CW_NULL;
}

void cw_msmonitor_set_rank(cw_msmonitor *monitor, cw_msmonitor_file *file, int64_t rank)
{
    file->rank = rank;
    cw_known_set(&monitor->ranks, file->process, rank);
}

int cw_msmonitor_compare(const cw_msmonitor_file *a, const cw_msmonitor_file *b)
{
    int order = cw_compare(a->name.stamp, b->name.stamp);
    return order ? order : cw_compare(a->start_ns, b->start_ns);
}
