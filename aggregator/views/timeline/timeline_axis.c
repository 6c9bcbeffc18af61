#include "aggregator/views/timeline/timeline_axis.h"

#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/places.h"
#include "aggregator/analysis/rank_list.h"
#include "aggregator/views/narrow.h"
#include "aggregator/views/raw_scan.h"

enum {
    /* Up to this many operations, clocks come from the whole attempt and no filter changes them. */
    SMALL_ATTEMPT_OPS = 100000,
    MOST_SCANNED_OPS = 2000000,
};

const cw_parameter cw_align_peer_parameter = {
    "align-peer", "R", "where --align names messages with several peers, take the one with R"};

typedef struct {
    cw_clock_samples samples;
    int64_t allowance; /* Operations that the band may still give. */
    bool stopped;
} sampler;

static cw_error *sample_op(void *context, const cw_resolved_op *resolved)
{
    sampler *s = context;
    s->allowance--;
    cw_clock_samples_add(&s->samples, resolved->op);
    return NULL;
}

static cw_error *stop_when_spent(void *context)
{
    sampler *s = context;
    return s->allowance > 0 ? NULL : cw_stop_scan(&s->stopped);
}

/* From all groups and types, since those that are shown may not connect the ranks. */
static cw_error *estimate_clocks(cw_timeline *timeline, cw_map *clocks)
{
    cw_dataset *data = &timeline->request->data;
    cw_bounds bounds;
    int64_t op_count;
    CW_TRY(cw_select_extent(data, &bounds, &op_count));
    cw_filter period =
        op_count <= SMALL_ATTEMPT_OPS ? cw_everything : cw_period_of(&timeline->filter);
    cw_array bands = {0};
    cw_dataset_list_bands(data, CW_NULL, &bands);
    sampler s = {0};
    cw_clock_samples_init(&s.samples);
    cw_op_visitor visitor = {sample_op, stop_when_spent, &s};
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++) {
        s.allowance = MOST_SCANNED_OPS / (int64_t)bands.count;
        error =
            cw_select_band_ops(data, *CW_AT(&bands, int64_t, i), CW_ALL_RANKS, &period, &visitor);
        error = cw_scan_result(error, &s.stopped);
    }
    cw_clocks_estimate(&s.samples, clocks);
    cw_clock_samples_free(&s.samples);
    cw_array_free(&bands);
    return error;
}

typedef struct {
    int64_t reference;
    cw_array apart, by_messages; /* Ranks. */
    double largest_shift_ns, residual_ns;
} outcome;

static cw_error *note_outcome(cw_request *request, const outcome *o)
{
    if (o->largest_shift_ns > 0)
        CW_TRY(cw_request_note(request,
                               "times are on rank %ld's clock; the others' were moved by up to %s, "
                               "and matched ends typically agree within %s",
                               (long)o->reference, cw_time_phrase(o->largest_shift_ns).text,
                               cw_time_phrase(fmax(o->residual_ns, 1)).text));
    if (o->by_messages.count)
        CW_TRY(cw_request_note(request,
                               "only messages tie %s to that clock, which is less exact than "
                               "collectives",
                               cw_ranks_phrase(&o->by_messages).text));
    return o->apart.count ? cw_request_note(request,
                                            "%s cannot be aligned with rank %ld: no chain of "
                                            "matched collectives or messages connects their clocks",
                                            cw_ranks_phrase(&o->apart).text, (long)o->reference)
                          : NULL;
}

static void apply_clocks(cw_timeline *timeline, const cw_map *clocks, outcome *o)
{
    CW_EACH (cw_timeline_rank, rank, &timeline->ranks.items) {
        if (rank->first_ns == CW_NULL)
            continue;
        cw_clock clock = cw_clock_of(clocks, rank->rank);
        rank->line = clock.line;
        o->reference = cw_or(o->reference, clock.reference);
        if (clock.reference != o->reference) {
            *CW_PUSH(&o->apart, int64_t) = rank->rank;
            continue;
        }
        if (clock.by_messages)
            *CW_PUSH(&o->by_messages, int64_t) = rank->rank;
        int64_t shift_ns = cw_minus(cw_clock_line_at(&clock.line, rank->first_ns), rank->first_ns);
        o->largest_shift_ns = fmax(o->largest_shift_ns, fabs((double)shift_ns));
        o->residual_ns = fmax(o->residual_ns, clock.residual_ns);
    }
}

cw_error *cw_timeline_align_clocks(cw_timeline *timeline)
{
    size_t shown = 0;
    CW_EACH (const cw_timeline_rank, rank, &timeline->ranks.items)
        shown += rank->first_ns != CW_NULL;
    if (shown < 2)
        return NULL;
    cw_map clocks = {0};
    outcome o = {.reference = CW_NULL};
    cw_error *error = estimate_clocks(timeline, &clocks);
    if (!error) {
        apply_clocks(timeline, &clocks, &o);
        error = note_outcome(timeline->request, &o);
    }
    cw_array_free(&o.apart);
    cw_array_free(&o.by_messages);
    cw_map_free(&clocks);
    return error;
}

/* The name is read as --op would read it, and is looked for whatever --op shows. */
static cw_error *read_anchor(cw_timeline *timeline, const char *name)
{
    timeline->anchor = timeline->filter;
    timeline->anchor.name = CW_NULL;
    return cw_error_wrap(cw_narrow_filter(timeline->request, "op", name, &timeline->anchor),
                         "align");
}

typedef struct {
    cw_timeline *timeline;
    const char *name;
    cw_op earlier[CW_BAND_RANKS]; /* Each rank's anchor, once it has one. */
    cw_map groups;
    cw_places places;
    int64_t peer;     /* Whose message is preferred, or CW_NULL. */
    bool has_guessed; /* Some rank has several messages, and `peer` is not given. */
} finder;

