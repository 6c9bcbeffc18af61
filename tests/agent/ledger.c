#include "tests/agent/ledger.h"

#include <stdlib.h>

#include "common/memory.h"
#include "proto/block.h"
#include "proto/ingest.pb-c.h"

static void note_snapshot(ledger *l, uint64_t clock, const cw_records *records)
{
    if (clock > l->snapshot_clock) {
        l->snapshot_clock = clock;
        l->pending = records->of[CW_OP].count;
        CW_EACH (const cw_loss, loss, &records->of[CW_LOSS])
            l->dropped = (size_t)loss->count;
        CW_EACH (const cw_progress, progress, &records->of[CW_PROGRESS]) {
            if (progress->group == CW_NULL)
                l->liveness = progress->liveness;
        }
    }
    l->snapshots++;
}

static void note_ranges(ledger *l, const Commwatch__V1__Batch *batch, const cw_records *records)
{
    size_t placed = 0;
    for (size_t i = 0; i < batch->n_ranges; i++) {
        const Commwatch__V1__Range *range = batch->ranges[i];
        l->faults += range->first > l->next_position;
        CW_EACH (const cw_op, op, &records->of[CW_OP]) {
            uint64_t position = (uint64_t)op->position;
            if (position < range->first || position >= range->end)
                continue;
            placed++;
            if (position >= l->next_position) {
                l->seq_sum += (size_t)op->seq;
                l->ops_before_definitions += l->host == CW_NULL;
                l->ops++;
            }
        }
        if (range->end > l->next_position)
            l->next_position = range->end;
    }
    l->faults += placed != records->of[CW_OP].count;
}

static void note_batch(ledger *l, const Commwatch__V1__Batch *batch)
{
    cw_records records = {0};
    cw_error *error =
        cw_records_decode(batch->block.data, batch->block.len, CW_MAX_BATCH_RECORDS, &records);
    l->faults += error != NULL;
    cw_error_free(error);
    if (batch->snapshot) {
        note_snapshot(l, batch->snapshot, &records);
    } else if (batch->n_ranges) {
        note_ranges(l, batch, &records);
    } else {
        CW_EACH (const cw_op, op, &records.of[CW_OP])
            l->faults += op->position != CW_NULL;
        CW_EACH (const cw_process, process, &records.of[CW_PROCESS])
            l->host = process->host;
        l->loose_ops += records.of[CW_OP].count;
    }
    cw_records_free(&records);
}

static void end_stream(cw_rpc_ticket *ticket)
{
    cw_rpc_answer(ticket, NULL, 0, &(cw_error){CW_UNAVAILABLE, "the disk is full"});
}

static void submit(void *context, cw_rpc_ticket *ticket, const void *bytes, size_t size)
{
    ledger *l = context;
    pthread_mutex_lock(&l->lock);
    ledger_mood mood = l->mood;
    Commwatch__V1__IngestRequest *request =
        commwatch__v1__ingest_request__unpack(NULL, size, bytes);
    for (size_t i = 0; i < request->n_batches && mood != LEDGER_FAILS; i++)
        note_batch(l, request->batches[i]);
    l->statuses += request->agent != NULL;
    size_t number = ++l->requests;
    if (size > l->largest_request)
        l->largest_request = size;

    Commwatch__V1__Ack ack = COMMWATCH__V1__ACK__INIT;
    ack.id = request->id;
    ack.refusal = mood == LEDGER_REFUSES ? "not today" : NULL;
    uint8_t reply[64];
    if (mood == LEDGER_STAYS_SILENT)
        *CW_PUSH(&l->unanswered, cw_rpc_ticket *) = ticket;
    else if (mood == LEDGER_FAILS || (mood == LEDGER_LOSES_ACKS && number % 3 == 0))
        end_stream(ticket);
    else
        cw_rpc_answer(ticket, reply, commwatch__v1__ack__pack(&ack, reply), NULL);
    pthread_mutex_unlock(&l->lock);
    commwatch__v1__ingest_request__free_unpacked(request, NULL);
}

ledger *ledger_new(void)
{
    ledger *l = cw_alloc(sizeof *l);
    char *folder = scratch_folder();
    l->address = cw_format("unix:%s/socket", folder);
    pthread_mutex_init(&l->lock, NULL);
    l->host = l->liveness = CW_NULL;
    free(folder);
    return l;
}

void ledger_start(ledger *l)
{
    static const cw_rpc_method methods[] = {
        {"/commwatch.v1.Ingest/Stream", CW_RIGHT_INGEST, .submit = submit}, {0}};
    l->server = cw_rpc_server_new(&(cw_rpc_server_options){
        .methods = methods, .context = l, .stream_budget = 64 << 20, .total_budget = 64 << 20});
    assert_ok(cw_rpc_server_listen(l->server, l->address, NULL));
    cw_rpc_server_start(l->server);
}

void ledger_stop(ledger *l)
{
    if (!l->server)
        return;
    pthread_mutex_lock(&l->lock);
    l->mood = LEDGER_FAILS;
    for (size_t i = 0; i < l->unanswered.count; i++)
        end_stream(*CW_AT(&l->unanswered, cw_rpc_ticket *, i));
    l->unanswered.count = 0;
    pthread_mutex_unlock(&l->lock);
    cw_rpc_server_free(l->server);
    l->server = NULL;
    l->mood = LEDGER_ACKS;
}

void ledger_free(ledger *l)
{
    ledger_stop(l);
    pthread_mutex_destroy(&l->lock);
    cw_array_free(&l->unanswered);
    free(l->address);
    free(l);
}

void ledger_assert_ops(ledger *l, size_t count)
{
    assert_int_equal(l->faults, 0);
    assert_int_equal(l->ops, count);
    assert_int_equal(l->seq_sum, count * (count - 1) / 2);
}

void ledger_make_ops(cw_records *records, size_t first, size_t end, size_t noise)
{
    uint64_t seed = first;
    for (size_t number = first; number < end; number++) {
        cw_op *op = cw_records_add(records, CW_OP);
        op->position = op->seq = (int64_t)number;
        int64_t *fields[] = {&op->start_ns, &op->bytes, &op->order,      &op->count,
                             &op->stream,   &op->step,  &op->blocked_ns, &op->outside_ns};
        for (size_t i = 0; i < noise && i < CW_COUNT(fields); i++)
            *fields[i] = (int64_t)random_below(&seed, INT64_MAX);
    }
}
