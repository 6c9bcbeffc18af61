/* Stores the incidents of slowness that a judge has found. */
#pragma once

#include "aggregator/analysis/slow/judge.h"
#include "aggregator/data/dataset.h"

/* Takes the judge's closed incidents. With `is_final` it replaces all that is stored. Otherwise
 * that may be from later steps, so open ones are left as they are and none is withdrawn. */
CW_MUST_USE cw_error *cw_findings_put(cw_judge *judge, const cw_dataset *data, bool is_final,
                                      cw_write *write);
