/* An agent inside this process, for one private rings folder. */
#pragma once

#include "agent/agent.h"
#include "cli/connection.h"

typedef struct {
    cw_connection *connection;
    const char *rings;
    char *spool; /* NULL if there is none. */
    cw_agent *agent;
    bool store_failed; /* Waiting for it would be in vain. */
} cw_delivery;

/* Borrows both arguments until the finish, and uses the connection from the agent's thread. A
 * store that cannot be opened is only a warning, since the agent can spool. After an error there
 * is nothing to finish. */
CW_MUST_USE cw_error *cw_delivery_start(cw_delivery *delivery, cw_connection *connection,
                                        const char *rings);

/* Drains the rings, for a bounded time. If all was delivered, it removes the spool and returns
 * true. Otherwise another delivery from the same rings folder can take up the rest. */
bool cw_delivery_finish(cw_delivery *delivery);

/* The command line for that. The caller frees it. */
char *cw_delivery_command(const cw_connection *connection, const char *rings);

/* Where a run keeps its rings. The caller frees the name. */
CW_MUST_USE cw_error *cw_make_rings_folder(char **rings);

/* Removes the folder if cw_make_rings_folder() made it. */
void cw_remove_rings_folder(const char *rings);
