/* Kernels and tasks mostly follow each other closely. The gap from one's end to the next one's
 * start then says less than the distance of their starts, which holds a length again. */
#pragma once

#include "proto/model.h"

#define CW_START_PLACE (offsetof(cw_record, start_ns) / sizeof(int64_t))

/* Whether its rows are records with an end. All functions below need that, but for the next. */
bool cw_gaps_apply_to(const cw_schema *schema);

/* False too if some row lacks a time, or has one that is out of all range. */
bool cw_gaps_would_repay(const cw_schema *schema, const int64_t *rows, size_t count);

/* For rows that would repay it. The first gap is 0. */
void cw_gaps_measure(const cw_schema *schema, const int64_t *rows, size_t count, int64_t *gaps);

/* The way back, for rows whose times count from the end of the row before. They are not trusted. */
void cw_gaps_line_up(const cw_schema *schema, int64_t *rows, size_t count, int64_t first_ns);
