#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/links/packet_sizes.h"
#include "aggregator/views/links/references.h"
#include "aggregator/views/values.h"

static const cw_parameter by_parameter = {
    "by", "link|class|size", "a row per rank and kind of link, class of links, or packet size"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "the sending rank"},
    {"link", CW_VALUE_TEXT, "", "its kind; null with --by class, or if the source names none"},
    {"class", CW_VALUE_TEXT, "", "sdma inside a node, rdma between nodes"},
    {"size_mb", CW_VALUE_REAL, "MB", "what was sent"},
    {"time_ms", CW_VALUE_REAL, "ms", "the summed time of the transfers that were timed"},
    {"bandwidth_gb_s", CW_VALUE_REAL, "GB/s", "the size of what was timed, over that time"},
    {"reference_gb_s", CW_VALUE_REAL, "GB/s", "what such a link should reach"},
    {"reached_percent", CW_VALUE_REAL, "%", "the bandwidth over the reference"},
    {"packets", CW_VALUE_INT, "", "transfers and messages"},
    {"large_packet_ratio", CW_VALUE_REAL, "ratio", "those above 32 MB (sdma) or 0.5 MB (rdma)"},
    {"basis", CW_VALUE_TEXT, "", "measured, or reported by a vendor's summary"},
    {"packet_sizes", CW_VALUE_LIST, "", "each packet_mb with its count and time_ms", true},
};

static const cw_column size_columns[] = {
    {"rank", CW_VALUE_INT, "", "the sending rank"},
    {"link", CW_VALUE_TEXT, "", "its kind, if the source names it"},
    {"class", CW_VALUE_TEXT, "", "sdma inside a node, rdma between nodes"},
    {"packet_bytes", CW_VALUE_INT, "B", "the exact size of one packet"},
    {"packet_mb", CW_VALUE_REAL, "MB", "the same", true},
    {"packets", CW_VALUE_INT, "", "how many have that size"},
    {"size_mb", CW_VALUE_REAL, "MB", "their sum"},
    {"time_ms", CW_VALUE_REAL, "ms", "the summed time of those that were timed"},
    {"bandwidth_gb_s", CW_VALUE_REAL, "GB/s", "the size of what was timed, over that time"},
    {"reference_gb_s", CW_VALUE_REAL, "GB/s", "what such a link should reach"},
    {"reached_percent", CW_VALUE_REAL, "%", "the bandwidth over the reference"},
    {"basis", CW_VALUE_TEXT, "", "measured, or reported by a vendor's summary"},
};

enum {
    SIZE_FIELDS = 3
};

typedef struct {
    cw_request *request;
    bool by_class, by_size;
    cw_references references;
    cw_raw_scan scan;
    cw_packet_sizes sizes;
    /* For the notes. */
    bool has_rows, has_untimed, has_modelled, has_cells_alone;
} lister;

static cw_value class_of(cw_symbol link)
{
    return cw_text(cw_link_class_name(cw_link_class_of(link)));
}

static cw_error *write_sizes(lister *l, const cw_link_load *load, const char *link,
                             const cw_array *sizes)
{
    double reference = cw_reference_of(&l->references, load->link);
    CW_EACH (const cw_packet_size, size, sizes) {
        double bytes = (double)size->bytes;
        double bandwidth = bytes * (double)size->timed / cw_double(size->time_ns);
        CW_TRY(CW_ROW(l->request, size_columns, cw_int(load->rank), cw_text(link),
                      class_of(load->link), cw_int(size->bytes), cw_mb(size->bytes),
                      cw_int(size->count), cw_real(bytes * (double)size->count / 1e6),
                      cw_ms(size->time_ns), cw_real(bandwidth), cw_real(reference),
                      cw_real(100 * bandwidth / reference), cw_basis(size->basis)));
    }
    return NULL;
}

static cw_error *write_load(lister *l, const cw_link_load *load, const char *link,
                            const cw_array *sizes)
{
    cw_array fields = {0}, objects = {0};
    cw_array_reserve(&fields, sizeof(cw_value), SIZE_FIELDS * sizes->count);
    CW_EACH (const cw_packet_size, size, sizes) {
        cw_value *field = cw_array_grow(&fields, sizeof(cw_value), SIZE_FIELDS);
        field[0] = cw_keyed("packet_mb", cw_mb(size->bytes));
        field[1] = cw_keyed("count", cw_int(size->count));
        field[2] = cw_keyed("time_ms", cw_ms(size->time_ns));
        *CW_PUSH(&objects, cw_value) = cw_object(field, SIZE_FIELDS);
    }
    double reference =
        l->by_class ? cw_load_reference(load) : cw_reference_of(&l->references, load->link);
    cw_error *error =
        CW_ROW(l->request, columns, cw_int(load->rank), cw_text(l->by_class ? NULL : link),
               class_of(load->link), cw_mb(load->bytes), cw_ms(load->time_ns),
               cw_real(cw_load_bandwidth(load)), cw_real(reference),
               cw_real(100 * cw_load_bandwidth(load) / reference), cw_int(load->packets),
               cw_real(cw_double(load->large_packets) / cw_double(load->sized_packets)),
               cw_basis(load->basis),
               sizes->count ? cw_list(objects.items, objects.count) : cw_text(NULL));
    cw_array_free(&fields);
    cw_array_free(&objects);
    return error;
}

