#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/rank_list.h"
#include "aggregator/data/select.h"
#include "aggregator/data/status.h"
#include "aggregator/views/coverage.h"
#include "aggregator/views/filters.h"

enum {
    MOST_NOTES = 8,
    LARGEST_WORLD = 1 << 20, /* Any more is taken for a source's mistake. */
};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"host", CW_VALUE_TEXT, "", "its node"},
    {"device", CW_VALUE_INT, "", "its device's index there"},
    {"state", CW_VALUE_TEXT, "",
     "running, exited, died or silent; null if its source does not say"},
    {"ops", CW_VALUE_INT, "", "completed operations"},
    {"pending", CW_VALUE_INT, "", "operations begun and not ended"},
    {"dropped", CW_VALUE_INT, "", "records that were lost"},
    {"losses", CW_VALUE_OBJECT, "", "the same, by reason"},
    {"collector", CW_VALUE_TEXT, "", "what watches it"},
    {"watches", CW_VALUE_LIST, "",
     "of collectives, p2p, transfers, compute and steps, those that are watched"},
    {"not_watched", CW_VALUE_LIST, "", "the others", true},
    {"why", CW_VALUE_OBJECT, "", "why each is not watched, or only in part", true},
    {"pod", CW_VALUE_TEXT, "", "its Kubernetes pod", true},
    {"pid", CW_VALUE_INT, "", "its process id, in its own namespace", true},
    {"device_uuid", CW_VALUE_TEXT, "", "its device's UUID", true},
    {"device_pci", CW_VALUE_TEXT, "", "its device's PCI address", true},
    {"versions", CW_VALUE_OBJECT, "", "of the libraries that it uses", true},
    {"settings", CW_VALUE_OBJECT, "", "its variables that affect communication", true},
};

typedef struct {
    int64_t rank;
    int64_t ops, pending, dropped;
    cw_array losses; /* cw_value, keyed by reason. */
    bool has_tasks;
} rank_counts;

/* The ranks whose sources say one thing of one subject. */
typedef struct {
    cw_symbol subject, reason;
    cw_array ranks;
} remark;

typedef struct {
    cw_request *request;
    cw_map counts;   /* rank_counts */
    cw_map statuses; /* cw_rank_status */
    cw_map remarks;
    cw_symbols words;
    cw_array unheard; /* Ranks. */
} lister;

static void add_loss(const cw_request *request, rank_counts *counts, const cw_lost *lost)
{
    const char *reason = cw_request_text(request, lost->reason).text;
    counts->dropped = cw_sum(counts->dropped, lost->count);
    CW_EACH (cw_value, field, &counts->losses) {
        if (field->key == reason) {
            field->integer = cw_sum(field->integer, lost->count);
            return;
        }
    }
    *CW_PUSH(&counts->losses, cw_value) = cw_keyed(reason, cw_int(lost->count));
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const cw_value *)a)->key, ((const cw_value *)b)->key);
}

static cw_error *count_ops(cw_request *request, cw_summary *summary, void *counts)
{
    (void)request;
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        rank_counts *of_rank = cw_map_insert(counts, &total->rank, NULL);
        of_rank->ops = cw_sum(of_rank->ops, total->count);
        of_rank->pending = cw_sum(of_rank->pending, total->pending);
    }
    return NULL;
}

static cw_value as_object(const cw_array *fields)
{
    return fields->count ? cw_object(fields->items, fields->count) : cw_text(NULL);
}

static void gather_remarks(lister *l, int64_t rank, const cw_coverage *coverage)
{
    for (size_t i = 0; i < coverage->stated; i++) {
        const cw_value *said = CW_AT(&coverage->reasons, cw_value, i);
        cw_symbol key[] = {cw_symbols_add(&l->words, said->key),
                           cw_symbols_add(&l->words, said->text ? said->text : "")};
        *CW_PUSH(&((remark *)cw_map_insert(&l->remarks, key, NULL))->ranks, int64_t) = rank;
    }
}

