/* A library's own statistics. They lie in the ring's state area and not in its queue, so a full
 * ring loses no total, and however often one changes the agent sends it once a second. */
#include <math.h>
#include <string.h>

#include "agent/collectors/queue.h"
#include "agent/collectors/text.h"

#define SAME(style) ((int)COMMWATCH_##style == (int)CW_RING_STYLE_##style)
_Static_assert(SAME(TOTAL) && SAME(HIT_RATE) && SAME(GAUGE) && SAME(THROUGHPUT) && SAME(MEMORY),
               "styles go into the ring as they are");

INLINE uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE double value_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* NaN stands for unknown, and yields to any number. */
INLINE double larger(double a, double b)
{
    return isnan(a) || b > a ? b : a;
}

static bool is_same(const cw_ring_counter_definition *a, const cw_ring_counter_definition *b)
{
    return a->rank == b->rank && strcmp(a->name, b->name) == 0 &&
           (a->style == COMMWATCH_MEMORY) == (b->style == COMMWATCH_MEMORY);
}

static commwatch_counter *find_or_add(commwatch_rank *rank,
                                      const cw_ring_counter_definition *wanted)
{
    cw_writer *writer = rank->writer;
    for (size_t i = 0; i < writer->counter_count; i++) {
        if (is_same(&writer->counters[i].shared->definition, wanted))
            return &writer->counters[i];
    }
    if (writer->counter_count == CW_RING_COUNTERS)
        return NULL;
    cw_ring_counters *table = cw_ring_counters_of(writer->ring.file, writer->ring.capacity);
    commwatch_counter *counter = &writer->counters[writer->counter_count];
    counter->shared = &table->counters[writer->counter_count];
    counter->max = NAN;
    counter->shared->definition = *wanted;
    atomic_store(&counter->shared->added_max, bits_of(NAN));
    /* A reader must not see the count before the definition. */
    atomic_store(&table->count, ++writer->counter_count);
    return counter;
}

commwatch_counter *commwatch_counter_open(commwatch_rank *rank,
                                          const commwatch_counter_options *options)
{
    if (!rank || !options || options->size < sizeof *options || !options->name || !*options->name)
        return NULL;
    cw_ring_counter_definition wanted = {
        .opened_ns = commwatch_now(),
        .rank = rank->held->index,
        .style = options->style <= COMMWATCH_MEMORY ? (uint8_t)options->style : 0,
    };
    cw_text_set(wanted.unit, sizeof wanted.unit, options->unit);
    cw_text_set_unique(wanted.name, sizeof wanted.name, options->name);
    int saved_errno = cw_process_lock();
    bool is_ours = rank->writer == commwatch_process_4.writer;
    commwatch_counter *counter = is_ours ? find_or_add(rank, &wanted) : NULL;
    cw_process_unlock(saved_errno);
    if (is_ours && !counter)
        commwatch_note(rank, commwatch_name_of("counters"),
                       commwatch_name_of("only the process's first 1,024 are kept"));
    return counter;
}

void commwatch_counter_add(commwatch_counter *counter, double sample)
{
    if (!counter || !isfinite(sample))
        return;
    cw_ring_counter *shared = counter->shared;
    uint64_t old = atomic_load_explicit(&shared->added_sum, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&shared->added_sum, &old, bits_of(value_of(old) + sample)))
        continue;
    old = atomic_load_explicit(&shared->added_max, memory_order_relaxed);
    while (!(sample <= value_of(old)) &&
           !atomic_compare_exchange_weak(&shared->added_max, &old, bits_of(sample)))
        continue;
    count_up(&shared->added_count);
}

/* With a count, a sum may fall by a negative sample. Without one there is nothing else to go by. */
static bool has_been_reset(const commwatch_counter *counter, int64_t count, double sum)
{
    return count < 0 || counter->count < 0
               ? sum < counter->sum
               : count < counter->count || (count == counter->count && sum < counter->sum);
}

/* Resets are made good here, where none is missed, so what the agent sees only grows. */
void commwatch_counter_set(commwatch_counter *counter, int64_t count, double sum, double max,
                           int64_t time_ns)
{
    if (!counter || !isfinite(sum) || atomic_exchange(&counter->is_being_set, true))
        return;
    if (has_been_reset(counter, count, sum)) {
        counter->earlier_count += (uint64_t)(counter->count > 0 ? counter->count : 0);
        counter->earlier_sum += counter->sum;
    }
    counter->count = count;
    counter->sum = sum;
    counter->max = isfinite(max) ? larger(counter->max, max) : counter->max;

    cw_ring_counter *shared = counter->shared;
    uint64_t version = atomic_load(&shared->version) + 1;
    cw_ring_totals *totals = &shared->totals[version % 2];
    atomic_store(&totals->time_ns, time_or_now(time_ns));
    atomic_store(&totals->count,
                 count < 0 ? CW_RING_NULL : (int64_t)(counter->earlier_count + (uint64_t)count));
    atomic_store(&totals->sum, bits_of(counter->earlier_sum + sum));
    atomic_store(&totals->max, bits_of(counter->max));
    atomic_store(&shared->version, version);
    atomic_store(&counter->is_being_set, false);
}

void commwatch_counter_peaks(commwatch_counter *counter, int64_t peak_bytes,
                             int64_t global_peak_bytes)
{
    if (!counter)
        return;
    atomic_store(&counter->shared->peak_bytes, peak_bytes);
    atomic_store(&counter->shared->global_peak_bytes, global_peak_bytes);
}
