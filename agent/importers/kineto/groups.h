/* Gives a group to each lane whose calls name none, where only one can be meant. */
#pragma once

#include "agent/importers/kineto/capture.h"

/* For all the cw_trace_capture of an import, which have their ranks and rounds. Also finds the ones
 * that are astray. */
void cw_infer_groups(cw_array *captures, cw_group_table *groups);
