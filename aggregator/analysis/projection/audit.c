#include "aggregator/analysis/projection/audit.h"

#include <string.h>

#include "common/memory.h"

typedef struct {
    cw_symbol host;
    int64_t ranks;
} host_load;

typedef struct {
    cw_symbol group;
    cw_reach reach; /* No nodes unless every member's host is known. */
    int64_t ranks_per_node;
    bool has_devices;
} group_shape;

typedef struct {
    int64_t rank;
    int64_t busy_until_ns;
} rank_state;

typedef struct {
    cw_symbol group, type;
    int64_t size_class, rank;
    int64_t calls;
    double excess_ns;
} rank_share;

/* An operation whose window has not ended. */
typedef struct {
    cw_op op;
    cw_reach reach;
    int64_t measured_nodes;
    int64_t transit_ns;
    double expected_ns; /* NaN if it only takes up the links. */
} call;

void cw_audit_init(cw_audit *audit, const cw_catalog *catalog, const cw_bench_system *system)
{
    *audit = (cw_audit){
        .classes = CW_MAP(cw_call_class, 3),
        .catalog = catalog,
        .groups = CW_MAP(group_shape, 1),
        .hosts = CW_MAP(host_load, 1),
        .ranks = CW_MAP(rank_state, 1),
        .costs = CW_MAP(rank_share, 4),
    };
    cw_yardstick_init(&audit->yardstick, system);
    CW_EACH (const cw_rank, rank, &catalog->ranks.items) {
        cw_symbol host = cw_catalog_process(catalog, rank->rank).host;
        ((host_load *)cw_map_insert(&audit->hosts, &host, NULL))->ranks++;
    }
}

void cw_audit_free(cw_audit *audit)
{
    cw_map_free(&audit->classes);
    cw_symbols_free(&audit->symbols);
    cw_yardstick_free(&audit->yardstick);
    cw_map_free(&audit->groups);
    cw_map_free(&audit->hosts);
    cw_map_free(&audit->ranks);
    cw_map_free(&audit->costs);
    cw_array_free(&audit->waiting);
}

static group_shape shape_of(cw_audit *audit, const cw_group *group)
{
    bool is_new;
    group_shape *shape = cw_map_insert(&audit->groups, &group->group, &is_new);
    if (!is_new || (int64_t)group->members.count != group->size)
        return *shape;
    cw_map hosts = CW_MAP(host_load, 1);
    CW_EACH (const int64_t, rank, &group->members) {
        cw_process process = cw_catalog_process(audit->catalog, *rank);
        const host_load *load = cw_map_find(&audit->hosts, &process.host);
        cw_map_insert(&hosts, &process.host, NULL);
        shape->ranks_per_node = cw_max(shape->ranks_per_node, load ? load->ranks : 0);
        shape->has_devices |= process.device != CW_NULL || process.device_uuid != CW_NULL;
    }
    if (!cw_map_find(&hosts, &(cw_symbol){CW_NULL}))
        shape->reach = (cw_reach){(int64_t)hosts.items.count, group->size};
    cw_map_free(&hosts);
    return *shape;
}

static bool is_named(const cw_resolved_op *resolved, const char *prefix)
{
    const char *name = cw_symbols_text(resolved->symbols, resolved->op->name);
    return name && !strncmp(name, prefix, strlen(prefix));
}

/* No suite measures gloo. MPI does not say whether a buffer lies on a device. And where it makes
 * progress only inside its calls, a non-blocking one's transit includes the job's own work. */
static bool has_a_benchmark(const cw_resolved_op *resolved, const group_shape *shape)
{
    if (is_named(resolved, "gloo") || cw_has_flag(resolved->op->flags, CW_RUN_BY_HOST))
        return false;
    if (is_named(resolved, "MPI_") && (shape->has_devices || is_named(resolved, "MPI_I")))
        return false;
    return shape->reach.ranks > 1;
}

static cw_symbol benchmark_dtype(cw_symbol dtype)
{
    static const char *const names[][2] = {
        {"float16", "half"}, {"float32", "float"}, {"float64", "double"}};
    for (size_t i = 0; i < CW_COUNT(names); i++) {
        if (dtype == cw_symbol_of(names[i][0]))
            return cw_symbol_of(names[i][1]);
    }
    return dtype;
}

/* Sets what the call should have taken, or returns why nothing says. */
static cw_uncompared expect(cw_audit *audit, const cw_resolved_op *resolved, call *made)
{
    const cw_op *op = resolved->op;
    if (op->bytes <= 0 || made->transit_ns <= 0)
        return CW_UNCOMPARED_TRANSIT;
    group_shape shape = resolved->group ? shape_of(audit, resolved->group) : (group_shape){0};
    if (!shape.reach.nodes)
        return CW_UNCOMPARED_HOSTS;
    bool is_mpi = is_named(resolved, "MPI_");
    if (!has_a_benchmark(resolved, &shape))
        return CW_UNCOMPARED_UNMEASURED;
    cw_call_kind kind = {
        .type = op->type,
        .dtype = benchmark_dtype(op->dtype),
        .reach = shape.reach,
        .ranks_per_node = shape.ranks_per_node,
        .is_mpi = is_mpi,
        .memory = is_mpi ? CW_BENCH_HOST_MEMORY : CW_BENCH_ACCELERATOR,
    };
    made->reach = shape.reach;
    made->expected_ns =
        1e9 * cw_yardstick_seconds(&audit->yardstick, &kind, op->bytes, &made->measured_nodes);
    if (!isnan(made->expected_ns))
        return CW_UNCOMPARED_REASONS;
    if (op->bytes > audit->unmeasured_bytes) {
        audit->unmeasured = kind;
        audit->unmeasured_bytes = op->bytes;
        cw_symbols_copy(&audit->symbols, resolved->symbols, op->type);
    }
    return CW_UNCOMPARED_UNMEASURED;
}

