/* What readiness checks, metrics and diagnostics ask of an engine. */
#pragma once

#include "aggregator/data/vitals.h"
#include "aggregator/engine.h"

/* From any thread. It reads no data and waits for no queue. */
cw_vitals cw_engine_health(cw_engine *engine);
