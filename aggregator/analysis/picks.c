#include "aggregator/analysis/picks.h"

#include <stdlib.h>

enum {
    MOST_SAMPLES = 500000, /* About 70 MB. */
    LAST_ORDER = INT32_MAX,
    SHALLOW = 8,
};

typedef struct {
    cw_cell_key key;
    cw_array samples; /* cw_sample */
    int64_t sets;     /* How many of a vendor's sets it covers, */
    bool has_gap;     /* whether one of them hides what the pick could be, */
    bool is_estimate; /* or hides operations that its middle stands for, */
    bool has_stated;  /* and the pick that the last of them states. */
    cw_sample stated;
} ranking;

typedef struct {
    int64_t place;
    cw_sample sample;
} stated_pick;

/* A vendor ranks the operations of one step, group and type between two ranks, and keeps their
 * total and a few of them. */
typedef struct {
    cw_cell_key key;
    int64_t rank, peer, step;
    cw_symbol group, type;
    int64_t total_bytes; /* This is the first field after the key. */
    cw_array picks;      /* stated_pick */
} figure_set;

void cw_picker_init(cw_picker *picker, int64_t place)
{
    *picker = (cw_picker){
        .place = place,
        .cells = CW_MAP(ranking, CW_CELL_KEY_WORDS),
        .sets = CW_MAP(figure_set, offsetof(figure_set, total_bytes) / sizeof(int64_t)),
        .limit = MOST_SAMPLES,
    };
}

void cw_picker_free(cw_picker *picker)
{
    CW_EACH (ranking, cell, &picker->cells.items)
        cw_array_free(&cell->samples);
    CW_EACH (figure_set, set, &picker->sets.items)
        cw_array_free(&set->picks);
    cw_map_free(&picker->cells);
    cw_map_free(&picker->sets);
    picker->sample_count = 0;
}

static int fastest_first(const void *left, const void *right)
{
    const cw_sample *a = left, *b = right;
    double x = cw_cell_bandwidth(&a->cell), y = cw_cell_bandwidth(&b->cell);
    if (x != y)
        return x > y ? -1 : 1;
    if (a->step != b->step)
        return cw_compare(a->step, b->step);
    if (a->order != b->order)
        return cw_compare(a->order, b->order);
    return a->seq != b->seq ? cw_compare(a->seq, b->seq) : cw_compare(a->name, b->name);
}

static void keep_range(cw_array *samples, size_t first, size_t count)
{
    cw_array kept = {0};
    for (size_t i = first; i < first + count; i++)
        *CW_PUSH(&kept, cw_sample) = *CW_AT(samples, cw_sample, i);
    cw_array_free(samples);
    *samples = kept;
}

/* The N at one end decide the Nth from that end, so nothing is lost. The middle depends on all. */
static void thin(cw_picker *picker)
{
    size_t depth = (size_t)llabs(picker->place), cells = picker->cells.items.count;
    bool is_exact = depth && depth <= MOST_SAMPLES / 2 / cells + 3;
    picker->sample_count = 0;
    CW_EACH (ranking, cell, &picker->cells.items) {
        size_t count = cell->samples.count, kept = is_exact ? depth : (count + 1) / 2;
        if (kept < count) {
            if (is_exact)
                cw_array_sort(&cell->samples, sizeof(cw_sample), fastest_first);
            keep_range(&cell->samples, is_exact && picker->place > 0 ? 0 : count - kept, kept);
            picker->is_thinned |= !is_exact;
        }
        picker->sample_count += cell->samples.count;
    }
    picker->limit = (size_t)cw_max(MOST_SAMPLES, 2 * (int64_t)picker->sample_count);
}

/* For a place near an end, a cell needs only that many samples. False if it keeps this one too. */
static bool displace(const cw_picker *picker, ranking *cell, const cw_sample *sample)
{
    size_t depth = (size_t)llabs(picker->place);
    if (!depth || depth > SHALLOW || cell->samples.count < depth)
        return false;
    int outwards = picker->place > 0 ? -1 : 1;
    cw_sample *innermost = cell->samples.items;
    CW_EACH (cw_sample, held, &cell->samples) {
        if (outwards * fastest_first(innermost, held) > 0)
            innermost = held;
    }
    if (outwards * fastest_first(sample, innermost) > 0)
        *innermost = *sample;
    return true;
}

static void add_sample(cw_picker *picker, const cw_sample *sample)
{
    if (!isfinite(cw_cell_bandwidth(&sample->cell))) {
        picker->untimed++;
        return;
    }
    ranking *cell = cw_map_insert(&picker->cells, &sample->cell.key, NULL);
    if (displace(picker, cell, sample))
        return;
    *CW_PUSH(&cell->samples, cw_sample) = *sample;
    if (++picker->sample_count > picker->limit)
        thin(picker);
}

void cw_picker_add_op(cw_picker *picker, const cw_cell *cell, const cw_op *op)
{
    add_sample(picker,
               &(cw_sample){*cell, op->step, op->start_ns, op->group, op->name, op->type, op->seq});
}

