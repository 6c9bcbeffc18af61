#include "aggregator/views/incidents/pointers.h"

#include <stdlib.h>

#include "aggregator/data/incidents.h"
#include "aggregator/views/incidents/words.h"
#include "common/plural.h"

cw_error *cw_note_incidents(cw_request *request)
{
    cw_array listing = {0};
    cw_error *error = cw_list_incidents(request, request->attempt, &listing);
    if (!error && listing.count) {
        char *summary = cw_describe_summary(listing.items);
        error = cw_request_note(request,
                                "a late card may only be waiting for another; the view 'incidents' "
                                "names the causes, and has %zu here%s %s",
                                listing.count, listing.count == 1 ? ":" : ", such as:", summary);
        free(summary);
    }
    cw_listing_free(&listing);
    return error;
}

cw_error *cw_note_earlier_incidents(cw_request *request)
{
    if (cw_query_argument(request->query, "attempt"))
        return NULL;
    cw_array incidents = {0};
    cw_error *error = NULL;
    bool has_inspected = false;
    for (const cw_attempt *attempt = request->attempts.list.items;
         attempt != request->attempt && !error; attempt++) {
        error = cw_incidents_load(request->reader, attempt->id, &incidents);
        has_inspected |= attempt->kind == CW_ATTEMPT_INSPECTED;
    }
    if (!error && has_inspected && request->attempt->kind != CW_ATTEMPT_INSPECTED)
        error = cw_request_note(request, "NCCL Inspector's logs are kept apart in an earlier "
                                         "attempt; see the view 'attempts'");
    if (!error && incidents.count)
        error = cw_request_note(request,
                                "earlier attempts have %zu incident%s; see the view 'incidents' "
                                "with --attempt all",
                                incidents.count, cw_plural(incidents.count));
    cw_incidents_free(&incidents);
    return error;
}
