#include "cli/delivery.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/collectors/reader/ring_reader.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/paths.h"
#include "common/clock.h"
#include "common/files.h"

#define RINGS_PREFIX "commwatch-run"

/* A job's end should not wait long for an aggregator that is down. A local store is never down,
 * but may be passing from one owner to the next. */
#define REMOTE_PATIENCE_NS (3 * CW_SECOND)
#define LOCAL_PATIENCE_NS (30 * CW_SECOND)
#define DRAIN_LIMIT_NS (120 * CW_SECOND)

/* Without a spool, records wait in their rings. That is worth no warning of its own. */
static char *usable_spool(const char *rings)
{
    char *spool = NULL;
    cw_error *error = cw_agent_default_spool(rings, &spool);
    if (!error)
        error = cw_make_writable_folder(spool);
    if (!error)
        return spool;
    cw_error_free(error);
    free(spool);
    return NULL;
}

cw_error *cw_delivery_start(cw_delivery *delivery, cw_connection *connection, const char *rings)
{
    cw_error *store_error = cw_connection_claim(connection);
    *delivery = (cw_delivery){connection, rings, usable_spool(rings), NULL, store_error != NULL};
    cw_warn(store_error, "records cannot be stored there");
    cw_agent_options options = {
        .server = cw_connection_destination(connection),
        .rings = rings,
        .spool = delivery->spool,
        .node = getenv("COMMWATCH_NODE"),
        .role = CW_AGENT_OF_COMMAND,
        .before_reconnect = connection->data ? cw_connection_claim : NULL,
        .context = connection,
    };
    if (options.node && !*options.node)
        options.node = NULL;
    cw_error *error = cw_agent_start(&options, &delivery->agent);
    if (error)
        free(delivery->spool);
    return error;
}

bool cw_delivery_finish(cw_delivery *delivery)
{
    int64_t patience_ns = delivery->store_failed       ? CW_MILLISECOND
                          : delivery->connection->data ? LOCAL_PATIENCE_NS
                                                       : REMOTE_PATIENCE_NS;
    cw_agent_leftovers left = cw_agent_stop(delivery->agent, patience_ns, DRAIN_LIMIT_NS);
    bool delivered = !left.rings && !left.spooled_bytes;
    if (delivered && delivery->spool)
        cw_remove_tree(delivery->spool);
    free(delivery->spool);
    return delivered;
}

char *cw_delivery_command(const cw_connection *connection, const char *rings)
{
    return cw_connection_command(connection, cw_deliver_command.name, rings);
}

cw_error *cw_make_rings_folder(char **rings)
{
    cw_error *error = cw_scratch_folder("/dev/shm", RINGS_PREFIX, rings);
    if (!error)
        return NULL;
    cw_error_free(error);
    return cw_scratch_folder(NULL, RINGS_PREFIX, rings);
}

void cw_remove_rings_folder(const char *rings)
{
    char *name = cw_base_name(rings);
    if (strncmp(name, RINGS_PREFIX "-", strlen(RINGS_PREFIX "-")) == 0)
        cw_remove_tree(rings);
    free(name);
}

/* After a full delivery only the rings of ranks that are still running remain. */
static bool has_rings(const char *rings)
{
    bool found = false;
    DIR *folder = opendir(rings);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        found |= cw_is_ring_name(entry->d_name);
    if (folder)
        closedir(folder);
    return found;
}

static cw_error *deliver(cw_connection *connection, const char *rings)
{
    cw_delivery delivery;
    CW_TRY(cw_connection_claim(connection));
    CW_TRY(cw_delivery_start(&delivery, connection, rings));
    if (!cw_delivery_finish(&delivery))
        return cw_error_new(CW_FAILED, "%s did not take all the records; the rest is still kept",
                            connection->data ? connection->data : connection->address);
    if (!has_rings(rings))
        cw_remove_rings_folder(rings);
    cw_say("delivered; see: commwatch jobs%s", connection->flags);
    return NULL;
}

/* A restart empties /dev/shm, and leaves the spool. */
static cw_error *check_kept(const char *rings)
{
    char *spool = NULL;
    cw_error_free(cw_agent_default_spool(rings, &spool));
    bool kept = access(rings, F_OK) == 0 || (spool && access(spool, F_OK) == 0);
    free(spool);
    return kept ? NULL : cw_error_new(CW_NOT_FOUND, "nothing is kept in or for %s", rings);
}

static int run_deliver(const cw_invocation *invocation)
{
    const char *rings = *CW_AT(&invocation->operands, char *, 0);
    cw_connection connection;
    cw_error *error = cw_connection_init(&connection, invocation);
    if (!error)
        error = check_kept(rings);
    int status = cw_exit_status(error ? error : deliver(&connection, rings));
    cw_connection_close(&connection);
    return status;
}

const cw_command cw_deliver_command = {
    .name = "deliver",
    .summary = "send the records that a run could not deliver",
    .details = "DIR is the rings folder that the run named when it ended, or any other that no "
               "agent is reading. The records may go to another aggregator or store than was "
               "meant then.",
    .examples = "commwatch deliver /dev/shm/commwatch-run-Xr4k2p --server head:7460",
    .operands = CW_TAKES_FOLDER,
    .run = run_deliver,
};
