/* Turns the chosen drafts into batches. A source's id covers all that shapes its records, so the
 * same import is trimmed away as a whole, and a different one never is. */
#include <xxhash.h>

#include "agent/importers/ascend/capture.h"
#include "agent/importers/ascend/groups.h"
#include "agent/importers/ascend/vocabulary.h"
#include "common/memory.h"

/* What a rank's own files give. */
typedef struct {
    int64_t rank;
    int64_t topics; /* Which a merged file then does not. */

} own_topics;

typedef struct {
    cw_ascend_import *import;
    cw_map common_aliases;
    cw_map listed_rosters;
    cw_map own; /* own_topics */
    const cw_ascend_capture *capture;
    cw_map aliases;
} sender;

static uint64_t hash_items(const cw_map *map, uint64_t seed)
{
    return XXH3_64bits_withSeed(map->items.items, map->items.count * map->item_size, seed);
}

static uint64_t source_of(const sender *self, cw_origin origin, uint64_t content)
{
    uint64_t words[] = {origin, content};
    return XXH3_64bits_withSeed(words, sizeof words, self->import->run->seed) | 1;
}

static cw_reading begin(const sender *self, cw_origin origin, uint64_t content)
{
    cw_import_run *run = self->import->run;
    return (cw_reading){
        .options = run->options,
        .totals = &run->totals,
        .source = source_of(self, origin, content),
        .origin = origin,
    };
}

static cw_error *end(cw_reading *reading, cw_error *error)
{
    error = error ? error : cw_reading_finish(reading);
    cw_reading_free(reading);
    return error;
}

static bool is_wanted(const sender *self, const cw_ascend_part *part, cw_kind kind,
                      const cw_record *record)
{
    cw_ascend_topic topic = cw_ascend_topic_of(kind, record);
    const own_topics *own =
        self->capture->is_merged ? cw_map_find(&self->own, &record->rank) : NULL;
    return topic == CW_TOPIC_COUNT || part->chosen & ~(own ? own->topics : 0) & 1u << topic;
}

static cw_symbol *group_of(cw_kind kind, void *record)
{
    return kind == CW_OP         ? &((cw_op *)record)->group
           : kind == CW_TASK     ? &((cw_task *)record)->group
           : kind == CW_REPORTED ? &((cw_reported *)record)->group
                                 : NULL;
}

/* Some counts are one member's share, and only a list of members gives a group's true size. */
static void fill_in_bytes(const cw_ascend_capture *capture, cw_op *op, const cw_symbols *symbols)
{
    if (op->bytes != CW_NULL || op->count == CW_NULL)
        return;
    int64_t key[] = {op->group, CW_NULL};
    const cw_ascend_place *place = cw_map_find(&capture->places, key);
    CW_EACH (const cw_ascend_part, part, &capture->parts)
        place = place && place->roster != CW_NULL ? place : cw_map_find(&part->places, key);
    if (place && place->roster != CW_NULL)
        op->bytes =
            cw_ascend_bytes(op->type, op->count, cw_symbols_text(symbols, op->dtype), place->size);
}

/* Whether its kernels are whole and go with operations that are not. Time in the lost operations
 * would then pass for free time. */
static bool outlasts_operations(const cw_ascend_capture *capture, const cw_ascend_part *part)
{
    CW_EACH (const cw_ascend_part, other, &capture->parts) {
        if (other != part && other->chosen & CW_OF_OPERATIONS && other->damage.count)
            return part->chosen & CW_OF_COMPUTE;
    }
    return false;
}

static cw_error *doubt_window(cw_compute window, const cw_symbols *symbols, cw_reading *reading)
{
    if (window.form != CW_COMPUTE_WINDOW)
        return NULL;
    window.form = CW_COMPUTE_UNSEEN;
    return cw_reading_add(reading, reading->added, CW_COMPUTE, &window, symbols);
}

