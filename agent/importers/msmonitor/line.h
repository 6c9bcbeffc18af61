/* What one line, and the name, of an msMonitor file say. */
#pragma once

#include "agent/importers/json_line.h"
#include "proto/model.h"

typedef enum {
    CW_MSMONITOR_COMMUNICATION,
    CW_MSMONITOR_KERNEL,
    CW_MSMONITOR_RANK,
    CW_MSMONITOR_GROUPS,
    CW_MSMONITOR_UNUSED, /* The host's calls, and markers. */
    CW_MSMONITOR_UNKNOWN,
} cw_msmonitor_kind;

/* The parts of msmonitor_PID_STAMP_RANK.jsonl; CW_NULL where a name lacks one or has -1. */
typedef struct {
    int64_t pid, stamp, rank;
} cw_msmonitor_name;

cw_msmonitor_name cw_msmonitor_parse_name(const char *path);

bool cw_msmonitor_recognise(cw_bytes head, const char **hint);

/* The line's values, as cw_json_line_parse() gives them. A byte order mark is passed over. */
const char *cw_msmonitor_parse(cw_json_line *parser, cw_bytes line, const cw_json **values);

cw_msmonitor_kind cw_msmonitor_kind_of(const cw_json *object);

/* CW_NULL unless it is a whole number from 0 on, or a list that begins with one. */
int64_t cw_msmonitor_number(const cw_json *object, const char *key);

/* Both fill in a cleared record, all but its rank and bytes, and return NULL or what is wrong. A
 * collective whose name has no index gets no `seq`, and a kernel that only communicates no name. */
const char *cw_msmonitor_read_op(const cw_json *object, cw_op *op, cw_symbols *symbols);
const char *cw_msmonitor_read_kernel(const cw_json *object, cw_compute *kernel,
                                     cw_symbols *symbols);

/* Appends the members that `object`, a parallel_group_info in `line`, declares. */
void cw_msmonitor_read_groups(const cw_json *object, cw_bytes line, cw_records *records);
