#include <ctype.h>

#include "aggregator/views/bench/report/report.h"
#include "aggregator/views/document/markup.h"

static const cw_projected_case *case_of(const cw_projection *projection, const cw_bench_cell *cell)
{
    CW_EACH (const cw_projected_case, each, &projection->cases) {
        const cw_series *series = each->series;
        if (cw_bench_is(series->collective, cell->collective) &&
            cw_bench_is(series->dtype, cell->dtype) && each->sizes.count &&
            series->mask == cell->mask)
            return each;
    }
    return NULL;
}

static const cw_projected_size *size_of(const cw_projected_case *projected,
                                        const cw_bench_cell *cell)
{
    if (!projected)
        return NULL;
    CW_EACH (const cw_projected_size, size, &projected->sizes) {
        if (cell->size_bytes == CW_BENCH_OPTIMAL ? size->is_optimal
                                                 : size->size_bytes == cell->size_bytes)
            return size;
    }
    return NULL;
}

size_t cw_report_projected_cells(const cw_bench_report *report)
{
    size_t count = 0;
    for (const cw_bench_filling *each = report->cells; each < report->cells + CW_BENCH_CELLS;
         each++)
        count += size_of(case_of(report->projection, &each->cell), &each->cell) != NULL;
    return count;
}

static void write_estimate(cw_bench_report *report, const cw_bench_cell *cell)
{
    cw_document *document = &report->document;
    const cw_projected_case *projected = case_of(report->projection, cell);
    const cw_projected_size *size = size_of(projected, cell);
    if (!size) {
        cw_document_cell(document, CW_TONE_MISSING, "missing");
        cw_document_cell(document, CW_TONE_PLAIN, "-");
        return;
    }
    cw_phrase at = {""};
    if (cell->size_bytes == CW_BENCH_OPTIMAL) {
        bool is_last =
            size == CW_AT(&projected->sizes, cw_projected_size, projected->sizes.count - 1);
        at = cw_phrase_of("at %s%s: ", cw_bench_size_phrase(size->size_bytes).text,
                          is_last ? " (still rising)" : "");
    }
    cw_document_cell(document, CW_TONE_PLAIN, "%s%s", at.text,
                     cw_latency_phrase(size->estimate.seconds).text);
    cw_document_cell(document, CW_TONE_PLAIN, "%s to %s",
                     cw_latency_phrase(size->estimate.low_s).text,
                     cw_latency_phrase(size->estimate.high_s).text);
}

static void draw_chart(cw_bench_report *report, const char *collective)
{
    cw_chart chart = {cw_phrase_of("%s: projected runtime and range, nodes: %ld", collective,
                                   (long)report->projection->target.nodes),
                      "Seconds"};
    CW_EACH (const cw_projected_case, each, &report->projection->cases) {
        const cw_series *series = each->series;
        if (!cw_bench_is(series->collective, collective) || !each->sizes.count)
            continue;
        cw_bench_mask_text text;
        const char *mask = cw_bench_mask_name(series->mask, text);
        cw_phrase name = cw_phrase_of("%s%s%s", series->dtype ? series->dtype : "unknown type",
                                      mask ? ", " : "", mask ? mask : "");
        cw_chart_line *line =
            cw_chart_add_line(&chart, name, cw_dtype_color(series->dtype), series->mask > 0);
        CW_EACH (const cw_projected_size, size, &each->sizes)
            *CW_PUSH(&line->points, cw_chart_point) =
                (cw_chart_point){(double)size->size_bytes, size->estimate.seconds,
                                 size->estimate.low_s, size->estimate.high_s};
    }
    cw_document_take_chart(&report->document, &chart);
}

static void write_cells(cw_bench_report *report)
{
    static const char *const headings[] = {
        "Type",       "Size", ">Single group, 0x0 (s)", ">Range (s)", ">Even-odd split, 0x1 (s)",
        ">Range (s)", NULL};
    cw_document *document = &report->document;
    for (size_t first = 0, end = 0; first < CW_BENCH_CELLS; first = end) {
        const char *collective = report->cells[first].cell.collective;
        cw_document_heading(document, 3, cw_phrase_of("%s, projected", collective).text);
        cw_document_begin_table(document, headings);
        for (; end < CW_BENCH_CELLS && cw_bench_is(report->cells[end].cell.collective, collective);
             end += 2) {
            const cw_bench_cell *cell = &report->cells[end].cell;
            cw_document_cell(document, CW_TONE_PLAIN, "%s", cell->dtype);
            cw_document_cell(document, CW_TONE_PLAIN, "%s",
                             cell->size_bytes == CW_BENCH_OPTIMAL
                                 ? "Optimal"
                                 : cw_bench_size_phrase(cell->size_bytes).text);
            write_estimate(report, cell);
            write_estimate(report, &report->cells[end + 1].cell);
        }
        cw_document_end_table(document);
        draw_chart(report, collective);
    }
}

