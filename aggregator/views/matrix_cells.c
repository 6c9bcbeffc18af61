#include "aggregator/views/matrix_cells.h"

#include <stdio.h>
#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/links.h"
#include "aggregator/analysis/picks.h"
#include "aggregator/data/select.h"
#include "aggregator/views/phrase.h"
#include "aggregator/views/values.h"

typedef struct {
    cw_dataset *dataset;
    cw_filter senders; /* The filter less its rank, which also takes what the rank receives. */
    const cw_matrix_options *options;
    cw_matrix_cell_fn *emit;
    void *context;
    cw_matrix_answer *answer;
    cw_matrix matrix;

    /* For the notes. */
    bool has_traffic, has_hostless;
    int64_t shown, hidden, unplaced, ranks_without_cells;
    double unplaced_mb;
} lister;

#define NOTE(l, ...) (*CW_PUSH(&(l)->answer->notes, char *) = cw_format(__VA_ARGS__))

static const char *kept(lister *l, const char *text)
{
    return cw_symbols_text(&l->answer->texts, cw_symbols_add(&l->answer->texts, text));
}

static const char *pattern_text(lister *l, int patterns)
{
    char text[32] = "";
    for (int pattern = 0, length = 0; pattern < CW_PATTERN_COUNT; pattern++) {
        if (patterns >> pattern & 1)
            length += snprintf(text + length, sizeof text - (size_t)length, "%s%s",
                               length ? "+" : "", cw_pattern_names[pattern]);
    }
    return patterns ? kept(l, text) : NULL;
}

static cw_matrix_cell shown_as(lister *l, const cw_cell *cell)
{
    const cw_symbols *names = &l->dataset->catalog.symbols;
    double known = cw_double(cell->patterns ? cw_or(cell->known_bytes, 0) : cell->known_bytes);
    return (cw_matrix_cell){
        .src = cell->key.src,
        .dst = cell->key.dst,
        .src_host = cw_symbols_text(names, cw_matrix_host(&l->matrix, cell->key.src)),
        .dst_host = cw_symbols_text(names, cw_matrix_host(&l->matrix, cell->key.dst)),
        .group = cw_symbols_text(names, cell->key.group),
        .dst_local_rank = cell->key.place,
        .transport = cw_symbols_text(&l->answer->texts, cell->link),
        .size_mb = (known + cell->modelled_bytes) / 1e6,
        .measured_mb = known / 1e6,
        .time_ms = cw_double(cell->time_ns) / 1e6,
        .bandwidth_gb_s = cw_cell_bandwidth(cell),
        .basis = cell->basis,
        .pattern = pattern_text(l, cell->patterns),
        .count = cell->count,
        .step = CW_NULL,
    };
}

static cw_error *offer(lister *l, const cw_matrix_cell *cell)
{
    if (cell->dst == CW_NULL && !l->options->unplaced) {
        l->unplaced++;
        l->unplaced_mb += isnan(cell->size_mb) ? 0 : cell->size_mb;
        return NULL;
    }
    if (!cw_is_in_visible_range(l->options, cw_matrix_cell_value(cell, l->options->value))) {
        l->hidden++;
        return NULL;
    }
    l->shown++;
    l->has_hostless |= !cell->src_host || (!cell->dst_host && cell->dst != CW_NULL);
    return l->emit(l->context, cell);
}

static cw_error *offer_totals(lister *l)
{
    cw_map_sort(&l->matrix.cells);
    CW_EACH (const cw_cell, cell, &l->matrix.cells.items) {
        cw_matrix_cell shown = shown_as(l, cell);
        CW_TRY(offer(l, &shown));
    }
    cw_matrix_clear(&l->matrix);
    return NULL;
}

/* Counts the ranks whose summary gives traffic by kind of link and none by peer. */
static void survey(lister *l, const cw_summary *summary)
{
    uint32_t by_link = 0, by_peer = 0;
    CW_EACH (const cw_link_total, total, &summary->links.items) {
        uint32_t bit = UINT32_C(1) << total->rank % CW_BAND_RANKS;
        by_link |= total->form & CW_LINK_REPORTED_BY_LINK ? bit : 0;
        by_peer |= total->form & CW_LINK_REPORTED_BY_PEER ? bit : 0;
        l->has_traffic = true;
    }
    l->ranks_without_cells += __builtin_popcount(by_link & ~by_peer);
}

