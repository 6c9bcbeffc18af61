/* What a view's handler is given, and the ways in which it answers. */
#pragma once

#include "aggregator/analysis/summary.h"
#include "aggregator/data/attempts.h"
#include "aggregator/data/dataset.h"
#include "aggregator/data/vitals.h"
#include "aggregator/views/view.h"
#include "common/memory.h"
#include "proto/query.h"

typedef struct cw_request {
    /* Borrowed from the caller. */
    const cw_query *query;
    cw_sink *sink;
    cw_store *store;
    cw_reader *reader;
    cw_counters *counters;
    const cw_vitals *vitals; /* NULL for an export. */
    int64_t now_ns;          /* On the wall clock. */

    /* Set by cw_request_open_job(). */
    cw_attempts attempts; /* The job's, oldest first. */
    const cw_attempt *attempt;
    cw_dataset data;

    cw_filter filter;
} cw_request;

/* Finds the view and checks the arguments' names against it. Needs no store. */
CW_MUST_USE cw_error *cw_query_check(const cw_query *query, const cw_view **view);

/* NULL if it was not given. */
const char *cw_query_argument(const cw_query *query, const char *name);

/* Whether a switch's value means on. */
bool cw_switch_is_on(const char *value);

/* Loads the attempts of the job that the argument `job` names, and opens none. */
CW_MUST_USE cw_error *cw_request_load_job(cw_request *request);

/* Opens the attempt that the arguments `job` and `attempt` name. */
CW_MUST_USE cw_error *cw_request_open_job(cw_request *request);

/* Says where the filter misses the attempt, and what the attempt has lost. */
CW_MUST_USE cw_error *cw_request_note_gaps(cw_request *request);

/* Opens the job if the view needs one, reads the filters and writes the whole table. */
CW_MUST_USE cw_error *cw_request_answer(cw_request *request, const cw_view *view);

void cw_request_free(cw_request *request);

/* For handlers. */

CW_MUST_USE cw_error *cw_request_switch(const cw_request *request, const char *name, bool *on);
CW_MUST_USE cw_error *cw_request_note(cw_request *request, const char *format, ...) CW_PRINTF(2);

/* The text of one of the catalog's symbols. */
cw_value cw_request_text(const cw_request *request, cw_symbol symbol);

/* Gives `handle` the filter's summary of each band in turn, so that memory does not grow with the
 * number of ranks. */
typedef cw_error *cw_band_handler(cw_request *request, cw_summary *summary, void *context);
CW_MUST_USE cw_error *cw_request_each_band(cw_request *request, const cw_filter *filter, int wanted,
                                           cw_band_handler *handle, void *context);

/* Writes a row of one value for each column. */
#define CW_ROW(request, columns, ...)                                                              \
    __extension__({                                                                                \
        const cw_value row_cells[] = {__VA_ARGS__};                                                \
        _Static_assert(CW_COUNT(row_cells) == CW_COUNT(columns), "one value for each column");     \
        (request)->sink->row((request)->sink, row_cells);                                          \
    })

#define CW_COLUMNS(array) .columns = (array), .column_count = CW_COUNT(array)
#define CW_VARIANTS(...) .variants = ((const cw_variant[]){__VA_ARGS__, {0}})
#define CW_PARAMETERS(...) .parameters = ((const cw_parameter *const[]){__VA_ARGS__, NULL})
