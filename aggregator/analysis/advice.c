#include "aggregator/analysis/advice.h"

#include <string.h>

typedef struct {
    int64_t start_ns, end_ns;
} span;

typedef struct {
    int64_t rank;
    cw_array matmuls; /* span, in order and apart. */
    bool has_kernels, has_sdma;
} rank_state;

void cw_advisor_init(cw_advisor *advisor, const cw_references *references)
{
    *advisor = (cw_advisor){.references = references,
                            .lowest_limit = NAN,
                            .highest_limit = NAN,
                            .ranks = CW_MAP(rank_state, 1)};
    for (int rule = 0; rule < CW_RULE_COUNT; rule++)
        advisor->findings[rule] = (cw_finding){
            .time_ns = CW_NULL, .timed_bytes = CW_NULL, .ranks = CW_MAP(cw_rank_cost, 1)};
}

void cw_advisor_free(cw_advisor *advisor)
{
    for (int rule = 0; rule < CW_RULE_COUNT; rule++)
        cw_map_free(&advisor->findings[rule].ranks);
    CW_EACH (rank_state, rank, &advisor->ranks.items)
        cw_array_free(&rank->matmuls);
    cw_map_free(&advisor->ranks);
    cw_symbols_free(&advisor->symbols);
}

static span *last_matmul(const rank_state *rank)
{
    return rank->matmuls.count ? CW_AT(&rank->matmuls, span, rank->matmuls.count - 1) : NULL;
}

void cw_advisor_add_kernel(cw_advisor *advisor, const cw_compute *kernel, const char *name)
{
    if (!name || kernel->form > CW_COMPUTE_KERNEL)
        return;
    rank_state *rank = cw_map_insert(&advisor->ranks, &kernel->rank, NULL);
    rank->has_kernels = true;
    if (!strcasestr(name, "matmul"))
        return;
    advisor->matmuls++;
    span *last = last_matmul(rank);
    if (last && kernel->start_ns <= last->end_ns)
        last->end_ns = cw_max(last->end_ns, kernel->end_ns);
    else
        *CW_PUSH(&rank->matmuls, span) = (span){kernel->start_ns, kernel->end_ns};
}

/* An operation to come that meets any of them meets the last. */
void cw_advisor_forget_kernels(cw_advisor *advisor)
{
    CW_EACH (rank_state, rank, &advisor->ranks.items) {
        if (rank->matmuls.count > 1) {
            span last = *last_matmul(rank);
            cw_array_free(&rank->matmuls);
            *CW_PUSH(&rank->matmuls, span) = last;
        }
    }
}

