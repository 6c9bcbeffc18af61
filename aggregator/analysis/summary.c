#include "aggregator/analysis/summary.h"

#include <string.h>

#include "common/memory.h"

/* clang-format off */
#define TEXT(name, tag) {name, tag, CW_FIELD_SYMBOL}
#define SUM(name, tag) {name, tag, CW_FIELD_INT, CW_FOLD_SUM}
#define MIN(name, tag) {name, tag, CW_FIELD_INT, CW_FOLD_MIN}
#define NEAR(type, field, tag, fold, other)                                                        \
    {#field, tag, CW_FIELD_INT, CW_FOLD_##fold, CW_BASE(type, field, other)}
#define ACTIVITY_FIELDS                                                                            \
    {"step", 1}, {"rank", 2}, MIN("first_ns", 3), NEAR(cw_activity, last_ns, 4, MAX, first_ns),    \
    NEAR(cw_activity, mark_start_ns, 5, MIN, first_ns),                                            \
    NEAR(cw_activity, mark_end_ns, 6, MAX, last_ns), SUM("communication_ns", 7),                   \
    SUM("computing_ns", 8), SUM("overlapped_ns", 9), SUM("outside_ns", 10), SUM("opaque", 11),     \
    NEAR(cw_activity, ops, 12, SUM, opaque), SUM("bytes", 13),                                     \
    NEAR(cw_activity, elapsed_ns, 14, SUM, communication_ns), SUM("transit_ns", 15),               \
    SUM("wait_ns", 16), SUM("watched_ns", 17), SUM("unseen", 27), SUM("unplaced", 28),             \
    SUM("receive_ns", 18), SUM("preparing_ns", 19),                                                \
    SUM("reported_computing_ns", 20), SUM("reported_communication_ns", 21),                        \
    SUM("reported_overlapped_ns", 22), SUM("reported_free_ns", 23), SUM("reported_stage_ns", 24),  \
    SUM("reported_bubble_ns", 25), SUM("reported_preparing_ns", 26), SUM("sampled_ns", 29),        \
    SUM("sampled_communication_ns", 30)
#define OP_TOTAL_FIELDS                                                                            \
    {"rank", 1}, TEXT("group", 2), TEXT("op", 3), SUM("count", 4), SUM("pending", 5),              \
    SUM("untimed", 18), SUM("bytes", 6), SUM("elapsed_ns", 7), MIN("shortest_ns", 8),              \
    NEAR(cw_op_total, longest_ns, 9, MAX, shortest_ns), SUM("transit_ns", 10), SUM("wait_ns", 11), \
    NEAR(cw_op_total, sync_ns, 12, SUM, wait_ns),                                                  \
    NEAR(cw_op_total, unsplit_ns, 13, SUM, elapsed_ns), {"basis", 14, CW_FIELD_INT, CW_FOLD_OR},   \
    NEAR(cw_op_total, comparable, 15, SUM, count),                                                 \
    NEAR(cw_op_total, comparable_ns, 16, SUM, elapsed_ns),                                         \
    NEAR(cw_op_total, comparable_blocked_ns, 17, SUM, comparable_ns), SUM("came_last", 19)

CW_SCHEMA(cw_op_total_schema, cw_op_total, "op totals", 40, 3, OP_TOTAL_FIELDS);
CW_SCHEMA(cw_link_total_schema, cw_link_total, "link totals", 41, 6,
          {"rank", 1}, TEXT("group", 2), TEXT("op", 3), {"form", 4}, {"peer", 5}, TEXT("link", 6),
          SUM("count", 7), SUM("bytes", 8), NEAR(cw_link_total, timed_bytes, 9, SUM, bytes),
          SUM("time_ns", 10), SUM("large", 11));
CW_SCHEMA(cw_activity_schema, cw_activity, "rank totals", 42, 2, ACTIVITY_FIELDS);
CW_SCHEMA(cw_lead_schema, cw_lead, "leads", 43, 3,
          {"rank", 1}, TEXT("group", 2), {"place", 3}, {"lead_ns", 4},
          NEAR(cw_lead, elapsed_ns, 5, MAX, lead_ns), {"last_rank", 6}, {"seq", 7}, {"step", 8},
          TEXT("op", 9), TEXT("name", 10));
CW_SCHEMA(cw_step_total_schema, cw_activity, "step totals", 44, 2, ACTIVITY_FIELDS);
CW_SCHEMA(cw_op_stats_schema, cw_op_total, "reported op totals", 45, 3, OP_TOTAL_FIELDS);
CW_SCHEMA(cw_wait_total_schema, cw_wait_total, "wait totals", 46, 5,
          {"rank", 1}, TEXT("group", 2), TEXT("op", 3), {"flags", 4}, {"peer", 5}, SUM("count", 6),
          SUM("time_ns", 7));
CW_SCHEMA(cw_numbers_schema, cw_numbers, "numbers", 47, 2,
          TEXT("group", 1), TEXT("op", 2), MIN("first_seq", 3),
          NEAR(cw_numbers, last_seq, 4, MAX, first_seq));
/* clang-format on */

/* In the order of the CW_WANT bits. */
enum {
    OPS,
    LINKS,
    RANKS,
    LEADS,
    STEPS,
    STATS,
    WAITS,
    NUMBERS,
    TABLES
};

static const cw_schema *const schemas[TABLES] = {
    &cw_op_total_schema,   &cw_link_total_schema, &cw_activity_schema,   &cw_lead_schema,
    &cw_step_total_schema, &cw_op_stats_schema,   &cw_wait_total_schema, &cw_numbers_schema};

static cw_map *table_of(cw_summary *summary, int table)
{
    cw_map *maps[TABLES] = {&summary->ops,   &summary->links, &summary->ranks, &summary->leads,
                            &summary->steps, &summary->stats, &summary->waits, &summary->numbers};
    return maps[table];
}

void cw_summary_init(cw_summary *summary, int wanted)
{
    *summary = (cw_summary){.wanted = wanted, .bounds = cw_no_bounds};
    for (int table = 0; table < TABLES; table++) {
        *table_of(summary, table) = (cw_map){.item_size = cw_row_size(schemas[table]),
                                             .key_words = schemas[table]->key_count};
    }
}

void cw_summary_expect(cw_summary *summary, size_t rows)
{
    static const int usual[] = {OPS, LINKS, LEADS, STEPS};
    for (size_t i = 0; i < CW_COUNT(usual); i++)
        cw_map_expect(table_of(summary, usual[i]), rows);
}

void cw_summary_free(cw_summary *summary)
{
    for (int table = 0; table < TABLES; table++)
        cw_map_free(table_of(summary, table));
    cw_symbols_free(&summary->symbols);
}

void cw_fold_into(cw_map *map, const cw_schema *schema, const void *row)
{
    bool added;
    void *stored = cw_map_insert(map, row, &added);
    if (added)
        memcpy(stored, row, cw_row_size(schema));
    else
        cw_row_fold(schema, stored, row);
}

/* A total order, so that ties do not depend on how the operations were cut into windows. */
static bool outranks(const cw_lead *a, const cw_lead *b)
{
    if (a->lead_ns != b->lead_ns)
        return a->lead_ns > b->lead_ns;
    if (a->seq != b->seq)
        return a->seq < b->seq;
    return a->type != b->type ? a->type < b->type : a->step < b->step;
}

void cw_leads_offer(cw_lead kept[CW_KEPT_LEADS], const cw_lead *lead)
{
    int place = CW_KEPT_LEADS;
    for (; place > 0 && outranks(lead, &kept[place - 1]); place--) {
        if (place < CW_KEPT_LEADS)
            kept[place] = kept[place - 1];
    }
    if (place < CW_KEPT_LEADS)
        kept[place] = *lead;
}

void cw_summary_add_ops(cw_summary *summary, const cw_op_total *total)
{
    if (summary->wanted & CW_WANT_OPS)
        cw_fold_into(&summary->ops, &cw_op_total_schema, total);
}

void cw_summary_add_stats(cw_summary *summary, const cw_op_total *total)
{
    if (summary->wanted & CW_WANT_STATS)
        cw_fold_into(&summary->stats, &cw_op_total_schema, total);
}

void cw_summary_add_wait(cw_summary *summary, const cw_wait_total *total)
{
    if (summary->wanted & CW_WANT_WAITS)
        cw_fold_into(&summary->waits, &cw_wait_total_schema, total);
}

void cw_summary_add_numbers(cw_summary *summary, const cw_numbers *numbers)
{
    if (summary->wanted & CW_WANT_NUMBERS && numbers->first_seq != CW_NULL)
        cw_fold_into(&summary->numbers, &cw_numbers_schema, numbers);
}

void cw_summary_add_link(cw_summary *summary, const cw_link_total *total)
{
    if (summary->wanted & CW_WANT_LINKS)
        cw_fold_into(&summary->links, &cw_link_total_schema, total);
}

void cw_summary_add_activity(cw_summary *summary, const cw_activity *activity)
{
    if (summary->wanted & CW_WANT_STEPS && activity->step != CW_NULL)
        cw_fold_into(&summary->steps, &cw_activity_schema, activity);
    if (summary->wanted & CW_WANT_RANKS) {
        cw_activity whole = *activity;
        whole.step = CW_NULL;
        cw_fold_into(&summary->ranks, &cw_activity_schema, &whole);
    }
}

void cw_summary_add_lead(cw_summary *summary, const cw_lead *lead)
{
    if (!(summary->wanted & CW_WANT_LEADS))
        return;
    /* Each place keeps the longer lead and hands the other down. */
    cw_lead moving = *lead;
    for (int64_t place = 0; place < CW_KEPT_LEADS; place++) {
        moving.place = place;
        bool added;
        cw_lead *stored = cw_map_insert(&summary->leads, &moving, &added);
        if (added) {
            *stored = moving;
            return;
        }
        if (outranks(&moving, stored)) {
            cw_lead displaced = *stored;
            *stored = moving;
            moving = displaced;
        }
    }
}

void cw_summary_encode(cw_summary *summary, int tables, cw_array *bytes)
{
    cw_block_table listed[TABLES];
    size_t count = 0;
    for (int table = 0; table < TABLES; table++) {
        cw_map *rows = table_of(summary, table);
        if (!(tables & 1 << table))
            continue;
        cw_map_sort(rows);
        listed[count++] = (cw_block_table){schemas[table], &rows->items};
    }
    cw_block_encode(listed, count, &summary->symbols, bytes);
}

static bool takes(const cw_filter *filter, int64_t rank, cw_symbol group, cw_symbol type)
{
    return cw_passes(filter->rank, rank) && cw_passes(filter->group, group) &&
           cw_passes(filter->type, type);
}

static void add_rows(cw_summary *summary, const cw_array rows[TABLES], const cw_filter *filter)
{
    CW_EACH (const cw_op_total, total, &rows[OPS]) {
        if (takes(filter, total->rank, total->group, total->type))
            cw_summary_add_ops(summary, total);
    }
    CW_EACH (const cw_op_total, total, &rows[STATS]) {
        if (takes(filter, total->rank, total->group, total->type))
            cw_summary_add_stats(summary, total);
    }
    CW_EACH (const cw_wait_total, total, &rows[WAITS]) {
        if (takes(filter, total->rank, total->group, total->type))
            cw_summary_add_wait(summary, total);
    }
    CW_EACH (const cw_link_total, total, &rows[LINKS]) {
        if (takes(filter, total->rank, total->group, total->type))
            cw_summary_add_link(summary, total);
    }
    CW_EACH (const cw_lead, lead, &rows[LEADS]) {
        if (takes(filter, lead->rank, lead->group, lead->type))
            cw_summary_add_lead(summary, lead);
    }
    CW_EACH (const cw_activity, activity, &rows[RANKS]) {
        if (cw_passes(filter->rank, activity->rank))
            cw_fold_into(&summary->ranks, &cw_activity_schema, activity);
    }
    CW_EACH (const cw_numbers, numbers, &rows[NUMBERS]) {
        if (takes(filter, filter->rank, numbers->group, numbers->type))
            cw_summary_add_numbers(summary, numbers);
    }
}

void cw_summary_add_all(cw_summary *summary, cw_summary *other)
{
    cw_array rows[TABLES] = {0};
    for (int table = 0; table < TABLES; table++) {
        if (summary->wanted & 1 << table)
            rows[table] = table_of(other, table)->items;
    }
    add_rows(summary, rows, &cw_everything);
    cw_symbols_copy_all(&summary->symbols, &other->symbols);
}

cw_error *cw_summary_add_block(cw_summary *summary, const void *block, size_t size,
                               const cw_filter *filter)
{
    cw_array rows[TABLES] = {0};
    cw_block_table listed[TABLES];
    size_t count = 0;
    for (int table = 0; table < TABLES; table++) {
        if (summary->wanted & 1 << table)
            listed[count++] = (cw_block_table){schemas[table], &rows[table]};
    }
    cw_error *error = cw_block_decode(block, size, CW_TRUSTED, listed, count, &summary->symbols);
    for (int table = 0; table < TABLES && filter->rank == CW_NULL; table++)
        cw_map_expect(table_of(summary, table), rows[table].count);
    add_rows(summary, rows, filter);
    for (int table = 0; table < TABLES; table++)
        cw_array_free(&rows[table]);
    return error;
}
