#include "agent/importers/rapidsmpf/statistics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "agent/importers/rapidsmpf/forms.h"
#include "agent/importers/reading.h"
#include "common/clock.h"
#include "common/memory.h"

#define SOURCE_LIFE_NS (10 * CW_SECOND)

enum {
    HEAD_SIZE = 1 << 20,
    MAX_WARNINGS = 20,
    MAX_QUOTED_SIZE = 200,
};

typedef struct {
    int64_t rank, digest;
    int64_t count;
} occurrence;

bool cw_statistics_recognise(cw_bytes head)
{
    return head.size && (cw_statistics_json_recognise(head) || cw_statistics_text_recognise(head));
}

void cw_statistics_read(cw_input *input, cw_statistics *statistics)
{
    *statistics = (cw_statistics){0};
    statistics->is_text = !cw_statistics_json_recognise(cw_input_peek(input, HEAD_SIZE));
    (statistics->is_text ? cw_statistics_text_read : cw_statistics_json_read)(input, statistics);
    if (cw_input_trouble(input)) {
        cw_error_free(statistics->damage);
        statistics->damage = cw_error_copy(cw_input_trouble(input));
    }
}

void cw_statistics_free(cw_statistics *statistics)
{
    cw_statistics_drop(statistics, 0);
    cw_array_free(&statistics->snapshots);
    cw_symbols_free(&statistics->symbols);
    CW_EACH (char *, warning, &statistics->warnings)
        free(*warning);
    cw_array_free(&statistics->warnings);
    cw_error_free(statistics->damage);
    *statistics = (cw_statistics){0};
}

void cw_statistics_warn(const cw_statistics *statistics, const char *name,
                        const cw_import_options *options)
{
    CW_EACH (char *, warning, &statistics->warnings)
        cw_import_warn(options, "%s%s", name, *warning);
    if (statistics->skipped > MAX_WARNINGS)
        cw_import_warn(options, "%s: %" PRIu64 " entries skipped in all", name,
                       statistics->skipped);
    if (statistics->damage && statistics->snapshots.count)
        cw_import_warn(options, "%s: %s; what came before is kept", name,
                       statistics->damage->message);
    else if (statistics->damage)
        cw_import_warn(options, "%s: skipped: %s", name, statistics->damage->message);
}

uint64_t cw_snapshot_digest(const cw_stats_snapshot *snapshot)
{
    const cw_array *counters = &snapshot->counters;
    uint64_t stated =
        XXH3_64bits((int64_t[]){snapshot->rank, snapshot->time_ns}, 2 * sizeof stated);
    return XXH3_64bits_withSeed(counters->items, counters->count * sizeof(cw_counter), stated);
}

int64_t cw_modified_ns(const struct stat *status)
{
    int64_t latest_s = CW_MAX_TIME_NS / CW_SECOND - 2;
    return cw_min(cw_max(status->st_mtim.tv_sec, 0), latest_s) * CW_SECOND +
           status->st_mtim.tv_nsec;
}

cw_snapshot_place cw_snapshot_place_of(const cw_statistics *statistics, size_t index, int64_t rank,
                                       int64_t modified_ns, cw_map *seen)
{
    const cw_stats_snapshot *snapshot = CW_AT(&statistics->snapshots, cw_stats_snapshot, index);
    if (!seen->item_size)
        *seen = CW_MAP(occurrence, 2);
    occurrence *equal =
        cw_map_insert(seen, (int64_t[]){rank, (int64_t)cw_snapshot_digest(snapshot)}, NULL);
    equal->count++;
    int64_t later = (int64_t)(statistics->snapshots.count - 1 - index);
    return (cw_snapshot_place){.rank = rank,
                               .time_ns = cw_or(snapshot->time_ns, modified_ns - later),
                               .is_untimed = snapshot->time_ns == CW_NULL && later > 0,
                               .since_ns = CW_NULL,
                               .identity = XXH3_64bits(equal, sizeof *equal) | 1};
}

/* Snapshots that are known by their time have no positions, and share a source, so that a file that
 * is rewritten for weeks costs the aggregator little. A source stays with the attempt that it first
 * joined, so they get a new one now and then. */