static cw_error *send_block(const sender *self, const cw_ascend_part *part, cw_records *records,
                            cw_reading *reading)
{
    bool is_in_doubt = outlasts_operations(self->capture, part);
    CW_EACH (const cw_ascend_alias, alias, &self->aliases.items)
        cw_symbols_copy(&records->symbols, &self->import->names, alias->group);
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < records->of[kind].count; i++) {
            cw_record *record = cw_records_at(records, kind, i);
            if (!is_wanted(self, part, kind, record))
                continue;
            record->rank = cw_or(self->capture->rank, record->rank);
            cw_symbol *group = group_of(kind, record);
            if (group)
                *group = cw_ascend_unalias(&self->aliases, *group);
            if (kind == CW_OP)
                fill_in_bytes(self->capture, (cw_op *)record, &records->symbols);
            CW_TRY(cw_reading_add(reading, reading->added, kind, record, &records->symbols));
            if (kind == CW_COMPUTE && is_in_doubt)
                CW_TRY(doubt_window(*(cw_compute *)record, &records->symbols, reading));
        }
    }
    return NULL;
}

static bool has_bare_groups(const sender *self)
{
    CW_EACH (const cw_ascend_alias, alias, &self->aliases.items) {
        if (alias->group == alias->suffix)
            return true;
    }
    return false;
}

/* What is incomplete ranks lower, so that a later import of the same, completed, replaces it. */
static cw_origin origin_of(const sender *self, const cw_ascend_part *part)
{
    cw_origin origin = part->form->format->origin;
    if (part->damage.count)
        return CW_ORIGIN_DAMAGED;
    return origin == CW_ORIGIN_TRACE && has_bare_groups(self) ? CW_ORIGIN_BARE_TRACE : origin;
}

static uint64_t content_of(const sender *self, const cw_ascend_part *part)
{
    const cw_ascend_capture *capture = self->capture;
    uint64_t words[] = {
        part->draft.digest,
        cw_symbol_of(part->form->names),
        part->chosen,
        outlasts_operations(capture, part),
        capture->rank,
        hash_items(&capture->places, 0),
        hash_items(&self->aliases, 0),
        capture->is_merged ? hash_items(&self->own, 0) : 0,
    };
    return XXH3_64bits(words, sizeof words);
}

static cw_error *send_part(const sender *self, const cw_ascend_part *part)
{
    cw_reading reading = begin(self, origin_of(self, part), content_of(self, part));
    cw_records records = {0};
    cw_error *error = NULL;
    for (size_t i = 0; i < part->draft.blocks.count && !error; i++) {
        error = cw_draft_load(&part->draft, i, &records);
        error = error ? error : send_block(self, part, &records, &reading);
    }
    cw_records_free(&records);
    self->import->run->totals.files += reading.added ? part->files.count : 0;
    return end(&reading, error);
}

static void add_process(sender *self, cw_records *records)
{
    const cw_ascend_capture *capture = self->capture;
    cw_process *process = cw_records_add(records, CW_PROCESS);
    process->rank = capture->rank;
    process->device = capture->facts.device;
    process->host = capture->facts.host;
    if (capture->rank < capture->facts.world_size)
        process->world_size = capture->facts.world_size;
    process->collector = cw_symbols_add(&self->import->names, "ascend");
    process->versions = capture->versions;
    process->settings = capture->settings;
    process->covers = 0;
    CW_EACH (const cw_ascend_part, part, &capture->parts)
        process->covers |= part->chosen ? part->covers : 0;
}

/* A merged file's loss is put down to its lowest rank. */
static int64_t rank_of_loss(const cw_ascend_capture *capture, const cw_ascend_part *part)
{
    int64_t rank = capture->rank;
    CW_EACH (const cw_ascend_place, place, &part->places.items)
        rank = cw_min(rank, place->rank);
    return cw_or(rank, 0);
}

static void add_loss(sender *self, const cw_ascend_part *part, const char *reason, uint64_t count,
                     cw_records *records)
{
    if (!count)
        return;
    cw_loss *loss = cw_records_add(records, CW_LOSS);
    loss->rank = rank_of_loss(self->capture, part);
    /* The engine voids it when the records of this source are replaced. */
    loss->source = (int64_t)source_of(self, origin_of(self, part), content_of(self, part));
    loss->reason = cw_symbols_add(&self->import->names, reason);
    loss->count = (int64_t)count;
}

static void tell_damage(sender *self, const cw_ascend_part *part, cw_records *records)
{
    const char *outcome = part->is_replaced ? "the capture's other files are used instead"
                          : part->chosen    ? "what can be read of it is kept"
                                            : "nothing of it is used";
    CW_EACH (char *const, message, &part->damage)
        CW_ASCEND_WARN(self->import, "%s; %s", *message, outcome);
    self->import->run->totals.damaged += part->damage.count;
    if (part->is_replaced)
        return;
    self->import->run->totals.skipped += part->skipped;
    add_loss(self, part, "damaged file", part->damage.count, records);
    add_loss(self, part, "bad entry", part->skipped, records);
}

