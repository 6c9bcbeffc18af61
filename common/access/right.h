/* What a caller must be allowed before a gRPC method or an HTTP route serves it. No right includes
 * another. */
#pragma once

typedef enum {
    CW_RIGHT_UNSTATED = 0, /* Nobody has it, so that forgetting to state a right opens nothing. */
    CW_RIGHT_ANYONE = 1,   /* Everybody has it. For health checks, which must stay cheap. */
    CW_RIGHT_INGEST = 2,
    CW_RIGHT_READ = 4,
    CW_RIGHT_ADMIN = 8,
} cw_right;
