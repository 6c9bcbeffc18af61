#include "tests/fuzz/sample.h"

#include "common/memory.h"
#include "proto/block.h"
#include "proto/compress.h"
#include "tests/fuzz/tools.h"
#include "tests/simulator/simulator.h"

typedef struct {
    cw_sim_output output;
    cw_records records;
} collector;

static void collect(cw_sim_output *output, cw_kind kind, const void *record, int64_t due_ns)
{
    (void)due_ns;
    cw_records_copy(&((collector *)output)->records, kind, record, output->symbols);
}

static cw_error *advance(cw_sim_output *output, int64_t true_ns)
{
    (void)output, (void)true_ns;
    return NULL;
}

static int64_t choose(uint64_t *shape, uint64_t count)
{
    int64_t choice = (int64_t)(*shape % count);
    *shape /= count;
    return choice;
}

static cw_sim_options options_of(uint64_t shape)
{
    static const int64_t layouts[][3] = {{1, 1, 2}, {1, 1, 4}, {2, 1, 2}, {1, 2, 2}};
    static const char *const faults[] = {
        "slow-rank,rank=1,percent=80", "slow-host,host=0,percent=80",
        "job-slowdown,percent=80",     "hang,rank=1",
        "wrong-size,rank=1",           "death,rank=1",
    };
    cw_sim_options job = cw_sim_defaults();
    const int64_t *layout = layouts[choose(&shape, CW_COUNT(layouts))];
    job.tp = layout[0];
    job.pp = layout[1];
    job.dp = layout[2];
    job.ranks_per_host = 2;
    job.microbatches = job.layers = 1;
    job.steps = choose(&shape, 3) ? 24 : 3;
    job.step_us = choose(&shape, 4) ? 20000 : 1000000;
    job.step_marks = !choose(&shape, 2);
    job.groups = choose(&shape, 4) < 3;
    job.transfers = !choose(&shape, 2);
    job.compute = !choose(&shape, 2);
    job.step_fields = choose(&shape, 2);
    job.enqueue_times = choose(&shape, 2);
    job.heartbeats = choose(&shape, 2);
    cw_sim_fault *fault = &job.faults[job.fault_count++];
    cw_fuzz_ok(cw_sim_parse_fault(faults[choose(&shape, CW_COUNT(faults))], fault));
    fault->from = job.steps / 2;
    return job;
}

static void *add(cw_records *records, cw_kind kind, const cw_op *like)
{
    cw_record *record = cw_records_add(records, kind);
    record->rank = like->rank;
    record->start_ns = like->start_ns;
    return record;
}

/* The kinds that only real sources give. */
static void add_rare_kinds(cw_records *records, const cw_op *op, int64_t number)
{
    cw_symbol word = cw_symbols_add(&records->symbols, "rdma");
    cw_counter *counter = add(records, CW_COUNTER, op);
    counter->name = word;
    counter->count = number;
    counter->sum_bits = counter->max_bits = cw_real_bits(1.5);
    cw_loss *loss = add(records, CW_LOSS, op);
    loss->source = 1;
    loss->reason = word;
    loss->count = number;
    cw_reported *figure = add(records, CW_REPORTED, op);
    figure->start_ns = CW_NULL;
    figure->metric = number % CW_METRIC_COUNT;
    figure->group = op->group;
    figure->type = op->type;
    figure->link = word;
    figure->step = figure->peer = figure->place = figure->count = 1;
    figure->bytes = figure->total_ns = figure->shortest_ns = figure->longest_ns = 1000;
    cw_route *route = add(records, CW_ROUTE, op);
    route->group = op->group;
    route->part = number % (CW_ROUTE_CONNECTION + 1);
    route->local_rank = op->rank % 2;
    route->peer = 1 - route->local_rank;
    route->link = word;
    route->first_channel = 0;
    route->channel_mask = route->channels = 1;
    route->size = 2;
    cw_progress *progress = add(records, CW_PROGRESS, op);
    progress->group = op->group;
    progress->enqueued = progress->started = progress->completed = op->seq;
}

cw_records cw_fuzz_sample(uint64_t shape)
{
    cw_sim_options options = options_of(shape);
    collector into = {.output = {.record = collect, .advance = advance}};
    cw_fuzz_ok(cw_sim_check(&options));
    cw_fuzz_ok(cw_sim_run(&options, &(cw_sim_output *){&into.output}, 1, NULL));
    const cw_array *ops = &into.records.of[CW_OP];
    for (size_t i = 0; i < CW_METRIC_COUNT; i++)
        add_rare_kinds(&into.records, CW_AT(ops, cw_op, i % ops->count), (int64_t)i);
    return into.records;
}

void cw_fuzz_plain_block(const cw_records *records, cw_array *bytes)
{
    cw_array block = {0};
    cw_records_encode(records, &block);
    const uint8_t *header = block.items;
    cw_array_append(bytes, (uint8_t[]){header[0], 0}, 2);
    if (header[1])
        cw_fuzz_ok(cw_decompress(header + 2, block.count - 2, CW_MAX_BLOCK_SIZE, bytes));
    else
        cw_array_append(bytes, header + 2, block.count - 2);
    cw_array_free(&block);
}
