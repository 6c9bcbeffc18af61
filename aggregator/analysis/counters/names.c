#include "aggregator/analysis/counters/names.h"

#include <fnmatch.h>

#include "common/memory.h"

#define HOST "@(host|pinned_host)"
#define MEMORY "@(device|host|pinned_host)"
#define MOVE "@(alloc-*|copy-*-to-*)"

typedef struct {
    const char *pattern;
    cw_counter_style style;
    const char *unit;
    cw_topic topic;
} meaning;

/* The first that matches holds. */
static const meaning meanings[] = {
    {"copy-device-to-" HOST "-bytes", CW_STYLE_THROUGHPUT, "bytes", CW_OF_SPILLED_BYTES},
    {"copy-device-to-" HOST "-time", CW_STYLE_THROUGHPUT, "seconds", CW_OF_SPILLING_TIME},
    {MOVE "-bytes", CW_STYLE_THROUGHPUT, "bytes", CW_OF_NO_CONCERN},
    {MOVE "-@(time|stream-delay)", CW_STYLE_THROUGHPUT, "seconds", CW_OF_NO_CONCERN},
    {"recv-into-host-memory", CW_STYLE_TOTAL, "bytes", CW_OF_HOST_RECEIVED_BYTES},
    {"reserve-*-wait-avoided", CW_STYLE_HIT_RATE, NULL, CW_OF_NO_CONCERN},
    {"reserve-*-wait-timeout", CW_STYLE_HIT_RATE, NULL, CW_OF_TIMEOUTS},
    {"reserve-*-wait-timeout-time", CW_STYLE_TOTAL, "seconds", CW_OF_TIMED_OUT_TIME},
    {"reserve-*-wait-satisfied-time", CW_STYLE_TOTAL, "seconds", CW_OF_NO_CONCERN},
    {"reserve-*-waiting-requests", CW_STYLE_GAUGE, NULL, CW_OF_NO_CONCERN},
    {"reserve-*-overbook-bytes", CW_STYLE_TOTAL, "bytes", CW_OF_OVERBOOKED_BYTES},
    {"reserve-*-request-bytes", CW_STYLE_TOTAL, "bytes", CW_OF_NO_CONCERN},
    {"@(shuffle|sparsealltoall)-payload-send", CW_STYLE_TOTAL, "bytes", CW_OF_SHUFFLE_SENT_BYTES},
    {"@(shuffle|sparsealltoall)-payload-recv", CW_STYLE_TOTAL, "bytes",
     CW_OF_SHUFFLE_RECEIVED_BYTES},
    {"*-payload-@(send|recv)", CW_STYLE_TOTAL, "bytes", CW_OF_NO_CONCERN},
    {"@(event-loop|metadata-payload-exchange|comms-interface)-*", CW_STYLE_TOTAL, "seconds",
     CW_OF_NO_CONCERN},
    /* Those of releases before 26.04. */
    {"copy-device-to-" HOST, CW_STYLE_TOTAL, "bytes", CW_OF_SPILLED_BYTES},
    {"copy-" MEMORY "-to-" MEMORY, CW_STYLE_TOTAL, "bytes", CW_OF_NO_CONCERN},
    {"spill-bytes-device-to-host", CW_STYLE_TOTAL, "bytes", CW_OF_SPILLED_BYTES},
    {"spill-time-device-to-host", CW_STYLE_TOTAL, "seconds", CW_OF_SPILLING_TIME},
    {"spill-bytes-recv-to-host", CW_STYLE_TOTAL, "bytes", CW_OF_HOST_RECEIVED_BYTES},
    {"spill-bytes-*", CW_STYLE_TOTAL, "bytes", CW_OF_NO_CONCERN},
    {"spill-time-*", CW_STYLE_TOTAL, "seconds", CW_OF_NO_CONCERN},
    {"@(spill-manager-limit-breach|spill-breach-device-limit)", CW_STYLE_GAUGE, "bytes",
     CW_OF_NO_CONCERN},
};

static const meaning *meaning_of(const char *name)
{
    static const meaning unknown = {NULL, CW_STYLE_TOTAL, NULL, CW_OF_ANOTHER_LIBRARY};
    for (size_t i = 0; i < CW_COUNT(meanings); i++) {
        if (fnmatch(meanings[i].pattern, name, FNM_EXTMATCH) == 0)
            return &meanings[i];
    }
    return &unknown;
}

cw_topic cw_topic_of(const char *name)
{
    return meaning_of(name)->topic;
}

void cw_statistic_interpret(cw_statistic *statistic, cw_symbols *symbols)
{
    if (statistic->is_scope || statistic->unit == cw_symbol_of("B"))
        statistic->unit = cw_symbols_add(symbols, "bytes");
    else if (statistic->unit == cw_symbol_of("s"))
        statistic->unit = cw_symbols_add(symbols, "seconds");
    if (statistic->style != CW_NULL && statistic->unit != CW_NULL)
        return;
    const meaning *known = meaning_of(cw_symbols_text(symbols, statistic->name));
    statistic->style = cw_or(statistic->style, known->style);
    if (statistic->unit == CW_NULL)
        statistic->unit = cw_symbols_add(symbols, known->unit);
}

const char *cw_style_name(int64_t style)
{
    return (const char *[]){"total", "hit_rate", "gauge", "throughput", "memory"}[style];
}
