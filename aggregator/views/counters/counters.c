#include "aggregator/views/counters/counters.h"

#include <fnmatch.h>
#include <string.h>

#include "aggregator/analysis/counters/entries.h"
#include "aggregator/analysis/counters/names.h"
#include "aggregator/analysis/rank_list.h"
#include "aggregator/views/counters/payload.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

enum {
    MOST_MERGED_NAMES = 1 << 16
};

static const cw_parameter by_parameter = {
    "by", "rank|time", "each rank apart, or rates over time; by default the ranks are merged"};
const cw_parameter cw_counter_name_parameter = {
    "name", "PATTERN", "counters whose names are this, begin with this and a dash, or match 'a*'"};
static const cw_parameter rates_parameter = {
    "rates", NULL, "end each line of the report in its rate, as a range of time or steps does"};
static const cw_parameter memory_parameter = {"memory", NULL,
                                              "also give rows for the memory records of scopes"};
static const cw_parameter report_parameter = {
    "report", NULL, "give the lines of the text report as rows, whatever the format"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "with --by rank or --rank"},
    {"name", CW_VALUE_TEXT, "", "as the library calls it; TYPE-payload-send and -recv are ours"},
    {"count", CW_VALUE_INT, "", "samples, or of a payload the operations"},
    {"value", CW_VALUE_REAL, "raw", "their sum"},
    {"max", CW_VALUE_REAL, "raw", "the largest sample up to the end of the range"},
    {"unit", CW_VALUE_TEXT, "", "bytes, seconds, or the library's own word"},
    {"value_per_s", CW_VALUE_REAL, "raw", "the sum's growth, if there are two snapshots"},
    {"count_per_s", CW_VALUE_REAL, "", "the count's growth", true},
    {"span_s", CW_VALUE_REAL, "s", "the time that the rates are taken over", true},
    {"mean", CW_VALUE_REAL, "raw", "of a sample", true},
    {"style", CW_VALUE_TEXT, "", "total, hit_rate, gauge, throughput or memory", true},
    {"ranks", CW_VALUE_INT, "", "how many have it", true},
    {"top_rank", CW_VALUE_INT, "", "the one with the largest value", true},
    {"top_value", CW_VALUE_REAL, "raw", "that value", true},
    {"resets", CW_VALUE_INT, "", "how often its totals began anew", true},
    {"sampled_at", CW_VALUE_INT, "time", "of the latest snapshot", true},
    {"basis", CW_VALUE_TEXT, "", "reported by a library; a payload's as in the matrix", true},
    {"peak_bytes", CW_VALUE_INT, "B", "of a memory record: the most that its scope held", true},
    {"global_peak_bytes", CW_VALUE_INT, "B", "and that the process held meanwhile", true},
};

static const cw_column report_columns[] = {
    {"rank", CW_VALUE_INT, "", "with --by rank or --rank"},
    {"section", CW_VALUE_TEXT, "", "statistics or memory"},
    {"entry", CW_VALUE_TEXT, "", "the line's label, or the scope"},
    {"text", CW_VALUE_TEXT, "", "the rest of the line"},
    {"name", CW_VALUE_TEXT, "", "the counter that it begins with"},
    {"top_rank", CW_VALUE_INT, "", "the rank with most of that, if several are merged"},
    {"top_percent", CW_VALUE_REAL, "%", "its share"},
};

typedef struct {
    cw_survey survey;
    cw_payloads payloads;
    bool by_rank, is_report, shows_rates, shows_memory;
    cw_map merged;
    cw_array scoped_ranks; /* Those with memory records. */
    int64_t ranks;         /* Those with anything. */
    bool has_rates, has_rounded, has_modelled, has_too_many;
} lister;

bool cw_is_counter_wanted(const cw_request *request, const char *name)
{
    const char *pattern = cw_query_argument(request->query, cw_counter_name_parameter.name);
    size_t length = pattern ? strlen(pattern) : 0;
    return !pattern ||
           (strncmp(name, pattern, length) == 0 && (!name[length] || name[length] == '-')) ||
           fnmatch(pattern, name, 0) == 0;
}

static cw_error *write_entries(lister *l, int64_t rank, const cw_map *statistics)
{
    cw_symbols *symbols = &l->survey.symbols;
    cw_array entries = {0};
    cw_list_entries(statistics, symbols, l->shows_rates, &entries);
    cw_error *error = NULL;
    for (size_t i = 0; i < entries.count && !error; i++) {
        const cw_entry *entry = CW_AT(&entries, cw_entry, i);
        const cw_statistic *of = entry->statistic;
        bool is_shared = of && rank == CW_NULL && l->ranks > 1 && of->top_size > 0;
        error = CW_ROW(l->survey.request, report_columns, cw_int(rank),
                       cw_text(of && of->is_scope ? "memory" : "statistics"), cw_text(entry->label),
                       cw_text(entry->text.text), cw_word(symbols, of ? of->name : CW_NULL),
                       cw_int(is_shared ? of->top_rank : CW_NULL),
                       cw_real(is_shared ? 100 * of->top_size / cw_amount_size(&of->amount) : NAN));
    }
    cw_array_free(&entries);
    return error;
}

