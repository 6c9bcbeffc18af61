#include "aggregator/views/report/report.h"

#include <stdio.h>
#include <string.h>

#include "aggregator/analysis/overlap.h"
#include "aggregator/analysis/places.h"
#include "aggregator/data/select.h"
#include "aggregator/views/caveats.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/incidents/pointers.h"
#include "aggregator/views/values.h"
#include "common/plural.h"

enum {
    MINOR_LINK_BYTES = 1000000
};

static const cw_column columns[] = {
    {"section", CW_VALUE_TEXT, "", "the heading; the first is Verdict"},
    {"text", CW_VALUE_TEXT, "", "one finding, in words that may change between releases"},
    {"rank", CW_VALUE_INT, "", "the rank that it is about, if any"},
};

cw_phrase cw_rank_phrase(const cw_report *report, int64_t rank)
{
    cw_process process = cw_catalog_process(&report->prose.request->data.catalog, rank);
    const char *host = cw_request_text(report->prose.request, process.host).text;
    if (process.device == CW_NULL)
        return host ? cw_phrase_of("%ld (%s)", (long)rank, host) : cw_phrase_of("%ld", (long)rank);
    return cw_phrase_of("%ld (%s%sdevice %ld)", (long)rank, host ? host : "", host ? ", " : "",
                        (long)process.device);
}

static void describe_job(cw_report *report, const cw_op_total *all)
{
    const cw_catalog *catalog = &report->prose.request->data.catalog;
    cw_map hosts = CW_MAP(cw_symbol, 1);
    CW_EACH (const cw_process, process, &catalog->processes.items) {
        if (process->host != CW_NULL)
            cw_map_insert(&hosts, &process->host, NULL);
    }
    int64_t span_ns = 0;
    CW_EACH (const cw_activity, activity, &report->period.ranks.items)
        span_ns = cw_max(span_ns, cw_overlap_of(activity, catalog, true).span_ns);
    char where[48] = "";
    if (hosts.items.count)
        snprintf(where, sizeof where, " on %zu host%s", hosts.items.count,
                 cw_plural(hosts.items.count));
    size_t ranks = catalog->ranks.items.count, groups = catalog->groups.items.count;
    cw_prose_line(&report->prose, CW_NO_VALUE, "%zu rank%s%s, %zu group%s, %ld operations%s%s.",
                  ranks, cw_plural(ranks), where, groups, cw_plural(groups),
                  (long)cw_or(all->count, 0), span_ns ? " in " : "",
                  span_ns ? cw_time_phrase((double)span_ns).text : "");
    cw_map_free(&hosts);
    if (all->pending > 0)
        cw_prose_line(&report->prose, CW_NO_VALUE, "Operations that never ended: %ld.",
                      (long)all->pending);
    int64_t dropped = cw_catalog_dropped(catalog, CW_NULL);
    if (dropped)
        cw_prose_line(&report->prose, CW_NO_VALUE, "Records lost: %ld.", (long)dropped);
}

static int by_time(const void *left, const void *right)
{
    const cw_op_total *a = left, *b = right;
    return a->elapsed_ns != b->elapsed_ns ? cw_compare(b->elapsed_ns, a->elapsed_ns)
                                          : cw_compare(a->type, b->type);
}

static void describe_operations(cw_report *report, cw_array *types, const cw_op_total *all)
{
    enum {
        MOST_TYPES = 3
    };
    cw_array_sort(types, sizeof(cw_op_total), by_time);
    for (size_t i = 0; i < types->count && i < MOST_TYPES && all->elapsed_ns > 0; i++) {
        const cw_op_total *type = CW_AT(types, cw_op_total, i);
        if (!cw_timed_count(type))
            continue;
        char size[sizeof(cw_phrase) + 8] = "", split[96] = "";
        if (type->bytes > 0)
            snprintf(size, sizeof size, " and %s",
                     cw_size_phrase((double)type->bytes / (double)type->count).text);
        if (type->wait_ns != CW_NULL && type->elapsed_ns > 0)
            snprintf(split, sizeof split, "; %.0f%% of that is waiting (%s)",
                     cw_percent(type->wait_ns, type->elapsed_ns).real, cw_basis(type->basis).text);
        cw_prose_line(&report->prose, CW_NO_VALUE, "%s: %.0f%% of operation time, %s%s a call%s.",
                      cw_symbols_text(&report->selected.symbols, type->type),
                      cw_percent(type->elapsed_ns, all->elapsed_ns).real,
                      cw_time_phrase((double)type->elapsed_ns / (double)cw_timed_count(type)).text,
                      size, split);
    }
}