static cw_error *add_totals(lister *l, int64_t band)
{
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_LINKS);
    cw_error *error = cw_select_band(l->dataset, band, &l->senders, &summary);
    survey(l, &summary);
    cw_map_sort(&summary.links); /* Sums of reals depend on their order. */
    CW_EACH (const cw_link_total, total, &summary.links.items) {
        cw_symbols_copy(&l->answer->texts, &summary.symbols, total->link);
        cw_matrix_add(&l->matrix, total);
    }
    cw_summary_free(&summary);
    return error;
}

/* A host's ranks can be in any band, but a rank's row is complete with its own. */
static cw_error *list_bands(lister *l)
{
    cw_array bands = {0};
    cw_dataset_list_bands(l->dataset, CW_NULL, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++) {
        error = add_totals(l, *CW_AT(&bands, int64_t, i));
        if (!error && (!l->options->by_host || i + 1 == bands.count))
            error = offer_totals(l);
    }
    cw_array_free(&bands);
    return error;
}

static void note_gaps(lister *l)
{
    const cw_filter *filter = &l->senders;
    if (!l->has_traffic)
        NOTE(l, "found no sends, no transfers and no collectives that state their bytes");
    if (l->ranks_without_cells)
        NOTE(l,
             "the summaries of %ld ranks have no matrix%s; the view 'bandwidth' has their "
             "traffic by kind of link, and a raw trace gives every cell",
             (long)l->ranks_without_cells,
             cw_filter_has_times(filter)                         ? " by time"
             : filter->name != CW_NULL || filter->seq != CW_NULL ? " for one operation"
                                                                 : "");
    if (l->matrix.patternless)
        NOTE(l, "%ld operations are not in the matrix: their root or pattern is not known",
             (long)l->matrix.patternless);
    if (l->unplaced)
        NOTE(l, "%s went to receivers whose global rank is not known; --unplaced lists it",
             l->unplaced_mb ? cw_size_phrase(l->unplaced_mb * 1e6).text : "some traffic");
    if (l->matrix.places.has_inferred && l->shown)
        NOTE(l, "the numbers of ranks that were not captured are inferred from the places of "
                "those that were");
    if (l->options->by_host && l->has_hostless)
        NOTE(l, "ranks whose host is not known are not folded");
    if (l->hidden)
        NOTE(l, "%ld of %ld cells are outside the visible range", (long)l->hidden,
             (long)(l->hidden + l->shown));
}

cw_error *cw_matrix_each_cell(cw_dataset *dataset, const cw_filter *filter,
                              const cw_matrix_options *options, cw_matrix_cell_fn *emit,
                              void *context, cw_matrix_answer *answer)
{
    lister l = {dataset, *filter, options, emit, context, answer};
    l.senders.rank = CW_NULL;
    cw_matrix_init(&l.matrix, &dataset->catalog,
                   (cw_matrix_scope){filter->rank, options->inner, options->by_host});
    cw_error *error = list_bands(&l);
    note_gaps(&l);
    cw_matrix_free(&l.matrix);
    return error;
}

static cw_error *keep_cell(void *cells, const cw_matrix_cell *cell)
{
    *CW_PUSH(cells, cw_matrix_cell) = *cell;
    return NULL;
}

cw_error *cw_matrix_list_cells(cw_dataset *dataset, const cw_filter *filter,
                               const cw_matrix_options *options, cw_matrix_answer *answer)
{
    return cw_matrix_each_cell(dataset, filter, options, keep_cell, &answer->cells, answer);
}

void cw_matrix_answer_free(cw_matrix_answer *answer)
{
    CW_EACH (char *, note, &answer->notes)
        free(*note);
    cw_array_free(&answer->notes);
    cw_array_free(&answer->cells);
    cw_symbols_free(&answer->texts);
}

double cw_matrix_cell_value(const cw_matrix_cell *cell, cw_matrix_value value)
{
    return (double[]){cell->size_mb, cell->time_ms, cell->bandwidth_gb_s, NAN}[value];
}
