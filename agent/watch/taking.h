/* What the ways of taking a file in share. */
#pragma once

#include "agent/watch/intake.h"
#include "common/clock.h"

#define CW_SETTLE_NS CW_SECOND /* How long files must lie still before they are worth reading. */

/* Both log a warning, unless they have given it before. `context` is the intake. */
void cw_warn_once(void *context, const char *text);
void cw_warn_of(cw_intake *intake, const cw_entry *entry, const char *cause);

/* Options whose batches go to the entry's job, until the next call. */
cw_import_options cw_turn_to(cw_intake *intake, const cw_entry *entry);

bool cw_has_lain_for(const cw_entry *entry, int64_t time_ns);

/* Takes over `error`, and returns whether there was one. The entry is then tried again later. */
bool cw_put_off(cw_intake *intake, cw_entry *entry, cw_error *error);
