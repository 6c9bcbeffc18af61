#include "tests/simulator/truth.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/memory.h"
#include "proto/op_types.h"
#include "tests/simulator/verdicts.h"

/* Where the number of a rank's running computes or operations changes. */
typedef struct {
    int64_t time_ns;
    int computes;
    int operations;
} edge;

typedef struct {
    int64_t counts[CW_OTHER_TYPE];
    int64_t elapsed_ns[CW_OTHER_TYPE];
    int64_t transit_ns[CW_OTHER_TYPE];
    int64_t transfer_ns; /* The longest of the operation that comes next. */
    int64_t compute_ns;
    int64_t communication_ns;
    int64_t overlapped_ns;
    cw_array edges; /* Of the current step. */
} rank_truth;

typedef struct {
    int64_t src;
    int64_t dst;
    int64_t send_bytes;
    int64_t bytes;
    int64_t time_ns;
} pair_truth;

struct cw_sim_truth {
    const cw_sim_options *options;
    rank_truth *ranks;
    cw_map pairs;
    int64_t op_count;
    int64_t duration_ns;
};

cw_sim_truth *cw_sim_truth_new(const cw_sim_options *options)
{
    cw_sim_truth *truth = cw_alloc(sizeof *truth);
    truth->options = options;
    truth->ranks = cw_alloc(cw_sim_ranks(options) * sizeof(rank_truth));
    truth->pairs = CW_MAP(pair_truth, 2);
    return truth;
}

void cw_sim_truth_free(cw_sim_truth *truth)
{
    if (!truth)
        return;
    for (int64_t rank = 0; rank < cw_sim_ranks(truth->options); rank++)
        cw_array_free(&truth->ranks[rank].edges);
    cw_map_free(&truth->pairs);
    free(truth->ranks);
    free(truth);
}

static void add_span(rank_truth *rank, int64_t start_ns, int64_t end_ns, bool is_compute)
{
    *CW_PUSH(&rank->edges, edge) = (edge){start_ns, is_compute, !is_compute};
    *CW_PUSH(&rank->edges, edge) = (edge){end_ns, -is_compute, -!is_compute};
}

static int by_time(const void *a, const void *b)
{
    return cw_compare(((const edge *)a)->time_ns, ((const edge *)b)->time_ns);
}

static void sweep_step(rank_truth *rank)
{
    cw_array_sort(&rank->edges, sizeof(edge), by_time);
    edge running = {0};
    CW_EACH (const edge, next, &rank->edges) {
        int64_t passed_ns = next->time_ns - running.time_ns;
        rank->compute_ns += running.computes ? passed_ns : 0;
        rank->communication_ns += running.operations ? passed_ns : 0;
        rank->overlapped_ns += running.computes && running.operations ? passed_ns : 0;
        running = (edge){next->time_ns, running.computes + next->computes,
                         running.operations + next->operations};
    }
    rank->edges.count = 0;
}

static pair_truth *pair_of(cw_sim_truth *truth, int64_t src, int64_t dst)
{
    return cw_map_insert(&truth->pairs, (int64_t[]){src, dst}, NULL);
}

static void add_op(cw_sim_truth *truth, rank_truth *rank, const cw_op *op)
{
    cw_op_type type = cw_op_type_of(op->type);
    if (op->end_ns == CW_NULL)
        return;
    truth->op_count++;
    rank->counts[type]++;
    rank->elapsed_ns[type] += op->end_ns - op->start_ns;
    rank->transit_ns[type] += truth->options->transfers ? rank->transfer_ns : op->transit_ns;
    rank->transfer_ns = 0;
    add_span(rank, op->start_ns, op->end_ns, false);
    if (type == CW_SEND)
        pair_of(truth, op->rank, op->peer)->send_bytes += op->bytes;
}

