#include "aggregator/shards/shards.h"

#include <stdlib.h>

#include "aggregator/shards/benchmarks.h"
#include "aggregator/shards/door.h"
#include "aggregator/shards/federation.h"
#include "aggregator/shards/lender.h"
#include "aggregator/shards/own.h"
#include "aggregator/shards/removal.h"
#include "aggregator/sharing.h"
#include "common/memory.h"

typedef struct cw_shard {
    cw_members *members;
    cw_lender *lender;
} shard;

static shard *shard_of(cw_engine *engine)
{
    return *cw_engine_shard(engine);
}

cw_error *cw_shards_join(cw_engine *engine, const char *folder, const cw_shard_settings *settings)
{
    cw_members *members;
    CW_TRY(cw_members_start(engine, folder, settings, &members));
    if (!members)
        return NULL;
    shard *self = cw_alloc(sizeof *self);
    *self = (shard){members, cw_lender_new(engine)};
    *cw_engine_shard(engine) = self;
    return NULL;
}

size_t cw_shards_count(cw_engine *engine)
{
    const shard *self = shard_of(engine);
    if (!self)
        return 1;
    size_t count = cw_members_lock(self->members)->count;
    cw_members_unlock(self->members);
    return count;
}

size_t cw_shards_own_number(cw_engine *engine)
{
    const shard *self = shard_of(engine);
    if (!self)
        return 0;
    size_t number = cw_members_lock(self->members)->self;
    cw_members_unlock(self->members);
    return number;
}

void cw_shards_interrupt(cw_engine *engine)
{
    if (shard_of(engine))
        cw_members_interrupt(shard_of(engine)->members);
}

void cw_shards_leave(cw_engine *engine)
{
    shard *self = shard_of(engine);
    if (!self)
        return;
    *cw_engine_shard(engine) = NULL;
    cw_lender_free(self->lender);
    cw_members_stop(self->members);
    free(self);
}

cw_error *cw_shards_query(cw_engine *engine, const cw_query *query, cw_sink *sink)
{
    const shard *self = shard_of(engine);
    return self ? cw_federated_query(engine, self->members, query, sink)
                : cw_engine_query(engine, query, sink);
}

cw_error *cw_shards_export(cw_engine *engine, const cw_query *query, cw_block_fn *emit,
                           void *context)
{
    const shard *self = shard_of(engine);
    return self ? cw_federated_export(engine, self->members, query, emit, context)
                : cw_engine_export(engine, query, emit, context);
}

cw_error *cw_shards_delete(cw_engine *engine, const cw_deletion *deletion, cw_deleted *deleted)
{
    const shard *self = shard_of(engine);
    return self ? cw_federated_delete(engine, self->members, deletion, deleted)
                : cw_engine_delete(engine, deletion, deleted);
}

cw_error *cw_shards_bench_change(cw_engine *engine, const Commwatch__V1__BenchChange *change,
                                 cw_bench_outcome *outcome)
{
    const shard *self = shard_of(engine);
    return self ? cw_federated_bench_change(engine, self->members, change, outcome)
                : cw_own_bench_change(engine, change, outcome);
}

cw_error *cw_shards_query_own(cw_engine *engine, const cw_query *query, cw_sink *sink)
{
    const shard *self = shard_of(engine);
    return self ? cw_own_query(engine, self->members, query, sink)
                : cw_engine_query(engine, query, sink);
}

void cw_shards_submit(cw_engine *engine, cw_rpc_ticket *ticket, const void *request, size_t size,
                      cw_committed_fn *committed)
{
    const shard *self = shard_of(engine);
    if (self)
        cw_shard_admit(engine, self->members, ticket, request, size, committed);
    else
        cw_engine_submit(engine, request, size, committed, ticket);
}

static cw_error *no_shard(void)
{
    return cw_error_new(CW_USAGE, "the aggregator there was started without --shards");
}

void cw_shards_submit_greeting(void *engine, cw_rpc_ticket *ticket, const void *request,
                               size_t size)
{
    const shard *self = shard_of(engine);
    cw_array reply = {0};
    cw_error *error = self ? cw_members_answer(self->members, request, size, &reply) : no_shard();
    cw_rpc_answer(ticket, reply.items, reply.count, error);
    cw_error_free(error);
    cw_array_free(&reply);
}

void cw_shards_submit_read(void *engine, cw_rpc_ticket *ticket, const void *request, size_t size)
{
    const shard *self = shard_of(engine);
    if (self) {
        cw_lender_submit(self->lender, ticket, request, size);
        return;
    }
    cw_error *error = no_shard();
    cw_rpc_answer(ticket, NULL, 0, error);
    cw_error_free(error);
}
