/* The timeline as a Chrome trace. */
#include "aggregator/views/timeline/trace_writer.h"

static cw_error *write_slice(void *writer, cw_track track, const cw_slice *slice)
{
    return cw_trace_write_slice(writer, track, slice);
}

static cw_error *write_names(void *writer)
{
    return cw_trace_write_names(writer);
}

static cw_error *write_events(cw_trace_writer *writer, cw_request *request)
{
    CW_TRY(cw_timeline_plan(writer->timeline, request, true));
    if (writer->timeline->origin_ns == CW_NULL)
        return cw_request_note(request, "found nothing with a time of its own");
    CW_TRY(cw_trace_write_origin(writer));
    return cw_slices_visit(writer->timeline, &(cw_slice_visitor){write_slice, write_names, writer});
}

static cw_error *write_trace(cw_request *request)
{
    cw_timeline timeline;
    cw_trace_writer writer;
    cw_trace_writer_init(&writer, &timeline);
    cw_error *error = write_events(&writer, request);
    cw_trace_writer_free(&writer);
    cw_timeline_free(&timeline);
    return error;
}

const cw_view cw_trace_view = {
    .summary = "a row for each event of a Chrome trace",
    CW_COLUMNS(cw_trace_columns),
    .run = write_trace,
};