static void describe_overlap(cw_report *report)
{
    int64_t span_ns = 0, communication_ns = 0, judged_ns = 0, overlapped_ns = 0, basis = 0;
    bool is_sampled = false;
    CW_EACH (const cw_activity, activity, &report->period.ranks.items) {
        if (!cw_passes(report->prose.request->filter.rank, activity->rank))
            continue;
        cw_overlap overlap = cw_overlap_of(activity, &report->prose.request->data.catalog, true);
        span_ns = cw_sum(span_ns, overlap.span_ns);
        communication_ns = cw_sum(communication_ns, overlap.communication_ns);
        overlap = cw_measured_overlap_of(activity, &report->prose.request->data.catalog, true);
        if (overlap.basis != CW_NULL) {
            is_sampled |= activity->sampled_ns > 0;
            judged_ns = cw_sum(judged_ns, overlap.communication_ns);
            overlapped_ns = cw_sum(overlapped_ns, overlap.overlapped_ns);
            basis |= overlap.basis;
        }
    }
    if (!communication_ns || !span_ns)
        return;
    char hidden[96] = "overlap with compute is not measured";
    if (judged_ns)
        snprintf(hidden, sizeof hidden, "%.0f%% of that overlaps compute (%s%s)",
                 cw_percent(overlapped_ns, judged_ns).real, cw_basis(basis).text,
                 is_sampled ? " in samples" : "");
    cw_prose_line(&report->prose, CW_NO_VALUE, "Communication is in flight %.0f%% of the time; %s.",
                  cw_percent(communication_ns, span_ns).real, hidden);
}

static int by_link_and_bandwidth(const void *left, const void *right)
{
    const cw_link_total *a = left, *b = right;
    if (a->link != b->link)
        return cw_compare(a->link, b->link);
    double x = (double)a->timed_bytes / (double)a->time_ns;
    double y = (double)b->timed_bytes / (double)b->time_ns;
    return x != y ? (x > y) - (x < y) : cw_row_compare(&cw_link_total_schema, a, b, 0);
}

typedef struct {
    cw_summary timed;
    cw_places places;
} link_keeper;

/* Modelled cells say nothing of a link, so only timed transfers to a known peer count. */
static cw_error *keep_timed_links(cw_request *request, cw_summary *summary, void *context)
{
    (void)request;
    link_keeper *keeper = context;
    CW_EACH (cw_link_total, total, &summary->links.items) {
        if (total->form & CW_LINK_IS_PATTERN || total->link == CW_NULL || total->time_ns <= 0)
            continue;
        if (total->form & CW_LINK_PEER_IS_LOCAL)
            total->peer = cw_rank_at_place(&keeper->places, total->group, total->peer);
        total->group = total->type = CW_NULL;
        total->form = 0;
        if (total->peer != CW_NULL && total->peer != total->rank) {
            cw_symbols_copy(&keeper->timed.symbols, &summary->symbols, total->link);
            cw_summary_add_link(&keeper->timed, total);
        }
    }
    return NULL;
}

/* Only tasks and a vendor's figures name a link. */
static bool may_name_links(const cw_catalog *catalog)
{
    bool may = false;
    CW_EACH (const cw_membership, member, &catalog->memberships.items)
        may |= member->task_origin != CW_NULL;
    CW_EACH (const cw_rank, rank, &catalog->ranks.items)
        may |= rank->figure_origin != CW_NULL;
    return may;
}

static cw_summary timed_links(cw_report *report)
{
    link_keeper keeper;
    cw_summary_init(&keeper.timed, CW_WANT_LINKS);
    cw_places_init(&keeper.places, &report->prose.request->data.catalog);
    if (!report->prose.error && may_name_links(&report->prose.request->data.catalog))
        report->prose.error =
            cw_request_each_band(report->prose.request, &report->prose.request->filter,
                                 CW_WANT_LINKS, keep_timed_links, &keeper);
    cw_places_free(&keeper.places);
    return keeper.timed;
}

