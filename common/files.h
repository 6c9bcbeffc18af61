#pragma once

#include "common/error.h"

/* Creates `path` and its parents if need be, and checks that files can be made in it. */
CW_MUST_USE cw_error *cw_make_writable_folder(const char *path);
