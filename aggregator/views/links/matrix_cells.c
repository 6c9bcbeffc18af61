#include "aggregator/views/links/matrix_cells.h"

#include <stdio.h>
#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/links.h"
#include "aggregator/analysis/picks.h"
#include "aggregator/views/op_name.h"
#include "aggregator/views/scan.h"
#include "aggregator/views/values.h"

typedef struct {
    cw_dataset *dataset;
    cw_filter senders; /* The filter less its rank, which also takes what the rank receives. */
    const cw_matrix_options *options;
    cw_matrix_cell_fn *emit;
    void *context;
    cw_matrix_answer *answer;
    cw_matrix matrix; /* When picking, it holds one operation at a time. */
    cw_raw_scan scan;
    cw_picker picker;
    cw_symbols names; /* Of the operations that the picker holds. */

    /* For the notes. */
    bool has_traffic, has_hostless, has_uncaptured;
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
    const char *transport = cw_symbols_text(&l->answer->texts, cell->link);
    double known = cw_double(cell->patterns ? cw_or(cell->known_bytes, 0) : cell->known_bytes);
    return (cw_matrix_cell){
        .src = cell->key.src,
        .dst = cell->key.dst,
        .src_host = cw_symbols_text(names, cw_matrix_host(&l->matrix, cell->key.src)),
        .dst_host = cw_symbols_text(names, cw_matrix_host(&l->matrix, cell->key.dst)),
        .group = cw_symbols_text(names, cell->key.group),
        .dst_local_rank = cell->key.place,
        .transport = transport ? transport : cw_symbols_text(names, cell->link),
        .size_mb = (known + cell->modelled_bytes) / 1e6,
        .measured_mb = known / 1e6,
        .time_ms = cw_double(cell->time_ns) / 1e6,
        .bandwidth_gb_s = cw_cell_bandwidth(cell),
        .basis = cell->basis,
        .pattern = pattern_text(l, cell->patterns),
        .count = cell->count,
        .seq = CW_NULL,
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
    l->has_uncaptured |=
        cell->dst != CW_NULL && !cw_map_find(&l->dataset->catalog.ranks, &cell->dst);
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

static cw_error *offer_pick(lister *l, const cw_sample *pick)
{
    cw_matrix_cell shown = shown_as(l, &pick->cell);
    if (pick->name != CW_NULL || pick->seq != CW_NULL) {
        char *name = cw_op_name(&l->names, pick->name, pick->type, pick->seq);
        shown.op_name = kept(l, name);
        free(name);
    }
    shown.group = cw_symbols_text(&l->dataset->catalog.symbols, pick->group);
    shown.seq = pick->seq;
    shown.step = pick->step;
    return offer(l, &shown);
}

static cw_error *offer_picks(lister *l)
{
    cw_array picks = {0};
    cw_picker_take(&l->picker, &picks);
    cw_error *error = NULL;
    for (size_t i = 0; i < picks.count && !error; i++)
        error = offer_pick(l, CW_AT(&picks, cw_sample, i));
    cw_array_free(&picks);
    cw_symbols_free(&l->names);
    return error;
}

static void add_link(void *matrix, const cw_link_total *total)
{
    cw_matrix_add(matrix, total);
}

static cw_error *sample_op(void *context, const cw_resolved_op *resolved)
{
    lister *l = context;
    cw_op_links(resolved, add_link, &l->matrix);
    CW_EACH (const cw_cell, cell, &l->matrix.cells.items) {
        cw_symbols_copy(&l->answer->texts, resolved->symbols, cell->link);
        cw_picker_add_op(&l->picker, cell, resolved->op);
    }
    cw_symbols_copy(&l->names, resolved->symbols, resolved->op->name);
    cw_symbols_copy(&l->names, resolved->symbols, resolved->op->type);
    cw_matrix_clear(&l->matrix);
    return NULL;
}

static cw_error *sample_figure(void *context, cw_kind kind, const void *record,
                               const cw_symbols *symbols)
{
    lister *l = context;
    const cw_reported *figure = record;
    if (kind != CW_REPORTED ||
        (figure->metric != CW_METRIC_CELL && figure->metric != CW_METRIC_PICK) ||
        !cw_filter_takes_figure(&l->senders, figure))
        return NULL;
    /* Picks that happen to bear one name are a few of that operation's cells at most. */
    if (figure->metric == CW_METRIC_PICK && l->senders.name != CW_NULL)
        return NULL;
    cw_link_total total = cw_reported_link(figure);
    cw_matrix_add(&l->matrix, &total);
    CW_EACH (const cw_cell, cell, &l->matrix.cells.items)
        cw_picker_add_figure(&l->picker, cell, figure);
    cw_symbols_copy(&l->answer->texts, symbols, figure->link);
    cw_symbols_copy(&l->names, symbols, figure->name);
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

static void add_totals(lister *l, cw_summary *summary)
{
    cw_map_sort(&summary->links); /* Sums of reals depend on their order. */
    CW_EACH (const cw_link_total, total, &summary->links.items) {
        cw_symbols_copy(&l->answer->texts, &summary->symbols, total->link);
        cw_matrix_add(&l->matrix, total);
    }
}

static const cw_array *unless_empty(const cw_array *ranks)
{
    return ranks->count ? ranks : NULL;
}

static cw_error *add_band(lister *l, int64_t band)
{
    const cw_array *senders = l->matrix.scope.senders;
    if (senders &&
        !cw_ranges_meet(senders, (cw_range){band * CW_BAND_RANKS, (band + 1) * CW_BAND_RANKS}))
        return NULL;
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_LINKS);
    cw_error *error = cw_select_band(l->dataset, band, &l->senders, &summary);
    survey(l, &summary);
    if (l->options->pick == CW_NULL)
        add_totals(l, &summary);
    else if (!error && summary.links.items.count)
        error =
            cw_scan_band(&l->scan, band,
                         &(cw_op_visitor){.op = sample_op, .record = sample_figure, .context = l});
    cw_summary_free(&summary);
    return error;
}

/* A host's ranks can be in any band, but a rank's row is complete with its own. */
static cw_error *list_bands(lister *l)
{
    if (l->options->pick != CW_NULL)
        CW_TRY(cw_scan_plan(l->dataset, &l->senders, true, &l->scan));
    cw_array bands = {0};
    cw_dataset_list_bands(l->dataset, CW_NULL, &bands);
    bool is_folded = l->options->by_host || l->options->src_axis;
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++) {
        error = add_band(l, *CW_AT(&bands, int64_t, i));
        if (!error && (!is_folded || i + 1 == bands.count))
            error = l->options->pick == CW_NULL ? offer_totals(l) : offer_picks(l);
    }
    cw_array_free(&bands);
    return error;
}

static void note_gaps(lister *l)
{
    const cw_filter *filter = &l->senders;
    if (!l->has_traffic)
        NOTE(l, "found no sends, no transfers and no collectives that state their bytes");
    if (l->matrix.has_inner && !l->shown && !l->hidden && !l->unplaced)
        NOTE(l, "there are copies inside devices, which --inner shows");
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
    if (l->matrix.has_unsized)
        NOTE(l, "the source does not say how large its groups are, so the model takes the ranks "
                "that reported for all members");
    if (l->unplaced)
        NOTE(l, "%s went to receivers whose global rank is not known; --unplaced lists it",
             l->unplaced_mb ? cw_size_phrase(l->unplaced_mb * 1e6).text : "some traffic");
    if (l->has_uncaptured)
        NOTE(l, "some receivers were not captured, so what they sent is missing%s",
             l->matrix.places.has_inferred
                 ? "; their ranks are inferred from the spacing of the members that were"
                 : "");
    if (l->options->by_host && l->has_hostless)
        NOTE(l, "ranks whose host is not known are not folded");
    if (l->hidden)
        NOTE(l, "%ld of %ld cells are outside the visible range", (long)l->hidden,
             (long)(l->hidden + l->shown));
}

static void note_routes(lister *l)
{
    if (!l->dataset->catalog.routes.items.count)
        return;
    if (!l->has_traffic)
        NOTE(l, "the view 'links' has the rings and connections of NCCL's log");
    if (l->matrix.has_unrouted)
        NOTE(l, "NCCL's log does not give the rings of %s, so the model takes the members' order",
             l->matrix.has_routed ? "every sender" : "these groups");
}

static void note_picks(lister *l)
{
    const cw_picker *picker = &l->picker;
    if (cw_scan_is_partial(&l->scan))
        NOTE(l, "%s", cw_scan_caveat(&l->scan, "the picks").text);
    if (picker->is_thinned)
        NOTE(l, "cells have too many operations to hold, so each pick is among the last that were "
                "read; a filter makes it exact");
    if (picker->untimed)
        NOTE(l, "traffic that has no transit time is not ranked");
    if (picker->too_few)
        NOTE(l, "%ld cells are left out: they have too few timed operations for this pick",
             (long)picker->too_few);
    if (picker->estimated)
        NOTE(l,
             "in %ld cells the middle is an estimate: a summary keeps one for each step, group and "
             "type; choose one of each with --step, --group and --op to see the vendor's own",
             (long)picker->estimated);
    if (picker->undecided)
        NOTE(l,
             "%ld cells are left out: a summary keeps only top1, middle and bottom1 to bottom3; "
             "the raw trace gives any pick",
             (long)picker->undecided);
}

cw_error *cw_matrix_each_cell(cw_dataset *dataset, const cw_filter *filter,
                              const cw_matrix_options *options, cw_matrix_cell_fn *emit,
                              void *context, cw_matrix_answer *answer)
{
    CW_TRY(cw_dataset_load_routes(dataset));
    lister l = {dataset, *filter, options, emit, context, answer};
    l.senders.rank = CW_NULL;
    cw_matrix_init(&l.matrix, &dataset->catalog,
                   (cw_matrix_scope){filter->rank, options->inner, options->by_host,
                                     unless_empty(&options->senders),
                                     unless_empty(&options->receivers), options->src_axis,
                                     options->dst_axis});
    cw_picker_init(&l.picker, options->pick);
    cw_error *error = list_bands(&l);
    note_gaps(&l);
    note_routes(&l);
    if (options->pick != CW_NULL)
        note_picks(&l);
    cw_picker_free(&l.picker);
    cw_symbols_free(&l.names);
    cw_matrix_free(&l.matrix);
    return error;
}

void cw_matrix_answer_free(cw_matrix_answer *answer)
{
    CW_EACH (char *, note, &answer->notes)
        free(*note);
    cw_array_free(&answer->notes);
    cw_symbols_free(&answer->texts);
}

double cw_matrix_cell_value(const cw_matrix_cell *cell, cw_matrix_value value)
{
    return (double[]){cell->size_mb, cell->time_ms, cell->bandwidth_gb_s, NAN}[value];
}
