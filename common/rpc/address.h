/* Addresses as users write them: HOST:PORT, [IPV6]:PORT or unix:PATH. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

/* CW_USAGE unless the address has one of those forms. */
CW_MUST_USE cw_error *cw_address_check(const char *address);

/* The PATH of unix:PATH, or NULL for any other address. */
const char *cw_address_path(const char *address);

/* Opens a listening TCP socket, which the caller closes. `bound` gets its numeric HOST:PORT, which
 * the caller frees. An empty HOST means every interface, and port 0 any free port. */
CW_MUST_USE cw_error *cw_address_listen(const char *address, int *fd, char **bound);

/* The numeric HOST:PORT, which the caller frees. */
struct sockaddr;
char *cw_address_name(const struct sockaddr *socket);

/* Whether it is a Unix socket or spelt as loopback, so that a connection to it stays on this
 * machine. No name but localhost counts, as an answer from DNS can change. */
bool cw_address_is_local(const char *address);

/* Whether cw_address_listen() would open a socket that other machines can reach. */
bool cw_address_would_expose(const char *address);
