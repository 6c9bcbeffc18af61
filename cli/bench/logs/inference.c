#include "cli/bench/logs/inference.h"

#include <ctype.h>
#include <string.h>

#include "aggregator/analysis/bench/sizes.h"
#include "cli/bench/logs/reader.h"
#include "common/memory.h"

typedef struct {
    const char *name;
    bool reduces, has_root;
    bool validates_in_place;
} signature;

/* alltoallv looks like alltoall, and is left to be named or stated. */
static const signature signatures[] = {
    {"all_reduce", true, false, true},  {"reduce_scatter", true, false, true},
    {"all_gather", false, false, true}, {"alltoall", false, false, false},
    {"broadcast", false, true, true},   {"reduce", true, true, true},
    {"gather", false, true, true},      {"scatter", false, true, true},
    {"sendrecv", true, false, false},   {"hypercube", false, false, true},
};

const char *cw_bench_collective_named(const char *name)
{
    const char *slash = strrchr(name, '/');
    char letters[32] = "";
    size_t count = 0;
    for (const char *c = slash ? slash + 1 : name; *c && count + 1 < sizeof letters; c++) {
        if (isalpha((unsigned char)*c))
            letters[count++] = (char)tolower((unsigned char)*c);
    }
    char *suffix = strstr(letters, "perf");
    if (suffix)
        *suffix = '\0';
    const char *names[][2] = {{"allreduce", "all_reduce"},
                              {"allgather", "all_gather"},
                              {"reducescatter", "reduce_scatter"},
                              {"alltoallv", "alltoallv"},
                              {"bcast", "broadcast"}};
    for (size_t i = 0; i < CW_COUNT(names); i++) {
        if (strcmp(letters, names[i][0]) == 0)
            return names[i][1];
    }
    for (size_t i = 0; i < CW_COUNT(signatures); i++) {
        if (strcmp(letters, signatures[i].name) == 0)
            return signatures[i].name;
    }
    return NULL;
}

static bool shows_groups(const cw_run_draft *draft)
{
    return draft->places.items.count &&
           CW_AT(&draft->places.items, cw_rank_place, 0)->group != CW_NULL;
}

/* Counts the groups that the places form. */
static void count_groups(cw_run_draft *draft)
{
    const cw_array *places = &draft->places.items;
    cw_map groups = CW_MAP(int64_t, 1);
    int64_t first = CW_AT(places, cw_rank_place, 0)->group, members = 0;
    CW_EACH (const cw_rank_place, place, places) {
        cw_map_insert(&groups, &place->group, NULL);
        members += place->group == first;
    }
    draft->run.groups = (int64_t)groups.items.count;
    draft->run.group_ranks = draft->run.groups == 1 ? draft->run.ranks : members;
    cw_map_free(&groups);
}

void cw_draft_infer_groups(cw_run_draft *draft)
{
    const cw_array *places = &draft->places.items;
    if (!places->count)
        return;
    cw_map_sort(&draft->places);
    draft->run.ranks = CW_AT(places, cw_rank_place, places->count - 1)->rank + 1;
    count_groups(draft);
    /* rccl-tests could split before they showed it. */
    if (!shows_groups(draft) && cw_bench_is(draft->run.suite, "rccl-tests"))
        draft->run.group_ranks = CW_NULL;
}

/* The row whose bandwidth is printed with the most digits, or else the largest. NULL if all rows
 * are of size 0. */
static const cw_bench_row *telling_row(const cw_bench_run *run)
{
    const cw_bench_row *best = NULL;
    double most = -1;
    CW_EACH (const cw_bench_row, row, &run->rows) {
        double bandwidth = fmax(cw_bench_timing_of(row)->busbw_gb_s, 0);
        if (row->size_bytes > 0 && bandwidth >= most) {
            best = row;
            most = bandwidth;
        }
    }
    return best;
}

/* Among how many ranks the size is divided; CW_NULL if the row does not tell. */
static int64_t sharers_of(const cw_bench_row *row)
{
    int64_t element = cw_bench_dtype_size(row->dtype);
    return element != CW_NULL && row->count > 0 ? row->size_bytes / element / row->count : CW_NULL;
}

/* Whether the printed bus bandwidth can have come from that factor, given how it and the time are
 * rounded. True if nothing speaks against it. */
static bool allows_factor(const cw_bench_row *row, double factor, double time_error)
{
    const cw_bench_timing *timing = cw_bench_timing_of(row);
    double expected = factor * (double)row->size_bytes / timing->latency_s / 1e9;
    return !(fabs(expected - timing->busbw_gb_s) > 0.006 + time_error * expected);
}

static bool fits_old_columns(const cw_run_draft *draft, const signature *kind, bool reduces)
{
    if (cw_bench_is(kind->name, "hypercube"))
        return false;
    if (cw_bench_is(kind->name, "alltoall"))
        return draft->has_blank_redop;
    if (cw_bench_is(kind->name, "sendrecv"))
        return !draft->has_redop_column;
    return kind->reduces == reduces && (kind->has_root || !draft->has_blank_redop);
}

