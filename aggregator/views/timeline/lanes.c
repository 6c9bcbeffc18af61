/* The timeline as a picture of bounded size, for the page or any other program that draws. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/bars.h"
#include "aggregator/views/narrow.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/timeline/picture.h"
#include "aggregator/views/timeline/timeline_axis.h"
#include "aggregator/views/values.h"

enum {
    USUAL_BARS = 20000,
    MOST_BARS = 100000,
    USUAL_RANKS = 32,
};

static const cw_parameter by_parameter = {
    "by", "rank|track", "a lane for each rank (the default), or for each track of one --rank"};
static const cw_parameter window_parameter = {
    "window", "A:B", "only the bars between these two times, in ns after the origin"};
static const cw_parameter ranks_parameter = {
    "ranks", "A:B", "the ranks whose bars are given, both included; by default 32 of them"};
static const cw_parameter around_parameter = {"around", "R", "the rank that those 32 lie around"};
static const cw_parameter find_parameter = {
    "find", "NAME", "mark this operation, named as for --op, and never merge it"};
static const cw_parameter bars_parameter = {"bars", "N", "about the most bars: 20000 by default"};
static const cw_parameter lane_parameter = {
    "lane", "ID", "instead, each slice of this track of one --rank, with all its fields"};

/* Leaves `*range` alone if the argument is not given. */
static cw_error *read_range(const cw_request *request, const cw_parameter *parameter,
                            int64_t least_length, cw_range *range)
{
    const char *text = cw_query_argument(request->query, parameter->name);
    if (!text)
        return NULL;
    char *colon, *end = NULL;
    errno = 0;
    int64_t first = strtoll(text, &colon, 10);
    int64_t last = colon != text && *colon == ':' ? strtoll(colon + 1, &end, 10) : 0;
    if (!end || end == colon + 1 || *end || errno || first < 0 || last < 0 ||
        last - first < least_length)
        return cw_error_new(CW_USAGE, "%s must be A:B, whole numbers from 0 with A %s B, not '%s'",
                            parameter->name, least_length ? "below" : "at most", text);
    *range = (cw_range){first, cw_sum(last, 1 - least_length)};
    return NULL;
}

static cw_error *require_rank(const cw_request *request, const char *what)
{
    return request->filter.rank == CW_NULL
               ? cw_error_new(CW_USAGE, "%s shows one rank; choose it with --rank", what)
               : NULL;
}

static cw_error *read_options(cw_picture *picture, cw_request *request)
{
    picture->window = (cw_range){0, INT64_MAX};
    picture->most_bars = USUAL_BARS;
    CW_TRY(read_range(request, &window_parameter, 1, &picture->window));
    CW_TRY(cw_integer_argument(request->query, bars_parameter.name, &picture->most_bars));
    if (picture->most_bars < 1 || picture->most_bars > MOST_BARS)
        return cw_error_new(CW_USAGE, "bars must be from 1 to %d", MOST_BARS);
    const char *sought = cw_query_argument(request->query, find_parameter.name);
    picture->finds = sought != NULL;
    picture->sought = cw_period_of(&request->filter);
    return sought ? cw_error_wrap(cw_narrow_filter(request, "op", sought, &picture->sought), "find")
                  : NULL;
}

/* Gives a lane to each rank that has operations, and chooses those that are drawn. */
static cw_error *add_rank_lanes(cw_picture *picture)
{
    cw_timeline *timeline = picture->timeline;
    int64_t around = 0, before = 0;
    CW_TRY(cw_integer_argument(timeline->request->query, around_parameter.name, &around));
    cw_array ranks = {0};
    CW_EACH (const cw_timeline_rank, rank, &timeline->ranks.items) {
        if (rank->first_ns == CW_NULL)
            continue;
        cw_picture_add_lane(picture, (cw_track){rank->rank, CW_NULL, CW_TRACK_RANK, CW_NULL});
        *CW_PUSH(&ranks, int64_t) = rank->rank;
        before += rank->rank < around;
    }
    if (ranks.count > USUAL_RANKS) {
        int64_t last_start = (int64_t)ranks.count - USUAL_RANKS;
        const int64_t *first =
            CW_AT(&ranks, int64_t, cw_min(cw_max(before - USUAL_RANKS / 2, 0), last_start));
        timeline->visited = (cw_range){first[0], first[USUAL_RANKS - 1] + 1};
    }
    cw_array_free(&ranks);
    return read_range(timeline->request, &ranks_parameter, 0, &timeline->visited);
}

static cw_error *add_op(void *context, cw_timeline_rank *rank, const cw_resolved_op *resolved)
{
    cw_picture *picture = context;
    const cw_op *op = resolved->op;
    cw_slice slice = cw_slice_of_op(picture->timeline, rank, resolved);
    char *name = cw_op_name(resolved->symbols, op->name, op->type, op->seq);
    slice.name = name;
    cw_picture_add(picture, (cw_track){rank->rank, CW_NULL, CW_TRACK_RANK, CW_NULL}, &slice);
    free(name);
    return NULL;
}

static cw_error *add_slice(void *picture, cw_track track, const cw_slice *slice)
{
    cw_picture_add(picture, track, slice);
    return NULL;
}

