#pragma once

#include "aggregator/shards/members.h"

/* As cw_engine_delete(), on whichever shards have the job. */
CW_MUST_USE cw_error *cw_federated_delete(cw_engine *engine, cw_members *members,
                                          const cw_deletion *deletion, cw_deleted *deleted);
