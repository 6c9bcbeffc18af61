/* What the sections of `report` share. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/incidents/listing.h"
#include "aggregator/views/prose.h"

typedef struct {
    cw_prose prose;       /* A line's third column is the rank that it is about. */
    cw_summary selected;  /* Op and wait totals of the filter, on all ranks. */
    cw_summary period;    /* Op totals, rank totals and leads of its steps and times. */
    int64_t steps_judged; /* Of the whole attempt. */
    cw_array incidents; /* cw_listed_incident: those that the filter touches, the gravest first. */
    size_t all_incidents; /* Of the attempt. */
    bool explains_deaths; /* One of those names the first rank to die. */
    bool explains_stall;  /* One of those says why nothing moves. */
} cw_report;

/* Whether the detectors have seen enough for their silence to mean something. */
static inline bool cw_report_is_judged(const cw_report *report)
{
    return report->steps_judged >= CW_STEPS_FOR_A_VERDICT;
}

CW_MUST_USE cw_error *cw_report_load_incidents(cw_report *report);

/* A line for each in the current section, and then a section for each. */
void cw_report_name_incidents(cw_report *report);
void cw_report_detail_incidents(cw_report *report);

/* "5 (node-1, device 1)" */
cw_phrase cw_rank_phrase(const cw_report *report, int64_t rank);

/* Names a rank that was not captured, if wait tasks show that it holds up those that were. */
bool cw_report_uncaptured_wait(cw_report *report);

/* Hints at slow cards unless the attempt is judged, and then clears those that arrive late. */
void cw_report_card_hints(cw_report *report);

/* The incidents if there are any, and otherwise what the waits suggest. */
void cw_report_verdict(cw_report *report);
