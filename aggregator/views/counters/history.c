/* Rates over time. What a counter gained between two snapshots is spread evenly over that time, so
 * ranks that are sampled at different moments still add up. */
#include <string.h>

#include "aggregator/analysis/counters/names.h"
#include "aggregator/views/counters/counters.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

enum {
    USUAL_POINTS = 60,
    MOST_POINTS = 1000,
    MOST_CELLS = 1 << 20,
};

const cw_parameter cw_points_parameter = {
    "points", "N", "with --by time, how many equal intervals; the default is 60"};

static const cw_column columns[] = {
    {"name", CW_VALUE_TEXT, "", "as the library calls it"},
    {"start_at", CW_VALUE_INT, "time", "of the interval"},
    {"end_at", CW_VALUE_INT, "time", "of the interval", true},
    {"value_per_s", CW_VALUE_REAL, "raw", "the growth of its sum, on all ranks"},
    {"count_per_s", CW_VALUE_REAL, "", "the growth of its count"},
    {"unit", CW_VALUE_TEXT, "", "bytes, seconds, or the library's own word"},
    {"ranks", CW_VALUE_INT, "", "those whose snapshots reach into the interval"},
    {"style", CW_VALUE_TEXT, "", "total, hit_rate, gauge or throughput", true},
};

/* One counter in one interval. */
typedef struct {
    cw_symbol name;
    int64_t interval;
    double count, sum; /* Of one rank, amounts; of all, rates. */
    double weight;     /* Of one rank, the seconds that they cover; of all, the ranks. */
    const char *text;
} cell;

typedef struct {
    cw_survey survey;
    int64_t first_ns, last_ns, step_ns;
    cw_map names; /* cw_statistic: the first seen of each, for its style and unit. */
    cw_map of_rank, of_all;
    bool has_too_many;
} charter;

static int64_t start_of(const charter *c, int64_t interval)
{
    return interval > (c->last_ns - c->first_ns) / c->step_ns ? c->last_ns
                                                              : c->first_ns + interval * c->step_ns;
}

static void spread(charter *c, const cw_statistic *gain)
{
    int64_t to_ns = gain->sampled_ns;
    int64_t span_ns = llround(fmin(gain->span_s * 1e9, (double)CW_MAX_TIME_NS));
    int64_t from_ns = cw_max(c->first_ns, to_ns - span_ns);
    for (int64_t i = (from_ns - c->first_ns) / c->step_ns; start_of(c, i) < to_ns; i++) {
        double seconds =
            (double)(cw_min(to_ns, start_of(c, i + 1)) - cw_max(from_ns, start_of(c, i))) / 1e9;
        cell *into = cw_map_insert(&c->of_rank, (int64_t[]){gain->name, i}, NULL);
        into->count += gain->count_per_s * seconds;
        into->sum += gain->sum_per_s * seconds;
        into->weight += seconds;
    }
}

static void add_gains(charter *c, const cw_map *gains)
{
    CW_EACH (const cw_statistic, gain, &gains->items) {
        const char *name = cw_symbols_text(&c->survey.symbols, gain->name);
        if (gain->is_scope || isnan(gain->span_s) || !cw_is_counter_wanted(c->survey.request, name))
            continue;
        if (!cw_map_find(&c->names, gain))
            cw_statistics_merge(&c->names, gain);
        spread(c, gain);
    }
}

static void merge_rank(charter *c)
{
    CW_EACH (const cell, own, &c->of_rank.items) {
        if (c->of_all.items.count >= MOST_CELLS && !cw_map_find(&c->of_all, own)) {
            c->has_too_many = true;
        } else if (own->weight > 0) {
            cell *sum = cw_map_insert(&c->of_all, own, NULL);
            sum->count += own->count / own->weight;
            sum->sum += own->sum / own->weight;
            sum->weight++;
        }
    }
    cw_map_clear(&c->of_rank);
}

static cw_error *add_rank(charter *c, const cw_period *period)
{
    cw_counter_history history =
        cw_counter_history_of(&c->survey.request->data, period->rank, &c->survey.symbols);
    cw_map gains = CW_STATISTIC_MAP;
    cw_error *error = NULL;
    for (int64_t i = 0; start_of(c, i) < c->last_ns && !error; i++) {
        cw_map_clear(&gains);
        error = cw_counter_history_read(&history, start_of(c, i), start_of(c, i + 1), &gains);
        add_gains(c, &gains);
    }
    merge_rank(c);
    c->survey.has_timeless |= history.has_timeless;
    cw_map_free(&gains);
    cw_counter_history_free(&history);
    return error;
}