static bool fits_columns(const cw_run_draft *draft, const signature *kind, const cw_bench_row *row)
{
    bool reduces = row->redop != NULL;
    if (kind->has_root != (row->root >= 0))
        return false;
    if (draft->is_old_layout)
        return fits_old_columns(draft, kind, reduces);
    if (cw_bench_is(kind->name, "hypercube") != draft->has_blank_redop || kind->reduces != reduces)
        return false;
    if (cw_bench_is(kind->name, "sendrecv") && !cw_bench_is(row->redop, "sum"))
        return false;
    bool is_validated = !isnan(row->in_place.wrong);
    bool could_be = !isnan(row->in_place.busbw_gb_s) &&
                    (!isnan(row->out_of_place.wrong) || draft->run.validates == 1);
    return is_validated ? kind->validates_in_place : !could_be || !kind->validates_in_place;
}

static bool fits_count(const cw_bench_run *run, const signature *kind, const cw_bench_row *row)
{
    int64_t sharers = sharers_of(row);
    bool is_alone = cw_or(run->group_ranks, run->ranks) == 1;
    return sharers == CW_NULL || is_alone || cw_bench_is_shared_out(kind->name) == (sharers > 1);
}

/* This only has to tell all_reduce from sendrecv, so a time of two digits is good enough. */
static bool fits_bandwidth(const cw_bench_run *run, const signature *kind, const cw_bench_row *row)
{
    const double time_error = 0.12;
    return allows_factor(row, cw_bench_bus_factor(kind->name, run->group_ranks), time_error);
}

void cw_infer_collective(cw_run_draft *draft)
{
    cw_bench_run *run = &draft->run;
    const cw_bench_row *row = telling_row(run);
    if (!row)
        return;
    const signature *fitting[CW_COUNT(signatures)];
    size_t count = 0, kept = 0;
    for (const signature *kind = signatures; kind < signatures + CW_COUNT(signatures); kind++) {
        if (fits_columns(draft, kind, row) && fits_count(run, kind, row))
            fitting[count++] = kind;
    }
    for (size_t i = 0; i < count; i++) {
        if (fits_bandwidth(run, fitting[i], row))
            fitting[kept++] = fitting[i];
    }
    count = kept ? kept : count;
    cw_symbols *texts = draft->reading->texts;
    for (size_t i = 0; i < count; i++)
        cw_bench_add_to_list(&run->facts, "candidates", fitting[i]->name, texts);
    if (count != 1)
        return;
    run->collective = fitting[0]->name;
    cw_bench_add_to_list(&run->facts, "inferred", "collective", texts);
    if (cw_bench_is(run->collective, "alltoall"))
        cw_bench_add_to_list(&run->facts, "candidates", "alltoallv", texts);
}

static bool is_made_by(const cw_run_draft *draft, int64_t mask)
{
    CW_EACH (const cw_rank_place, place, &draft->places.items) {
        if (place->group != (place->rank / draft->ranks_per_process & mask))
            return false;
    }
    return true;
}

static int64_t mask_of_groups(const cw_run_draft *draft)
{
    if (draft->run.groups == 1)
        return 0;
    if (draft->declared_mask != CW_NULL && is_made_by(draft, draft->declared_mask))
        return draft->declared_mask;
    int64_t bits = 0;
    CW_EACH (const cw_rank_place, place, &draft->places.items)
        bits |= cw_or(place->group, 0);
    return is_made_by(draft, bits) ? bits : CW_NULL;
}

/* Counts and bandwidths go by the size of the first group, and so can give that away. */
static int64_t group_size_of_rows(const cw_bench_run *run)
{
    const double time_error = 0.002;
    const cw_bench_row *row = telling_row(run);
    if (!row || run->ranks < 1 || run->ranks > INT32_MAX)
        return CW_NULL;
    if (cw_bench_is_shared_out(run->collective) && !cw_bench_is(run->collective, "alltoallv") &&
        sharers_of(row) > 0)
        return sharers_of(row) <= run->ranks ? sharers_of(row) : CW_NULL;
    int64_t found = CW_NULL;
    for (int64_t groups = 1; groups / 2 < run->ranks; groups *= 2) {
        int64_t members = (run->ranks + groups - 1) / groups;
        if (!allows_factor(row, cw_bench_bus_factor(run->collective, members), time_error))
            continue;
        if (found != CW_NULL)
            return CW_NULL;
        found = members;
    }
    return found;
}

static void infer_hidden_split(cw_run_draft *draft)
{
    cw_bench_run *run = &draft->run;
    run->group_ranks = cw_or(run->group_ranks, group_size_of_rows(run));
    if (run->group_ranks != CW_NULL && run->group_ranks == run->ranks) {
        run->mask = 0;
        return;
    }
    if (run->group_ranks != CW_NULL) {
        run->groups = (run->ranks + run->group_ranks - 1) / run->group_ranks;
        cw_bench_add_to_list(&run->facts, "inferred", "groups", draft->reading->texts);
    }
    run->mask = draft->declared_mask == 0 && run->groups > 1 ? CW_NULL : draft->declared_mask;
    if (run->mask <= 0 || !draft->places.items.count)
        return;
    CW_EACH (cw_rank_place, place, &draft->places.items)
        place->group = place->rank / draft->ranks_per_process & run->mask;
    count_groups(draft);
}

void cw_infer_mask(cw_run_draft *draft)
{
    cw_bench_run *run = &draft->run;
    if (shows_groups(draft))
        run->mask = mask_of_groups(draft);
    else if (run->mask == CW_NULL)
        infer_hidden_split(draft);
    /* A run that failed may not have listed its ranks to the end. */
    if (!run->rows.count && draft->declared_mask != CW_NULL)
        run->mask = draft->declared_mask;
    if (run->mask == 0)
        run->group_ranks = cw_or(run->group_ranks, run->ranks);
}