/* A link that carried a few small messages shows its latency, and would pass for the slowest. */
static void drop_minor_links(cw_array *links)
{
    int64_t most = 0;
    CW_EACH (const cw_link_total, link, links)
        most = cw_max(most, link->timed_bytes);
    size_t kept = 0;
    CW_EACH (const cw_link_total, link, links) {
        if (link->timed_bytes >= cw_min(most / 100, MINOR_LINK_BYTES))
            *CW_AT(links, cw_link_total, kept++) = *link;
    }
    links->count = kept;
}

static void describe_links(cw_report *report)
{
    cw_summary timed = timed_links(report);
    drop_minor_links(&timed.links.items);
    cw_array_sort(&timed.links.items, sizeof(cw_link_total), by_link_and_bandwidth);
    const cw_link_total *all = timed.links.items.items;
    for (size_t first = 0, end; first < timed.links.items.count; first = end) {
        for (end = first; end < timed.links.items.count && all[end].link == all[first].link; end++)
            continue;
        const cw_link_total *slowest = &all[first], *median = &all[(first + end) / 2];
        cw_prose_line(&report->prose, CW_NO_VALUE,
                      "%s: median %.3g GB/s; slowest %.3g GB/s, from rank %ld to %ld.",
                      cw_symbols_text(&timed.symbols, slowest->link),
                      (double)median->timed_bytes / (double)median->time_ns,
                      (double)slowest->timed_bytes / (double)slowest->time_ns, (long)slowest->rank,
                      (long)slowest->peer);
    }
    cw_summary_free(&timed);
}

static void write_sections(cw_report *report)
{
    cw_report_verdict(report);
    cw_caveats caveats = {0};
    cw_map types = CW_MAP(cw_op_total, 3);
    cw_op_total all;
    cw_row_clear(&cw_op_total_schema, &all);
    CW_EACH (cw_op_total, total, &report->selected.ops.items) {
        if (!cw_passes(report->prose.request->filter.rank, total->rank))
            continue;
        cw_caveats_add_split(
            &caveats, cw_map_find(&report->prose.request->data.catalog.groups, &total->group),
            total->basis);
        total->rank = total->group = CW_NULL;
        cw_fold_into(&types, &cw_op_total_schema, total);
        cw_row_fold(&cw_op_total_schema, &all, total);
    }
    report->prose.section = "Job";
    describe_job(report, &all);
    report->prose.section = "Communication";
    describe_overlap(report);
    describe_operations(report, &types.items, &all);
    report->prose.section = "Links";
    describe_links(report);
    cw_map_free(&types);
    if (!report->prose.error)
        report->prose.error = cw_caveats_note(&caveats, report->prose.request);
}

static cw_error *gather(cw_report *report)
{
    cw_request *request = report->prose.request;
    cw_filter all_ranks = request->filter, period = cw_period_of(&request->filter);
    all_ranks.rank = CW_NULL;
    CW_TRY(cw_select_two(&request->data, (const cw_filter *[]){&all_ranks, &period},
                         (cw_summary *[]){&report->selected, &report->period}));
    CW_TRY(cw_steps_judged(&request->data, &report->steps_judged));
    return cw_report_load_incidents(report);
}

static cw_error *write_report(cw_request *request)
{
    cw_report report = {.prose = {request}};
    cw_summary_init(&report.selected, CW_WANT_OPS | CW_WANT_WAITS);
    cw_summary_init(&report.period, CW_WANT_OPS | CW_WANT_RANKS | CW_WANT_LEADS);
    report.prose.error = gather(&report);
    if (!report.prose.error)
        write_sections(&report);
    cw_listing_free(&report.incidents);
    cw_summary_free(&report.selected);
    cw_summary_free(&report.period);
    return report.prose.error ? report.prose.error : cw_note_earlier_incidents(request);
}

const cw_view cw_report_view = {
    .name = "report",
    .summary = "one screen that starts with the job's incidents",
    .example = "commwatch report llama --since 10m",
    .layout = CW_LAYOUT_REPORT,
    .needs_job = true,
    .awaits_detectors = true,
    CW_PARAMETERS(CW_FILTERS),
    CW_COLUMNS(columns),
    .run = write_report,
};