/* Messages are numbered for each peer, so a rank can have several of one number. */
static bool differs_by_peer(const cw_op *op, const cw_op *earlier)
{
    return op->group == earlier->group && op->type == earlier->type && op->seq == earlier->seq &&
           op->peer != earlier->peer;
}

static bool is_preferred(finder *f, const cw_op *op)
{
    return f->peer != CW_NULL &&
           cw_global_peer(&f->places, op->group, op->peer, op->flags) == f->peer;
}

static cw_error *ambiguous(const finder *f, const cw_resolved_op *resolved)
{
    const cw_op *op = resolved->op, *earlier = &f->earlier[op->rank % CW_BAND_RANKS];
    char *advice = op->group != earlier->group
                       ? cw_format("choose a group, such as --group %s",
                                   cw_request_text(f->timeline->request, op->group).text)
                   : op->seq != earlier->seq
                       ? cw_format("name one call, such as %s#%ld",
                                   cw_symbols_text(resolved->symbols, op->type), (long)earlier->seq)
                       : cw_strdup("narrow the range with --step, --since or --until");
    cw_error *error =
        cw_error_new(CW_USAGE, "align: '%s' is more than one operation on rank %ld; %s", f->name,
                     (long)op->rank, advice);
    free(advice);
    return error;
}

static cw_error *take_anchor(void *context, const cw_resolved_op *resolved)
{
    finder *f = context;
    const cw_op *op = resolved->op;
    cw_timeline_rank *rank = cw_map_find(&f->timeline->ranks, &op->rank);
    if (!rank || op->end_ns == CW_NULL || !cw_op_is_placed(op))
        return NULL;
    cw_op *earlier = &f->earlier[op->rank % CW_BAND_RANKS];
    if (rank->anchor_end_ns != CW_NULL) {
        if (!differs_by_peer(op, earlier))
            return ambiguous(f, resolved);
        f->has_guessed |= f->peer == CW_NULL;
        if (is_preferred(f, earlier) || (!is_preferred(f, op) && earlier->end_ns <= op->end_ns))
            return NULL;
    }
    rank->anchor_end_ns = op->end_ns;
    *earlier = *op;
    cw_map_insert(&f->groups, &op->group, NULL);
    return NULL;
}

static cw_error *find_anchors(finder *f)
{
    cw_timeline *timeline = f->timeline;
    cw_dataset *data = &timeline->request->data;
    cw_array bands = {0};
    cw_dataset_list_bands(data, timeline->anchor.rank, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = cw_select_band_ops(data, *CW_AT(&bands, int64_t, i), CW_ALL_RANKS,
                                   &timeline->anchor, &(cw_op_visitor){take_anchor, NULL, f});
    cw_array_free(&bands);
    return error;
}

static cw_error *not_shown(const cw_timeline *timeline, const char *name)
{
    const cw_filter *shown = &timeline->filter;
    if (shown->first_step == timeline->request->filter.first_step)
        return cw_error_new(CW_NOT_FOUND, "align: no rank has completed '%s' in this selection",
                            name);
    return cw_error_new(CW_NOT_FOUND,
                        "align: '%s' is not in the steps %ld to %ld, which are all that the limit "
                        "allows; choose its step with --step",
                        name, (long)shown->first_step, (long)shown->last_step);
}

static cw_error *shift_to_latest(cw_timeline *timeline, const char *name)
{
    int64_t latest_ns = CW_NULL;
    CW_EACH (const cw_timeline_rank, rank, &timeline->ranks.items)
        latest_ns = cw_max(latest_ns, cw_clock_line_at(&rank->line, rank->anchor_end_ns));
    if (latest_ns == CW_NULL)
        return not_shown(timeline, name);
    cw_array lacking = {0};
    CW_EACH (cw_timeline_rank, rank, &timeline->ranks.items) {
        if (rank->anchor_end_ns != CW_NULL)
            rank->line = (cw_clock_line){rank->anchor_end_ns, latest_ns, rank->line.drift};
        else if (rank->first_ns != CW_NULL)
            *CW_PUSH(&lacking, int64_t) = rank->rank;
    }
    cw_error *error = lacking.count
                          ? cw_request_note(timeline->request, "not shifted, for lack of '%s': %s",
                                            name, cw_ranks_phrase(&lacking).text)
                          : NULL;
    cw_array_free(&lacking);
    return error;
}

cw_error *cw_timeline_align_on(cw_timeline *timeline, const char *name)
{
    CW_TRY(read_anchor(timeline, name));
    finder f = {
        .timeline = timeline, .name = name, .groups = CW_MAP(cw_symbol, 1), .peer = CW_NULL};
    CW_TRY(cw_integer_argument(timeline->request->query, cw_align_peer_parameter.name, &f.peer));
    cw_places_init(&f.places, &timeline->request->data.catalog);
    cw_error *error = find_anchors(&f);
    cw_places_free(&f.places);
    size_t groups = f.groups.items.count;
    cw_map_free(&f.groups);
    CW_TRY(error);
    CW_TRY(shift_to_latest(timeline, name));
    if (f.has_guessed)
        CW_TRY(cw_request_note(timeline->request,
                               "where '%s' is a message with each of several peers, the first to "
                               "end is taken; --align-peer chooses another",
                               name));
    return groups > 1 ? cw_request_note(timeline->request,
                                        "'%s' is a call in each of %zu groups, which need not have "
                                        "ended together; --group picks one",
                                        name, groups)
                      : NULL;
}
