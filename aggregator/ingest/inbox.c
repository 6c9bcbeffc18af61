#include "aggregator/ingest/inbox.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/memory.h"
#include "common/number.h"
#include "proto/varint.h"

/* Of proto/ingest.proto, and of protobuf's encoding. */
enum {
    REQUEST_BATCHES = 2,
    BATCH_SOURCE = 1,
    BATCH_SNAPSHOT = 4,
    SOURCE_JOB = 2,
    SOURCE_WORLD_SIZE = 8,
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
};

typedef struct cw_job_queue {
    struct cw_submissions waiting;
    int64_t load, budget;
    bool is_taken; /* One of its requests, which is not yet charged. */
} job_queue;

typedef struct {
    int64_t key;
    job_queue *queue;
} keyed_queue;

typedef struct {
    int64_t entry, load, since_ns;
    job_queue *queue;
} charge;

void cw_inbox_init(cw_inbox *inbox)
{
    *inbox = (cw_inbox){.queues = CW_MAP(keyed_queue, 1)};
}

void cw_inbox_free(cw_inbox *inbox)
{
    CW_EACH (keyed_queue, each, &inbox->queues.items)
        free(each->queue);
    cw_map_free(&inbox->queues);
    cw_array_free(&inbox->charges);
}

/* The bytes of a message's first field of that number; none if it is absent. Unpacking the request
 * would take many times its size, for as long as it waits. */
static cw_cursor field_of(cw_cursor message, uint64_t number)
{
    while (cw_cursor_left(&message) && !message.failed) {
        uint64_t tag = cw_get_varint(&message), type = tag & 7;
        cw_cursor value = message;
        if (type == WIRE_VARINT)
            cw_get_varint(&message);
        else if (type == WIRE_BYTES)
            value = cw_get_bytes(&message);
        else
            cw_get_span(&message, type == WIRE_FIXED64 ? 8 : 4);
        if (tag >> 3 == number && !message.failed)
            return value;
    }
    return cw_cursor_over("", 0);
}

static int64_t budget_of(cw_cursor batch)
{
    cw_cursor ranks = field_of(field_of(batch, BATCH_SOURCE), SOURCE_WORLD_SIZE);
    int64_t budget = (int64_t)(uint32_t)cw_get_varint(&ranks) * CW_RANK_BUDGET;
    return cw_max(CW_JOB_BUDGET, cw_min(budget, CW_LOG_BUDGET / 2));
}

static int64_t key_of(cw_cursor batch)
{
    cw_cursor job = field_of(field_of(batch, BATCH_SOURCE), SOURCE_JOB);
    cw_cursor snapshot = field_of(batch, BATCH_SNAPSHOT);
    return (int64_t)XXH3_64bits_withSeed(job.at, cw_cursor_left(&job),
                                         cw_get_varint(&snapshot) != 0);
}

void cw_inbox_add(cw_inbox *inbox, const void *request, size_t size, cw_written_fn *written,
                  void *context)
{
    cw_cursor batch = field_of(cw_cursor_over(request, size), REQUEST_BATCHES);
    keyed_queue *found = cw_map_insert(&inbox->queues, &(int64_t){key_of(batch)}, NULL);
    if (!found->queue) {
        found->queue = cw_alloc(sizeof *found->queue);
        STAILQ_INIT(&found->queue->waiting);
    }
    found->queue->budget = cw_max(found->queue->budget, budget_of(batch));
    cw_submission *queued = cw_resize(NULL, 1, sizeof *queued + size);
    *queued = (cw_submission){
        .queue = found->queue, .written = written, .context = context, .size = size};
    if (size)
        memcpy(queued->request, request, size);
    STAILQ_INSERT_TAIL(&found->queue->waiting, queued, link);
    inbox->requests++;
    inbox->bytes += (int64_t)size;
}

static bool is_held(const cw_inbox *inbox, const job_queue *queue)
{
    return queue->load >= queue->budget || inbox->load >= CW_LOG_BUDGET;
}

cw_submission *cw_inbox_take(cw_inbox *inbox, bool even_held)
{
    const cw_array *queues = &inbox->queues.items;
    for (size_t passed = 0; passed < queues->count; passed++) {
        job_queue *queue = CW_AT(queues, keyed_queue, inbox->turn++ % queues->count)->queue;
        cw_submission *next = STAILQ_FIRST(&queue->waiting);
        if (next && (even_held || !is_held(inbox, queue))) {
            STAILQ_REMOVE_HEAD(&queue->waiting, link);
            queue->is_taken = true;
            return next;
        }
    }
    return NULL;
}

int64_t cw_inbox_charge(cw_inbox *inbox, const cw_submission *submission, int64_t entry,
                        int64_t now_ns)
{
    job_queue *queue = submission->queue;
    queue->is_taken = false;
    inbox->requests--;
    inbox->bytes -= (int64_t)submission->size;
    if (!submission->load)
        return 0;
    *CW_PUSH(&inbox->charges, charge) = (charge){entry, submission->load, now_ns, queue};
    queue->load += submission->load;
    inbox->load += submission->load;
    return submission->load * CW_JOB_BUDGET / queue->budget;
}

static void release(cw_inbox *inbox, const charge *paid)
{
    paid->queue->load -= paid->load;
    inbox->load -= paid->load;
}

void cw_inbox_revoke(cw_inbox *inbox, int64_t entry)
{
    cw_array *charges = &inbox->charges;
    while (charges->count && CW_AT(charges, charge, charges->count - 1)->entry >= entry)
        release(inbox, CW_AT(charges, charge, --charges->count));
}

static void forget_idle_queues(cw_map *queues)
{
    size_t kept = 0;
    CW_EACH (keyed_queue, each, &queues->items) {
        if (each->queue->load || each->queue->is_taken || !STAILQ_EMPTY(&each->queue->waiting))
            *CW_AT(&queues->items, keyed_queue, kept++) = *each;
        else
            free(each->queue);
    }
    if (kept < queues->items.count) {
        queues->items.count = kept;
        cw_map_reindex(queues);
    }
}

void cw_inbox_retire(cw_inbox *inbox, int64_t entry)
{
    charge *charges = inbox->charges.items;
    size_t filed = 0;
    for (; filed < inbox->charges.count && charges[filed].entry < entry; filed++)
        release(inbox, &charges[filed]);
    inbox->charges.count -= filed;
    if (filed)
        memmove(charges, charges + filed, inbox->charges.count * sizeof *charges);
    forget_idle_queues(&inbox->queues);
}

void cw_inbox_measure(const cw_inbox *inbox, int64_t now_ns, cw_vitals *vitals)
{
    vitals->requests_queued = inbox->requests;
    vitals->bytes_queued = inbox->bytes;
    vitals->jobs_held_back = 0;
    CW_EACH (const keyed_queue, each, &inbox->queues.items)
        vitals->jobs_held_back +=
            !STAILQ_EMPTY(&each->queue->waiting) && is_held(inbox, each->queue);
    vitals->analysis_lag_ns =
        inbox->charges.count ? now_ns - CW_AT(&inbox->charges, charge, 0)->since_ns : 0;
}
