#include "agent/importers/ascend/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/ascend/groups.h"
#include "common/memory.h"

enum {
    MAX_WARNINGS = 5
};

static cw_ascend_place *place_in(cw_ascend_reading *reading, cw_symbol group)
{
    cw_map *places = &reading->part->places;
    size_t known = places->items.count;
    cw_ascend_place *place = cw_ascend_place_in(places, group, CW_NULL);
    if (places->items.count != known)
        cw_symbols_copy(&reading->import->names, reading->symbols, group);
    return place;
}

static void note_operation(cw_ascend_reading *reading, const cw_op *op, int64_t rank,
                           const cw_symbols *symbols)
{
    cw_ascend_extend(&reading->part->extent,
                     &(cw_ascend_extent){op->start_ns, op->end_ns, op->step, op->step});
    cw_symbols_copy(&reading->import->names, symbols, op->group);
    cw_ascend_place_in(&reading->part->places, op->group, rank);
    reading->covers |= CW_COVERS_COLLECTIVES | CW_COVERS_P2P;
}

static void note_record(cw_ascend_reading *reading, cw_kind kind, const void *record)
{
    cw_ascend_extent *extent = &reading->part->extent;
    if (kind == CW_TASK) {
        reading->part->task_count++;
        reading->covers |= CW_COVERS_TRANSFERS;
    } else if (kind == CW_COMPUTE) {
        const cw_compute *work = record;
        cw_ascend_extend(extent,
                         &(cw_ascend_extent){work->start_ns, work->end_ns, work->step, work->step});
        reading->covers |= CW_COVERS_COMPUTE;
    } else if (kind == CW_STEP || kind == CW_REPORTED) {
        int64_t step =
            kind == CW_STEP ? ((const cw_step *)record)->step : ((const cw_reported *)record)->step;
        cw_ascend_extend(extent, &(cw_ascend_extent){CW_NULL, CW_NULL, step, step});
        reading->covers |= step == CW_NULL ? 0 : CW_COVERS_STEPS;
    }
}

void cw_ascend_add(cw_ascend_reading *reading, cw_kind kind, const void *record)
{
    cw_ascend_add_from(reading, kind, record, reading->symbols);
}

void cw_ascend_add_from(cw_ascend_reading *reading, cw_kind kind, const void *record,
                        const cw_symbols *symbols)
{
    cw_ascend_part *part = reading->part;
    union {
        cw_record head;
        cw_process process;
        cw_op op;
        cw_task task;
        cw_reported figure;
    } copy;
    memcpy(&copy, record, cw_row_size(cw_kind_schema(kind)));
    bool is_merged = cw_ascend_is_merged(part->form);
    copy.head.rank = is_merged ? copy.head.rank : 0;
    const char *fault = cw_record_fault(kind, &copy);
    if (fault) {
        cw_ascend_skip(reading, reading->files, "an entry is left out: %s", fault);
        return;
    }
    cw_ascend_topic topic = cw_ascend_topic_of(kind, &copy);
    if (topic < CW_TOPIC_COUNT)
        part->counts[topic]++;
    if (kind == CW_OP)
        note_operation(reading, &copy.op, is_merged ? copy.head.rank : CW_NULL, symbols);
    else
        note_record(reading, kind, &copy);
    cw_draft_add(&part->draft, kind, &copy, symbols);
}

cw_symbol cw_ascend_group_by_suffix(cw_ascend_reading *reading, const char *suffix)
{
    cw_symbol group = cw_symbols_add(reading->symbols, suffix);
    if (!cw_ascend_is_merged(reading->part->form))
        place_in(reading, group);
    return group;
}

void cw_ascend_member(cw_ascend_reading *reading, cw_symbol group, int64_t local_rank, int64_t size)
{
    cw_ascend_place *place = place_in(reading, group);
    if (local_rank >= 0 && local_rank < CW_MAX_RANKS)
        place->local_rank = cw_or(place->local_rank, local_rank);
    if (size > 0 && size <= CW_MAX_RANKS)
        place->size = cw_max(place->size, size);
}

void cw_ascend_describe_groups(cw_ascend_reading *reading, cw_bytes json)
{
    cw_ascend_read_group_info(reading->import, &reading->part->places, json, &reading->facts);
}

bool cw_ascend_reads_device(cw_ascend_reading *reading, int64_t device)
{
    reading->facts.device = cw_or(reading->facts.device, device);
    if (device == CW_NULL || device == reading->facts.device)
        return true;
    CW_EACH (const int64_t, other, &reading->part->other_devices) {
        if (*other == device)
            return false;
    }
    *CW_PUSH(&reading->part->other_devices, int64_t) = device;
    return false;
}

__attribute__((format(printf, 2, 0))) static char *about(const cw_ascend_file *file,
                                                         const char *format, va_list args)
{
    char *text = cw_vformat(format, args), *message = cw_format("%s: %s", file->name, text);
    free(text);
    return message;
}

/* Takes over `message`. */
static void warn(cw_ascend_reading *reading, char *message)
{
    if (reading->warnings++ < MAX_WARNINGS)
        CW_ASCEND_WARN(reading->import, "%s", message);
    free(message);
}

void cw_ascend_damage(cw_ascend_reading *reading, const cw_ascend_file *file, const char *format,
                      ...)
{
    va_list args;
    va_start(args, format);
    *CW_PUSH(&reading->part->damage, char *) = about(file, format, args);
    va_end(args);
}

void cw_ascend_skip(cw_ascend_reading *reading, const cw_ascend_file *file, const char *format, ...)
{
    reading->part->skipped++;
    va_list args;
    va_start(args, format);
    warn(reading, about(file, format, args));
    va_end(args);
}

void cw_ascend_warn(cw_ascend_reading *reading, const cw_ascend_file *file, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    warn(reading, about(file, format, args));
    va_end(args);
}

static void forget_records(cw_ascend_part *part)
{
    memset(part->counts, 0, sizeof part->counts);
    part->task_count = part->skipped = part->draft.blocks.count = 0;
    part->extent = CW_ASCEND_NO_EXTENT;
    cw_map_clear(&part->places);
}

void cw_ascend_read_part(cw_ascend_import *import, cw_ascend_part *part, int64_t device)
{
    cw_symbols symbols = {0};
    cw_ascend_reading reading = {
        .files = part->files.items,
        .file_count = part->files.count,
        .symbols = &symbols,
        .facts = {CW_NULL, device, CW_NULL, CW_NULL},
        .import = import,
        .part = part,
    };
    part->was_read = true;
    part->draft = (cw_draft){.file = import->drafts};
    cw_error *error = part->form->format->read(&reading);
    cw_draft_flush(&part->draft);

    if (error) {
        forget_records(part);
        cw_ascend_damage(&reading, reading.files, "%s", error->message);
    }
    if (reading.warnings > MAX_WARNINGS)
        CW_ASCEND_WARN(import, "%s: %" PRIu64 " more warnings not shown", reading.files->name,
                       reading.warnings - MAX_WARNINGS);
    part->facts = reading.facts;
    part->covers = reading.covers;
    cw_symbols_copy(&import->names, &symbols, reading.facts.host);
    cw_symbols_free(&symbols);
    cw_error_free(error);
}

cw_ascend_capture cw_ascend_read_aside(cw_ascend_import *import, const cw_ascend_form *form,
                                       cw_ascend_file file)
{
    cw_ascend_capture aside = {0};
    cw_ascend_part *part = cw_ascend_add_part(&aside, form);
    *CW_PUSH(&part->files, cw_ascend_file) = file;
    cw_ascend_read_part(import, part, CW_NULL);
    return aside;
}
