#pragma once

#include "cli/arguments.h"

/* Makes every later call of this process use the TLS and token flags, and checks their files. */
CW_MUST_USE cw_error *cw_use_credentials(const cw_invocation *invocation);
