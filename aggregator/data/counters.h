/* What an aggregator has done since it started. Any thread may add to these. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "aggregator/data/lately.h"
#include "aggregator/data/policy.h"

typedef struct {
    cw_lately lately;
    _Atomic int64_t commits;
    _Atomic int64_t batches_stored;
    _Atomic int64_t batches_repeated;
    _Atomic int64_t batches_refused;
    _Atomic int64_t records_filed;
    _Atomic int64_t log_entries_waiting;
    _Atomic int64_t windows_analysed;
    _Atomic int64_t queries;
    _Atomic int64_t rollups_read_by_queries;
    _Atomic int64_t raw_chunks_read_by_queries;
    _Atomic int64_t retention_passes;
    _Atomic int64_t attempts_expired;
    _Atomic int64_t forgettings; /* See aggregator/ingest/marks.h. */
    struct {                     /* As of retention's last pass. A limit of 0 is none. */
        _Atomic int64_t bytes, limit_bytes, limit_age_ns;
    } retention[CW_CLASSES];
} cw_counters;
