#include "aggregator/analysis/incident.h"

#include <xxhash.h>

#include "common/memory.h"

/* clang-format off */
CW_SCHEMA(cw_incident_schema, cw_incident_facts, "incident", 50, 1,
          {"id", 1}, {"kind", 2}, {"confidence", 3}, {"side", 4}, {"onset_ns", 5}, {"opened_ns", 6},
          {"closed_ns", 7}, {"seen_ns", 8}, {"onset_step", 9}, {"opened_step", 10},
          {"closed_step", 11}, {"seen_step", 12}, {"affected_ns", 13}, {"recoverable_ns", 14},
          {"job_ranks", 15}, {"stage", 16}, {"group", 17, CW_FIELD_SYMBOL},
          {"operation", 18, CW_FIELD_SYMBOL}, {"summary", 19, CW_FIELD_SYMBOL},
          {"evidence", 20, CW_FIELD_SYMBOL}, {"next_step", 21, CW_FIELD_SYMBOL});
CW_SCHEMA(cw_culprit_schema, cw_culprit, "culprit", 51, 1,
          {"rank", 1}, {"device", 2}, {"device_uuid", 3, CW_FIELD_SYMBOL},
          {"device_pci", 4, CW_FIELD_SYMBOL}, {"host", 5, CW_FIELD_SYMBOL},
          {"pod", 6, CW_FIELD_SYMBOL});
CW_SCHEMA(cw_blamed_link_schema, cw_blamed_link, "link", 52, 2,
          {"src", 1}, {"dst", 2}, {"transport", 3, CW_FIELD_SYMBOL},
          {"src_host", 4, CW_FIELD_SYMBOL}, {"dst_host", 5, CW_FIELD_SYMBOL});
CW_SCHEMA(cw_victims_schema, cw_range, "victims", 53, 1, {"first", 1}, {"end", 2});
CW_SCHEMA(cw_wait_hop_schema, cw_wait_hop, "hop", 54, 1,
          {"rank", 1}, {"waits_for", 2}, {"group", 3, CW_FIELD_SYMBOL}, {"op", 4, CW_FIELD_SYMBOL},
          {"seq", 5}, {"wait_ns", 6});
/* clang-format on */

enum {
    TABLES = 5,
    ID_BITS = 40,
};

void cw_incident_init(cw_incident *incident, cw_incident_kind kind)
{
    *incident = (cw_incident){0};
    cw_row_clear(&cw_incident_schema, &incident->facts);
    incident->facts.kind = kind;
}

void cw_incident_free(cw_incident *incident)
{
    cw_array_free(&incident->culprits);
    cw_array_free(&incident->links);
    cw_array_free(&incident->victims);
    cw_array_free(&incident->chain);
    cw_symbols_free(&incident->symbols);
}

void cw_incidents_free(cw_array *incidents)
{
    CW_EACH (cw_incident, incident, incidents)
        cw_incident_free(incident);
    cw_array_free(incidents);
}

const char *cw_incident_kind_name(int64_t kind)
{
    static const char *const names[CW_INCIDENT_KINDS] = {
        "slow_rank", "slow_host", "slow_link",       "slow_transfer",  "hang",         "mismatch",
        "deadlock",  "dead_rank", "stage_imbalance", "data_imbalance", "job_slowdown",
    };
    return kind >= 0 && kind < CW_INCIDENT_KINDS ? names[kind] : "unknown";
}

bool cw_incident_kind_blames(int64_t kind)
{
    return kind >= CW_SLOW_RANK && kind <= CW_DEAD_RANK;
}

bool cw_incident_kind_stops(int64_t kind)
{
    return kind >= CW_HANG && kind <= CW_DEAD_RANK;
}

int64_t cw_incident_id(int64_t attempt_key, cw_incident_kind kind, const void *subject,
                       size_t subject_size)
{
    const int64_t scope[] = {attempt_key, kind};
    uint64_t bits = XXH3_64bits_withSeed(subject, subject_size, XXH3_64bits(scope, sizeof scope));
    return (int64_t)(bits >> (64 - ID_BITS));
}

void cw_incident_blame_rank(cw_incident *incident, const cw_catalog *catalog, int64_t rank)
{
    cw_process process = cw_catalog_process(catalog, rank);
    cw_culprit *culprit = CW_PUSH(&incident->culprits, cw_culprit);
    *culprit = (cw_culprit){rank,         process.device, process.device_uuid, process.device_pci,
                            process.host, process.pod};
    cw_symbols_copy_row(&incident->symbols, &catalog->symbols, &cw_culprit_schema, culprit);
}

void cw_incident_blame_link(cw_incident *incident, const cw_catalog *catalog, int64_t src,
                            int64_t dst, const char *transport)
{
    cw_blamed_link *link = CW_PUSH(&incident->links, cw_blamed_link);
    *link = (cw_blamed_link){src, dst, CW_NULL, cw_catalog_process(catalog, src).host,
                             cw_catalog_process(catalog, dst).host};
    cw_symbols_copy_row(&incident->symbols, &catalog->symbols, &cw_blamed_link_schema, link);
    link->transport = cw_symbols_add(&incident->symbols, transport);
}

void cw_incident_add_victim(cw_incident *incident, int64_t rank)
{
    cw_array *victims = &incident->victims;
    if (victims->count && CW_AT(victims, cw_range, victims->count - 1)->end == rank)
        CW_AT(victims, cw_range, victims->count - 1)->end++;
    else
        *CW_PUSH(victims, cw_range) = (cw_range){rank, rank + 1};
}

static void list_tables(cw_incident *incident, cw_array *facts, cw_block_table tables[TABLES])
{
    tables[0] = (cw_block_table){&cw_incident_schema, facts};
    tables[1] = (cw_block_table){&cw_culprit_schema, &incident->culprits};
    tables[2] = (cw_block_table){&cw_blamed_link_schema, &incident->links};
    tables[3] = (cw_block_table){&cw_victims_schema, &incident->victims};
    tables[4] = (cw_block_table){&cw_wait_hop_schema, &incident->chain};
}

void cw_incident_encode(const cw_incident *incident, cw_array *bytes)
{
    cw_incident borrowed = *incident;
    cw_block_table tables[TABLES];
    list_tables(&borrowed, &(cw_array){&borrowed.facts, 1, 1}, tables);
    cw_block_encode(tables, TABLES, &incident->symbols, bytes);
}

cw_error *cw_incident_decode(const void *data, size_t size, cw_incident *incident)
{
    *incident = (cw_incident){0};
    cw_array facts = {0};
    cw_block_table tables[TABLES];
    list_tables(incident, &facts, tables);
    cw_error *error = cw_block_decode(data, size, CW_TRUSTED, tables, TABLES, &incident->symbols);
    if (!error && facts.count == 1)
        incident->facts = *CW_AT(&facts, cw_incident_facts, 0);
    else if (!error)
        error = cw_error_new(CW_FAILED, "a stored incident is damaged");
    cw_array_free(&facts);
    return error;
}
