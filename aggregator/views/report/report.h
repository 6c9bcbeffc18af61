/* What the sections of `report` share. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/request.h"

typedef struct {
    cw_request *request;
    cw_summary selected; /* Op and wait totals of the filter, on all ranks. */
    cw_summary period;   /* Op totals, rank totals and leads of its steps and times. */
    cw_bounds steps;     /* Of the whole attempt. */
    const char *section;
    cw_error *error; /* The first; lines after it are dropped. */
} cw_report;

/* Writes one line of the current section, about `rank` or (CW_NULL) no rank in particular. */
void cw_report_line(cw_report *report, int64_t rank, const char *format, ...) CW_PRINTF(3);

/* "5 (node-1, device 1)" */
cw_phrase cw_rank_phrase(const cw_report *report, int64_t rank);

/* Names a rank that was not captured, if wait tasks show that it holds up those that were. */
bool cw_report_uncaptured_wait(cw_report *report);

/* The verdict, and the ranks that it clears. */
void cw_report_verdict(cw_report *report);
