#include "aggregator/views/advice/acceptance.h"

#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/projection/audit.h"
#include "aggregator/data/bench_systems.h"
#include "aggregator/views/scan.h"
#include "aggregator/views/values.h"
#include "common/plural.h"

const cw_parameter cw_reference_system_parameter = {
    "system", "NAME",
    "whose benchmarks the collectives are held against; by default that of the job's hosts"};

static const char rule_name[] = "below_acceptance";

typedef struct {
    const cw_bench_system *system;
    cw_audit audit;
    cw_raw_scan scan;
} comparison;

static cw_error *see_op(void *audit, const cw_resolved_op *resolved)
{
    cw_audit_add_op(audit, resolved);
    return NULL;
}

static cw_error *end_window(void *audit)
{
    cw_audit_end_window(audit);
    return NULL;
}

static cw_error *compare_band(cw_request *request, cw_summary *summary, void *context)
{
    (void)request;
    comparison *c = context;
    if (!summary->ops.items.count)
        return NULL;
    int64_t band = cw_band_of(CW_AT(&summary->ops.items, cw_op_total, 0)->rank);
    cw_op_visitor visitor = {.op = see_op, .window_done = end_window, .context = &c->audit};
    CW_TRY(cw_scan_band(&c->scan, band, &visitor));
    return end_window(&c->audit);
}

static void add_figure(cw_advice *advice, const char *key, cw_value value)
{
    *CW_PUSH(&advice->figures, cw_value) = cw_keyed(key, value);
}

static cw_phrase reach_phrase(cw_reach reach)
{
    return cw_phrase_of("%ld ranks on %ld node%s", (long)reach.ranks, (long)reach.nodes,
                        cw_plural((uint64_t)reach.nodes));
}

/* The caller frees it. */
static char *describe_class(cw_advice *advice, const comparison *c, const cw_call_class *calls)
{
    const cw_symbols *symbols = &c->audit.symbols;
    double count = (double)calls->count, reached = 100 * calls->expected_ns / calls->transit_ns;
    add_figure(advice, "op", cw_word(symbols, calls->type));
    add_figure(advice, "group", cw_word(symbols, calls->group));
    add_figure(advice, "size_mb", cw_real(calls->bytes / count / 1e6));
    add_figure(advice, "transit_ms", cw_real(calls->transit_ns / count / 1e6));
    add_figure(advice, "acceptance_ms", cw_real(calls->expected_ns / count / 1e6));
    add_figure(advice, "acceptance_nodes", cw_int(calls->measured_nodes));
    add_figure(advice, "reached_percent", cw_real(reached));
    return cw_format(
        "%s of %s in group %s (%s) takes %s in transit, where the benchmarks of '%s' took %s%s. "
        "That is %.0f%% of their speed, over %ld calls.",
        cw_symbols_text(symbols, calls->type), cw_size_phrase(calls->bytes / count).text,
        cw_symbols_text(symbols, calls->group), reach_phrase(calls->reach).text,
        cw_time_phrase(calls->transit_ns / count).text, c->system->name,
        cw_time_phrase(calls->expected_ns / count).text,
        calls->measured_nodes == calls->reach.nodes
            ? ""
            : cw_phrase_of(" even on %ld nodes", (long)calls->measured_nodes).text,
        reached, (long)calls->calls);
}

static void describe_found(cw_advice *advice, const comparison *c, const cw_advice_facts *facts,
                           const cw_finding *finding)
{
    char *worst = describe_class(advice, c, c->audit.classes.items.items);
    long more = (long)finding->cases - 1;
    advice->evidence = cw_format(
        "%s Waiting for late ranks is not counted.%s", worst,
        more ? cw_phrase_of(" Other groups, types or sizes that fall short: %ld.", more).text : "");
    free(worst);
    advice->status = CW_ADVICE_FOUND;
    advice->finding = finding;
    advice->cost = cw_finding_cost(finding);
    if (!cw_scan_is_partial(&c->scan))
        advice->cost_percent = 100 * cw_double(advice->cost.cost_ns) /
                               cw_double(cw_elapsed_of(facts, advice->cost.rank));
    advice->cost_text =
        cw_format("Up to %s on rank %ld: the transit of these calls beyond the benchmarks' time. "
                  "Compute may hide some of it.",
                  cw_time_phrase((double)advice->cost.cost_ns).text, (long)advice->cost.rank);
    advice->suggestion = cw_format(
        "This blames no card. Run the benchmark again on these hosts, and 'commwatch bench "
        "compare' it with '%s'. If it is slow too, pairwise runs ('bench plan --pairs') find the "
        "host. If not, the job differs: hold its settings and versions in 'commwatch ranks --wide' "
        "against those in 'bench runs --wide', and look for compute or other jobs' traffic beside "
        "these calls.",
        c->system->name);
}

static void describe_clear(cw_advice *advice, const comparison *c, int64_t uncompared)
{
    const cw_call_class *worst = c->audit.classes.items.items;
    while (!cw_call_class_is_judged(worst))
        worst++;
    char *example = describe_class(advice, c, worst);
    advice->status = CW_ADVICE_CLEAR;
    advice->evidence = cw_format(
        "No kind of call usually takes over %g times as long as at acceptance. The costliest: %s%s",
        CW_AUDIT_PERCENT / 100.0, example,
        uncompared ? cw_phrase_of(" %ld operations could not be compared.", (long)uncompared).text
                   : "");
    free(example);
}

