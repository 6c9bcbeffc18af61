#include "aggregator/views/incidents/row.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/incidents/figures.h"
#include "aggregator/views/values.h"
#include "common/clock.h"

const cw_column cw_incident_columns[] = {
    {"id", CW_VALUE_TEXT, "", "for --id and for the view 'evidence'"},
    {"job", CW_VALUE_TEXT, "", "the job that it was found in"},
    {"kind", CW_VALUE_TEXT, "", "such as slow_rank, slow_link, hang or stage_imbalance"},
    {"state", CW_VALUE_TEXT, "", "open or closed"},
    {"opened_at", CW_VALUE_INT, "time", "when the data first sufficed"},
    {"ranks", CW_VALUE_LIST, "", "the culprits, never their victims"},
    {"hosts", CW_VALUE_LIST, "", "the culprits' hosts"},
    {"victims", CW_VALUE_LIST, "", "ranks that were kept waiting", true},
    {"group", CW_VALUE_TEXT, "", "the communicator that is slow or blocked", true},
    {"links", CW_VALUE_LIST, "", "slow links, each as [src, dst]", true},
    {"onset_step", CW_VALUE_INT, "", "the step in which the trouble began"},
    {"opened_step", CW_VALUE_INT, "", "the first step at which the data sufficed", true},
    {"closed_step", CW_VALUE_INT, "", "the step at which it was closed", true},
    {"recoverable_percent", CW_VALUE_REAL, "%",
     "the share of the affected steps' time that removing the cause would save"},
    {"evidence", CW_VALUE_TEXT, "", "the figures behind it, and what lowers the confidence", true},
    {"summary", CW_VALUE_TEXT, "", "who, and what"},
    {"attempt", CW_VALUE_INT, "", "the job's attempt, from 1", true},
    {"onset_at", CW_VALUE_INT, "time", "when the trouble began", true},
    {"last_seen_at", CW_VALUE_INT, "time", "when it was last seen", true},
    {"closed_at", CW_VALUE_INT, "time", "when it was closed", true},
    {"closed_by", CW_VALUE_TEXT, "", "detector (the trouble ended), job_end or restart", true},
    {"pods", CW_VALUE_LIST, "", "the culprits' Kubernetes pods", true},
    {"devices", CW_VALUE_LIST, "",
     "each culprit's rank, host, pod, device, device_uuid and device_pci", true},
    {"operation", CW_VALUE_TEXT, "", "the operation that is blocked", true},
    {"stage", CW_VALUE_INT, "", "the pipeline stage, from 0", true},
    {"side", CW_VALUE_TEXT, "", "where the time goes: host, device or network", true},
    {"confidence", CW_VALUE_TEXT, "", "high, medium or low", true},
    {"chain", CW_VALUE_LIST, "",
     "waits from a victim to the cause: rank, waits_for, group, op, seq and wait_ms", true},
    {"next_step", CW_VALUE_TEXT, "", "what to do about it", true},
    {"affected_s", CW_VALUE_REAL, "s", "the time of the affected steps, or of the stall", true},
    {"recoverable_s", CW_VALUE_REAL, "s", "how much of it removing the cause would save", true},
    {"device_hours_lost", CW_VALUE_REAL, "", "the recoverable time, on all the job's devices",
     true},
};

static void *keep(cw_incident_row *row, void *memory)
{
    return *CW_PUSH(&row->blocks, void *) = memory;
}

/* Takes over the array's memory. */
static cw_value keep_list(cw_incident_row *row, const cw_array *items)
{
    return cw_list(keep(row, items->items), items->count);
}

static cw_value *keep_copy(cw_incident_row *row, const cw_value *values, size_t count)
{
    return memcpy(keep(row, cw_resize(NULL, count, sizeof *values)), values,
                  count * sizeof *values);
}

static cw_value list_ranks(cw_incident_row *row, const cw_incident *incident)
{
    cw_array items = {0};
    CW_EACH (const cw_culprit, culprit, &incident->culprits)
        *CW_PUSH(&items, cw_value) = cw_int(culprit->rank);
    return keep_list(row, &items);
}

/* The culprits' hosts or pods, each once. */
static cw_value list_places(cw_incident_row *row, const cw_incident *incident, bool pods)
{
    cw_array items = {0};
    cw_map seen = CW_MAP(cw_symbol, 1);
    CW_EACH (const cw_culprit, culprit, &incident->culprits) {
        cw_symbol place = pods ? culprit->pod : culprit->host;
        bool is_new;
        cw_map_insert(&seen, &place, &is_new);
        if (is_new && place != CW_NULL)
            *CW_PUSH(&items, cw_value) = cw_word(&incident->symbols, place);
    }
    cw_map_free(&seen);
    return keep_list(row, &items);
}

