#include "tests/simulator/faults.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "tests/simulator/layout.h"

static const char *const names[CW_SIM_FAULT_KINDS] = {
    "slow-rank",  "input-stall",  "slow-host", "slow-link",     "heavy-stage",  "data-imbalance",
    "hot-expert", "job-slowdown", "outage",    "hang",          "stuck-device", "wrong-type",
    "wrong-size", "wrong-order",  "death",     "death-in-call",
};

cw_sim_fault cw_sim_fault_of(cw_sim_fault_kind kind)
{
    return (cw_sim_fault){
        kind, CW_NULL, CW_NULL, CW_NULL, CW_NULL, .percent = 50, .to = INT64_MAX, .at = 50,
    };
}

const char *cw_sim_fault_name(const cw_sim_fault *fault)
{
    return names[fault->kind];
}

static cw_error *set_field(cw_sim_fault *fault, const char *key, const char *value)
{
    static const char *const keys[] = {"rank", "host", "stage", "percent",
                                       "from", "to",   "at",    "group"};
    int64_t *const fields[CW_COUNT(keys)] = {&fault->rank,    &fault->host, &fault->stage,
                                             &fault->percent, &fault->from, &fault->to,
                                             &fault->at,      &fault->axis};
    int64_t index;
    CW_TRY(cw_sim_choose("key", key, keys, CW_COUNT(keys), &index));
    if (fields[index] == &fault->axis)
        return cw_sim_choose("group", value, cw_sim_roles, CW_SIM_AXIS_COUNT, &fault->axis);
    char *end;
    errno = 0;
    *fields[index] = strtoll(value, &end, 10);
    if (errno || end == value || *end || *fields[index] < 0)
        return cw_error_new(CW_USAGE, "%s takes a whole number, not '%s'", key, value);
    return NULL;
}

static cw_error *parse_words(char *text, cw_sim_fault *fault)
{
    int64_t kind;
    CW_TRY(cw_sim_choose("fault", strsep(&text, ","), names, CW_COUNT(names), &kind));
    *fault = cw_sim_fault_of((cw_sim_fault_kind)kind);
    while (text) {
        char *value = strsep(&text, ",");
        const char *key = strsep(&value, "=");
        CW_TRY(set_field(fault, key, value ? value : ""));
    }
    return NULL;
}

cw_error *cw_sim_parse_fault(const char *text, cw_sim_fault *fault)
{
    char *copy = cw_strdup(text);
    cw_error *error = parse_words(copy, fault);
    free(copy);
    return cw_error_wrap(error, "--fault %s", text);
}
