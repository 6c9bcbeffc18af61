#include "aggregator/views/compare/join.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "proto/schema.h"

enum {
    MOST_HELD_ROWS = 1 << 21 /* About 350 MB: twice the matrix of all pairs of 1,024 ranks. */
};

typedef enum {
    KEY,
    LABEL,
    AMOUNT, /* It is 0 where there is no row. */
    RATE,   /* It means nothing where there is no row. */
} field_kind;

typedef struct {
    const cw_column *column;
    field_kind kind;
    int key; /* Its place among the keys, or -1. */
    bool is_shifted;
} field;

/* One word for each cell: an integer, the bits of a real, or a symbol. */
typedef struct {
    int64_t keys[CW_MOST_KEYS];
    bool is_written;
    int64_t words[];
} held_row;

static int place_in(const char *const *names, int most, const char *name)
{
    for (int i = 0; i < most && names[i]; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
    }
    return -1;
}

static field_kind kind_of(const cw_column *column)
{
    static const char *const rate_units[] = {"GB/s", "%", "ratio"};
    static const char *const statistics[] = {"min_us", "avg_us", "max_us"};
    if (column->type != CW_VALUE_REAL)
        return strcmp(column->name, "count") == 0 ? AMOUNT : LABEL;
    return place_in(rate_units, CW_COUNT(rate_units), column->unit) >= 0 ||
                   place_in(statistics, CW_COUNT(statistics), column->name) >= 0
               ? RATE
               : AMOUNT;
}

static void add_column(cw_join *join, const cw_column *from, const char *prefix, const char *help,
                       bool is_shown)
{
    char *name = *CW_PUSH(&join->texts, char *) = cw_format("%s%s", prefix, from->name);
    *CW_PUSH(&join->columns, cw_column) =
        (cw_column){name, from->type, from->unit, help, !is_shown};
}

static void add_field(cw_join *join, const cw_column *column)
{
    const cw_join_rules *rules = join->rules;
    int key = place_in(rules->keys, CW_MOST_KEYS, column->name);
    int shown = place_in(rules->shown, CW_MOST_SHOWN, column->name);
    bool is_shifted = rules->shifted && strcmp(rules->shifted, column->name) == 0;
    field_kind kind = key >= 0 && !is_shifted ? KEY : kind_of(column);
    *CW_PUSH(&join->fields, field) = (field){column, kind, key, is_shifted};
    add_column(join, column, "", column->help,
               key >= 0 || shown == 0 || (kind == LABEL && shown > 0 && !column->wide));
    if (kind != KEY)
        add_column(join, column, "baseline_", "the same in the baseline", shown == 0 || is_shifted);
    if (kind == AMOUNT || kind == RATE)
        add_column(join, column, "diff_", "the job's minus the baseline's", shown >= 0);
}

cw_error *cw_join_begin(cw_join *join, const cw_column *columns, size_t count)
{
    join->held = (cw_map){.item_size = sizeof(held_row) + count * sizeof(int64_t),
                          .key_words = CW_MOST_KEYS};
    bool has_first_key = false;
    for (size_t i = 0; i < count; i++) {
        add_field(join, &columns[i]);
        has_first_key |= strcmp(columns[i].name, join->rules->keys[0]) == 0;
    }
    if (!has_first_key)
        return cw_error_new(CW_USAGE,
                            "this form of the view cannot have a baseline, for it has no "
                            "column '%s'",
                            join->rules->keys[0]);
    return join->out->columns(join->out, join->columns.items, join->columns.count);
}

static int64_t word_of(cw_join *join, const cw_value *cell)
{
    switch (cell->type) {
    case CW_VALUE_INT:
        return cell->integer;
    case CW_VALUE_REAL: /* The bits of -0.0 are CW_NULL. */
        return cw_real_bits(cell->real == 0 ? 0 : cell->real);
    case CW_VALUE_TEXT:
        return cw_symbols_add(&join->symbols, cell->text);
    default:
        return CW_NULL;
    }
}

static cw_value value_of(const cw_join *join, const field *f, int64_t word)
{
    if (word == CW_NULL || f->column->type == CW_VALUE_INT)
        return cw_int(word);
    return f->column->type == CW_VALUE_REAL ? cw_real(cw_real_from_bits(word))
                                            : cw_text(cw_symbols_text(&join->symbols, word));
}

