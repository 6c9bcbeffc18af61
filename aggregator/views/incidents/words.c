#include "aggregator/views/incidents/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "aggregator/views/incidents/figures.h"
#include "common/clock.h"
#include "common/plural.h"

#define YEAR_2001_NS (978307200 * CW_SECOND)

enum {
    MOST_CULPRITS = 8,
};

/* Adds to `*text`, which may be NULL. The describe_ functions give such a text. */
CW_PRINTF(2) static void add(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *piece = cw_vformat(format, args);
    va_end(args);
    char *whole = cw_format("%s%s", *text ? *text : "", piece);
    free(piece);
    free(*text);
    *text = whole;
}

cw_phrase cw_moment_phrase(int64_t time_ns)
{
    time_t seconds = time_ns / CW_SECOND;
    struct tm utc;
    cw_phrase phrase;
    if (time_ns == CW_NULL || time_ns == 0)
        return cw_phrase_of("an unknown time");
    if (time_ns < YEAR_2001_NS || !gmtime_r(&seconds, &utc))
        return cw_phrase_of("%.3f s on the capture's own clock", (double)time_ns / CW_SECOND);
    strftime(phrase.text, sizeof phrase.text, "%Y-%m-%d %H:%M:%S UTC", &utc);
    return phrase;
}

cw_phrase cw_hours_phrase(double device_hours)
{
    if (device_hours < 0.1)
        return cw_phrase_of("%.*f device-seconds", device_hours < 0.001 ? 2 : 0,
                            device_hours * 3600);
    return cw_phrase_of("%.*f device-hours", device_hours < 10 ? 2 : 0, device_hours);
}

cw_phrase cw_device_name(const cw_culprit *place, const cw_symbols *symbols)
{
    const char *uuid = cw_symbols_text(symbols, place->device_uuid);
    const char *host = cw_symbols_text(symbols, place->host);
    if (uuid && *uuid)
        return cw_phrase_of("%s", uuid);
    return host && place->device != CW_NULL ? cw_phrase_of("%s:%ld", host, (long)place->device)
                                            : cw_phrase_of("%s", host ? host : "");
}

static void add_moment(char **text, const char *what, int64_t time_ns, int64_t step)
{
    add(text, "%s at %s", what, cw_moment_phrase(time_ns).text);
    if (step != CW_NULL)
        add(text, " (step %ld)", (long)step);
}

static char *describe_course(const cw_listed_incident *listed)
{
    static const char *const endings[] = {
        [CW_STILL_OPEN] = ", and is open: it was last seen",
        [CW_CLOSED_BY_DETECTOR] = ", and was closed",
        [CW_CLOSED_BY_JOB_END] = ", and lasted until the job ended",
        [CW_CLOSED_BY_RESTART] = ", and lasted until this attempt ended",
    };
    const cw_incident_facts *facts = &listed->incident.facts;
    bool is_open = listed->closure == CW_STILL_OPEN;
    char *text = NULL;
    add_moment(&text, "It began", facts->onset_ns, facts->onset_step);
    /* A dump gives one moment for all three. */
    if (facts->opened_ns != facts->onset_ns)
        add_moment(&text, ", was detected", facts->opened_ns, facts->opened_step);
    if (is_open && facts->seen_ns <= facts->opened_ns)
        add(&text, ", and is open");
    else
        add_moment(&text, endings[listed->closure], is_open ? facts->seen_ns : facts->closed_ns,
                   is_open ? facts->seen_step : facts->closed_step);
    add(&text, ".");
    return text;
}

static void add_detail(char **details, const char *label, const char *value)
{
    if (value)
        add(details, "%s%s%s", *details ? ", " : "", label, value);
}

static void add_culprit(char **text, const cw_culprit *culprit, const cw_symbols *symbols)
{
    char *details = NULL;
    add_detail(&details, "host ", cw_symbols_text(symbols, culprit->host));
    add_detail(&details, "pod ", cw_symbols_text(symbols, culprit->pod));
    if (culprit->device != CW_NULL)
        add_detail(&details, "device ", cw_phrase_of("%ld", (long)culprit->device).text);
    add_detail(&details, "", cw_symbols_text(symbols, culprit->device_uuid));
    add(text, "rank %ld", (long)culprit->rank);
    if (details)
        add(text, " (%s)", details);
    free(details);
}

static void add_link(char **text, const cw_blamed_link *link, const cw_symbols *symbols)
{
    const char *transport = cw_symbols_text(symbols, link->transport);
    add(text, "the %s%slink from ", transport ? transport : "", transport ? " " : "");
    add_culprit(text, &(cw_culprit){link->src, CW_NULL, CW_NULL, CW_NULL, link->src_host, CW_NULL},
                symbols);
    add(text, " to ");
    add_culprit(text, &(cw_culprit){link->dst, CW_NULL, CW_NULL, CW_NULL, link->dst_host, CW_NULL},
                symbols);
}

