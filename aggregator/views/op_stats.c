#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/views/caveats.h"
#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

static const cw_parameter vendor_parameter = {
    "vendor", NULL, "as msprof's communication_statistic file, given --format csv"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"device", CW_VALUE_INT, "", "its device's index"},
    {"op", CW_VALUE_TEXT, "", "the type of operation"},
    {"count", CW_VALUE_INT, "", "how many completed"},
    {"total_us", CW_VALUE_REAL, "us", "the sum of their durations"},
    {"min_us", CW_VALUE_REAL, "us", "the shortest"},
    {"avg_us", CW_VALUE_REAL, "us", "the mean"},
    {"max_us", CW_VALUE_REAL, "us", "the longest"},
    {"ratio_percent", CW_VALUE_REAL, "%", "the type's share of the rank's total over all types"},
    {"size_mb", CW_VALUE_REAL, "MB", "the sum of their sizes"},
    {"basis", CW_VALUE_TEXT, "", "measured, or reported by a vendor's summary", true},
};

static const cw_column vendor_columns[] = {
    {"Device_id", CW_VALUE_INT, "", "the device's index, or the rank if that is not known"},
    {"OP Type", CW_VALUE_TEXT, "", "as HCCL spells it, such as hcom_allReduce_"},
    {"Count", CW_VALUE_INT, "", "how many completed"},
    {"Total Time(us)", CW_VALUE_REAL, "", "this and the rest are rounded to three decimals"},
    {"Min Time(us)", CW_VALUE_REAL, "", "the shortest"},
    {"Avg Time(us)", CW_VALUE_REAL, "", "the mean"},
    {"Max Time(us)", CW_VALUE_REAL, "", "the longest"},
    {"Ratio(%)", CW_VALUE_REAL, "", "the type's share of the device's total"},
};

static const char *const vendor_types[CW_OTHER_TYPE] = {
    [CW_ALL_REDUCE] = "hcom_allReduce_",
    [CW_ALL_GATHER] = "hcom_allGather_",
    [CW_REDUCE_SCATTER] = "hcom_reduceScatter_",
    [CW_ALLTOALL] = "hcom_alltoall_",
    [CW_ALLTOALLV] = "hcom_alltoallv_",
    [CW_BROADCAST] = "hcom_broadcast_",
    [CW_REDUCE] = "hcom_reduce_",
    [CW_GATHER] = "hcom_gather_",
    [CW_SCATTER] = "hcom_scatter_",
    [CW_BARRIER] = "hcom_barrier_",
    [CW_SEND] = "hcom_send_",
    [CW_RECV] = "hcom_receive_",
    [CW_BATCH_SEND_RECV] = "hcom_batchSendRecv_",
};

/* One rank's operations of one type. */
typedef struct {
    const cw_op_total *total;
    const char *type;
    int64_t device;
    double mean_us, percent;
} statistic;

typedef struct lister {
    cw_error *(*write)(cw_request *request, struct lister *l, const statistic *s);
    cw_map devices; /* device_rank */
    bool shares_devices;
    cw_caveats caveats;
} lister;

typedef struct {
    int64_t device, rank;
} device_rank;

static cw_error *write_ours(cw_request *request, lister *l, const statistic *s)
{
    (void)l;
    const cw_op_total *total = s->total;
    bool is_reported = cw_has_flag(total->basis, CW_REPORTED_BASIS);
    int64_t basis = is_reported ? CW_REPORTED_BASIS : cw_timed_count(total) ? CW_MEASURED : CW_NULL;
    return CW_ROW(request, columns, cw_int(total->rank), cw_int(s->device), cw_text(s->type),
                  cw_int(total->count), cw_us(total->elapsed_ns), cw_us(total->shortest_ns),
                  cw_real(s->mean_us), cw_us(total->longest_ns), cw_real(s->percent),
                  cw_mb(total->bytes), cw_basis(basis));
}

/* Through text, which breaks ties as the vendor's printing does. It gives 0 for 0 over 0. */
static cw_value rounded(double value)
{
    char text[48];
    snprintf(text, sizeof text, "%.3f", isfinite(value) ? value : 0);
    return cw_real(strtod(text, NULL));
}

