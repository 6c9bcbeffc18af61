#include "aggregator/views/counters/survey.h"

#include "aggregator/views/filters.h"

static cw_error *add_activities(cw_request *request, cw_summary *summary, void *activities)
{
    (void)request;
    CW_EACH (const cw_activity, activity, &summary->ranks.items)
        *(cw_activity *)cw_map_insert(activities, activity, NULL) = *activity;
    return NULL;
}

/* A step is the stretch of the rank's clock that its events in that step cover. */
static cw_period period_of(int64_t rank, const cw_filter *filter, const cw_activity *activity)
{
    cw_period period = {rank, filter->since_ns, filter->until_ns, true, CW_NULL};
    bool is_active = activity && activity->first_ns != CW_NULL;
    if (is_active)
        period.active_ns = cw_minus(activity->last_ns, activity->first_ns);
    if (filter->first_step != CW_NULL && is_active) {
        period.since_ns = cw_max(period.since_ns, activity->first_ns);
        period.until_ns = cw_min(period.until_ns, activity->last_ns);
    }
    period.has_counters = filter->first_step == CW_NULL || is_active;
    return period;
}

static cw_error *list_periods(cw_survey *survey, const cw_filter *filter, const cw_map *activities)
{
    const cw_dataset *data = &survey->request->data;
    CW_EACH (const cw_rank, known, &data->catalog.ranks.items) {
        int64_t rank = known->rank;
        if (cw_passes(filter->rank, rank) &&
            (filter->group == CW_NULL ||
             cw_catalog_find_membership(&data->catalog, filter->group, rank)))
            *CW_PUSH(&survey->periods, cw_period) =
                period_of(rank, filter, cw_map_find(activities, (int64_t[]){CW_NULL, rank}));
    }
    cw_array_sort(&survey->periods, sizeof(cw_period), cw_by_integer);
    int64_t next = -1;
    CW_EACH (cw_period, period, &survey->periods) {
        if (next != CW_NULL && next < period->rank)
            CW_TRY(cw_counters_next_rank(data, period->rank, &next));
        period->has_counters &= next == period->rank;
    }
    return NULL;
}

cw_error *cw_survey_plan(cw_survey *survey, cw_request *request, const cw_filter *filter)
{
    *survey = (cw_survey){request};
    cw_map activities = CW_MAP(cw_activity, 2);
    cw_filter times = cw_period_of(filter);
    times.rank = filter->rank;
    cw_error *error =
        cw_request_each_band(request, &times, CW_WANT_RANKS, add_activities, &activities);
    if (!error)
        error = list_periods(survey, filter, &activities);
    cw_map_free(&activities);
    return error;
}

void cw_survey_free(cw_survey *survey)
{
    cw_array_free(&survey->periods);
    cw_symbols_free(&survey->symbols);
}

cw_error *cw_survey_read(cw_survey *survey, const cw_period *period, cw_map *statistics)
{
    if (!period->has_counters)
        return NULL;
    cw_counter_history history =
        cw_counter_history_of(&survey->request->data, period->rank, &survey->symbols);
    cw_error *error =
        cw_counter_history_read(&history, period->since_ns, period->until_ns, statistics);
    survey->is_cut |= history.is_cut;
    survey->has_timeless |= history.has_timeless;
    cw_counter_history_free(&history);
    return error;
}

cw_error *cw_survey_note_gaps(const cw_survey *survey)
{
    if (survey->is_cut)
        CW_TRY(cw_request_note(survey->request,
                               "older snapshots of counters have expired, so that part of the "
                               "range is left out; without a range the totals are whole"));
    return survey->has_timeless
               ? cw_request_note(survey->request, "some counters have no times, so a range leaves "
                                                  "them out")
               : NULL;
}