static void read_keys(cw_join *join, const cw_value *cells, int64_t shift, int64_t *keys)
{
    for (size_t i = 0; i < join->fields.count; i++) {
        const field *f = CW_AT(&join->fields, field, i);
        if (f->key >= 0)
            keys[f->key] = cw_minus(word_of(join, &cells[i]), f->is_shifted ? -shift : 0);
    }
    size_t sorted = join->rules->sorted_keys;
    if (join->rules->others_stand_in && keys[sorted - 1] != CW_NULL)
        memset(keys + sorted, 0, (CW_MOST_KEYS - sorted) * sizeof *keys);
}

cw_error *cw_join_add_baseline(cw_join *join, const cw_value *cells)
{
    if (join->held.items.count == MOST_HELD_ROWS)
        return cw_error_new(CW_USAGE,
                            "the baseline has more than %d rows: narrow it with step, "
                            "rank or group",
                            MOST_HELD_ROWS);
    int64_t keys[CW_MOST_KEYS] = {0};
    read_keys(join, cells, join->shift, keys);
    held_row *row = cw_map_insert(&join->held, keys, NULL);
    for (size_t i = 0; i < join->fields.count; i++)
        row->words[i] = word_of(join, &cells[i]);
    return NULL;
}

static cw_value difference(cw_value job, cw_value baseline)
{
    if (job.type != baseline.type)
        return cw_text(NULL);
    return job.type == CW_VALUE_REAL  ? cw_real(job.real - baseline.real)
           : job.type == CW_VALUE_INT ? cw_int(cw_minus(job.integer, baseline.integer))
                                      : cw_text(NULL);
}

/* Either side may be NULL. */
static cw_error *write_row(cw_join *join, const cw_value *cells, const held_row *held)
{
    bool is_kept = true;
    join->cells.count = 0;
    for (size_t i = 0; i < join->fields.count; i++) {
        const field *f = CW_AT(&join->fields, field, i);
        cw_value job = cells ? cells[i] : cw_text(NULL);
        cw_value baseline = value_of(join, f, held ? held->words[i] : CW_NULL);
        *CW_PUSH(&join->cells, cw_value) = f->kind == KEY && !cells ? baseline : job;
        if (f->kind != KEY)
            *CW_PUSH(&join->cells, cw_value) = baseline;
        if (f->kind == LABEL && job.type == CW_VALUE_TEXT && baseline.type == CW_VALUE_TEXT)
            join->mixed_bases +=
                strcmp(f->column->name, "basis") == 0 && strcmp(job.text, baseline.text) != 0;
        if (f->kind == KEY || f->kind == LABEL)
            continue;
        cw_value absent = f->kind == RATE                    ? cw_text(NULL)
                          : f->column->type == CW_VALUE_REAL ? cw_real(0)
                                                             : cw_int(0);
        cw_value change = difference(cells ? job : absent, held ? baseline : absent);
        *CW_PUSH(&join->cells, cw_value) = change;
        if (join->keeps && strcmp(f->column->name, join->judged) == 0)
            is_kept = join->keeps(join->context, change.type == CW_VALUE_REAL ? change.real : NAN);
    }
    return is_kept ? join->out->row(join->out, join->cells.items) : NULL;
}

static bool comes_before(const cw_join *join, const int64_t *a, const int64_t *b)
{
    for (size_t i = 0; i < join->rules->sorted_keys; i++) {
        if (a[i] != b[i])
            return a[i] < b[i];
    }
    return false;
}

/* Writes the rows that the baseline alone has: those before `keys`, or all for NULL. */
static cw_error *flush_before(cw_join *join, const int64_t *keys)
{
    for (; join->flushed < join->held.items.count; join->flushed++) {
        const held_row *row = (const held_row *)((char *)join->held.items.items +
                                                 join->flushed * join->held.item_size);
        if (keys && !comes_before(join, row->keys, keys))
            break;
        if (!row->is_written)
            CW_TRY(write_row(join, NULL, row));
    }
    return NULL;
}

cw_error *cw_join_add_job(cw_join *join, const cw_value *cells)
{
    int64_t keys[CW_MOST_KEYS] = {0};
    read_keys(join, cells, 0, keys);
    CW_TRY(flush_before(join, keys));
    held_row *held = cw_map_find(&join->held, keys);
    if (held)
        held->is_written = true;
    return write_row(join, cells, held);
}

cw_error *cw_join_finish(cw_join *join)
{
    return flush_before(join, NULL);
}

void cw_join_free(cw_join *join)
{
    CW_EACH (char *, text, &join->texts)
        free(*text);
    cw_array_free(&join->texts);
    cw_array_free(&join->fields);
    cw_array_free(&join->columns);
    cw_array_free(&join->cells);
    cw_map_free(&join->held);
    cw_symbols_free(&join->symbols);
}
