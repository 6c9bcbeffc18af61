/* Numbers by which ranks' calls can be matched, worked out from one rank's trace alone.
 *
 * Few traces have PyTorch's own numbers. But the members of a group make the same calls in it in
 * each step, so the calls of a step are counted, and its epoch is a digest of them all. A rank that
 * lacks one of them has another epoch, and none of its calls of that step meets a wrong partner. */
#pragma once

#include "agent/importers/kineto/capture.h"

/* Sets `epoch` and `seq` of the calls (cw_trace_call, by issue) from their `group`, `period` and
 * facts. Those without a group get none. Calls match only under the same `salt`. */
void cw_number_trace_calls(cw_array *calls, int64_t salt);

/* Whether two lists of cw_beat, by epoch and number, can be of the same operations. */
typedef enum {
    CW_BEATS_UNRELATED, /* They have none in common. */
    CW_BEATS_AGREE,
    CW_BEATS_CLASH, /* Whatever the offset between the clocks, one left before the other came. */
} cw_beat_relation;

cw_beat_relation cw_compare_beats(const cw_array *ours, const cw_array *theirs);
int cw_by_beat(const void *left, const void *right);
