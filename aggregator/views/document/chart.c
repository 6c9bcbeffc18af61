#include "aggregator/views/document/chart.h"

#include <math.h>

#include "aggregator/analysis/bench/sizes.h"
#include "aggregator/views/document/markup.h"
#include "common/memory.h"

enum {
    WIDTH = 520,
    LEFT = 66,
    RIGHT = WIDTH - 28,
    TOP = 34,
    BOTTOM = 250,
    LEGEND_TOP = BOTTOM + 56,
    LEGEND_COLUMNS = 3,
    LEGEND_ROW = 18,
    MOST_TICKS = 7,
};

/* Okabe and Ito's colours, which colour-blind readers can tell apart. */
static const char *const colors[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555"};
static const char *const markers[] = {"m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "m-3-3h6v6h-6z",
                                      "m0-4l4 7h-8z", "m0-4l4 4l-4 4l-4-4z"};

/* In the axis's own units: log2 of bytes, log10 of a value, or a ratio. */
typedef struct {
    double first, last, step;
} axis;

typedef struct {
    const cw_chart *chart;
    axis x, y;
    cw_array *out;
} drawing;

cw_chart_line *cw_chart_add_line(cw_chart *chart, cw_phrase name, size_t color, bool is_dashed)
{
    cw_chart_line *line = CW_PUSH(&chart->lines, cw_chart_line);
    *line = (cw_chart_line){name, color, is_dashed};
    return line;
}

bool cw_chart_is_empty(const cw_chart *chart)
{
    CW_EACH (const cw_chart_line, line, &chart->lines) {
        if (line->points.count)
            return false;
    }
    return true;
}

static axis whole_steps(double least, double most, double step)
{
    axis made = {floor(least / step + 1e-9) * step, ceil(most / step - 1e-9) * step, step};
    if (made.last <= made.first)
        made = (axis){made.first - step, made.last + step, step};
    return made;
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void choose_axes(drawing *d)
{
    double narrowest = INFINITY, widest = 0, least = INFINITY, most = 0;
    CW_EACH (const cw_chart_line, line, &d->chart->lines) {
        CW_EACH (const cw_chart_point, point, &line->points) {
            narrowest = fmin(narrowest, point->bytes);
            widest = fmax(widest, point->bytes);
            least = fmin(least, point->low > 0 ? point->low : point->value);
            most = fmax(most, fmax(point->high, point->value));
        }
    }
    d->x = whole_steps(log2(narrowest), log2(widest), 1);
    d->x.step = ceil((d->x.last - d->x.first + 1) / MOST_TICKS);
    if (d->chart->is_ratio) {
        least = fmin(least, 0.95);
        most = fmax(most, 1.05);
        d->y = whole_steps(least, most, round_step((most - least) / MOST_TICKS));
    } else {
        d->y = whole_steps(log10(least), log10(most), ceil(log10(10 * most / least) / MOST_TICKS));
    }
}

static double place(const axis *a, double at, double from, double to)
{
    return from + (to - from) * (at - a->first) / (a->last - a->first);
}

static double x_of(const drawing *d, double bytes)
{
    return place(&d->x, log2(bytes), LEFT, RIGHT);
}

static double y_of(const drawing *d, double value)
{
    return place(&d->y, d->chart->is_ratio ? value : log10(value), BOTTOM, TOP);
}

static void label(const drawing *d, double x, double y, const char *attributes, const char *text)
{
    cw_markup(d->out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    cw_markup_xml_text(d->out, text);
    cw_markup(d->out, "</text>\n");
}

static void draw_axes(const drawing *d)
{
    for (int i = 0; d->x.first + i * d->x.step <= d->x.last; i++) {
        double bytes = exp2(d->x.first + i * d->x.step), x = x_of(d, bytes);
        cw_markup(d->out, "<path d=\"M%.1f %dV%d\" stroke=\"#e4e4e4\"/>", x, TOP, BOTTOM);
        label(d, x, BOTTOM + 16, "text-anchor=\"middle\"",
              cw_bench_size_phrase((int64_t)fmin(bytes, 0x1p62)).text);
    }
    for (int i = 0; i <= lround((d->y.last - d->y.first) / d->y.step); i++) {
        double at = d->y.first + i * d->y.step, y = place(&d->y, at, BOTTOM, TOP);
        cw_markup(d->out, "<path d=\"M%d %.1fH%d\" stroke=\"#e4e4e4\"/>", LEFT, y, RIGHT);
        label(d, LEFT - 6, y + 4, "text-anchor=\"end\"",
              cw_phrase_of("%g", d->chart->is_ratio ? at : pow(10, at)).text);
    }
    if (d->chart->is_ratio)
        cw_markup(d->out, "<path d=\"M%d %.1fH%d\" stroke=\"#777\"/>", LEFT, y_of(d, 1), RIGHT);
    label(d, LEFT, 18, "font-weight=\"bold\" font-size=\"13\"", d->chart->title.text);
    label(d, (LEFT + RIGHT) / 2.0, BOTTOM + 34, "text-anchor=\"middle\"", "Message size");
    label(d, -(TOP + BOTTOM) / 2.0, 14, "text-anchor=\"middle\" transform=\"rotate(-90)\"",
          d->chart->axis);
}

static void draw_range(const drawing *d, const cw_chart_line *line)
{
    const cw_chart_point *points = line->points.items;
    size_t count = line->points.count;
    cw_markup(d->out, "<polygon stroke-opacity=\".15\" fill-opacity=\".08\" points=\"");
    for (size_t i = 0; i < 2 * count; i++) {
        const cw_chart_point *point = &points[i < count ? i : 2 * count - 1 - i];
        double value = i < count ? point->high : point->low;
        cw_markup(d->out, "%.1f,%.1f ", x_of(d, point->bytes),
                  y_of(d, value > 0 ? value : point->value));
    }
    cw_markup(d->out, "\"/>\n");
}

/* `slot` is its place in the legend. */
static void draw_line(const drawing *d, const cw_chart_line *line, size_t slot)
{
    const char *color = colors[line->color % CW_COUNT(colors)];
    const char *marker = markers[line->color % CW_COUNT(markers)];
    size_t row = slot / LEGEND_COLUMNS, column = slot % LEGEND_COLUMNS;
    double key_x = 24 + 165 * (double)column, key_y = LEGEND_TOP + LEGEND_ROW * (double)row;
    cw_markup(d->out, "<g stroke=\"%s\" fill=\"%s\" stroke-width=\"1.5\">\n", color, color);
    if (CW_AT(&line->points, cw_chart_point, 0)->high > 0)
        draw_range(d, line);
    cw_markup(d->out, "<path fill=\"none\"%s d=\"M%.1f %.1fh28",
              line->is_dashed ? " stroke-dasharray=\"5 3\"" : "", key_x, key_y);
    CW_EACH (const cw_chart_point, point, &line->points)
        cw_markup(d->out, "%c%.1f %.1f", point == line->points.items ? 'M' : 'L',
                  x_of(d, point->bytes), y_of(d, point->value));
    cw_markup(d->out, "\"/>\n<path%s d=\"M%.1f %.1f%s", line->is_dashed ? " fill=\"#fff\"" : "",
              key_x + 14, key_y, marker);
    CW_EACH (const cw_chart_point, point, &line->points)
        cw_markup(d->out, "M%.1f %.1f%s", x_of(d, point->bytes), y_of(d, point->value), marker);
    cw_markup(d->out, "\"/></g>\n");
    label(d, key_x + 34, key_y + 4, "", line->name.text);
}

void cw_chart_write(const cw_chart *chart, cw_array *out)
{
    drawing d = {.chart = chart, .out = out};
    choose_axes(&d);
    size_t rows = (chart->lines.count + LEGEND_COLUMNS - 1) / LEGEND_COLUMNS, slot = 0;
    size_t height = LEGEND_TOP + LEGEND_ROW * rows;
    cw_markup(out,
              "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"%d\" height=\"%zu\" "
              "viewBox=\"0 0 %d %zu\" font-family=\"sans-serif\" font-size=\"12\" "
              "fill=\"#222\"><title>",
              WIDTH, height, WIDTH, height);
    cw_markup_xml_text(out, chart->title.text);
    cw_markup(out, "</title><rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n");
    draw_axes(&d);
    CW_EACH (const cw_chart_line, line, &chart->lines) {
        if (line->points.count)
            draw_line(&d, line, slot++);
    }
    cw_markup(out, "</svg>\n");
}

void cw_chart_free(cw_chart *chart)
{
    CW_EACH (cw_chart_line, line, &chart->lines)
        cw_array_free(&line->points);
    cw_array_free(&chart->lines);
}
