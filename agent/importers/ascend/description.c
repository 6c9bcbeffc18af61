/* The small files that describe a capture: profiler_info_N.json and profiler_metadata.json from the
 * framework, and device_N/info.json.N from msprof. Their keys differ, so one reader serves all. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/ascend/groups.h"
#include "agent/importers/ascend/names.h"
#include "agent/importers/json_stream.h"
#include "common/memory.h"
#include "proto/limits.h"

typedef struct {
    cw_ascend_import *import;
    cw_ascend_capture *capture;
    cw_ascend_facts facts;
    cw_array versions, settings; /* Lines of name=value. */
    bool is_past_limit;          /* Of the file at hand. */
} description;

static void add_line(cw_array *lines, const char *name, const cw_json *value)
{
    const char *text = !value                         ? NULL
                       : value->type == CW_JSON_TRUE  ? "true"
                       : value->type == CW_JSON_FALSE ? "false"
                                                      : cw_json_text(value);
    if (!text || !*text || strchr(text, '\n'))
        return;
    char *line = cw_format("%s%s=%s", lines->count ? "\n" : "", name, text);
    cw_array_append(lines, line, strlen(line));
    free(line);
}

static const cw_json *field_in(const cw_json *object, const char *outer, const char *inner)
{
    const cw_json *field = cw_json_field(object, outer);
    return field ? cw_json_field(field, inner) : NULL;
}

static void take_settings(description *self, const cw_json *object)
{
    CW_JSON_EACH (field, object) {
        if (field->key.size && strcmp(field->key.data, "rank") != 0)
            add_line(&self->settings, field->key.data, field);
    }
}

static cw_error *take_field(void *context, const cw_json_path *path, const cw_json *value)
{
    description *self = context;
    const char *key = path->depth ? path->keys[0] : "";
    cw_ascend_facts facts = CW_ASCEND_NO_FACTS;
    if (strcmp(key, "rank_id") == 0) {
        facts.rank = cw_json_scaled(value, 0);
    } else if (strcmp(key, "hostname") == 0 && cw_json_text(value) && value->text.size) {
        facts.host = cw_symbols_add(&self->import->names, cw_json_text(value));
    } else if (strcmp(key, "cann_version") == 0) {
        add_line(&self->versions, "cann", value);
    } else if (strcmp(key, "torch_npu_version") == 0) {
        add_line(&self->versions, "torch_npu", value);
    } else if (strcmp(key, "config") == 0) {
        add_line(&self->settings, "profiler_level",
                 field_in(value, "experimental_config", "_profiler_level"));
    } else if (strcmp(key, "end_info") == 0) {
        self->capture->ended_ns = cw_json_scaled(cw_json_field(value, "collectionTimeEnd"), 0);
    } else if (strcmp(key, "ENV_VARIABLES") == 0) {
        take_settings(self, value);
    } else if (strcmp(key, "distributed_args") == 0) {
        take_settings(self, value);
        facts.rank = cw_json_scaled(cw_json_field(value, "rank"), 0);
        facts.world_size = cw_json_scaled(cw_json_field(value, "world_size"), 0);
    } else if (strcmp(key, "parallel_group_info") == 0 && path->depth == 2) {
        cw_ascend_take_group(self->import, &self->capture->places, path->keys[1], value, &facts);
    }
    self->is_past_limit |= facts.rank >= CW_MAX_RANKS || facts.world_size > CW_MAX_RANKS;
    cw_ascend_learn(&self->facts, &facts);
    return NULL;
}

static cw_json_choice choose_field(void *context, const cw_json_path *path, cw_json_type type)
{
    (void)context, (void)type;
    bool is_list = path->depth == 1 && strcmp(path->keys[0], "parallel_group_info") == 0;
    return !path->depth || is_list ? CW_JSON_ENTER : CW_JSON_TAKE;
}

static void read_file(description *self, const cw_claimed_file *file)
{
    cw_input *input = NULL;
    cw_error *damage = NULL;
    cw_error *error = cw_input_open(file->path, 0, &input);
    if (!error)
        error = cw_json_stream(input, &(cw_json_reader){self, choose_field, take_field}, &damage);
    self->import->run->totals.damaged += error || damage;
    if (error || damage)
        CW_ASCEND_WARN(self->import, "%s: %s; groups or settings may be missing", file->name,
                       (error ? error : damage)->message);
    if (self->is_past_limit)
        CW_ASCEND_WARN(self->import,
                       "%s: its rank or world size is past " CW_RANK_LIMIT ", and is ignored",
                       file->name);
    self->is_past_limit = false;
    cw_error_free(error);
    cw_error_free(damage);
    cw_input_close(input);
}

