#include "aggregator/views/timeline/trace_writer.h"

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/values.h"

enum {
    /* Viewers take 0 for the kernel's idle task, and a thread with its process's id for the main
     * one. So a process is its rank plus one, and threads are numbered above all of those. */
    FIRST_THREAD = CW_MAX_RANKS + 1
};

const cw_column cw_trace_columns[] = {
    {"name", CW_VALUE_TEXT, "", "of the operation, task, kernel, step or lane"},
    {"cat", CW_VALUE_TEXT, "", "op, transfer, wait, task, compute, step, overlap or __metadata"},
    {"ph", CW_VALUE_TEXT, "", "X for a slice, M for a name or an order"},
    {"ts", CW_VALUE_REAL, "us", "its start, after the time that the event trace_origin states"},
    {"dur", CW_VALUE_REAL, "us", "its length"},
    {"pid", CW_VALUE_INT, "", "its rank plus one"},
    {"tid", CW_VALUE_INT, "", "its track"},
    {"args", CW_VALUE_OBJECT, "", "every field that the source gave"},
};

typedef struct {
    int64_t id;
    int64_t busy_until_ns;
} thread;

typedef struct {
    cw_track track;
    cw_array threads;
} used_track;

void cw_trace_writer_init(cw_trace_writer *writer, cw_timeline *timeline)
{
    *writer = (cw_trace_writer){timeline, CW_MAP(used_track, 4)};
}

static void forget_tracks(cw_trace_writer *writer)
{
    CW_EACH (used_track, used, &writer->tracks.items)
        cw_array_free(&used->threads);
    cw_map_free(&writer->tracks);
}

void cw_trace_writer_free(cw_trace_writer *writer)
{
    forget_tracks(writer);
}

static thread *free_thread(cw_trace_writer *writer, cw_track track, int64_t start_ns)
{
    used_track *used = cw_map_insert(&writer->tracks, &track, NULL);
    CW_EACH (thread, each, &used->threads) {
        if (each->busy_until_ns <= start_ns)
            return each;
    }
    thread *added = CW_PUSH(&used->threads, thread);
    added->id = FIRST_THREAD + writer->thread_count++;
    return added;
}

cw_error *cw_trace_write_slice(cw_trace_writer *writer, cw_track track, const cw_slice *slice)
{
    thread *place = free_thread(writer, track, slice->start_ns);
    place->busy_until_ns = slice->end_ns;
    return CW_ROW(writer->timeline->request, cw_trace_columns, cw_text(slice->name),
                  cw_text(slice->category), cw_text("X"), cw_us(slice->start_ns),
                  cw_us(cw_minus(slice->end_ns, slice->start_ns)), cw_int(track.rank + 1),
                  cw_int(place->id), slice->args);
}

static cw_error *write_metadata(cw_trace_writer *writer, int64_t rank, int64_t thread_id,
                                const char *name, cw_value field)
{
    return CW_ROW(writer->timeline->request, cw_trace_columns, cw_text(name), cw_text("__metadata"),
                  cw_text("M"), cw_real(0), cw_real(0), cw_int(rank + 1), cw_int(thread_id),
                  cw_object(&field, 1));
}

static cw_error *name_process(cw_trace_writer *writer, int64_t rank)
{
    const cw_request *request = writer->timeline->request;
    cw_process process = cw_catalog_process(&request->data.catalog, rank);
    cw_phrase name = cw_phrase_of("Rank %ld", (long)rank);
    if (process.host != CW_NULL)
        name = cw_phrase_of("%s, %s", name.text, cw_request_text(request, process.host).text);
    if (process.device != CW_NULL)
        name = cw_phrase_of("%s, device %ld", name.text, (long)process.device);
    CW_TRY(write_metadata(writer, rank, 0, "process_name", cw_keyed("name", cw_text(name.text))));
    return write_metadata(writer, rank, 0, "process_sort_index",
                          cw_keyed("sort_index", cw_int(rank)));
}

static cw_error *name_threads(cw_trace_writer *writer, const used_track *used, int64_t *place)
{
    cw_phrase title = cw_track_title(writer->timeline->request, &used->track);
    for (size_t i = 0; i < used->threads.count; i++) {
        int64_t id = CW_AT(&used->threads, thread, i)->id;
        cw_phrase name = i ? cw_phrase_of("%s #%zu", title.text, i + 1) : title;
        CW_TRY(write_metadata(writer, used->track.rank, id, "thread_name",
                              cw_keyed("name", cw_text(name.text))));
        CW_TRY(write_metadata(writer, used->track.rank, id, "thread_sort_index",
                              cw_keyed("sort_index", cw_int((*place)++))));
    }
    return NULL;
}

cw_error *cw_trace_write_names(cw_trace_writer *writer)
{
    cw_map_sort(&writer->tracks);
    int64_t rank = CW_NULL, place = 0;
    CW_EACH (const used_track, used, &writer->tracks.items) {
        if (used->track.rank != rank)
            CW_TRY(name_process(writer, rank = used->track.rank));
        CW_TRY(name_threads(writer, used, &place));
    }
    forget_tracks(writer);
    return NULL;
}

cw_error *cw_trace_write_origin(cw_trace_writer *writer)
{
    const cw_timeline *timeline = writer->timeline;
    /* As text, for a reader of JSON may round so large a number. */
    cw_phrase digits = cw_phrase_of("%ld", (long)timeline->origin_ns);
    CW_EACH (const cw_timeline_rank, rank, &timeline->ranks.items) {
        if (rank->first_ns != CW_NULL)
            return write_metadata(writer, rank->rank, 0, "trace_origin",
                                  cw_keyed("origin_ns", cw_text(digits.text)));
    }
    return NULL;
}
