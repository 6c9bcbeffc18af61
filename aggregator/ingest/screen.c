#include "aggregator/ingest/screen.h"

#include <string.h>

#include "common/log.h"
#include "proto/limits.h"

static void set_lost(cw_catalog *catalog, cw_lost *lost, int64_t count)
{
    if (lost->count != count)
        cw_catalog_touch(catalog, lost);
    lost->count = count;
}

void cw_screen_loss(cw_catalog *catalog, const cw_loss *loss, const cw_symbols *symbols)
{
    const char *reason = cw_symbols_text(symbols, loss->reason);
    cw_lost *lost = cw_catalog_lost(catalog, loss->rank, loss->source, reason ? reason : "unknown");
    if (loss->count < lost->count)
        return;
    int64_t by_ns =
        loss->count > lost->count ? loss->start_ns : cw_min(lost->by_ns, loss->start_ns);
    if (lost->by_ns != by_ns)
        cw_catalog_touch(catalog, lost);
    lost->by_ns = by_ns;
    set_lost(catalog, lost, loss->count);
}

static void count_unusable(cw_catalog *catalog, const cw_logged_batch *batch, int64_t count,
                           const char *why)
{
    cw_lost *lost = cw_catalog_lost(catalog, batch->rank, batch->source, "unusable");
    if (!lost->count)
        cw_log(CW_LOG_WARNING, "job %s, rank %ld: records cannot be used: %s", batch->job,
               (long)batch->rank, why);
    /* A batch without positions may come again, and must not count twice. */
    set_lost(catalog, lost,
             batch->fresh.count ? cw_sum(lost->count, count) : cw_max(lost->count, count));
}

static cw_symbol group_of(cw_kind kind, const void *record)
{
    return kind == CW_MEMBER     ? ((const cw_member *)record)->group
           : kind == CW_OP       ? ((const cw_op *)record)->group
           : kind == CW_TASK     ? ((const cw_task *)record)->group
           : kind == CW_REPORTED ? ((const cw_reported *)record)->group
                                 : CW_NULL;
}

static bool is_at_a_limit(const cw_catalog *catalog)
{
    return catalog->groups.items.count >= CW_MAX_GROUPS ||
           catalog->memberships.items.count >= CW_MAX_DEFINITIONS ||
           catalog->routes.items.count >= CW_MAX_DEFINITIONS ||
           catalog->losses.items.count >= CW_MAX_DEFINITIONS;
}

static const char *excess_of(const cw_catalog *catalog, cw_kind kind, const cw_record *record)
{
    cw_symbol group = group_of(kind, record);
    if (group != CW_NULL && catalog->groups.items.count >= CW_MAX_GROUPS &&
        !cw_map_find(&catalog->groups, &group))
        return "past the limit of 1048576 groups";
    if (group != CW_NULL && catalog->memberships.items.count >= CW_MAX_DEFINITIONS &&
        !cw_catalog_find_membership(catalog, group, record->rank))
        return "past the limit of 4194304 memberships";
    if (kind == CW_ROUTE && catalog->routes.items.count >= CW_MAX_DEFINITIONS)
        return "past the limit of 4194304 routes";
    if (kind == CW_LOSS && catalog->losses.items.count >= CW_MAX_DEFINITIONS)
        return "past the limit of 4194304 counts of losses";
    return NULL;
}

/* The catalog grows only after the whole batch is screened, so one batch may overshoot. */
static bool has_room(cw_catalog *catalog, const cw_logged_batch *batch, cw_kind kind,
                     const void *record)
{
    const char *excess = excess_of(catalog, kind, record);
    if (!excess)
        return true;
    cw_lost *lost = cw_catalog_lost(catalog, batch->rank, batch->source, excess);
    if (!lost->count)
        cw_log(CW_LOG_WARNING, "job %s, rank %ld: records are dropped: the attempt is %s",
               batch->job, (long)batch->rank, excess);
    set_lost(catalog, lost, lost->count + 1);
    return false;
}

static void decode_batch(cw_catalog *catalog, const cw_logged_batch *batch, unsigned kinds,
                         cw_records *records)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        records->of[kind].count = 0;
    cw_error *error = batch->block_size
                          ? cw_records_decode_kinds(batch->block, batch->block_size,
                                                    CW_MAX_BATCH_RECORDS, kinds, records)
                          : NULL;
    if (error)
        count_unusable(catalog, batch, cw_max(1, cw_ranges_size(&batch->fresh)), error->message);
    cw_error_free(error);

    bool is_crowded = is_at_a_limit(catalog);
    cw_range first = batch->fresh.count ? *CW_AT(&batch->fresh, cw_range, 0) : (cw_range){0};
    int64_t unusable = 0;
    const char *why = NULL;
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        if (!records->of[kind].count)
            continue;
        size_t kept = 0, size = cw_row_size(cw_kind_schema(kind));
        char *rows = records->of[kind].items;
        for (size_t i = 0; i < records->of[kind].count; i++) {
            cw_record *record = (cw_record *)(rows + i * size);
            bool is_in_first = record->position >= first.first && record->position < first.end;
            if (!is_in_first && batch->fresh.count && record->position != CW_NULL &&
                !cw_ranges_contain(&batch->fresh, record->position))
                continue;
            const char *fault = cw_record_fault(kind, record);
            if (fault) {
                why = fault;
                unusable++;
                continue;
            }
            if (is_crowded && !has_room(catalog, batch, kind, record))
                continue;
            record->position = CW_NULL;
            if (!batch->incarnation || !cw_origin_is_collector(record->origin))
                record->origin = batch->origin;
            if (kept++ != i)
                memcpy(rows + (kept - 1) * size, record, size);
        }
        records->of[kind].count = kept;
    }
    if (unusable)
        count_unusable(catalog, batch, unusable, why);
}

/* Gaps close when late batches arrive, so this loss alone may shrink. */
static void note_gaps(cw_catalog *catalog, const cw_logged_batch *batch)
{
    static const char reason[] = "not delivered";
    if (batch->missing || cw_map_find(&catalog->losses, (int64_t[]){batch->rank, batch->source,
                                                                    cw_symbol_of(reason)}))
        set_lost(catalog, cw_catalog_lost(catalog, batch->rank, batch->source, reason),
                 batch->missing);
}

void cw_screen_batch(cw_catalog *catalog, const cw_logged_batch *batch, unsigned kinds,
                     cw_records *records)
{
    if (batch->fresh.count)
        note_gaps(catalog, batch);
    decode_batch(catalog, batch, kinds, records);
}
