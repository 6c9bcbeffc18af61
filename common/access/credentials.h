/* How a client, be it the agent or the CLI, checks an aggregator and proves itself to it. The files
 * are read for each connection, so they may change while it runs. */
#pragma once

#include <stdbool.h>

#include "common/access/certificates.h"

/* Zeroed, it means plain text and no proof. */
typedef struct {
    cw_tls_files tls;        /* Without `ca`, the system's authorities are trusted. */
    const char *server_name; /* Expected in the server's certificate, if not the address's host. */
    const char *token_file;
    bool insecure;           /* A token may go in clear to another machine. */
    const char *flag_prefix; /* Of the flags that messages name, as in "shard-". May be NULL. */
} cw_credentials;

/* What one connection uses. */
typedef struct {
    bool uses_tls;
    cw_tls_texts texts;
    char *authorization; /* The header's value, or NULL. */
} cw_proof;

/* Any TLS setting asks for TLS, and so does a token that would leave the machine. */
bool cw_credentials_use_tls(const cw_credentials *credentials, bool to_loopback);

/* CW_USAGE if flags do not fit together, and another error if a file is of no use. */
CW_MUST_USE cw_error *cw_credentials_check(const cw_credentials *credentials);

/* `proof` must be freed even after an error. */
CW_MUST_USE cw_error *cw_credentials_read(const cw_credentials *credentials, bool to_loopback,
                                          cw_proof *proof);
void cw_proof_free(cw_proof *proof);
