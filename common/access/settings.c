#include "common/access/settings.h"

#include "common/access/credentials.h"
#include "common/access/gate.h"

/* clang-format off */
#define GATE_ROWS(prefix)                                                                          \
    {prefix "tls-cert", "FILE", NULL, "Serves TLS with this certificate and its chain, in PEM.",   \
     CW_TEXT(cw_gate_options, tls.cert)},                                                          \
    {prefix "tls-key", "FILE", NULL, "The certificate's key.", CW_TEXT(cw_gate_options, tls.key)}, \
    {prefix "tls-client-ca", "FILE", NULL, "The authorities that vouch for clients' certificates.",\
     CW_TEXT(cw_gate_options, tls.ca)},                                                            \
    {prefix "access", "FILE", NULL,                                                                \
     "Tokens and certificate names with their rights. All four files are read again on change.",   \
     CW_TEXT(cw_gate_options, access)}
/* clang-format on */

static const cw_option gate_rows[] = {
    GATE_ROWS(""),
    {"insecure", NULL, NULL, "Serves beyond loopback even without TLS or credentials.",
     CW_SWITCH(cw_gate_options, insecure)},
    {0},
};

static const cw_option http_gate_rows[] = {GATE_ROWS("http-"), {0}};

static const cw_option credentials_rows[] = {
    {"tls-ca", "FILE", NULL, "Uses TLS, and trusts these authorities for the aggregator.",
     CW_TEXT(cw_credentials, tls.ca)},
    {"tls-server-name", "NAME", NULL,
     "The name in the aggregator's certificate. Default: the address's host.",
     CW_TEXT(cw_credentials, server_name)},
    {"tls-cert", "FILE", NULL, "A certificate to show to the aggregator.",
     CW_TEXT(cw_credentials, tls.cert)},
    {"tls-key", "FILE", NULL, "The certificate's key.", CW_TEXT(cw_credentials, tls.key)},
    {"token-file", "FILE", NULL, "A token to show. All these files are read for each connection.",
     CW_TEXT(cw_credentials, token_file)},
    {"insecure", NULL, NULL, "Sends a token, and serves HTTP, in clear even beyond loopback.",
     CW_SWITCH(cw_credentials, insecure)},
    {0},
};

static cw_error *check_gate(void *options)
{
    return cw_gate_check_flags(options);
}

static cw_error *check_http_gate(void *options)
{
    ((cw_gate_options *)options)->flag_prefix = "http-";
    return cw_gate_check_flags(options);
}

static cw_error *check_credentials(void *credentials)
{
    return cw_credentials_check(credentials);
}

const cw_option_group cw_gate_group = {"Security", gate_rows, check_gate};
const cw_option_group cw_http_gate_group = {"Security of HTTP", http_gate_rows, check_http_gate};
const cw_option_group cw_credentials_group = {"Credentials", credentials_rows, check_credentials};
