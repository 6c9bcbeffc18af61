#include "agent/lanes.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "proto/ingest.pb-c.h"
#include "proto/rendezvous.h"

#define LATELY_NS (10 * CW_SECOND)
#define LEAST_TENURE_NS CW_SECOND /* Time to find its shard, before another job may have it. */

bool cw_job_lane_is_empty(const cw_job_lane *lane)
{
    const cw_lane *queue = &lane->queue;
    return !queue->packer.requests.count && !queue->parcels.count && !queue->flights &&
           !cw_lane_spooled_bytes(queue);
}

static void activate(cw_lanes *lanes, cw_job_lane *lane)
{
    if (!lane->is_active)
        *CW_PUSH(&lanes->active, cw_job_lane *) = lane;
    lane->is_active = true;
    lane->wanted_ns = cw_monotonic_ns();
}

static void assign(cw_job_lane *lane, const char *job)
{
    free(lane->job);
    lane->job = cw_clean_text(job, strlen(job));
    lane->symbol = cw_symbol_of(lane->job);
    lane->link = NULL;
    lane->shard = SIZE_MAX;
}

/* Its first request that can be read tells whose it is. */
static void adopt_backlog(cw_lanes *lanes, cw_job_lane *lane)
{
    cw_array entry = {0};
    while (!lane->job && cw_spool_read(lane->queue.spool, &entry)) {
        Commwatch__V1__IngestRequest *request =
            commwatch__v1__ingest_request__unpack(NULL, entry.count, entry.items);
        if (request && request->n_batches && request->batches[0]->source)
            assign(lane, request->batches[0]->source->job);
        if (request)
            commwatch__v1__ingest_request__free_unpacked(request, NULL);
    }
    cw_array_free(&entry);
    cw_spool_rewind(lane->queue.spool);
    if (cw_job_lane_is_empty(lane))
        return;
    if (!lane->job)
        assign(lane, "");
    activate(lanes, lane);
}

void cw_lanes_open(cw_lanes *lanes, cw_spool *spool, uint64_t first_id)
{
    for (size_t i = 0; i < CW_SPOOL_LANES; i++) {
        cw_job_lane *lane = &lanes->all[i];
        lane->queue.id = first_id + i;
        lane->queue.spool = spool ? cw_spool_lane_at(spool, i) : NULL;
        if (spool)
            adopt_backlog(lanes, lane);
    }
}

void cw_lanes_free(cw_lanes *lanes)
{
    for (size_t i = 0; i < CW_SPOOL_LANES; i++) {
        cw_lane_free(&lanes->all[i].queue);
        free(lanes->all[i].job);
    }
    cw_array_free(&lanes->active);
}

static cw_job_lane *vacant_lane(cw_lanes *lanes)
{
    cw_job_lane *stalest = NULL;
    for (cw_job_lane *lane = lanes->all; lane < lanes->all + CW_SPOOL_LANES; lane++) {
        if (!lane->is_active)
            return lane;
        if (cw_job_lane_is_empty(lane) && (!stalest || lane->wanted_ns < stalest->wanted_ns))
            stalest = lane;
    }
    return stalest && cw_monotonic_ns() - stalest->wanted_ns > LEAST_TENURE_NS ? stalest : NULL;
}

static cw_job_lane *active_lane(const cw_lanes *lanes, cw_symbol job)
{
    CW_EACH (cw_job_lane *, lane, &lanes->active) {
        if ((*lane)->symbol == job)
            return *lane;
    }
    return NULL;
}

cw_job_lane *cw_lanes_want(cw_lanes *lanes, const char *job)
{
    /* Nearly every name is clean as it is. */
    cw_job_lane *lane = active_lane(lanes, cw_symbol_of(job));
    if (!lane)
        lane = active_lane(lanes, cw_job_symbol(job));
    if (!lane && (lane = vacant_lane(lanes))) {
        assign(lane, job);
        lanes->has_new_job = true;
    }
    if (lane)
        activate(lanes, lane);
    return lane;
}

void cw_lanes_tidy(cw_lanes *lanes)
{
    int64_t stale_ns = cw_monotonic_ns() - LATELY_NS;
    size_t kept = 0;
    CW_EACH (cw_job_lane *, lane, &lanes->active) {
        (*lane)->is_active = (*lane)->wanted_ns > stale_ns || !cw_job_lane_is_empty(*lane);
        if ((*lane)->is_active)
            *CW_AT(&lanes->active, cw_job_lane *, kept++) = *lane;
    }
    lanes->active.count = kept;
}

size_t cw_lanes_memory(const cw_lanes *lanes, const cw_link *link)
{
    size_t size = 0;
    CW_EACH (cw_job_lane *, lane, &lanes->active)
        size += (*lane)->link == link ? (*lane)->queue.parcels_size : 0;
    return size;
}

static size_t likely_shard(const cw_job_lane *lane, size_t shard_count)
{
    return lane->shard < shard_count ? lane->shard : cw_home_shard(lane->symbol, shard_count);
}

uint64_t cw_lanes_allowance(const cw_lanes *lanes, const cw_job_lane *lane, size_t shard_count,
                            uint64_t limit)
{
    if (shard_count == 1)
        return UINT64_MAX;
    uint64_t used[CW_MAX_SHARDS] = {0}, part = limit / 2 / shard_count, spoken_for = 0;
    CW_EACH (cw_job_lane *, each, &lanes->active)
        used[likely_shard(*each, shard_count)] += cw_lane_spooled_bytes(&(*each)->queue);
    size_t own = likely_shard(lane, shard_count);
    for (size_t i = 0; i < shard_count; i++)
        spoken_for += i == own || used[i] > part ? used[i] : part;
    return spoken_for < limit ? limit - spoken_for : 0;
}

uint64_t cw_lanes_spooled_bytes(const cw_lanes *lanes)
{
    uint64_t size = 0;
    CW_EACH (cw_job_lane *, lane, &lanes->active)
        size += cw_lane_spooled_bytes(&(*lane)->queue);
    return size;
}
