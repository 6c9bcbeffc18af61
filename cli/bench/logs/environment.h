/* What may be kept of a run's environment, which can hold anything. */
#pragma once

#include "cli/bench/logs/draft.h"

/* Takes NAME=VALUE, and sets it in `facts` only if it is known to tune communication, or belongs to
 * a communication library and is a small number. */
void cw_keep_variable(cw_log_reading *reading, cw_array *facts, const char *assignment);
