#include "aggregator/analysis/matrix.h"

#include <stdio.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

static const cw_parameter inner_parameter = {"inner", NULL, "add what ranks send to themselves"};

static const cw_column columns[] = {
    {"src", CW_VALUE_INT, "", "the sending rank"},
    {"dst", CW_VALUE_INT, "", "the receiving rank"},
    {"transport", CW_VALUE_TEXT, "", "the link that carried most, if the source says"},
    {"size_mb", CW_VALUE_REAL, "MB", "what was sent"},
    {"time_ms", CW_VALUE_REAL, "ms", "the time in transit of what was timed"},
    {"bandwidth_gb_s", CW_VALUE_REAL, "GB/s", "the size of what was timed, over that time"},
    {"basis", CW_VALUE_TEXT, "", "measured, or modelled if any part of it is"},
    {"pattern", CW_VALUE_TEXT, "", "what the modelled part assumes: ring, chain or direct"},
    {"measured_mb", CW_VALUE_REAL, "MB", "the measured part of the size", true},
    {"count", CW_VALUE_INT, "", "messages, transfers and modelled operations", true},
    {"src_host", CW_VALUE_TEXT, "", "the sender's node", true},
    {"dst_host", CW_VALUE_TEXT, "", "the receiver's node", true},
};

typedef struct {
    int64_t rank;
    cw_symbol host;
} rank_host;

typedef struct {
    cw_matrix matrix;
    cw_map hosts; /* Looked up once for each rank, not for each cell. */
    bool inner;
    bool has_traffic;
} lister;

static cw_value host_of(cw_request *request, lister *l, int64_t rank)
{
    bool added;
    rank_host *known = cw_map_insert(&l->hosts, &rank, &added);
    if (added)
        known->host = cw_catalog_process(&request->data.catalog, rank).host;
    return cw_request_text(request, known->host);
}

static cw_error *write_cell(cw_request *request, lister *l, int64_t src, const cw_cell *cell,
                            const cw_symbols *symbols)
{
    char patterns[32] = "";
    for (int pattern = 0, length = 0; pattern < CW_PATTERN_COUNT; pattern++) {
        if (cell->patterns >> pattern & 1)
            length += snprintf(patterns + length, sizeof patterns - (size_t)length, "%s%s",
                               length ? "+" : "", cw_pattern_names[pattern]);
    }
    int64_t measured = cell->patterns ? cw_or(cell->measured_bytes, 0) : cell->measured_bytes;
    return CW_ROW(request, columns, cw_int(src), cw_int(cell->dst),
                  cw_text(cw_symbols_text(symbols, cell->link)),
                  cw_real((cw_double(measured) + cell->modelled_bytes) / 1e6), cw_ms(cell->time_ns),
                  cw_real(cell->timed_bytes / cw_double(cell->time_ns)),
                  cw_basis(cell->patterns ? CW_MODELLED : CW_MEASURED),
                  cw_text(cell->patterns ? patterns : NULL), cw_mb(measured), cw_int(cell->count),
                  host_of(request, l, src), host_of(request, l, cell->dst));
}

static cw_error *write_band(cw_request *request, cw_summary *summary, void *context)
{
    lister *l = context;
    int64_t wanted = request->filter.rank;
    l->has_traffic |= summary->links.items.count > 0;
    cw_map_sort(&summary->links);
    const cw_link_total *totals = summary->links.items.items;
    for (size_t first = 0, end; first < summary->links.items.count; first = end) {
        int64_t src = totals[first].rank;
        for (end = first; end < summary->links.items.count && totals[end].rank == src; end++)
            continue;
        cw_matrix_row(&l->matrix, totals + first, end - first);
        CW_EACH (const cw_cell, cell, &l->matrix.cells.items) {
            if ((l->inner || cell->dst != src) && (cw_passes(wanted, src) || wanted == cell->dst))
                CW_TRY(write_cell(request, l, src, cell, &summary->symbols));
        }
    }
    return NULL;
}

static cw_error *list_cells(cw_request *request)
{
    lister l = {.hosts = CW_MAP(rank_host, 1)};
    CW_TRY(cw_request_switch(request, "inner", &l.inner));
    cw_matrix_init(&l.matrix, &request->data.catalog);
    cw_filter all_senders = request->filter; /* --rank also takes what the rank receives. */
    all_senders.rank = CW_NULL;
    cw_error *error = cw_request_each_band(request, &all_senders, CW_WANT_LINKS, write_band, &l);
    if (!error && !l.has_traffic)
        error = cw_request_note(
            request, "found no sends, no transfers and no collectives that state their bytes");
    if (!error && l.matrix.unplaced)
        error =
            cw_request_note(request,
                            "%ld operations are not in the matrix: their peers, root or pattern "
                            "is not known",
                            (long)l.matrix.unplaced);
    cw_matrix_free(&l.matrix);
    cw_map_free(&l.hosts);
    return error;
}

const cw_view cw_matrix_view = {
    .name = "matrix",
    .summary = "who sends how much to whom, and how fast",
    .example = "commwatch matrix llama --op send",
    .layout = CW_LAYOUT_MATRIX,
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &inner_parameter),
    CW_COLUMNS(columns),
    .run = list_cells,
};
