#include "aggregator/analysis/order.h"

#include <stdlib.h>

#include "aggregator/analysis/filter.h"
#include "aggregator/analysis/precedence.h"

enum {
    FIRST_OWN_FIELD = sizeof(cw_record) / sizeof(int64_t)
};

/* Equal for two reports of one call, such as one pending and one completed. */
static int compare_calls(const cw_op *a, const cw_op *b)
{
    if (a->group != b->group)
        return cw_compare(a->group, b->group);
    if (a->seq != b->seq)
        return cw_compare(a->seq, b->seq);
    return a->type != b->type ? cw_compare(a->type, b->type) : cw_compare(a->peer, b->peer);
}

/* A report that a call is queued is older than one that it has started. */
static int compare_reports(const cw_op *a, const cw_op *b)
{
    int order = compare_calls(a, b);
    return order ? order
                 : cw_has_flag(b->flags, CW_NOT_STARTED) - cw_has_flag(a->flags, CW_NOT_STARTED);
}

static int compare_records(const cw_record *a, const cw_record *b, cw_kind kind)
{
    if (a->start_ns != b->start_ns)
        return cw_compare(a->start_ns, b->start_ns);
    int order = kind == CW_OP ? compare_reports((const cw_op *)a, (const cw_op *)b) : 0;
    return order ? order : cw_row_compare(cw_kind_schema(kind), a, b, FIRST_OWN_FIELD);
}

static int compare_pointers(const void *a, const void *b, void *kind)
{
    return compare_records(*(cw_record *const *)a, *(cw_record *const *)b, *(const cw_kind *)kind);
}

/* A live rank's records are nearly in order, so insertion is tried for as long as it is cheap.
 * Returns whether two may start together. */
static bool sort_records(cw_record **records, size_t count, cw_kind kind)
{
    size_t moves = 0;
    bool has_tie = false;
    for (size_t i = 1; i < count; i++) {
        cw_record *record = records[i];
        size_t at = i;
        for (; at > 0 && records[at - 1]->start_ns >= record->start_ns; at--) {
            bool is_tie = records[at - 1]->start_ns == record->start_ns;
            has_tie |= is_tie;
            if (is_tie && compare_records(records[at - 1], record, kind) <= 0)
                break;
            records[at] = records[at - 1];
        }
        records[at] = record;
        moves += i - at;
        if (moves > 8 * count) {
            qsort_r(records, count, sizeof *records, compare_pointers, &kind);
            return true;
        }
    }
    return has_tie;
}

static bool is_repeat(const cw_record *a, const cw_record *b, cw_kind kind)
{
    if (a->start_ns != b->start_ns)
        return false;
    if (kind != CW_OP)
        return compare_records(a, b, kind) == 0;
    const cw_op *first = (const cw_op *)a, *second = (const cw_op *)b;
    return compare_calls(first, second) == 0 &&
           cw_passes(cw_op_elapsed_ns(first), cw_op_elapsed_ns(second));
}

/* Of repeats the last stays, and a completed operation sorts after its pending or untimed self. */
static void drop_repeats(cw_array *list, cw_kind kind)
{
    cw_record **records = list->items;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (i + 1 == list->count || !is_repeat(records[i], records[i + 1], kind))
            records[kept++] = records[i];
    }
    list->count = kept;
}

void cw_count_by_rank(const cw_records *records, cw_kind kind, size_t counts[CW_BAND_RANKS])
{
    size_t size = cw_row_size(cw_kind_schema(kind));
    const char *rows = records->of[kind].items;
    for (size_t first = 0, end = 0, count = records->of[kind].count; first < count; first = end) {
        int64_t rank = ((const cw_record *)(rows + first * size))->rank;
        while (end < count && ((const cw_record *)(rows + end * size))->rank == rank)
            end++;
        counts[rank % CW_BAND_RANKS] += end - first;
    }
}

static void share_room(const cw_records *records, cw_kind kind, cw_ordered *ordered)
{
    size_t counts[CW_BAND_RANKS] = {0}, count = records->of[kind].count;
    cw_count_by_rank(records, kind, counts);
    ordered->room.count = 0;
    cw_record **next = cw_array_grow(&ordered->room, sizeof(cw_record *), count);
    for (size_t i = 0; i < CW_BAND_RANKS; next += counts[i++])
        ordered->of_rank[i] = (cw_array){next, 0, counts[i]};
}

/* Takes the run of one rank's records that begins at `at`, and returns where it ends. */
static char *take_run(char *at, const char *end, size_t size, cw_precedence *precedence,
                      cw_ordered *ordered, uint32_t *disordered)
{
    int64_t rank = ((cw_record *)at)->rank;
    cw_array *list = &ordered->of_rank[rank % CW_BAND_RANKS];
    cw_record **all = list->items, **free_place = all + list->count;
    int64_t latest_ns = list->count ? free_place[-1]->start_ns : CW_NULL;
    bool ascends = true;
    for (; at < end && ((cw_record *)at)->rank == rank; at += size) {
        cw_record *record = (cw_record *)at;
        if (precedence->catalog && !cw_takes_precedence(precedence, record))
            continue;
        *free_place++ = record;
        ascends &= record->start_ns > latest_ns;
        latest_ns = record->start_ns;
    }
    list->count = (size_t)(free_place - all);
    *disordered |= (uint32_t)!ascends << rank % CW_BAND_RANKS;
    return at;
}

void cw_order_records(const cw_records *records, cw_kind kind, const cw_catalog *catalog,
                      cw_ordered *ordered)
{
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        ordered->of_rank[i].count = 0;
    if (!records->of[kind].count)
        return;
    cw_precedence precedence;
    cw_precedence_init(&precedence, catalog, kind);
    size_t size = cw_row_size(cw_kind_schema(kind));
    share_room(records, kind, ordered);
    uint32_t disordered = 0;
    for (char *at = records->of[kind].items, *end = at + records->of[kind].count * size; at < end;)
        at = take_run(at, end, size, &precedence, ordered, &disordered);
    cw_precedence_free(&precedence);
    for (; disordered; disordered &= disordered - 1) {
        cw_array *list = &ordered->of_rank[__builtin_ctz(disordered)];
        if (sort_records(list->items, list->count, kind))
            drop_repeats(list, kind);
    }
}

void cw_ordered_free(cw_ordered *ordered)
{
    cw_array_free(&ordered->room);
    *ordered = (cw_ordered){0};
}
