#include "aggregator/views/coverage.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

/* In the order of the CW_COVERS_ bits. */
static const char *const subjects[] = {"collectives", "p2p", "transfers", "compute", "steps"};

/* Where a source gives no reason of its own. The first that fits counts. */
static const struct {
    const char *collector; /* A part of its name. */
    int64_t covers;
    const char *reason;
} usual_reasons[] = {
    {"mpi", CW_COVERS_TRANSFERS, "MPI does not show what a collective sends to each peer"},
    {"pytorch", CW_COVERS_COMPUTE, "no step has been profiled; see run --overlap-every"},
    {"pytorch", CW_COVERS_STEPS, "no optimizer has taken a step"},
    {"mpi", CW_COVERS_COMPUTE, "MPI sees no compute; overlap is inferred from time outside it"},
    {"mpi", CW_COVERS_STEPS, "the program has not called MPI_Pcontrol"},
    {"ccl", CW_COVERS_TRANSFERS, "only network traffic is timed by peer, and it has sent none"},
    {"ccl", CW_COVERS_COMPUTE | CW_COVERS_STEPS, "the library knows only its own operations"},
    {"flight-recorder", CW_COVERS_P2P, "gloo does not log sends and receives"},
    {"flight-recorder", -1, "a dump lists only the latest operations"},
    {"", CW_COVERS_COLLECTIVES | CW_COVERS_P2P, "its source does not record them"},
    {"", CW_COVERS_TRANSFERS, "its source has given no times by peer"},
    {"", CW_COVERS_COMPUTE, "its source has given no compute records"},
    {"", CW_COVERS_STEPS, "its source has marked no steps"},
};

static const char *usual_reason(const char *collector, int64_t bit)
{
    for (size_t i = 0; i < CW_COUNT(usual_reasons); i++) {
        if (usual_reasons[i].covers & bit &&
            strstr(collector ? collector : "", usual_reasons[i].collector))
            return usual_reasons[i].reason;
    }
    return NULL;
}

/* A source that does not say what it covers, such as an events file, shows it by its records. */
static int64_t covers_of(const cw_rank *rank, const cw_process *process, bool has_tasks)
{
    int64_t shown = (rank->op_origin != CW_NULL ? CW_COVERS_COLLECTIVES | CW_COVERS_P2P : 0) |
                    (has_tasks ? CW_COVERS_TRANSFERS : 0);
    return cw_or(process->covers, shown) |
           (rank->compute_origin != CW_NULL ? CW_COVERS_COMPUTE : 0) |
           (rank->step_origin != CW_NULL ? CW_COVERS_STEPS : 0);
}

static void explain(cw_coverage *coverage, const char *subject, const char *reason)
{
    CW_EACH (const cw_value, given, &coverage->reasons) {
        if (strcmp(given->key, subject) == 0)
            return;
    }
    *CW_PUSH(&coverage->reasons, cw_value) = cw_keyed(subject, cw_text(reason));
}

cw_coverage cw_coverage_of(const cw_catalog *catalog, const cw_process *process, bool has_tasks)
{
    cw_coverage coverage = {0};
    const cw_rank *rank = cw_map_find(&catalog->ranks, &process->rank);
    const char *collector = cw_symbols_text(&catalog->symbols, process->collector);
    coverage.text =
        cw_split_pairs(cw_symbols_text(&catalog->symbols, process->notes), &coverage.reasons);
    coverage.stated = coverage.reasons.count;
    int64_t covers = rank ? covers_of(rank, process, has_tasks) : 0;
    for (size_t i = 0; i < CW_COUNT(subjects); i++) {
        int64_t bit = INT64_C(1) << i;
        *CW_PUSH(covers & bit ? &coverage.watched : &coverage.unwatched, cw_value) =
            cw_text(subjects[i]);
        if (rank && !(covers & bit))
            explain(&coverage, subjects[i], usual_reason(collector, bit));
    }
    if (!rank)
        explain(&coverage, "rank", "nothing of it has arrived");
    else if (rank->samples_compute != CW_NULL)
        explain(&coverage, "compute", "only in the steps that were profiled");
    return coverage;
}

void cw_coverage_free(cw_coverage *coverage)
{
    cw_array_free(&coverage->watched);
    cw_array_free(&coverage->unwatched);
    cw_array_free(&coverage->reasons);
    free(coverage->text);
}

char *cw_split_pairs(const char *lines, cw_array *fields)
{
    char *copy = lines ? cw_strdup(lines) : NULL;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, "=");
        if (*name)
            *CW_PUSH(fields, cw_value) = cw_keyed(name, cw_text(line));
    }
    return copy;
}
