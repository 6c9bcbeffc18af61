#include "aggregator/analysis/bandwidth.h"

#include "common/memory.h"

/* What Ascend's manual gives as reached in practice. */
static const struct {
    const char *link;
    double gb_s;
} defaults[] = {{"hccs", 18}, {"pcie", 20}, {"rdma", 12.5}};

static double look_up(const cw_references *references, cw_symbol link)
{
    double gb_s = NAN;
    CW_EACH (const cw_reference, reference, &references->set) {
        if (reference->link == link)
            gb_s = reference->gb_s;
    }
    return gb_s;
}

double cw_reference_set_for(const cw_references *references, cw_symbol link)
{
    double gb_s = look_up(references, link);
    return isnan(gb_s) && cw_link_class_of(link) == CW_LINK_SDMA
               ? look_up(references, cw_symbol_of("sdma"))
               : gb_s;
}

double cw_reference_of(const cw_references *references, cw_symbol link)
{
    double gb_s = cw_reference_set_for(references, link);
    for (size_t i = 0; i < CW_COUNT(defaults) && isnan(gb_s); i++) {
        if (cw_symbol_of(defaults[i].link) == link)
            gb_s = defaults[i].gb_s;
    }
    return gb_s;
}

const char *cw_link_class_name(cw_link_class link_class)
{
    return link_class == CW_LINK_SDMA ? "sdma" : link_class == CW_LINK_RDMA ? "rdma" : NULL;
}

bool cw_is_on_a_link(const cw_link_total *total)
{
    bool to_itself = !(total->form & CW_LINK_PEER_IS_LOCAL) && total->peer == total->rank;
    return !(total->form & CW_LINK_IS_PATTERN) && cw_link_class_of(total->link) != CW_LINK_LOCAL &&
           !(total->link == CW_NULL && to_itself);
}

static void add_load(cw_map *loads, cw_symbol link, const cw_link_total *total, double reference)
{
    bool added;
    cw_link_load *load = cw_map_insert(loads, (int64_t[]){total->rank, link}, &added);
    if (added)
        *load =
            (cw_link_load){total->rank, link, CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
    load->bytes = cw_sum(load->bytes, total->bytes);
    load->timed_bytes = cw_sum(load->timed_bytes, total->timed_bytes);
    load->time_ns = cw_sum(load->time_ns, total->time_ns);
    load->packets = cw_sum(load->packets, total->count);
    if (total->large != CW_NULL) {
        load->sized_packets = cw_sum(load->sized_packets, total->count);
        load->large_packets = cw_sum(load->large_packets, total->large);
    }
    if (total->timed_bytes > 0)
        load->ideal_ns += (double)total->timed_bytes / reference;
    load->basis |= total->form & (CW_LINK_REPORTED_BY_LINK | CW_LINK_REPORTED_BY_PEER)
                       ? CW_REPORTED_BASIS
                       : CW_MEASURED;
}

void cw_add_link_loads(const cw_array *totals, const cw_references *references, bool by_class,
                       cw_map *loads)
{
    cw_map reported_by_link = CW_MAP(int64_t, 1);
    CW_EACH (const cw_link_total, total, totals) {
        if (total->form & CW_LINK_REPORTED_BY_LINK)
            cw_map_insert(&reported_by_link, &total->rank, NULL);
    }
    CW_EACH (const cw_link_total, total, totals) {
        if (!cw_is_on_a_link(total) || (total->form & CW_LINK_REPORTED_BY_PEER &&
                                        cw_map_find(&reported_by_link, &total->rank)))
            continue;
        cw_symbol link = by_class ? cw_class_symbol_of(total->link) : total->link;
        add_load(loads, link, total, cw_reference_of(references, total->link));
    }
    cw_map_free(&reported_by_link);
}
