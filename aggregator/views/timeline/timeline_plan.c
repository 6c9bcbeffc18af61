#include "aggregator/views/timeline/timeline_plan.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/phrase.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/raw_scan.h"
#include "aggregator/views/timeline/timeline_axis.h"

enum {
    DEFAULT_LIMIT = 200000,
    PICTURE_OPS = 20000,
    PICTURE_OPS_ON_A_RANK = 300,
    PICTURE_READ_OPS = 100000,
};

const cw_parameter cw_align_parameter = {
    "align", "NAME", "shift each rank so that this operation, named as for --op, ends together"};
const cw_parameter cw_clocks_parameter = {
    "clocks", "aligned|raw", "correct each rank's offset and drift (the default), or leave them"};
const cw_parameter cw_limit_parameter = {
    "limit", "N", "about the most operations to show: 200000 by default, and 0 for all"};

typedef struct {
    cw_timeline *timeline;
    const cw_timeline_visitor *visitor;
    uint32_t unfinished; /* The band's ranks that may have more to show. */
    bool stopped;
} visit;

static uint32_t bit_of(int64_t rank)
{
    return UINT32_C(1) << rank % CW_BAND_RANKS;
}

/* NULL if the record is not shown. */
static cw_timeline_rank *rank_showing(visit *v, const cw_record *record)
{
    cw_timeline_rank *rank = cw_map_find(&v->timeline->ranks, &record->rank);
    return rank && (rank->cutoff_ns == CW_NULL || record->start_ns < rank->cutoff_ns) ? rank : NULL;
}

static cw_error *visit_op(void *context, const cw_resolved_op *resolved)
{
    visit *v = context;
    const cw_op *op = resolved->op;
    cw_timeline_rank *rank = rank_showing(v, (const cw_record *)op);
    if (!rank)
        v->unfinished &= ~bit_of(op->rank);
    return rank ? v->visitor->op(v->visitor->context, rank, resolved) : NULL;
}

static cw_error *visit_record(void *context, cw_kind kind, const void *record,
                              const cw_symbols *symbols)
{
    visit *v = context;
    cw_timeline_rank *rank = kind == CW_REPORTED ? NULL : rank_showing(v, record);
    return rank ? v->visitor->record(v->visitor->context, rank, kind, record, symbols) : NULL;
}

static cw_error *stop_past_cutoffs(void *context)
{
    visit *v = context;
    return v->unfinished ? NULL : cw_stop_scan(&v->stopped);
}

cw_error *cw_timeline_visit(cw_timeline *timeline, const cw_timeline_visitor *visitor)
{
    visit v = {timeline, visitor};
    cw_op_visitor inner = {visit_op, stop_past_cutoffs, &v,
                           timeline->with_records ? visit_record : NULL};
    const cw_timeline_rank *ranks = timeline->ranks.items.items;
    for (size_t i = 0; i < timeline->ranks.items.count;) {
        int64_t band = cw_band_of(ranks[i].rank);
        uint32_t shown = 0, with_ops = 0;
        for (; i < timeline->ranks.items.count && cw_band_of(ranks[i].rank) == band; i++) {
            if (!cw_timeline_visits(timeline, ranks[i].rank))
                continue;
            shown |= bit_of(ranks[i].rank);
            with_ops |= ranks[i].quota ? bit_of(ranks[i].rank) : 0;
        }
        if (!shown)
            continue;
        v.unfinished = with_ops ? with_ops : shown;
        cw_error *error =
            cw_select_band_ops(&timeline->request->data, band, shown, &timeline->filter, &inner);
        CW_TRY(cw_scan_result(error, &v.stopped));
        if (visitor->band_done)
            CW_TRY(visitor->band_done(visitor->context));
    }
    return NULL;
}

