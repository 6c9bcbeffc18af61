/* Tries a collector as a job would use it, in a process of its own, since it may be broken. */
#pragma once

#include "common/error.h"

/* Loads the library. With a `folder`, it is libcommwatch.so and must make a ring there. The error
 * is in the loader's or the collector's own words. */
CW_MUST_USE cw_error *cw_try_collector(const char *library, const char *folder);
