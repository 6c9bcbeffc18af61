#include "aggregator/views/timeline/picture.h"

#include <stdlib.h>

#include "aggregator/analysis/bars.h"
#include "aggregator/views/timeline/trace_args.h"
#include "aggregator/views/values.h"

enum {
    MOST_SLICES = 1 << 20,
    MOST_FOUND = 8, /* In one lane. A pipeline's sends to two peers have the same number. */
    MOST_IN_LANE = 2000,
    RANK_ROWS = 4,
};

const cw_column cw_picture_columns[] = {
    {"lane", CW_VALUE_TEXT, "", "its id, for --lane"},
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"title", CW_VALUE_TEXT, "", "what it shows"},
    {"count", CW_VALUE_INT, "", "its operations, tasks, kernels, steps or stretches"},
    {"total_ms", CW_VALUE_REAL, "ms", "the sum of their lengths; null if the rank is not drawn"},
    {"kind", CW_VALUE_TEXT, "",
     "rank, steps, computing, communication, not_overlapped, free, stream, group or plane", true},
    {"host", CW_VALUE_TEXT, "", "the rank's node", true},
    {"group", CW_VALUE_TEXT, "", "of a group or a plane", true},
    {"number", CW_VALUE_INT, "", "of a stream or a plane", true},
    {"rows", CW_VALUE_INT, "", "how many its bars are stacked in", true},
    {"origin_ns", CW_VALUE_INT, "", "the time from which bars count, the same in all lanes", true},
    {"span_ns", CW_VALUE_INT, "", "from there to the end of all lanes", true},
    {"first_step", CW_VALUE_INT, "", "if earlier steps were left out, the first that is shown",
     true},
    {"last_step", CW_VALUE_INT, "", "and the last", true},
    {"bars", CW_VALUE_LIST, "",
     "those in the window: start_ns, end_ns, row, name, type and more; null if it is not drawn",
     true},
};

/* What a bar says besides its place. */
typedef struct {
    cw_symbol name, type, group;
    int64_t seq, step, peer, started_at, elapsed_ns;
    bool is_anchor, is_found, is_pending;
} item;

typedef struct {
    cw_track track;
    cw_array bars;
    int64_t count, total_ns, found;
    int rows;
} lane;

void cw_picture_init(cw_picture *picture, cw_timeline *timeline, const cw_catalog *catalog)
{
    *picture = (cw_picture){.timeline = timeline, .lanes = CW_MAP(lane, 4)};
    cw_places_init(&picture->places, catalog);
}

void cw_picture_free(cw_picture *picture)
{
    CW_EACH (lane, each, &picture->lanes.items)
        cw_array_free(&each->bars);
    cw_map_free(&picture->lanes);
    cw_array_free(&picture->items);
    cw_symbols_free(&picture->symbols);
    cw_places_free(&picture->places);
}

void cw_picture_add_lane(cw_picture *picture, cw_track track)
{
    cw_map_insert(&picture->lanes, &track, NULL);
}

static void describe_op(cw_picture *picture, lane *in, const cw_resolved_op *resolved, item *it)
{
    const cw_op *op = resolved->op;
    const cw_timeline_rank *rank = cw_map_find(&picture->timeline->ranks, &op->rank);
    cw_symbols_copy(&picture->symbols, resolved->symbols, op->type);
    it->type = op->type;
    it->group = op->group;
    it->seq = op->seq;
    it->step = op->step;
    it->peer = cw_global_peer(&picture->places, op->group, op->peer, op->flags);
    it->started_at = op->start_ns;
    it->elapsed_ns = cw_op_elapsed_ns(op);
    it->is_pending = op->end_ns == CW_NULL;
    it->is_anchor = cw_timeline_is_anchor(picture->timeline, rank, op);
    it->is_found =
        picture->finds && cw_filter_takes_call(&picture->sought, op) && in->found++ < MOST_FOUND;
}

