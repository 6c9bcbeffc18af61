/* A coalesced batch is several entries with the same numbers. Its parts stay "scheduled" for ever,
 * and only the entry that closes it has a state:
 *
 *     nccl:send 1->2   scheduled
 *     nccl:recv 1<-2   scheduled
 *     nccl:coalesced   completed
 *
 * So a dump of pending entries alone still has the parts of finished batches, without their ends.
 */
#include "agent/importers/recorder/operations.h"

#include "proto/op_types.h"

/* What a group's entries show when taken together. */
typedef struct {
    cw_symbol id;
    cw_array entries; /* const cw_dump_entry *, oldest first. */
    const cw_dump_group *config;
    const cw_dump_status *status; /* May be NULL. */
    bool has_messages;
    bool batches_messages;
    /* Up to PyTorch 2.5 messages could use up collectives' numbers, on their own ranks alone. */
    bool numbers_drift;
} group_log;

typedef struct {
    cw_dump *dump;
    int64_t rank;
    cw_records *records;
    bool is_pending_only;
    cw_array enqueue_times; /* int64_t, for each of the dump's entries. */
} converter;

/* Entries of one group with the same numbers. Mostly it is a single one. */
typedef struct {
    const cw_dump_entry *const *entries;
    size_t count;
} batch;

static bool share_numbers(const cw_dump_entry *a, const cw_dump_entry *b)
{
    return a->collective_seq == b->collective_seq && a->p2p_seq == b->p2p_seq;
}

/* A part has no state of its own, and is of the same kind as the other parts. */
static bool continues(const cw_dump_entry *part, const cw_dump_entry *next)
{
    if (!share_numbers(part, next) || part->state != CW_ENTRY_SCHEDULED)
        return false;
    if (part->call.is_message)
        return !part->call.closes_batch && (next->call.is_message || next->call.closes_batch);
    return !next->call.is_message;
}

static batch batch_at(const group_log *group, size_t first)
{
    const cw_dump_entry *const *entries = group->entries.items;
    size_t end = first + 1;
    while (end < group->entries.count && continues(entries[end - 1], entries[end]))
        end++;
    return (batch){entries + first, end - first};
}

static int64_t last_completed(const group_log *group)
{
    return group->status ? group->status->completed : CW_NULL;
}

static void note_message(group_log *group, const cw_dump_entry *before, const cw_dump_entry *entry)
{
    group->has_messages = true;
    /* Were it a message of its own, it would not be listed as pending once it has completed. */
    bool outlives_its_work = !cw_entry_is_finished(entry) &&
                             entry->p2p_seq == last_completed(group) &&
                             entry->p2p_seq != entry->collective_seq;
    group->batches_messages |= outlives_its_work || entry->call.closes_batch;
    if (!before)
        return;
    group->batches_messages |= before->call.is_message && share_numbers(before, entry);
    bool follows = entry->record_id == before->record_id + 1 ||
                   (before->op_id != CW_NULL && entry->op_id == before->op_id + 1);
    group->numbers_drift |= follows && entry->collective_seq > before->collective_seq;
}

static void add_to_log(const cw_dump *dump, cw_map *logs, const cw_dump_entry *entry)
{
    group_log *group = cw_map_insert(logs, &entry->group, NULL);
    group->config = cw_map_find(&dump->groups, &entry->group);
    group->status = cw_map_find(&dump->statuses, &entry->pg_id);
    size_t count = group->entries.count;
    if (entry->call.is_message)
        note_message(
            group, count ? *CW_AT(&group->entries, const cw_dump_entry *, count - 1) : NULL, entry);
    *CW_PUSH(&group->entries, const cw_dump_entry *) = entry;
}

static size_t index_of(const converter *self, const cw_dump_entry *entry)
{
    return (size_t)(entry - CW_AT(&self->dump->entries, cw_dump_entry, 0));
}

/* Whether these are parts whose closing entry was left out for having completed. */
static bool is_remnant(const converter *self, const group_log *group, batch parts)
{
    const cw_dump_entry *last = parts.entries[parts.count - 1];
    if (!self->is_pending_only || last->call.closes_batch || last->is_retired ||
        last->state != CW_ENTRY_SCHEDULED)
        return false;
    bool is_batch = parts.count > 1 || last->call.is_part;
    if (index_of(self, last) + 1 < self->dump->entries.count) {
        if (last[1].record_id == last->record_id + 1)
            return false;
        if (is_batch)
            return true;
    }
    if (!last->call.is_message)
        return is_batch && last->collective_seq <= last_completed(group);
    return group->batches_messages && last->p2p_seq <= last_completed(group);
}

/* `outcome` is the entry that has its state, or NULL if it is only known to have finished. */
static cw_op *add_op(const converter *self, const cw_dump_entry *entry,
                     const cw_dump_entry *outcome)
{
    cw_op *op = cw_records_add(self->records, CW_OP);
    op->rank = self->rank;
    op->start_ns = entry->created_ns;
    op->enqueue_ns = *CW_AT(&self->enqueue_times, int64_t, index_of(self, entry));
    op->group = entry->group;
    op->seq = entry->collective_seq;
    op->space = CW_SPACE_GROUP;
    op->type = entry->call.type;
    op->name = entry->name;
    op->bytes = entry->size.bytes;
    op->count = entry->size.count;
    op->dtype = entry->size.dtype;
    if (outcome && !cw_entry_is_finished(outcome) && !outcome->is_past) {
        op->flags = CW_UNPLACED | (outcome->state == CW_ENTRY_SCHEDULED ? CW_NOT_STARTED : 0);
        op->caller = entry->caller;
    } else if (outcome && outcome->duration_ns != CW_NULL) {
        op->end_ns = cw_min(op->start_ns + outcome->duration_ns, CW_MAX_TIME_NS - 1);
        op->flags = CW_UNPLACED;
    } else {
        op->end_ns = op->start_ns;
        /* gloo also retires what has failed, which says nothing of the other members. */
        op->flags = CW_END_UNOBSERVED | CW_UNTIMED |
                    (entry->call.reports_end ? 0 : CW_NOT_SYNCHRONISING | CW_RUN_BY_HOST);
    }
    return op;
}