static void list_ranks(cw_timeline *timeline)
{
    const cw_catalog *catalog = &timeline->request->data.catalog;
    const cw_filter *filter = &timeline->filter;
    CW_EACH (const cw_rank, known, &catalog->ranks.items) {
        if (cw_passes(filter->rank, known->rank) &&
            (filter->group == CW_NULL ||
             cw_catalog_find_membership(catalog, filter->group, known->rank)))
            *(cw_timeline_rank *)cw_map_insert(&timeline->ranks, &known->rank, NULL) =
                (cw_timeline_rank){known->rank, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
    }
    cw_map_sort(&timeline->ranks);
}

static cw_error *count_band(cw_request *request, cw_summary *summary, void *ranks)
{
    (void)request;
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        cw_timeline_rank *rank = cw_map_find(ranks, &total->rank);
        if (rank)
            rank->quota = cw_sum(rank->quota, cw_sum(total->count, total->pending));
    }
    return NULL;
}

/* Sets each rank's quota to all that the filter takes of it. */
static cw_error *count_ops(cw_timeline *timeline, int64_t *count)
{
    CW_EACH (cw_timeline_rank, rank, &timeline->ranks.items)
        rank->quota = 0;
    CW_TRY(cw_request_each_band(timeline->request, &timeline->filter, CW_WANT_OPS, count_band,
                                &timeline->ranks));
    *count = 0;
    CW_EACH (const cw_timeline_rank, rank, &timeline->ranks.items)
        *count += rank->quota;
    return NULL;
}

/* Keeps the last steps that hold `share` of the operations, and at least one. One rank's steps
 * stand for all. */
static cw_error *keep_last_steps(cw_timeline *timeline, double share)
{
    cw_filter sample = cw_period_of(&timeline->filter);
    CW_EACH (const cw_timeline_rank, rank, &timeline->ranks.items)
        sample.rank = rank->quota ? cw_or(sample.rank, rank->rank) : sample.rank;
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_STEPS);
    cw_error *error = cw_select(&timeline->request->data, &sample, &summary);
    cw_map_sort(&summary.steps);
    double all = 0, kept = 0;
    CW_EACH (const cw_activity, step, &summary.steps.items)
        all += (double)cw_or(step->ops, 0);
    for (size_t i = summary.steps.items.count; i > 0; i--) {
        const cw_activity *step = CW_AT(&summary.steps.items, cw_activity, i - 1);
        if (step->step == CW_NULL || step->ops <= 0)
            continue;
        if (kept > 0 && kept + (double)step->ops > share * all)
            break;
        if (kept == 0)
            timeline->filter.last_step = step->step;
        timeline->filter.first_step = step->step;
        kept += (double)step->ops;
    }
    cw_summary_free(&summary);
    return error;
}

/* Lowers `*wanted`, unless the query has said how much of the `all` operations it wants. */
static cw_error *fit_picture(const cw_timeline *timeline, int64_t all, int64_t *wanted)
{
    const cw_filter *filter = &timeline->filter;
    if (filter->first_step != CW_NULL || cw_filter_has_times(filter) || filter->seq != CW_NULL ||
        cw_query_argument(timeline->request->query, cw_limit_parameter.name))
        return NULL;
    int64_t ranks = (int64_t)timeline->ranks.items.count, in_job = 0;
    cw_bounds bounds;
    if (ranks > 1) /* Aligning their clocks reads every rank and group of those steps. */
        CW_TRY(cw_select_extent(&timeline->request->data, &bounds, &in_job));
    *wanted = cw_min(PICTURE_OPS, PICTURE_OPS_ON_A_RANK * ranks);
    if (in_job > PICTURE_READ_OPS)
        *wanted = cw_min(*wanted, (int64_t)((double)all * PICTURE_READ_OPS / (double)in_job));
    return NULL;
}

