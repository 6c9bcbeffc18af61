/* Wait tasks name the rank that is waited for, even one that was never captured and so can be in no
 * comparison of cards. */
#include "aggregator/analysis/overlap.h"
#include "aggregator/analysis/places.h"
#include "aggregator/views/report/report.h"

/* Of the captured ranks' time. Below this, some rank is always waited for. */
#define MATERIAL_SHARE 0.05

typedef struct {
    int64_t rank;
    int64_t time_ns;
} awaited_rank;

static awaited_rank most_awaited(const cw_report *report, const cw_catalog *catalog)
{
    cw_places places;
    cw_places_init(&places, catalog);
    cw_map awaited = CW_MAP(awaited_rank, 1);
    CW_EACH (const cw_wait_total, total, &report->selected.waits.items) {
        int64_t rank = cw_global_peer(&places, total->group, total->peer, total->flags);
        if (rank == CW_NULL || cw_map_find(&catalog->ranks, &rank))
            continue;
        awaited_rank *entry = cw_map_insert(&awaited, &rank, NULL);
        entry->time_ns = cw_sum(entry->time_ns, total->time_ns);
    }
    cw_map_sort(&awaited);
    awaited_rank most = {CW_NULL, 0};
    CW_EACH (const awaited_rank, entry, &awaited.items)
        most = entry->time_ns > most.time_ns ? *entry : most;
    cw_map_free(&awaited);
    cw_places_free(&places);
    return most;
}

bool cw_report_uncaptured_wait(cw_report *report)
{
    const cw_catalog *catalog = &report->prose.request->data.catalog;
    awaited_rank most = most_awaited(report, catalog);
    int64_t span_ns = 0;
    CW_EACH (const cw_activity, activity, &report->period.ranks.items)
        span_ns = cw_sum(span_ns, cw_overlap_of(activity, catalog, true).span_ns);
    if (most.rank == CW_NULL || !span_ns || (double)most.time_ns < MATERIAL_SHARE * (double)span_ns)
        return false;
    double mean_ns = (double)most.time_ns / (double)report->period.ranks.items.count;
    cw_prose_line(&report->prose, cw_int(most.rank),
                  "Rank %ld, which was not captured, keeps the captured ranks waiting: %s each, "
                  "%.0f%% of their time. Capture it to see whether it is slow or waits in turn.",
                  (long)most.rank, cw_time_phrase(mean_ns).text,
                  100 * (double)most.time_ns / (double)span_ns);
    return true;
}
