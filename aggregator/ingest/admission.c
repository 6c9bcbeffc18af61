#include "aggregator/ingest/admission.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/ingest/block_limits.h"
#include "aggregator/ingest/log.h"
#include "proto/block.h"
#include "proto/ingest.pb-c.h"
#include "proto/limits.h"
#include "proto/unpack_room.h"

enum {
    MAX_NAME_SIZE = 1024,
    MAX_GAPS = 1 << 16,
    LOAD_OF_A_BATCH = 16, /* In records, besides its own. */
};

void cw_admission_init(cw_admission *admission, cw_reader *reader, cw_counters *counters,
                       cw_undefined *undefined)
{
    *admission = (cw_admission){counters, undefined};
    cw_marks_init(&admission->marks, reader, counters);
}

void cw_admission_free(cw_admission *admission)
{
    cw_marks_free(&admission->marks);
    cw_array_free(&admission->entry);
    cw_agents_free(&admission->agents);
    cw_array_free(&admission->ranges);
    cw_array_free(&admission->fresh);
}

static const char *batch_fault(const Commwatch__V1__Batch *batch, cw_block_limits *limits)
{
    const Commwatch__V1__Source *source = batch->source;
    if (!source || !source->id)
        return "it names no source";
    if (!*source->job)
        return "it names no job";
    if (strlen(source->job) > MAX_NAME_SIZE || strlen(source->attempt_token) > MAX_NAME_SIZE)
        return "its job name or attempt token is longer than the limit of 1024 bytes";
    if (source->rank >= CW_MAX_RANKS || source->world_size > CW_MAX_RANKS)
        return "its rank or world size is past " CW_RANK_LIMIT;
    if (source->origin > CW_ORIGIN_LIMIT || source->started_ns <= -CW_MAX_TIME_NS ||
        source->started_ns >= CW_MAX_TIME_NS)
        return "its origin or start time is out of range";
    if (batch->block.len && !cw_block_is_recognised(batch->block.data, batch->block.len))
        return "its block is of no format that this release reads";
    if (batch->snapshot && batch->n_ranges)
        return "it is a snapshot and has ranges";
    uint64_t reached = 0;
    for (size_t i = 0; i < batch->n_ranges; i++) {
        const Commwatch__V1__Range *range = batch->ranges[i];
        if (range->first < reached || range->end < range->first || range->end > INT64_MAX)
            return "its ranges do not ascend";
        reached = range->end;
    }
    return batch->block.len ? cw_block_limits_check(limits, batch->block.data, batch->block.len)
                            : NULL;
}

static cw_error *refusal_of(const Commwatch__V1__Batch *batch, const char *fault)
{
    const char *job = batch->source && *batch->source->job ? batch->source->job : NULL;
    return job ? cw_error_new(CW_CORRUPT, "a batch of job %.128s is refused: %s", job, fault)
               : cw_error_new(CW_CORRUPT, "a batch is refused: %s", fault);
}

static bool opens_too_many_gaps(const cw_admission *admission, const Commwatch__V1__Batch *batch)
{
    const cw_array *known = cw_marks_peek(&admission->marks, (int64_t)batch->source->id);
    if (known->count + batch->n_ranges <= MAX_GAPS)
        return false;
    size_t gaps = known->count;
    for (size_t i = 0; i < batch->n_ranges; i++) {
        int64_t first = (int64_t)batch->ranges[i]->first;
        gaps += first && !cw_ranges_contain(known, first - 1) && !cw_ranges_contain(known, first);
    }
    return gaps > MAX_GAPS && gaps > known->count;
}

static cw_error *trim(cw_admission *admission, const Commwatch__V1__Batch *batch,
                      cw_logged_batch *logged)
{
    admission->ranges.count = admission->fresh.count = 0;
    for (size_t i = 0; i < batch->n_ranges; i++)
        *CW_PUSH(&admission->ranges, cw_range) =
            (cw_range){(int64_t)batch->ranges[i]->first, (int64_t)batch->ranges[i]->end};
    CW_TRY(cw_marks_add(&admission->marks, logged->source, &admission->ranges, &admission->fresh,
                        &logged->missing));
    logged->fresh = admission->fresh;
    return NULL;
}

