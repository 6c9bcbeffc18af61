/* The serving end of Shards/Read. Each snapshot that is lent has a thread, which ends with it. */
#pragma once

#include "aggregator/engine.h"
#include "common/rpc/server.h"

typedef struct cw_lender cw_lender;

/* The engine is borrowed. */
cw_lender *cw_lender_new(cw_engine *engine);

/* Answers the ticket, now or later. It does not block. */
void cw_lender_submit(cw_lender *lender, cw_rpc_ticket *ticket, const void *request, size_t size);

/* Takes back what is lent. No ticket may be unanswered. */
void cw_lender_free(cw_lender *lender);
