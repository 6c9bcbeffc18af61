#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/links/matrix_cells.h"
#include "aggregator/views/values.h"

/* Folded by host, the hosts' names belong in a narrow table too. */
/* clang-format off */
#define MATRIX_COLUMNS(hosts_are_wide) {                                                           \
    {"src", CW_VALUE_INT, "", "the sending rank; with --by host, its host's lowest"},              \
    {"dst", CW_VALUE_INT, "", "the receiving rank, likewise; with --unplaced it can be null"},     \
    {"transport", CW_VALUE_TEXT, "", "the link that carried most, if the source says"},            \
    {"size_mb", CW_VALUE_REAL, "MB", "what was sent"},                                             \
    {"time_ms", CW_VALUE_REAL, "ms", "the time in transit of what was timed"},                     \
    {"bandwidth_gb_s", CW_VALUE_REAL, "GB/s", "the size of what was timed, over that time"},       \
    {"basis", CW_VALUE_TEXT, "", "measured, reported, or modelled if any part of it is"},          \
    {"pattern", CW_VALUE_TEXT, "", "what the modelled part assumes: ring, chain, direct or tree"}, \
    {"measured_mb", CW_VALUE_REAL, "MB", "the part of the size that is not modelled", true},       \
    {"count", CW_VALUE_INT, "", "messages, transfers and modelled operations", true},              \
    {"src_host", CW_VALUE_TEXT, "", "the sender's node", hosts_are_wide},                          \
    {"dst_host", CW_VALUE_TEXT, "", "the receiver's node", hosts_are_wide},                        \
    {"op_name", CW_VALUE_TEXT, "", "with --pick: the operation, as --op takes it"},                \
    {"seq", CW_VALUE_INT, "", "with --pick: its number in its group, if known"},                   \
    {"step", CW_VALUE_INT, "", "with --pick: its step"},                                           \
    {"group", CW_VALUE_TEXT, "", "with --pick, or where dst is null: the communicator"},           \
    {"dst_local_rank", CW_VALUE_INT, "", "where dst is null: the receiver's rank in it"}}
/* clang-format on */

static const cw_column columns[] = MATRIX_COLUMNS(true);
static const cw_column host_columns[] = MATRIX_COLUMNS(false);

static cw_error *write_cell(void *context, const cw_matrix_cell *cell)
{
    cw_request *request = context;
    return CW_ROW(request, columns, cw_int(cell->src), cw_int(cell->dst), cw_text(cell->transport),
                  cw_real(cell->size_mb), cw_real(cell->time_ms), cw_real(cell->bandwidth_gb_s),
                  cw_basis(cell->basis), cw_text(cell->pattern), cw_real(cell->measured_mb),
                  cw_int(cell->count), cw_text(cell->src_host), cw_text(cell->dst_host),
                  cw_text(cell->op_name), cw_int(cell->seq), cw_int(cell->step),
                  cw_text(cell->group), cw_int(cell->dst_local_rank));
}

static cw_error *list_cells(cw_request *request)
{
    cw_matrix_options options;
    CW_TRY(cw_read_matrix_options(request, &options));
    cw_matrix_answer answer = {0};
    cw_error *error = cw_matrix_each_cell(&request->data, &request->filter, &options, write_cell,
                                          request, &answer);
    for (size_t i = 0; i < answer.notes.count && !error; i++)
        error = cw_request_note(request, "%s", *CW_AT(&answer.notes, char *, i));
    cw_matrix_answer_free(&answer);
    cw_matrix_options_free(&options);
    return error;
}

static const cw_view by_host_view = {
    .summary = "the same between hosts",
    .layout = CW_LAYOUT_MATRIX,
    CW_COLUMNS(host_columns),
    .run = list_cells,
};

const cw_view cw_matrix_view = {
    .name = "matrix",
    .summary = "who sends how much to whom, and how fast",
    .example = "commwatch matrix llama --op all_reduce --pick bottom1 --value bandwidth",
    .layout = CW_LAYOUT_MATRIX,
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, CW_MATRIX_PARAMETERS, CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = list_cells,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&cw_matrix_baseline_view),
                {&cw_by_host_parameter, "host", &by_host_view}),
};
