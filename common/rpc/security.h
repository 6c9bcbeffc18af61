/* common/access in gRPC's terms. */
#pragma once

#include "common/access/credentials.h"
#include "common/access/gate.h"
#include "common/rpc/core.h"

#define CW_AUTHORIZATION_HEADER "authorization"

/* What a port follows its gate's identity by. It starts zeroed but for the gate. */
typedef struct {
    cw_gate *gate;
    _Atomic uint64_t serial; /* Of the identity that gRPC has. */
} cw_grpc_tls;

/* The caller releases both. The first borrows `tls` for as long as the server exists. */
grpc_server_credentials *cw_grpc_server_credentials(cw_grpc_tls *tls);
grpc_channel_credentials *cw_grpc_channel_credentials(const cw_proof *proof);

/* Fills `caller`. False for one on a Unix socket, whom the file's mode has admitted already. */
bool cw_grpc_caller_of(grpc_call *call, const grpc_metadata_array *headers, cw_caller *caller);
