/* Simulates a training job and hands over what its ranks would have recorded. Memory grows with the
 * ranks and not with the steps. docs/simulator.md describes the job. */
#pragma once

#include "tests/simulator/truth.h"

/* Where records go. Implementations embed this as their first member. */
typedef struct cw_sim_output {
    /* Set by cw_sim_run() and valid while it runs: the text of all the records. */
    const cw_symbols *symbols;
    /* Borrows a record, which is on its rank's clock and was complete at the true time `due_ns`,
     * or INT64_MAX for an operation that never ends. A cw_progress is a heartbeat or a death.
     * Definitions come first, each group's members in one run. A failure waits for `advance`. */
    void (*record)(struct cw_sim_output *output, cw_kind kind, const void *record, int64_t due_ns);
    /* No later record is due before `true_ns`, which is INT64_MAX at the end. */
    cw_error *(*advance)(struct cw_sim_output *output, int64_t true_ns);
    void (*free)(struct cw_sim_output *output);
    /* Optional. Gets an operation whose record is lost, in place of `record`. */
    void (*lose)(struct cw_sim_output *output, const cw_op *op, int64_t due_ns);
} cw_sim_output;

/* `truth` may be NULL. */
CW_MUST_USE cw_error *cw_sim_run(const cw_sim_options *options, cw_sim_output *const *outputs,
                                 size_t output_count, cw_sim_truth *truth);