/* Drops earlier steps to come near what is wanted, and cuts into one only to keep to `limit`. */
static cw_error *apply_limit(cw_timeline *timeline, int64_t limit, bool is_picture)
{
    int64_t all, count, wanted = limit;
    CW_TRY(count_ops(timeline, &all));
    if (is_picture)
        CW_TRY(fit_picture(timeline, all, &wanted));
    if (!limit || all <= wanted)
        return NULL;
    cw_filter *filter = &timeline->filter, asked = *filter;
    CW_TRY(keep_last_steps(timeline, (double)wanted / (double)all));
    CW_TRY(count_ops(timeline, &count));
    if (!count) { /* What was asked for lies in earlier steps. */
        *filter = asked;
        CW_TRY(count_ops(timeline, &count));
    }
    if (count == all && all <= limit)
        return NULL;
    /* A step that is a little too large is better whole. */
    bool is_cut = count == all || count / 2 > limit;
    CW_EACH (cw_timeline_rank, rank, &timeline->ranks.items) {
        rank->is_cut = is_cut;
        if (is_cut)
            rank->quota = (int64_t)ceil((double)rank->quota * (double)limit / (double)count);
    }
    cw_phrase part = count == all ? cw_phrase_of("the selection")
                     : filter->first_step == filter->last_step
                         ? cw_phrase_of("step %ld", (long)filter->last_step)
                         : cw_phrase_of("the steps %ld to %ld", (long)filter->first_step,
                                        (long)filter->last_step);
    return cw_request_note(timeline->request, "of %ld operations, this shows %s%s; %s", (long)all,
                           is_cut ? "only the start of " : "only ", part.text,
                           is_picture
                               ? "choose a step or a group to see others"
                               : "choose others with --step, --since or --rank, or raise --limit");
}

static void extend(cw_timeline_rank *rank, int64_t start_ns, int64_t end_ns)
{
    rank->first_ns = cw_min(rank->first_ns, start_ns);
    rank->last_ns = cw_max(rank->last_ns, cw_max(start_ns, end_ns));
}

static cw_error *survey_op(void *context, cw_timeline_rank *rank, const cw_resolved_op *resolved)
{
    (void)context;
    const cw_op *op = resolved->op;
    extend(rank, op->start_ns, op->end_ns);
    if (++rank->surveyed == rank->quota && rank->is_cut)
        rank->cutoff_ns = op->start_ns + 1;
    return NULL;
}

static cw_error *survey_record(void *context, cw_timeline_rank *rank, cw_kind kind,
                               const void *record, const cw_symbols *symbols)
{
    (void)context, (void)symbols;
    extend(rank, ((const cw_record *)record)->start_ns,
           kind == CW_STEP ? ((const cw_step *)record)->end_ns
                           : ((const cw_compute *)record)->end_ns);
    return NULL;
}

static cw_error *plan(cw_timeline *timeline, cw_request *request, bool with_records,
                      bool is_picture)
{
    *timeline = (cw_timeline){request,         with_records,  {0, CW_MAX_RANKS},
                              request->filter, cw_everything, CW_MAP(cw_timeline_rank, 1),
                              CW_NULL,         CW_NULL};
    const char *clocks = cw_query_argument(request->query, cw_clocks_parameter.name);
    const char *anchor = cw_query_argument(request->query, cw_align_parameter.name);
    bool is_raw = clocks && strcmp(clocks, "raw") == 0;
    if (clocks && !is_raw && strcmp(clocks, "aligned") != 0)
        return cw_error_new(CW_USAGE, "clocks must be aligned or raw, not '%s'", clocks);
    int64_t limit = DEFAULT_LIMIT;
    CW_TRY(cw_integer_argument(request->query, cw_limit_parameter.name, &limit));
    if (limit < 0)
        return cw_error_new(CW_USAGE, "limit must be 0 or more, not %ld", (long)limit);

    list_ranks(timeline);
    CW_TRY(apply_limit(timeline, limit, is_picture));
    CW_TRY(cw_timeline_visit(timeline, &(cw_timeline_visitor){survey_op, survey_record}));
    if (!is_raw)
        CW_TRY(cw_timeline_align_clocks(timeline));
    if (anchor)
        CW_TRY(cw_timeline_align_on(timeline, anchor));
    CW_EACH (const cw_timeline_rank, rank, &timeline->ranks.items) {
        timeline->origin_ns =
            cw_min(timeline->origin_ns, cw_clock_line_at(&rank->line, rank->first_ns));
        timeline->end_ns = cw_max(timeline->end_ns, cw_clock_line_at(&rank->line, rank->last_ns));
    }
    return NULL;
}

cw_error *cw_timeline_plan(cw_timeline *timeline, cw_request *request, bool with_records)
{
    return plan(timeline, request, with_records, false);
}

cw_error *cw_timeline_plan_picture(cw_timeline *timeline, cw_request *request, bool with_records)
{
    return plan(timeline, request, with_records, true);
}

void cw_timeline_free(cw_timeline *timeline)
{
    cw_map_free(&timeline->ranks);
}
