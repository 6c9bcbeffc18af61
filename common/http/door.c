#include "common/http/door.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/memory.h"
#include "common/rpc/address.h"

/* NULL without TLS. */
static gnutls_session_t session_of(struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    return info ? info->tls_session : NULL;
}

void cw_door_attend(void *gate, struct MHD_Connection *connection, void **identity,
                    enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        cw_identity_release(*identity);
        return;
    }
    cw_identity *current = *identity = cw_gate_identity(gate);
    gnutls_session_t session = session_of(connection);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, current->parsed);
    if (current->texts.ca)
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
}

static cw_caller caller_of(const cw_http_request *request)
{
    gnutls_session_t session = session_of(request->connection);
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    cw_caller caller = {.chain = session ? cw_tls_peer_chain(session) : NULL,
                        .peer = cw_address_name(info->client_addr)};
    const char *authorization = cw_http_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (authorization)
        cw_caller_authorize(&caller, authorization, strlen(authorization));
    return caller;
}

cw_error *cw_door_admit(cw_gate *gate, cw_http_request *request, cw_right needs, unsigned *status)
{
    cw_caller caller = caller_of(request);
    bool is_known;
    cw_error *refusal = cw_gate_admit(gate, &caller, needs, &is_known);
    cw_caller_free(&caller);
    *status = is_known ? MHD_HTTP_FORBIDDEN : MHD_HTTP_UNAUTHORIZED;
    if (refusal && !is_known) {
        cw_http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"commwatch\"");
        /* This makes a browser ask for the token. The page has a form of its own for that. */
        if (!cw_http_header(request, "X-Requested-With"))
            cw_http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                               "Basic realm=\"commwatch\"");
    }
    return refusal;
}

cw_error *cw_door_check_host(const cw_http_request *request, const char *address)
{
    const char *asked = cw_http_header(request, MHD_HTTP_HEADER_HOST);
    if (!asked || *asked == '[')
        return NULL;
    size_t size = strcspn(asked, ":");
    char *host = cw_format("%.*s", (int)size, asked);
    bool is_ours = inet_pton(AF_INET, host, &(struct in_addr){0}) == 1 ||
                   strcasecmp(host, "localhost") == 0 ||
                   (strncasecmp(host, address, size) == 0 && address[size] == ':');
    free(host);
    if (is_ours)
        return NULL;
    return cw_error_new(CW_DENIED, "this port has no credentials, so it answers only to localhost "
                                   "and to addresses; behind a proxy, give it an access file or "
                                   "--insecure");
}