static void add_transfer(cw_sim_truth *truth, rank_truth *rank, const cw_task *task)
{
    pair_truth *pair = pair_of(truth, task->rank, task->peer);
    rank->transfer_ns = cw_max(rank->transfer_ns, task->end_ns - task->start_ns);
    pair->bytes += task->bytes;
    pair->time_ns += task->end_ns - task->start_ns;
}

void cw_sim_truth_add(cw_sim_truth *truth, cw_kind kind, const void *record)
{
    const cw_record *head = record;
    rank_truth *rank = &truth->ranks[head->rank];
    if (kind == CW_OP) {
        add_op(truth, rank, record);
    } else if (kind == CW_TASK) {
        add_transfer(truth, rank, record);
    } else if (kind == CW_COMPUTE) {
        add_span(rank, head->start_ns, ((const cw_compute *)record)->end_ns, true);
    } else if (kind == CW_STEP) {
        sweep_step(rank);
        truth->duration_ns = cw_max(truth->duration_ns, ((const cw_step *)record)->end_ns);
    }
}

static void write_rank(const cw_sim_truth *truth, int64_t index, FILE *out)
{
    const rank_truth *rank = &truth->ranks[index];
    fprintf(out,
            "{\"rank\":%" PRId64 ",\"host\":%" PRId64 ",\"compute_ns\":%" PRId64
            ",\"communication_ns\":%" PRId64 ",\"overlapped_ns\":%" PRId64 ",\"ops\":{",
            index, cw_sim_host_of(truth->options, index), rank->compute_ns, rank->communication_ns,
            rank->overlapped_ns);
    const char *comma = "";
    for (int type = 0; type < CW_OTHER_TYPE; type++) {
        if (!rank->counts[type])
            continue;
        fprintf(out,
                "%s\"%s\":{\"count\":%" PRId64 ",\"elapsed_ns\":%" PRId64 ",\"transit_ns\":%" PRId64
                ",\"wait_ns\":%" PRId64 "}",
                comma, cw_op_type_name((cw_op_type)type), rank->counts[type],
                rank->elapsed_ns[type], rank->transit_ns[type],
                rank->elapsed_ns[type] - rank->transit_ns[type]);
        comma = ",";
    }
    fputs("}}", out);
}

void cw_sim_truth_write(cw_sim_truth *truth, FILE *out)
{
    const cw_sim_options *options = truth->options;
    int64_t slow_rank = CW_NULL;
    CW_SIM_EACH_FAULT (fault, options)
        slow_rank = cw_or(slow_rank, fault->kind == CW_SIM_SLOW_RANK ? fault->rank : CW_NULL);
    if (slow_rank == CW_NULL)
        fputs("{\"slow_rank\":null", out);
    else
        fprintf(out, "{\"slow_rank\":%" PRId64, slow_rank);
    fprintf(out,
            ",\"steps\":%" PRId64 ",\"ops\":%" PRId64 ",\"duration_ns\":%" PRId64 ",\"faults\":",
            options->steps, truth->op_count, truth->duration_ns);
    cw_sim_write_verdicts(options, out);
    fputs(",\"ranks\":[", out);
    for (int64_t rank = 0; rank < cw_sim_ranks(options); rank++) {
        sweep_step(&truth->ranks[rank]); /* One that a stop left unfinished. */
        fputs(rank ? ",\n" : "\n", out);
        write_rank(truth, rank, out);
    }
    fputs("],\"pairs\":[", out);
    cw_map_sort(&truth->pairs);
    CW_EACH (const pair_truth, pair, &truth->pairs.items)
        fprintf(out,
                "%s\n{\"src\":%" PRId64 ",\"dst\":%" PRId64 ",\"send_bytes\":%" PRId64
                ",\"bytes\":%" PRId64 ",\"time_ns\":%" PRId64 "}",
                pair == truth->pairs.items.items ? "" : ",", pair->src, pair->dst, pair->send_bytes,
                pair->bytes, pair->time_ns);
    fputs("]}\n", out);
}