static cw_error *find_extent(charter *c, const cw_period *period)
{
    int64_t first_ns = CW_NULL, last_ns = CW_NULL;
    cw_counter_history history =
        cw_counter_history_of(&c->survey.request->data, period->rank, &c->survey.symbols);
    cw_error *error = cw_counter_history_span(&history, &first_ns, &last_ns);
    cw_counter_history_free(&history);
    if (first_ns != CW_NULL) {
        c->first_ns = cw_min(c->first_ns, cw_max(first_ns, period->since_ns));
        c->last_ns = cw_max(c->last_ns, cw_min(last_ns, period->until_ns));
    }
    return error;
}

static int by_name_and_time(const void *left, const void *right)
{
    const cell *a = left, *b = right;
    return a->name != b->name ? strcmp(a->text, b->text) : cw_compare(a->interval, b->interval);
}

static cw_error *write_cells(charter *c)
{
    cw_symbols *symbols = &c->survey.symbols;
    CW_EACH (cw_statistic, statistic, &c->names.items)
        cw_statistic_interpret(statistic, symbols);
    CW_EACH (cell, each, &c->of_all.items)
        each->text = cw_symbols_text(symbols, each->name);
    cw_array_sort(&c->of_all.items, sizeof(cell), by_name_and_time);
    CW_EACH (const cell, each, &c->of_all.items) {
        const cw_statistic *of = cw_map_find(&c->names, (int64_t[]){0, each->name});
        CW_TRY(CW_ROW(c->survey.request, columns, cw_text(each->text),
                      cw_int(start_of(c, each->interval)), cw_int(start_of(c, each->interval + 1)),
                      cw_real(each->sum), cw_real(each->count), cw_word(symbols, of->unit),
                      cw_int((int64_t)each->weight), cw_text(cw_style_name(of->style))));
    }
    return NULL;
}

static cw_error *chart(charter *c, cw_request *request, int64_t points)
{
    CW_TRY(cw_survey_plan(&c->survey, request, &request->filter));
    CW_EACH (const cw_period, period, &c->survey.periods) {
        if (period->has_counters)
            CW_TRY(find_extent(c, period));
    }
    if (c->first_ns != CW_NULL && c->last_ns > c->first_ns) {
        c->step_ns = (c->last_ns - c->first_ns - 1) / points + 1;
        CW_EACH (const cw_period, period, &c->survey.periods) {
            if (period->has_counters)
                CW_TRY(add_rank(c, period));
        }
    }
    CW_TRY(write_cells(c));
    if (!c->of_all.items.count)
        CW_TRY(cw_request_note(request, "a rate needs two snapshots of a library's counter, with "
                                        "times; the view 'steps' has the sizes of operations"));
    if (c->has_too_many)
        CW_TRY(cw_request_note(request, "only the first %d rows are given; choose with --name",
                               MOST_CELLS));
    return cw_survey_note_gaps(&c->survey);
}

static cw_error *list_history(cw_request *request)
{
    if (cw_query_argument(request->query, "memory"))
        return cw_error_new(CW_USAGE, "--by time has neither memory records nor RapidsMPF's shape");
    int64_t points = USUAL_POINTS;
    CW_TRY(cw_integer_argument(request->query, cw_points_parameter.name, &points));
    if (points < 1 || points > MOST_POINTS)
        return cw_error_new(CW_USAGE, "points must be from 1 to %d", MOST_POINTS);
    charter c = {.first_ns = CW_NULL,
                 .last_ns = CW_NULL,
                 .names = CW_STATISTIC_MAP,
                 .of_rank = CW_MAP(cell, 2),
                 .of_all = CW_MAP(cell, 2)};
    cw_error *error = chart(&c, request, points);
    cw_survey_free(&c.survey);
    cw_map_free(&c.names);
    cw_map_free(&c.of_rank);
    cw_map_free(&c.of_all);
    return error;
}

const cw_view cw_counter_history_view = {
    .summary = "a row for each counter and interval of time",
    CW_COLUMNS(columns),
    .run = list_history,
};
