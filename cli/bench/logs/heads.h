/* What nccl-tests and rccl-tests print around their table. The lines have been split. */
#pragma once

#include "cli/bench/logs/draft.h"
#include "cli/bench/logs/line.h"

/* The parts of a run, in the order in which they are printed. Any may be absent. */
typedef enum {
    CW_PART_NONE,
    CW_PART_BANNER,
    CW_PART_NAME,
    CW_PART_SETTINGS,
    CW_PART_DEVICES,
    CW_PART_RANK,
    CW_PART_TABLE,
    CW_PART_VERDICT,
} cw_run_part;

/* CW_PART_NONE for any other line, and for those of the table. */
cw_run_part cw_part_of(const cw_line *line);

void cw_read_part(cw_run_part part, const cw_line *line, cw_run_draft *draft);

/* For the other lines, split or not: failures, and sizes that were left out. */
void cw_read_remark(const cw_line *line, cw_run_draft *draft);

/* What such a line tells of versions and variables, into `run`. It may stand before a run. */
void cw_read_surroundings(const cw_line *line, cw_log_reading *reading, cw_bench_run *run);
