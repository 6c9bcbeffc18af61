/* Numbers as spreadsheets write them. */
#pragma once

#include "agent/importers/input.h"
#include "common/array.h"

/* What a file's cells show of its locale, which settles a cell such as 1,892. Zeroed: nothing. */
typedef struct {
    char grouping; /* The mark between thousands. */
} cw_number_habits;

void cw_number_habits_learn(cw_number_habits *habits, const char *cell);

/* The cell without grouping or a percent sign and with a decimal point, in `buffer`. What is no
 * number comes back as it is, and N/A as nothing. */
cw_bytes cw_plain_number(const char *cell, const cw_number_habits *habits, cw_array *buffer);

typedef enum {
    CW_EXACT,
    CW_PERHAPS_ROUNDED, /* It ends in zeros after the 15 digits that a spreadsheet keeps. */
    CW_ROUNDED,         /* Its digits stop before the units, as in 1.76425E+15. */
} cw_rounding;

/* Of what cw_plain_number() gives. */
cw_rounding cw_timestamp_rounding(cw_bytes number);
