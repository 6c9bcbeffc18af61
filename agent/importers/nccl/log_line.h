/* What one line of NCCL's or RCCL's INFO log says. */
#pragma once

#include "agent/importers/input.h"
#include "proto/model.h"

enum {
    CW_LOG_HOST_SIZE = 128,
    CW_LOG_TEXT_SIZE = 4096,
};

/* The parts of "host:pid:tid [device] NCCL INFO text". */
typedef struct {
    char host[CW_LOG_HOST_SIZE];
    bool is_prefixed; /* Other output comes first on the line, and may have run into `host`. */
    int64_t pid, thread;
    char text[CW_LOG_TEXT_SIZE];
    bool is_cut;
} cw_log_line;

/* False for a line that is not NCCL's. */
bool cw_log_line_parse(cw_bytes bytes, cw_log_line *line);

bool cw_log_recognise(cw_bytes head);

/* The number that follows the word `key` in `text`, or CW_NULL. It may take all 64 bits. */
int64_t cw_log_number(const char *text, const char *key, int base);

/* Appends what a line on rings, trees or a connection says (cw_route), without rank or group. The
 * step that closes a ring has a `size`, and holds only if that is the communicator's.
 * `*is_of_messages` is set for a connection that collectives do not use. */
void cw_log_read_routes(const cw_log_line *line, cw_array *routes, cw_symbols *symbols,
                        bool *is_of_messages);