/* Touching counts. */
static bool meets_matmul(const rank_state *rank, const cw_op *op)
{
    const span *matmuls = rank->matmuls.items;
    size_t low = 0, high = rank->matmuls.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (matmuls[middle].start_ns <= op->end_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low && matmuls[low - 1].end_ns >= op->start_ns;
}

static bool is_worse(const cw_case *a, const cw_case *b)
{
    if (a->cost_ns != b->cost_ns)
        return a->cost_ns > b->cost_ns;
    return a->op.rank != b->op.rank ? a->op.rank < b->op.rank : a->op.start_ns < b->op.start_ns;
}

static void add_case(cw_advisor *advisor, cw_rule rule, const cw_resolved_op *resolved,
                     const cw_op_traffic *traffic, int64_t cost_ns)
{
    cw_finding *finding = &advisor->findings[rule];
    finding->time_ns = cw_sum(finding->time_ns, traffic->time_ns);
    finding->timed_bytes = cw_sum(finding->timed_bytes, traffic->timed_bytes);
    bool added;
    cw_rank_cost *rank = cw_map_insert(&finding->ranks, &resolved->op->rank, &added);
    rank->cost_ns = added ? cost_ns : cw_sum(rank->cost_ns, cost_ns);

    cw_case found = {*resolved->op, *traffic, cost_ns};
    int64_t place = cw_min(finding->cases++, CW_KEPT_CASES);
    for (; place > 0 && is_worse(&found, &finding->worst[place - 1]); place--) {
        if (place < CW_KEPT_CASES)
            finding->worst[place] = finding->worst[place - 1];
    }
    if (place < CW_KEPT_CASES) {
        finding->worst[place] = found;
        cw_symbols_copy_row(&advisor->symbols, resolved->symbols, cw_kind_schema(CW_OP), &found.op);
    }
}

/* A case whose cost is its time beyond what the references allow. */
static void add_slow_case(cw_advisor *advisor, cw_rule rule, const cw_resolved_op *resolved,
                          const cw_op_traffic *traffic)
{
    add_case(advisor, rule, resolved, traffic, cw_traffic_excess_ns(traffic, traffic->ideal_ns));
}

static bool is_misaligned(int64_t packet_bytes)
{
    return packet_bytes > CW_ALIGNMENT_BYTES && packet_bytes % CW_ALIGNMENT_BYTES;
}

static void check_alignment(cw_advisor *advisor, const cw_resolved_op *resolved,
                            const cw_op_traffic *sdma)
{
    if (sdma->packet_bytes == CW_NULL)
        return;
    advisor->findings[CW_RULE_ALIGNMENT].examined++;
    cw_op_traffic misaligned =
        cw_op_traffic_of(resolved, CW_LINK_SDMA, is_misaligned, advisor->references);
    if (misaligned.bytes)
        add_slow_case(advisor, CW_RULE_ALIGNMENT, resolved, &misaligned);
}

/* If any member was quick, the others' time was spent waiting for it and not on the network. */
static void check_retransmission(cw_advisor *advisor, const cw_resolved_op *resolved,
                                 const cw_op_traffic *rdma)
{
    if (rdma->time_ns == CW_NULL)
        return;
    advisor->findings[CW_RULE_RETRANSMISSION].examined++;
    int64_t shortest_ns = cw_min(resolved->op->end_ns - resolved->op->start_ns,
                                 resolved->match ? resolved->match->shortest_ns : CW_NULL);
    if (shortest_ns >= CW_RETRANSMISSION_NS && rdma->time_ns > CW_RETRANSMISSION_NS)
        add_slow_case(advisor, CW_RULE_RETRANSMISSION, resolved, rdma);
}

static void check_flags(cw_advisor *advisor, const cw_resolved_op *resolved,
                        const cw_op_traffic *rdma)
{
    const cw_op *op = resolved->op;
    advisor->findings[CW_RULE_RELAY_RETRY].examined +=
        cw_has_flag(op->flags, CW_STATES_RETRIES | CW_RELAYED | CW_RETRIED);
    advisor->relayed += cw_has_flag(op->flags, CW_RELAYED);
    advisor->retried += cw_has_flag(op->flags, CW_RETRIED);
    if (cw_has_flag(op->flags, CW_RELAYED | CW_RETRIED))
        add_case(advisor, CW_RULE_RELAY_RETRY, resolved, rdma, op->end_ns - op->start_ns);
}

static void check_size(cw_advisor *advisor, cw_rule rule, const cw_resolved_op *resolved,
                       const cw_op_traffic *traffic, int64_t least_bytes)
{
    advisor->findings[rule].examined += traffic->bytes > 0;
    if (traffic->bytes > 0 && traffic->bytes < least_bytes)
        add_slow_case(advisor, rule, resolved, traffic);
}

/* The vendor's rule holds every link inside a node to the reference of HCCS. */
static double contention_reference(const cw_references *references, cw_symbol link)
{
    double set = cw_reference_set_for(references, link);
    return isnan(set) ? cw_reference_of(references, cw_symbol_of("hccs")) : set;
}

static void check_contention(cw_advisor *advisor, const cw_resolved_op *resolved,
                             const cw_op_traffic *sdma)
{
    if (sdma->timed_bytes <= 0)
        return;
    rank_state *rank = cw_map_insert(&advisor->ranks, &resolved->op->rank, NULL);
    rank->has_sdma = true;
    if (!meets_matmul(rank, resolved->op)) {
        if (rank->has_kernels) {
            advisor->apart_bytes = cw_sum(advisor->apart_bytes, sdma->timed_bytes);
            advisor->apart_ns = cw_sum(advisor->apart_ns, sdma->time_ns);
        }
        return;
    }
    advisor->findings[CW_RULE_CONTENTION].examined++;
    double reference = contention_reference(advisor->references, sdma->link);
    double bytes = (double)sdma->timed_bytes, limit = reference * CW_CONTENTION_PERCENT / 100;
    advisor->lowest_limit = fmin(advisor->lowest_limit, limit);
    advisor->highest_limit = fmax(advisor->highest_limit, limit);
    if (100 * bytes < CW_CONTENTION_PERCENT * reference * (double)sdma->time_ns)
        add_case(advisor, CW_RULE_CONTENTION, resolved, sdma,
                 cw_traffic_excess_ns(sdma, bytes / reference));
}

void cw_advisor_add_op(cw_advisor *advisor, const cw_resolved_op *resolved)
{
    if (resolved->op->end_ns == CW_NULL)
        return;
    const char *name = cw_symbols_text(resolved->symbols, resolved->op->name);
    advisor->has_hccl_names |= name && strncmp(name, "hcom_", strlen("hcom_")) == 0;
    cw_op_traffic sdma = cw_op_traffic_of(resolved, CW_LINK_SDMA, NULL, advisor->references);
    cw_op_traffic rdma = cw_op_traffic_of(resolved, CW_LINK_RDMA, NULL, advisor->references);
    check_alignment(advisor, resolved, &sdma);
    check_retransmission(advisor, resolved, &rdma);
    check_flags(advisor, resolved, &rdma);
    check_size(advisor, CW_RULE_SMALL_SDMA, resolved, &sdma, CW_SMALL_SDMA_BYTES);
    check_size(advisor, CW_RULE_SMALL_RDMA, resolved, &rdma, CW_SMALL_RDMA_BYTES);
    check_contention(advisor, resolved, &sdma);
}

int64_t cw_advisor_count_ranks(const cw_advisor *advisor, bool with_kernels)
{
    int64_t count = 0;
    CW_EACH (const rank_state, rank, &advisor->ranks.items)
        count += rank->has_sdma && rank->has_kernels == with_kernels;
    return count;
}

bool cw_rule_fires(const cw_advisor *advisor, cw_rule rule)
{
    const cw_finding *finding = &advisor->findings[rule];
    bool is_by_share = rule == CW_RULE_SMALL_SDMA || rule == CW_RULE_SMALL_RDMA;
    return 100 * finding->cases > (is_by_share ? CW_SMALL_PERCENT * finding->examined : 0);
}

cw_rank_cost cw_finding_cost(const cw_finding *finding)
{
    cw_rank_cost worst = {CW_NULL, CW_NULL};
    CW_EACH (const cw_rank_cost, rank, &finding->ranks.items) {
        if (rank->cost_ns > worst.cost_ns ||
            (rank->cost_ns == worst.cost_ns && rank->rank < worst.rank))
            worst = *rank;
    }
    return worst;
}
