#include "aggregator/analysis/precedence.h"

typedef struct {
    int64_t rank;
    cw_array displaced; /* cw_extent */
    bool has_calls;
} rank_extents;

void cw_precedence_init(cw_precedence *precedence, const cw_catalog *catalog, cw_kind kind)
{
    *precedence = (cw_precedence){catalog, kind, CW_MAP(rank_extents, 1), .sure_rank = CW_NULL};
}

void cw_precedence_free(cw_precedence *precedence)
{
    CW_EACH (rank_extents, rank, &precedence->ranks.items)
        cw_array_free(&rank->displaced);
    cw_map_free(&precedence->ranks);
}

static cw_part part_of_figure(const cw_reported *figure)
{
    return figure->metric <= CW_METRIC_PREPARING  ? CW_PART_STEP_FIGURES
           : figure->metric == CW_METRIC_OP_STATS ? CW_PART_OP_FIGURES
                                                  : CW_PART_MATRIX_FIGURES;
}

bool cw_extent_of(cw_kind kind, const cw_record *record, int64_t source, cw_extent *extent)
{
    if (kind != CW_REPORTED && !cw_origin_is_profile(record->origin))
        return false;
    int64_t part = CW_PART_CALLS, step = CW_NULL, end_ns = record->start_ns;
    if (kind == CW_OP) {
        step = ((const cw_op *)record)->step;
        end_ns = cw_max(end_ns, ((const cw_op *)record)->end_ns);
    } else if (kind == CW_COMPUTE) {
        part = CW_PART_COMPUTE;
        step = ((const cw_compute *)record)->step;
        end_ns = ((const cw_compute *)record)->end_ns;
    } else if (kind == CW_STEP) {
        part = CW_PART_MARKS;
        step = ((const cw_step *)record)->step;
        end_ns = ((const cw_step *)record)->end_ns;
    } else if (kind == CW_REPORTED) {
        part = part_of_figure((const cw_reported *)record);
        step = ((const cw_reported *)record)->step;
    } else if (kind != CW_TASK) {
        return false;
    }
    *extent = (cw_extent){record->rank,     part,   record->origin, source,
                          record->start_ns, end_ns, step,           step};
    return true;
}

/* In time or in steps. Two that cannot be compared in either are taken to meet. */
static bool meet(const cw_extent *a, const cw_extent *b)
{
    bool timed = a->first_ns != CW_NULL && b->first_ns != CW_NULL;
    bool stepped = a->first_step != CW_NULL && b->first_step != CW_NULL;
    return (timed && a->first_ns <= b->last_ns && b->first_ns <= a->last_ns) ||
           (stepped && a->first_step <= b->last_step && b->first_step <= a->last_step) ||
           (!timed && !stepped);
}

/* A vendor's figures also give way to the records from which the same can be worked out. A
 * summary's operations are not enough for the matrix, as they have no peers. */
static bool displaces(const cw_extent *better, const cw_extent *worse)
{
    if (better->origin <= worse->origin || !meet(better, worse))
        return false;
    if (worse->part == CW_PART_STEP_FIGURES && better->part == CW_PART_COMPUTE)
        return true;
    if (worse->part == CW_PART_MATRIX_FIGURES && better->part == CW_PART_CALLS)
        return better->origin >= CW_ORIGIN_BARE_TRACE;
    return better->part == worse->part;
}

static const rank_extents *extents_of(cw_precedence *precedence, int64_t rank)
{
    bool added;
    rank_extents *known = cw_map_insert(&precedence->ranks, &rank, &added);
    if (!added)
        return known;
    cw_array own = {0};
    CW_EACH (const cw_extent, extent, &precedence->catalog->extents.items) {
        if (extent->rank == rank)
            *CW_PUSH(&own, cw_extent) = *extent;
    }
    CW_EACH (const cw_extent, worse, &own) {
        known->has_calls |= worse->part == CW_PART_CALLS;
        bool gives_way = false;
        CW_EACH (const cw_extent, better, &own)
            gives_way |= displaces(better, worse);
        if (gives_way)
            *CW_PUSH(&known->displaced, cw_extent) = *worse;
    }
    cw_array_free(&own);
    return known;
}

/* Records do not keep their source, but its extent holds them. */
static bool is_in_displaced_extent(cw_precedence *precedence, const cw_record *record)
{
    cw_extent own;
    if (!cw_extent_of(precedence->kind, record, CW_NULL, &own))
        return false;
    own.last_ns = own.first_ns;
    CW_EACH (const cw_extent, extent, &extents_of(precedence, record->rank)->displaced) {
        if (extent->origin == own.origin && extent->part == own.part && meet(extent, &own))
            return true;
    }
    return false;
}

