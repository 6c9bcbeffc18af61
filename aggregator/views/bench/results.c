/* The view bench-results. */
#include "aggregator/views/bench/system.h"
#include "proto/op_types.h"

static const cw_parameter collective_parameter = {"collective", "NAME", "only this collective"};
static const cw_parameter dtype_parameter = {"dtype", "NAME", "only this data type"};

static const cw_column columns[] = {
    {"file", CW_VALUE_TEXT, "", "the log"},
    {"run", CW_VALUE_INT, "", "the run's number in it"},
    {"collective", CW_VALUE_TEXT, "", "the operation"},
    {"dtype", CW_VALUE_TEXT, "", "the data type"},
    {"mask", CW_VALUE_TEXT, "", "the split mask; 0x0 is a single group"},
    {"size_bytes", CW_VALUE_INT, "", "as the suite printed it"},
    {"latency_s", CW_VALUE_REAL, "s", "in place; a worst case only if the aggregation is max"},
    {"busbw_gb_s", CW_VALUE_REAL, "GB/s", "bus bandwidth in place, as the suite printed it"},
    {"aggregation", CW_VALUE_TEXT, "", "over ranks: max, mean, min or rank-0"},
    {"status", CW_VALUE_TEXT, "", "the run's"},
    {"memory", CW_VALUE_TEXT, "", "accelerator or host-memory", true},
    {"nominal_bytes", CW_VALUE_INT, "", "the size asked for, as nccl-tests count it", true},
    {"ranks", CW_VALUE_INT, "", "of all groups", true},
    {"hosts", CW_VALUE_INT, "", "the nodes that it ran on", true},
    {"redop", CW_VALUE_TEXT, "", "the reduction", true},
    {"root", CW_VALUE_INT, "", "of a collective that has one", true},
    {"wrong", CW_VALUE_REAL, "", "elements that failed validation, in both placements", true},
    {"out_of_place_s", CW_VALUE_REAL, "s", "the latency with separate buffers", true},
    {"slowest_iteration_s", CW_VALUE_REAL, "s", "in place, from nccl-tests' -I 1", true},
    {"group_latencies_s", CW_VALUE_LIST, "s", "of each group's slowest rank, in order", true},
};

/* Counts of the rows that need a note. */
typedef struct {
    size_t failed, not_worst, of_host, of_osu, not_in_place;
} caveats;

static double wrong_of(const cw_bench_row *row)
{
    double a = row->in_place.wrong, b = row->out_of_place.wrong;
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

static cw_error *write_row(cw_request *request, const cw_bench_run *run, const cw_bench_row *row)
{
    cw_array groups = {0};
    CW_EACH (const cw_bench_group_time, group, &row->group_times)
        *CW_PUSH(&groups, cw_value) = cw_real(group->latency_s);
    cw_bench_mask_text mask;
    cw_error *error = CW_ROW(
        request, columns, cw_text(run->file), cw_int(run->number), cw_text(run->collective),
        cw_text(row->dtype), cw_text(cw_bench_mask_name(run->mask, mask)), cw_int(row->size_bytes),
        cw_real(row->in_place.latency_s), cw_real(row->in_place.busbw_gb_s),
        cw_text(cw_bench_aggregation_name(run->aggregation)),
        cw_text(cw_bench_status_name(run->status)), cw_text(cw_bench_memory_name(run->memory)),
        cw_int(cw_bench_nominal_size(run, row)), cw_int(run->ranks), cw_int(run->hosts),
        cw_text(row->redop), cw_int(row->root), cw_real(wrong_of(row)),
        cw_real(row->out_of_place.latency_s), cw_real(row->in_place.slowest_iteration_s),
        groups.count ? cw_list(groups.items, groups.count) : cw_text(NULL));
    cw_array_free(&groups);
    return error;
}

static void count_caveats(const cw_bench_run *run, const cw_bench_row *row, caveats *counts)
{
    counts->failed += !cw_bench_run_is_sound(run);
    counts->not_worst += !run->aggregation;
    counts->of_host += run->memory == CW_BENCH_HOST_MEMORY;
    counts->of_osu += cw_bench_is(run->suite, "osu");
    counts->not_in_place += isnan(row->in_place.latency_s) != 0;
}

static cw_error *note_caveats(cw_request *request, const caveats *counts)
{
    const struct {
        size_t rows;
        const char *text;
    } notes[] = {
        {counts->failed, "of runs that failed, which fill no cell"},
        {counts->not_worst, "of unknown aggregation, so not known to be worst cases; import with "
                            "--aggregation to state it"},
        {counts->of_host, "in host memory, which say nothing of accelerators"},
        {counts->of_osu,
         "of OSU, which has separate buffers and gives one rank's share as the size "
         "of a gather, scatter or alltoall"},
        {counts->not_in_place, "without a latency: not run in place, or timed by the CPU (-C 1)"},
    };
    for (size_t i = 0; i < CW_COUNT(notes); i++) {
        if (notes[i].rows)
            CW_TRY(cw_request_note(request, "results %s (%zu)", notes[i].text, notes[i].rows));
    }
    return NULL;
}

static cw_error *write_results(cw_request *request, const cw_bench_system *system)
{
    const char *collective = cw_query_argument(request->query, collective_parameter.name);
    const char *dtype = cw_query_argument(request->query, dtype_parameter.name);
    caveats counts = {0};
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (collective && !cw_bench_is(run->collective, cw_op_type_spelling(collective)))
            continue;
        CW_EACH (const cw_bench_row, row, &run->rows) {
            if (!row->size_bytes || (dtype && !cw_bench_is(row->dtype, dtype)))
                continue;
            count_caveats(run, row, &counts);
            CW_TRY(write_row(request, run, row));
        }
    }
    return note_caveats(request, &counts);
}

static cw_error *list_results(cw_request *request)
{
    return cw_request_with_system(request, write_results);
}

const cw_view cw_bench_results_view = {
    .name = "bench-results",
    .summary = "a system's latencies in seconds, by run, type and size",
    .example = "commwatch bench results su1 --collective all_reduce --dtype half",
    .is_glance = true,
    CW_PARAMETERS(&cw_system_parameter, &collective_parameter, &dtype_parameter),
    CW_COLUMNS(columns),
    .run = list_results,
};
