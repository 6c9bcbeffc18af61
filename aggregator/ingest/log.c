#include "aggregator/ingest/log.h"

#include <string.h>

#include "common/number.h"

void cw_log_append(const cw_logged_batch *batch, cw_array *entry)
{
    cw_put_signed(entry, batch->source);
    cw_put_bytes(entry, batch->job, strlen(batch->job) + 1);
    cw_put_bytes(entry, batch->token, strlen(batch->token) + 1);
    cw_put_signed(entry, batch->origin);
    cw_put_signed(entry, batch->incarnation);
    cw_put_signed(entry, batch->rank);
    cw_put_signed(entry, batch->world_size);
    cw_put_signed(entry, batch->started_ns);
    cw_put_signed(entry, batch->arrived_ns);
    cw_put_varint(entry, batch->snapshot);
    cw_ranges_encode(&batch->fresh, entry);
    cw_put_signed(entry, batch->missing);
    cw_put_signed(entry, batch->load);
    cw_put_bytes(entry, batch->block, batch->block_size);
}

static const char *get_text(cw_cursor *entry)
{
    cw_cursor text = cw_get_bytes(entry);
    entry->failed |= !cw_cursor_left(&text) || text.end[-1] != '\0';
    return (const char *)text.at;
}

bool cw_log_read(cw_cursor *entry, cw_logged_batch *batch)
{
    batch->source = cw_get_signed(entry);
    batch->job = get_text(entry);
    batch->token = get_text(entry);
    batch->origin = cw_get_signed(entry);
    batch->incarnation = cw_get_signed(entry);
    batch->rank = cw_get_signed(entry);
    batch->world_size = cw_get_signed(entry);
    batch->started_ns = cw_get_signed(entry);
    batch->arrived_ns = cw_get_signed(entry);
    batch->snapshot = cw_get_varint(entry);
    cw_ranges_decode(entry, &batch->fresh);
    batch->missing = cw_get_signed(entry);
    batch->load = cw_get_signed(entry);
    cw_cursor block = cw_get_bytes(entry);
    batch->block = block.at;
    batch->block_size = cw_cursor_left(&block);
    return !entry->failed;
}

static cw_error *read_cursor(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_log_cursor *cursor = context;
    cw_cursor bytes = cw_cursor_over(value, size);
    cursor->entry = cw_get_signed(&bytes);
    cursor->offset = cw_get_signed(&bytes);
    cursor->next_chunk = cw_get_signed(&bytes);
    return NULL;
}

static cw_error *note_end(void *end, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    *(int64_t *)end = key->part[0] + 1;
    return NULL;
}

cw_error *cw_log_extent(cw_reader *reader, cw_log_cursor *cursor, int64_t *end)
{
    *cursor = (cw_log_cursor){0};
    *end = 0;
    /* The cursor is read last, for the worker may meanwhile move it and remove the entries. */
    CW_TRY(cw_read_last(reader, cw_keys_under(CW_KEY(CW_KEY_LOG, 0), 0), note_end, end));
    CW_TRY(cw_read(reader, CW_KEY(CW_KEY_CURSOR, 0), read_cursor, cursor));
    *end = cw_max(*end, cursor->entry);
    return NULL;
}

void cw_log_retire(const cw_log_cursor *from, const cw_log_cursor *to, cw_write *write)
{
    for (int64_t entry = from->entry; entry < to->entry; entry++)
        cw_write_delete(write, CW_KEY(CW_KEY_LOG, entry));
    cw_array value = {0};
    cw_put_signed(&value, to->entry);
    cw_put_signed(&value, to->offset);
    cw_put_signed(&value, to->next_chunk);
    cw_write_put(write, CW_KEY(CW_KEY_CURSOR, 0), &value);
    cw_array_free(&value);
}