void cw_audit_add_op(cw_audit *audit, const cw_resolved_op *resolved)
{
    const cw_op *op = resolved->op;
    cw_op_type type = cw_op_type_of(op->type);
    if (cw_op_elapsed_ns(op) == CW_NULL || cw_op_type_is_p2p(type) || type == CW_BARRIER)
        return;
    call made = {*op, .transit_ns = resolved->split.transit_ns, .expected_ns = NAN};
    cw_uncompared reason = expect(audit, resolved, &made);
    *CW_PUSH(&audit->waiting, call) = made;
    if (reason != CW_UNCOMPARED_REASONS) {
        audit->uncompared[reason]++;
        return;
    }
    cw_symbols_copy(&audit->symbols, resolved->symbols, op->type);
    cw_symbols_copy(&audit->symbols, resolved->symbols, op->name);
    cw_symbols_copy(&audit->symbols, resolved->symbols, op->group);
}

static void count_call(cw_audit *audit, const call *c)
{
    const cw_op *op = &c->op;
    int64_t key[] = {op->group, op->type, 63 - __builtin_clzll((uint64_t)op->bytes), op->rank};
    cw_call_class *calls = cw_map_insert(&audit->classes, key, NULL);
    rank_share *share = cw_map_insert(&audit->costs, key, NULL);
    double transit_ns = (double)c->transit_ns, excess_ns = fmax(0, transit_ns - c->expected_ns);
    share->excess_ns += excess_ns;
    calls->calls = cw_max(calls->calls, ++share->calls);
    calls->reach = c->reach;
    calls->measured_nodes = c->measured_nodes;
    calls->slow += transit_ns > c->expected_ns * CW_AUDIT_PERCENT / 100 + 1e3 * CW_AUDIT_MARGIN_US;
    calls->bytes += (double)op->bytes;
    calls->transit_ns += transit_ns;
    calls->expected_ns += c->expected_ns;
    int64_t cost_ns = (int64_t)fmin(excess_ns, (double)CW_MAX_TIME_NS);
    if (!calls->count++ || cost_ns > calls->worst.cost_ns)
        calls->worst = (cw_case){*op, {op->bytes, op->bytes, c->transit_ns}, cost_ns};
}

static int by_rank_and_start(const void *left, const void *right)
{
    const cw_op *l = left, *r = right;
    return l->rank != r->rank ? cw_compare(l->rank, r->rank) : cw_compare(l->start_ns, r->start_ns);
}

void cw_audit_end_window(cw_audit *audit)
{
    cw_array_sort(&audit->waiting, sizeof(call), by_rank_and_start);
    CW_EACH (const call, c, &audit->waiting) {
        bool is_new;
        rank_state *rank = cw_map_insert(&audit->ranks, &c->op.rank, &is_new);
        const call *next = c + 1 != c_end && c[1].op.rank == c->op.rank ? c + 1 : NULL;
        bool is_shared = (!is_new && c->op.start_ns < rank->busy_until_ns) ||
                         (next && next->op.start_ns < c->op.end_ns);
        rank->busy_until_ns = is_new ? c->op.end_ns : cw_max(rank->busy_until_ns, c->op.end_ns);
        if (isnan(c->expected_ns))
            continue;
        if (is_shared && cw_op_is_placed(&c->op))
            audit->uncompared[CW_UNCOMPARED_CONCURRENT]++;
        else
            count_call(audit, c);
    }
    audit->waiting.count = 0;
}

bool cw_call_class_is_judged(const cw_call_class *calls)
{
    return calls->calls >= CW_AUDIT_LEAST_CALLS;
}

bool cw_call_class_falls_short(const cw_call_class *calls)
{
    return cw_call_class_is_judged(calls) && 2 * calls->slow > calls->count;
}

/* On one rank, on average. */
static double excess_of(const cw_call_class *calls)
{
    return (calls->transit_ns - calls->expected_ns) * (double)calls->calls / (double)calls->count;
}

static int by_cost(const void *left, const void *right)
{
    const cw_call_class *l = left, *r = right;
    const int orders[] = {
        cw_call_class_falls_short(r) - cw_call_class_falls_short(l),
        (excess_of(r) > excess_of(l)) - (excess_of(r) < excess_of(l)),
        cw_compare(l->worst.op.rank, r->worst.op.rank),
        cw_compare(l->worst.op.start_ns, r->worst.op.start_ns),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

cw_finding cw_audit_finding(cw_audit *audit)
{
    cw_finding finding = {.ranks = CW_MAP(cw_rank_cost, 1)};
    cw_array_sort(&audit->classes.items, sizeof(cw_call_class), by_cost);
    cw_map_reindex(&audit->classes);
    CW_EACH (const cw_call_class, calls, &audit->classes.items) {
        finding.examined += cw_call_class_is_judged(calls) ? calls->count : 0;
        if (cw_call_class_falls_short(calls) && finding.cases++ < CW_KEPT_CASES)
            finding.worst[finding.cases - 1] = calls->worst;
    }
    CW_EACH (const rank_share, share, &audit->costs.items) {
        if (!cw_call_class_falls_short(cw_map_find(&audit->classes, share)))
            continue;
        cw_rank_cost *cost = cw_map_insert(&finding.ranks, &share->rank, NULL);
        cost->cost_ns =
            cw_sum(cost->cost_ns, (int64_t)fmin(share->excess_ns, (double)CW_MAX_TIME_NS));
    }
    return finding;
}
