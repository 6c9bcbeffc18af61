/* Fills the detectors' queues from raw events, a window at a time and in bounded memory. Queues
 * that have had all that is stored take new records as they are filed, and need no reading. */
#pragma once

#include "aggregator/analysis/slow/queues.h"
#include "aggregator/data/dataset.h"

/* The queues borrow the dataset. */
void cw_queues_refill_from(cw_queues *queues, cw_dataset *dataset);

/* Gives them new records of one window, which the catalog knows of and the next commit stores. A
 * rank gets none if one belongs to a step that is done. */
void cw_queues_top_up(cw_queues *queues, int64_t band, int64_t slice, const cw_records *records,
                      const cw_symbols *symbols);