/* An overlap lane that is empty differs from one that cannot be known. */
static cw_error *add_overlap_lanes(cw_picture *picture)
{
    cw_request *request = picture->timeline->request;
    const cw_rank *rank = cw_map_find(&request->data.catalog.ranks, &request->filter.rank);
    if (rank->compute_origin == CW_NULL)
        return cw_request_note(request,
                               "rank %ld has no compute records, so of the four overlap lanes only "
                               "Communication is known",
                               (long)rank->rank);
    if (rank->samples_compute != CW_NULL)
        return cw_request_note(request, "compute is only sampled, and overlap is drawn inside the "
                                        "samples alone");
    bool knows_free = !cw_filter_picks_calls(&request->filter);
    for (int kind = CW_TRACK_COMPUTING; kind < CW_TRACK_FREE + knows_free; kind++)
        cw_picture_add_lane(picture, (cw_track){rank->rank, CW_NULL, kind, CW_NULL});
    return knows_free ? NULL
                      : cw_request_note(request, "free time is not known while a group or an "
                                                 "operation is picked");
}

static cw_error *draw(cw_picture *picture, cw_request *request)
{
    const char *by = cw_query_argument(request->query, by_parameter.name);
    bool by_track = by && strcmp(by, "track") == 0;
    if (by && !by_track && strcmp(by, "rank") != 0)
        return cw_error_new(CW_USAGE, "by must be rank or track, not '%s'", by);
    if (by_track)
        CW_TRY(require_rank(request, "--by track"));
    CW_TRY(read_options(picture, request));
    cw_timeline *timeline = picture->timeline;
    CW_TRY(cw_timeline_plan_picture(timeline, request, by_track));
    if (timeline->origin_ns == CW_NULL)
        return cw_request_note(request, "found no operations with times of their own");
    picture->window.end =
        cw_min(picture->window.end, cw_sum(cw_minus(timeline->end_ns, timeline->origin_ns), 1));
    picture->window.end = cw_max(picture->window.end, cw_sum(picture->window.first, 1));
    if (by_track) {
        CW_TRY(add_overlap_lanes(picture));
        CW_TRY(cw_slices_visit(timeline, &(cw_slice_visitor){add_slice, NULL, picture}));
    } else {
        CW_TRY(add_rank_lanes(picture));
        CW_TRY(cw_timeline_visit(timeline, &(cw_timeline_visitor){add_op, NULL, NULL, picture}));
    }
    return cw_picture_write(picture);
}

static cw_error *list_lanes(cw_request *request)
{
    cw_timeline timeline = {0};
    cw_picture picture;
    cw_picture_init(&picture, &timeline, &request->data.catalog);
    cw_error *error = draw(&picture, request);
    cw_picture_free(&picture);
    cw_timeline_free(&timeline);
    return error;
}

static const cw_column slice_columns[] = {
    {"name", CW_VALUE_TEXT, "", "of the operation, task, kernel, step or lane"},
    {"start_ns", CW_VALUE_INT, "", "after the origin"},
    {"end_ns", CW_VALUE_INT, "", "likewise"},
    {"started_at", CW_VALUE_INT, "time", "its start on the rank's own clock"},
    {"fields", CW_VALUE_OBJECT, "", "all that the source gave, as in a trace"},
};

typedef struct {
    cw_timeline timeline;
    cw_range window;
    const char *lane;
} slice_lister;

static cw_error *write_slice(void *context, cw_track track, const cw_slice *slice)
{
    slice_lister *l = context;
    if (!cw_window_shows(l->window, slice->start_ns, slice->end_ns))
        return NULL;
    char *id = cw_lane_id(l->timeline.request, &track);
    bool is_wanted = strcmp(id, l->lane) == 0;
    free(id);
    return is_wanted ? CW_ROW(l->timeline.request, slice_columns, cw_text(slice->name),
                              cw_int(slice->start_ns), cw_int(slice->end_ns),
                              cw_int(cw_sum(l->timeline.origin_ns, slice->start_ns)), slice->args)
                     : NULL;
}

static cw_error *list_slices(cw_request *request)
{
    slice_lister l = {.window = {0, INT64_MAX},
                      .lane = cw_query_argument(request->query, lane_parameter.name)};
    CW_TRY(require_rank(request, "--lane"));
    CW_TRY(read_range(request, &window_parameter, 1, &l.window));
    cw_error *error = cw_timeline_plan_picture(&l.timeline, request, true);
    if (!error)
        error = cw_slices_visit(&l.timeline, &(cw_slice_visitor){write_slice, NULL, &l});
    cw_timeline_free(&l.timeline);
    return error;
}

static const cw_view slices_view = {
    .summary = "a row for each slice of one lane",
    CW_COLUMNS(slice_columns),
    .run = list_slices,
};

const cw_view cw_lanes_view = {
    .name = "lanes",
    .summary = "the timeline as lanes of bars, merged until they are few enough to draw",
    .example = "commwatch lanes llama --step 40 --group dp-1 --format json\n"
               "commwatch lanes llama --step 40 --rank 3 --by track",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &by_parameter, &window_parameter, &ranks_parameter, &around_parameter,
                  &find_parameter, &bars_parameter, &lane_parameter, &cw_align_parameter,
                  &cw_align_peer_parameter, &cw_clocks_parameter, &cw_limit_parameter),
    CW_COLUMNS(cw_picture_columns),
    .run = list_lanes,
    CW_VARIANTS({&lane_parameter, NULL, &slices_view}),
};
