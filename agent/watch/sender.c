#include "agent/watch/sender.h"

#include "common/clock.h"
#include "common/memory.h"

#define GLANCE_NS (50 * CW_MILLISECOND)
/* How long one shard may hold up the files of the others, before the spool stands in for it. */
#define SHARD_PATIENCE_NS CW_SECOND

/* False once it is time to give up. */
static bool wait_a_little(cw_sender *sender)
{
    int64_t now_ns = cw_monotonic_ns(), give_up_ns = sender->give_up_ns;
    if (give_up_ns && now_ns >= give_up_ns)
        return false;
    cw_outbox_flush(sender->outbox); /* The wait may be for other jobs' lanes to empty. */
    cw_outbox_run(sender->outbox, now_ns + GLANCE_NS);
    if (cw_outbox_is_sharded(sender->outbox))
        cw_outbox_spill(sender->outbox, SHARD_PATIENCE_NS);
    return true;
}

static void add(cw_sender *sender, const cw_import_batch *batch)
{
    cw_uplink_source source = {.id = batch->source,
                               .job = sender->job,
                               .attempt_token = CW_IMPORT_TOKEN,
                               .origin = batch->origin,
                               .incarnation = batch->process.incarnation,
                               .rank = batch->process.rank,
                               .started_ns = batch->process.started_ns,
                               .world_size = batch->process.world_size};
    cw_outbox_add(sender->outbox,
                  &(cw_uplink_batch){&source, &(cw_uplink_range){batch->first, batch->end},
                                     batch->first < batch->end, .records = batch->records});
}

/* It has the lowest precedence, so that a host which the files name stands. */
static void add_host(cw_sender *sender, const cw_import_batch *batch)
{
    static const cw_kind own_kinds[] = {CW_OP, CW_COMPUTE};
    if (!sender->host || batch->origin == CW_ORIGIN_INSPECTOR ||
        batch->origin == CW_ORIGIN_MERGED || batch->origin == CW_ORIGIN_MERGED_DB)
        return;
    cw_map ranks = CW_MAP(int64_t, 1);
    for (size_t k = 0; k < CW_COUNT(own_kinds); k++) {
        for (size_t i = 0; i < batch->records->of[own_kinds[k]].count; i++)
            cw_map_insert(&ranks, &cw_records_at(batch->records, own_kinds[k], i)->rank, NULL);
    }
    cw_records records = {0};
    CW_EACH (const int64_t, rank, &ranks.items) {
        cw_process *process = cw_records_add(&records, CW_PROCESS);
        process->rank = *rank;
        process->host = cw_symbols_add(&records.symbols, sender->host);
    }
    if (ranks.items.count)
        add(sender, &(cw_import_batch){(uint64_t)cw_symbol_of(sender->job) | 1,
                                       CW_ORIGIN_KERNEL_LIST, .records = &records});
    cw_records_free(&records);
    cw_map_free(&ranks);
}

cw_error *cw_sender_add(void *context, const cw_import_batch *batch)
{
    cw_sender *sender = context;
    while (!cw_outbox_has_room(sender->outbox, sender->job) && wait_a_little(sender))
        continue;
    sender->has_given_up |= !cw_outbox_has_room(sender->outbox, sender->job);
    if (sender->has_given_up)
        return cw_error_new(CW_UNAVAILABLE, "the agent is stopping");
    add_host(sender, batch);
    add(sender, batch);
    cw_outbox_run(sender->outbox, 0);
    return NULL;
}

bool cw_sender_drain(cw_sender *sender)
{
    cw_outbox_flush(sender->outbox);
    while (cw_outbox_unsafe_bytes(sender->outbox) && wait_a_little(sender))
        continue;
    return !cw_outbox_unsafe_bytes(sender->outbox) && !sender->has_given_up;
}

bool cw_sender_defers(cw_sender *sender, const char *job)
{
    return cw_outbox_is_sharded(sender->outbox) && cw_outbox_is_held_up(sender->outbox, job);
}

void cw_sender_wait(cw_sender *sender, int64_t until_ns)
{
    cw_outbox_flush(sender->outbox);
    do
        cw_outbox_run(sender->outbox, until_ns);
    while (!sender->give_up_ns && cw_monotonic_ns() < until_ns);
}
