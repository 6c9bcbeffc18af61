/* What the sections of `evidence` share. They are written for a reader who has never seen
 * commwatch and cannot ask it anything. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/fleet/case.h"
#include "aggregator/views/prose.h"

typedef struct {
    cw_prose prose;
    cw_case found;
} cw_evidence;

/* One of the case's symbols; NULL if it is unknown. */
static inline const char *cw_evidence_text(const cw_evidence *evidence, cw_symbol symbol)
{
    return cw_symbols_text(&evidence->found.fleet.symbols, symbol);
}

/* The fields, which are given as cw_keyed(), as the data of a line. */
#define CW_DATA(...)                                                                               \
    cw_object((const cw_value[]){__VA_ARGS__}, CW_COUNT(((const cw_value[]){__VA_ARGS__})))

/* "2 of the 5 jobs that it ran" */
cw_phrase cw_blamed_jobs_phrase(const cw_asset *asset);

void cw_evidence_hardware(cw_evidence *evidence);
void cw_evidence_clean_runs(cw_evidence *evidence);
void cw_evidence_peers(cw_evidence *evidence);
void cw_evidence_method(cw_evidence *evidence);
void cw_evidence_limits(cw_evidence *evidence);
