/* NCCL loads one profiler plugin. This finds the one that it would load if we did nothing. */
#pragma once

#define CW_NCCL_PLUGIN "libnccl-profiler-commwatch.so"

/* NULL if ours would displace nothing. Otherwise a clause that says what the user has chosen and
 * where, which the caller frees. It reads files and loads none. */
char *cw_other_nccl_plugin(void);
