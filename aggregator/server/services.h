/* The gRPC services of proto/ingest.proto and proto/query.proto. */
#pragma once

#include "common/rpc/server.h"

/* Their context is a cw_engine. */
extern const cw_rpc_method cw_services[];
