/* The views, each declared once. gRPC, HTTP, the CLI's commands, flags and help follow from here.
 */
#pragma once

#include "common/table.h"

typedef struct {
    const char *name;
    const char *argument; /* What it takes, such as "N|A:B"; NULL for a switch. */
    const char *help;
} cw_parameter;

/* How a terminal shows the table best. */
typedef enum {
    CW_LAYOUT_TABLE,
    CW_LAYOUT_MATRIX, /* Has the columns src, dst, src_host, dst_host, size_mb, time_ms,
                         bandwidth_gb_s, basis and pattern. */
    CW_LAYOUT_REPORT, /* Has the columns section and text: lines under headings. */
} cw_layout;

struct cw_request;

typedef struct {
    const char *name;
    const char *summary;
    const char *example; /* A whole command line. */
    cw_layout layout;
    bool needs_job;    /* Then "job" is a required argument, besides those below. */
    bool is_immediate; /* It reads no events, so it does not wait for analysis. */
    const cw_parameter *const *parameters; /* Ends with NULL. */
    const cw_column *columns;
    size_t column_count;
    cw_error *(*run)(struct cw_request *request);
} cw_view;

/* In the order in which help lists them. Ends with NULL. */
extern const cw_view *const cw_views[];

/* NULL if there is none of that name. */
const cw_view *cw_view_find(const char *name);
