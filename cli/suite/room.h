/* How much more memory this process and its neighbours can take before the kernel kills one. */
#pragma once

#include <stdint.h>

/* In bytes: the least of what the host has available and what each cgroup above this process still
 * allows, in version 1 or 2. CW_NULL if nothing says. `root` is put before /proc and /sys. */
int64_t cw_memory_room(const char *root);
