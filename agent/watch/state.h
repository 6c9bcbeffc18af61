/* Keeps maps whose items are plain numbers in one file, for the next run on this machine. */
#pragma once

#include "common/error.h"
#include "common/map.h"

/* Fills the empty maps. A missing file leaves them empty, and so does an error. */
CW_MUST_USE cw_error *cw_state_load(const char *path, cw_map *const *maps, size_t count);

/* Replaces the file in one step. */
CW_MUST_USE cw_error *cw_state_save(const char *path, cw_map *const *maps, size_t count);
