#include "aggregator/ingest/retention/flags.h"

#include <string.h>

#include "aggregator/data/policy.h"
#include "common/clock.h"
#include "common/quantity.h"

/* Zero would read as "keep nothing" to some and "keep all" to others, so it is refused. */
static cw_error *parse_age(const char *text, void *field)
{
    int64_t *age_ns = field;
    *age_ns = 0;
    if (strcmp(text, "off") == 0)
        return NULL;
    CW_TRY(cw_parse_duration(text, age_ns));
    return *age_ns >= CW_SECOND
               ? NULL
               : cw_error_new(CW_USAGE, "'%s' is less than 1s; 'off' sets no limit", text);
}

static cw_error *parse_size(const char *text, void *field)
{
    int64_t *bytes = field;
    *bytes = strcmp(text, "auto") == 0 ? CW_FIT_THE_DISK : 0;
    if (*bytes || strcmp(text, "off") == 0)
        return NULL;
    CW_TRY(cw_parse_size(text, bytes));
    return *bytes >= 1000
               ? NULL
               : cw_error_new(CW_USAGE, "'%s' is less than 1kB; 'off' sets no limit", text);
}

#define AGE(which) CW_PARSED(cw_policy, of[which].age_ns, parse_age)
#define SIZE(which) CW_PARSED(cw_policy, of[which].bytes, parse_size)

static const cw_option rows[] = {
    {"raw-age", "TIME|off", "off", "How long after their arrival raw events expire.",
     AGE(CW_CLASS_RAW)},
    {"raw-size", "SIZE|auto|off", "auto",
     "The most that raw events take; auto is 35% of the disk, or less if others fill it.",
     SIZE(CW_CLASS_RAW)},
    {"rollup-age", "TIME|off", "90d",
     "The same for rollups, which answer when raw events are gone.", AGE(CW_CLASS_ROLLUPS)},
    {"rollup-size", "SIZE|auto|off", "auto", "The most that rollups take; auto is 25% of the disk.",
     SIZE(CW_CLASS_ROLLUPS)},
    {"incident-age", "TIME|off", "365d", "How long after it was last seen an incident expires.",
     AGE(CW_CLASS_INCIDENTS)},
    {"incident-size", "SIZE|auto|off", "auto",
     "The most that incidents take with the raw events round them; auto is 5% of the disk.",
     SIZE(CW_CLASS_INCIDENTS)},
    {0},
};

const cw_option_group cw_retention_options = {.title = "Retention", .rows = rows};
