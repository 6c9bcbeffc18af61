#include "tests/simulator/collected.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support.h"

typedef struct {
    cw_sim_output output;
    cw_records records;
    int64_t promised_ns;
} collector;

static void collect(cw_sim_output *output, cw_kind kind, const void *record, int64_t due_ns)
{
    collector *all = (collector *)output;
    assert_true(due_ns >= all->promised_ns);
    cw_records_copy(&all->records, kind, record, output->symbols);
}

static cw_error *note_promise(cw_sim_output *output, int64_t true_ns)
{
    ((collector *)output)->promised_ns = true_ns;
    return NULL;
}

cw_records cw_sim_collect(const cw_sim_options *options)
{
    collector all = {.output = {.record = collect, .advance = note_promise}};
    assert_ok(cw_sim_check(options));
    assert_ok(cw_sim_run(options, (cw_sim_output *[]){&all.output}, 1, NULL));
    return all.records;
}

void cw_sim_add_fault(cw_sim_options *options, const char *text)
{
    cw_sim_fault fault;
    assert_ok(cw_sim_parse_fault(text, &fault));
    assert_ok(cw_sim_plant(options, fault));
}

cw_sim_options cw_sim_plain_job(int64_t tp, int64_t pp, int64_t dp, int64_t layers,
                                int64_t microbatches)
{
    cw_sim_options options = cw_sim_defaults();
    options.tp = tp;
    options.pp = pp;
    options.dp = dp;
    options.layers = layers;
    options.microbatches = microbatches;
    options.step_us = (3 * layers * microbatches + 1) * 1000;
    options.noise_percent = options.epoch_ns = 0;
    options.steps = 4;
    return options;
}

const cw_op *cw_sim_find_op(const cw_records *records, int64_t rank, const char *type, size_t index)
{
    CW_EACH (const cw_op, op, &records->of[CW_OP]) {
        if (op->rank == rank && op->type == cw_symbol_of(type) && !index--)
            return op;
    }
    fail_msg("rank %d has too few of %s", (int)rank, type);
    abort();
}

void cw_sim_assert_truth(const cw_sim_options *options, const char *const *pieces)
{
    assert_ok(cw_sim_check(options));
    cw_sim_truth *truth = cw_sim_truth_new(options);
    assert_ok(cw_sim_run(options, NULL, 0, truth));
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    cw_sim_truth_write(truth, out);
    fclose(out);
    for (; *pieces; pieces++) {
        if (!strstr(text, *pieces))
            fail_msg("%s is not in %s", *pieces, text);
    }
    free(text);
    cw_sim_truth_free(truth);
}
