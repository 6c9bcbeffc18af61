#include "agent/lane.h"

#include "common/clock.h"

typedef struct {
    cw_array bytes;
    int64_t added_ns;
} parcel;

void cw_lane_free(cw_lane *lane)
{
    CW_EACH (parcel, waiting, &lane->parcels)
        cw_array_free(&waiting->bytes);
    cw_array_free(&lane->parcels);
    cw_packer_free(&lane->packer);
    cw_packer_free(&lane->live);
}

static void take_requests(cw_lane *lane, bool even_small)
{
    for (cw_packed request; cw_packer_take(&lane->packer, even_small, &request);) {
        *CW_PUSH(&lane->parcels, parcel) = (parcel){request.bytes, cw_monotonic_ns()};
        lane->parcels_size += request.bytes.count;
    }
}

uint64_t cw_lane_add(cw_lane *lane, const cw_uplink_batch *batch)
{
    cw_packer_add(&lane->packer, batch);
    take_requests(lane, false);
    return lane->safe_count + lane->parcels.count + lane->packer.requests.count;
}

void cw_lane_flush(cw_lane *lane)
{
    take_requests(lane, true);
}

static const cw_array *next_request(cw_lane *lane, cw_array *scratch)
{
    if (lane->spool && cw_spool_read(lane->spool, scratch))
        return scratch;
    if ((lane->spool && cw_spool_has_unread(lane->spool)) ||
        lane->parcels_sent == lane->parcels.count)
        return NULL;
    return &CW_AT(&lane->parcels, parcel, lane->parcels_sent++)->bytes;
}

static void dispatch(cw_lane *lane, cw_pipeline *pipeline, const cw_array *request)
{
    cw_pipeline_send(pipeline, lane->id, request);
    lane->flights++;
    lane->size_in_flight += request->count;
}

bool cw_lane_send(cw_lane *lane, cw_pipeline *pipeline, cw_array *scratch)
{
    const cw_array *request = next_request(lane, scratch);
    if (request)
        dispatch(lane, pipeline, request);
    return request != NULL;
}

bool cw_lane_can_carry(const cw_lane *lane)
{
    return lane->packer.requests.count && !lane->parcels.count && !lane->flights &&
           !cw_lane_spooled_bytes(lane);
}

bool cw_lane_carry(cw_lane *lane, cw_pipeline *pipeline, const cw_packed *live, cw_array *scratch)
{
    if (!cw_lane_can_carry(lane) || !cw_packed_is_small(live))
        return false;
    cw_lane_flush(lane);
    const cw_array *own = &CW_AT(&lane->parcels, parcel, lane->parcels_sent++)->bytes;
    scratch->count = 0;
    cw_array_append(scratch, own->items, own->count);
    cw_array_append(scratch, live->bytes.items, live->bytes.count);
    dispatch(lane, pipeline, scratch);
    return true;
}

static void oldest_parcel_is_safe(cw_lane *lane)
{
    parcel *oldest = lane->parcels.items;
    lane->parcels_size -= oldest->bytes.count;
    cw_array_free(&oldest->bytes);
    cw_array_drop_first(&lane->parcels, sizeof(parcel));
    lane->parcels_sent -= lane->parcels_sent > 0;
    lane->safe_count++;
}

void cw_lane_acknowledge(cw_lane *lane, size_t size)
{
    lane->flights--;
    lane->size_in_flight -= size;
    if (!lane->spool || !cw_spool_release(lane->spool))
        oldest_parcel_is_safe(lane);
}

void cw_lane_rewind(cw_lane *lane)
{
    lane->parcels_sent = lane->flights = lane->size_in_flight = 0;
    if (lane->spool)
        cw_spool_rewind(lane->spool);
}

cw_error *cw_lane_spill(cw_lane *lane, int64_t added_by_ns, uint64_t allowance)
{
    const parcel *oldest = lane->parcels.items;
    while (lane->spool && lane->parcels.count && oldest->added_ns <= added_by_ns) {
        if (oldest->bytes.count > allowance)
            return cw_error_new(CW_UNAVAILABLE, "one shard's share of the spool is full");
        allowance -= oldest->bytes.count;
        CW_TRY(cw_spool_append(lane->spool, &oldest->bytes, lane->parcels_sent > 0));
        oldest_parcel_is_safe(lane);
    }
    return NULL;
}

uint64_t cw_lane_spooled_bytes(const cw_lane *lane)
{
    return lane->spool ? cw_spool_backlog(lane->spool) : 0;
}
