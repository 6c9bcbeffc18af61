#include "agent/servers.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/rpc/client.h"
#include "proto/rendezvous.h"

#define PICK_PATIENCE_NS (3 * CW_SECOND)
#define TURN_NS (2 * CW_MILLISECOND)

cw_error *cw_servers_split(const char *servers, cw_array *addresses)
{
    const char *separators = cw_address_path(servers) ? "" : ",";
    do {
        servers += strspn(servers, " ");
        int size = (int)strcspn(servers, separators);
        char *address = *CW_PUSH(addresses, char *) = cw_format("%.*s", size, servers);
        CW_TRY(cw_address_check(address));
        servers += size;
    } while (*servers++);
    return addresses->count > CW_MAX_SHARDS
               ? cw_error_new(CW_USAGE, "--server lists more than the limit of %d", CW_MAX_SHARDS)
               : NULL;
}

void cw_addresses_free(cw_array *addresses)
{
    CW_EACH (char *, address, addresses)
        free(*address);
    cw_array_free(addresses);
}

cw_error *cw_servers_check(const char *servers)
{
    cw_array addresses = {0};
    cw_error *error = cw_servers_split(servers, &addresses);
    cw_addresses_free(&addresses);
    return error;
}

/* It closes the calls that fail. */
static size_t first_to_connect(cw_call **calls, size_t count)
{
    for (bool is_trying = true; is_trying;) {
        is_trying = false;
        for (size_t i = 0; i < count; i++) {
            if (!calls[i])
                continue;
            cw_array ignored = {0};
            cw_call_event event = cw_call_next(calls[i], cw_monotonic_ns() + TURN_NS, &ignored);
            cw_array_free(&ignored);
            if (event == CW_CALL_CONNECTED)
                return i;
            if (event != CW_CALL_WAITING) {
                cw_call_close(calls[i]);
                calls[i] = NULL;
            }
            is_trying |= calls[i] != NULL;
        }
    }
    return 0;
}

char *cw_servers_pick(const char *servers)
{
    cw_array addresses = {0};
    cw_error_free(cw_servers_split(servers, &addresses));
    cw_call *calls[CW_MAX_SHARDS] = {0};
    size_t count = addresses.count > 1 && addresses.count <= CW_MAX_SHARDS ? addresses.count : 0;
    for (size_t i = 0; i < count; i++)
        cw_error_free(cw_call_open(*CW_AT(&addresses, char *, i), "/commwatch.v1.Query/Describe",
                                   cw_monotonic_ns() + PICK_PATIENCE_NS, &calls[i]));
    char *picked = cw_strdup(*CW_AT(&addresses, char *, first_to_connect(calls, count)));
    for (size_t i = 0; i < count; i++)
        cw_call_close(calls[i]);
    cw_addresses_free(&addresses);
    return picked;
}
