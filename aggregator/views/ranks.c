#include <stdlib.h>
#include <string.h>

#include "aggregator/data/select.h"
#include "aggregator/data/status.h"
#include "aggregator/views/filters.h"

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
    {"watches", CW_VALUE_LIST, "", "what that collector can see", true},
    {"pod", CW_VALUE_TEXT, "", "its Kubernetes pod", true},
    {"pid", CW_VALUE_INT, "", "its process id, in its own namespace", true},
    {"device_uuid", CW_VALUE_TEXT, "", "its device's UUID", true},
    {"device_pci", CW_VALUE_TEXT, "", "its device's PCI address", true},
    {"versions", CW_VALUE_OBJECT, "", "of the libraries that it uses", true},
    {"settings", CW_VALUE_OBJECT, "", "its variables that affect communication", true},
};

/* Lines of name=value, cut up in a copy that `*text` then owns. */
static cw_value lines_as_object(cw_value lines, char **text, cw_array *fields)
{
    if (lines.type == CW_VALUE_NULL)
        return lines;
    char *rest = *text = cw_strdup(lines.text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, "=");
        if (*name)
            *CW_PUSH(fields, cw_value) = cw_keyed(name, cw_text(line));
    }
    return cw_object(fields->items, fields->count);
}

static cw_value list_watched(int64_t covers, cw_array *items)
{
    static const char *const words[] = {"collectives", "p2p", "transfers", "compute", "steps"};
    if (covers == CW_NULL)
        return cw_text(NULL);
    for (size_t bit = 0; bit < CW_COUNT(words); bit++) {
        if (covers >> bit & 1)
            *CW_PUSH(items, cw_value) = cw_text(words[bit]);
    }
    return cw_list(items->items, items->count);
}

typedef struct {
    int64_t rank;
    int64_t ops, pending, dropped;
    cw_array losses; /* cw_value, keyed by reason. */
} rank_counts;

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

static cw_error *write_rank(cw_request *request, rank_counts *counts, const cw_rank_status *status)
{
    static const char *const states[] = {[CW_STATE_EXITED] = "exited",
                                         [CW_STATE_SILENT] = "silent",
                                         [CW_STATE_DIED] = "died",
                                         [CW_STATE_RUNNING] = "running"};
    cw_process p = cw_catalog_process(&request->data.catalog, counts->rank);
    cw_array_sort(&counts->losses, sizeof(cw_value), by_key);
    cw_array watches = {0}, versions = {0}, settings = {0};
    char *versions_text = NULL, *settings_text = NULL;
    cw_error *error = CW_ROW(
        request, columns, cw_int(p.rank), cw_request_text(request, p.host), cw_int(p.device),
        cw_text(status ? states[status->state] : NULL), cw_int(counts->ops),
        cw_int(cw_sum(counts->pending, status ? status->pending : 0)), cw_int(counts->dropped),
        counts->losses.count ? cw_object(counts->losses.items, counts->losses.count)
                             : cw_text(NULL),
        cw_request_text(request, p.collector), list_watched(p.covers, &watches),
        cw_request_text(request, p.pod), cw_int(p.pid), cw_request_text(request, p.device_uuid),
        cw_request_text(request, p.device_pci),
        lines_as_object(cw_request_text(request, p.versions), &versions_text, &versions),
        lines_as_object(cw_request_text(request, p.settings), &settings_text, &settings));
    cw_array_free(&watches);
    cw_array_free(&versions);
    cw_array_free(&settings);
    free(versions_text);
    free(settings_text);
    return error;
}

static cw_error *list_ranks(cw_request *request)
{
    const cw_catalog *catalog = &request->data.catalog;
    const cw_filter *filter = &request->filter;
    cw_map counts = CW_MAP(rank_counts, 1), statuses;
    CW_EACH (const cw_rank, rank, &catalog->ranks.items)
        cw_map_insert(&counts, &rank->rank, NULL);
    CW_EACH (const cw_lost, lost, &catalog->losses.items) {
        if (lost->count)
            add_loss(request, cw_map_insert(&counts, &lost->rank, NULL), lost);
    }
    cw_map_sort(&counts);
    cw_error *error = cw_status_of_ranks(&request->data, request->now_ns, &statuses);
    if (!error)
        error = cw_request_each_band(request, filter, CW_WANT_OPS, count_ops, &counts);
    CW_EACH (rank_counts, each, &counts.items) {
        if (!error && cw_passes(filter->rank, each->rank) &&
            (filter->group == CW_NULL ||
             cw_catalog_find_membership(catalog, filter->group, each->rank)))
            error = write_rank(request, each, cw_map_find(&statuses, &each->rank));
        cw_array_free(&each->losses);
    }
    cw_map_free(&counts);
    cw_map_free(&statuses);
    return error;
}

const cw_view cw_ranks_view = {
    .name = "ranks",
    .summary = "where each rank runs, what watches it and what it lost",
    .example = "commwatch ranks llama --wide",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS),
    CW_COLUMNS(columns),
    .run = list_ranks,
};