static cw_error *write_row(lister *l, int64_t rank, const cw_statistic *s)
{
    const cw_symbols *symbols = &l->survey.symbols;
    const cw_amount *amount = &s->amount;
    return CW_ROW(
        l->survey.request, columns, cw_int(rank), cw_word(symbols, s->name), cw_int(amount->count),
        cw_real(amount->sum), cw_real(amount->max), cw_word(symbols, s->unit),
        cw_real(s->sum_per_s), cw_real(s->count_per_s), cw_real(s->span_s),
        cw_real(cw_amount_mean(amount)), cw_text(cw_style_name(s->style)), cw_int(s->ranks),
        cw_int(s->top_rank), cw_real(s->top_size), cw_int(s->resets), cw_int(s->sampled_ns),
        cw_basis(s->basis), cw_int(amount->peak_bytes), cw_int(amount->global_peak_bytes));
}

typedef struct {
    const char *name;
    const cw_statistic *statistic;
} named;

static int by_name(const void *left, const void *right)
{
    const named *a = left, *b = right;
    int order = cw_compare(a->statistic->is_scope, b->statistic->is_scope);
    return order ? order : strcmp(a->name, b->name);
}

static cw_error *write_rows(lister *l, int64_t rank, const cw_map *statistics)
{
    cw_array sorted = {0};
    CW_EACH (const cw_statistic, statistic, &statistics->items)
        *CW_PUSH(&sorted, named) =
            (named){cw_symbols_text(&l->survey.symbols, statistic->name), statistic};
    cw_array_sort(&sorted, sizeof(named), by_name);
    cw_error *error = NULL;
    for (size_t i = 0; i < sorted.count && !error; i++)
        error = write_row(l, rank, CW_AT(&sorted, named, i)->statistic);
    cw_array_free(&sorted);
    return error;
}

static cw_error *write_statistics(lister *l, int64_t rank, cw_map *statistics)
{
    CW_EACH (cw_statistic, statistic, &statistics->items) {
        cw_statistic_interpret(statistic, &l->survey.symbols);
        l->has_rates |= !isnan(statistic->span_s);
        l->has_rounded |= statistic->is_rounded;
        l->has_modelled |= (statistic->basis & CW_MODELLED) != 0;
    }
    return l->is_report ? write_entries(l, rank, statistics) : write_rows(l, rank, statistics);
}

static void keep_only(cw_map *statistics, const lister *l, bool scopes)
{
    size_t kept = 0;
    CW_EACH (const cw_statistic, statistic, &statistics->items) {
        if ((scopes || !statistic->is_scope) &&
            cw_is_counter_wanted(l->survey.request,
                                 cw_symbols_text(&l->survey.symbols, statistic->name)))
            *CW_AT(&statistics->items, cw_statistic, kept++) = *statistic;
    }
    statistics->items.count = kept;
    cw_map_reindex(statistics);
}

static void merge_rank(lister *l, int64_t rank, const cw_map *statistics)
{
    bool has_scopes = false;
    CW_EACH (const cw_statistic, statistic, &statistics->items) {
        has_scopes |= statistic->is_scope != 0;
        if (l->merged.items.count < MOST_MERGED_NAMES || cw_map_find(&l->merged, statistic))
            cw_statistics_merge(&l->merged, statistic);
        else
            l->has_too_many = true;
    }
    if (has_scopes)
        *CW_PUSH(&l->scoped_ranks, int64_t) = rank;
}

static cw_error *add_rank(lister *l, const cw_period *period, cw_map *statistics)
{
    cw_map_clear(statistics);
    if (l->survey.request->filter.type == CW_NULL)
        CW_TRY(cw_survey_read(&l->survey, period, statistics));
    cw_payloads_take(&l->payloads, period, statistics);
    keep_only(statistics, l, l->shows_memory);
    l->ranks += statistics->items.count > 0;
    if (l->by_rank)
        return write_statistics(l, period->rank, statistics);
    merge_rank(l, period->rank, statistics);
    return NULL;
}