static cw_error *send_definitions(sender *self, const cw_records *records)
{
    const cw_ascend_part *best = self->capture->parts.count ? self->capture->parts.items : NULL;
    cw_reading reading = begin(self, best ? best->form->format->origin : CW_ORIGIN_SUMMARY,
                               cw_records_digest(records, 0));
    cw_error *error = NULL;
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < records->of[kind].count && !error; i++)
            error = cw_reading_add(&reading, reading.added, kind, cw_records_at(records, kind, i),
                                   &self->import->names);
    }
    return end(&reading, error);
}

/* Everything but its events. */
static cw_error *introduce(sender *self, bool import_has_data)
{
    const cw_ascend_capture *capture = self->capture;
    cw_records records = {0};
    CW_EACH (const cw_ascend_part, part, &capture->parts)
        tell_damage(self, part, &records);
    if (!capture->is_merged)
        add_process(self, &records);
    cw_ascend_list_members(self->import, capture, &self->aliases, &self->listed_rosters, &records);
    /* Damage alone makes no job. */
    cw_error *error =
        import_has_data || records.of[CW_MEMBER].count ? send_definitions(self, &records) : NULL;
    /* Otherwise they are counted with their events. */
    if (!cw_ascend_topics_given(capture, false) && records.of[CW_MEMBER].count)
        self->import->run->totals.files += capture->descriptions.count + capture->parts.count;
    cw_records_free(&records);
    return error;
}

static cw_error *send_capture(sender *self, const cw_ascend_capture *capture, bool import_has_data)
{
    self->capture = capture;
    self->aliases = cw_ascend_aliases_of(self->import, capture, &self->common_aliases);
    cw_error *error = introduce(self, import_has_data);
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        if (part->chosen && !error)
            error = send_part(self, part);
    }
    cw_map_free(&self->aliases);
    return error;
}

/* A rank's damaged file gives way to a merged one that is whole, and has all that it had. */
static void yield_to_merged(cw_ascend_import *import, cw_ascend_capture *capture)
{
    unsigned whole = 0;
    CW_EACH (const cw_ascend_capture, merged, &import->captures) {
        bool has_rank = false;
        if (!merged->is_merged || merged->is_dropped)
            continue;
        CW_EACH (const cw_ascend_part, part, &merged->parts) {
            CW_EACH (const cw_ascend_place, place, &part->places.items)
                has_rank |= place->rank == capture->rank && part->chosen;
        }
        whole |= has_rank ? cw_ascend_topics_given(merged, true) : 0;
    }
    CW_EACH (cw_ascend_part, part, &capture->parts) {
        if (part->damage.count && !(part->form->topics & ~whole)) {
            part->chosen = 0;
            part->is_replaced = true;
        }
    }
}

static bool has_damage(const cw_ascend_capture *capture)
{
    CW_EACH (const cw_ascend_part, part, &capture->parts) {
        if (part->damage.count && !part->is_replaced)
            return true;
    }
    return false;
}

cw_error *cw_ascend_send(cw_ascend_import *import)
{
    sender self = {import, cw_ascend_common_aliases(import), CW_MAP(int64_t[2], 2),
                   .own = CW_MAP(own_topics, 1)};
    bool has_data = import->run->totals.records > 0;
    CW_EACH (cw_ascend_capture, capture, &import->captures) {
        if (capture->is_dropped)
            continue;
        if (!capture->is_merged && has_damage(capture))
            yield_to_merged(import, capture);
        unsigned topics = cw_ascend_topics_given(capture, false);
        has_data |= topics != 0;
        if (!capture->is_merged)
            ((own_topics *)cw_map_insert(&self.own, &capture->rank, NULL))->topics |= topics;
    }
    cw_error *error = NULL;
    CW_EACH (const cw_ascend_capture, capture, &import->captures) {
        if (!capture->is_dropped && !error)
            error = send_capture(&self, capture, has_data);
    }
    cw_map_free(&self.common_aliases);
    cw_map_free(&self.listed_rosters);
    cw_map_free(&self.own);
    return error;
}
