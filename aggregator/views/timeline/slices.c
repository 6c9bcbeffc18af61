#include "aggregator/views/timeline/slices.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/spans.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/timeline/trace_args.h"
#include "aggregator/views/values.h"

/* One rank's spans, on the axis. */
typedef struct {
    const cw_timeline_rank *rank; /* NULL while there are none. */
    cw_array computing, communication, watched;
    cw_array unknown; /* Not free, though nothing is shown there. */
} activity;

typedef struct {
    cw_timeline *timeline;
    const cw_slice_visitor *visitor;
    cw_trace_args args;
    cw_places places;
    activity band[CW_BAND_RANKS];
} tracer;

static cw_error *give(const tracer *t, cw_track track, const cw_slice *slice)
{
    return t->visitor->slice(t->visitor->context, track, slice);
}

static activity *activity_of(tracer *t, const cw_timeline_rank *rank)
{
    activity *own = &t->band[rank->rank % CW_BAND_RANKS];
    own->rank = rank;
    return own;
}

static cw_slice slice_between(const cw_timeline *timeline, const cw_timeline_rank *rank,
                              int64_t start_ns, int64_t end_ns)
{
    return (cw_slice){.start_ns = cw_timeline_at(timeline, rank, start_ns),
                      .end_ns = cw_timeline_at(timeline, rank, cw_or(end_ns, start_ns))};
}

static cw_error *trace_task(tracer *t, const cw_timeline_rank *rank, const cw_task *task,
                            const char *op_name, const cw_symbols *symbols)
{
    cw_slice slice = slice_between(t->timeline, rank, task->start_ns, task->end_ns);
    slice.category = cw_task_is_transfer(task)    ? "transfer"
                     : task->kind == CW_TASK_WAIT ? "wait"
                                                  : "task";
    slice.name = task->name == CW_NULL ? slice.category : cw_symbols_text(symbols, task->name);
    slice.args = cw_task_args(&t->args, task, op_name, symbols, &t->places);
    return give(t, (cw_track){rank->rank, task->group, CW_TRACK_PLANE, task->plane}, &slice);
}

static cw_error *trace_op(void *context, cw_timeline_rank *rank, const cw_resolved_op *resolved)
{
    tracer *t = context;
    const cw_op *op = resolved->op;
    cw_slice slice = cw_slice_of_op(t->timeline, rank, resolved);
    activity *own = activity_of(t, rank);
    if (op->end_ns != CW_NULL)
        cw_spans_add(&own->communication, slice.start_ns, slice.end_ns);
    char *name = cw_op_name(resolved->symbols, op->name, op->type, op->seq);
    slice.name = name;
    slice.args = cw_op_args(&t->args, resolved, &t->places);
    cw_error *error = give(t, (cw_track){rank->rank, op->group, CW_TRACK_GROUP, CW_NULL}, &slice);
    for (size_t i = 0; i < resolved->task_count && !error; i++) {
        if (!cw_has_flag(resolved->tasks[i]->flags, CW_SUMMED | CW_TOTAL))
            error = trace_task(t, rank, resolved->tasks[i], name, resolved->symbols);
    }
    free(name);
    return error;
}

static cw_error *trace_step(tracer *t, const cw_timeline_rank *rank, const cw_step *step)
{
    activity_of(t, rank);
    cw_phrase name = cw_phrase_of("Step %ld", (long)step->step);
    cw_slice slice = slice_between(t->timeline, rank, step->start_ns, step->end_ns);
    slice.name = name.text;
    slice.category = "step";
    slice.args = CW_ARGS(&t->args, cw_keyed("step", cw_int(step->step)),
                         cw_keyed("preparing_us", cw_us(step->preparing_ns)));
    return give(t, (cw_track){rank->rank, CW_NULL, CW_TRACK_STEPS, CW_NULL}, &slice);
}

static cw_error *trace_record(void *context, cw_timeline_rank *rank, cw_kind kind,
                              const void *record, const cw_symbols *symbols)
{
    tracer *t = context;
    if (kind == CW_STEP)
        return trace_step(t, rank, record);
    const cw_compute *compute = record;
    cw_slice slice = slice_between(t->timeline, rank, compute->start_ns, compute->end_ns);
    activity *own = activity_of(t, rank);
    cw_spans_add(compute->form == CW_COMPUTE_UNSEEN  ? &own->unknown
                 : compute->form > CW_COMPUTE_KERNEL ? &own->watched
                                                     : &own->computing,
                 slice.start_ns, slice.end_ns);
    if (compute->form > CW_COMPUTE_KERNEL)
        return NULL;
    slice.category = "compute";
    slice.name = compute->name == CW_NULL ? "compute" : cw_symbols_text(symbols, compute->name);
    slice.args = CW_ARGS(&t->args, cw_keyed("step", cw_int(compute->step)),
                         cw_keyed("stream_id", cw_int(compute->stream)));
    return give(t, (cw_track){rank->rank, CW_NULL, CW_TRACK_STREAM, compute->stream}, &slice);
}

static cw_error *write_lane(tracer *t, const activity *own, cw_track_kind kind,
                            const cw_array *spans)
{
    CW_EACH (const cw_range, span, spans) {
        cw_slice slice = {cw_track_name(kind), "overlap", span->first, span->end,
                          cw_object(NULL, 0)};
        CW_TRY(give(t, (cw_track){own->rank->rank, CW_NULL, kind, CW_NULL}, &slice));
    }
    return NULL;
}

