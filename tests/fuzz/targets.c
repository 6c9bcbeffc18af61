#include <string.h>

#include "tests/fuzz/target.h"

const cw_fuzz_target cw_fuzz_targets[] = {
    {"block", cw_fuzz_block, cw_fuzz_block_seed},
    {"request", cw_fuzz_request, cw_fuzz_request_seed},
    {"job", cw_fuzz_job, cw_fuzz_job_seed},
    {"query", cw_fuzz_query, cw_fuzz_query_seed, "query"},
    {"answer", cw_fuzz_answer, cw_fuzz_answer_seed},
    {"ring", cw_fuzz_ring, cw_fuzz_ring_seed},
    {"spool", cw_fuzz_spool, cw_fuzz_spool_seed},
    {"config", cw_fuzz_config, cw_fuzz_config_seed, "commwatch.conf"},
    {"access", cw_fuzz_access, cw_fuzz_access_seed, "access"},
    {"backup", cw_fuzz_backup, cw_fuzz_backup_seed},
    {"bench-change", cw_fuzz_bench_change, cw_fuzz_bench_change_seed},
    {"bench-log", cw_fuzz_bench_log, .file = "run.log"},
    {"events", cw_fuzz_import, .file = "events.jsonl"},
    {"ascend-trace", cw_fuzz_import, .file = "trace_view.json"},
    {"ascend-database", cw_fuzz_import, .file = "ascend_pytorch_profiler_0.db"},
    {"ascend-tables", cw_fuzz_import, .file = "kernel_details.csv"},
    {"ascend-summary", cw_fuzz_import, .file = "communication.json"},
    {"ascend-summary-db", cw_fuzz_import, .file = "analysis.db"},
    {"ascend-merged", cw_fuzz_import, .file = "cluster_communication.json"},
    {"msmonitor", cw_fuzz_import, .file = "msmonitor_900_20251127123437000_0.jsonl"},
    {"recorder-pickle", cw_fuzz_import, .file = "trace_0"},
    {"recorder-json", cw_fuzz_import, .file = "trace_0.json"},
    {"kineto", cw_fuzz_import, .file = "host_1.pt.trace.json"},
    {"inspector", cw_fuzz_import, .file = "node0-pid9000.log"},
    {"nccl-log", cw_fuzz_import, .file = "job.log"},
    {"rapidsmpf-json", cw_fuzz_import, .file = "stats-rank0.json"},
    {"rapidsmpf-text", cw_fuzz_import, .file = "rank0.log"},
    {"rewritten", cw_fuzz_rewritten, .file = "rank0.log"},
    {"watch-state", cw_fuzz_watch_state, cw_fuzz_watch_state_seed, "state"},
    {"follow", cw_fuzz_follow, .file = "msmonitor_900_20251127123437000_0.jsonl"},
    {0},
};

const cw_fuzz_target *cw_fuzz_find(const char *name)
{
    const cw_fuzz_target *target = cw_fuzz_targets;
    while (target->name && strcmp(target->name, name) != 0)
        target++;
    return target->name ? target : NULL;
}
