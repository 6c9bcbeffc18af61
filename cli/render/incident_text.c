#include "cli/render/incident_text.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/incident.h"
#include "aggregator/analysis/phrase.h"
#include "cli/render/cell.h"
#include "cli/render/text.h"

enum {
    INDENT = 2,
    LABEL_WIDTH = 12,
    NARROWEST_BESIDE_LABELS = 50,
    WIDEST_LINE = 110,
    BRIEF_ITEMS = 2,  /* Culprits or links in a list of incidents, */
    FULL_ITEMS = 16,  /* and in one that is shown in full. */
    MOST_RANGES = 32, /* Scattered ranks could fill screens. */
};

typedef struct {
    const cw_terminal *terminal;
    const cw_value *incident;
    size_t width;
    const char *label; /* Of the next line; "" once a line has had it. */
    cw_array line;
} page;

/* Appends `before` and the field, or nothing if that is null. No line starts with a comma. */
static void add_field(cw_array *text, const char *before, const cw_value *object, const char *key)
{
    const cw_value *field = cw_field_value(object, key);
    if (field->type == CW_VALUE_NULL)
        return;
    cw_text_add(text, text->count ? before : before + strspn(before, ", "));
    cw_cell_add(text, field, "", 0);
}

/* Writes the line, unless it is empty. */
static void end_line(page *self)
{
    if (!self->line.count)
        return;
    FILE *stream = self->terminal->stream;
    size_t at = INDENT + LABEL_WIDTH, indent = at;
    if (self->width < NARROWEST_BESIDE_LABELS) {
        at = INDENT + (*self->label ? strlen(self->label) + 1 : INDENT);
        indent = INDENT + INDENT;
    }
    cw_style_begin(self->terminal, CW_STYLE_FAINT);
    fprintf(stream, "%*s%-*s", INDENT, "", (int)(at - INDENT), self->label);
    cw_style_end(self->terminal);
    char *line = cw_text_finish(&self->line);
    cw_write_wrapped(stream, line, at, indent, self->width);
    free(line);
    self->label = "";
}

static cw_array *begin_part(page *self, const char *label)
{
    end_line(self);
    self->label = label;
    return &self->line;
}

static void add_ranks(cw_array *text, cw_value ranks)
{
    cw_text_addf(text, ranks.count == 1 ? "rank " : "%zu ranks: ", ranks.count);
    cw_array cell = {0};
    cw_cell_add(&cell, &ranks, "", 0);
    char *ranges = cw_text_finish(&cell), *rest = ranges;
    for (size_t shown = 0; rest && shown < MOST_RANGES; shown++)
        cw_text_addf(text, "%s%s", shown ? ", " : "", strsep(&rest, ","));
    cw_text_add(text, rest ? " and more" : "");
    free(ranges);
}

static void add_device(cw_array *text, const cw_value *device)
{
    add_field(text, "rank ", device, "rank");
    add_field(text, " on ", device, "host");
    add_field(text, ", device ", device, "device");
    add_field(text, ", ", device, "device_uuid");
    add_field(text, ", PCI ", device, "device_pci");
    add_field(text, ", pod ", device, "pod");
}

static void add_hosts(cw_array *text, cw_value hosts, size_t most)
{
    for (size_t i = 0; i < hosts.count && i < most; i++) {
        cw_text_add(text, i ? ", " : " on ");
        cw_cell_add(text, &hosts.items[i], "", 0);
    }
    if (hosts.count > most)
        cw_text_addf(text, " and %zu more", hosts.count - most);
}

static void write_culprits(page *self, size_t most)
{
    cw_value devices = cw_field_list(self->incident, "devices");
    cw_array *line = begin_part(self, devices.count == 1 ? "Culprit" : "Culprits");
    if (devices.count > most) {
        add_ranks(line, cw_field_list(self->incident, "ranks"));
        add_hosts(line, cw_field_list(self->incident, "hosts"), most);
        return;
    }
    for (size_t i = 0; i < devices.count; i++) {
        add_device(line, &devices.items[i]);
        end_line(self);
    }
}

static void write_links(page *self, size_t most)
{
    cw_value links = cw_field_list(self->incident, "links");
    cw_array *line = begin_part(self, links.count == 1 ? "Link" : "Links");
    for (size_t i = 0; i < links.count && i < most; i++) {
        const cw_value *link = &links.items[i];
        for (size_t end = 0; link->type == CW_VALUE_LIST && end < link->count; end++) {
            cw_text_add(line, end ? " to rank " : i ? ", rank " : "rank ");
            cw_cell_add(line, &link->items[end], "", 0);
        }
    }
    if (links.count > most)
        cw_text_addf(line, " and %zu more", links.count - most);
}

static void write_place(page *self)
{
    bool is_blocked = cw_field_text(self->incident, "operation");
    cw_array *line = begin_part(self, is_blocked ? "Blocked" : "Group");
    add_field(line, "", self->incident, "operation");
    add_field(line, is_blocked ? " in group " : "", self->incident, "group");
    add_field(begin_part(self, "Stage"), "", self->incident, "stage");
}

static void add_moment(cw_array *text, const cw_value *incident, const char *time, const char *step)
{
    if (cw_field_integer(incident, time) != CW_NULL)
        cw_cell_add(text, cw_field_value(incident, time), "time", 0);
    add_field(text, ", step ", incident, step);
}