/* Inside a node, between nodes, then the rest; and by name. */
static int in_reading_order(const void *left, const void *right, void *symbols)
{
    static const int class_order[] = {[CW_LINK_SDMA] = -2, [CW_LINK_RDMA] = -1};
    const cw_link_load *a = left, *b = right;
    int order = class_order[cw_link_class_of(a->link)] - class_order[cw_link_class_of(b->link)];
    if (a->rank != b->rank || order)
        return a->rank != b->rank ? cw_compare(a->rank, b->rank) : order;
    const char *x = cw_symbols_text(symbols, a->link), *y = cw_symbols_text(symbols, b->link);
    return x && y ? strcmp(x, y) : !x - !y;
}

static cw_error *write_loads(lister *l, cw_array *loads, cw_symbols *symbols)
{
    qsort_r(loads->items, loads->count, sizeof(cw_link_load), in_reading_order, symbols);
    bool has_packets = false;
    CW_EACH (const cw_link_load, load, loads) {
        has_packets |= load->packets != CW_NULL;
        l->has_cells_alone |= load->packets == CW_NULL;
        l->has_untimed |= load->time_ns == CW_NULL;
    }
    l->has_rows = true;
    if (has_packets)
        CW_TRY(cw_packet_sizes_read(&l->sizes, &l->scan,
                                    cw_band_of(CW_AT(loads, cw_link_load, 0)->rank)));
    CW_EACH (const cw_link_load, load, loads) {
        const cw_array *sizes = cw_packet_sizes_of(&l->sizes, load->rank, load->link);
        CW_TRY((l->by_size ? write_sizes : write_load)(
            l, load, cw_symbols_text(symbols, load->link), sizes ? sizes : &(cw_array){0}));
    }
    return NULL;
}

static cw_error *write_band(cw_request *request, cw_summary *summary, void *context)
{
    (void)request;
    lister *l = context;
    CW_EACH (const cw_link_total, total, &summary->links.items)
        l->has_modelled |=
            total->form & CW_LINK_IS_PATTERN && !(total->form & CW_LINK_BESIDE_NETWORK);
    cw_map loads = CW_MAP(cw_link_load, 2);
    cw_map_sort(&summary->links); /* Sums of reals depend on their order. */
    cw_add_link_loads(&summary->links.items, &l->references, l->by_class, &loads);
    cw_error *error = loads.items.count ? write_loads(l, &loads.items, &summary->symbols) : NULL;
    cw_packet_sizes_free(&l->sizes);
    cw_map_free(&loads);
    return error;
}

static cw_error *write_notes(const lister *l)
{
    cw_request *request = l->request;
    if (!l->has_rows || l->has_untimed)
        CW_TRY(cw_request_note(request,
                               "the source does not time %s on links; " CW_HOW_TO_TIME_LINKS,
                               l->has_rows ? "all its traffic" : "any of this traffic"));
    if (l->has_modelled)
        CW_TRY(cw_request_note(request, "collectives without transfers are left out; the view "
                                        "'matrix' models them"));
    if (l->has_cells_alone)
        CW_TRY(cw_request_note(request, "some packets are not known, because a summary gives only "
                                        "their sum"));
    if (l->has_rows && cw_scan_is_partial(&l->scan))
        CW_TRY(cw_request_note(request, "%s", cw_scan_caveat(&l->scan, "the packet sizes").text));
    return l->sizes.is_cut ? cw_request_note(request,
                                             "a rank and link lists only the first %d sizes that "
                                             "occur; a filter shows others",
                                             CW_MOST_PACKET_SIZES)
                           : NULL;
}

static cw_error *list_bandwidth(cw_request *request)
{
    const char *by = cw_query_argument(request->query, "by");
    lister l = {request, by && strcmp(by, "class") == 0, by && strcmp(by, "size") == 0};
    if (by && !l.by_class && !l.by_size && strcmp(by, "link") != 0)
        return cw_error_new(CW_USAGE, "by must be link, class or size, not '%s'", by);
    l.sizes = cw_packet_sizes_new(l.by_class);
    cw_error *error = cw_read_references(request, &l.references);
    if (!error)
        error = cw_scan_plan(&request->data, &request->filter, false, &l.scan);
    if (!error)
        error = cw_request_each_band(request, &request->filter, CW_WANT_LINKS, write_band, &l);
    cw_array_free(&l.references.set);
    return error ? error : write_notes(&l);
}

static const cw_view by_size_view = {
    .summary = "the packets of each size",
    CW_COLUMNS(size_columns),
    .run = list_bandwidth,
};

const cw_view cw_bandwidth_view = {
    .name = "bandwidth",
    .summary = "what each kind of link reaches, and with which packets",
    .example = "commwatch bandwidth llama --rank 3 --op all_reduce --reference hccs=28,rdma=25",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &by_parameter, &cw_reference_parameter),
    CW_COLUMNS(columns),
    .run = list_bandwidth,
    CW_VARIANTS({&by_parameter, "size", &by_size_view}),
};
