#include "aggregator/views/advice/advice.h"

#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/views/advice/acceptance.h"
#include "aggregator/views/counters/findings.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/links/references.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/scan.h"
#include "aggregator/views/values.h"

static const cw_column columns[] = {
    {"rule", CW_VALUE_TEXT, "",
     "bandwidth, byte_alignment, retransmission, relay_and_retry, small_packets, "
     "bandwidth_contention or below_acceptance; from RapidsMPF's counters spilling, "
     "reservation_timeouts, overbooking, "
     "host_receives, uneven_shuffle_receives or uneven_shuffle_sends"},
    {"class", CW_VALUE_TEXT, "", "the links that it is about: sdma inside a node, rdma between"},
    {"status", CW_VALUE_TEXT, "", "found, clear, no_data, or info for a description"},
    {"ranks", CW_VALUE_LIST, "", "where it was found"},
    {"cost_ms", CW_VALUE_REAL, "ms", "an upper estimate of the time lost on the worst rank"},
    {"cost_rank", CW_VALUE_INT, "", "that rank"},
    {"cost_percent", CW_VALUE_REAL, "%", "the cost over that rank's time in operations"},
    {"evidence", CW_VALUE_TEXT, "", "what the data shows, or what it lacks"},
    {"cost", CW_VALUE_TEXT, "", "how the cost is estimated"},
    {"suggestion", CW_VALUE_TEXT, "", "what to try, or how to capture what is missing"},
    {"figures", CW_VALUE_OBJECT, "", "the numbers of the evidence", true},
    {"operators", CW_VALUE_LIST, "", "the five costliest cases"},
};

static const cw_parameter counters_parameter = {
    "counters", NULL, "only the rules about counters, which read no events"};

enum {
    CASE_FIELDS = 9
};

typedef struct {
    cw_advice_facts facts;
    cw_references references;
    cw_raw_scan scan;
} gatherer;

static void note_hardware(cw_advice_facts *facts, cw_symbol link)
{
    if (link == cw_symbol_of("hccs") || link == cw_symbol_of("sio"))
        facts->hardware = CW_HARDWARE_ASCEND;
    else if (link == cw_symbol_of("nvlink"))
        facts->hardware = CW_HARDWARE_NVIDIA;
}

/* A rank that times no transfers at all has unknown bandwidths, and is left out. */
static void add_rank(cw_advice_facts *facts, const cw_map *loads, int64_t rank)
{
    const cw_link_load *of_class[CW_LINK_RDMA + 1] = {0};
    bool is_timed = false;
    for (cw_link_class each = CW_LINK_SDMA; each <= CW_LINK_RDMA; each++) {
        of_class[each] =
            cw_map_find(loads, (int64_t[]){rank, cw_symbol_of(cw_link_class_name(each))});
        facts->has_traffic[each] |= of_class[each] != NULL;
        is_timed |= of_class[each] && of_class[each]->time_ns != CW_NULL;
    }
    for (cw_link_class each = CW_LINK_SDMA; each <= CW_LINK_RDMA && is_timed; each++) {
        if (!of_class[each] || of_class[each]->time_ns != CW_NULL)
            cw_spread_add(&facts->spreads[each], of_class[each], cw_elapsed_of(facts, rank));
    }
}

static void add_rollups(gatherer *g, cw_summary *summary, int64_t band)
{
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        cw_rank_elapsed *sum = cw_map_insert(&g->facts.elapsed, &total->rank, NULL);
        sum->elapsed_ns = cw_sum(sum->elapsed_ns, total->elapsed_ns);
        g->facts.longest_ns = cw_max(g->facts.longest_ns, total->longest_ns);
    }
    cw_map_sort(&summary->links);
    CW_EACH (const cw_link_total, total, &summary->links.items)
        note_hardware(&g->facts, total->link);
    cw_map loads = CW_MAP(cw_link_load, 2);
    cw_add_link_loads(&summary->links.items, &g->references, true, &loads);
    for (int i = 0; i < CW_BAND_RANKS; i++)
        add_rank(&g->facts, &loads, band * CW_BAND_RANKS + i);
    cw_map_free(&loads);
}