static cw_value list_victims(cw_incident_row *row, const cw_incident *incident)
{
    cw_array items = {0};
    CW_EACH (const cw_range, range, &incident->victims) {
        for (int64_t rank = range->first; rank < range->end; rank++)
            *CW_PUSH(&items, cw_value) = cw_int(rank);
    }
    return keep_list(row, &items);
}

static cw_value list_links(cw_incident_row *row, const cw_incident *incident)
{
    cw_array items = {0};
    CW_EACH (const cw_blamed_link, link, &incident->links) {
        const cw_value ends[] = {cw_int(link->src), cw_int(link->dst)};
        *CW_PUSH(&items, cw_value) = cw_list(keep_copy(row, ends, CW_COUNT(ends)), CW_COUNT(ends));
    }
    return keep_list(row, &items);
}

static cw_value list_devices(cw_incident_row *row, const cw_incident *incident)
{
    const cw_symbols *symbols = &incident->symbols;
    cw_array items = {0};
    CW_EACH (const cw_culprit, culprit, &incident->culprits) {
        const cw_value fields[] = {
            cw_keyed("rank", cw_int(culprit->rank)),
            cw_keyed("host", cw_word(symbols, culprit->host)),
            cw_keyed("pod", cw_word(symbols, culprit->pod)),
            cw_keyed("device", cw_int(culprit->device)),
            cw_keyed("device_uuid", cw_word(symbols, culprit->device_uuid)),
            cw_keyed("device_pci", cw_word(symbols, culprit->device_pci)),
        };
        *CW_PUSH(&items, cw_value) =
            cw_object(keep_copy(row, fields, CW_COUNT(fields)), CW_COUNT(fields));
    }
    return keep_list(row, &items);
}

static cw_value list_hops(cw_incident_row *row, const cw_incident *incident)
{
    cw_array items = {0};
    CW_EACH (const cw_wait_hop, hop, &incident->chain) {
        const cw_value fields[] = {
            cw_keyed("rank", cw_int(hop->rank)),
            cw_keyed("waits_for", cw_int(hop->waits_for)),
            cw_keyed("group", cw_word(&incident->symbols, hop->group)),
            cw_keyed("op", cw_word(&incident->symbols, hop->type)),
            cw_keyed("seq", cw_int(hop->seq)),
            cw_keyed("wait_ms", cw_ms(hop->wait_ns)),
        };
        *CW_PUSH(&items, cw_value) =
            cw_object(keep_copy(row, fields, CW_COUNT(fields)), CW_COUNT(fields));
    }
    return keep_list(row, &items);
}

void cw_incident_row_init(cw_incident_row *row, const cw_listed_incident *listed)
{
    const cw_incident *incident = &listed->incident;
    const cw_incident_facts *facts = &incident->facts;
    const cw_symbols *symbols = &incident->symbols;
    row->blocks = (cw_array){0};
    const cw_value cells[] = {
        cw_text(keep(row, cw_strdup(cw_incident_id_phrase(facts->id).text))),
        cw_text(listed->job),
        cw_text(cw_incident_kind_name(facts->kind)),
        cw_text(cw_state_word(listed->closure)),
        cw_int(facts->opened_ns),
        list_ranks(row, incident),
        list_places(row, incident, false),
        list_victims(row, incident),
        cw_word(symbols, facts->group),
        list_links(row, incident),
        cw_int(facts->onset_step),
        cw_int(facts->opened_step),
        cw_int(facts->closed_step),
        cw_real(cw_recoverable_percent(facts)),
        cw_word(symbols, facts->evidence),
        cw_word(symbols, facts->summary),
        cw_int(listed->attempt_number),
        cw_int(facts->onset_ns),
        cw_int(facts->seen_ns),
        cw_int(facts->closed_ns),
        cw_text(cw_closure_word(listed->closure)),
        list_places(row, incident, true),
        list_devices(row, incident),
        cw_word(symbols, facts->operation),
        cw_int(facts->stage),
        cw_text(cw_side_word(facts->side)),
        cw_text(cw_confidence_word(facts->confidence)),
        list_hops(row, incident),
        cw_word(symbols, facts->next_step),
        cw_real(cw_double(facts->affected_ns) / CW_SECOND),
        cw_real(cw_double(facts->recoverable_ns) / CW_SECOND),
        cw_real(cw_device_hours_lost(facts)),
    };
    _Static_assert(CW_COUNT(cells) == CW_INCIDENT_COLUMNS, "one value for each column");
    for (size_t i = 0; i < CW_INCIDENT_COLUMNS; i++)
        row->cells[i] = cw_keyed(cw_incident_columns[i].name, cells[i]);
}

void cw_incident_row_free(cw_incident_row *row)
{
    CW_EACH (void *, block, &row->blocks)
        free(*block);
    cw_array_free(&row->blocks);
}