void cw_picture_add(cw_picture *picture, cw_track track, const cw_slice *slice)
{
    if (slice->start_ns == CW_NULL)
        return;
    if (picture->items.count == MOST_SLICES) {
        picture->is_full = true;
        return;
    }
    lane *in = cw_map_insert(&picture->lanes, &track, NULL);
    item *it = CW_PUSH(&picture->items, item);
    /* A kernel's name can take kilobytes, and a bar has room for a few words. */
    *it = (item){cw_symbols_add(&picture->symbols, cw_phrase_of("%s", slice->name).text),
                 CW_NULL,
                 CW_NULL,
                 CW_NULL,
                 CW_NULL,
                 CW_NULL,
                 CW_NULL,
                 cw_minus(slice->end_ns, slice->start_ns)};
    if (slice->resolved)
        describe_op(picture, in, slice->resolved, it);
    else
        it->type = cw_symbols_add(&picture->symbols, slice->category);
    in->count++;
    in->total_ns = cw_sum(in->total_ns, it->elapsed_ns);
    *CW_PUSH(&in->bars, cw_bar) = (cw_bar){slice->start_ns, slice->end_ns, picture->items.count - 1,
                                           it->is_anchor || it->is_found};
}

static const char *kind_of(const cw_track *track)
{
    static const char *const kinds[] = {"steps", "computing", "communication", "not_overlapped",
                                        "free",  "stream",    "group",         "plane"};
    return track->kind == CW_TRACK_RANK ? "rank" : kinds[track->kind];
}

char *cw_lane_id(const cw_request *request, const cw_track *track)
{
    int64_t number = track->kind == CW_TRACK_RANK ? track->rank : track->number;
    const char *group = cw_request_text(request, track->group).text;
    return cw_format("%s%s%s%s", kind_of(track),
                     number == CW_NULL ? "" : cw_phrase_of("-%ld", (long)number).text,
                     group ? "@" : "", group ? group : "");
}

static cw_value number(const char *key, int64_t value)
{
    return cw_keyed(key, cw_int(value));
}

static cw_value mark(const char *key, bool holds)
{
    return number(key, holds ? 1 : CW_NULL);
}

static cw_value describe_bar(const cw_picture *picture, const cw_bar *bar, cw_trace_args *args)
{
    const item *it = CW_AT(&picture->items, item, bar->item);
    bool is_merged = bar->count > 1;
    return CW_ARGS(
        args, number("start_ns", bar->start_ns), number("end_ns", bar->end_ns),
        number("row", bar->row), cw_keyed("name", cw_word(&picture->symbols, it->name)),
        cw_keyed("type", cw_word(&picture->symbols, it->type)),
        number("elapsed_ns", it->elapsed_ns),
        cw_keyed("group", cw_request_text(picture->timeline->request, it->group)),
        number("seq", it->seq), number("step", it->step), number("peer", it->peer),
        number("started_at", it->started_at), number("merged", is_merged ? bar->count : CW_NULL),
        number("total_ns", is_merged ? bar->busy_ns : CW_NULL), mark("anchor", it->is_anchor),
        mark("found", it->is_found), mark("pending", it->is_pending));
}

/* The list points into `bars` and `fields`. */
static cw_value list_bars(const cw_picture *picture, const lane *of, cw_array *bars,
                          cw_array *fields)
{
    cw_trace_args args = {0};
    CW_EACH (const cw_bar, bar, &of->bars) {
        cw_value object = describe_bar(picture, bar, &args);
        *CW_PUSH(bars, cw_value) = object;
        for (size_t i = 0; i < object.count; i++)
            *CW_PUSH(fields, cw_value) = object.items[i];
    }
    cw_trace_args_free(&args);
    size_t at = 0;
    CW_EACH (cw_value, object, bars) {
        object->items = CW_AT(fields, cw_value, at);
        at += object->count;
    }
    return cw_list(bars->items, bars->count);
}

