#include "aggregator/views/links/packet_sizes.h"

#include "aggregator/analysis/bandwidth.h"
#include "aggregator/analysis/links.h"

typedef struct {
    int64_t rank;
    cw_symbol link;
    cw_map sizes; /* cw_packet_size */
} size_list;

cw_packet_sizes cw_packet_sizes_new(bool by_class)
{
    return (cw_packet_sizes){by_class, CW_MAP(size_list, 2)};
}

void cw_packet_sizes_free(cw_packet_sizes *sizes)
{
    CW_EACH (size_list, list, &sizes->lists.items)
        cw_map_free(&list->sizes);
    cw_map_free(&sizes->lists);
}

static cw_map *list_for(cw_packet_sizes *sizes, const cw_link_total *total)
{
    cw_symbol link = sizes->by_class ? cw_class_symbol_of(total->link) : total->link;
    bool added;
    size_list *list = cw_map_insert(&sizes->lists, (int64_t[]){total->rank, link}, &added);
    if (added)
        list->sizes = CW_MAP(cw_packet_size, 1);
    return &list->sizes;
}

/* The total is one transfer, or equal ones that a vendor has summed. */
static void add_packets(void *context, const cw_link_total *total)
{
    cw_packet_sizes *sizes = context;
    if (!cw_is_on_a_link(total) || total->count == CW_NULL || total->bytes == CW_NULL)
        return;
    cw_map *list = list_for(sizes, total);
    int64_t bytes = total->bytes / total->count;
    if (list->items.count == CW_MOST_PACKET_SIZES && !cw_map_find(list, &bytes)) {
        sizes->is_cut = true;
        return;
    }
    bool added;
    cw_packet_size *size = cw_map_insert(list, &bytes, &added);
    size->count = cw_sum(size->count, total->count);
    size->time_ns = added ? total->time_ns : cw_sum(size->time_ns, total->time_ns);
    size->timed = cw_sum(size->timed, total->time_ns == CW_NULL ? 0 : total->count);
    size->basis |= total->form & CW_LINK_REPORTED_BY_LINK ? CW_REPORTED_BASIS : CW_MEASURED;
}

static cw_error *add_op(void *sizes, const cw_resolved_op *resolved)
{
    cw_op_links(resolved, add_packets, sizes);
    return NULL;
}

cw_error *cw_packet_sizes_read(cw_packet_sizes *sizes, const cw_raw_scan *scan, int64_t band)
{
    CW_TRY(cw_scan_band(scan, band, &(cw_op_visitor){.op = add_op, .context = sizes}));
    CW_EACH (size_list, list, &sizes->lists.items)
        cw_map_sort(&list->sizes);
    return NULL;
}

const cw_array *cw_packet_sizes_of(const cw_packet_sizes *sizes, int64_t rank, cw_symbol link)
{
    const size_list *list = cw_map_find(&sizes->lists, (int64_t[]){rank, link});
    return list ? &list->sizes.items : NULL;
}
