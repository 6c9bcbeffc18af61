/* The lines "# commwatch KEY: VALUE", by which `bench plan` and `bench run` record what the suites
 * do not print. docs/acceptance.md lists them. */
#pragma once

#include "cli/bench/logs/draft.h"

/* Any but begin and exit-status. What the suite itself prints is not overruled. */
void cw_annotate(cw_run_draft *draft, const char *key, const char *value);
