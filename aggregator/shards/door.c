#include "aggregator/shards/door.h"

#include <stdlib.h>

#include "aggregator/server/messages.h"
#include "common/memory.h"
#include "proto/ingest.pb-c.h"

enum {
    LARGEST_INQUIRY = 256 << 10
};

/* A request that the engine has. */
typedef struct {
    cw_members *members;
    cw_rpc_ticket *ticket;
    cw_committed_fn *committed;
    unsigned pass;
    cw_array ack; /* Ready, for one without records. */
} passage;

static void place(const cw_directory *directory, const Commwatch__V1__IngestRequest *request,
                  cw_array *bytes)
{
    char *addresses[CW_MAX_SHARDS];
    for (size_t i = 0; i < directory->count; i++)
        addresses[i] = directory->shards[i].address;
    cw_array taken = {0};
    for (size_t i = 0; i < request->n_asked_jobs; i++) {
        cw_error *refusal = cw_directory_check(directory, request->asked_jobs[i]);
        if (!refusal)
            *CW_PUSH(&taken, char *) = request->asked_jobs[i];
        cw_error_free(refusal);
    }
    Commwatch__V1__Placement placement = COMMWATCH__V1__PLACEMENT__INIT;
    placement.shards = addresses;
    placement.n_shards = directory->count;
    placement.shard = (uint32_t)directory->self;
    placement.taken_jobs = taken.items;
    placement.n_taken_jobs = taken.count;
    Commwatch__V1__Ack ack = COMMWATCH__V1__ACK__INIT;
    ack.id = request->id;
    ack.placement = &placement;
    cw_message_append(bytes, &ack.base);
    cw_array_free(&taken);
}

/* What is malformed is left for the engine to refuse. */
static cw_error *check_jobs(const cw_directory *directory,
                            const Commwatch__V1__IngestRequest *request)
{
    for (size_t i = 0; request && i < request->n_batches; i++) {
        const Commwatch__V1__Source *source = request->batches[i]->source;
        if (source && *source->job)
            CW_TRY(cw_directory_check(directory, source->job));
    }
    return NULL;
}

/* A shard that cannot store a status can still say where jobs are. */
static void pass_on(void *context, uint64_t request_id, const cw_array *undefined_sources,
                    const cw_error *error)
{
    passage *self = context;
    cw_members_return_pass(self->members, self->pass);
    if (self->ack.count)
        cw_rpc_answer(self->ticket, self->ack.items, self->ack.count, NULL);
    else
        self->committed(self->ticket, request_id, undefined_sources, error);
    cw_array_free(&self->ack);
    free(self);
}

static bool is_alone(cw_members *members)
{
    size_t count = cw_members_lock(members)->count;
    cw_members_unlock(members);
    return count == 1;
}

void cw_shard_admit(cw_engine *engine, cw_members *members, cw_rpc_ticket *ticket,
                    const void *request, size_t size, cw_committed_fn *committed)
{
    /* The pass comes first: if the cluster grows after that, the keeper waits for this request. */
    passage *self = cw_alloc(sizeof *self);
    *self = (passage){members, ticket, committed, cw_members_take_pass(members), {0}};
    Commwatch__V1__IngestRequest *message =
        size > LARGEST_INQUIRY && is_alone(members)
            ? NULL
            : commwatch__v1__ingest_request__unpack(NULL, size, request);
    bool is_inquiry = message && !message->n_batches && size <= LARGEST_INQUIRY;
    const cw_directory *directory = cw_members_lock(members);
    cw_error *error = check_jobs(directory, message);
    if (is_inquiry)
        place(directory, message, &self->ack);
    cw_members_unlock(members);

    if (error || (is_inquiry && !message->agent))
        pass_on(self, 0, &(cw_array){0}, error);
    else
        cw_engine_submit(engine, request, size, pass_on, self);
    cw_error_free(error);
    if (message)
        commwatch__v1__ingest_request__free_unpacked(message, NULL);
}
