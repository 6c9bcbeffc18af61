#include "aggregator/views/filters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/data/select.h"
#include "common/moment.h"
#include "common/suggest.h"
#include "proto/op_types.h"

const cw_parameter cw_step_parameter = {
    "step", "N|A:B", "one step, or A to B inclusive; either end may be left out"};
const cw_parameter cw_group_parameter = {
    "group", "ID", "one communicator, by its id, or by a name or role that it alone has"};
const cw_parameter cw_rank_parameter = {"rank", "R", "one global rank"};
const cw_parameter cw_op_parameter = {
    "op", "TYPE|NAME", "one type (all_reduce), name (MPI_Iallreduce) or call (all_reduce#41)"};
const cw_parameter cw_since_parameter = {
    "since", "TIME", "what started then or later: 10m (ago), 2026-03-01T14:00Z, or nanoseconds"};
const cw_parameter cw_until_parameter = {"until", "TIME", "what started before then"};
const cw_parameter cw_attempt_parameter = {"attempt", "N", "counted from 1; by default the latest"};

cw_error *cw_error_unknown(cw_code code, const char *kind, const char *name, const cw_array *names)
{
    char *hint = cw_suggest(name, names->items, names->count);
    cw_error *error = cw_error_new(code, "unknown %s '%s'; %s", kind, name, hint);
    free(hint);
    return error;
}

/* True if exactly the text up to `end` is an integer. */
static bool parse_integer(const char *text, const char *end, int64_t *value)
{
    char *stop;
    errno = 0;
    *value = strtoll(text, &stop, 10);
    return stop != text && stop == end && !errno && *value != CW_NULL;
}

cw_error *cw_integer_argument(const cw_query *query, const char *name, int64_t *value)
{
    const char *text = cw_query_argument(query, name);
    if (text && !parse_integer(text, strchr(text, '\0'), value))
        return cw_error_new(CW_USAGE, "%s must be a whole number, not '%s'", name, text);
    return NULL;
}

static cw_error *read_steps(const char *text, cw_filter *filter)
{
    const char *end = strchr(text, '\0'), *colon = strchr(text, ':');
    filter->first_step = CW_NULL + 1;
    filter->last_step = INT64_MAX;
    bool valid = colon ? (colon == text || parse_integer(text, colon, &filter->first_step)) &&
                             (colon + 1 == end || parse_integer(colon + 1, end, &filter->last_step))
                       : parse_integer(text, end, &filter->first_step);
    if (!colon)
        filter->last_step = filter->first_step;
    if (!valid || filter->first_step > filter->last_step)
        return cw_error_new(CW_USAGE, "step must be N, or A:B with A at most B, not '%s'", text);
    return NULL;
}

static cw_error *read_time(const cw_request *request, const char *name, int64_t *time_ns)
{
    const char *text = cw_query_argument(request->query, name);
    return text ? cw_error_wrap(cw_parse_moment(text, request->now_ns, time_ns), "%s", name) : NULL;
}

static cw_error *read_group(const cw_catalog *catalog, const char *text, cw_filter *filter)
{
    filter->group = cw_symbol_of(text);
    if (cw_map_find(&catalog->groups, &filter->group))
        return NULL;
    cw_array ids = {0}, named = {0};
    CW_EACH (const cw_group, group, &catalog->groups.items) {
        const char *id = cw_symbols_text(&catalog->symbols, group->group);
        *CW_PUSH(&ids, const char *) = id;
        if (group->name == filter->group || group->role == filter->group)
            *CW_PUSH(&named, const char *) = id;
    }
    cw_error *error = NULL;
    if (named.count == 1)
        filter->group = cw_symbol_of(*CW_AT(&named, const char *, 0));
    else if (!named.count)
        error = cw_error_unknown(CW_NOT_FOUND, "group", text, &ids);
    else
        error = cw_error_new(
            CW_NOT_FOUND,
            "%zu groups are called '%s'; choose one by its id, which the view 'groups' lists",
            named.count, text);
    cw_array_free(&ids);
    cw_array_free(&named);
    return error;
}

static bool has_period(const cw_filter *filter)
{
    return filter->first_step != CW_NULL || cw_filter_has_times(filter);
}

static cw_error *list_types(cw_request *request, const cw_filter *filter, cw_symbols *types)
{
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_OPS | CW_WANT_STATS | CW_WANT_LINKS);
    cw_error *error = cw_select(&request->data, filter, &summary);
    CW_EACH (const cw_op_total, total, &summary.ops.items)
        cw_symbols_copy(types, &summary.symbols, total->type);
    CW_EACH (const cw_op_total, total, &summary.stats.items)
        cw_symbols_copy(types, &summary.symbols, total->type);
    CW_EACH (const cw_link_total, total, &summary.links.items)
        cw_symbols_copy(types, &summary.symbols, total->type);
    cw_summary_free(&summary);
    return error;
}

/* A word that is no well-known type is another type of this job's, or else an operation's name. */
static cw_error *read_other_op(cw_request *request, const char *word)
{
    cw_filter *filter = &request->filter;
    cw_symbols types = {0}, named = {0};
    cw_array names = {0};
    cw_error *error = list_types(request, &cw_everything, &types);
    if (!error && !cw_symbols_text(&types, filter->type)) {
        cw_filter by_name = cw_period_of(filter);
        filter->name = by_name.name = filter->type;
        filter->type = CW_NULL;
        error = list_types(request, &by_name, &named);
        cw_symbols_list(&types, &names);
        if (!error && !named.texts.items.count)
            error = cw_error_unknown(CW_NOT_FOUND,
                                     has_period(filter) ? "operation in this range:" : "operation",
                                     word, &names);
    }
    cw_array_free(&names);
    cw_symbols_free(&types);
    cw_symbols_free(&named);
    return error;
}

