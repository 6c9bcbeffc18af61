/* Whose statistics a file holds, where it does not say so itself. */
#pragma once

#include <stdint.h>

#define CW_RANK_ADVICE "put the rank in its name, as in stats-rank3.json"

/* All give CW_NULL if there is none. */

/* The number after "rank" in the file's name, else that of a folder such as rank3 above it. */
int64_t cw_rank_in_path(const char *path);

/* The one number in the file's name, as in stats-3.json, unless it looks like a year. */
int64_t cw_number_in_name(const char *path);

/* What the launcher has told this process. */
int64_t cw_rank_in_environment(void);
