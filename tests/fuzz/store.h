/* The process's one aggregator, without its sockets. What it acknowledges it must be able to
 * analyse and show, or one bad batch would stop it at every start. */
#pragma once

#include "agent/packer.h"
#include "aggregator/engine.h"
#include "aggregator/views/view.h"

/* The same one until it is reset. */
cw_engine *cw_fuzz_engine(void);

/* Begins an input. Now and then this resets the store, which is too slow to do each time. */
void cw_fuzz_store_turn(void);

/* Both wait for the acknowledgement, and allow a refusal. */
void cw_fuzz_submit(const void *request, size_t size);
void cw_fuzz_send(const cw_uplink_batch *batch);

/* Gives `produce` a sink that draws as the CLI does. Its error is returned. */
typedef cw_error *cw_fuzz_producer(const void *context, cw_sink *sink);
CW_MUST_USE cw_error *cw_fuzz_draw(const cw_view *view, const cw_query *query, unsigned style,
                                   cw_fuzz_producer *produce, const void *context);

/* A query may be wrong or find nothing, but must not fail. */
void cw_fuzz_ask(const cw_query *query, unsigned style);

/* Every view of the job, with those of `filter` that it takes, and then its export. */
void cw_fuzz_ask_all(const char *job, const cw_argument *filter, size_t count, unsigned style);