/* Rollups show transfers. They do not show flags, which only profilers and events files can have.
 */
static bool is_worth_reading(const cw_catalog *catalog, const cw_summary *summary)
{
    CW_EACH (const cw_link_total, total, &summary->links.items) {
        if (total->count != CW_NULL && cw_link_class_name(cw_link_class_of(total->link)))
            return true;
    }
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        int64_t origin = ((cw_rank *)cw_map_find(&catalog->ranks, &total->rank))->op_origin;
        if (origin == CW_ORIGIN_FILE || cw_origin_is_profile(origin))
            return true;
    }
    return false;
}

static cw_error *see_op(void *advisor, const cw_resolved_op *resolved)
{
    cw_advisor_add_op(advisor, resolved);
    return NULL;
}

static cw_error *see_record(void *advisor, cw_kind kind, const void *record,
                            const cw_symbols *symbols)
{
    const cw_compute *kernel = record;
    if (kind == CW_COMPUTE)
        cw_advisor_add_kernel(advisor, kernel, cw_symbols_text(symbols, kernel->name));
    return NULL;
}

static cw_error *end_window(void *advisor)
{
    cw_advisor_forget_kernels(advisor);
    return NULL;
}

static cw_error *gather_band(cw_request *request, cw_summary *summary, void *context)
{
    gatherer *g = context;
    const cw_op_total *ops = summary->ops.items.items;
    const cw_link_total *links = summary->links.items.items;
    if (!summary->ops.items.count && !summary->links.items.count)
        return NULL;
    int64_t band = cw_band_of(summary->ops.items.count ? ops->rank : links->rank);
    add_rollups(g, summary, band);
    if (!is_worth_reading(&request->data.catalog, summary))
        return NULL;
    if (!g->scan.dataset)
        CW_TRY(cw_scan_plan(&request->data, &request->filter, false, &g->scan));
    g->facts.is_partial = cw_scan_is_partial(&g->scan);
    return cw_scan_band(&g->scan, band,
                        &(cw_op_visitor){.op = see_op,
                                         .window_done = end_window,
                                         .record = see_record,
                                         .context = &g->facts.advisor});
}

/* Returns the name, which the caller frees after the fields. */
static char *describe_case(const cw_case *found, const cw_symbols *symbols,
                           cw_value fields[CASE_FIELDS])
{
    const cw_op *op = &found->op;
    const cw_op_traffic *traffic = &found->traffic;
    char *name = cw_op_name(symbols, op->name, op->type, op->seq);
    fields[0] = cw_keyed("name", cw_text(name));
    fields[1] = cw_keyed("rank", cw_int(op->rank));
    fields[2] = cw_keyed("group", cw_word(symbols, op->group));
    fields[3] = cw_keyed("seq", cw_int(op->seq));
    fields[4] = cw_keyed("step", cw_int(op->step));
    fields[5] = cw_keyed("size_mb", cw_mb(traffic->bytes ? traffic->bytes : CW_NULL));
    fields[6] = cw_keyed("time_ms", cw_ms(traffic->time_ns));
    fields[7] = cw_keyed("bandwidth_gb_s",
                         cw_real(cw_double(traffic->timed_bytes) / cw_double(traffic->time_ns)));
    fields[8] = cw_keyed("cost_ms", cw_ms(found->cost_ns));
    return name;
}

static int by_number(const void *left, const void *right)
{
    return cw_compare(((const cw_value *)left)->integer, ((const cw_value *)right)->integer);
}

