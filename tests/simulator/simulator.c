#include "tests/simulator/simulator.h"

#include <inttypes.h>

#include "tests/simulator/layout.h"
#include "tests/simulator/timeline.h"

typedef struct {
    const cw_sim_options *options;
    cw_sim_output *const *outputs;
    size_t output_count;
    cw_sim_truth *truth;
    cw_symbols symbols;
} simulation;

/* What the timeline's records have in common. */
typedef struct {
    CW_RECORD_HEAD;
    int64_t end_ns;
} span;

static void put(simulation *job, cw_kind kind, const void *record, int64_t due_ns)
{
    for (size_t i = 0; i < job->output_count; i++)
        job->outputs[i]->record(job->outputs[i], kind, record, due_ns);
}

static cw_error *advance(simulation *job, int64_t true_ns)
{
    for (size_t i = 0; i < job->output_count; i++)
        CW_TRY(job->outputs[i]->advance(job->outputs[i], true_ns));
    return NULL;
}

static bool is_recorded(const cw_sim_options *options, cw_kind kind)
{
    return kind == CW_OP || (kind == CW_STEP && options->step_marks) ||
           (kind == CW_TASK && options->transfers) || (kind == CW_COMPUTE && options->compute);
}

/* Turns what happened into what the rank saw of it. */
static void observe(void *context, cw_kind kind, void *record)
{
    simulation *job = context;
    const cw_sim_options *options = job->options;
    if (job->truth)
        cw_sim_truth_add(job->truth, kind, record);
    if (!is_recorded(options, kind))
        return;
    if (kind == CW_OP && !options->step_fields)
        ((cw_op *)record)->step = CW_NULL;
    if (kind == CW_COMPUTE && !options->step_fields)
        ((cw_compute *)record)->step = CW_NULL;
    span *times = record;
    int64_t due_ns = times->end_ns;
    times->start_ns = cw_sim_clock(options, times->rank, times->start_ns);
    times->end_ns = cw_sim_clock(options, times->rank, times->end_ns);
    put(job, kind, record, due_ns);
}

static void define_process(simulation *job, int64_t rank)
{
    char host[32];
    snprintf(host, sizeof host, "node-%" PRId64, cw_sim_host_of(job->options, rank));
    cw_process process;
    cw_row_clear(cw_kind_schema(CW_PROCESS), &process);
    process.rank = rank;
    process.host = cw_symbols_add(&job->symbols, host);
    process.device = rank % job->options->ranks_per_host;
    put(job, CW_PROCESS, &process, 0);
}

static void define_group(simulation *job, cw_sim_axis axis, cw_sim_group group)
{
    cw_member member;
    cw_row_clear(cw_kind_schema(CW_MEMBER), &member);
    member.group = cw_sim_group_id(&job->symbols, axis, group.index);
    member.role = cw_symbols_add(&job->symbols, cw_sim_role(axis));
    member.size = group.size;
    for (member.local_rank = 0; member.local_rank < group.size; member.local_rank++) {
        member.rank = group.first + member.local_rank * group.stride;
        put(job, CW_MEMBER, &member, 0);
    }
}

static void define(simulation *job)
{
    int64_t rank_count = cw_sim_ranks(job->options);
    for (int64_t rank = 0; rank < rank_count; rank++)
        define_process(job, rank);
    for (int axis = 0; job->options->groups && axis < CW_SIM_AXIS_COUNT; axis++) {
        for (int64_t rank = 0; rank < rank_count; rank++) {
            cw_sim_group group = cw_sim_group_of(job->options, (cw_sim_axis)axis, rank);
            if (group.first == rank && group.size > 1)
                define_group(job, (cw_sim_axis)axis, group);
        }
    }
}

cw_error *cw_sim_run(const cw_sim_options *options, cw_sim_output *const *outputs,
                     size_t output_count, cw_sim_truth *truth)
{
    simulation job = {options, outputs, output_count, .truth = truth};
    for (size_t i = 0; i < output_count; i++)
        outputs[i]->symbols = &job.symbols;
    cw_sim_timeline *timeline = cw_sim_timeline_new(options, &job.symbols, observe, &job);
    define(&job);

    cw_error *error = NULL;
    for (int64_t step = 0; step < options->steps && !error; step++)
        error = advance(&job, cw_sim_timeline_step(timeline));
    if (!error)
        error = advance(&job, INT64_MAX);

    for (size_t i = 0; i < output_count; i++)
        outputs[i]->symbols = NULL;
    cw_sim_timeline_free(timeline);
    cw_symbols_free(&job.symbols);
    return error;
}
