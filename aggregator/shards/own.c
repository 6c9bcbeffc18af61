#include "aggregator/shards/own.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/shards.h"
#include "common/memory.h"
#include "common/relay_sink.h"
#include "common/version.h"

typedef struct {
    cw_relay_sink relay;
    cw_shard_row row;
    size_t jobs_column;
} describing;

static cw_error *pass_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    describing *self = (describing *)sink;
    while (strcmp(columns[self->jobs_column].name, "jobs") != 0)
        self->jobs_column++;
    return cw_relay_columns(sink, columns, count);
}

static cw_error *replace_row(cw_sink *sink, const cw_value *cells)
{
    describing *self = (describing *)sink;
    self->row.jobs = cells[self->jobs_column].integer;
    return cw_write_shard_row(self->relay.out, &self->row);
}

cw_error *cw_own_query(cw_engine *engine, cw_members *members, const cw_query *query, cw_sink *sink)
{
    if (strcmp(query->view, cw_shards_view.name) != 0)
        return cw_engine_query(engine, query, sink);
    const cw_directory *directory = cw_members_lock(members);
    size_t shard = directory->self;
    char *address = cw_strdup(directory->shards[shard].address);
    cw_shard_set awaited = cw_directory_awaited(directory);
    cw_members_unlock(members);
    char *reason = awaited ? cw_format("shard %d has not yet said which jobs it keeps",
                                       __builtin_ctzll(awaited))
                           : NULL;
    describing self = {
        .relay = {{pass_columns, replace_row, cw_relay_note}, sink},
        .row = {shard, address, awaited ? "joining" : "up", CW_NULL, CW_VERSION, reason}};
    cw_error *error = cw_engine_query(engine, query, &self.relay.sink);
    free(address);
    free(reason);
    return error;
}
