#include "aggregator/views/bench/report/report.h"

size_t cw_report_run_number(const cw_bench_report *report, const cw_bench_run *run)
{
    return (size_t)(run - (const cw_bench_run *)report->system->runs.items) + 1;
}

cw_phrase cw_latency_phrase(double seconds)
{
    return cw_phrase_of("%.*f", (int)fmin(12, fmax(0, 3 - floor(log10(seconds)))), seconds);
}

size_t cw_dtype_color(const char *dtype)
{
    static const char *const usual[] = {"float", "half", "bfloat16"};
    for (size_t i = 0; i < CW_COUNT(usual); i++) {
        if (cw_bench_is(dtype, usual[i]))
            return i;
    }
    return CW_COUNT(usual) + (uint64_t)cw_symbol_of(dtype) % 3;
}

cw_phrase cw_count_phrase(int64_t count)
{
    return count == CW_NULL ? cw_phrase_of("unknown") : cw_phrase_of("%ld", (long)count);
}

const char *cw_buffer_mode_of(const cw_bench_run *run)
{
    if (cw_bench_is(run->suite, "osu") || !run->rows.count)
        return NULL;
    size_t in_place = 0;
    CW_EACH (const cw_bench_row, row, &run->rows)
        in_place += cw_bench_timing_of(row) == &row->in_place;
    return in_place == run->rows.count ? "in place" : in_place ? "both" : "out of place";
}
