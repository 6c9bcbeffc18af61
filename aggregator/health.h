/* What readiness checks, metrics and diagnostics ask of an engine. */
#pragma once

#include "aggregator/data/vitals.h"
#include "aggregator/engine.h"
#include "common/exposition.h"

/* From any thread. It reads no data and waits for no queue. */
cw_vitals cw_engine_health(cw_engine *engine);

/* Adds the metrics of the engine and its jobs. It reads the store, but waits for no queue. */
void cw_engine_scrape(cw_engine *engine, cw_exposition *exposition);
