#include "aggregator/views/links/matrix_options.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/picks.h"

const cw_parameter cw_pick_parameter = {
    "pick", "total|topN|middle|bottomN",
    "each cell's sum, or one of its operations by bandwidth: top1 is the fastest"};
const cw_parameter cw_value_parameter = {"value", "size|time|bandwidth|transport",
                                         "what the heat map shows, and --min and --max apply to",
                                         "COMMWATCH_VALUE"};
const cw_parameter cw_min_parameter = {"min", "X", "hide cells below this, in MB, ms or GB/s"};
const cw_parameter cw_max_parameter = {"max", "X", "hide cells above this"};
const cw_parameter cw_by_host_parameter = {"by", "rank|host", "what rows and columns stand for"};
const cw_parameter cw_inner_parameter = {"inner", NULL, "add what ranks send to themselves"};
const cw_parameter cw_unplaced_parameter = {"unplaced", NULL,
                                            "add traffic whose receiver's rank is not known"};
const cw_parameter cw_src_parameter = {"src", "RANKS", "only these senders, such as 0:7,16"};
const cw_parameter cw_dst_parameter = {"dst", "RANKS", "only these receivers"};

/* The N of "topN", or 0 if the text is something else. */
static int64_t number_after(const char *text, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(text, word, length) != 0 || !isdigit((unsigned char)text[length]))
        return 0;
    char *end;
    errno = 0;
    int64_t number = strtoll(text + length, &end, 10);
    return *end || errno ? 0 : number;
}

static cw_error *read_pick(const char *text, int64_t *pick)
{
    if (!text || strcmp(text, "total") == 0) {
        *pick = CW_NULL;
    } else if (strcmp(text, "middle") == 0) {
        *pick = CW_MIDDLE;
    } else if (!(*pick = number_after(text, "top") - number_after(text, "bottom"))) {
        return cw_error_new(
            CW_USAGE, "pick must be total, middle, or top or bottom with a number from 1, not '%s'",
            text);
    }
    return NULL;
}

static cw_error *read_value(const char *text, cw_matrix_value *value)
{
    static const char *const names[] = {"size", "time", "bandwidth", "transport"};
    for (size_t i = 0; i < CW_COUNT(names); i++) {
        *value = (cw_matrix_value)i;
        if (!text || strcmp(text, names[i]) == 0)
            return NULL;
    }
    return cw_error_new(CW_USAGE, "value must be size, time, bandwidth or transport, not '%s'",
                        text);
}

static cw_error *read_end(const cw_query *query, const char *name, double *number)
{
    const char *text = cw_query_argument(query, name);
    char *end = NULL;
    *number = text ? strtod(text, &end) : NAN;
    if (text && (end == text || *end || !isfinite(*number)))
        return cw_error_new(CW_USAGE, "%s must be a number such as 12.5, not '%s'", name, text);
    return NULL;
}

static cw_error *read_range(const cw_query *query, cw_matrix_options *options)
{
    CW_TRY(read_end(query, "min", &options->min));
    CW_TRY(read_end(query, "max", &options->max));
    if (options->min > options->max)
        return cw_error_new(CW_USAGE, "min must be at most max");
    if (options->value == CW_MATRIX_TRANSPORT && !(isnan(options->min) && isnan(options->max)))
        return cw_error_new(CW_USAGE, "min and max apply to the value size, time or bandwidth");
    return NULL;
}

/* CW_NULL if no rank is next. */
static int64_t take_rank(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return CW_NULL;
    char *end;
    int64_t rank = strtoll(*text, &end, 10);
    *text = end;
    return rank < CW_MAX_RANKS ? rank : CW_NULL;
}

static cw_error *read_ranks(const cw_query *query, const char *name, cw_array *ranks)
{
    const char *text = cw_query_argument(query, name);
    for (const char *next = text; next; next = *next ? next + 1 : NULL) {
        int64_t first = take_rank(&next), last = first;
        if (*next == ':') {
            next++;
            last = take_rank(&next);
        }
        if (first == CW_NULL || last < first || (*next && *next != ','))
            return cw_error_new(CW_USAGE,
                                "%s must be ranks and ranges of them, such as 0:7,16, not '%s'",
                                name, text);
        cw_array fresh = {0};
        cw_ranges_add(ranks, (cw_range){first, last + 1}, &fresh);
        cw_array_free(&fresh);
    }
    return NULL;
}

static cw_error *read_options(const cw_request *request, cw_matrix_options *options)
{
    const char *by = cw_query_argument(request->query, "by");
    options->by_host = by && strcmp(by, "host") == 0;
    if (by && !options->by_host && strcmp(by, "rank") != 0)
        return cw_error_new(CW_USAGE, "by must be rank or host, not '%s'", by);
    CW_TRY(read_pick(cw_query_argument(request->query, "pick"), &options->pick));
    CW_TRY(read_value(cw_query_argument(request->query, "value"), &options->value));
    CW_TRY(read_range(request->query, options));
    CW_TRY(cw_request_switch(request, "inner", &options->inner));
    CW_TRY(cw_request_switch(request, "unplaced", &options->unplaced));
    CW_TRY(read_ranks(request->query, cw_src_parameter.name, &options->senders));
    return read_ranks(request->query, cw_dst_parameter.name, &options->receivers);
}

cw_error *cw_read_matrix_options(const cw_request *request, cw_matrix_options *options)
{
    *options = (cw_matrix_options){0};
    cw_error *error = read_options(request, options);
    if (error)
        cw_matrix_options_free(options);
    return error;
}

void cw_matrix_options_free(cw_matrix_options *options)
{
    cw_array_free(&options->senders);
    cw_array_free(&options->receivers);
}
