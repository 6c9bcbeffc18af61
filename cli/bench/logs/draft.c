#include "cli/bench/logs/draft.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/decimal.h"
#include "cli/bench/logs/inference.h"

enum {
    MOST_ITEMS = 200000,
    MOST_RANKS = 1 << 20,
    MOST_FACTS = 512,
    MOST_WARNINGS = 10,
};

bool cw_log_reading_is_full(const cw_log_reading *reading)
{
    return reading->items > MOST_ITEMS;
}

void cw_log_reading_warn(cw_log_reading *reading, const char *text)
{
    CW_EACH (const char *, given, reading->warnings) {
        if (cw_bench_is(*given, text))
            return;
    }
    if (reading->warnings->count < MOST_WARNINGS)
        *CW_PUSH(reading->warnings, const char *) = cw_bench_text(reading->texts, text);
}

cw_run_draft cw_draft_new(cw_log_reading *reading, const char *suite)
{
    cw_run_draft draft = {.reading = reading,
                          .run = cw_bench_run_new(),
                          .places = CW_MAP(cw_rank_place, 1),
                          .hosts = CW_MAP(cw_symbol, 1),
                          .ranks_per_process = 1,
                          .declared_mask = CW_NULL};
    draft.run.suite = suite;
    return draft;
}

static bool has_wrong_values(const cw_bench_run *run)
{
    CW_EACH (const cw_bench_row, row, &run->rows) {
        if (row->in_place.wrong > 0 || row->out_of_place.wrong > 0)
            return true;
    }
    return false;
}

static void conclude_status(cw_run_draft *draft)
{
    cw_bench_run *run = &draft->run;
    if (draft->verdict == CW_VERDICT_FAILED || (draft->verdict && has_wrong_values(run))) {
        run->status = CW_BENCH_WRONG_VALUES;
        run->failure = "its results failed validation";
        return;
    }
    if (!draft->verdict)
        cw_draft_fail(draft, has_wrong_values(run) ? "it gave wrong values, and did not end"
                                                   : "it did not end");
    if (!run->rows.count && !run->skips.count)
        cw_draft_fail(draft, "it has no row that can be read");
    if (run->failure)
        run->status = CW_BENCH_INCOMPLETE;
    else if (run->status != CW_BENCH_AVG_ONLY)
        run->status = CW_BENCH_OK;
}

void cw_draft_finish(cw_run_draft *draft)
{
    cw_bench_run *run = &draft->run;
    if (run->host_names.count)
        run->hosts = (int64_t)run->host_names.count;
    cw_draft_infer_groups(draft);
    if (!run->collective)
        cw_infer_collective(draft);
    cw_infer_mask(draft);
    conclude_status(draft);
    *CW_PUSH(draft->reading->runs, cw_bench_run) = *run;
    draft->reading->items++;
    cw_map_free(&draft->places);
    cw_map_free(&draft->hosts);
}

const char *cw_draft_text(const cw_run_draft *draft, const char *text)
{
    return cw_bench_text(draft->reading->texts, text);
}

void cw_draft_set(cw_run_draft *draft, cw_array *facts, const char *name, const char *value)
{
    if (value && *value && *name && facts->count < MOST_FACTS)
        cw_bench_set_fact(facts, cw_draft_text(draft, name), cw_draft_text(draft, value));
}

void cw_draft_add_host(cw_run_draft *draft, const char *host)
{
    bool is_new;
    cw_map_insert(&draft->hosts, &(cw_symbol){cw_symbol_of(host)}, &is_new);
    if (is_new && !draft->has_given_hosts)
        *CW_PUSH(&draft->run.host_names, const char *) = cw_draft_text(draft, host);
}

void cw_draft_add_rank(cw_run_draft *draft, cw_rank_place place, const char *host,
                       const char *device)
{
    if (place.rank < 0 || place.rank >= MOST_RANKS)
        return;
    *(cw_rank_place *)cw_map_insert(&draft->places, &place, NULL) = place;
    if (host && *host)
        cw_draft_add_host(draft, host);
    if (!cw_bench_fact_of(&draft->run.facts, "device"))
        cw_draft_set(draft, &draft->run.facts, "device", device);
    if (device && (strstr(device, "AMD") || strstr(device, "Instinct")) &&
        cw_bench_is(draft->run.suite, "nccl-tests"))
        draft->run.suite = "rccl-tests";
}

cw_bench_row cw_draft_blank_row(void)
{
    return (cw_bench_row){.size_bytes = CW_NULL,
                          .count = CW_NULL,
                          .root = CW_NULL,
                          .in_place = CW_BENCH_UNTIMED,
                          .out_of_place = CW_BENCH_UNTIMED};
}

void cw_draft_add_row(cw_run_draft *draft, cw_bench_row row)
{
    bool reduces = row.redop && *row.redop && strcmp(row.redop, "none") != 0;
    row.dtype = row.dtype && *row.dtype ? cw_draft_text(draft, row.dtype) : NULL;
    row.redop = reduces ? cw_draft_text(draft, row.redop) : NULL;
    *CW_PUSH(&draft->run.rows, cw_bench_row) = row;
    draft->reading->items++;
}

void cw_draft_fail(cw_run_draft *draft, const char *why)
{
    if (!draft->run.failure)
        draft->run.failure = cw_draft_text(draft, cw_phrase_of("%s", why).text);
}

static int64_t number_in_base(const char *text, int base)
{
    if (!text)
        return CW_NULL;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, base);
    return end == text || *end || errno || number < 0 ? CW_NULL : number;
}

int64_t cw_whole_number(const char *text)
{
    return number_in_base(text, 10);
}

double cw_real_number(const char *text)
{
    if (!text || !isdigit((unsigned char)*text) || text[strspn(text, "0123456789.eE+-")])
        return NAN;
    char *end;
    double number = strtod(text, &end);
    return *end || !isfinite(number) ? NAN : number;
}

int64_t cw_whole_value(const char *text)
{
    int64_t value;
    bool is_whole =
        text && cw_decimal_parse((cw_bytes){text, strlen(text)}, &value) == CW_DECIMAL_OK;
    return is_whole && value >= 0 ? value : CW_NULL;
}

int64_t cw_mask_number(const char *text)
{
    return number_in_base(text, 16);
}

cw_phrase cw_library_version(const char *code)
{
    int64_t number = cw_whole_number(code);
    if (number < 10000 || number > INT32_MAX)
        return cw_phrase_of("%s", "");
    return cw_phrase_of("%d.%d.%d", (int)number / 10000, (int)number / 100 % 100,
                        (int)number % 100);
}