/* The vendor's statistics spell a type as hcom_allReduce_. */
static const char *without_vendors_affixes(char *word)
{
    size_t length = strlen(word), prefix = strlen("hcom_");
    if (length <= prefix + 1 || strncmp(word, "hcom_", prefix) != 0 || word[length - 1] != '_')
        return word;
    word[length - 1] = '\0';
    return word + prefix;
}

static cw_error *read_op(cw_request *request, const char *text)
{
    char *word = cw_strdup(text), *at = strrchr(word, '@');
    /* The vendor's summaries write an operation as NAME@GROUP. */
    cw_symbol group = at ? cw_symbol_of(at + 1) : CW_NULL;
    if (at && cw_map_find(&request->data.catalog.groups, &group) &&
        cw_passes(request->filter.group, group)) {
        request->filter.group = group;
        *at = '\0';
    }
    char *hash = strrchr(word, '#');
    if (hash && parse_integer(hash + 1, strchr(hash, '\0'), &request->filter.seq))
        *hash = '\0';
    else
        request->filter.seq = CW_NULL;
    const char *spelt = cw_op_type_spelling(without_vendors_affixes(word));
    request->filter.type = cw_symbol_of(spelt);
    cw_error *error =
        cw_op_type_of(request->filter.type) == CW_OTHER_TYPE ? read_other_op(request, spelt) : NULL;
    free(word);
    return error;
}

cw_error *cw_read_period_and_rank(cw_request *request)
{
    cw_filter *filter = &request->filter;
    const char *steps = cw_query_argument(request->query, "step");
    if (steps)
        CW_TRY(read_steps(steps, filter));
    CW_TRY(read_time(request, "since", &filter->since_ns));
    CW_TRY(read_time(request, "until", &filter->until_ns));
    CW_TRY(cw_integer_argument(request->query, "rank", &filter->rank));
    if (filter->rank != CW_NULL && (filter->rank < 0 || filter->rank >= CW_MAX_RANKS))
        return cw_error_new(CW_USAGE, "rank must be from 0 to %ld", (long)CW_MAX_RANKS - 1);
    return NULL;
}

cw_error *cw_read_filters(cw_request *request)
{
    const char *group = cw_query_argument(request->query, "group");
    const char *op = cw_query_argument(request->query, "op");
    CW_TRY(cw_read_period_and_rank(request));
    if (group)
        CW_TRY(read_group(&request->data.catalog, group, &request->filter));
    return op ? read_op(request, op) : NULL;
}

static const char no_steps[] = "this attempt has no steps; a job marks them with MPI_Pcontrol(1), "
                               "the C API or step records";

cw_error *cw_note_no_steps(cw_request *request)
{
    if (request->filter.first_step != CW_NULL)
        return NULL; /* Said for the filter. */
    cw_bounds bounds;
    int64_t op_count;
    CW_TRY(cw_select_extent(&request->data, &bounds, &op_count));
    return bounds.first_step == CW_NULL ? cw_request_note(request, "%s", no_steps) : NULL;
}

cw_error *cw_note_no_ops(cw_request *request)
{
    return cw_catalog_has_ops(&request->data.catalog)
               ? NULL
               : cw_request_note(request, "this attempt has no single operations: its sources hold "
                                          "only totals, or nothing communicated");
}

cw_error *cw_note_missed_filters(cw_request *request)
{
    const cw_filter *filter = &request->filter;
    /* No error, for a rank that was not captured can still be a peer or a member. */
    if (filter->rank != CW_NULL && !cw_map_find(&request->data.catalog.ranks, &filter->rank))
        CW_TRY(cw_request_note(
            request, "rank %ld has reported nothing; the view 'ranks' lists those that have",
            (long)filter->rank));
    if (!has_period(filter))
        return NULL;
    cw_bounds bounds;
    int64_t op_count;
    CW_TRY(cw_select_extent(&request->data, &bounds, &op_count));
    if (bounds.has_timeless && cw_filter_has_times(filter))
        CW_TRY(cw_request_note(request, "a vendor's step times, matrix and statistics have no "
                                        "times, so --since and --until leave them out"));
    bool is_empty = bounds.first_ns == CW_NULL && !bounds.has_timeless;
    if (is_empty || cw_filter_relate(filter, &bounds) != CW_OUTSIDE)
        return NULL;
    if (filter->first_step != CW_NULL && bounds.first_step == CW_NULL)
        return cw_request_note(request, "%s", no_steps);
    if (filter->first_step != CW_NULL &&
        (filter->first_step > bounds.last_step || filter->last_step < bounds.first_step))
        return cw_request_note(request, "this attempt has the steps %ld to %ld",
                               (long)bounds.first_step, (long)bounds.last_step);
    if (bounds.first_ns == CW_NULL)
        return NULL;
    return cw_request_note(request,
                           "this attempt's events start from %ld to %ld ns, on its ranks' clocks",
                           (long)bounds.first_ns, (long)bounds.last_ns);
}

cw_filter cw_period_of(const cw_filter *filter)
{
    cw_filter period = cw_everything;
    period.first_step = filter->first_step;
    period.last_step = filter->last_step;
    period.since_ns = filter->since_ns;
    period.until_ns = filter->until_ns;
    return period;
}
