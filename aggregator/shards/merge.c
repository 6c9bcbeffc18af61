#include "aggregator/shards/merge.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/server/messages.h"
#include "aggregator/views/request.h"
#include "aggregator/views/shards.h"

/* What rows are sorted by. Ties go by shard, and then by that shard's own order. */
typedef struct {
    double weights[2]; /* The greater first, */
    int64_t time_ns;   /* then the later, */
    const char *name;  /* then by this, which may be NULL. */
} sort_key;

typedef struct {
    const cw_column *columns;
    size_t count;
    const cw_value *cells;
    size_t place; /* In its shard's answer. */
} named_row;

typedef struct {
    const char *view;
    sort_key (*key_of)(const named_row *row);
    bool names_shard; /* It gets that column. */
} merge_rule;

typedef struct {
    sort_key key; /* It owns the name. */
    size_t shard, offset, size;
} held_row;

/* One shard's answer, with the columns that this shard's release has. */
typedef struct {
    cw_sink sink;
    const struct merging *merging;
    size_t shard;
    cw_array places; /* size_t: for each of our columns, which of its own that is, or SIZE_MAX. */
    cw_array cells;
    cw_array pages; /* Bytes: a Page for each row. */
    cw_array rows;  /* held_row */
    cw_array notes; /* char * */
} part;

typedef struct merging {
    cw_peers *peers;
    const cw_query *query;
    const merge_rule *rule;
    cw_array columns;
    part parts[CW_MAX_SHARDS];
} merging;

static const cw_column shard_column = {"shard", CW_VALUE_INT, "", "the aggregator that has it",
                                       false};

static size_t find_column(const cw_column *columns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(columns[i].name, name) == 0)
            return i;
    }
    return SIZE_MAX;
}

static cw_value cell(const named_row *row, const char *name, cw_value_type type)
{
    size_t place = find_column(row->columns, row->count, name);
    return place != SIZE_MAX && row->cells[place].type == type ? row->cells[place]
                                                               : (cw_value){.type = CW_VALUE_NULL};
}

static bool has_state(const named_row *row, const char *state)
{
    const char *text = cell(row, "state", CW_VALUE_TEXT).text;
    return text && strcmp(text, state) == 0;
}

static sort_key by_shard(const named_row *row)
{
    (void)row;
    return (sort_key){0};
}

static sort_key by_job(const named_row *row)
{
    return (sort_key){.name = cell(row, "job", CW_VALUE_TEXT).text};
}

static sort_key by_opening(const named_row *row)
{
    sort_key key = by_job(row);
    key.weights[0] = has_state(row, "open");
    key.time_ns = cell(row, "opened_at", CW_VALUE_INT).integer;
    return key;
}

/* As in views/top.c. A row does not say when its job began, so equals take turns. */
static sort_key by_urgency(const named_row *row)
{
    bool runs = has_state(row, "running"), is_stalled = has_state(row, "stalled");
    bool has_incidents = cell(row, "open_incidents", CW_VALUE_INT).integer > 0;
    bool stands = cell(row, "stalled_s", CW_VALUE_REAL).type != CW_VALUE_NULL;
    sort_key key = {.weights = {runs, cell(row, "recoverable_percent", CW_VALUE_REAL).real},
                    .time_ns = -(int64_t)row->place};
    if (is_stalled || (runs && has_incidents))
        key.weights[0] = 3;
    else if (has_incidents || stands || has_state(row, "failed") || has_state(row, "silent"))
        key.weights[0] = 2;
    if (stands)
        key.weights[1] = INFINITY;
    return key;
}

static const merge_rule rules[] = {
    {"jobs", by_job, true},     {"incidents", by_opening, false}, {"top", by_urgency, false},
    {"status", by_shard, true}, {"storage", by_shard, true},      {"shards", by_shard, false},
};

static const merge_rule *find_rule(const char *view)
{
    for (size_t i = 0; i < CW_COUNT(rules); i++) {
        if (strcmp(rules[i].view, view) == 0)
            return &rules[i];
    }
    return NULL;
}

bool cw_view_is_merged(const char *name)
{
    return find_rule(name) != NULL;
}

bool cw_view_is_of_stores(const char *name)
{
    const merge_rule *rule = find_rule(name);
    return rule && rule->key_of == by_shard;
}

static cw_error *take_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    part *self = (part *)sink;
    CW_EACH (const cw_column, ours, &self->merging->columns)
        *CW_PUSH(&self->places, size_t) = find_column(columns, count, ours->name);
    return NULL;
}

static cw_error *take_row(cw_sink *sink, const cw_value *cells)
{
    part *self = (part *)sink;
    const cw_array *columns = &self->merging->columns;
    self->cells.count = 0;
    CW_EACH (const size_t, place, &self->places)
        *CW_PUSH(&self->cells, cw_value) = *place == SIZE_MAX ? cw_text(NULL) : cells[*place];
    if (self->merging->rule->names_shard)
        *CW_AT(&self->cells, cw_value, columns->count - 1) = cw_int((int64_t)self->shard);
    named_row row = {columns->items, columns->count, self->cells.items, self->rows.count};
    held_row held = {self->merging->rule->key_of(&row), self->shard, self->pages.count, 0};
    held.key.name = cw_strdup(held.key.name ? held.key.name : "");
    cw_page_add_row(&self->pages, row.cells, row.count);
    held.size = self->pages.count - held.offset;
    *CW_PUSH(&self->rows, held_row) = held;
    return NULL;
}

