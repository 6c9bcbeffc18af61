#include "aggregator/data/checkpoints.h"

#include "proto/compress.h"

typedef struct {
    int64_t count;
    bool is_read;
    cw_slow_state *state;
} loading;

static cw_error *decode(void *context, const cw_key *key, const void *value, size_t size)
{
    loading *l = context;
    l->count = key->part[1];
    cw_array bytes = {0};
    cw_error *error = cw_decompress(value, size, SIZE_MAX / 4, &bytes);
    l->is_read = !error && cw_slow_state_decode(bytes.items, bytes.count, l->state);
    cw_error_free(error);
    cw_array_free(&bytes);
    return NULL;
}

cw_error *cw_checkpoint_load(const cw_dataset *dataset, int64_t before, int64_t *count,
                             bool *is_read, cw_slow_state *state)
{
    *state = (cw_slow_state){0};
    loading l = {CW_NULL, false, state};
    cw_key row = CW_KEY(CW_KEY_CHECKPOINT, dataset->attempt);
    cw_error *error =
        cw_read_last(dataset->reader, cw_keys_between(row, 1, INT64_MIN, before - 1), decode, &l);
    *count = l.count;
    *is_read = l.is_read;
    return error;
}

static cw_error *add_count(void *counts, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    *CW_PUSH(counts, int64_t) = key->part[1];
    return NULL;
}

static cw_error *note_count(void *count, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    *(int64_t *)count = key->part[1];
    return NULL;
}

cw_error *cw_checkpoint_floor(const cw_dataset *dataset, int64_t *count)
{
    *count = CW_NULL;
    cw_key_range all = cw_keys_under(CW_KEY(CW_KEY_CHECKPOINT, dataset->attempt), 1);
    return dataset->holding.is.raw_from == CW_NULL
               ? NULL
               : cw_read_first(dataset->reader, all, note_count, count);
}

cw_error *cw_checkpoint_put(const cw_dataset *dataset, const cw_slow_state *state, cw_write *write)
{
    cw_key key = CW_KEY(CW_KEY_CHECKPOINT, dataset->attempt, state->job.cut);
    cw_array counts = {0}, bytes = {0}, value = {0};
    cw_error *error = cw_scan(dataset->reader, cw_keys_under(key, 1), add_count, &counts);
    /* One goes if the hole that it leaves is no longer than that hole is old. */
    const int64_t *older = counts.items;
    int64_t kept = 0;
    for (size_t i = 0; i + 1 < counts.count; i++) {
        bool is_floor = i == 0 && dataset->holding.is.raw_from != CW_NULL;
        if (!is_floor && older[i + 1] - kept <= state->job.cut - older[i + 1])
            cw_checkpoint_delete(dataset, older[i], write);
        else
            kept = older[i];
    }
    cw_slow_state_encode(state, &bytes);
    cw_compress(bytes.items, bytes.count, &value);
    cw_write_put(write, key, &value);
    cw_array_free(&bytes);
    cw_array_free(&value);
    cw_array_free(&counts);
    return error;
}

void cw_checkpoint_delete(const cw_dataset *dataset, int64_t count, cw_write *write)
{
    cw_write_delete(write, CW_KEY(CW_KEY_CHECKPOINT, dataset->attempt, count));
}