/* Keeps the vendor's own order among equal bandwidths. */
static int64_t order_of_place(int64_t place)
{
    return place == CW_NULL || place == CW_MIDDLE ? LAST_ORDER / 2
           : place > 0                            ? place
                                                  : LAST_ORDER + place;
}

void cw_picker_add_figure(cw_picker *picker, const cw_cell *cell, const cw_reported *figure)
{
    cw_sample sample = {*cell,         figure->step, order_of_place(figure->place),
                        figure->group, figure->name, figure->type,
                        CW_NULL};
    if (figure->metric == CW_METRIC_CELL && figure->name != CW_NULL) {
        add_sample(picker, &sample);
        return;
    }
    bool added;
    figure_set key = {cell->key,    figure->rank,  figure->peer,
                      figure->step, figure->group, figure->type};
    figure_set *set = cw_map_insert(&picker->sets, &key, &added);
    if (added)
        set->total_bytes = CW_NULL;
    if (figure->metric == CW_METRIC_CELL)
        set->total_bytes = cw_sum(set->total_bytes, figure->bytes);
    else
        *CW_PUSH(&set->picks, stated_pick) = (stated_pick){figure->place, sample};
}

static const stated_pick *pick_at(const figure_set *set, int64_t place)
{
    CW_EACH (const stated_pick, pick, &set->picks) {
        if (pick->place == place)
            return pick;
    }
    return NULL;
}

/* Whether it states every operation from one end up to the place. */
static bool reaches(const figure_set *set, int64_t place)
{
    int64_t missing = place;
    while (missing && pick_at(set, missing))
        missing += missing > 0 ? -1 : 1;
    return place != CW_MIDDLE && !missing;
}

static bool is_same_op(const stated_pick *a, const stated_pick *b)
{
    return a->sample.name == b->sample.name &&
           a->sample.cell.known_bytes == b->sample.cell.known_bytes &&
           a->sample.cell.time_ns == b->sample.cell.time_ns;
}

/* One operation can hold several places. */
static bool is_repeat(const figure_set *set, const stated_pick *pick)
{
    for (const stated_pick *other = set->picks.items; other != pick; other++) {
        if (is_same_op(other, pick))
            return true;
    }
    return false;
}

static void open_set(cw_picker *picker, const figure_set *set)
{
    int64_t stated_bytes = CW_NULL;
    CW_EACH (const stated_pick, pick, &set->picks) {
        if (!is_repeat(set, pick))
            stated_bytes = cw_sum(stated_bytes, pick->sample.cell.known_bytes);
    }
    bool is_whole = set->total_bytes != CW_NULL && stated_bytes >= set->total_bytes;
    const stated_pick *stated = pick_at(set, picker->place);
    bool is_estimate = !is_whole && stated && picker->place == CW_MIDDLE;
    CW_EACH (const stated_pick, pick, &set->picks) {
        cw_sample sample = pick->sample;
        if (is_estimate && is_same_op(pick, stated))
            sample.unstated = cw_max(0, cw_minus(set->total_bytes, stated_bytes)) /
                              cw_max(1, sample.cell.known_bytes);
        if (!is_repeat(set, pick))
            add_sample(picker, &sample);
    }
    ranking *cell = cw_map_insert(&picker->cells, &set->key, NULL);
    cell->sets++;
    cell->is_estimate |= is_estimate;
    cell->has_gap |= !is_whole && !is_estimate && !reaches(set, picker->place);
    cell->has_stated = stated != NULL;
    if (stated)
        cell->stated = stated->sample;
}

/* NULL, and counted, if there is none. */
static const cw_sample *choose(cw_picker *picker, ranking *cell)
{
    if (cell->sets == 1 && cell->has_stated)
        return &cell->stated;
    int64_t count = (int64_t)cell->samples.count, place = picker->place;
    CW_EACH (const cw_sample, sample, &cell->samples)
        count = cw_sum(count, sample->unstated);
    int64_t index = place == CW_MIDDLE ? count / 2 : place > 0 ? place - 1 : count + place;
    if (cell->has_gap || index < 0 || index >= count) {
        ++*(cell->has_gap ? &picker->undecided : &picker->too_few);
        return NULL;
    }
    cw_array_sort(&cell->samples, sizeof(cw_sample), fastest_first);
    picker->estimated += cell->is_estimate;
    const cw_sample *sample = cell->samples.items;
    for (; index > sample->unstated; sample++)
        index -= 1 + sample->unstated;
    return sample;
}

void cw_picker_take(cw_picker *picker, cw_array *picks)
{
    /* Whole operations count as one more set, so that no stated pick stands alone beside them. */
    CW_EACH (ranking, cell, &picker->cells.items)
        cell->sets = 1;
    CW_EACH (const figure_set, set, &picker->sets.items)
        open_set(picker, set);
    cw_map_sort(&picker->cells);
    CW_EACH (ranking, cell, &picker->cells.items) {
        const cw_sample *pick = choose(picker, cell);
        if (pick)
            *CW_PUSH(picks, cw_sample) = *pick;
    }
    cw_picker_free(picker);
}
