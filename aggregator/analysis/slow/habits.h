/* Which calls a rank waits for, and which run while it works on.
 *
 * Records do not say. But take two ranks of a crew, one of which spent longer in a call. If they
 * wait for it, their next calls begin equally long after its end. If they do not, those begin
 * equally long after whatever came before, or even before the end. Each step votes on each slot.
 *
 * The same goes for the start of a call that queues on its own stream. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Sets is_awaited and is_aside on every slot. A call is awaited until the votes say otherwise. */
void cw_learn_habits(cw_graph *graph);