/* Adds the file that matches, unless one like it is listed or it could be another rank's. */
static void look_for(cw_ascend_import *import, cw_ascend_capture *capture, const char *like,
                     const char *pattern)
{
    CW_EACH (const cw_claimed_file, file, &capture->descriptions) {
        if (cw_ascend_is_called(file->path, like))
            return;
    }
    size_t listed = capture->descriptions.count;
    cw_ascend_look_in(import, capture->root, pattern, &capture->descriptions);
    if (capture->descriptions.count > listed + 1)
        capture->descriptions.count = listed;
}

/* msprof keeps each device's binary data in a folder of its own. */
static int64_t only_device_in(cw_ascend_import *import, const char *root)
{
    cw_array folders = {0};
    cw_ascend_look_in(import, root, "{,PROF_*/}device_[0-9]*", &folders);
    int64_t device = folders.count == 1
                         ? cw_ascend_final_number(CW_AT(&folders, cw_claimed_file, 0)->path)
                         : CW_NULL;
    cw_array_free(&folders);
    return device;
}

static void look_around(cw_ascend_import *import, cw_ascend_capture *capture)
{
    cw_array infos = {0};
    cw_ascend_look_in(import, capture->root, "profiler_info*.json{,.gz}", &infos);
    int64_t rank = cw_or(capture->facts.rank, capture->number);
    bool is_own = infos.count <= 1;
    if (infos.count == 1 && rank != CW_NULL)
        is_own =
            cw_or(cw_ascend_stated_rank(CW_AT(&infos, cw_claimed_file, 0)->path), rank) == rank;
    cw_array_free(&infos);

    char *info = is_own || rank == CW_NULL
                     ? cw_strdup("profiler_info*.json{,.gz}")
                     : cw_format("profiler_info_%" PRId64 ".json{,.gz}", rank);
    look_for(import, capture, "profiler_info*", info);
    free(info);
    if (is_own)
        look_for(import, capture, "profiler_metadata*", "profiler_metadata.json{,.gz}");

    if (capture->facts.device == CW_NULL)
        capture->facts.device = only_device_in(import, capture->root);
    if (capture->facts.device == CW_NULL)
        return;
    char *pattern = cw_format("{,PROF_*/}device_%" PRId64 "/info.json.{[0-9],[0-9][0-9]}",
                              capture->facts.device);
    look_for(import, capture, "info.json.*", pattern);
    free(pattern);
}

/* The vendor's own tools take the rank from a file's name before its content. */
static void take_name(description *self, const char *path)
{
    cw_ascend_facts facts = CW_ASCEND_NO_FACTS;
    facts.rank = cw_ascend_stated_rank(path);

    cw_ascend_learn(&self->facts, &facts);
    self->capture->is_single |= cw_ascend_is_called(path, "profiler_info.json");
}

static cw_symbol keep_lines(cw_symbols *names, cw_array *lines)
{
    cw_symbol text =
        lines->count ? cw_symbols_add_bytes(names, lines->items, lines->count) : CW_NULL;
    cw_array_free(lines);
    return text;
}

void cw_ascend_describe(cw_ascend_import *import, cw_ascend_capture *capture)
{
    description self = {import, capture, .facts = CW_ASCEND_NO_FACTS};
    if (capture->root)
        look_around(import, capture);
    CW_EACH (const cw_claimed_file, file, &capture->descriptions)
        take_name(&self, file->path);
    CW_EACH (const cw_claimed_file, file, &capture->descriptions)
        read_file(&self, file);
    cw_ascend_learn(&self.facts, &capture->facts);
    CW_EACH (const cw_ascend_part, part, &capture->parts)
        take_name(&self, CW_AT(&part->files, cw_ascend_file, 0)->path);
    capture->facts = self.facts;
    capture->versions = keep_lines(&import->names, &self.versions);
    capture->settings = keep_lines(&import->names, &self.settings);
}
