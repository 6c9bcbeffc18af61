#include "tests/simulator/simulator.h"

#include "common/clock.h"
#include "tests/simulator/recorder.h"
#include "tests/simulator/timeline.h"

typedef struct {
    cw_sim_output *const *outputs;
    size_t output_count;
    cw_sim_truth *truth;
    cw_sim_recorder *recorder;
} simulation;

static void observe(void *context, cw_kind kind, void *record)
{
    simulation *job = context;
    if (job->truth)
        cw_sim_truth_add(job->truth, kind, record);
    if (job->output_count)
        cw_sim_record(job->recorder, kind, record);
}

static cw_error *advance(simulation *job, int64_t true_ns)
{
    if (true_ns < INT64_MAX)
        cw_sim_record_until(job->recorder, true_ns);
    for (size_t i = 0; i < job->output_count; i++)
        CW_TRY(job->outputs[i]->advance(job->outputs[i], true_ns));
    return NULL;
}

static cw_error *run_steps(simulation *job, const cw_sim_options *options,
                           cw_sim_timeline *timeline)
{
    const cw_sim_status *status = cw_sim_timeline_status(timeline);
    for (int64_t step = 0; step < options->steps && cw_sim_timeline_step(timeline); step++)
        CW_TRY(advance(job, status->earliest_ns));
    for (int64_t s = 0; status->stopped_ns != CW_NULL && s <= options->stall_s; s++)
        CW_TRY(advance(job, status->stopped_ns + s * CW_SECOND));
    return advance(job, INT64_MAX);
}

cw_error *cw_sim_run(const cw_sim_options *options, cw_sim_output *const *outputs,
                     size_t output_count, cw_sim_truth *truth)
{
    simulation job = {outputs, output_count, .truth = truth};
    cw_symbols symbols = {0};
    for (size_t i = 0; i < output_count; i++)
        outputs[i]->symbols = &symbols;
    cw_sim_timeline *timeline =
        cw_sim_timeline_new(options, &symbols, observe, &job, truth != NULL);
    job.recorder = cw_sim_recorder_new(options, &symbols, outputs, output_count);
    cw_error *error = run_steps(&job, options, timeline);

    for (size_t i = 0; i < output_count; i++)
        outputs[i]->symbols = NULL;
    cw_sim_recorder_free(job.recorder);
    cw_sim_timeline_free(timeline);
    cw_symbols_free(&symbols);
    return error;
}