static bool is_profile_or_dump(int64_t origin)
{
    return cw_origin_is_profile(origin) || origin == CW_ORIGIN_RECORDER;
}

/* Among the forms of captures, and dumps, extents decide instead. */
static bool is_outranked(int64_t origin, int64_t best)
{
    return origin < best && !(is_profile_or_dump(origin) && is_profile_or_dump(best));
}

/* A profiler has timed what a dump only lists, and may not know its group. So a dump adds to a
 * rank's capture only what is pending. */
static bool is_timed_by_profiler(cw_precedence *precedence, const cw_record *record)
{
    return precedence->kind == CW_OP && record->origin == CW_ORIGIN_RECORDER &&
           ((const cw_op *)record)->end_ns != CW_NULL &&
           extents_of(precedence, record->rank)->has_calls;
}

static bool figure_is_outranked(const cw_rank *rank, const cw_reported *figure)
{
    cw_part part = part_of_figure(figure);
    if (part == CW_PART_OP_FIGURES)
        return rank->op_origin != CW_NULL;
    return is_outranked(figure->origin,
                        part == CW_PART_STEP_FIGURES ? rank->compute_origin : rank->op_origin);
}

static bool record_is_outranked(cw_precedence *precedence, const cw_record *record)
{
    const cw_catalog *catalog = precedence->catalog;
    cw_kind kind = precedence->kind;
    if (!precedence->last_rank || precedence->last_rank->rank != record->rank)
        precedence->last_rank = cw_map_find(&catalog->ranks, &record->rank);
    const cw_rank *rank = precedence->last_rank;
    /* No source is better in one of a rank's groups than the best of all of them. */
    if (kind == CW_OP && rank && record->origin == rank->op_origin)
        return false;
    if (kind == CW_OP || kind == CW_TASK) {
        cw_symbol group =
            kind == CW_OP ? ((const cw_op *)record)->group : ((const cw_task *)record)->group;
        const cw_membership *member = cw_catalog_find_membership(catalog, group, record->rank);
        return is_outranked(record->origin,
                            kind == CW_OP ? member->op_origin : member->task_origin);
    }
    if (kind == CW_STEP || kind == CW_COMPUTE)
        return is_outranked(record->origin,
                            kind == CW_STEP ? rank->step_origin : rank->compute_origin);
    return kind == CW_REPORTED && figure_is_outranked(rank, (const cw_reported *)record);
}

/* Whether all records of its rank and origin count, given that it does. */
static bool speaks_for_all(const cw_precedence *precedence, const cw_record *record)
{
    cw_kind kind = precedence->kind;
    return !is_profile_or_dump(record->origin) &&
           (kind == CW_STEP || kind == CW_COMPUTE ||
            (kind == CW_OP && precedence->last_rank &&
             record->origin == precedence->last_rank->op_origin));
}

bool cw_precedence_decide(cw_precedence *precedence, const cw_record *record)
{
    if (record_is_outranked(precedence, record) || is_in_displaced_extent(precedence, record) ||
        is_timed_by_profiler(precedence, record))
        return false;
    if (speaks_for_all(precedence, record)) {
        precedence->sure_rank = record->rank;
        precedence->sure_origin = record->origin;
    }
    return true;
}

static bool is_all_displaced(cw_precedence *precedence, int64_t rank, int64_t source)
{
    size_t displaced = 0, all = 0;
    CW_EACH (const cw_extent, extent, &extents_of(precedence, rank)->displaced)
        displaced += extent->source == source;
    if (!displaced)
        return false;
    CW_EACH (const cw_extent, extent, &precedence->catalog->extents.items)
        all += extent->source == source && extent->rank == rank;
    return displaced == all;
}

void cw_void_replaced_losses(cw_catalog *catalog)
{
    cw_precedence precedence;
    cw_precedence_init(&precedence, catalog, CW_LOSS);
    CW_EACH (cw_lost, lost, &catalog->losses.items) {
        if (lost->count && is_all_displaced(&precedence, lost->rank, lost->source)) {
            lost->count = 0;
            cw_catalog_touch(catalog, lost);
        }
    }
    cw_precedence_free(&precedence);
}

bool cw_is_renamed(const cw_catalog *catalog, const cw_membership *member)
{
    const cw_rank *rank = cw_map_find(&catalog->ranks, &member->rank);
    return member->op_origin != CW_NULL && cw_origin_is_profile(member->op_origin) &&
           member->op_origin < rank->op_origin;
}
