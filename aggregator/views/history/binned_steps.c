#include "aggregator/views/filters.h"
#include "aggregator/views/history/history.h"
#include "aggregator/views/values.h"

static const cw_column columns[] = {
    {"first_step", CW_VALUE_INT, "", "of the bin"},
    {"last_step", CW_VALUE_INT, "", "of the bin"},
    {"steps", CW_VALUE_INT, "", "the finished steps in it"},
    {"duration_ms", CW_VALUE_REAL, "ms", "a step's length: the mean over ranks, and then steps"},
    {"shortest_ms", CW_VALUE_REAL, "ms", "the same of its shortest step"},
    {"longest_ms", CW_VALUE_REAL, "ms", "the same of its longest step"},
    {"communication_ms", CW_VALUE_REAL, "ms", "with an operation in flight: the mean"},
    {"wait_ms", CW_VALUE_REAL, "ms", "waiting for other ranks: the mean"},
};

static cw_value mean_ms(const cw_step_bin *bin, size_t offset)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < bin->count; i++) {
        double value = cw_step_mean(&bin->steps[i], offset);
        sum += isnan(value) ? 0 : value;
        count += !isnan(value);
    }
    return cw_real(count ? sum / count / 1e6 : NAN);
}

static cw_error *write_bin(cw_request *request, const cw_step_bin *bin)
{
    double shortest_ns = NAN, longest_ns = NAN;
    for (size_t i = 0; i < bin->count; i++) {
        double length_ns = cw_step_mean(&bin->steps[i], offsetof(cw_rank_step, length_ns));
        shortest_ns = fmin(shortest_ns, length_ns);
        longest_ns = fmax(longest_ns, length_ns);
    }
    return CW_ROW(request, columns, cw_int(bin->steps[0].step),
                  cw_int(bin->steps[bin->count - 1].step), cw_int((int64_t)bin->count),
                  mean_ms(bin, offsetof(cw_rank_step, length_ns)), cw_real(shortest_ns / 1e6),
                  cw_real(longest_ns / 1e6), mean_ms(bin, offsetof(cw_rank_step, communication_ns)),
                  mean_ms(bin, offsetof(cw_rank_step, wait_ns)));
}

static cw_error *list_bins(cw_request *request)
{
    int64_t most_bins = 1;
    CW_TRY(cw_bins_argument(request->query, "bins", &most_bins));
    cw_history history;
    cw_error *error = cw_history_read(request, &request->filter, CW_ANY_RANKS, most_bins, &history);
    for (size_t i = 0; i < history.bins.count && !error; i++)
        error = write_bin(request, CW_AT(&history.bins, cw_step_bin, i));
    cw_history_free(&history);
    return error;
}

const cw_view cw_binned_steps_view = {
    .summary = "neighbouring steps together, for a chart of a long job",
    CW_COLUMNS(columns),
    .run = list_bins,
};
