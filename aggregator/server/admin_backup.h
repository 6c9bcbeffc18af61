/* The methods Backup and Restore of proto/admin.proto. Their context is the engine. */
#pragma once

#include "common/rpc/server.h"
#include "proto/admin_methods.h"

cw_error *cw_serve_backup(void *engine, cw_rpc_call *call, const void *request, size_t size);
cw_error *cw_serve_restore(void *engine, cw_rpc_call *call, const void *request, size_t size);
