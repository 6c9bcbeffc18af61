#include "tests/aggregator/analysis/stalled_job.h"

#include "aggregator/analysis/rank_list.h"

static cw_symbol symbol(stalled_job *job, const char *text)
{
    return cw_symbols_add(&job->records.symbols, text);
}

void job_start(stalled_job *job, int64_t size)
{
    *job = (stalled_job){.size = size, .patience.pause_ns = CW_NULL};
    cw_catalog_init(&job->catalog);
    job_group(job, "world", 0, size - 1);
    for (int64_t rank = 0; rank < size; rank++) {
        cw_process *process = cw_records_add(&job->records, CW_PROCESS);
        process->rank = rank;
        process->origin = CW_ORIGIN_FILE;
        process->host = symbol(job, cw_phrase_of("node-%ld", (long)(rank / HOST_RANKS)).text);
        cw_catalog_define_process(&job->catalog, process, &job->records.symbols);
        for (int64_t seq = 0; seq < NEXT; seq++)
            job_finished(job, rank, "world", seq, (seq - NEXT) * 100);
    }
}

void job_free(stalled_job *job)
{
    cw_catalog_free(&job->catalog);
    cw_records_free(&job->records);
    cw_incident_free(&job->incident);
}

void job_group(stalled_job *job, const char *group, int64_t first, int64_t last)
{
    for (int64_t rank = first; rank <= last; rank++) {
        cw_member *member = cw_records_add(&job->records, CW_MEMBER);
        member->rank = rank;
        member->group = symbol(job, group);
        member->local_rank = rank - first;
        member->size = last - first + 1;
        cw_catalog_define_member(&job->catalog, member, &job->records.symbols);
    }
}

int64_t job_time(int64_t rank, int64_t ms)
{
    return (INT64_C(1790000000000) + rank * 37001 % 59000 + ms) * CW_MILLISECOND;
}

cw_op *job_pending(stalled_job *job, int64_t rank, const char *group, int64_t seq, int64_t ms)
{
    cw_op *op = cw_records_add(&job->records, CW_OP);
    op->origin = CW_ORIGIN_FILE;
    op->rank = rank;
    op->group = symbol(job, group);
    op->seq = seq;
    op->type = symbol(job, "all_reduce");
    op->start_ns = job_time(rank, ms);
    cw_catalog_membership(&job->catalog, op->group, rank, &job->records.symbols)->op_origin =
        op->origin;
    return op;
}

cw_op *job_finished(stalled_job *job, int64_t rank, const char *group, int64_t seq, int64_t ms)
{
    cw_op *op = job_pending(job, rank, group, seq, ms);
    op->end_ns = job_time(rank, ms + 1);
    return op;
}

cw_op *job_message(stalled_job *job, int64_t rank, const char *type, int64_t peer, int64_t ms)
{
    cw_op *op = job_pending(job, rank, "world", 0, ms);
    op->type = symbol(job, type);
    op->peer = peer;
    return op;
}

cw_progress *job_heartbeat(stalled_job *job, int64_t rank, int64_t ms, int64_t liveness)
{
    cw_progress *beat = cw_records_add(&job->records, CW_PROGRESS);
    beat->rank = rank;
    beat->start_ns = job_time(rank, ms);
    beat->liveness = liveness;
    return beat;
}

void job_wait_in_world(stalled_job *job, int64_t absent)
{
    for (int64_t rank = 0; rank < job->size; rank++) {
        if (rank != absent)
            job_pending(job, rank, "world", NEXT, 0);
    }
}

void job_heartbeats(stalled_job *job, int64_t ms, int64_t liveness, int64_t absent)
{
    for (int64_t rank = 0; rank < job->size; rank++) {
        if (rank != absent)
            job_heartbeat(job, rank, ms, liveness);
    }
}

static cw_phrase judge(stalled_job *job, bool backwards)
{
    cw_tail tail;
    cw_tail_init(&tail, &job->catalog);
    cw_symbols_copy_all(&tail.symbols, &job->records.symbols);
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        size_t count = job->records.of[kind].count;
        for (size_t i = 0; i < count; i++)
            cw_tail_add(&tail, kind,
                        cw_records_at(&job->records, kind, backwards ? count - 1 - i : i));
    }
    cw_stall stall;
    cw_stall_find(&stall, &tail, cw_shortest_stall(job->patience.hang_after_ns));
    job->stalled_ns = stall.scene.stalled_ns;
    cw_incident_free(&job->incident);
    bool found = cw_stall_incident(&stall, job->patience, &job->incident);
    cw_stall_free(&stall);
    cw_tail_free(&tail);

    cw_array ranks = {0};
    CW_EACH (const cw_culprit, culprit, &job->incident.culprits)
        *CW_PUSH(&ranks, int64_t) = culprit->rank;
    cw_phrase verdict = cw_phrase_of("%s: %s", cw_incident_kind_name(job->incident.facts.kind),
                                     ranks.count ? cw_ranks_phrase(&ranks).text : "nobody");
    cw_array_free(&ranks);
    return found ? verdict : cw_phrase_of("none");
}

/* Every case also shows that the order of the records changes nothing. */
cw_phrase job_verdict(stalled_job *job)
{
    cw_phrase backwards = judge(job, true);
    cw_symbol evidence = job->incident.facts.evidence;
    cw_phrase forwards = judge(job, false);
    assert_string_equal(forwards.text, backwards.text);
    assert_int_equal(job->incident.facts.evidence, evidence);
    return forwards;
}

const char *job_evidence(const stalled_job *job)
{
    return cw_symbols_text(&job->incident.symbols, job->incident.facts.evidence);
}
