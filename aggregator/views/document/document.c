#include "aggregator/views/document/document.h"

#include <stdlib.h>

#include "aggregator/views/document/markup.h"
#include "common/memory.h"

static const char head[] =
    "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:#222;background:#fff;max-width:1080px;"
    "margin:2em auto;padding:0 1em}\n"
    "h1,p,td{overflow-wrap:break-word}\n"
    "h2{margin-top:1.8em;border-bottom:1px solid #ccc}\n"
    "p{max-width:56em}\n"
    "div{overflow-x:auto;margin:1em 0}\n"
    "table{border-collapse:collapse;font-size:14px}\n"
    "th,td{padding:.25em .7em;border-bottom:1px solid #e4e4e4;text-align:left;vertical-align:top}\n"
    "th{background:#f3f4f6;vertical-align:bottom}\n"
    ".n{text-align:right;font-variant-numeric:tabular-nums}td.n{white-space:nowrap}\n"
    "mark{background:#fde8c8;color:#713b00;padding:.05em .3em;border-radius:3px}\n"
    "code{font-size:13px}\n"
    "svg{max-width:100%;height:auto;vertical-align:top;margin:.5em 0}\n"
    "@media print{body{margin:0}div{overflow:visible}tr,svg{break-inside:avoid}"
    "h2,h3{break-after:avoid}}\n</style>\n<title>";

static void add_text(cw_document *document, cw_tone tone, const char *text)
{
    static const char *const elements[] = {NULL, "strong", "mark", "code"};
    cw_array *out = &document->bytes;
    if (document->is_markdown) {
        bool is_bold = *text && (tone == CW_TONE_STRONG || tone == CW_TONE_MISSING);
        cw_array_append_text(out, is_bold ? "**" : "");
        cw_markup_markdown_text(out, text);
        cw_array_append_text(out, is_bold ? "**" : "");
        return;
    }
    if (elements[tone])
        cw_markup(out, "<%s>", elements[tone]);
    cw_markup_xml_text(out, text);
    if (elements[tone])
        cw_markup(out, "</%s>", elements[tone]);
}

static void add_formatted(cw_document *document, cw_tone tone, const char *format, va_list args)
    __attribute__((format(printf, 3, 0)));

static void add_formatted(cw_document *document, cw_tone tone, const char *format, va_list args)
{
    char *text = cw_vformat(format, args);
    add_text(document, tone, text);
    free(text);
}

static void add_markup(cw_document *document, const char *html, const char *markdown)
{
    cw_array_append_text(&document->bytes, document->is_markdown ? markdown : html);
}

void cw_document_begin(cw_document *document, bool is_markdown, const char *title)
{
    *document = (cw_document){is_markdown};
    if (!is_markdown) {
        cw_array_append_text(&document->bytes, head);
        add_text(document, CW_TONE_PLAIN, title);
        cw_array_append_text(&document->bytes, "</title></head><body>\n");
    }
    cw_document_heading(document, 1, title);
}

void cw_document_heading(cw_document *document, int level, const char *text)
{
    add_markup(document, cw_phrase_of("<h%d>", level).text,
               cw_phrase_of("%.*s ", level, "###").text);
    add_text(document, CW_TONE_PLAIN, text);
    add_markup(document, cw_phrase_of("</h%d>\n", level).text, "\n\n");
}

void cw_document_paragraph(cw_document *document, cw_tone tone, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_markup(document, "<p>", "");
    add_formatted(document, tone, format, args);
    add_markup(document, "</p>\n", "\n\n");
    va_end(args);
}

void cw_document_begin_table(cw_document *document, const char *const *headings)
{
    document->headings = headings;
    document->column = 0;
    add_markup(document, "<div><table><thead><tr>", "|");
    for (const char *const *heading = headings; *heading; heading++) {
        bool is_figure = **heading == '>';
        add_markup(document, is_figure ? "<th class=\"n\">" : "<th>", " ");
        add_text(document, CW_TONE_PLAIN, *heading + is_figure);
        add_markup(document, "</th>", " |");
    }
    add_markup(document, "</tr></thead><tbody>", "\n|");
    for (const char *const *heading = headings; *heading; heading++)
        add_markup(document, "", **heading == '>' ? "--:|" : "---|");
    add_markup(document, "\n", "\n");
}

void cw_document_cell(cw_document *document, cw_tone tone, const char *format, ...)
{
    if (!document->column)
        add_markup(document, "<tr>", "|");
    add_markup(document, *document->headings[document->column] == '>' ? "<td class=\"n\">" : "<td>",
               " ");
    va_list args;
    va_start(args, format);
    add_formatted(document, tone, format, args);
    va_end(args);
    add_markup(document, "</td>", " |");
    if (!document->headings[++document->column]) {
        add_markup(document, "</tr>\n", "\n");
        document->column = 0;
    }
}

void cw_document_end_table(cw_document *document)
{
    add_markup(document, "</tbody></table></div>\n", "\n");
}

static void add_image(cw_document *document, const cw_chart *chart)
{
    cw_array svg = {0};
    cw_chart_write(chart, &svg);
    cw_markup(&document->bytes, "![");
    add_text(document, CW_TONE_PLAIN, chart->title.text);
    cw_markup(&document->bytes, "][chart-%zu]\n\n", ++document->image_count);
    cw_markup(&document->images, "[chart-%zu]: data:image/svg+xml;base64,", document->image_count);
    cw_markup_base64(&document->images, &svg);
    cw_markup(&document->images, "\n");
    cw_array_free(&svg);
}

void cw_document_take_chart(cw_document *document, cw_chart *chart)
{
    if (!cw_chart_is_empty(chart) && document->is_markdown)
        add_image(document, chart);
    else if (!cw_chart_is_empty(chart))
        cw_chart_write(chart, &document->bytes);
    cw_chart_free(chart);
}

char *cw_document_finish(cw_document *document)
{
    add_markup(document, "</body></html>\n", "");
    if (document->images.count)
        cw_array_append(&document->bytes, document->images.items, document->images.count);
    cw_array_free(&document->images);
    cw_array_append(&document->bytes, "", 1);
    return document->bytes.items;
}