static char *describe_culprits(const cw_incident *incident)
{
    size_t ranks = incident->culprits.count, count = ranks + incident->links.count;
    char *text = NULL;
    for (size_t i = 0; i < count && i < MOST_CULPRITS; i++) {
        add(&text, "%s", i ? "; " : "At fault: ");
        if (i < ranks)
            add_culprit(&text, CW_AT(&incident->culprits, cw_culprit, i), &incident->symbols);
        else
            add_link(&text, CW_AT(&incident->links, cw_blamed_link, i - ranks), &incident->symbols);
    }
    if (count > MOST_CULPRITS)
        add(&text, "; and %zu more", count - MOST_CULPRITS);
    if (text)
        add(&text, ".");
    return text;
}

static char *describe_cost(const cw_incident_facts *facts)
{
    if (facts->recoverable_ns == CW_NULL)
        return NULL;
    char *text = NULL;
    double percent = cw_recoverable_percent(facts);
    if (cw_incident_kind_stops(facts->kind))
        add(&text, "Cost: the job stood still for %s",
            cw_duration_phrase((double)facts->recoverable_ns).text);
    else
        add(&text, "Cost: removing the cause would save %s",
            cw_duration_phrase((double)facts->recoverable_ns).text);
    if (!isnan(percent))
        add(&text, ", %.*f%% of the affected steps' time", percent < 10, percent);
    if (facts->job_ranks != CW_NULL)
        add(&text, "; on %ld device%s that is %s", (long)facts->job_ranks,
            cw_plural((size_t)facts->job_ranks), cw_hours_phrase(cw_device_hours_lost(facts)).text);
    add(&text, ".");
    return text;
}

static char *describe_chain(const cw_incident *incident)
{
    char *text = NULL;
    int64_t reached = CW_NULL;
    CW_EACH (const cw_wait_hop, hop, &incident->chain) {
        const char *type = cw_symbols_text(&incident->symbols, hop->type);
        const char *group = cw_symbols_text(&incident->symbols, hop->group);
        if (hop->rank == reached)
            add(&text, ", which waits");
        else
            add(&text, "%srank %ld waits", text ? "; " : "Chain: ", (long)hop->rank);
        if (hop->wait_ns != CW_NULL)
            add(&text, " %s", cw_duration_phrase((double)hop->wait_ns).text);
        if (type)
            add(&text, " in %s", type);
        if (type && hop->seq != CW_NULL)
            add(&text, "#%ld", (long)hop->seq);
        if (group)
            add(&text, " %s group %s", type ? "of" : "in", group);
        if (hop->waits_for != CW_NULL)
            add(&text, " for rank %ld", (long)hop->waits_for);
        reached = hop->waits_for;
    }
    if (text)
        add(&text, ".");
    return text;
}

static char *describe_confidence(const cw_incident_facts *facts)
{
    static const char *const meanings[] = {
        [CW_LOW_CONFIDENCE] = "low, so look before acting",
        [CW_MEDIUM_CONFIDENCE] = "medium",
        [CW_HIGH_CONFIDENCE] = "high",
    };
    return cw_confidence_word(facts->confidence)
               ? cw_format("Confidence: %s.", meanings[facts->confidence])
               : NULL;
}

cw_phrase cw_incident_heading(const cw_incident_facts *facts)
{
    return cw_phrase_of("Incident %s (%s)", cw_incident_id_phrase(facts->id).text,
                        cw_incident_kind_name(facts->kind));
}

char *cw_describe_summary(const cw_listed_incident *listed)
{
    const char *text = cw_listed_text(listed, listed->incident.facts.summary);
    if (!text || !*text)
        text = cw_incident_kind_name(listed->incident.facts.kind);
    return cw_format("%c%s%s", toupper((unsigned char)*text), text + 1,
                     text[strlen(text) - 1] == '.' ? "" : ".");
}

void cw_prose_incident(cw_prose *prose, const cw_listed_incident *listed)
{
    const cw_incident *incident = &listed->incident;
    const char *evidence = cw_listed_text(listed, incident->facts.evidence);
    cw_prose_take(prose, CW_NO_VALUE, describe_culprits(incident));
    cw_prose_take(prose, CW_NO_VALUE, describe_course(listed));
    if (evidence)
        cw_prose_line(prose, CW_NO_VALUE, "Evidence: %s", evidence);
    cw_prose_take(prose, CW_NO_VALUE, describe_cost(&incident->facts));
    cw_prose_take(prose, CW_NO_VALUE, describe_chain(incident));
    cw_prose_take(prose, CW_NO_VALUE, describe_confidence(&incident->facts));
}