static cw_error *write_rank(lister *l, rank_counts *counts)
{
    static const char *const states[] = {[CW_STATE_EXITED] = "exited",
                                         [CW_STATE_SILENT] = "silent",
                                         [CW_STATE_DIED] = "died",
                                         [CW_STATE_RUNNING] = "running"};
    cw_request *request = l->request;
    const cw_catalog *catalog = &request->data.catalog;
    const cw_rank_status *status = cw_map_find(&l->statuses, &counts->rank);
    cw_process p = cw_catalog_process(catalog, counts->rank);
    bool is_heard = cw_map_find(&catalog->ranks, &p.rank);
    if (!is_heard)
        *CW_PUSH(&l->unheard, int64_t) = p.rank;
    /* People import a few ranks of thousands on purpose, so there the note is enough. */
    if (!is_heard && !counts->dropped && !request->attempt->is_live)
        return NULL;
    int64_t pending = cw_sum(counts->pending, status ? status->pending : 0);
    cw_array_sort(&counts->losses, sizeof(cw_value), by_key);
    cw_coverage coverage = cw_coverage_of(catalog, &p, counts->has_tasks);
    gather_remarks(l, p.rank, &coverage);
    cw_array versions = {0}, settings = {0};
    char *versions_text = cw_split_pairs(cw_symbols_text(&catalog->symbols, p.versions), &versions);
    char *settings_text = cw_split_pairs(cw_symbols_text(&catalog->symbols, p.settings), &settings);
    cw_error *error = CW_ROW(
        request, columns, cw_int(p.rank), cw_request_text(request, p.host), cw_int(p.device),
        cw_text(status ? states[status->state] : NULL), cw_int(is_heard ? counts->ops : CW_NULL),
        cw_int(is_heard ? pending : CW_NULL),
        cw_int(is_heard || counts->dropped ? counts->dropped : CW_NULL), as_object(&counts->losses),
        cw_request_text(request, p.collector),
        cw_list(coverage.watched.items, coverage.watched.count),
        cw_list(coverage.unwatched.items, coverage.unwatched.count), as_object(&coverage.reasons),
        cw_request_text(request, p.pod), cw_int(p.pid), cw_request_text(request, p.device_uuid),
        cw_request_text(request, p.device_pci), as_object(&versions), as_object(&settings));
    cw_coverage_free(&coverage);
    cw_array_free(&versions);
    cw_array_free(&settings);
    free(versions_text);
    free(settings_text);
    return error;
}

static cw_error *write_notes(lister *l)
{
    if (l->unheard.count)
        CW_TRY(cw_request_note(l->request, "nothing has arrived of %s: %s",
                               cw_ranks_phrase(&l->unheard).text,
                               l->request->attempt->is_live
                                   ? "not started, without a collector, or on a host whose agent "
                                     "does not deliver"
                                   : "not among the imported files"));
    for (size_t i = 0; i < l->remarks.items.count && i < MOST_NOTES; i++) {
        const remark *each = CW_AT(&l->remarks.items, remark, i);
        CW_TRY(cw_request_note(
            l->request, "%s on %s: %s", cw_symbols_text(&l->words, each->subject),
            cw_ranks_phrase(&each->ranks).text, cw_symbols_text(&l->words, each->reason)));
    }
    return NULL;
}

/* Those that have reported, and those that the world's size or a group says there must be. */
static void find_ranks(lister *l)
{
    const cw_catalog *catalog = &l->request->data.catalog;
    int64_t world_size = 0;
    CW_EACH (const cw_process, process, &catalog->processes.items)
        world_size = cw_max(world_size, process->world_size);
    for (int64_t rank = 0; rank < world_size && world_size <= LARGEST_WORLD; rank++)
        cw_map_insert(&l->counts, &rank, NULL);
    CW_EACH (const cw_rank, rank, &catalog->ranks.items)
        cw_map_insert(&l->counts, &rank->rank, NULL);
    CW_EACH (const cw_membership, member, &catalog->memberships.items) {
        rank_counts *counts = cw_map_insert(&l->counts, &member->rank, NULL);
        counts->has_tasks |= member->task_origin != CW_NULL;
    }
    CW_EACH (const cw_lost, lost, &catalog->losses.items) {
        if (lost->count)
            add_loss(l->request, cw_map_insert(&l->counts, &lost->rank, NULL), lost);
    }
    cw_map_sort(&l->counts);
}

static cw_error *write_ranks(lister *l)
{
    cw_request *request = l->request;
    const cw_filter *filter = &request->filter;
    CW_TRY(cw_status_of_ranks(&request->data, request->now_ns, &l->statuses));
    CW_TRY(cw_request_each_band(request, filter, CW_WANT_OPS, count_ops, &l->counts));
    CW_EACH (rank_counts, each, &l->counts.items) {
        if (cw_passes(filter->rank, each->rank) &&
            (filter->group == CW_NULL ||
             cw_catalog_find_membership(&request->data.catalog, filter->group, each->rank)))
            CW_TRY(write_rank(l, each));
    }
    return write_notes(l);
}

static cw_error *list_ranks(cw_request *request)
{
    lister l = {.request = request, .counts = CW_MAP(rank_counts, 1), .remarks = CW_MAP(remark, 2)};
    find_ranks(&l);
    cw_error *error = write_ranks(&l);
    CW_EACH (rank_counts, each, &l.counts.items)
        cw_array_free(&each->losses);
    CW_EACH (remark, each, &l.remarks.items)
        cw_array_free(&each->ranks);
    cw_map_free(&l.counts);
    cw_map_free(&l.statuses);
    cw_map_free(&l.remarks);
    cw_symbols_free(&l.words);
    cw_array_free(&l.unheard);
    return error;
}

const cw_view cw_ranks_view = {
    .name = "ranks",
    .summary = "where each rank runs, what is watched on it, what is not and why, and what it lost",
    .example = "commwatch ranks llama --wide",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS),
    CW_COLUMNS(columns),
    .run = list_ranks,
};
