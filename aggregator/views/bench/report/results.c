#include <string.h>

#include "aggregator/analysis/bench/differences.h"
#include "aggregator/views/bench/report/report.h"

/* One type and size under both masks. */
typedef struct {
    cw_bench_filling masks[2];
} twins;

static twins twins_at(const cw_bench_report *report, cw_bench_cell cell)
{
    twins both;
    for (cell.mask = 0; cell.mask < 2; cell.mask++)
        both.masks[cell.mask] = cw_bench_fill(report->system, &report->scope, &cell);
    return both;
}

static bool are_alike(const twins *both)
{
    const cw_bench_filling *whole = &both->masks[0], *split = &both->masks[1];
    return whole->run && split->run &&
           !cw_bench_unlike(&(cw_bench_time){whole->run, whole->row},
                            &(cw_bench_time){split->run, split->row});
}

static void write_times(cw_document *document, const twins *both, cw_tone absent)
{
    for (const cw_bench_filling *one = both->masks; one < both->masks + 2; one++) {
        if (one->run)
            cw_document_cell(document, CW_TONE_PLAIN, "%s", cw_latency_phrase(one->latency_s).text);
        else
            cw_document_cell(document, absent, absent == CW_TONE_MISSING ? "missing" : "-");
    }
    double whole_s = both->masks[0].latency_s, split_s = both->masks[1].latency_s;
    if (are_alike(both)) {
        cw_document_cell(document, CW_TONE_PLAIN, "%+.1f%%",
                         cw_bench_change_percent(whole_s, split_s));
        cw_document_cell(document, CW_TONE_PLAIN, "%.2f", cw_bench_speedup(whole_s, split_s));
    } else {
        cw_document_cell(document, CW_TONE_PLAIN, "-");
        cw_document_cell(document, CW_TONE_PLAIN, "-");
    }
}

static void write_sources(cw_bench_report *report, const twins *both)
{
    cw_phrase numbers[2] = {{"-"}, {"-"}};
    for (size_t i = 0; i < 2; i++) {
        if (both->masks[i].run)
            numbers[i] = cw_phrase_of("%zu", cw_report_run_number(report, both->masks[i].run));
    }
    cw_document_cell(&report->document, CW_TONE_PLAIN, "%s, %s", numbers[0].text, numbers[1].text);
}

/* Either reason may be NULL, for a mask that the row does not answer for. */
static void write_remarks(cw_document *document, const char *whole, const char *split)
{
    bool has_whole = whole && *whole, has_split = split && *split;
    if (!has_whole && !has_split)
        cw_document_cell(document, CW_TONE_PLAIN, "met");
    else if (has_whole && has_split && !strcmp(whole, split))
        cw_document_cell(document, CW_TONE_STRONG, "%s", whole);
    else
        cw_document_cell(document, CW_TONE_STRONG, "%s%s%s%s%s", has_whole ? "0x0: " : "",
                         has_whole ? whole : "", has_whole && has_split ? ". " : "",
                         has_split ? "0x1: " : "", has_split ? split : "");
}

static void write_row(cw_bench_report *report, cw_phrase size, const twins *both, const char *whole,
                      const char *split)
{
    cw_document_cell(&report->document, CW_TONE_PLAIN, "%s", both->masks[0].cell.dtype);
    cw_document_cell(&report->document, CW_TONE_PLAIN, "%s", size.text);
    write_times(&report->document, both, CW_TONE_MISSING);
    write_sources(report, both);
    write_remarks(&report->document, whole, split);
}

/* Times of two sizes cannot be compared, so masks whose Optimal sizes differ get a row each. */
static void write_cells(cw_bench_report *report, const cw_bench_filling *cells)
{
    twins both = {{cells[0], cells[1]}};
    const char *reasons[] = {cells[0].reason.text, cells[1].reason.text};
    int64_t size = cw_max(cells[0].size_bytes, cells[1].size_bytes);
    if (cells->cell.size_bytes != CW_BENCH_OPTIMAL) {
        write_row(report, cw_bench_size_phrase(size), &both, reasons[0], reasons[1]);
    } else if (size == CW_NULL) {
        write_row(report, cw_phrase_of("Optimal"), &both, reasons[0], reasons[1]);
    } else if (cw_min(cells[0].size_bytes, cells[1].size_bytes) == size) {
        write_row(report, cw_phrase_of("Optimal: %s", cw_bench_size_phrase(size).text), &both,
                  reasons[0], reasons[1]);
    } else {
        for (size_t mask = 0; mask < 2; mask++) {
            cw_bench_cell cell = cells->cell;
            cell.size_bytes = cells[mask].size_bytes;
            both = twins_at(report, cell);
            write_row(report,
                      cw_phrase_of("Optimal for 0x%zu: %s", mask,
                                   cw_bench_size_phrase(cell.size_bytes).text),
                      &both, mask ? NULL : reasons[0], mask ? reasons[1] : NULL);
        }
    }
}

