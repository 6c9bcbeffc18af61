#include "aggregator/views/request.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/data/select.h"
#include "aggregator/views/expiry.h"
#include "aggregator/views/filters.h"

const char *cw_query_argument(const cw_query *query, const char *name)
{
    for (size_t i = query->argument_count; i > 0; i--) {
        if (strcmp(query->arguments[i - 1].name, name) == 0)
            return query->arguments[i - 1].value;
    }
    return NULL;
}

static cw_error *check_argument(const cw_view *view, const char *name)
{
    cw_array names = {0};
    if (view->needs_job)
        *CW_PUSH(&names, const char *) = "job";
    for (const cw_parameter *const *parameter = view->parameters; *parameter; parameter++)
        *CW_PUSH(&names, const char *) = (*parameter)->name;
    bool known = false;
    CW_EACH (const char *, each, &names)
        known |= strcmp(*each, name) == 0;
    cw_error *error = known ? NULL : cw_error_unknown(CW_USAGE, "parameter", name, &names);
    cw_array_free(&names);
    return error;
}

cw_error *cw_query_check(const cw_query *query, const cw_view **view)
{
    *view = cw_view_find(query->view);
    if (!*view) {
        cw_array names = {0};
        for (const cw_view *const *each = cw_views; *each; each++)
            *CW_PUSH(&names, const char *) = (*each)->name;
        cw_error *error = cw_error_unknown(CW_USAGE, "view", query->view, &names);
        cw_array_free(&names);
        return error;
    }
    for (size_t i = 0; i < query->argument_count; i++)
        CW_TRY(check_argument(*view, query->arguments[i].name));
    return NULL;
}

cw_error *cw_request_load_job(cw_request *request)
{
    const char *job = cw_query_argument(request->query, "job");
    if (!job)
        return cw_error_new(CW_USAGE, "name a job; the view 'jobs' lists them");
    cw_attempts *attempts = &request->attempts;
    CW_TRY(cw_attempts_load(request->reader, cw_symbols_add(&attempts->symbols, job), attempts));
    return attempts->list.count ? NULL : cw_attempts_unknown_job(request->reader, job);
}

cw_error *cw_request_open_job(cw_request *request)
{
    CW_TRY(cw_request_load_job(request));
    const cw_attempts *attempts = &request->attempts;
    int64_t count = (int64_t)attempts->list.count, number = count;
    CW_TRY(cw_integer_argument(request->query, "attempt", &number));
    if (number < 1 || number > count)
        return cw_error_new(CW_NOT_FOUND, "job '%s' has no attempt %ld; its latest is %ld",
                            cw_query_argument(request->query, "job"), (long)number, (long)count);
    request->attempt = CW_AT(&attempts->list, cw_attempt, number - 1);
    return cw_dataset_open(&request->data, request->reader, request->attempt->id,
                           request->counters);
}

cw_error *cw_request_note_gaps(cw_request *request)
{
    CW_TRY(cw_note_expiry(request));
    CW_TRY(cw_note_missed_filters(request));
    int64_t dropped = cw_catalog_dropped(&request->data.catalog, CW_NULL);
    return dropped
               ? cw_request_note(request,
                                 "this attempt has lost records or ends of files (%ld), so totals "
                                 "are too low; the view 'ranks' says where and why",
                                 (long)dropped)
               : NULL;
}

cw_error *cw_request_answer(cw_request *request, const cw_view *view)
{
    const cw_view *variant = cw_view_variant(view, request->query);
    bool opens_job = view->needs_job && !variant->opens_two_jobs;
    request->filter = cw_everything;
    if (opens_job) {
        CW_TRY(cw_request_open_job(request));
        CW_TRY(cw_read_filters(request));
    }
    if (variant->columns)
        CW_TRY(request->sink->columns(request->sink, variant->columns, variant->column_count));
    CW_TRY(variant->run(request));
    return opens_job ? cw_request_note_gaps(request) : NULL;
}

void cw_request_free(cw_request *request)
{
    cw_dataset_close(&request->data);
    cw_attempts_free(&request->attempts);
}

bool cw_switch_is_on(const char *value)
{
    return !*value || strcmp(value, "true") == 0 || strcmp(value, "1") == 0;
}

cw_error *cw_request_switch(const cw_request *request, const char *name, bool *on)
{
    const char *value = cw_query_argument(request->query, name);
    *on = value && cw_switch_is_on(value);
    if (value && !*on && strcmp(value, "false") != 0 && strcmp(value, "0") != 0)
        return cw_error_new(CW_USAGE, "%s is true or false, not '%s'", name, value);
    return NULL;
}

cw_error *cw_request_note(cw_request *request, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = cw_vformat(format, args);
    va_end(args);
    cw_error *error = request->sink->note(request->sink, text);
    free(text);
    return error;
}

cw_value cw_request_text(const cw_request *request, cw_symbol symbol)
{
    return cw_text(cw_symbols_text(&request->data.catalog.symbols, symbol));
}

cw_error *cw_request_each_band(cw_request *request, const cw_filter *filter, int wanted,
                               cw_band_handler *handle, void *context)
{
    cw_array bands = {0};
    cw_dataset_list_bands(&request->data, filter->rank, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++) {
        cw_summary summary;
        cw_summary_init(&summary, wanted);
        error = cw_select_band(&request->data, *CW_AT(&bands, int64_t, i), filter, &summary);
        if (!error)
            error = handle(request, &summary, context);
        cw_summary_free(&summary);
    }
    cw_array_free(&bands);
    return error;
}
