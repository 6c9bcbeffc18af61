#include "cli/credentials.h"

#include "common/rpc/client.h"

cw_error *cw_use_credentials(const cw_invocation *invocation)
{
    cw_credentials credentials = {
        .tls = {.cert = cw_setting(invocation, "tls-cert"),
                .key = cw_setting(invocation, "tls-key"),
                .ca = cw_setting(invocation, "tls-ca")},
        .server_name = cw_setting(invocation, "tls-server-name"),
        .token_file = cw_setting(invocation, "token-file"),
        .insecure = cw_setting(invocation, "insecure") != NULL,
    };
    cw_call_set_credentials(&credentials);
    return cw_credentials_check(&credentials);
}
