#include "common/exposition.h"

#include <stdlib.h>
#include <string.h>

#include "common/json_sink.h"
#include "common/unicode.h"

#define COUNTER_SUFFIX "_total"

enum {
    LONGEST_LABEL = 1024, /* In bytes. No job's name is longer. */
};

typedef struct {
    const cw_metric_family *family;
    char *labels; /* With their braces, or empty. */
    size_t order;
    cw_value value;
} sample;

/* Labels reach terminals and chat messages, so controls are spelt out, as in \x1b. That also leaves
 * valid UTF-8, without which Prometheus refuses the whole scrape. */
static void append_label_text(cw_array *text, const char *value)
{
    char *cut = cw_format("%.*s", LONGEST_LABEL, value), *safe = cw_safe_text(cut);
    for (const char *at = safe; *at; at++) {
        if (*at == '"' || *at == '\\')
            *CW_PUSH(text, char) = '\\';
        *CW_PUSH(text, char) = *at;
    }
    free(safe);
    free(cut);
}

static char *write_labels(const cw_value *labels)
{
    cw_array text = {0};
    for (size_t i = 0; i < labels->count; i++) {
        const cw_value *label = &labels->items[i];
        if (label->type == CW_VALUE_NULL || (label->type == CW_VALUE_TEXT && !*label->text))
            continue;
        cw_array_append_text(&text, text.count ? "," : "{");
        cw_array_append_text(&text, label->key);
        cw_array_append_text(&text, "=\"");
        if (label->type == CW_VALUE_TEXT)
            append_label_text(&text, label->text);
        else
            cw_json_append(&text, label);
        cw_array_append_text(&text, "\"");
    }
    cw_array_append_text(&text, text.count ? "}" : "");
    *CW_PUSH(&text, char) = '\0';
    return text.items;
}

void cw_expose_labelled(cw_exposition *exposition, const cw_metric_family *family, cw_value value,
                        cw_value labels)
{
    size_t order = exposition->samples.count;
    if (value.type != CW_VALUE_NULL)
        *CW_PUSH(&exposition->samples, sample) =
            (sample){family, write_labels(&labels), order, value};
}

static int by_series(const void *left, const void *right)
{
    const sample *a = left, *b = right;
    int order = strcmp(a->family->name, b->family->name);
    order = order ? order : strcmp(a->labels, b->labels);
    return order ? order : cw_compare((int64_t)a->order, (int64_t)b->order);
}

static void write_heading(const cw_metric_family *family, cw_array *text)
{
    const char *suffix = strrchr(family->name, '_');
    char *heading =
        cw_format("# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                  suffix && strcmp(suffix, COUNTER_SUFFIX) == 0 ? "counter" : "gauge");
    cw_array_append_text(text, heading);
    free(heading);
}

void cw_exposition_write(cw_exposition *exposition, cw_array *text)
{
    cw_array_sort(&exposition->samples, sizeof(sample), by_series);
    const sample *last = NULL;
    CW_EACH (const sample, each, &exposition->samples) {
        if (!last || last->family != each->family)
            write_heading(each->family, text);
        else if (strcmp(last->labels, each->labels) == 0)
            continue;
        cw_array_append_text(text, each->family->name);
        cw_array_append_text(text, each->labels);
        cw_array_append_text(text, " ");
        cw_json_append(text, &each->value);
        cw_array_append_text(text, "\n");
        last = each;
    }
}

void cw_exposition_free(cw_exposition *exposition)
{
    CW_EACH (sample, each, &exposition->samples)
        free(each->labels);
    cw_array_free(&exposition->samples);
}