/* Its number counts all the rank's messages in the group, so its peer has another. */
static void add_message(const converter *self, const group_log *group, const cw_dump_entry *entry,
                        const cw_dump_entry *outcome)
{
    cw_op *op = add_op(self, entry, outcome);
    op->seq = entry->p2p_seq;
    op->space = CW_SPACE_PAIR;
    op->flags |= CW_UNNUMBERED;
    if (entry->call.closes_batch)
        op->type = cw_symbols_add(&self->dump->symbols, cw_op_type_name(CW_BATCH_SEND_RECV));
    op->peer = entry->call.local_peer;
    if (op->peer == CW_NULL)
        return;
    if ((size_t)op->peer < group->config->ranks.count)
        op->peer = *CW_AT(&group->config->ranks, int64_t, op->peer);
    else
        op->flags |= CW_PEER_IS_LOCAL;
}

/* A batch of collectives is one operation, named by its last entry alone: the ring may have lost
 * the parts on one member and not on another, and the two must still agree. */
static void add_collective(const converter *self, const group_log *group, batch parts)
{
    const cw_dump_entry *last = parts.entries[parts.count - 1];
    cw_op *op = add_op(self, last, last);
    bool is_unclosed = !last->call.closes_batch && (parts.count > 1 || last->call.is_part);
    bool may_be_of_messages = last->call.type == cw_symbol_of("coalesced") &&
                              index_of(self, last) == 0 && last->p2p_seq && last->record_id;
    /* The number of a past one would pass for as far as the rank has got in the group. */
    if (group->numbers_drift || is_unclosed || may_be_of_messages || last->is_past)
        op->flags |= CW_UNNUMBERED;
}

static void add_batch(const converter *self, const group_log *group, batch parts)
{
    const cw_dump_entry *last = parts.entries[parts.count - 1];
    bool is_over = is_remnant(self, group, parts);
    if (!parts.entries[0]->call.is_message) {
        if (!is_over)
            add_collective(self, group, parts);
        return;
    }
    bool is_closed = parts.count > 1 && last->call.closes_batch;
    for (size_t i = 0; i < parts.count - is_closed; i++) {
        const cw_dump_entry *entry = parts.entries[i];
        add_message(self, group, entry, is_over ? NULL : is_closed ? last : entry);
    }
}

static cw_progress *add_heartbeat(const converter *self)
{
    cw_progress *progress = cw_records_add(self->records, CW_PROGRESS);
    progress->rank = self->rank;
    bool counts_all = self->dump->statuses.items.count == self->dump->groups.items.count;
    progress->flags = CW_DUMPED | (counts_all ? CW_COUNTS_ALL_GROUPS : 0);
    return progress;
}

static void add_counters(const converter *self, const cw_dump_status *status, cw_symbol group)
{
    if (self->dump->is_outdated)
        return;
    cw_progress *progress = add_heartbeat(self);
    progress->group = group;
    progress->enqueued = status->enqueued;
    progress->started = status->started;
    progress->completed = status->completed;
}

static void add_group(const converter *self, const group_log *group)
{
    const cw_dump_entry *last = NULL;
    for (size_t first = 0; first < group->entries.count;) {
        batch parts = batch_at(group, first);
        add_batch(self, group, parts);
        first += parts.count;
        last = parts.entries[parts.count - 1];
    }
    /* Messages write their own numbers into the same counters. */
    if (last && group->status && !group->has_messages &&
        group->status->enqueued == last->collective_seq)
        add_counters(self, group->status, group->id);
}

/* See counters.h for those that can be named all the same. */
static void add_unnamed_counters(const converter *self)
{
    cw_map named = CW_MAP(int64_t, 1);
    CW_EACH (const cw_dump_entry, entry, &self->dump->entries)
        cw_map_insert(&named, &entry->pg_id, NULL);
    CW_EACH (const cw_dump_status, status, &self->dump->statuses.items) {
        if (!cw_map_find(&named, &status->pg_id))
            add_counters(self, status, CW_NULL);
    }
    cw_map_free(&named);
}

cw_progress cw_dump_operations(cw_dump *dump, int64_t rank, cw_records *records)
{
    converter self = {dump, rank, records, .is_pending_only = true};
    cw_map logs = CW_MAP(group_log, 1);
    int64_t enqueue_ns = -1, latest_ns = 0;
    CW_EACH (const cw_dump_entry, entry, &dump->entries) {
        add_to_log(dump, &logs, entry);
        self.is_pending_only &= entry->call.reports_end && !cw_entry_is_finished(entry);
        /* They must tell the order of issue, even if the wall clock stood still or was set back. */
        enqueue_ns = *CW_PUSH(&self.enqueue_times, int64_t) =
            cw_max(enqueue_ns + 1, entry->created_ns);
        latest_ns = cw_max(latest_ns, cw_max(entry->created_ns, entry->noticed_ns));
    }
    CW_EACH (group_log, group, &logs.items) {
        add_group(&self, group);
        cw_array_free(&group->entries);
    }
    add_unnamed_counters(&self);
    const cw_progress *heartbeat = add_heartbeat(&self);
    CW_EACH (cw_progress, progress, &records->of[CW_PROGRESS])
        progress->start_ns = latest_ns;
    cw_map_free(&logs);
    cw_array_free(&self.enqueue_times);
    return *heartbeat;
}