static cw_error *write_lane(const cw_picture *picture, const lane *each)
{
    const cw_timeline *timeline = picture->timeline;
    cw_request *request = timeline->request;
    const cw_track *track = &each->track;
    const cw_timeline_rank *rank = cw_map_find(&timeline->ranks, &track->rank);
    bool is_drawn = cw_timeline_visits(timeline, track->rank);
    bool has_fewer_steps = timeline->filter.first_step != request->filter.first_step;
    cw_phrase title = track->kind == CW_TRACK_RANK ? cw_phrase_of("Rank %ld", (long)track->rank)
                                                   : cw_track_title(request, track);
    char *id = cw_lane_id(request, track);
    cw_array bars = {0}, fields = {0};
    cw_error *error = CW_ROW(
        request, cw_picture_columns, cw_text(id), cw_int(track->rank), cw_text(title.text),
        cw_int(is_drawn ? each->count : rank->surveyed), cw_ms(is_drawn ? each->total_ns : CW_NULL),
        cw_text(kind_of(track)),
        cw_request_text(request, cw_catalog_process(&request->data.catalog, track->rank).host),
        cw_request_text(request, track->group), cw_int(track->number),
        cw_int(is_drawn ? each->rows : CW_NULL), cw_int(timeline->origin_ns),
        cw_int(cw_minus(timeline->end_ns, timeline->origin_ns)),
        cw_int(has_fewer_steps ? timeline->filter.first_step : CW_NULL),
        cw_int(has_fewer_steps ? timeline->filter.last_step : CW_NULL),
        is_drawn ? list_bars(picture, each, &bars, &fields) : cw_text(NULL));
    cw_array_free(&bars);
    cw_array_free(&fields);
    free(id);
    return error;
}

/* The most bars that a lane may have, if those that need less leave the rest to the others. */
static int64_t fair_share(const cw_picture *picture)
{
    cw_array counts = {0};
    CW_EACH (const lane, each, &picture->lanes.items)
        *CW_PUSH(&counts, int64_t) = (int64_t)each->bars.count;
    cw_array_sort(&counts, sizeof(int64_t), cw_by_integer);
    int64_t left = picture->most_bars, lanes = (int64_t)counts.count;
    CW_EACH (const int64_t, count, &counts) {
        if (*count > left / lanes)
            break;
        left -= *count;
        lanes--;
    }
    cw_array_free(&counts);
    return lanes ? cw_min(left / lanes, MOST_IN_LANE) : MOST_IN_LANE;
}

/* Returns how many slices it has merged. */
static int64_t thin_out(cw_picture *picture)
{
    CW_EACH (lane, each, &picture->lanes.items) {
        each->rows = cw_bars_stack(
            &each->bars, each->track.kind == CW_TRACK_RANK ? RANK_ROWS : CW_MOST_BAR_ROWS);
        cw_bars_clip(&each->bars, picture->window);
    }
    int64_t share = fair_share(picture), merged = 0;
    CW_EACH (lane, each, &picture->lanes.items) {
        if ((int64_t)each->bars.count <= share)
            continue;
        cw_bars_merge(&each->bars, picture->window, cw_max(share / 2 / each->rows, 1));
        CW_EACH (const cw_bar, bar, &each->bars)
            merged += bar->count > 1 ? bar->count : 0;
    }
    return merged;
}

cw_error *cw_picture_write(cw_picture *picture)
{
    cw_request *request = picture->timeline->request;
    cw_map_sort(&picture->lanes);
    int64_t merged = thin_out(picture);
    CW_EACH (const lane, each, &picture->lanes.items)
        CW_TRY(write_lane(picture, each));
    if (picture->is_full)
        CW_TRY(cw_request_note(request, "only the first %d slices are drawn; choose fewer steps",
                               MOST_SLICES));
    return merged ? cw_request_note(request,
                                    "%ld slices are merged into wider bars; zooming in shows each",
                                    (long)merged)
                  : NULL;
}