static cw_error *write_vendors(cw_request *request, lister *l, const statistic *s)
{
    const cw_op_total *total = s->total;
    int64_t device = cw_or(s->device, total->rank);
    bool added;
    device_rank *first = cw_map_insert(&l->devices, &device, &added);
    if (added)
        first->rank = total->rank;
    l->shares_devices |= first->rank != total->rank;
    cw_op_type known = cw_op_type_of(total->type);
    char *type =
        known == CW_OTHER_TYPE ? cw_format("hcom_%s_", s->type) : cw_strdup(vendor_types[known]);
    cw_error *error =
        CW_ROW(request, vendor_columns, cw_int(device), cw_text(type), cw_int(total->count),
               cw_us(total->elapsed_ns), cw_us(total->shortest_ns),
               cw_timed_count(total) ? rounded(s->mean_us) : cw_real(NAN), cw_us(total->longest_ns),
               cw_timed_count(total) ? rounded(s->percent) : cw_real(NAN));
    free(type);
    return error;
}

static int by_rank_and_time(const void *left, const void *right, void *symbols)
{
    const cw_op_total *a = left, *b = right;
    if (a->rank != b->rank)
        return cw_compare(a->rank, b->rank);
    if (a->elapsed_ns != b->elapsed_ns)
        return cw_compare(b->elapsed_ns, a->elapsed_ns);
    return strcmp(cw_symbols_text(symbols, a->type), cw_symbols_text(symbols, b->type));
}

static cw_error *write_band(cw_request *request, cw_summary *summary, void *context)
{
    lister *l = context;
    /* A vendor's statistics are there only for ranks without operations, so the two never add. */
    cw_map *by_type = &summary->stats;
    CW_EACH (cw_op_total, total, &summary->ops.items) {
        total->group = CW_NULL;
        if (total->count != CW_NULL)
            cw_fold_into(by_type, &cw_op_total_schema, total);
    }
    int64_t of_rank_ns[CW_BAND_RANKS] = {0};
    CW_EACH (const cw_op_total, total, &by_type->items) {
        int64_t *sum = &of_rank_ns[total->rank % CW_BAND_RANKS];
        *sum = cw_sum(*sum, total->elapsed_ns);
    }
    if (by_type->items.count)
        qsort_r(by_type->items.items, by_type->items.count, sizeof(cw_op_total), by_rank_and_time,
                &summary->symbols);
    CW_EACH (const cw_op_total, total, &by_type->items) {
        statistic s = {total, cw_symbols_text(&summary->symbols, total->type),
                       cw_catalog_process(&request->data.catalog, total->rank).device,
                       cw_double(total->elapsed_ns) / (double)cw_timed_count(total) / 1e3,
                       cw_percent(total->elapsed_ns, of_rank_ns[total->rank % CW_BAND_RANKS]).real};
        if (!cw_passes(request->filter.type, total->type))
            continue;
        l->caveats.has_untimed_ops |= total->untimed > 0;
        CW_TRY(l->write(request, l, &s));
    }
    return NULL;
}

static cw_error *write_all(cw_request *request, lister *l)
{
    /* One type is still shown as a share of all. */
    cw_filter all_types = request->filter;
    all_types.type = CW_NULL;
    CW_TRY(cw_request_each_band(request, &all_types, CW_WANT_OPS | CW_WANT_STATS, write_band, l));
    return cw_caveats_note(&l->caveats, request);
}

static cw_error *list_op_stats(cw_request *request)
{
    return write_all(request, &(lister){.write = write_ours});
}

static cw_error *list_as_vendor(cw_request *request)
{
    lister l = {.write = write_vendors, .devices = CW_MAP(device_rank, 1)};
    cw_error *error = write_all(request, &l);
    cw_map_free(&l.devices);
    if (error || !l.shares_devices)
        return error;
    return cw_request_note(request, "several ranks have the same Device_id, and follow each other "
                                    "in rank order; --rank gives the file of one");
}

static const cw_view vendor_view = {
    .summary = "the columns, spelling and rounding of msprof's file",
    CW_COLUMNS(vendor_columns),
    .run = list_as_vendor,
};

const cw_view cw_op_stats_view = {
    .name = "op-stats",
    .summary = "count and time of each type of operation, by rank",
    .example = "commwatch op-stats llama --rank 5\n"
               "commwatch op-stats llama --vendor --format csv > communication_statistic.csv",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &vendor_parameter, CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = list_op_stats,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&cw_op_stats_baseline_view),
                {&vendor_parameter, NULL, &vendor_view}),
};