/* Such as "1-4, 9". */
static void write_run_numbers(cw_bench_report *report, const cw_array *runs)
{
    cw_array text = {0};
    const cw_bench_run *const *all = runs->items;
    for (size_t first = 0, last = 0; first < runs->count; first = ++last) {
        while (last + 1 < runs->count && all[last + 1] == all[last] + 1)
            last++;
        cw_markup(&text, "%s%zu", first ? ", " : "", cw_report_run_number(report, all[first]));
        if (last > first)
            cw_markup(&text, "-%zu", cw_report_run_number(report, all[last]));
    }
    cw_array_append(&text, "", 1);
    cw_document_cell(&report->document, CW_TONE_PLAIN, "%s", (const char *)text.items);
    cw_array_free(&text);
}

static void write_support(cw_bench_report *report, const cw_projected_case *projected)
{
    cw_document *document = &report->document;
    const cw_series *series = projected->series;
    const cw_cost *cost = &projected->cost;
    const char *aggregation = cw_series_aggregation(series);
    cw_document_cell(document, CW_TONE_PLAIN, "%s", cw_projected_case_name(projected).text);
    if (!projected->sizes.count)
        cw_document_cell(document, CW_TONE_MISSING, "too little data: %s", projected->refusal.text);
    else if (projected->reach.nodes == 1)
        cw_document_cell(document, CW_TONE_PLAIN, "the times inside one node");
    else
        cw_document_cell(document, CW_TONE_PLAIN,
                         "%s: %s. Fitted: %.3g us + %.3g us a step + %.3g us a MB",
                         cw_projection_method(projected, CW_SIZE_MODELLED).text,
                         cw_cost_pattern_formula(projected->pattern), 1e6 * cost->fixed_s,
                         1e6 * cost->per_step_s, 1e12 * cost->per_byte_s);
    cw_document_cell(document, CW_TONE_PLAIN, "%ld", (long)projected->reach.ranks);
    write_run_numbers(report, projected->sizes.count ? &projected->runs : &series->runs);
    cw_document_cell(document, series->is_worst_case ? CW_TONE_PLAIN : CW_TONE_MISSING, "%s",
                     aggregation ? aggregation : "unknown");
    cw_document_cell(document, CW_TONE_PLAIN, "%s",
                     isnan(projected->backtest_error)
                         ? "-"
                         : cw_phrase_of("%.0f%%", 100 * projected->backtest_error).text);
}

static void write_method(cw_bench_report *report)
{
    static const char *const headings[] = {
        "Case", "Model", ">Ranks (n)", "Runs", "Aggregation", ">Back-test error", NULL};
    cw_document *document = &report->document;
    cw_document_heading(document, 3, "Method and supporting measurements");
    cw_document_paragraph(
        document, CW_TONE_PLAIN,
        "Each case has the cost model of its algorithm: a fixed time, a time per step and a time "
        "per byte, fitted to all its sizes and scales by least absolute relative error. Each "
        "measured scale then corrects the model by the ratio of its time to the model's, at the "
        "size where it moves pieces as large as the projected system would. The correction is a "
        "median, weighted towards the nearest scales, and half of any rising trend is carried on. "
        "A size that was measured at the projected scale itself is given as measured.");
    cw_document_paragraph(
        document, CW_TONE_PLAIN,
        "The back-test predicts the largest measured scale from the others; its error is the "
        "median over sizes. The range grows with that error, with the scatter between scales and "
        "with the distance from them. It is no guarantee. The method assumes the same "
        "accelerators, library, settings and algorithm, and a network whose bandwidth per node "
        "holds as it grows. No other system's results are used.");
    cw_document_begin_table(document, headings);
    CW_EACH (const cw_projected_case, each, &report->projection->cases)
        write_support(report, each);
    cw_document_end_table(document);
}

static cw_phrase speed_phrase(double speedup)
{
    return speedup == 1 ? cw_phrase_of("as measured")
                        : cw_phrase_of("%g times the measured", speedup);
}

void cw_report_projection(cw_bench_report *report)
{
    const cw_projection_target *target = &report->projection->target;
    cw_document *document = &report->document;
    cw_document_heading(document, 2, "Projection");
    cw_document_paragraph(document, CW_TONE_PLAIN,
                          "For %ld nodes with %ld ranks each. A node's bandwidth to the network is "
                          "%s, and that inside it is %s. A cell is missing unless its type, size "
                          "and mask were measured, at two or more scales of two or more nodes.",
                          (long)target->nodes, (long)target->ranks_per_node,
                          speed_phrase(target->link_speedup).text,
                          speed_phrase(target->node_link_speedup).text);
    cw_array caveats = {0};
    cw_projection_caveats(report->projection, &caveats);
    CW_EACH (const cw_phrase, caveat, &caveats)
        cw_document_paragraph(document, CW_TONE_STRONG, "%c%s.",
                              toupper((unsigned char)*caveat->text), caveat->text + 1);
    cw_array_free(&caveats);
    write_cells(report);
    write_method(report);
}
