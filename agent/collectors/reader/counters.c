/* The table of counters as records. */
#include <math.h>
#include <string.h>

#include "agent/collectors/reader/internal.h"

enum {
    TRIES = 16 /* Of a counter that is set again while it is read. The next look will do then. */
};

_Static_assert(CW_RING_STYLE_TOTAL == CW_STYLE_TOTAL + 1 &&
                   CW_RING_STYLE_HIT_RATE == CW_STYLE_HIT_RATE + 1 &&
                   CW_RING_STYLE_GAUGE == CW_STYLE_GAUGE + 1 &&
                   CW_RING_STYLE_THROUGHPUT == CW_STYLE_THROUGHPUT + 1 &&
                   CW_RING_STYLE_MEMORY == CW_STYLE_MEMORY + 1,
               "the ring's styles are the model's, after one for none");

static int64_t if_finite(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return isfinite(value) ? cw_real_bits(value + 0.0) : CW_NULL;
}

static bool take_set(const cw_ring_reader *reader, cw_ring_counter *shared, cw_counter *counter)
{
    for (int i = 0; i < TRIES; i++) {
        uint64_t version = atomic_load(&shared->version);
        cw_ring_totals *totals = &shared->totals[version % 2];
        counter->start_ns = cw_reader_time(reader, atomic_load(&totals->time_ns));
        counter->count = atomic_load(&totals->count);
        counter->sum_bits = if_finite(atomic_load(&totals->sum));
        counter->max_bits = if_finite(atomic_load(&totals->max));
        if (atomic_load(&shared->version) == version)
            return true;
    }
    return false;
}

/* The count comes first, so the sum has every sample that it counts. */
static bool take_added(cw_ring_counter *shared, int64_t opened_ns, int64_t now_ns,
                       cw_counter *counter)
{
    counter->start_ns = cw_max(now_ns, opened_ns);
    counter->since_ns = opened_ns;
    counter->count = (int64_t)atomic_load(&shared->added_count);
    counter->sum_bits = if_finite(atomic_load(&shared->added_sum));
    counter->max_bits = if_finite(atomic_load(&shared->added_max));
    return counter->count != 0;
}

static void add_counter(cw_ring_reader *reader, cw_ring_counter *shared, int64_t now_ns,
                        cw_records *records)
{
    cw_ring_counter_definition definition = shared->definition;
    if (definition.rank >= CW_RING_RANKS || !reader->ranks[definition.rank].version ||
        !*definition.name)
        return;
    cw_counter *counter = cw_records_add(records, CW_COUNTER);
    int64_t opened_ns = cw_reader_time(reader, definition.opened_ns);
    if (atomic_load(&shared->version) ? !take_set(reader, shared, counter)
                                      : !take_added(shared, opened_ns, now_ns, counter)) {
        records->of[CW_COUNTER].count--;
        return;
    }
    cw_symbols *symbols = &records->symbols;
    counter->rank = reader->ranks[definition.rank].definition.rank;
    counter->name = cw_symbols_add_bytes(symbols, definition.name, sizeof definition.name);
    if (*definition.unit)
        counter->unit = cw_symbols_add_bytes(symbols, definition.unit, sizeof definition.unit);
    counter->style = definition.style ? definition.style - 1 : CW_NULL;
    if (counter->style == CW_STYLE_MEMORY) {
        int64_t peak = atomic_load(&shared->peak_bytes);
        int64_t global_peak = atomic_load(&shared->global_peak_bytes);
        counter->peak_bytes = peak < 0 ? CW_NULL : peak;
        counter->global_peak_bytes = global_peak < 0 ? CW_NULL : global_peak;
    }
    cw_reader_keep_if_valid(records, CW_COUNTER);
}

void cw_reader_add_counters(cw_ring_reader *reader, int64_t now_ns, cw_records *records)
{
    if (reader->identity.version < CW_RING_VERSION_OF_COUNTERS)
        return;
    cw_ring_counters *table = cw_ring_counters_of(reader->file, reader->identity.capacity);
    uint64_t count = atomic_load(&table->count);
    for (size_t i = 0; i < count && i < CW_RING_COUNTERS; i++)
        add_counter(reader, &table->counters[i], now_ns, records);
}
