#include "agent/uplink.h"

#include <stdlib.h>

#include "agent/finder.h"
#include "agent/pipeline.h"
#include "common/clock.h"
#include "common/memory.h"

#define DEFAULT_PATIENCE_NS (60 * CW_SECOND)

struct cw_uplink {
    char *address;
    const char *job;
    int64_t patience_ns;
    bool may_retry;
    cw_pipeline *pipeline;
    cw_packer packer;
    cw_array requests; /* Of cw_packed: all that is not acknowledged, oldest first. */
    size_t sent_count; /* How many of them are in flight. */
    uint64_t next_id;
    cw_error *trouble;  /* The latest break, unless something has been acknowledged since. */
    int64_t give_up_ns; /* Of the current wait. */
};

typedef bool goal_fn(const cw_uplink *uplink);

static bool is_connected(const cw_uplink *uplink)
{
    return cw_pipeline_is_connected(uplink->pipeline);
}

static bool has_sent_all(const cw_uplink *uplink)
{
    return uplink->sent_count == uplink->requests.count;
}

static bool is_empty(const cw_uplink *uplink)
{
    return uplink->requests.count == 0;
}

static void set_trouble(cw_uplink *uplink, cw_error *error)
{
    cw_error_free(uplink->trouble);
    uplink->trouble = error;
}

static cw_error *handle(cw_uplink *uplink, cw_pipeline_event event)
{
    if (event.kind == CW_PIPELINE_CONNECTED) {
        uplink->may_retry = true;
    } else if (event.kind == CW_PIPELINE_ACKED) {
        cw_array_free(&CW_AT(&uplink->requests, cw_packed, 0)->bytes);
        cw_array_drop_first(&uplink->requests, sizeof(cw_packed));
        uplink->sent_count--;
        uplink->give_up_ns = cw_monotonic_ns() + uplink->patience_ns;
        cw_pipeline_declare_healthy(uplink->pipeline);
        set_trouble(uplink, NULL);
    } else if (event.kind == CW_PIPELINE_BROKEN) {
        uplink->sent_count = 0;
        if (uplink->may_retry && event.error->code == CW_UNAVAILABLE) {
            set_trouble(uplink, event.error);
            return NULL;
        }
    }
    return event.error;
}

static cw_error *give_up(const cw_uplink *uplink)
{
    double seconds = (double)uplink->patience_ns / CW_SECOND;
    if (uplink->trouble)
        return cw_error_new(CW_UNAVAILABLE, "%s (tried for %g s)", uplink->trouble->message,
                            seconds);
    return cw_error_new(CW_UNAVAILABLE, "%s has not answered for %g s", uplink->address, seconds);
}

/* Once the goal is reached it still takes what has happened, which also moves bytes along. */
static cw_error *run_until(cw_uplink *uplink, goal_fn *reached)
{
    uplink->give_up_ns = cw_monotonic_ns() + uplink->patience_ns;
    for (;;) {
        while (!has_sent_all(uplink) && cw_pipeline_has_room(uplink->pipeline))
            cw_pipeline_send(uplink->pipeline, ++uplink->next_id,
                             &CW_AT(&uplink->requests, cw_packed, uplink->sent_count++)->bytes);
        bool done = reached(uplink);
        if (!done && cw_monotonic_ns() >= uplink->give_up_ns)
            return give_up(uplink);
        if (done && is_empty(uplink))
            return NULL;
        cw_pipeline_event event = cw_pipeline_next(uplink->pipeline, done ? 0 : uplink->give_up_ns);
        if (done && event.kind == CW_PIPELINE_IDLE)
            return NULL;
        CW_TRY(handle(uplink, event));
    }
}

/* A job of which nothing is stored yet may have been given to a new shard. */
static cw_error *find_again(void *context)
{
    cw_uplink *uplink = context;
    char *address;
    CW_TRY(cw_find_aggregator(uplink->address, uplink->job, uplink->give_up_ns, &address));
    cw_pipeline_redirect(uplink->pipeline, address);
    free(address);
    return NULL;
}

static cw_error *open_pipeline(cw_uplink *uplink, const cw_uplink_options *options)
{
    if (!uplink->job)
        return cw_pipeline_open(options->address, options->before_reconnect, options->context,
                                &uplink->pipeline);
    char *address;
    CW_TRY(cw_find_aggregator(uplink->address, uplink->job, cw_monotonic_ns() + uplink->patience_ns,
                              &address));
    cw_error *error = cw_pipeline_open(address, find_again, uplink, &uplink->pipeline);
    free(address);
    return error;
}

cw_error *cw_uplink_open(const cw_uplink_options *options, cw_uplink **uplink)
{
    cw_uplink *opened = cw_alloc(sizeof *opened);
    opened->address = cw_strdup(options->address);
    opened->job = options->job;
    opened->patience_ns = options->patience_ns ? options->patience_ns : DEFAULT_PATIENCE_NS;
    opened->may_retry = options->before_reconnect != NULL;
    cw_error *error = open_pipeline(opened, options);
    if (!error)
        error = run_until(opened, is_connected);
    if (error)
        cw_uplink_close(opened);
    *uplink = error ? NULL : opened;
    return error;
}

static void take_requests(cw_uplink *uplink, bool even_small)
{
    for (cw_packed request; cw_packer_take(&uplink->packer, even_small, &request);)
        *CW_PUSH(&uplink->requests, cw_packed) = request;
}

cw_error *cw_uplink_send(cw_uplink *uplink, const cw_uplink_batch *batch)
{
    cw_packer_add(&uplink->packer, batch);
    take_requests(uplink, false);
    return has_sent_all(uplink) ? NULL : run_until(uplink, has_sent_all);
}

cw_error *cw_uplink_flush(cw_uplink *uplink)
{
    take_requests(uplink, true);
    return run_until(uplink, has_sent_all);
}

cw_error *cw_uplink_finish(cw_uplink *uplink)
{
    take_requests(uplink, true);
    return run_until(uplink, is_empty);
}

void cw_uplink_close(cw_uplink *uplink)
{
    if (!uplink)
        return;
    cw_pipeline_close(uplink->pipeline);
    cw_packer_free(&uplink->packer);
    CW_EACH (cw_packed, request, &uplink->requests)
        cw_array_free(&request->bytes);
    cw_array_free(&uplink->requests);
    cw_error_free(uplink->trouble);
    free(uplink->address);
    free(uplink);
}