static void describe_unmeasured(cw_advice *advice, const comparison *c)
{
    const cw_audit *audit = &c->audit;
    const cw_call_kind *kind = &audit->unmeasured;
    if (!audit->unmeasured_bytes) {
        advice->evidence = cw_strdup(
            "No benchmark is like these calls: they are gloo's, or within one rank, or MPI's and "
            "non-blocking or with buffers that may lie on a device.");
        return;
    }
    advice->evidence = cw_format(
        "The benchmarks of '%s' have nothing like this job's collectives. Its largest is %s of %s "
        "in a group of %s, with %ld of the job's ranks on a node.",
        c->system->name, cw_symbols_text(&audit->symbols, kind->type),
        cw_size_phrase((double)audit->unmeasured_bytes).text, reach_phrase(kind->reach).text,
        (long)kind->ranks_per_node);
    advice->suggestion = cw_format(
        "Run that collective in that shape, over sizes that take it in, with %s. Then 'commwatch "
        "bench import' the log.",
        kind->is_mpi ? "'commwatch bench run'" : "nccl-tests or rccl-tests");
}

/* Gives the reason that came nearest to a comparison. */
static void describe_nothing(cw_advice *advice, const comparison *c)
{
    const int64_t *uncompared = c->audit.uncompared;
    if (c->audit.classes.items.count) {
        advice->evidence = cw_format("No group has %d comparable calls of one type and size.",
                                     CW_AUDIT_LEAST_CALLS);
    } else if (uncompared[CW_UNCOMPARED_CONCURRENT]) {
        advice->evidence = cw_strdup("Every comparable call shared its rank's links with another, "
                                     "which a benchmark's does not.");
    } else if (uncompared[CW_UNCOMPARED_UNMEASURED]) {
        describe_unmeasured(advice, c);
    } else if (uncompared[CW_UNCOMPARED_HOSTS]) {
        advice->evidence = cw_strdup("The source does not give the hosts of a group's members.");
        advice->suggestion = cw_strdup("Capture all ranks. In an events file, give each a host.");
    } else {
        advice->evidence = cw_strdup("The source does not give the size of a collective and its "
                                     "transit apart from waiting.");
        advice->suggestion = cw_strdup("Capture all ranks of a group, with their calls' bytes.");
    }
}

static cw_advice without_data(void)
{
    return (cw_advice){rule_name, CW_LINK_UNKNOWN,    CW_ADVICE_NO_DATA,
                       NULL,      {CW_NULL, CW_NULL}, NAN};
}

static cw_error *write_verdict(cw_request *request, comparison *c, const cw_advice_facts *facts,
                               cw_advice_writer *write)
{
    cw_finding finding = cw_audit_finding(&c->audit);
    cw_advice advice = without_data();
    int64_t uncompared = 0;
    for (size_t i = 0; i < CW_UNCOMPARED_REASONS; i++)
        uncompared += c->audit.uncompared[i];
    add_figure(&advice, "system", cw_text(c->system->name));
    add_figure(&advice, "examined", cw_int(finding.examined));
    add_figure(&advice, "not_compared", cw_int(uncompared));
    if (finding.cases)
        describe_found(&advice, c, facts, &finding);
    else if (finding.examined)
        describe_clear(&advice, c, uncompared);
    else
        describe_nothing(&advice, c);
    cw_error *error = write(request, &c->audit.symbols, advice);
    cw_map_free(&finding.ranks);
    if (error || facts->is_partial || !cw_scan_is_partial(&c->scan))
        return error;
    return cw_request_note(request, "%s",
                           cw_scan_caveat(&c->scan, "the comparisons with acceptance").text);
}

static cw_error *compare(cw_request *request, const cw_bench_system *system,
                         const cw_advice_facts *facts, cw_advice_writer *write)
{
    comparison c = {system};
    cw_audit_init(&c.audit, &request->data.catalog, system);
    cw_error *error = cw_scan_plan(&request->data, &request->filter, false, &c.scan);
    if (!error)
        error = cw_request_each_band(request, &request->filter, CW_WANT_OPS, compare_band, &c);
    if (!error)
        error = write_verdict(request, &c, facts, write);
    cw_audit_free(&c.audit);
    return error;
}

static cw_error *find_system(cw_request *request, cw_bench_system *system)
{
    const char *name = cw_query_argument(request->query, cw_reference_system_parameter.name);
    if (name)
        return cw_bench_system_load(request->reader, name, system);
    const cw_catalog *catalog = &request->data.catalog;
    cw_symbols distinct = {0};
    cw_array hosts = {0};
    CW_EACH (const cw_process, process, &catalog->processes.items)
        cw_symbols_copy(&distinct, &catalog->symbols, process->host);
    cw_symbols_list(&distinct, &hosts);
    cw_error *error = cw_bench_system_of_hosts(request->reader, &hosts, system);
    cw_array_free(&hosts);
    cw_symbols_free(&distinct);
    return error;
}

static cw_error *write_no_system(cw_request *request, cw_advice_writer *write)
{
    cw_symbols texts = {0};
    cw_array names = {0};
    cw_error *error = cw_bench_system_names(request->reader, &texts, &names);
    if (!error && names.count) {
        cw_advice advice = without_data();
        advice.evidence = cw_strdup("No system's benchmarks ran on most of this job's hosts.");
        advice.suggestion =
            cw_strdup("If one of 'commwatch bench systems' has the same hardware, name it with "
                      "--system.");
        error = write(request, &texts, advice);
    }
    cw_array_free(&names);
    cw_symbols_free(&texts);
    return error;
}

cw_error *cw_advise_on_acceptance(cw_request *request, const cw_advice_facts *facts,
                                  cw_advice_writer *write)
{
    cw_bench_system system = {0};
    cw_error *error = find_system(request, &system);
    if (!error)
        error =
            system.name ? compare(request, &system, facts, write) : write_no_system(request, write);
    cw_bench_system_free(&system);
    return error;
}
