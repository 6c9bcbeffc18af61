/* What one line of NCCL Inspector's JSON says. */
#pragma once

#include "agent/importers/json_line.h"
#include "proto/model.h"

/* Whose lines follow, in plain bytes. Later versions state it once for each batch. */
typedef struct {
    char id[48], name[96], host[80]; /* Empty if unknown, and cut if need be. */
    int64_t pid, local_rank, size, nodes;
    int64_t written_ns;
} cw_inspector_header;

typedef struct {
    bool has_header;
    cw_inspector_header header;
    const cw_json *call; /* Its coll_perf or p2p_perf, or NULL. Borrowed from the parser. */
    bool is_message;
    int64_t dropped[2]; /* Running totals of collectives and of messages; CW_NULL if not stated. */
} cw_inspector_line;

bool cw_inspector_recognise(cw_bytes head, const char **hint);

/* Both return NULL or what is wrong. A blank line, or one of another kind, just says nothing. */
const char *cw_inspector_parse(cw_json_line *parser, cw_bytes text, cw_inspector_line *line);

/* Fills in a cleared operation but for its rank and group. `seq` is Inspector's own number and
 * `peer` is local. `text` is what `line` was parsed from. */
const char *cw_inspector_read_op(const cw_inspector_line *line, cw_bytes text,
                                 const cw_inspector_header *header, cw_op *op, cw_symbols *symbols);