static cw_error *note_nothing(lister *l)
{
    cw_request *request = l->survey.request;
    int64_t first_rank;
    CW_TRY(cw_counters_next_rank(&request->data, 0, &first_rank));
    if (first_rank == CW_NULL)
        return cw_request_note(request, "found no payload, and no library has given counters; "
                                        "docs/counters.md has the ways in");
    if (request->filter.first_step == CW_NULL && !cw_filter_has_times(&request->filter))
        return cw_request_note(request, "no counter passes the filters");
    return cw_request_note(request, "no counter that passes the filters has a snapshot in this "
                                    "range; --by time shows when there are some");
}

static cw_error *write_notes(lister *l)
{
    cw_request *request = l->survey.request;
    if (!l->ranks)
        CW_TRY(note_nothing(l));
    else if (l->shows_rates && !l->has_rates)
        CW_TRY(cw_request_note(request, "a rate needs two snapshots with times"));
    if (l->ranks > 1 && l->scoped_ranks.count)
        CW_TRY(cw_request_note(request,
                               "memory records are not merged; --by rank shows those of %s",
                               cw_ranks_phrase(&l->scoped_ranks).text));
    if (l->has_rounded)
        CW_TRY(cw_request_note(request, "figures from a text report are rounded, and most lack "
                                        "their max; the library's JSON has both"));
    if (l->has_modelled)
        CW_TRY(cw_request_note(request, "where a source gives no transfers, a collective's payload "
                                        "is modelled from its usual algorithm, as in the matrix"));
    if (l->payloads.patternless)
        CW_TRY(cw_request_note(request,
                               "%ld operations have no payload: their root or pattern is not known",
                               (long)l->payloads.patternless));
    if (l->has_too_many)
        CW_TRY(cw_request_note(request, "only the first %d names are merged; --by rank has all",
                               MOST_MERGED_NAMES));
    return cw_survey_note_gaps(&l->survey);
}

static cw_error *list_ranks(lister *l, cw_request *request)
{
    CW_TRY(cw_survey_plan(&l->survey, request, &request->filter));
    CW_TRY(cw_payloads_gather(request, &l->survey.symbols, &l->payloads));
    cw_map statistics = CW_STATISTIC_MAP;
    cw_error *error = NULL;
    for (size_t i = 0; i < l->survey.periods.count && !error; i++)
        error = add_rank(l, CW_AT(&l->survey.periods, cw_period, i), &statistics);
    cw_map_free(&statistics);
    CW_TRY(error);
    /* The peaks of different processes do not add up to anything. */
    keep_only(&l->merged, l, l->ranks == 1);
    CW_TRY(write_statistics(l, request->filter.rank, &l->merged));
    return write_notes(l);
}

static cw_error *list_counters(cw_request *request)
{
    const char *by = cw_query_argument(request->query, by_parameter.name);
    if (by && strcmp(by, "rank") != 0)
        return cw_error_new(CW_USAGE, "by must be rank or time, not '%s'", by);
    if (cw_query_argument(request->query, cw_points_parameter.name))
        return cw_error_new(CW_USAGE, "points is for --by time");
    lister l = {.by_rank = by != NULL, .merged = CW_STATISTIC_MAP};
    CW_TRY(cw_request_switch(request, report_parameter.name, &l.is_report));
    CW_TRY(cw_request_switch(request, rates_parameter.name, &l.shows_rates));
    CW_TRY(cw_request_switch(request, memory_parameter.name, &l.shows_memory));
    l.shows_memory |= l.is_report;
    l.shows_rates |= request->filter.first_step != CW_NULL || cw_filter_has_times(&request->filter);
    cw_error *error = list_ranks(&l, request);
    cw_survey_free(&l.survey);
    cw_payloads_free(&l.payloads);
    cw_map_free(&l.merged);
    cw_array_free(&l.scoped_ranks);
    return error;
}

static const cw_view report_view = {
    .summary = "a row for each line of the text report",
    .layout = CW_LAYOUT_COUNTERS,
    CW_COLUMNS(report_columns),
    .run = list_counters,
};

const cw_view cw_counters_view = {
    .name = "counters",
    .summary = "a library's own statistics, such as RapidsMPF's, and each type's payload",
    .example = "commwatch counters shuffle --by rank\n"
               "commwatch counters shuffle --since 5m --name 'copy-*'\n"
               "commwatch counters shuffle --format rapidsmpf",
    .layout = CW_LAYOUT_COUNTERS,
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &by_parameter, &cw_counter_name_parameter, &rates_parameter,
                  &cw_points_parameter, &memory_parameter, &report_parameter),
    CW_COLUMNS(columns),
    .run = list_counters,
    CW_VARIANTS({&by_parameter, "time", &cw_counter_history_view},
                {&report_parameter, NULL, &report_view}),
};