static cw_error *write_lane_without(tracer *t, const activity *own, cw_track_kind kind,
                                    const cw_array *spans, const cw_array *holes)
{
    cw_array left = cw_spans_without(spans, holes);
    cw_error *error = write_lane(t, own, kind, &left);
    cw_array_free(&left);
    return error;
}

static cw_error *write_free_lane(tracer *t, activity *own)
{
    const cw_timeline_rank *rank = own->rank;
    cw_slice shown =
        slice_between(t->timeline, rank, rank->first_ns, cw_min(rank->last_ns, rank->cutoff_ns));
    if (!own->watched.count)
        cw_spans_add(&own->watched, shown.start_ns, shown.end_ns);
    cw_spans_merge(&own->watched);
    /* A profiler's window can go on past the end of what was asked for. */
    int64_t until_ns = cw_min(rank->cutoff_ns, t->timeline->filter.until_ns);
    if (until_ns != CW_NULL)
        cw_spans_add(&own->unknown, cw_timeline_at(t->timeline, rank, until_ns), INT64_MAX);
    cw_spans_merge(&own->unknown);
    cw_array known = cw_spans_without(&own->watched, &own->unknown);
    cw_array idle = cw_spans_without(&known, &own->computing);
    cw_error *error = write_lane_without(t, own, CW_TRACK_FREE, &idle, &own->communication);
    cw_array_free(&known);
    cw_array_free(&idle);
    return error;
}

/* Outside the samples, compute may have hidden any of it. */
static void keep_sampled_communication(activity *own)
{
    cw_spans_merge(&own->watched);
    cw_array outside = cw_spans_without(&own->communication, &own->watched);
    cw_array inside = cw_spans_without(&own->communication, &outside);
    cw_array_free(&outside);
    cw_array_free(&own->communication);
    own->communication = inside;
}

/* As in the view overlap, what lies between records is free only if compute is recorded and no
 * operation is left out. */
static cw_error *write_lanes(tracer *t, activity *own)
{
    cw_spans_merge(&own->computing);
    cw_spans_merge(&own->communication);
    CW_TRY(write_lane(t, own, CW_TRACK_COMPUTING, &own->computing));
    CW_TRY(write_lane(t, own, CW_TRACK_COMMUNICATION, &own->communication));
    const cw_rank *known = cw_map_find(&t->places.catalog->ranks, &own->rank->rank);
    bool is_sampled = known->samples_compute != CW_NULL;
    if (known->compute_origin == CW_NULL || (is_sampled && !own->watched.count))
        return NULL;
    if (is_sampled)
        keep_sampled_communication(own);
    CW_TRY(
        write_lane_without(t, own, CW_TRACK_NOT_OVERLAPPED, &own->communication, &own->computing));
    return cw_filter_picks_calls(&t->timeline->filter) ? NULL : write_free_lane(t, own);
}

static void forget_band(tracer *t)
{
    for (activity *own = t->band; own < t->band + CW_BAND_RANKS; own++) {
        cw_array_free(&own->computing);
        cw_array_free(&own->communication);
        cw_array_free(&own->watched);
        cw_array_free(&own->unknown);
        own->rank = NULL;
    }
}

static cw_error *finish_band(void *context)
{
    tracer *t = context;
    for (size_t i = 0; i < CW_BAND_RANKS; i++) {
        if (t->band[i].rank)
            CW_TRY(write_lanes(t, &t->band[i]));
    }
    forget_band(t);
    return t->visitor->band_done ? t->visitor->band_done(t->visitor->context) : NULL;
}

cw_error *cw_slices_visit(cw_timeline *timeline, const cw_slice_visitor *visitor)
{
    tracer t = {timeline, visitor};
    cw_places_init(&t.places, &timeline->request->data.catalog);
    cw_error *error = cw_timeline_visit(
        timeline, &(cw_timeline_visitor){trace_op, trace_record, finish_band, &t});
    forget_band(&t);
    cw_places_free(&t.places);
    cw_trace_args_free(&t.args);
    return error;
}

cw_slice cw_slice_of_op(const cw_timeline *timeline, const cw_timeline_rank *rank,
                        const cw_resolved_op *resolved)
{
    cw_slice slice = slice_between(timeline, rank, resolved->op->start_ns, resolved->op->end_ns);
    if (resolved->op->end_ns == CW_NULL)
        slice.end_ns = cw_max(slice.end_ns, cw_minus(timeline->end_ns, timeline->origin_ns));
    slice.category = "op";
    slice.resolved = resolved;
    return slice;
}

const char *cw_track_name(cw_track_kind kind)
{
    static const char *const names[] = {"Steps", "Computing", "Communication",
                                        "Communication(Not Overlapped)", "Free"};
    return names[kind];
}

cw_phrase cw_track_title(const cw_request *request, const cw_track *track)
{
    if (track->kind < CW_TRACK_STREAM)
        return cw_phrase_of("%s", cw_track_name(track->kind));
    if (track->kind == CW_TRACK_STREAM)
        return track->number == CW_NULL ? cw_phrase_of("Compute")
                                        : cw_phrase_of("Compute stream %ld", (long)track->number);
    const cw_group *group = cw_map_find(&request->data.catalog.groups, &track->group);
    cw_phrase title = cw_phrase_of("Group %s", cw_request_text(request, track->group).text);
    const char *role = cw_request_text(request, group->role).text;
    if (role && !strstr(title.text, role))
        title = cw_phrase_of("%s (%s)", title.text, role);
    if (track->kind == CW_TRACK_GROUP)
        return title;
    return track->number == CW_NULL ? cw_phrase_of("%s Tasks", title.text)
                                    : cw_phrase_of("%s Plane %ld", title.text, (long)track->number);
}