static cw_error *take_note(cw_sink *sink, const char *text)
{
    part *self = (part *)sink;
    *CW_PUSH(&self->notes, char *) = cw_format("shard %zu: %s", self->shard, text);
    return NULL;
}

static void free_part(part *self)
{
    CW_EACH (held_row, row, &self->rows)
        free((char *)row->key.name);
    CW_EACH (char *, note, &self->notes)
        free(*note);
    cw_array *arrays[] = {&self->places, &self->cells, &self->pages, &self->rows, &self->notes};
    for (size_t i = 0; i < CW_COUNT(arrays); i++)
        cw_array_free(arrays[i]);
}

/* In the view `shards`, one that is down has a row like any other. */
static cw_error *add_absentee(part *self, cw_error *trouble)
{
    const cw_array *columns = &self->merging->columns;
    const cw_peer *peer = &self->merging->peers->shards[self->shard];
    cw_error *error = take_columns(&self->sink, columns->items, columns->count);
    if (!error)
        error = cw_write_shard_row(&self->sink, &(cw_shard_row){self->shard, peer->address, "down",
                                                                CW_NULL, NULL, trouble->message});
    cw_error_free(trouble);
    return error;
}

static cw_error *ask_shard(void *context, size_t shard)
{
    merging *self = context;
    part *answer = &self->parts[shard];
    *answer = (part){.sink = {take_columns, take_row, take_note}, .merging = self, .shard = shard};
    cw_error *error = cw_peers_query(self->peers, shard, self->query, &answer->sink);
    if (!error)
        return NULL;
    free_part(answer);
    return strcmp(self->query->view, "shards") == 0 ? add_absentee(answer, error) : error;
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

static int by_key(const void *left, const void *right)
{
    const held_row *a = left, *b = right;
    const int orders[] = {
        descending(a->key.weights[0], b->key.weights[0]),
        descending(a->key.weights[1], b->key.weights[1]),
        cw_compare(b->key.time_ns, a->key.time_ns),
        strverscmp(a->key.name, b->key.name),
        cw_compare((int64_t)a->shard, (int64_t)b->shard),
        cw_compare((int64_t)a->offset, (int64_t)b->offset),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

static cw_error *write_rows(const merging *self, cw_page_reader *reader)
{
    cw_array rows = {0}, page = {0};
    for (size_t i = 0; i < self->peers->count; i++) {
        CW_EACH (const held_row, row, &self->parts[i].rows)
            *CW_PUSH(&rows, held_row) = *row;
    }
    cw_array_sort(&rows, sizeof(held_row), by_key);
    cw_page_add_columns(&page, self->columns.items, self->columns.count);
    cw_error *error = cw_page_reader_feed(reader, page.items, page.count);
    for (size_t i = 0; i < rows.count && !error; i++) {
        const held_row *row = CW_AT(&rows, held_row, i);
        error = cw_page_reader_feed(
            reader, CW_AT(&self->parts[row->shard].pages, char, row->offset), row->size);
    }
    cw_array_free(&rows);
    cw_array_free(&page);
    return error;
}

static cw_error *write_answer(const merging *self, cw_page_reader *reader)
{
    for (size_t i = 0; i < self->peers->count; i++) {
        const cw_error *trouble = self->peers->shards[i].trouble;
        /* What we take for a wrong question may only be new to a shard of an older release. */
        if (trouble && (trouble->code == CW_NOT_FOUND || trouble->code == CW_TIMED_OUT ||
                        (trouble->code == CW_USAGE && i == self->peers->self) ||
                        cw_query_argument(self->query, "job")))
            return cw_error_copy(trouble);
    }
    CW_TRY(cw_peers_end_answer(self->peers, write_rows(self, reader), reader->sink));
    for (size_t i = 0; i < self->peers->count; i++) {
        CW_EACH (char *, note, &self->parts[i].notes)
            CW_TRY(reader->sink->note(reader->sink, *note));
    }
    return NULL;
}

cw_error *cw_merge_view(cw_peers *peers, cw_shard_set shards, const cw_query *query, cw_sink *sink)
{
    merging self = {.peers = peers, .query = query, .rule = find_rule(query->view)};
    const cw_view *view = cw_view_variant(cw_view_find(query->view), query);
    for (size_t i = 0; i < view->column_count; i++)
        *CW_PUSH(&self.columns, cw_column) = view->columns[i];
    if (self.rule->names_shard)
        *CW_PUSH(&self.columns, cw_column) = shard_column;
    cw_peers_each(peers, shards, ask_shard, &self);
    cw_page_reader reader = {.sink = sink};
    cw_error *error = write_answer(&self, &reader);
    cw_page_reader_free(&reader);
    for (size_t i = 0; i < peers->count; i++)
        free_part(&self.parts[i]);
    cw_array_free(&self.columns);
    return error;
}
