#include "aggregator/ingest/dirty.h"

#include "common/number.h"

static cw_key key_of(const cw_dirty *dirty, const cw_dirty_node *node)
{
    return CW_KEY(CW_KEY_DIRTY, dirty->attempt, node->level, node->band, node->index);
}

static cw_error *add_stored(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    cw_dirty_node *node = cw_map_insert(&((cw_dirty *)context)->nodes, &key->part[1], NULL);
    node->since_ns = node->touched_ns = CW_LONG_AGO;
    return NULL;
}

cw_error *cw_dirty_load(cw_dirty *dirty, cw_reader *reader, int64_t attempt)
{
    *dirty = (cw_dirty){attempt, CW_MAP(cw_dirty_node, 3)};
    return cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_DIRTY, attempt), 1), add_stored, dirty);
}

void cw_dirty_free(cw_dirty *dirty)
{
    cw_map_free(&dirty->nodes);
}

bool cw_dirty_mark(cw_dirty *dirty, int64_t level, int64_t band, int64_t index, int64_t now_ns,
                   cw_write *write)
{
    bool added;
    cw_dirty_node *node = cw_map_insert(&dirty->nodes, (int64_t[]){level, band, index}, &added);
    if (!added && !node->is_clean) {
        node->since_ns = cw_min(node->since_ns, now_ns);
        node->touched_ns = cw_max(node->touched_ns, now_ns);
        return false;
    }
    *node = (cw_dirty_node){level, band, index, now_ns, now_ns};
    dirty->is_swept = false;
    cw_write_put(write, key_of(dirty, node), NULL);
    return true;
}

void cw_dirty_unmark(cw_dirty *dirty, cw_dirty_node *node, cw_write *write)
{
    node->is_clean = true;
    dirty->is_swept = false;
    cw_write_delete(write, key_of(dirty, node));
}

void cw_dirty_sweep(cw_dirty *dirty)
{
    dirty->next = 0;
    if (dirty->is_swept)
        return;
    dirty->is_swept = true;
    size_t kept = 0;
    CW_EACH (const cw_dirty_node, node, &dirty->nodes.items) {
        if (!node->is_clean)
            *CW_AT(&dirty->nodes.items, cw_dirty_node, kept++) = *node;
    }
    dirty->sorted = dirty->nodes.items.count = kept;
    cw_map_reindex(&dirty->nodes);
    cw_map_sort(&dirty->nodes);
}
