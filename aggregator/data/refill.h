/* Fills the detectors' queues from raw events, a window at a time and in bounded memory. */
#pragma once

#include "aggregator/analysis/slow/queues.h"
#include "aggregator/data/dataset.h"

/* The queues borrow the dataset. */
void cw_queues_refill_from(cw_queues *queues, cw_dataset *dataset);
