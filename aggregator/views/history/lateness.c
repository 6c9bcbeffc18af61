#include <stdlib.h>
#include <string.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/history/history.h"
#include "aggregator/views/values.h"

enum {
    STEP_BINS = 80,
    RANK_BINS = 64,
};

static const cw_parameter first_rank_parameter = {"first-rank", "R", "leave out lower ranks"};
static const cw_parameter last_rank_parameter = {"last-rank", "R", "leave out higher ranks"};
static const cw_parameter step_bins_parameter = {"step-bins", "N",
                                                 "at most so many bins of steps: 80 by default"};
static const cw_parameter rank_bins_parameter = {"rank-bins", "N",
                                                 "at most so many bins of ranks: 64 by default"};
static const cw_parameter against_parameter = {
    "against", "peers|usual", "with usual, each rank's own median lateness is taken off"};

static const cw_column columns[] = {
    {"first_step", CW_VALUE_INT, "", "of the bin of steps"},
    {"last_step", CW_VALUE_INT, "", "of the bin of steps"},
    {"first_rank", CW_VALUE_INT, "", "of the bin of ranks"},
    {"last_rank", CW_VALUE_INT, "", "of the bin of ranks"},
    {"rank", CW_VALUE_INT, "", "the latest of these ranks; the other columns are its"},
    {"host", CW_VALUE_TEXT, "", "where it runs"},
    {"late_ms", CW_VALUE_REAL, "ms", "how much longer than the median rank it works in a step"},
    {"late_percent", CW_VALUE_REAL, "%", "that as a share of the step"},
};

typedef struct {
    int64_t step_bins, rank_bins, first_rank, last_rank;
    bool is_against_usual;
    cw_array ranks; /* int64_t: those to show, in order. */
} options;

static cw_error *read_options(const cw_query *query, options *o)
{
    CW_TRY(cw_bins_argument(query, step_bins_parameter.name, &o->step_bins));
    CW_TRY(cw_bins_argument(query, rank_bins_parameter.name, &o->rank_bins));
    CW_TRY(cw_integer_argument(query, first_rank_parameter.name, &o->first_rank));
    CW_TRY(cw_integer_argument(query, last_rank_parameter.name, &o->last_rank));
    if (o->first_rank > o->last_rank)
        return cw_error_new(CW_USAGE, "first-rank must be at most last-rank");
    const char *against = cw_query_argument(query, against_parameter.name);
    o->is_against_usual = against && strcmp(against, "usual") == 0;
    if (against && !o->is_against_usual && strcmp(against, "peers") != 0)
        return cw_error_new(CW_USAGE, "against must be peers or usual, not '%s'", against);
    return NULL;
}

static void list_ranks(const cw_array *bins, options *o)
{
    cw_map ranks = CW_MAP(int64_t, 1);
    CW_EACH (const cw_array, bin, bins) {
        CW_EACH (const cw_lateness, cell, bin) {
            if (cell->rank >= o->first_rank && cell->rank <= o->last_rank)
                cw_map_insert(&ranks, &cell->rank, NULL);
        }
    }
    cw_map_sort(&ranks);
    CW_EACH (const int64_t, rank, &ranks.items)
        *CW_PUSH(&o->ranks, int64_t) = *rank;
    cw_map_free(&ranks);
}

/* A power of two, so that bins follow hosts and tensor groups. */
static size_t ranks_in_a_bin(const options *o)
{
    size_t width = 1;
    while (width * (size_t)o->rank_bins < o->ranks.count)
        width *= 2;
    return width;
}

static cw_error *write_bin(cw_request *request, const options *o, const cw_step_bin *steps,
                           const cw_array *cells, const cw_map *hosts)
{
    const int64_t *ranks = o->ranks.items;
    size_t width = ranks_in_a_bin(o), next = 0;
    for (size_t first = 0; first < o->ranks.count; first += width) {
        size_t last = (first + width < o->ranks.count ? first + width : o->ranks.count) - 1;
        const cw_lateness *latest = NULL;
        for (; next < cells->count && CW_AT(cells, cw_lateness, next)->rank <= ranks[last];
             next++) {
            const cw_lateness *cell = CW_AT(cells, cw_lateness, next);
            if (cell->rank >= ranks[first] && (!latest || cell->late_ns > latest->late_ns))
                latest = cell;
        }
        if (!latest)
            continue;
        const int64_t *host = cw_map_find(hosts, &latest->rank);
        CW_TRY(CW_ROW(request, columns, cw_int(steps->steps[0].step),
                      cw_int(steps->steps[steps->count - 1].step), cw_int(ranks[first]),
                      cw_int(ranks[last]), cw_int(latest->rank), cw_request_text(request, host[1]),
                      cw_real(latest->late_ns / 1e6),
                      cw_real(100 * latest->late_ns / latest->length_ns)));
    }
    return NULL;
}

static cw_error *write_bins(cw_request *request, options *o, const cw_history *history)
{
    cw_array bins = {0};
    CW_EACH (const cw_step_bin, steps, &history->bins) {
        cw_array cells = {0};
        cw_lateness_of(*steps, &cells);
        *CW_PUSH(&bins, cw_array) = cells;
    }
    if (o->is_against_usual)
        cw_lateness_less_usual(&bins);
    list_ranks(&bins, o);
    cw_map hosts = CW_MAP(int64_t[2], 1);
    CW_EACH (const int64_t, rank, &o->ranks) {
        int64_t *entry = cw_map_insert(&hosts, rank, NULL);
        entry[1] = cw_catalog_process(&request->data.catalog, *rank).host;
    }
    cw_error *error = NULL;
    for (size_t i = 0; i < bins.count; i++) {
        cw_array *cells = CW_AT(&bins, cw_array, i);
        if (!error)
            error = write_bin(request, o, CW_AT(&history->bins, cw_step_bin, i), cells, &hosts);
        cw_array_free(cells);
    }
    cw_map_free(&hosts);
    cw_array_free(&bins);
    return error;
}

static cw_error *list_lateness(cw_request *request)
{
    options o = {STEP_BINS, RANK_BINS, 0, INT64_MAX};
    CW_TRY(read_options(request->query, &o));
    cw_history history;
    cw_error *error =
        cw_history_read(request, &request->filter, CW_EVERY_RANK, o.step_bins, &history);
    if (!error)
        error = write_bins(request, &o, &history);
    if (!error && history.bins.count && !o.ranks.count)
        error =
            cw_request_note(request, "lateness needs two ranks or more whose time in "
                                     "communication is known, and one of them among those shown");
    cw_history_free(&history);
    cw_array_free(&o.ranks);
    return error;
}

const cw_view cw_lateness_view = {
    .name = "lateness",
    .summary = "which ranks work longer than the others, step by step",
    .example = "commwatch lateness llama --step 100:120 --step-bins 1",
    .needs_job = true,
    CW_PARAMETERS(&cw_step_parameter, &cw_attempt_parameter, &first_rank_parameter,
                  &last_rank_parameter, &step_bins_parameter, &rank_bins_parameter,
                  &against_parameter),
    CW_COLUMNS(columns),
    .run = list_lateness,
};
