/* What an HTTP server does with its gate: TLS for each connection, and a verdict on each request.
 */
#pragma once

#include "common/access/gate.h"
#include "common/http/request_state.h"

/* An MHD_NotifyConnectionCallback for a cw_gate that has TLS. Gives a new connection the identity
 * of the moment, which libmicrohttpd cannot change by itself. */
void cw_door_attend(void *gate, struct MHD_Connection *connection, void **identity,
                    enum MHD_ConnectionNotificationCode event);

/* Fails unless the caller has the right, and then sets `status`. */
CW_MUST_USE cw_error *cw_door_admit(cw_gate *gate, cw_http_request *request, cw_right needs,
                                    unsigned *status);

/* A web page can point its own name at 127.0.0.1 and then read from a port that asks for no
 * credentials. This fails for such a request: one for a name that is not `address`'s host. */
CW_MUST_USE cw_error *cw_door_check_host(const cw_http_request *request, const char *address);
