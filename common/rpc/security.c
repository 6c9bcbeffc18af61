#include "common/rpc/security.h"

#include <grpc/support/alloc.h>
#include <stdatomic.h>
#include <string.h>

#include "common/memory.h"

/* gRPC asks before each handshake. */
static grpc_ssl_certificate_config_reload_status
fetch_identity(void *context, grpc_ssl_server_certificate_config **config)
{
    cw_grpc_tls *tls = context;
    cw_identity *identity = cw_gate_identity(tls->gate);
    bool is_new = atomic_exchange(&tls->serial, identity->serial) != identity->serial;
    if (is_new) {
        grpc_ssl_pem_key_cert_pair pair = {identity->texts.key, identity->texts.cert};
        /* gRPC aborts without authorities, even if it asks no client for a certificate. */
        const char *authorities = identity->texts.ca ? identity->texts.ca : identity->texts.cert;
        *config = grpc_ssl_server_certificate_config_create(authorities, &pair, 1);
    }
    cw_identity_release(identity);
    return is_new ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                  : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

grpc_server_credentials *cw_grpc_server_credentials(cw_grpc_tls *tls)
{
    const cw_tls_files *files = &cw_gate_options_of(tls->gate)->tls;
    if (!files->cert)
        return grpc_insecure_server_credentials_create();
    /* The handshake proves only that a client holds its key. The gate checks the chain, as it does
     * for HTTP: so it can tell the client what is wrong, and check an open stream again. */
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            files->ca ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_BUT_DONT_VERIFY
                      : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            fetch_identity, tls));
}

grpc_channel_credentials *cw_grpc_channel_credentials(const cw_proof *proof)
{
    if (!proof->uses_tls)
        return grpc_insecure_credentials_create();
    grpc_ssl_pem_key_cert_pair pair = {proof->texts.key, proof->texts.cert};
    return grpc_ssl_credentials_create(proof->texts.ca, pair.cert_chain ? &pair : NULL, NULL, NULL);
}

static void append_property(cw_array *text, const grpc_auth_context *context, const char *name)
{
    grpc_auth_property_iterator found = grpc_auth_context_find_properties_by_name(context, name);
    const grpc_auth_property *property = grpc_auth_property_iterator_next(&found);
    if (property)
        cw_array_append(text, property->value, property->value_length);
}

static char *chain_of(grpc_call *call)
{
    grpc_auth_context *context = grpc_call_auth_context(call);
    if (!context)
        return NULL;
    cw_array chain = {0};
    append_property(&chain, context, GRPC_X509_PEM_CERT_PROPERTY_NAME);
    if (chain.count) {
        append_property(&chain, context, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME);
        *CW_PUSH(&chain, char) = '\0';
    }
    grpc_auth_context_release(context);
    return chain.items;
}

/* gRPC gives a URI: ipv4:10.0.0.1:5000 or ipv6:%5B::1%5D:5000. */
static char *address_in(const char *uri)
{
    const char *colon = strchr(uri, ':'), *rest = colon ? colon + 1 : uri;
    const char *end = strstr(rest, "%5D");
    if (strncmp(rest, "%5B", 3) != 0 || !end)
        return cw_strdup(rest);
    return cw_format("[%.*s]%s", (int)(end - rest - 3), rest + 3, end + 3);
}

bool cw_grpc_caller_of(grpc_call *call, const grpc_metadata_array *headers, cw_caller *caller)
{
    char *uri = grpc_call_get_peer(call);
    bool is_remote = strncmp(uri, "unix:", strlen("unix:")) != 0;
    *caller = (cw_caller){.chain = chain_of(call), .peer = address_in(uri)};
    gpr_free(uri);
    for (size_t i = 0; i < headers->count; i++) {
        const grpc_metadata *header = &headers->metadata[i];
        if (grpc_slice_str_cmp(header->key, CW_AUTHORIZATION_HEADER) == 0)
            cw_caller_authorize(caller, (const char *)GRPC_SLICE_START_PTR(header->value),
                                GRPC_SLICE_LENGTH(header->value));
    }
    return is_remote;
}
