#include "aggregator/views/incidents/selection.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/incidents/figures.h"

const cw_parameter cw_kind_parameter = {"kind", "KIND,...",
                                        "only incidents of these kinds, such as slow_rank,hang"};

static cw_error *add_kind(const char *word, int64_t *kinds)
{
    const char *names[CW_INCIDENT_KINDS];
    for (int kind = 0; kind < CW_INCIDENT_KINDS; kind++) {
        names[kind] = cw_incident_kind_name(kind);
        if (strcmp(names[kind], word) == 0) {
            *kinds = cw_or(*kinds, 0) | INT64_C(1) << kind;
            return NULL;
        }
    }
    return cw_error_unknown(CW_USAGE, "kind", word, &(cw_array){names, CW_COUNT(names)});
}

static cw_error *read_kinds(const char *text, int64_t *kinds)
{
    char *copy = cw_strdup(text), *rest = copy;
    cw_error *error = NULL;
    while (rest && !error)
        error = add_kind(strsep(&rest, ","), kinds);
    free(copy);
    return error;
}

cw_error *cw_read_selection(const cw_request *request, cw_selection *selection)
{
    const char *id = cw_query_argument(request->query, "id");
    const char *kinds = cw_query_argument(request->query, "kind");
    const char *state = cw_query_argument(request->query, "state");
    *selection = (cw_selection){.filter = request->filter,
                                .id = CW_NULL,
                                .kinds = CW_NULL,
                                .is_open = state ? strcmp(state, "open") == 0 : CW_NULL,
                                .host = cw_symbol_of(cw_query_argument(request->query, "host"))};
    if (id && !cw_parse_incident_id(id, &selection->id))
        return cw_error_new(CW_USAGE, "an incident's id is ten hexadecimal digits, not '%s'", id);
    if (state && !selection->is_open && strcmp(state, "closed") != 0)
        return cw_error_new(CW_USAGE, "state is open or closed, not '%s'", state);
    return kinds ? read_kinds(kinds, &selection->kinds) : NULL;
}

static bool meets_steps(const cw_filter *filter, const cw_listed_incident *listed)
{
    const cw_incident_facts *facts = &listed->incident.facts;
    int64_t first = cw_min(facts->onset_step, facts->opened_step);
    int64_t last = listed->closure == CW_STILL_OPEN ? INT64_MAX : cw_max(facts->closed_step, first);
    return filter->first_step == CW_NULL ||
           (first != CW_NULL && first <= filter->last_step && last >= filter->first_step);
}

static bool meets_times(const cw_filter *filter, const cw_listed_incident *listed)
{
    const cw_incident_facts *facts = &listed->incident.facts;
    return (listed->closure == CW_STILL_OPEN || facts->closed_ns >= filter->since_ns) &&
           (filter->until_ns == CW_NULL ||
            cw_min(facts->onset_ns, facts->opened_ns) < filter->until_ns);
}

static bool blames(const cw_incident *incident, int64_t rank, cw_symbol host)
{
    CW_EACH (const cw_culprit, culprit, &incident->culprits) {
        if (cw_passes(rank, culprit->rank) && cw_passes(host, culprit->host))
            return true;
    }
    CW_EACH (const cw_blamed_link, link, &incident->links) {
        if ((cw_passes(rank, link->src) && cw_passes(host, link->src_host)) ||
            (cw_passes(rank, link->dst) && cw_passes(host, link->dst_host)))
            return true;
    }
    return rank == CW_NULL && host == CW_NULL;
}

/* The blocked operation is written as TYPE or TYPE#SEQ. */
static cw_op blocked_call(const cw_listed_incident *listed)
{
    const char *text = cw_listed_text(listed, listed->incident.facts.operation);
    char *type = cw_strdup(text ? text : ""), *hash = strrchr(type, '#');
    cw_op call = {.group = listed->incident.facts.group, .name = CW_NULL, .seq = CW_NULL};
    if (hash) {
        *hash = '\0';
        call.seq = strtoll(hash + 1, NULL, 10);
    }
    call.type = cw_symbol_of(type);
    free(type);
    return call;
}

static bool meets_calls(const cw_filter *filter, const cw_listed_incident *listed)
{
    cw_op call = blocked_call(listed);
    bool meets = cw_filter_takes_call(filter, &call);
    CW_EACH (const cw_wait_hop, hop, &listed->incident.chain) {
        call = (cw_op){.group = hop->group, .type = hop->type, .name = CW_NULL, .seq = hop->seq};
        meets |= cw_filter_takes_call(filter, &call);
    }
    return meets;
}

static bool touches(const cw_selection *selection, const cw_listed_incident *listed)
{
    const cw_incident *incident = &listed->incident;
    const cw_filter *filter = &selection->filter;
    if (!cw_incident_kind_blames(incident->facts.kind))
        return true;
    bool in_group = filter->group == CW_NULL || meets_calls(filter, listed);
    CW_EACH (const cw_culprit, culprit, &incident->culprits)
        in_group |=
            cw_catalog_find_membership(selection->catalog, filter->group, culprit->rank) != NULL;
    return in_group && (blames(incident, filter->rank, selection->host) ||
                        cw_ranges_contain(&incident->victims, filter->rank));
}

bool cw_selection_takes(const cw_selection *selection, const cw_listed_incident *listed)
{
    const cw_incident *incident = &listed->incident;
    const cw_filter *filter = &selection->filter;
    return cw_passes(selection->id, incident->facts.id) &&
           cw_passes(selection->is_open, listed->closure == CW_STILL_OPEN) &&
           (selection->kinds == CW_NULL || selection->kinds >> incident->facts.kind & 1) &&
           meets_steps(filter, listed) && meets_times(filter, listed) &&
           (selection->catalog
                ? touches(selection, listed)
                : meets_calls(filter, listed) && blames(incident, filter->rank, selection->host));
}

void cw_listing_narrow(cw_array *listing, const cw_selection *selection)
{
    size_t kept = 0;
    CW_EACH (cw_listed_incident, listed, listing) {
        if (cw_selection_takes(selection, listed))
            *CW_AT(listing, cw_listed_incident, kept++) = *listed;
        else
            cw_incident_free(&listed->incident);
    }
    listing->count = kept;
}
