/* The method Delete of proto/admin.proto. Its context is the engine. */
#pragma once

#include "common/rpc/server.h"

cw_error *cw_serve_delete(void *engine, cw_rpc_call *call, const void *request, size_t size);
