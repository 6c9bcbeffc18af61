#include "agent/importers/recorder/series.h"

#include <stdlib.h>

/* The entry's number as the counters have it. They take the numbers of collectives and messages
 * alike, so it is CW_NULL unless an earlier call of the other kind must have had a lower one. */
static int64_t telling_number(const cw_dump_entry *entry)
{
    int64_t own = entry->call.is_message ? entry->p2p_seq : entry->collective_seq;
    int64_t other = entry->call.is_message ? entry->collective_seq : entry->p2p_seq;
    return entry->call.reports_end && own > other ? own : CW_NULL;
}

/* The last of the dump's entries that had been issued when `other` was taken; CW_NULL if none. */
static int64_t last_issued(const cw_dump *dump, const cw_dump *other)
{
    int64_t record_id = CW_NULL;
    if (other->entries.count)
        record_id = CW_AT(&other->entries, cw_dump_entry, other->entries.count - 1)->record_id;
    CW_EACH (const cw_dump_entry, entry, &dump->entries) {
        const cw_dump_status *status = cw_map_find(&other->statuses, &entry->pg_id);
        int64_t number = telling_number(entry);
        if (status && number != CW_NULL && status->enqueued >= number)
            record_id = cw_max(record_id, entry->record_id);
    }
    return record_id;
}

/* A ring that is shorter than the queue loses entries that are still pending. */
static bool is_still_counted(const cw_dump_entry *entry, const cw_dump *later)
{
    const cw_dump_status *status = cw_map_find(&later->statuses, &entry->pg_id);
    return status && status->enqueued >= telling_number(entry) &&
           status->completed < telling_number(entry);
}

/* Each backend has its own ring, with its own ids. */
static bool share_ring(const cw_dump *a, const cw_dump *b)
{
    const cw_dump_entry *first = a->entries.items, *second = b->entries.items;
    return !a->entries.count || !b->entries.count || first->call.backend == second->call.backend;
}

static int by_record_id(const void *left, const void *right)
{
    const cw_dump_entry *a = left, *b = right;
    return cw_compare(a->record_id, b->record_id);
}

static bool lists(const cw_dump *dump, const cw_dump_entry *entry)
{
    return dump->entries.count &&
           bsearch(entry, dump->entries.items, dump->entries.count, sizeof *entry, by_record_id);
}

void cw_dump_learn_from(cw_dump *dump, const cw_dump *later)
{
    if (!share_ring(dump, later))
        return;
    int64_t last = last_issued(dump, later);
    CW_EACH (cw_dump_entry, entry, &dump->entries) {
        if (!cw_entry_is_finished(entry) && entry->record_id <= last && !lists(later, entry) &&
            !is_still_counted(entry, later))
            entry->is_past = dump->is_outdated = true;
    }
}
