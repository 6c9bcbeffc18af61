#include "aggregator/data/agents.h"

#include "proto/block.h"

/* clang-format off */
CW_SCHEMA(cw_agent_status_schema, cw_agent_status, "agent", 75, 2,
          {"node", 1, CW_FIELD_SYMBOL}, {"role", 2}, {"version", 3, CW_FIELD_SYMBOL},
          {"heard_ns", 4}, {"is_stopping", 5}, {"rings", 6}, {"unreadable_rings", 7},
          {"spooled_bytes", 8}, {"dropped", 9}, {"is_dropping", 10}, {"refusals", 11});
/* clang-format on */

static cw_error *add_stored(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_agents *agents = context;
    cw_block_table table = {&cw_agent_status_schema, &agents->list};
    return cw_block_decode(value, size, CW_TRUSTED, &table, 1, &agents->symbols);
}

/* Every shard has a status of each agent. */
static void keep_latest(cw_array *statuses)
{
    cw_map latest = CW_MAP(cw_agent_status, 2);
    CW_EACH (const cw_agent_status, status, statuses) {
        cw_agent_status *kept = cw_map_insert(&latest, status, NULL);
        if (status->heard_ns >= kept->heard_ns)
            *kept = *status;
    }
    statuses->count = 0;
    CW_EACH (const cw_agent_status, status, &latest.items)
        *CW_PUSH(statuses, cw_agent_status) = *status;
    cw_map_free(&latest);
}

cw_error *cw_agents_load(cw_reader *reader, cw_agents *agents)
{
    CW_TRY(cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_AGENT, 0), 0), add_stored, agents));
    keep_latest(&agents->list);
    return NULL;
}

void cw_agents_put(const cw_agents *agents, cw_write *write)
{
    cw_array block = {0};
    CW_EACH (cw_agent_status, status, &agents->list) {
        cw_block_table table = {&cw_agent_status_schema, &(cw_array){status, 1, 1}};
        block.count = 0;
        cw_block_encode(&table, 1, &agents->symbols, &block);
        cw_write_put(write, CW_KEY(CW_KEY_AGENT, status->node, status->role), &block);
    }
    cw_array_free(&block);
}

void cw_agents_free(cw_agents *agents)
{
    cw_array_free(&agents->list);
    cw_symbols_free(&agents->symbols);
}
