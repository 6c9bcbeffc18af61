/* Several dumps of one rank, from different moments. */
#pragma once

#include "agent/importers/recorder/dump.h"

/* Sets `is_past` on the entries that `later` would list if they were still pending, and does not.
 * Nothing says which dump is the later one, so call it both ways round. */
void cw_dump_learn_from(cw_dump *dump, const cw_dump *later);
