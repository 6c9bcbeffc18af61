/* The views, each declared once. gRPC, HTTP, the CLI's commands, flags and help follow from here.
 */
#pragma once

#include "common/table.h"
#include "proto/query.h"

typedef struct {
    const char *name;
    const char *argument; /* What it takes, such as "N|A:B"; NULL for a switch. */
    const char *help;
    const char *variable; /* From which the CLI also takes it; may be NULL. */
} cw_parameter;

/* How a terminal shows the table best. */
typedef enum {
    CW_LAYOUT_TABLE,
    CW_LAYOUT_MATRIX, /* Has the columns src, dst, src_host, dst_host, size_mb, time_ms,
                         bandwidth_gb_s, basis and pattern. */
    CW_LAYOUT_REPORT, /* Has the columns section and text: lines under headings. */
    /* Has the columns rank, op, seq, step, start_ms, elapsed_ms and anchor, and the parameter
     * format. */
    CW_LAYOUT_TIMELINE,
    /* Has the columns section, name, unit, baseline_value, value, diff_value and text. */
    CW_LAYOUT_COMPARISON,
    /* Has the columns rule, class, status, evidence, ranks, operators, cost and suggestion. */
    CW_LAYOUT_FINDINGS,
    CW_LAYOUT_INCIDENTS, /* Has the columns of the view `incidents`, */
    CW_LAYOUT_BOARD,     /* and of `top`. */
    CW_LAYOUT_COUNTERS,  /* Has the parameters report and memory of the view `counters`. */
    CW_LAYOUT_DOCUMENT,  /* Has the column line, and the parameter format: the text of a file. */
} cw_layout;

struct cw_request;
struct cw_view;

/* A parameter that changes a view's columns. Of the other view, only the summary, layout, columns,
 * handler and `opens_two_jobs` are used. */
typedef struct {
    const cw_parameter *parameter; /* One of the view's own. */
    const char *value;             /* NULL for any; a switch must then be on. */
    const struct cw_view *view;
} cw_variant;

typedef struct cw_view {
    const char *name;
    const char *summary;
    const char *example; /* Whole command lines, one a line. */
    cw_layout layout;
    bool needs_job;        /* Then "job" is a required argument, besides those below. */
    bool is_immediate;     /* It reads no events, so it does not wait for analysis. */
    bool awaits_detectors; /* It waits until they, too, have seen all that has arrived. */
    bool is_glance; /* It takes summaries as they are, so asking often costs the worker little. */
    bool opens_two_jobs; /* Its handler reads the jobs and the filters itself: see sides.h. */
    const cw_parameter *const *parameters; /* Ends with NULL. */
    const cw_column *columns; /* NULL if they depend on the query; its handler then gives them. */
    size_t column_count;
    cw_error *(*run)(struct cw_request *request);
    const cw_variant *variants; /* NULL, or ends with one that has no parameter. */
} cw_view;

/* In the order in which help lists them. Ends with NULL. */
extern const cw_view *const cw_views[];

/* NULL if there is none of that name. */
const cw_view *cw_view_find(const char *name);

/* The view's first variant that the query asks for, or else the view itself. */
const cw_view *cw_view_variant(const cw_view *view, const cw_query *query);