cw_error *cw_snapshot_send(const cw_statistics *statistics, size_t index,
                           const cw_snapshot_place *place, const char *name,
                           const cw_import_options *options, cw_import_totals *totals)
{
    const cw_stats_snapshot *snapshot = CW_AT(&statistics->snapshots, cw_stats_snapshot, index);
    int64_t words[] = {cw_symbol_of(options->job), cw_symbol_of(options->attempt_token),
                       place->identity ? (int64_t)place->identity
                                       : place->time_ns / SOURCE_LIFE_NS};
    cw_reading reading = {.options = options,
                          .totals = totals,
                          .name = name,
                          .source = XXH3_64bits(words, sizeof words) | 1,
                          .origin = CW_ORIGIN_STATISTICS};
    cw_records records = {0};
    CW_EACH (const cw_counter, each, &snapshot->counters) {
        cw_counter *counter = cw_records_copy(&records, CW_COUNTER, each, &statistics->symbols);
        counter->rank = place->rank;
        counter->start_ns = place->time_ns;
        if (counter->style != CW_STYLE_MEMORY)
            counter->since_ns = place->since_ns;
        if (place->is_untimed)
            counter->flags = cw_or(counter->flags, 0) | CW_UNTIMED;
    }
    if (!snapshot->counters.count) /* The rank has reported, if only that it has nothing. */
        ((cw_process *)cw_records_add(&records, CW_PROCESS))->rank = place->rank;

    cw_error *error = NULL;
    if (place->identity && snapshot->counters.count) {
        for (size_t i = 0; i < snapshot->counters.count && !error; i++)
            error = cw_reading_add(&reading, i, CW_COUNTER, cw_records_at(&records, CW_COUNTER, i),
                                   &records.symbols);
        error = error ? error : cw_reading_flush(&reading);
    } else {
        error = cw_reading_send_facts(&reading, &records);
    }
    cw_reading_free(&reading);
    cw_records_free(&records);
    return error;
}

size_t cw_statistics_begin(cw_statistics *statistics)
{
    *CW_PUSH(&statistics->snapshots, cw_stats_snapshot) =
        (cw_stats_snapshot){CW_NULL, .time_ns = CW_NULL};
    statistics->size++;
    return statistics->snapshots.count - 1;
}

cw_counter cw_blank_counter(void)
{
    cw_counter counter;
    cw_row_clear(cw_kind_schema(CW_COUNTER), &counter);
    return counter;
}

const char *cw_statistics_add(cw_statistics *statistics, size_t snapshot, cw_bytes name,
                              const cw_counter *counter)
{
    if (!name.size || !name.data[0])
        return "it has no name";
    cw_counter named = *counter;
    named.name = cw_symbols_add_bytes(&statistics->symbols, name.data, name.size);
    /* clear() resets all statistics at once, and leaves the memory records. */
    if (named.style != CW_STYLE_MEMORY)
        named.set = cw_symbols_add(&statistics->symbols, "rapidsmpf");
    cw_counter placed = named;
    placed.rank = 0;
    const char *fault = cw_record_fault(CW_COUNTER, &placed);
    if (fault)
        return fault;
    *CW_PUSH(&CW_AT(&statistics->snapshots, cw_stats_snapshot, snapshot)->counters, cw_counter) =
        named;
    statistics->size++;
    return NULL;
}

bool cw_statistics_is_full(cw_statistics *statistics)
{
    bool is_full = statistics->size > CW_MAX_FILE_COUNTERS;
    if (is_full && !statistics->damage)
        statistics->damage = cw_error_new(CW_CORRUPT, "it has more statistics than the limit of %d",
                                          CW_MAX_FILE_COUNTERS);
    return is_full;
}

void cw_statistics_skip(cw_statistics *statistics, uint64_t line, cw_bytes name, const char *cause)
{
    if (statistics->skipped++ >= MAX_WARNINGS)
        return;
    int size = (int)cw_min((int64_t)name.size, MAX_QUOTED_SIZE);
    *CW_PUSH(&statistics->warnings, char *) =
        line ? cw_format(":%" PRIu64 ": skipped %.*s: %s", line, size, name.data, cause)
             : cw_format(": skipped %.*s: %s", size, name.data, cause);
}

void cw_statistics_drop(cw_statistics *statistics, size_t first)
{
    cw_array *snapshots = &statistics->snapshots;
    while (snapshots->count > first)
        cw_array_free(&CW_AT(snapshots, cw_stats_snapshot, --snapshots->count)->counters);
}
