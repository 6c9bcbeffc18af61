/* What a process can learn about its job from whatever started it. */
#pragma once

#include "agent/collectors/ring_layout.h"

/* Each is -1 if no launcher says. */
int64_t cw_launcher_rank(void);
int64_t cw_launcher_world_size(void);
int64_t cw_launcher_local_rank(void);

/* Fills in the job, attempt token, host, pod and settings of a zeroed identity. `world_id`, which
 * may be NULL, is part of the token. */
void cw_launcher_describe(cw_ring_identity *identity, const char *world_id);
