/* The value of --server: unix:PATH, or one HOST:PORT or more with commas between them. */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* Appends the addresses (char *). The caller frees them with the next function, even on failure. */
CW_MUST_USE cw_error *cw_servers_split(const char *servers, cw_array *addresses);
void cw_addresses_free(cw_array *addresses);

CW_MUST_USE cw_error *cw_servers_check(const char *servers);

/* The address that answers first, or the first if none does. It calls nobody if
 * there is only one. The caller frees it. */
char *cw_servers_pick(const char *servers);