static void write_closing(page *self)
{
    cw_array *line = begin_part(self, "Closed");
    add_moment(line, self->incident, "closed_at", "closed_step");
    if (cw_field_is(self->incident, "closed_by", "job_end"))
        cw_text_add(line, ", only because the job ended");
    else if (cw_field_is(self->incident, "closed_by", "restart"))
        cw_text_add(line, ", only because the job was started again");
}

static void write_chain(page *self)
{
    cw_value chain = cw_field_list(self->incident, "chain");
    cw_array *line = begin_part(self, "Chain");
    for (size_t i = 0; i < chain.count; i++) {
        const cw_value *hop = &chain.items[i];
        add_field(line, "rank ", hop, "rank");
        cw_text_add(line, " waits");
        if (!isnan(cw_field_number(hop, "wait_ms"))) {
            cw_text_add(line, " ");
            cw_add_duration(line, cw_field_number(hop, "wait_ms") / 1e3);
        }
        add_field(line, " for rank ", hop, "waits_for");
        add_field(line, " in ", hop, "op");
        add_field(line, "#", hop, "seq");
        add_field(line, " of group ", hop, "group");
        end_line(self);
    }
}

static void write_grounds(page *self)
{
    cw_value victims = cw_field_list(self->incident, "victims");
    cw_array *line = begin_part(self, "Victims");
    if (victims.count)
        add_ranks(line, victims);
    write_chain(self);
    add_field(begin_part(self, "Evidence"), "", self->incident, "evidence");
}

static page begin_page(const cw_terminal *terminal, const cw_value *incident, const char *label,
                       const char *style)
{
    size_t width = terminal->width && terminal->width < WIDEST_LINE ? terminal->width : WIDEST_LINE;
    cw_array text = {0};
    cw_text_add(&text, label);
    add_field(&text, "  ", incident, "kind");
    add_field(&text, " in ", incident, "job");
    if (cw_field_integer(incident, "attempt") > 1)
        add_field(&text, ", attempt ", incident, "attempt");
    add_field(&text, "  id ", incident, "id");
    char *heading = cw_text_finish(&text);
    cw_write_paragraph(terminal, style, heading, INDENT, width);
    free(heading);
    return (page){terminal, incident, width, "", {0}};
}

static void write_summary(const page *self)
{
    cw_array text = {0};
    cw_text_addf(&text, "%*s", INDENT, "");
    add_field(&text, "", self->incident, "summary");
    char *summary = cw_text_finish(&text);
    cw_write_paragraph(self->terminal, CW_STYLE_BOLD, summary, INDENT, self->width);
    free(summary);
}

void cw_write_incident(const cw_terminal *terminal, const cw_value *incident, const char *label,
                       bool in_full)
{
    bool is_open = cw_field_is(incident, "state", "open");
    page self = begin_page(terminal, incident, label,
                           cw_incident_style(cw_field_text(incident, "kind"), is_open));
    write_summary(&self);
    write_culprits(&self, in_full ? FULL_ITEMS : BRIEF_ITEMS);
    write_links(&self, in_full ? FULL_ITEMS : BRIEF_ITEMS);
    if (in_full) {
        add_field(begin_part(&self, "Side"), "", incident, "side");
        write_place(&self);
    }
    add_moment(begin_part(&self, "Since"), incident, "onset_at", "onset_step");
    if (in_full)
        add_moment(begin_part(&self, "Found"), incident, "opened_at", "opened_step");
    write_closing(&self);
    cw_add_incident_cost(begin_part(&self, "Cost"), incident);
    add_field(begin_part(&self, "Confidence"), "", incident, "confidence");
    if (in_full)
        write_grounds(&self);
    if (in_full || is_open)
        add_field(begin_part(&self, "Next step"), "", incident, "next_step");
    end_line(&self);
}

void cw_write_withdrawal(const cw_terminal *terminal, const cw_value *incident, const char *label)
{
    page self = begin_page(terminal, incident, label, CW_STYLE_BOLD);
    add_field(begin_part(&self, "Was"), "", incident, "summary");
    cw_text_add(begin_part(&self, "Now"), "Later data does not bear it out.");
    end_line(&self);
}

const char *cw_incident_label(const cw_value *incident)
{
    return cw_field_is(incident, "state", "open") ? "OPEN" : "CLOSED";
}

const char *cw_incident_style(const char *kind, bool is_open)
{
    if (!is_open)
        return CW_STYLE_BOLD;
    for (int64_t known = 0; kind && known < CW_INCIDENT_KINDS; known++) {
        if (strcmp(kind, cw_incident_kind_name(known)) == 0 && !cw_incident_kind_blames(known))
            return CW_STYLE_WARNING;
    }
    return CW_STYLE_ALARM;
}

void cw_add_incident_cost(cw_array *text, const cw_value *incident)
{
    double percent = cw_field_number(incident, "recoverable_percent");
    double lost_s = cw_field_number(incident, "recoverable_s");
    double hours = cw_field_number(incident, "device_hours_lost");
    size_t start = text->count;
    if (!isnan(percent))
        cw_text_addf(text, "%.*f%% of step time", percent < 9.95, percent);
    if (lost_s > 0) {
        cw_text_add(text, text->count > start ? ", " : "");
        cw_add_duration(text, lost_s);
        cw_text_add(text, " lost");
    }
    if (hours >= 0.005)
        cw_text_addf(text, "%s%.*f device-hours", text->count > start ? ", " : "",
                     (hours < 10) + (hours < 100), hours);
}

void cw_add_duration(cw_array *text, double seconds)
{
    cw_text_add(text, cw_duration_phrase(seconds * 1e9).text);
}
