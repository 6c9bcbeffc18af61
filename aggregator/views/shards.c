#include "aggregator/views/shards.h"

#include "aggregator/views/request.h"
#include "common/version.h"

static const cw_parameter job_parameter = {"job", "NAME",
                                           "only the one that has this job, or would get it"};

static const cw_column columns[] = {
    {"shard", CW_VALUE_INT, "", "its number"},
    {"address", CW_VALUE_TEXT, "", "where agents reach it; null for a lone aggregator"},
    {"state", CW_VALUE_TEXT, "", "up, joining (it cannot take all its jobs yet) or down"},
    {"jobs", CW_VALUE_INT, "", "how many it has"},
    {"version", CW_VALUE_TEXT, "", "its release"},
    {"reason", CW_VALUE_TEXT, "", "why it is not up"},
};

cw_error *cw_write_shard_row(cw_sink *sink, const cw_shard_row *row)
{
    return CW_ROW(&(cw_request){.sink = sink}, columns, cw_int((int64_t)row->shard),
                  cw_text(row->address), cw_text(row->state), cw_int(row->jobs),
                  cw_text(row->version), cw_text(row->reason));
}

static cw_error *describe_self(cw_request *request)
{
    const cw_array *attempts = &request->attempts.list;
    CW_TRY(cw_attempts_load(request->reader, CW_NULL, &request->attempts));
    cw_shard_row row = {.state = "up", .version = CW_VERSION};
    CW_EACH (const cw_attempt, attempt, attempts)
        row.jobs += attempt == attempts->items || attempt[-1].job != attempt->job;
    return cw_write_shard_row(request->sink, &row);
}

const cw_view cw_shards_view = {
    .name = "shards",
    .summary = "the aggregators that share the jobs, and whether each is up",
    .example = "commwatch shards --server head:7460\n"
               "commwatch shards llama",
    .is_glance = true,
    CW_PARAMETERS(&job_parameter),
    CW_COLUMNS(columns),
    .run = describe_self,
};
