#include "aggregator/analysis/bench/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

static const char *const aggregation_names[] = {
    [CW_BENCH_RANK_0] = "rank-0",
    [CW_BENCH_MEAN] = "mean",
    [CW_BENCH_MIN] = "min",
    [CW_BENCH_MAX] = "max",
};

cw_bench_run cw_bench_run_new(void)
{
    return (cw_bench_run){.ranks = CW_NULL,
                          .hosts = CW_NULL,
                          .groups = CW_NULL,
                          .group_ranks = CW_NULL,
                          .mask = CW_NULL,
                          .iterations = CW_NULL,
                          .warmups = CW_NULL,
                          .validates = CW_NULL};
}

void cw_bench_run_free(cw_bench_run *run)
{
    CW_EACH (cw_bench_row, row, &run->rows)
        cw_array_free(&row->group_times);
    cw_array_free(&run->host_names);
    cw_array_free(&run->facts);
    cw_array_free(&run->versions);
    cw_array_free(&run->environment);
    cw_array_free(&run->rows);
    cw_array_free(&run->skips);
}

void cw_bench_runs_free(cw_array *runs)
{
    CW_EACH (cw_bench_run, run, runs)
        cw_bench_run_free(run);
    cw_array_free(runs);
}

void cw_bench_system_free(cw_bench_system *system)
{
    cw_bench_runs_free(&system->runs);
    cw_array_free(&system->facts);
    cw_symbols_free(&system->texts);
    system->name = NULL;
}

const char *cw_bench_text(cw_symbols *texts, const char *text)
{
    return cw_symbols_text(texts, cw_symbols_add(texts, text));
}

bool cw_bench_is(const char *text, const char *other)
{
    return text && other && strcmp(text, other) == 0;
}

static cw_bench_fact *find_fact(const cw_array *facts, const char *name)
{
    CW_EACH (cw_bench_fact, fact, facts) {
        if (cw_bench_is(fact->name, name))
            return fact;
    }
    return NULL;
}

const char *cw_bench_fact_of(const cw_array *facts, const char *name)
{
    const cw_bench_fact *fact = find_fact(facts, name);
    return fact ? fact->value : NULL;
}

void cw_bench_set_fact(cw_array *facts, const char *name, const char *value)
{
    cw_bench_fact *fact = find_fact(facts, name);
    if (value) {
        *(fact ? fact : CW_PUSH(facts, cw_bench_fact)) = (cw_bench_fact){name, value};
    } else if (fact) {
        const cw_bench_fact *last = CW_AT(facts, cw_bench_fact, --facts->count);
        memmove(fact, fact + 1, (size_t)(last - fact) * sizeof *fact);
    }
}

bool cw_bench_run_is_sound(const cw_bench_run *run)
{
    return run->status == CW_BENCH_OK || run->status == CW_BENCH_AVG_ONLY;
}

int64_t cw_bench_assumed_mask(const cw_bench_run *run)
{
    return run->mask == CW_NULL && run->groups <= 1 ? 0 : run->mask;
}

const cw_bench_timing *cw_bench_timing_of(const cw_bench_row *row)
{
    return isnan(row->in_place.latency_s) ? &row->out_of_place : &row->in_place;
}

const char *cw_bench_status_name(cw_bench_status status)
{
    static const char *const names[] = {[CW_BENCH_INCOMPLETE] = "incomplete",
                                        [CW_BENCH_OK] = "ok",
                                        [CW_BENCH_WRONG_VALUES] = "wrong-values",
                                        [CW_BENCH_AVG_ONLY] = "avg-only"};
    return names[status];
}

const char *cw_bench_aggregation_name(cw_bench_aggregation aggregation)
{
    return aggregation_names[aggregation];
}

const char *cw_bench_memory_name(cw_bench_memory memory)
{
    return memory == CW_BENCH_HOST_MEMORY ? "host-memory" : "accelerator";
}

cw_bench_aggregation cw_bench_aggregation_named(const char *name)
{
    for (size_t i = 0; i < CW_COUNT(aggregation_names); i++) {
        if (cw_bench_is(name, aggregation_names[i]))
            return (cw_bench_aggregation)i;
    }
    return CW_BENCH_AGGREGATION_UNKNOWN;
}

const char *cw_bench_mask_name(int64_t mask, cw_bench_mask_text text)
{
    if (mask == CW_NULL)
        return NULL;
    snprintf(text, sizeof(cw_bench_mask_text), "0x%" PRIx64, (uint64_t)mask);
    return text;
}
