#include "aggregator/views/paging.h"

#include <stdio.h>
#include <string.h>

#include "aggregator/views/filters.h"
#include "common/clock.h"
#include "common/quantity.h"
#include "common/relay_sink.h"

#define USUAL_TIMEOUT_NS (600 * CW_SECOND)
#define END_OF_PAGE "the page is full"

enum {
    USUAL_PAGE_SIZE = 1000
};

static const cw_parameter page = {"page", "N", "only that page of the rows, counted from 1"};
static const cw_parameter page_size = {"page-size", "ROWS", "the rows of a page: 1000 by default"};
static const cw_parameter timeout = {
    "timeout", "TIME", "give up after that long, such as 30s: 10m by default, and 0 for never",
    "COMMWATCH_TIMEOUT"};

const cw_parameter *const cw_paging_parameters[] = {&page, &page_size, &timeout, NULL};

typedef struct {
    cw_relay_sink relay;
    int64_t number, size;
    int64_t rows; /* Seen so far. */
} pager;

cw_error *cw_query_read_timeout(const cw_query *query, int64_t *deadline_ns)
{
    const char *text = cw_query_argument(query, timeout.name);
    if (!text)
        return NULL;
    int64_t timeout_ns;
    CW_TRY(cw_error_wrap(cw_parse_duration(text, &timeout_ns), "%s", timeout.name));
    int64_t now_ns = cw_monotonic_ns();
    *deadline_ns = timeout_ns && timeout_ns < INT64_MAX - now_ns ? now_ns + timeout_ns : INT64_MAX;
    return NULL;
}

static cw_error *pass_row_of_page(cw_sink *sink, const cw_value *cells)
{
    pager *self = (pager *)sink;
    int64_t number = self->rows++ / self->size + 1;
    if (number <= self->number)
        return number < self->number ? NULL : cw_relay_row(sink, cells);
    char note[64];
    snprintf(note, sizeof note, "more rows follow on page %ld", (long)number);
    CW_TRY(cw_relay_note(sink, note));
    return cw_error_new(CW_FAILED, END_OF_PAGE);
}

static cw_error *read_count(const cw_query *query, const cw_parameter *parameter, int64_t *count)
{
    CW_TRY(cw_integer_argument(query, parameter->name, count));
    return *count > 0 ? NULL : cw_error_new(CW_USAGE, "%s must be 1 or more", parameter->name);
}

static bool is_ours(const char *name)
{
    const cw_parameter *const *parameter = cw_paging_parameters;
    while (*parameter && strcmp((*parameter)->name, name) != 0)
        parameter++;
    return *parameter != NULL;
}

cw_error *cw_answer_page(const cw_query *query, cw_sink *sink, cw_answer_fn *answer, void *context)
{
    pager paged = {{{cw_relay_columns, pass_row_of_page, cw_relay_note}, sink}, 1, USUAL_PAGE_SIZE};
    CW_TRY(read_count(query, &page, &paged.number));
    CW_TRY(read_count(query, &page_size, &paged.size));
    cw_query plain = *query;
    if (!plain.deadline_ns)
        plain.deadline_ns =
            query->wait_for_analysis ? INT64_MAX : cw_monotonic_ns() + USUAL_TIMEOUT_NS;
    CW_TRY(cw_query_read_timeout(query, &plain.deadline_ns));

    cw_array others = {0};
    for (size_t i = 0; i < query->argument_count; i++) {
        if (!is_ours(query->arguments[i].name))
            *CW_PUSH(&others, cw_argument) = query->arguments[i];
    }
    plain.arguments = others.items;
    plain.argument_count = others.count;
    bool is_paged = cw_query_argument(query, page.name) || cw_query_argument(query, page_size.name);
    cw_error *error = answer(context, &plain, is_paged ? &paged.relay.sink : sink);
    cw_array_free(&others);
    if (!is_paged || !cw_is_end_of_page(error))
        return error;
    cw_error_free(error);
    return NULL;
}

bool cw_is_end_of_page(const cw_error *error)
{
    return error && strcmp(error->message, END_OF_PAGE) == 0;
}
