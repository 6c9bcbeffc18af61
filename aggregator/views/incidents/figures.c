#include "aggregator/views/incidents/figures.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/values.h"
#include "common/clock.h"

enum {
    ID_DIGITS = 10
};

cw_phrase cw_incident_id_phrase(int64_t id)
{
    return cw_phrase_of("%0*lx", ID_DIGITS, (unsigned long)id);
}

bool cw_parse_incident_id(const char *text, int64_t *id)
{
    if (strlen(text) != ID_DIGITS || strspn(text, "0123456789abcdefABCDEF") != ID_DIGITS)
        return false;
    *id = strtoll(text, NULL, 16);
    return true;
}

double cw_recoverable_percent(const cw_incident_facts *facts)
{
    if (cw_incident_kind_stops(facts->kind) || facts->affected_ns <= 0)
        return NAN;
    return 100 * cw_double(facts->recoverable_ns) / (double)facts->affected_ns;
}

double cw_device_hours_lost(const cw_incident_facts *facts)
{
    return cw_double(facts->recoverable_ns) * cw_double(facts->job_ranks) / (3600.0 * CW_SECOND);
}

static const char *word_at(const char *const *words, size_t count, int64_t index)
{
    return index >= 0 && (size_t)index < count ? words[index] : NULL;
}

const char *cw_state_word(cw_closure closure)
{
    return closure == CW_STILL_OPEN ? "open" : "closed";
}

const char *cw_closure_word(cw_closure closure)
{
    static const char *const words[] = {[CW_CLOSED_BY_DETECTOR] = "detector",
                                        [CW_CLOSED_BY_JOB_END] = "job_end",
                                        [CW_CLOSED_BY_RESTART] = "restart"};
    return word_at(words, CW_COUNT(words), closure);
}

const char *cw_confidence_word(int64_t confidence)
{
    static const char *const words[] = {[CW_LOW_CONFIDENCE] = "low",
                                        [CW_MEDIUM_CONFIDENCE] = "medium",
                                        [CW_HIGH_CONFIDENCE] = "high"};
    return word_at(words, CW_COUNT(words), confidence);
}

const char *cw_side_word(int64_t side)
{
    static const char *const words[] = {
        [CW_SIDE_HOST] = "host", [CW_SIDE_DEVICE] = "device", [CW_SIDE_NETWORK] = "network"};
    return word_at(words, CW_COUNT(words), side);
}