/* Frees the advice. */
static cw_error *write_advice(cw_request *request, const cw_symbols *symbols, cw_advice advice)
{
    static const char *const statuses[] = {"info", "found", "clear", "no_data"};
    const cw_finding *finding = advice.finding ? advice.finding : &(cw_finding){0};
    cw_array ranks = {0};
    CW_EACH (const cw_rank_cost, rank, &finding->ranks.items)
        *CW_PUSH(&ranks, cw_value) = cw_int(rank->rank);
    cw_array_sort(&ranks, sizeof(cw_value), by_number);
    size_t count = (size_t)cw_min(finding->cases, CW_KEPT_CASES);
    cw_value fields[CW_KEPT_CASES][CASE_FIELDS], cases[CW_KEPT_CASES];
    char *names[CW_KEPT_CASES];
    for (size_t i = 0; i < count; i++) {
        names[i] = describe_case(&finding->worst[i], symbols, fields[i]);
        cases[i] = cw_object(fields[i], CASE_FIELDS);
    }
    cw_error *error = CW_ROW(
        request, columns, cw_text(advice.rule), cw_text(cw_link_class_name(advice.link_class)),
        cw_text(statuses[advice.status]), cw_list(ranks.items, ranks.count),
        cw_ms(advice.cost.cost_ns), cw_int(advice.cost.rank), cw_real(advice.cost_percent),
        cw_text(advice.evidence), cw_text(advice.cost_text), cw_text(advice.suggestion),
        cw_object(advice.figures.items, advice.figures.count), cw_list(cases, count));
    for (size_t i = 0; i < count; i++)
        free(names[i]);
    cw_array_free(&ranks);
    cw_advice_free(&advice);
    return error;
}

static cw_error *write_caseless(void *request, cw_advice advice)
{
    return write_advice(request, NULL, advice);
}

static cw_error *write_rows(cw_request *request, cw_advice_facts *facts)
{
    const cw_symbols *symbols = &facts->advisor.symbols;
    CW_TRY(cw_advise_on_counters(request, write_caseless, request));
    if (facts->advisor.has_hccl_names)
        facts->hardware = CW_HARDWARE_ASCEND;
    bool is_described = false;
    for (cw_link_class each = CW_LINK_SDMA; each <= CW_LINK_RDMA; each++) {
        if (cw_spread_has_traffic(&facts->spreads[each])) {
            CW_TRY(write_advice(request, symbols, cw_describe_bandwidth(facts, each)));
            is_described = true;
        }
    }
    if (!is_described)
        CW_TRY(write_advice(request, symbols, cw_describe_bandwidth(facts, CW_LINK_UNKNOWN)));
    for (cw_rule rule = 0; rule < CW_RULE_COUNT; rule++)
        CW_TRY(write_advice(request, symbols, cw_describe_rule(facts, rule)));
    return NULL;
}

static cw_error *list_advice(cw_request *request)
{
    bool only_counters;
    CW_TRY(cw_request_switch(request, counters_parameter.name, &only_counters));
    if (only_counters)
        return cw_advise_on_counters(request, write_caseless, request);
    gatherer g = {.facts = {.longest_ns = CW_NULL, .elapsed = CW_MAP(cw_rank_elapsed, 1)}};
    cw_advisor_init(&g.facts.advisor, &g.references);
    cw_error *error = cw_read_references(request, &g.references);
    if (!error)
        error = cw_request_each_band(request, &request->filter, CW_WANT_OPS | CW_WANT_LINKS,
                                     gather_band, &g);
    if (!error)
        error = write_rows(request, &g.facts);
    if (!error)
        error = cw_advise_on_acceptance(request, &g.facts, write_advice);
    if (!error && g.facts.is_partial)
        error = cw_request_note(request, "%s",
                                cw_scan_caveat(&g.scan, "all rules but 'bandwidth'").text);
    cw_advisor_free(&g.facts.advisor);
    cw_map_free(&g.facts.elapsed);
    cw_array_free(&g.references.set);
    return error;
}

const cw_view cw_advice_view = {
    .name = "advice",
    .summary = "what slows the links down, what it costs and what to try",
    .example = "commwatch advice llama --step 7 --reference hccs=28,rdma=25",
    .layout = CW_LAYOUT_FINDINGS,
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &cw_reference_parameter, &cw_reference_system_parameter,
                  &counters_parameter),
    CW_COLUMNS(columns),
    .run = list_advice,
};