static cw_error *admit_batch(cw_admission *admission, const Commwatch__V1__Batch *batch,
                             int64_t records, int64_t now_ns, cw_submission *submission)
{
    const Commwatch__V1__Source *source = batch->source;
    cw_logged_batch logged = {
        .source = (int64_t)source->id,
        .job = source->job,
        .token = source->attempt_token,
        .origin = source->origin,
        .incarnation = (int64_t)source->incarnation,
        .rank = source->rank,
        .world_size = source->world_size,
        .started_ns = source->started_ns,
        .arrived_ns = now_ns,
        .snapshot = batch->snapshot,
        .load = LOAD_OF_A_BATCH + records,
        .block = batch->block.data,
        .block_size = batch->block.len,
    };
    if (cw_undefined_take(admission->undefined, logged.source))
        *CW_PUSH(&submission->undefined_sources, uint64_t) = source->id;
    if (batch->n_ranges)
        CW_TRY(trim(admission, batch, &logged));
    if (batch->n_ranges && !logged.fresh.count) {
        admission->counters->batches_repeated++;
        return NULL;
    }
    cw_log_append(&logged, &admission->entry);
    submission->load += logged.load;
    admission->counters->batches_stored++;
    if (!admission->noted_job || strcmp(admission->noted_job, source->job) != 0)
        cw_lately_note(&admission->counters->lately, source->job, now_ns);
    admission->noted_job = source->job;
    return NULL;
}

static int64_t as_count(uint64_t value)
{
    return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

/* A status that names no node, or a role from a later release, is passed over. */
static void admit_status(cw_agents *agents, const Commwatch__V1__AgentStatus *status,
                         int64_t now_ns)
{
    if (!*status->node || status->role >= CW_AGENT_ROLES)
        return;
    *CW_PUSH(&agents->list, cw_agent_status) = (cw_agent_status){
        .node = cw_symbols_add(&agents->symbols, status->node),
        .role = status->role,
        .version = cw_symbols_add(&agents->symbols, status->version),
        .heard_ns = now_ns,
        .is_stopping = status->is_stopping,
        .rings = status->rings,
        .unreadable_rings = status->unreadable_rings,
        .spooled_bytes = as_count(status->spooled_bytes),
        .dropped = as_count(status->dropped),
        .is_dropping = status->is_dropping,
        .refusals = as_count(status->refusals),
    };
}

cw_error *cw_admit(cw_admission *admission, cw_submission *submission, int64_t now_ns)
{
    admission->noted_job = NULL;
    cw_unpack_room room;
    ProtobufCAllocator *allocator = cw_unpack_room_open(&room);
    Commwatch__V1__IngestRequest *message = commwatch__v1__ingest_request__unpack(
        allocator, submission->size, (const uint8_t *)submission->request);
    if (!message) {
        admission->counters->batches_refused++;
        return cw_error_new(CW_CORRUPT, "the request is not an IngestRequest");
    }
    submission->id = message->id;
    if (message->agent)
        admit_status(&admission->agents, message->agent, now_ns);
    cw_error *error = NULL;
    cw_error *refusal = NULL;
    cw_block_limits limits = {0};
    for (size_t i = 0; i < message->n_batches && !error; i++) {
        const Commwatch__V1__Batch *batch = message->batches[i];
        uint64_t before = limits.records;
        const char *fault = batch_fault(batch, &limits);
        if (!fault && opens_too_many_gaps(admission, batch))
            fault = "its source would have more gaps than the limit of 65536";
        if (fault) {
            refusal = refusal ? refusal : refusal_of(batch, fault);
            admission->counters->batches_refused++;
        } else {
            error = admit_batch(admission, batch, (int64_t)(limits.records - before), now_ns,
                                submission);
        }
    }
    commwatch__v1__ingest_request__free_unpacked(message, allocator);
    cw_block_limits_free(&limits);
    cw_error_free(error ? refusal : NULL);
    return error ? error : refusal;
}

bool cw_admission_put(cw_admission *admission, int64_t log_entry, cw_write *write)
{
    cw_agents_put(&admission->agents, write);
    cw_agents_free(&admission->agents);
    if (!admission->entry.count)
        return false;
    cw_write_put(write, CW_KEY(CW_KEY_LOG, log_entry), &admission->entry);
    cw_marks_put(&admission->marks, log_entry, write);
    admission->entry.count = 0;
    return true;
}