static int by_type_and_size(const void *left, const void *right)
{
    const cw_bench_cell *l = left, *r = right;
    const int orders[] = {strcmp(l->collective, r->collective), strcmp(l->dtype, r->dtype),
                          cw_compare(l->size_bytes, r->size_bytes)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static bool counts(const cw_bench_report *report, const cw_bench_run *run)
{
    return cw_bench_run_is_sound(run) && run->memory == report->scope.memory && run->collective &&
           !cw_bench_is(run->purpose, "pair");
}

/* Of that collective, or of all for NULL. */
static cw_array list_cases(const cw_bench_report *report, const char *collective)
{
    cw_array cases = {0};
    CW_EACH (const cw_bench_run, run, &report->system->runs) {
        if (!counts(report, run) || (collective && !cw_bench_is(run->collective, collective)))
            continue;
        CW_EACH (const cw_bench_row, row, &run->rows) {
            int64_t size = cw_bench_nominal_size(run, row);
            if (row->dtype && size > 0)
                *CW_PUSH(&cases, cw_bench_cell) =
                    (cw_bench_cell){run->collective, row->dtype, size};
        }
    }
    cw_array_sort(&cases, sizeof(cw_bench_cell), by_type_and_size);
    return cases;
}

/* Every type and size that has a time, as twins. */
static cw_array measured(const cw_bench_report *report, const char *collective)
{
    cw_array cases = list_cases(report, collective), all = {0};
    CW_EACH (const cw_bench_cell, cell, &cases) {
        if (cell != cases.items && !by_type_and_size(cell, cell - 1))
            continue;
        twins both = twins_at(report, *cell);
        if (both.masks[0].run || both.masks[1].run)
            *CW_PUSH(&all, twins) = both;
    }
    cw_array_free(&cases);
    return all;
}

/* One chart shows one scale: the unit's if it was run, or else the largest. */
static const cw_bench_run *run_of_charts(const cw_bench_report *report, const cw_array *all)
{
    const cw_bench_run *chosen = NULL;
    CW_EACH (const twins, both, all) {
        for (const cw_bench_filling *one = both->masks; one < both->masks + 2; one++) {
            if (one->run && one->run->hosts == report->scope.nodes &&
                one->run->ranks == report->scope.ranks)
                return one->run;
            if (one->run && (!chosen || one->run->ranks > chosen->ranks))
                chosen = one->run;
        }
    }
    return chosen;
}

static void add_point(cw_chart *chart, cw_phrase name, const cw_bench_cell *cell, double value)
{
    cw_chart_line *line = NULL;
    CW_EACH (cw_chart_line, each, &chart->lines)
        line = strcmp(each->name.text, name.text) == 0 ? each : line;
    if (!line)
        line = cw_chart_add_line(chart, name, cw_dtype_color(cell->dtype), cell->mask);
    *CW_PUSH(&line->points, cw_chart_point) = (cw_chart_point){(double)cell->size_bytes, value};
}

static void draw_charts(cw_bench_report *report, const char *collective)
{
    cw_array all = measured(report, collective);
    const cw_bench_run *scale = run_of_charts(report, &all);
    cw_phrase where = !scale || scale->hosts == CW_NULL
                          ? (cw_phrase){""}
                          : cw_phrase_of(", nodes: %ld", (long)scale->hosts);
    cw_chart times = {cw_phrase_of("%s: runtime%s", collective, where.text), "Seconds"};
    cw_chart gains = {cw_phrase_of("%s: speedup of 0x1 over 0x0", collective), "Speedup", true};
    for (size_t mask = 0; scale && mask < 2; mask++) {
        CW_EACH (const twins, both, &all) {
            const cw_bench_filling *one = &both->masks[mask];
            if (!one->run || one->run->hosts != scale->hosts || one->run->ranks != scale->ranks)
                continue;
            add_point(&times, cw_phrase_of("%s, 0x%zu", one->cell.dtype, mask), &one->cell,
                      one->latency_s);
            if (!mask && are_alike(both))
                add_point(&gains, cw_phrase_of("%s", one->cell.dtype), &one->cell,
                          cw_bench_speedup(one->latency_s, both->masks[1].latency_s));
        }
    }
    cw_document_take_chart(&report->document, &times);
    cw_document_take_chart(&report->document, &gains);
    cw_array_free(&all);
}

void cw_report_results(cw_bench_report *report)
{
    static const char *const headings[] = {"Type",
                                           "Size",
                                           ">Single group, 0x0 (s)",
                                           ">Even-odd split, 0x1 (s)",
                                           ">Change",
                                           ">Speedup",
                                           ">Runs",
                                           "Rules",
                                           NULL};
    cw_document *document = &report->document;
    cw_document_heading(document, 2, "Measured results");
    cw_document_paragraph(
        document, CW_TONE_PLAIN,
        "Times are in seconds, and lower is better. With mask 0x0 all ranks form one group; with "
        "0x1 the even and the odd ranks form two that run at once. Change is 100 x (t(0x1) / "
        "t(0x0) - 1), and speedup is t(0x0) / t(0x1). Optimal is the smallest size within %d%% of "
        "the best bandwidth in a sweep. A cell is met by a sound run on the whole unit that is in "
        "place, gives the maximum over ranks, and has %d or more iterations after the warm-ups for "
        "its size. Runs are numbered as in the last table.",
        100 - CW_BENCH_OPTIMAL_PERCENT, CW_BENCH_LEAST_ITERATIONS);
    for (size_t first = 0, end = 0; first < CW_BENCH_CELLS; first = end) {
        const char *collective = report->cells[first].cell.collective;
        cw_document_heading(document, 3, collective);
        cw_document_begin_table(document, headings);
        for (; end < CW_BENCH_CELLS && cw_bench_is(report->cells[end].cell.collective, collective);
             end += 2)
            write_cells(report, &report->cells[end]);
        cw_document_end_table(document);
        draw_charts(report, collective);
    }
}

static cw_phrase nodes_phrase(const twins *both)
{
    const cw_bench_run *whole = both->masks[0].run, *split = both->masks[1].run;
    if (whole && split && whole->hosts != split->hosts)
        return cw_phrase_of("%s, %s", cw_count_phrase(whole->hosts).text,
                            cw_count_phrase(split->hosts).text);
    return cw_count_phrase(whole ? whole->hosts : split ? split->hosts : CW_NULL);
}

void cw_report_all_sizes(cw_bench_report *report)
{
    static const char *const headings[] = {"Operation", "Type",    ">Size",    ">Nodes", ">0x0 (s)",
                                           ">0x1 (s)",  ">Change", ">Speedup", ">Runs",  NULL};
    cw_document *document = &report->document;
    cw_array all = measured(report, NULL);
    if (!all.count)
        return;
    cw_document_heading(document, 2, "All measured sizes");
    cw_document_paragraph(document, CW_TONE_PLAIN,
                          "Each is from the whole unit, or else from its largest run.");
    cw_document_begin_table(document, headings);
    CW_EACH (const twins, both, &all) {
        const cw_bench_filling *one = &both->masks[!both->masks[0].run];
        cw_document_cell(document, CW_TONE_PLAIN, "%s", one->cell.collective);
        cw_document_cell(document, CW_TONE_PLAIN, "%s", one->cell.dtype);
        cw_document_cell(document, CW_TONE_PLAIN, "%s", cw_bench_size_phrase(one->size_bytes).text);
        cw_document_cell(document, CW_TONE_PLAIN, "%s", nodes_phrase(both).text);
        write_times(document, both, CW_TONE_PLAIN);
        write_sources(report, both);
    }
    cw_document_end_table(document);
    cw_array_free(&all);
}
