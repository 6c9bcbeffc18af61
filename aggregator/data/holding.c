#include "aggregator/data/holding.h"

#include "common/number.h"

enum {
    FIELDS = sizeof(cw_held) / sizeof(int64_t)
};

void cw_holding_init(cw_holding *holding)
{
    *holding = (cw_holding){.is = {.heard_ns = CW_NULL,
                                   .since_ns = {CW_NULL, CW_NULL, CW_NULL},
                                   .last_slice = CW_NULL,
                                   .current_slice = CW_NULL,
                                   .raw_from = CW_NULL,
                                   .rollups_from = CW_NULL,
                                   .judged_to = CW_NULL,
                                   .judged_checkpoint = CW_NULL,
                                   .judged_from = CW_NULL,
                                   .thinned_to = CW_NULL}};
}

void cw_holding_free(cw_holding *holding)
{
    cw_array_free(&holding->kept);
}

static cw_error *decode_entry(void *holding, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    return cw_holding_decode(value, size, holding);
}

cw_error *cw_holding_load(cw_reader *reader, int64_t attempt, cw_holding *holding)
{
    return cw_read(reader, CW_KEY(CW_KEY_HOLDING, attempt), decode_entry, holding);
}

cw_error *cw_holding_decode(const void *value, size_t size, cw_holding *holding)
{
    cw_cursor cursor = cw_cursor_over(value, size);
    cw_ranges_decode(&cursor, &holding->kept);
    int64_t *fields = (int64_t *)&holding->is;
    for (size_t i = 0; i < FIELDS && cw_cursor_left(&cursor); i++)
        fields[i] = cw_get_signed(&cursor);
    return cursor.failed ? cw_error_new(CW_FAILED, "a stored holding is damaged") : NULL;
}

void cw_holding_put(const cw_holding *holding, int64_t attempt, cw_write *write)
{
    cw_array value = {0};
    cw_ranges_encode(&holding->kept, &value);
    const int64_t *fields = (const int64_t *)&holding->is;
    for (size_t i = 0; i < FIELDS; i++)
        cw_put_signed(&value, fields[i]);
    cw_write_put(write, CW_KEY(CW_KEY_HOLDING, attempt), &value);
    cw_array_free(&value);
}

static cw_error *weigh_table(cw_reader *reader, cw_key_table table, int64_t attempt, int64_t *bytes)
{
    return cw_weigh(reader, cw_keys_under(CW_KEY(table, attempt), 1), NULL, bytes);
}

cw_error *cw_held_weigh_rest(cw_reader *reader, int64_t attempt, cw_held *held)
{
    held->catalog_bytes = held->checkpoint_bytes = held->incident_bytes = 0;
    CW_TRY(weigh_table(reader, CW_KEY_CATALOG, attempt, &held->catalog_bytes));
    CW_TRY(weigh_table(reader, CW_KEY_STATUS, attempt, &held->catalog_bytes));
    /* Each source also has a binding and marks. */
    int64_t sources = 0;
    CW_TRY(weigh_table(reader, CW_KEY_SOURCE, attempt, &sources));
    held->catalog_bytes += 3 * sources;
    CW_TRY(weigh_table(reader, CW_KEY_CHECKPOINT, attempt, &held->checkpoint_bytes));
    return weigh_table(reader, CW_KEY_INCIDENT, attempt, &held->incident_bytes);
}

int64_t cw_held_bytes(const cw_held *held, cw_class which)
{
    int64_t kept = held->kept_chunk_bytes + held->kept_match_bytes;
    if (which == CW_CLASS_RAW)
        return cw_max(0, held->chunk_bytes + held->match_bytes + held->checkpoint_bytes - kept);
    /* Once its rollups have expired, the rest of an attempt stays only for its incidents. */
    bool is_rest_here =
        (held->since_ns[CW_CLASS_ROLLUPS] != CW_NULL) == (which == CW_CLASS_ROLLUPS);
    return (is_rest_here ? cw_max(0, held->summary_bytes) + held->catalog_bytes : 0) +
           (which == CW_CLASS_INCIDENTS ? held->incident_bytes + kept : 0);
}

void cw_arrival_put(int64_t attempt, int64_t slice, int64_t arrived_ns, cw_write *write)
{
    cw_array value = {0};
    cw_put_signed(&value, arrived_ns);
    cw_write_put(write, CW_KEY(CW_KEY_ARRIVAL, attempt, slice), &value);
    cw_array_free(&value);
}

static cw_error *decode_arrival(void *arrival, const cw_key *key, const void *value, size_t size)
{
    cw_cursor cursor = cw_cursor_over(value, size);
    *(cw_arrival *)arrival = (cw_arrival){key->part[1], cw_get_signed(&cursor)};
    return NULL;
}

cw_error *cw_arrival_next(cw_reader *reader, int64_t attempt, int64_t from, cw_arrival *arrival)
{
    *arrival = (cw_arrival){CW_NULL, CW_NULL};
    return cw_read_first(reader,
                         cw_keys_between(CW_KEY(CW_KEY_ARRIVAL, attempt), 1, from, INT64_MAX),
                         decode_arrival, arrival);
}

typedef struct {
    cw_write *write;
    int64_t bytes;
} scales;

static cw_error *weigh_entry(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value;
    scales *s = context;
    s->bytes += cw_entry_bytes(size);
    if (s->write)
        cw_write_delete(s->write, *key);
    return NULL;
}

cw_error *cw_weigh(cw_reader *reader, cw_key_range range, cw_write *write, int64_t *bytes)
{
    scales s = {write, 0};
    cw_error *error = cw_scan(reader, range, weigh_entry, &s);
    *bytes += s.bytes;
    return error;
}
