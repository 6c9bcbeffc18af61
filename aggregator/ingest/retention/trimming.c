#include "aggregator/ingest/retention/trimming.h"

#include "aggregator/data/chunks.h"
#include "aggregator/data/rollups.h"
#include "aggregator/data/status.h"
#include "common/clock.h"

/* An attempt is over when it has ended and been quiet for the first, or has been silent for the
 * second. Until then its last windows stay, whatever the policy. */
#define QUIET_NS (30 * CW_SECOND)
#define SILENT_NS (3600 * CW_SECOND)

static bool is_analysed(const cw_filing *filing)
{
    CW_EACH (const cw_dirty_node, node, &filing->dirty.nodes.items) {
        if (node->level == 0 && !node->is_clean)
            return false;
    }
    return cw_diagnosis_is_idle(&filing->diagnosis) && !filing->stalls.is_due;
}

cw_error *cw_trimming_ask_if_over(cw_trimming *trimming, const cw_policy *policy, int64_t filed_ns,
                                  int64_t listening_ns)
{
    const cw_dataset *data = &trimming->filing->data;
    int64_t heard_ns = data->holding.is.heard_ns, enough_ns = QUIET_NS;
    for (int which = 0; which < CW_CLASSES; which++) {
        if (policy->of[which].age_ns)
            enough_ns = cw_min(enough_ns, policy->of[which].age_ns);
    }
    trimming->is_over = cw_minus(filed_ns, heard_ns) >= enough_ns && is_analysed(trimming->filing);
    if (!trimming->is_over || !trimming->attempt->is_live ||
        filed_ns - cw_max(heard_ns, listening_ns) >= SILENT_NS)
        return NULL;
    cw_attempt_status status;
    CW_TRY(cw_status_of_attempt(data, trimming->attempt, filed_ns, &status));
    trimming->is_over = status.has_ended;
    return NULL;
}

cw_error *cw_trimming_weigh(cw_trimming *trimming)
{
    cw_dataset *data = &trimming->filing->data;
    if (!is_analysed(trimming->filing))
        return NULL;
    data->holding.is.needs_review = 0;
    return cw_held_weigh_rest(data->reader, data->attempt, &data->holding.is);
}

cw_error *cw_trimming_commit(cw_trimming *trimming)
{
    const cw_dataset *data = &trimming->filing->data;
    cw_holding_put(&data->holding, data->attempt, trimming->write);
    return cw_write_commit(trimming->write, false);
}

cw_error *cw_trimming_remove_chunks(cw_trimming *trimming, cw_range slices, int64_t *bytes)
{
    CW_TRY(cw_chunks_weigh(&trimming->filing->data, slices, trimming->write, bytes));
    trimming->freed[CW_FAMILY_RAW] += *bytes;
    trimming->filing->data.holding.is.needs_sweep = 1;
    return NULL;
}

cw_error *cw_trimming_weigh_chunks(cw_trimming *trimming, cw_range slices, int64_t *bytes)
{
    return cw_chunks_weigh(&trimming->filing->data, slices, NULL, bytes);
}

static cw_range gap_round(const cw_holding *holding, cw_range slices)
{
    const cw_held *held = &holding->is;
    /* Rollups reach beyond the last slice, and must go with it all the same. */
    cw_range gap = {INT64_MIN,
                    held->rollups_from > held->last_slice ? INT64_MAX : held->rollups_from};
    CW_EACH (const cw_range, kept, &holding->kept) {
        if (kept->end <= slices.first)
            gap.first = kept->end;
        else if (kept->first < gap.end)
            gap.end = kept->first;
    }
    return gap;
}

cw_error *cw_trimming_remove_summaries(cw_trimming *trimming, cw_range slices)
{
    cw_dataset *data = &trimming->filing->data;
    cw_range gap = gap_round(&data->holding, slices);
    int64_t before = data->holding.is.summary_bytes;
    cw_array bands = {0};
    cw_dataset_list_bands(data, CW_NULL, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = cw_rollups_remove(data, *CW_AT(&bands, int64_t, i), slices, gap, trimming->write);
    cw_array_free(&bands);
    trimming->freed[CW_FAMILY_ROLLUPS] += before - data->holding.is.summary_bytes;
    return error;
}
