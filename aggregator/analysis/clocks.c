#include "aggregator/analysis/clocks.h"

#include "aggregator/analysis/digest.h"
#include "aggregator/analysis/match.h"
#include "proto/op_types.h"

enum {
    MOST_SIGHTINGS = 128 /* Of one series. */
};

/* One rank's view of an operation that others saw too. */
typedef struct {
    uint64_t meeting; /* A digest of the operation's key, the same on every member. */
    int64_t rank;
    int64_t end_ns, elapsed_ns;
    bool is_message, receives;
} sighting;

/* A rank's collectives in one group, or its messages there to or from one peer. A full series keeps
 * the meetings whose digests end in more zero bits, so that all members keep the same ones. */
typedef struct {
    int64_t rank;
    cw_symbol group;
    int64_t peer;
    int64_t receives;
    uint64_t zero_bits;
    cw_array sightings;
} series;

/* What two ranks have in common. */
typedef struct {
    int64_t is_message;
    int64_t from, to;
    cw_array pairs;
    cw_clock_fit fit;
    bool is_usable;
} bond;

void cw_clock_samples_init(cw_clock_samples *samples)
{
    samples->series = CW_MAP(series, 4);
}

void cw_clock_samples_free(cw_clock_samples *samples)
{
    CW_EACH (series, each, &samples->series.items)
        cw_array_free(&each->sightings);
    cw_map_free(&samples->series);
}

static void thin(series *full)
{
    full->zero_bits = full->zero_bits << 1 | 1;
    size_t kept = 0;
    CW_EACH (const sighting, each, &full->sightings) {
        if (!(each->meeting & full->zero_bits))
            *CW_AT(&full->sightings, sighting, kept++) = *each;
    }
    full->sightings.count = kept;
}

void cw_clock_samples_add(cw_clock_samples *samples, const cw_op *op)
{
    cw_op_type type = cw_op_type_of(op->type);
    bool is_message = (type == CW_SEND || type == CW_RECV) && cw_op_is_paired(op);
    bool synchronises =
        cw_op_type_synchronises(type) && !cw_has_flag(op->flags, CW_NOT_SYNCHRONISING);
    cw_match_key key;
    if (!(is_message || synchronises) || !cw_op_is_placed(op) || !cw_match_key_of(op, &key))
        return;
    sighting seen = {cw_digest(cw_digest(cw_digest(0, key.group), key.space), op->seq),
                     op->rank,
                     op->end_ns,
                     op->end_ns - op->start_ns,
                     is_message,
                     type == CW_RECV};
    if (cw_has_flag(op->flags, CW_END_UNOBSERVED)) {
        if (!is_message)
            return;
        if (!seen.receives) /* Its start is still a time before which the receive cannot end. */
            seen.end_ns = op->start_ns;
    }
    int64_t id[] = {op->rank, op->group, is_message ? op->peer : CW_NULL, seen.receives};
    series *own = cw_map_insert(&samples->series, id, NULL);
    if (!(seen.meeting & own->zero_bits))
        *CW_PUSH(&own->sightings, sighting) = seen;
    while (own->sightings.count > MOST_SIGHTINGS && own->zero_bits != UINT64_MAX)
        thin(own);
}

/* A meeting starts with its sender or its lowest member, to whom the others are tied. */
static int by_meeting(const void *left, const void *right)
{
    const sighting *a = left, *b = right;
    if (a->meeting != b->meeting)
        return a->meeting < b->meeting ? -1 : 1;
    if (a->receives != b->receives)
        return a->receives - b->receives;
    return a->rank != b->rank ? cw_compare(a->rank, b->rank) : cw_compare(a->end_ns, b->end_ns);
}

static void find_bonds(const cw_clock_samples *samples, cw_map *bonds)
{
    cw_array all = {0};
    CW_EACH (const series, each, &samples->series.items) {
        CW_EACH (const sighting, seen, &each->sightings)
            *CW_PUSH(&all, sighting) = *seen;
    }
    cw_array_sort(&all, sizeof(sighting), by_meeting);
    const sighting *first = all.items;
    CW_EACH (const sighting, seen, &all) {
        if (seen->meeting != first->meeting)
            first = seen;
        if (seen->rank == first->rank)
            continue;
        bond *found =
            cw_map_insert(bonds, (int64_t[]){seen->is_message, seen->rank, first->rank}, NULL);
        *CW_PUSH(&found->pairs, cw_clock_pair) =
            (cw_clock_pair){seen->end_ns, seen->elapsed_ns, first->end_ns, first->elapsed_ns};
    }
    cw_array_free(&all);
}

static int by_trust(const void *left, const void *right)
{
    const bond *a = left, *b = right;
    if (a->is_message != b->is_message)
        return cw_compare(a->is_message, b->is_message);
    if (a->fit.doubt != b->fit.doubt)
        return a->fit.doubt < b->fit.doubt ? -1 : 1;
    return a->to != b->to ? cw_compare(a->to, b->to) : cw_compare(a->from, b->from);
}

/* The clocks are a forest, in which `reference` is the parent until this leads it to the root. */
static cw_clock *lead_to_root(cw_map *clocks, int64_t rank)
{
    cw_clock *clock = cw_map_find(clocks, &rank);
    for (;;) {
        const cw_clock *parent = cw_map_find(clocks, &clock->reference);
        if (parent->reference == parent->rank)
            return clock;
        clock->line = cw_clock_line_then(&clock->line, &parent->line);
        clock->reference = parent->reference;
    }
}

static void join(cw_map *clocks, const bond *tie)
{
    const cw_clock *from = lead_to_root(clocks, tie->from), *to = lead_to_root(clocks, tie->to);
    if (from->reference == to->reference)
        return;
    cw_clock_line down = cw_clock_line_inverse(&from->line);
    cw_clock_line onward = cw_clock_line_then(&tie->fit.line, &to->line);
    cw_clock_line across = cw_clock_line_then(&down, &onward);
    int64_t higher = cw_max(from->reference, to->reference);
    *(cw_clock *)cw_map_find(clocks, &higher) =
        (cw_clock){higher, cw_min(from->reference, to->reference),
                   higher == from->reference ? across : cw_clock_line_inverse(&across),
                   tie->fit.residual_ns, tie->is_message};
}

void cw_clocks_estimate(const cw_clock_samples *samples, cw_map *clocks)
{
    *clocks = CW_MAP(cw_clock, 1);
    CW_EACH (const series, each, &samples->series.items)
        ((cw_clock *)cw_map_insert(clocks, &each->rank, NULL))->reference = each->rank;
    cw_map_sort(clocks);

    cw_map bonds = CW_MAP(bond, 3);
    find_bonds(samples, &bonds);
    CW_EACH (bond, each, &bonds.items) {
        if (each->is_message)
            cw_fit_messages(&each->pairs, &each->fit);
        each->is_usable = each->is_message || cw_fit_collectives(&each->pairs, &each->fit);
        cw_array_free(&each->pairs);
    }
    cw_array_sort(&bonds.items, sizeof(bond), by_trust);
    CW_EACH (const bond, each, &bonds.items) {
        if (each->is_usable)
            join(clocks, each);
    }
    cw_map_free(&bonds);
    CW_EACH (const cw_clock, clock, &clocks->items)
        lead_to_root(clocks, clock->rank);
}

cw_clock cw_clock_of(const cw_map *clocks, int64_t rank)
{
    const cw_clock *clock = cw_map_find(clocks, &rank);
    return clock ? *clock : (cw_clock){.rank = rank, .reference = rank};
}
